"""Keeping a process that was forked after the drivers were loaded from calling them.

It has their state without their threads. Its first command to a device would never end, and with NVIDIA's
driver even to release a buffer or a context crashes it.
"""

import ctypes
import gc
import os
from typing import TypeVar
from weakref import WeakSet

FORKED = (
    "This process was forked from one that had already used OpenCL, which does not survive a fork. To use a "
    'device here, start the workers with multiprocessing.get_context("spawn").'
)
_Holder = TypeVar("_Holder")
_loaded_in: int | None = None
_of_runs: WeakSet[object] = WeakSet()
_lasting: list[object] = []


def note_loading() -> None:
    """Record that this process is about to load the drivers."""
    global _loaded_in
    _loaded_in = os.getpid()


def is_fork() -> bool:
    """Tell whether the drivers in this process were loaded by an ancestor."""
    return _loaded_in is not None and _loaded_in != os.getpid()


def keep_in_forks(holder: object) -> None:
    """Have no fork free an object that holds a driver's objects. This process frees it as usual."""
    _of_runs.add(holder)


def kept_in_forks(cached: _Holder) -> _Holder:
    """Decorate a function that caches a driver's objects, so that no fork frees them as it exits."""
    _lasting.append(cached)
    return cached


def _collect_what_runs_left() -> None:
    if _of_runs and not is_fork():
        gc.collect()


def _keep_the_rest() -> None:
    for holder in [*_of_runs, *_lasting]:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder))  # a reference in Python would go at exit


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_collect_what_runs_left, after_in_child=_keep_the_rest)
