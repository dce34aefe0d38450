"""One device's side of a run: it holds the crews' members, runs tasks, and sends events.

A task is a function that takes the ``Worker``. It is the same whether the worker is on this thread, on
another thread, or on another MPI rank.
"""

import socket
from collections.abc import Callable, Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet.util.messages import Reporter

if TYPE_CHECKING:
    from clnet.engine.core import Engine
    from clnet.engine.devices import Device

Arrays: TypeAlias = Sequence[NDArray[Any]]
EventKind = Literal["advance", "keep", "warn", "note", "done", "failed"]
"""What a worker tells its pool. A task ends with "done" and its answer, or "failed" and its error."""
_Send: TypeAlias = Callable[[EventKind, Any], None]
Task: TypeAlias = Callable[["Worker"], Any]
MakeContext: TypeAlias = Callable[["Worker", int], Any]
"""Gives the ``clnet.Context`` for a worker and the number of workers on its machine."""

ADVANCE_SECONDS = 0.1  # between two events of progress


class Cancelled(BaseException):
    """The task is no longer wanted."""


class Piece:
    """A chunk of work for one member of a crew: a slice of the job's ``items``.

    ``kept`` is what an interrupted run last gave to ``keep`` for this chunk, or None.
    """

    def __init__(self, worker: "Worker", items: slice, kept: Arrays | None, keep_every: float) -> None:
        self.items, self.kept = items, kept
        self._worker = worker
        self._keep_every = keep_every
        self._last_advance = self._last_keep = monotonic()
        self._unreported = 0.0

    def advance(self, items: float) -> None:
        """Report progress. Call it often: it is where a failed run stops its workers.

        Parameters
        ----------
        items
            How many more are done. It may be a fraction.
        """
        if self._worker.is_cancelled():
            raise Cancelled
        self._unreported += items
        if (now := monotonic()) - self._last_advance >= ADVANCE_SECONDS:
            self._worker.send("advance", self._unreported)
            self._last_advance = now
            self._unreported = 0.0

    def keep(self, state: Callable[[], Arrays]) -> None:
        """Offer the state of a long chunk for the checkpoint.

        Parameters
        ----------
        state
            A function that gives a tuple of arrays. It is called, and they are copied, only when that is due.
        """
        if monotonic() - self._last_keep >= self._keep_every:
            self._worker.send("keep", [array.copy() for array in checked_arrays(state())])
            self._last_keep = monotonic()


class Worker(Reporter):
    """Runs tasks on one device, and passes their progress, messages and answers to ``send`` as events."""

    def __init__(self, number: int, send: _Send, is_cancelled: Callable[[], bool]) -> None:
        self.number = number  # in its pool; under MPI, its rank
        self.send, self.is_cancelled = send, is_cancelled
        self.engine: Engine | None = None
        self.offered: list[Device] = []  # under MPI, the devices of which it gets one
        self.context: Any = None  # what the algorithm's code gets on this device
        self.seconds: dict[str, float] = {}  # by stage
        self.members: dict[object, Any] = {}  # by crew: what the algorithm made for this device

    def warn(self, message: str) -> None:
        """Send a warning to the pool."""
        self.send("warn", message)

    def note(self, message: str) -> None:
        """Send a note to the pool."""
        self.send("note", message)

    def run(self, task: Task) -> None:
        """Run a task, and send its answer or its error."""
        try:
            answer = task(self)
        except (Exception, Cancelled) as error:
            self.send("failed", error)
        else:
            self.send("done", answer)

    def device_facts(self) -> dict[str, Any]:
        """Describe the device, for ``run.json``."""
        return self.engine.device.facts() if self.engine else {"name": "NumPy", "kind": "numpy"}

    def record(self) -> dict[str, Any]:
        """Describe the device and its use so far, for ``devices`` in ``run.json``."""
        peak = {"peak_memory": self.engine.memory.peak} if self.engine else {}
        seconds = {name: round(spent, 4) for name, spent in self.seconds.items()}
        return {**self.device_facts(), "host": socket.gethostname(), **peak, "seconds": seconds}

    def budget(self) -> int | None:
        """Return the device's memory budget, or None for NumPy."""
        return self.engine.budget if self.engine else None


def checked_arrays(arrays: Any) -> Arrays:
    """Return an answer or a state, and refuse what a checkpoint could not hold, even if this run has none."""
    if not isinstance(arrays, tuple | list) or not all(
        type(each) is np.ndarray and not each.dtype.hasobject for each in arrays
    ):
        raise TypeError("a piece's answer or state is a tuple of plain NumPy arrays, without objects")
    return tuple(arrays)
