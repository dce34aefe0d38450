"""One run at a time in a result folder. The lock is the system's, so it goes when its process does.

``filelock`` locks a file that this module opens. Its ``FileLock`` would not do: the file must name its
holder, must be gone after the run, and must not be emptied if it is a user's.
A fork would share the lock for as long as it lived, so it closes its copy of the descriptor at once.
"""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

from clnet.results.folder import ELSEWHERE, recover, write_errors
from clnet.util.errors import InputError
from clnet.util.files import LOCK_FILE
from clnet.util.locks import ProcessLock
from clnet.util.messages import Reporter

_HOLDER = "process"  # the first word of the lock's file

_descriptors = set[int]()  # of the locks' files that this process has open
_no_fork = ProcessLock()  # held while one is opened or closed


@contextmanager
def lock_folder(folder: Path, reporter: Reporter, instead: str = ELSEWHERE) -> Iterator[None]:
    """Make the folder, lock it, and finish what a killed run was writing. Left empty, it is removed.

    An error advises what to do ``instead``.
    """
    process = os.getpid()
    with ExitStack() as cleanup:
        with write_errors(folder, instead):
            lineage = [folder, *folder.absolute().parents]
            missing = list(takewhile(lambda each: not os.path.lexists(each), lineage))
            for each in reversed(missing):
                cleanup.callback(_remove_if_empty, each)
            _check_writable(lineage[len(missing)])
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = _acquire(folder / LOCK_FILE, instead)
            cleanup.callback(_release, descriptor, folder / LOCK_FILE)
            _sign(descriptor)
        recover(folder, reporter)
        try:
            yield
        finally:
            if os.getpid() != process:  # a fork has left the block, and the run goes on in its parent
                cleanup.pop_all()


def _check_writable(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Choose another place for the result with -o.")
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.write(b"\n")  # a full disk still makes empty files


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _acquire(file: Path, instead: str) -> int:
    """Open and lock the file, and return its descriptor."""
    while True:
        with _no_fork.held():
            descriptor = os.open(file, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
            _descriptors.add(descriptor)
        with ExitStack() as unless_held:
            unless_held.callback(_close, descriptor)
            _lock_or_refuse(descriptor, file, instead)
            with suppress(FileNotFoundError):  # its last holder may have removed it by now
                if os.path.samestat(os.fstat(descriptor), file.stat()):
                    unless_held.pop_all()
                    return descriptor


def _lock_or_refuse(descriptor: int, file: Path, instead: str) -> None:
    advice = ""
    try:
        is_free = lock_descriptor(descriptor, blocking=False)
    except OSError:  # the file system has no locks, so a holder's name must do
        is_free = not _holder(descriptor)
        advice = f" If that run has been killed, delete {file}."
    holder = _holder(descriptor)
    if not is_free:
        raise InputError(
            f"{file.parent} is in use by another run ({holder or 'which has just started'}). Wait "
            f"for it to end, or {instead}.{advice}"
        )
    if holder.strip("\0") and not holder.startswith(_HOLDER):
        raise InputError(f"{file} is not clnet's, which needs that name. Move it, or {instead}.")


def _holder(descriptor: int) -> str:
    """Read who holds the lock. Windows lets no other process read the first byte, which is the locked one."""
    for start in (0, 1):
        with suppress(PermissionError):
            os.lseek(descriptor, start, os.SEEK_SET)
            text = os.read(descriptor, 200).decode(errors="replace").strip()
            return text and _HOLDER[:start] + text
    return ""


def _sign(descriptor: int) -> None:
    os.ftruncate(descriptor, 0)
    os.lseek(descriptor, 0, os.SEEK_SET)
    os.write(descriptor, f"{_HOLDER} {os.getpid()} on {socket.gethostname()}\n".encode())


def _release(descriptor: int, file: Path) -> None:
    """Remove the lock's file, but never from under its next holder."""
    try:
        file.unlink(missing_ok=True)
    except OSError:
        # Windows removes no file that is open, so there it is safe to let go first. It may have to stay.
        with suppress(OSError):
            os.ftruncate(descriptor, 0)
        with suppress(OSError):
            unlock_descriptor(descriptor)
        _close(descriptor)
        with suppress(OSError):
            file.unlink()
    else:
        _close(descriptor)


def _close(descriptor: int) -> None:
    with _no_fork.held():
        _descriptors.remove(descriptor)
        os.close(descriptor)


def _close_in_fork() -> None:
    for descriptor in list(_descriptors):
        with suppress(OSError):
            _close(descriptor)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_in_fork)
