"""Hidden staging folders, in which files are written before they are moved into a result folder."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from clnet.results.edits import Checksum
from clnet.util.errors import ClnetError
from clnet.util.files import CLOSE_IT

STAGING = ".clnet-partial"
PLAN = ".moves"  # in a staging folder: the names of the files that go and of those that come
_WRITE_AHEAD_BYTES = 1 << 25
_THREAD_BYTES = 1 << 16  # a smaller piece is summed sooner than it is handed to a thread

Move = tuple[Path, Path]  # origin and goal


@contextmanager
def new_staging(folder: Path, what: str, advice: str) -> Iterator[Path]:
    """Make a staging folder for ``what``, and remove it afterwards. An ``OSError`` gets the ``advice``."""
    staging = folder / f"{STAGING}-{secrets.token_hex(4)}"
    try:
        staging.mkdir()
        yield staging
    except OSError as error:
        if name := refused_file(error, staging):
            advice = f"{name} cannot be replaced. {CLOSE_IT}"
        raise ClnetError(f"{folder}: the {what} could not be written ({error.strerror}). {advice}") from error
    finally:
        if not (staging / PLAN).exists():  # else the moves could not be undone, and are left to finish
            discard(staging)


def refused_file(error: Exception, staging: Path) -> Path | None:
    """Return the file outside ``staging`` that the system would not let be moved or removed, if any."""
    names = (error.filename, error.filename2) if isinstance(error, PermissionError) else ()
    return next((Path(name) for name in names if name and not Path(name).is_relative_to(staging)), None)


def stagings_in(folder: Path) -> list[Path]:
    """Find the staging folders that killed runs have left."""
    return list(filter(_is_real_folder, folder.glob(f"{STAGING}-{'[0-9a-f]' * 8}")))


def as_bytes(piece: str | bytes) -> bytes:
    """Return a piece of a file as it is written."""
    return piece.encode(errors="backslashreplace") if isinstance(piece, str) else piece


def write_file(file: Path, pieces: Iterable[str | bytes]) -> str:
    """Write a new file through to the disk, and return its checksum."""
    file.parent.mkdir(exist_ok=True)
    checksum = Checksum()
    sent = 0
    with file.open("xb") as stream, ThreadPoolExecutor(1) as helper:
        for content in map(as_bytes, pieces):
            if len(content) < _THREAD_BYTES:
                checksum.update(content)
                stream.write(content)
            else:
                summed = helper.submit(checksum.update, content)  # this saves 5% of a large run of connect
                stream.write(content)
                summed.result()
            if stream.tell() - sent > _WRITE_AHEAD_BYTES and hasattr(os, "posix_fadvise"):
                # This starts the disk early, so fsync has little to wait for: 4% of a large run of connect.
                with suppress(OSError):
                    os.posix_fadvise(stream.fileno(), sent, 0, os.POSIX_FADV_DONTNEED)
                sent = stream.tell()
        stream.flush()
        os.fsync(stream.fileno())
    return str(checksum)


def move_in(staging: Path, folder: Path, names: list[str]) -> None:
    """Move those of these files that are still staged into the folder, in order."""
    for name in names:
        if (staging / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            (staging / name).replace(folder / name)


def move_all(moves: list[Move], staging: Path, plan: str, first: list[Move]) -> None:
    """Make all the moves or none. The ``plan`` is on disk for as long as only some are made.

    The ``first`` moves are made before it is written, and undone after it is removed, so that a run that
    finishes the plan finds those files gone.
    """
    started_first: list[Move] = []
    started: list[Move] = []
    try:
        move(first, started_first)
        write_file(staging / PLAN, [plan])
        move(moves, started)
    except BaseException:
        _undo(started)
        (staging / PLAN).unlink(missing_ok=True)
        _undo(started_first)
        raise
    (staging / PLAN).unlink()


def move(moves: list[Move], started: list[Move]) -> None:
    """Rename each origin to its goal, and add each move to those ``started``."""
    for origin, goal in moves:
        goal.parent.mkdir(parents=True, exist_ok=True)
        started.append((origin, goal))
        origin.rename(goal)


def _undo(started: list[Move]) -> None:
    for origin, goal in reversed(started):
        if not os.path.lexists(origin):
            goal.rename(origin)


def discard(staging: Path) -> None:
    """Remove a staging folder. Its plan goes first, so that no run takes up what is left of it."""
    if _is_real_folder(staging):
        (staging / PLAN).unlink(missing_ok=True)
        shutil.rmtree(staging, ignore_errors=True)


def in_the_way(folder: Path, names: list[str], earlier: list[str]) -> list[str]:
    """Find what stands in the way of these files, and is not among the earlier ones."""
    files = [name for name in names if name not in earlier and os.path.lexists(folder / name)]
    present = [name for name in subfolders(names) if os.path.lexists(folder / name)]
    return files + [name for name in present if not _is_real_folder(folder / name)]


def subfolders(names: list[str]) -> list[str]:
    """Return the subfolders that these files lie in."""
    return list(dict.fromkeys(name.partition("/")[0] for name in names if "/" in name))


def _is_real_folder(path: Path) -> bool:
    """Tell a folder from a link to one, which could lead a result, or --force, out of its folder."""
    return path.is_dir() and not path.is_symlink()


def is_within(folder: Path, name: str) -> bool:
    """Tell whether a file lies in the folder, and not behind a link to another."""
    return "/" not in name or _is_real_folder((folder / name).parent)


def remove_empty_subfolders(folder: Path, names: list[str]) -> None:
    """Remove the subfolders of these files, if nothing is left in them."""
    for name in subfolders(names):
        with suppress(OSError):
            (folder / name).rmdir()
