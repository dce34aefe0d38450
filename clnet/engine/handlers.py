"""Leaving the calling program's signal handlers as they were, whatever a driver does."""

import ctypes
import os
import signal
import threading
from typing import Any, NamedTuple

_SIGACTION_BYTES = 256  # more than any system's struct sigaction, which starts with the handler's address
# PoCL needs its own handler of SIGFPE: in OpenCL, an integer division by zero must not end the process.
_SIGNALS = [number for number in signal.Signals if number != signal.SIGFPE] if os.name == "posix" else []
_libc: Any = ctypes.CDLL(None) if _SIGNALS else None


class _Handler(NamedTuple):
    """A signal's handler, as Python knows it and as the system does."""

    in_python: object
    action: bytes

    @property
    def address(self) -> bytes:
        """Where the system sends the signal."""
        return self.action[: ctypes.sizeof(ctypes.c_void_p)]


def _handler_of(number: int) -> _Handler:
    action = ctypes.create_string_buffer(_SIGACTION_BYTES)
    _libc.sigaction(number, None, action)
    return _Handler(signal.getsignal(number), action.raw)


class _HandlerKeeper:
    """Puts back the signal handlers that a driver's compiler replaces within a ``with`` block.

    LLVM takes fifteen signals, SIGUSR1 among them. ``signal.signal`` could undo that only on the main thread,
    and not for handlers in C, such as faulthandler's. Threads that are inside at the same time share the
    first one's record, since a later one might find the driver's handlers.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._kept: dict[signal.Signals, _Handler] = {}

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._kept = {number: _handler_of(number) for number in _SIGNALS}
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            for number, kept in self._kept.items():
                now = _handler_of(number)
                if now.in_python != kept.in_python:  # the program itself has set another meanwhile
                    self._kept[number] = now
                elif now.address != kept.address:
                    _libc.sigaction(number, kept.action, None)


keeping_signal_handlers = _HandlerKeeper()
