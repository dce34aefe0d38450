"""Drawing figures and views side by side, each in a fork of a process that has matplotlib loaded.

A page has up to dozens of figures, and each takes some tenths of a second.
A fork hangs once OpenCL has started, so only the renderer's process may do this. A pool would not serve:
a figure is drawn by any function, which need not pickle, and a crash must cost only that figure.
"""

import gc
import multiprocessing
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from clnet.report.page import explain
from clnet.util.errors import ClnetError
from clnet.util.machine import cores

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_MOST_FORKS = 16

Job = Callable[[], Any]
Start = Callable[[Job], Job]
"""Starts a job, and returns a function that waits for its answer."""


def in_this_process(job: Job) -> Job:
    """Do a job now, and return a function that gives its answer."""
    answer = job()
    return lambda: answer


def in_forks() -> Start:
    """Return a way to start jobs in forks, a few at a time. Only Linux forks safely."""
    most = min(cores(), _MOST_FORKS)
    running = deque[_Fork]()

    def in_the_fork(job: Job) -> Any:
        running.clear()  # those are its parent's, and the job may start its own
        return job()

    def start(job: Job) -> Job:
        if len(running) >= most:
            running.popleft().wait()
        try:
            running.append(_Fork(partial(in_the_fork, job)))
        except OSError:  # no more processes, or no memory for one
            return in_this_process(job)
        return running[-1].answer

    return start if most > 1 and sys.platform == "linux" else in_this_process


class _Fork:
    def __init__(self, job: Job) -> None:
        self._outcome: Any = None
        self._receiver, sender = multiprocessing.Pipe(duplex=False)
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=(job, sender))
        with sender:
            self._process.start()

    def wait(self) -> None:
        if self._receiver.closed:
            return
        try:
            with self._receiver:
                self._outcome = self._receiver.recv()
        except (EOFError, OSError):
            self._process.join()
            self._outcome = ClnetError(
                f"The process that draws it ended with status {self._process.exitcode}."
            )

    def answer(self) -> Any:
        self.wait()
        if isinstance(self._outcome, ClnetError):
            raise self._outcome
        return self._outcome

    def _run(self, job: Job, sender: "Connection") -> None:
        self._receiver.close()
        gc.disable()  # this process ends with its one job
        try:
            outcome = job()
        except (Exception, SystemExit) as error:
            outcome = ClnetError(explain(error))
        sender.send(outcome)
