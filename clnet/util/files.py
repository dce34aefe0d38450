"""Replacing a file whole or not at all. A user's file keeps its permissions, and must not be an input."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from clnet.util.errors import ClnetError

CLOSE_IT = "Close any program that has it open, or check its permissions."  # Windows moves no open file

LOCK_FILE = ".clnet-lock"  # in a folder that a run is writing


@contextmanager
def atomic_write(file: Path, temporary_name: str | None = None) -> Iterator[BinaryIO]:
    """Open one of clnet's own files for writing, so that others see the earlier file or the whole new one.

    It is written beside the file under a ``temporary_name``, by default a random one, and then renamed.
    """
    temporary = file.with_name(temporary_name or f"{file.stem}.{os.urandom(8).hex()}")
    try:
        with temporary.open("wb") as stream:
            yield stream
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)


def files_at(place: Path | IO[str] | None) -> set[tuple[int, int]]:
    """Identify a file, or a folder and what is in it, by device and inode, whatever links lead there.

    A stream counts as the file that it is redirected to. Pipes and terminals store nothing, and are left out.
    """
    places = [place]
    if isinstance(place, Path):
        with suppress(OSError):
            places += place.iterdir()
    found = set()
    for each in filter(None, places):
        with suppress(OSError):
            status = each.stat() if isinstance(each, Path) else os.fstat(each.fileno())
            if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                found.add((status.st_dev, status.st_ino))
    return found


def files_read(sources: Iterable[Path | str]) -> set[tuple[int, int]]:
    """Identify the files behind these inputs, of which ``-`` is standard input."""
    places = [
        sys.stdin if str(each) == "-" else Path(os.path.expanduser(each))  # noqa: PTH111 (never raises)
        for each in sources
    ]
    return {file for place in places for file in files_at(place)}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a private place to write a file or a folder of files, and then move that to ``path``.

    A symbolic link stays, and what it leads to is replaced.
    """
    path = path.resolve()
    with tempfile.TemporaryDirectory("", ".clnet-new-", path.parent, ignore_cleanup_errors=True) as private:
        new, earlier = Path(private, "new"), Path(private, "earlier")
        yield new
        for file in new.iterdir() if new.is_dir() else [new]:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        for each in [*new.glob("*"), new]:
            _copy_permissions(path / each.relative_to(new), each)
        try:
            if path.is_dir():
                path.rename(earlier)
            new.replace(path)
        except PermissionError as error:
            raise ClnetError(f"{path} cannot be replaced ({error.strerror}). {CLOSE_IT}") from error
        finally:
            if earlier.exists() and not path.exists():
                earlier.rename(path)


def _copy_permissions(earlier: Path, new: Path) -> None:
    """Copy the mode, the access list, and as far as the system allows, the owner and the group."""
    if not earlier.exists():
        return
    status = earlier.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(PermissionError):  # a file system without modes, such as FAT
        shutil.copystat(earlier, new)
        if new.stat().st_gid != status.st_gid:  # the rights of one group must not pass to another
            new.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)
    os.utime(new)
