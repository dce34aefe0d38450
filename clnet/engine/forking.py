"""Knowing a process that was forked after the drivers were loaded.

It has their state without their threads, so its first command to a device would never end.
"""

import os

FORKED = (
    "This process was forked from one that had already used OpenCL, which does not survive a fork. To use a "
    'device here, start the workers with multiprocessing.get_context("spawn").'
)
_loaded_in: int | None = None


def note_loading() -> None:
    """Record that this process is about to load the drivers."""
    global _loaded_in
    _loaded_in = os.getpid()


def is_fork() -> bool:
    """Tell whether the drivers in this process were loaded by an ancestor."""
    return _loaded_in is not None and _loaded_in != os.getpid()
