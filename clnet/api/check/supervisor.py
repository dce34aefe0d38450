"""Following the check's child process, and starting another when a driver has crashed or hung it."""

import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from time import monotonic
from typing import IO, Any, Protocol

from clnet.api.check.ahead import WORKER, compile_ahead
from clnet.api.check.verdicts import Status, Verdict
from clnet.engine.sources import SHARED_PACKAGE
from clnet.util.child import start_module
from clnet.util.errors import DeviceError, InputError
from clnet.util.wording import duration

_LOADING_SECONDS = 300  # a driver that hangs as it loads is waited for more than once
_DYING_SECONDS = 5  # a process that is stuck in a driver may outlast its killing
_OUTPUT_LINES = 20


class Listener(Protocol):
    """Takes the check's findings as they come. A new child repeats what the last said of the drivers."""

    def add_device(self, facts: dict[str, Any]) -> None:
        """Take what is known of the device, before anything runs on it."""

    def add_problem(self, message: str) -> None:
        """Take something that is wrong with a driver, or that one has printed."""

    def add_verdict(self, verdict: Verdict) -> None:
        """Take the outcome of a case."""


class Supervisor:
    """Checks algorithms on the device of this ``index``, and gives up on a case after so many ``seconds``."""

    def __init__(self, index: int, seconds: float, debug: bool, listener: Listener) -> None:
        self._arguments = str(index), "debug" if debug else "brief"
        self._seconds, self._listener = seconds, listener
        self.launched: set[str] = set()  # of clnet's own kernels
        self._pending: list[str] = []
        self._index, self._memory = index, 0
        self._ahead: list[subprocess.Popen[bytes]] | None = None  # they start once, beside the first child
        # What the child is doing, and until when it may.
        self._algorithm = self._case = self._step = ""
        self._allowed = self._deadline = 0.0

    def check(self, algorithms: list[str]) -> None:
        """Check all these algorithms. Raise a ``ClnetError`` only if the device cannot be used at all."""
        self._pending = list(algorithms)
        while count := len(self._pending):
            with TemporaryFile() as output:
                failure = self._run_child(output)
                printed = _last_lines(output)
            if not failure:
                if printed:
                    self._listener.add_problem(f"A driver or a plugin printed:\n{printed}")
                continue
            status, what = failure
            detail = self._placed(what) + (f" It printed:\n{printed}" if printed else "")
            if self._algorithm:
                self._listener.add_verdict(Verdict(self._algorithm, self._case, status, detail))
            elif len(self._pending) < count:
                self._listener.add_problem(f"After its work, {detail}")
            else:
                raise DeviceError(f"Before any algorithm ran, {detail}")

    def _run_child(self, output: IO[bytes]) -> tuple[Status, str] | None:
        """Let a child check what is pending, and say how it ended unless that was in order."""
        count = len(self._pending)
        self._begin("", "", "loading the drivers", max(self._seconds, _LOADING_SECONDS))
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": output}
        arguments = *self._arguments, *self._pending
        child = start_module(WORKER, *arguments, environment=os.environ, **streams)
        lines: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=_pass_on, args=(child.stdout, lines), daemon=True).start()
        try:
            while (line := lines.get(timeout=self._time_left())).endswith(b"\n"):
                self._take(*json.loads(line))
            code = child.wait(self._time_left())
        except (Empty, subprocess.TimeoutExpired):
            return "hung", f"the process gave no answer in {duration(self._allowed)} (see --timeout)"
        except BaseException as error:
            if self._algorithm and not isinstance(error, Exception):  # a signal, as to end a hang
                detail = self._placed("the check was interrupted")
                self._listener.add_verdict(Verdict(self._algorithm, self._case, "stopped", detail))
            raise
        finally:
            for process in (child, *(self._ahead or ())):
                process.kill()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_DYING_SECONDS)
        if not code and not self._algorithm and len(self._pending) < count:
            return None
        reason = signal.strsignal(-code) if code < 0 else f"status {code}"
        return "crashed", f"the process ended ({reason})"

    def _take(self, kind: str, content: Any) -> None:
        """Act on one of the child's messages."""
        match kind:
            case "problems":
                for problem in content:
                    self._listener.add_problem(problem)
            case "device":
                self._memory = content["memory"]
                self._listener.add_device(content)
            case "no device":
                raise DeviceError(content)
            case "bad usage":
                raise InputError(content)
            case "algorithm":
                self._pending.remove(content)
                if self._ahead is None:  # only now, as a GPU may admit one process at a time
                    self._ahead = compile_ahead(self._index, self._memory, self._pending)
                self._begin(content, "", "making its cases", self._seconds)
            case "case":
                self._begin(self._algorithm, content, "running on NumPy", self._seconds)
            case "step":
                self._step = content
            case "kernel":
                package, name = content
                self._step = f"launching the kernel {name}"
                if package == SHARED_PACKAGE:
                    self.launched.add(name)
            case "verdict":
                self._listener.add_verdict(Verdict(**content))
            case "done":
                self._begin("", "", "closing the device", self._seconds)

    def _begin(self, algorithm: str, case: str, step: str, seconds: float) -> None:
        self._algorithm, self._case, self._step = algorithm, case, step
        self._allowed, self._deadline = seconds, monotonic() + seconds

    def _time_left(self) -> float:
        """Return the seconds until the deadline. Once that has passed, no message prolongs the wait."""
        if (left := self._deadline - monotonic()) <= 0:
            raise Empty
        return min(left, threading.TIMEOUT_MAX)

    def _placed(self, what: str) -> str:
        return f"{what}. The last step on record is {self._step}."


def _pass_on(stream: IO[bytes], lines: "SimpleQueue[bytes]") -> None:
    """Put a stream's lines in a queue, which unlike a pipe can be waited on for a time on every system."""
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(b"")


def _last_lines(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - 200 * _OUTPUT_LINES))
    return "\n".join(output.read().decode(errors="replace").strip().splitlines()[-_OUTPUT_LINES:])
