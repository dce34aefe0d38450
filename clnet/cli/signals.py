"""Ending promptly on Ctrl-C and SIGTERM, even while a compiler or a long array operation holds the thread."""

import atexit
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

GRACE_SECONDS = 1.0
_SIGNALS = signal.SIGINT, signal.SIGTERM


class Stopped(BaseException):
    """The process has had a signal to end."""


@contextmanager
def stopping(last_words: Callable[[], None], following: bool) -> Iterator[None]:
    """A signal raises ``Stopped``. If the process is still there after the grace, a watchdog ends it.

    A ``following`` rank raises nothing and has a longer grace, in which rank 0 usually lets it go.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard, spoken, over = list[int](), threading.Lock(), threading.Event()

    def handle(number: int, frame: object) -> None:
        heard.append(number)
        if not following and len(heard) == 1:
            raise Stopped

    def leave(status: int) -> NoReturn:
        if spoken.acquire(blocking=False):
            with suppress(OSError, ValueError):
                if sys.stderr.isatty():
                    os.write(2, b"\x1b[?25h")  # a progress bar hides the cursor
                last_words()
        os._exit(status)

    def watch() -> None:
        with bell:
            while number := bell.recv(1):
                if number[0] in _SIGNALS and not over.wait(GRACE_SECONDS * (1.4 if following else 1)):
                    leave(128 + number[0])

    bell, ringer = socket.socketpair()
    ringer.setblocking(False)
    wakeup = signal.set_wakeup_fd(ringer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=watch, daemon=True).start()
    wanted = [number for number in _SIGNALS if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    earlier = {number: signal.signal(number, handle) for number in wanted}
    try:
        yield
    except BaseException:
        if following or not heard:
            raise
    finally:
        # A library may have turned Stopped into an error of its own, or swallowed it.
        if heard and not following:
            atexit._run_exitfuncs()
            leave(128 + heard[0])
        over.set()
        for number, handler in earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(wakeup)
        ringer.close()
