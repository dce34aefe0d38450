"""A temporary folder that lasts as long as this process, however it ends."""

import atexit
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

# The first shell ends at once, so that the calling program is left no child to wait for.
_REMOVE_AT_END_OF_INPUT = 'exec 3<&0; (read line <&3; rm -rf -- "$0") &'


def process_folder(prefix: str, place: Path | None = None) -> Path:
    """Make a private folder in ``place``, by default the temporary one, that goes when the process does.

    A pool's worker, or a process that is killed, runs no ``atexit``. So a shell waits on a pipe from this
    process, which the system closes in any case, and then removes the folder.
    """
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=place)).absolute()
    atexit.register(_remove, folder, os.getpid())
    if os.name == "posix":
        with suppress(OSError):
            _remove_after_exit(folder)
    return folder


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)


def _remove_after_exit(folder: Path) -> None:
    reading, _never_closed = os.pipe()
    with os.fdopen(reading) as pipe:
        subprocess.run(
            ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, folder],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            start_new_session=True,  # out of reach of Ctrl-C and of a signal to the process's group
        )
