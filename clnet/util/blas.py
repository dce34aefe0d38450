"""Keeping BLAS to one thread, in a process whose threads may each ask for that at any time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import get_ident
from typing import Any

from clnet.util.libraries import restoring
from clnet.util.locks import ProcessLock, importing

_LOCK = ProcessLock()
_users: dict[object, int] = {}  # each ``with`` that is open, and its thread
_limits: dict[str, Any] = {}  # by library; each knows the caller's own setting


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread inside a ``with``. The last thread to leave puts the earlier limit back."""
    by_thread, by_process = _libraries(len(sys.modules))
    user = object()
    try:
        with _LOCK.held():
            _users[user] = get_ident()
            for file in by_process.keys() - _limits.keys():
                _limits[file] = by_process[file].limit(limits=1)
                _end(by_process[file].limit(limits=1))  # until one ends, no other thread may set the limit
        with by_thread.limit(limits=1):
            yield
    finally:
        with _LOCK.held():
            _users.pop(user, None)
            _restore_if_unused()


@lru_cache(1)
def _libraries(modules: int) -> tuple[Any, dict[str, Any]]:
    """Find the libraries whose limit is a thread's own, and the others by file. New modules may add one."""
    with importing(), restoring("KMP_DUPLICATE_LIB_OK"):
        from threadpoolctl import ThreadpoolController

        blas = ThreadpoolController().select(user_api="blas")
    is_own = {
        each["filepath"]: each["internal_api"] == "mkl"
        or (each["internal_api"] == "openblas" and each["threading_layer"] == "openmp")
        for each in blas.info()
    }
    by_thread = blas.select(filepath=[file for file in is_own if is_own[file]])
    return by_thread, {file: blas.select(filepath=file) for file in is_own if not is_own[file]}


def _end(limit: Any) -> None:
    limit.__exit__(None, None, None)


def _restore_if_unused() -> None:
    while _limits and not _users:
        _end(_limits.popitem()[1])


def _forget_other_threads() -> None:
    for user in [user for user, thread in _users.items() if thread != get_ident()]:
        del _users[user]
    _restore_if_unused()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
