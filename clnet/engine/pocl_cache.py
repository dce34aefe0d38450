"""Keeping what PoCL compiles, without letting it into the cache.

PoCL trusts its files, and aborts if it cannot write one. So it works in a temporary folder of this process.
A program's files are unpacked there from a cache entry before its build, and packed again when they grow.
OpenCL's own binaries would be simpler, but to give one PoCL compiles every kernel again (0.6 s for four).
"""

import atexit
import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from clnet.util.cache import cache_folder, read_entry, write_entry
from clnet.util.temporary import process_folder

ROOM_BYTES = 32 << 20
_Built = TypeVar("_Built")


class _Files(NamedTuple):
    """A program's folder has its bitcode, and a library for each way in which a kernel has been launched."""

    folder: Path
    saved: set[Path]


_programs: dict[Path, _Files] = {}  # by cache entry


@cache
def work_folder() -> Path | None:
    """Return PoCL's folder for this process, or None if there is no fit place for one."""
    places = [cache_folder()]
    with suppress(OSError):
        places.insert(0, Path(tempfile.gettempdir()))
    for place in filter(_can_hold_libraries, places):
        with suppress(OSError):
            folder = process_folder("clnet-pocl-", place)
            atexit.register(_save_all, os.getpid())  # it runs before the folder is removed
            return folder
    return None


def variables() -> dict[str, str]:
    """Return the variable from which PoCL learns its folder as it loads. With none, it offers no device.

    The user's own ``POCL_CACHE_DIR`` is not used, since its files cannot be checked.
    """
    return {"POCL_CACHE_DIR": str(work_folder() or f"{os.devnull}/nowhere")}


def build(entry: Path, compile_program: Callable[[], _Built]) -> _Built:
    """Unpack a cache ``entry`` where PoCL will find it, and return what ``compile_program`` gives.

    A program's folder is known by its appearing during the build, so only one may run at a time.
    """
    if (work := work_folder()) is None:  # PoCL was loaded before clnet, and keeps the folder that it had
        return compile_program()
    if entry not in _programs and (packed := read_entry(entry)):
        _unpack(entry, packed, work)
    earlier = set(work.glob("*/*/program.bc"))
    program = compile_program()
    for bitcode in set(work.glob("*/*/program.bc")) - earlier:
        _programs[entry] = _Files(bitcode.parent, saved=set())
    return program


def save(entry: Path) -> None:
    """Pack what PoCL has compiled so far into a program's cache ``entry``, if there is anything new."""
    if entry not in _programs:
        return
    folder, saved = _programs[entry]
    with suppress(OSError):
        files = {folder / "program.bc", *folder.glob("*/*/*.so")}  # they get these names when complete
        if files - saved:
            with zipfile.ZipFile(packed := io.BytesIO(), "w", strict_timestamps=False) as archive:
                for file in sorted(files):
                    archive.write(file, file.relative_to(folder.parents[1]))
            write_entry(entry, packed.getvalue())
            _programs[entry] = _Files(folder, saved=files)


def _unpack(entry: Path, packed: bytes, work: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        names = archive.namelist()
        folder = work.joinpath(*Path(names[0]).parts[:2])
        try:
            if not folder.exists():  # sources that differ only in comments share one, and it may be in use
                archive.extractall(work)
            _programs[entry] = _Files(folder, saved={work / name for name in names})
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)


def _can_hold_libraries(place: Path) -> bool:
    try:
        place.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=place, buffering=0) as file:
            file.write(b"x")  # a quota does not show in the free space
        is_noexec = hasattr(os, "ST_NOEXEC") and os.statvfs(place).f_flag & os.ST_NOEXEC
        return not is_noexec and shutil.disk_usage(place).free >= ROOM_BYTES
    except OSError:
        return False


def _save_all(owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        for entry in list(_programs):
            save(entry)
