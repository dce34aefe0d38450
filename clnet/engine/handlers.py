"""Leaving the calling program's signal handlers as they were, whatever a driver does."""

import ctypes
import os
import signal
import threading
from typing import Any

_SIGACTION_BYTES = 256  # more than any system's struct sigaction, which starts with the handler's address
# PoCL needs its own handler of SIGFPE: in OpenCL, an integer division by zero must not end the process.
_SIGNALS = [number for number in signal.Signals if number != signal.SIGFPE] if os.name == "posix" else []
_libc: Any = ctypes.CDLL(None) if _SIGNALS else None


def _action_of(number: int) -> bytes:
    action = ctypes.create_string_buffer(_SIGACTION_BYTES)
    _libc.sigaction(number, None, action)
    return action.raw


def _handler_of(action: bytes) -> int | None:
    return ctypes.c_void_p.from_buffer_copy(action).value


def _library_at(address: Any) -> int | None:
    """Return where the library starts that holds an address. SIG_DFL and SIG_IGN are in none."""
    found = (ctypes.c_void_p * 4)()  # a Dl_info
    return found[1] if _libc.dladdr(ctypes.cast(address, ctypes.c_void_p), found) else None


class _HandlerKeeper:
    """Puts back the signal handlers that a driver's compiler replaces within a ``with`` block.

    LLVM takes fifteen signals, SIGUSR1 among them. ``signal.signal`` could undo that only on the main thread,
    and not for handlers in C, such as faulthandler's. Threads that are inside at the same time share the
    first one's record, since a later one might find the driver's handlers.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._kept: dict[signal.Signals, bytes] = {}

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._kept = {number: _action_of(number) for number in _SIGNALS}
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            for number, kept in self._kept.items():
                now = _action_of(number)
                if _handler_of(now) == _handler_of(kept):
                    continue
                if _library_at(_handler_of(now)) in (None, _library_at(ctypes.pythonapi.Py_IncRef)):
                    self._kept[number] = now  # the program itself has set it meanwhile
                else:
                    _libc.sigaction(number, kept, None)


keeping_signal_handlers = _HandlerKeeper()
