"""Locks for what all the threads of a process share. A child that the caller forks finds them free."""

# Python runs the latest hook for a fork first. These two's take locks too, and must be older.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import RLock, get_ident

PATIENCE_SECONDS = 30.0  # for a thread that may itself be waiting for this one


class ProcessLock:
    """A re-entrant lock that lasts as long as the process. A fork waits until no other thread holds it."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._take, after_in_parent=self._give, after_in_child=self._renew)

    @contextmanager
    def held(self, timeout: float = -1) -> Iterator[None]:
        """Hold the lock inside a ``with``. After ``timeout`` seconds, if that is given, go on without it."""
        lock = self._lock
        is_held = lock.acquire(timeout=timeout)
        try:
            yield
        finally:
            if is_held:
                lock.release()

    def _take(self) -> None:
        self._lock.acquire(timeout=PATIENCE_SECONDS)

    def _give(self) -> None:
        with suppress(RuntimeError):  # it was not got in time
            self._lock.release()

    def _renew(self) -> None:
        self._lock = RLock()


class _ImportLock(ProcessLock):
    """A fork also waits for imports that a run began without this lock, as NumPy and pandas do by themselves.

    The child would otherwise wait for ever on a module that no thread of its own is importing.
    """

    def _take(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        super()._take()
        while _is_another_run_importing() and time.monotonic() < deadline:
            self._give()
            time.sleep(0.01)
            super()._take()


def _is_another_run_importing() -> bool:
    for thread, frame in sys._current_frames().items():
        modules = [str(each.f_globals.get("__name__")) for each, _ in traceback.walk_stack(frame)]
        callers = [number for number, name in enumerate(modules) if name.startswith("clnet")]
        if thread != get_ident() and callers and "importlib._bootstrap" in modules[: callers[-1]]:
            return True
    return False


_IMPORTS = _ImportLock()


def importing() -> AbstractContextManager[None]:
    """Let one thread at a time import, inside a ``with``. Use it where a function imports a part of SciPy.

    Python gives an error, or half a module, to threads that import modules which import each other.
    """
    return _IMPORTS.held(PATIENCE_SECONDS)  # its holder may need a plugin that this thread is importing
