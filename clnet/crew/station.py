"""A device's end of a run: it holds the workers, obeys orders, and reports what becomes of them.

An order is a function of the station. It is the same whether the station is on this thread, another, or
another rank.
"""

import socket
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet.context import Context, Reporter

Arrays: TypeAlias = Sequence[NDArray[Any]]
Kind = Literal["advance", "keep", "warn", "note", "done", "failed"]
Order: TypeAlias = Callable[["Station"], Any]
_ADVANCE_SECONDS = 0.1


class Cancelled(BaseException):
    """The order is no longer wanted."""


class Piece:
    """A run of ``items`` for one worker. ``kept`` is what an interrupted run last gave to ``keep``."""

    def __init__(self, station: "Station", items: slice, kept: Arrays | None, keep_every: float) -> None:
        self.items, self.kept = items, kept
        self._station, self._keep_every = station, keep_every
        self._told = self._saved = monotonic()
        self._untold = 0.0

    def advance(self, items: float) -> None:
        """Say how many more items are done. Call it often: it is where a failed run stops its workers."""
        if self._station.cancelled():
            raise Cancelled
        self._untold += items
        if (now := monotonic()) - self._told >= _ADVANCE_SECONDS:
            self._station.report("advance", self._untold)
            self._told, self._untold = now, 0.0

    def keep(self, state: Callable[[], Arrays]) -> None:
        """Offer a long piece's state. It is asked for, and copied, only if a checkpoint is due."""
        if monotonic() - self._saved >= self._keep_every:
            self._station.report("keep", [array.copy() for array in _checked(state())])
            self._saved = monotonic()


class Station(Reporter):
    def __init__(self, report: Callable[[Kind, Any], None], cancelled: Callable[[], bool]) -> None:
        self.report, self.cancelled = report, cancelled
        self.workers: dict[int, Any] = {}
        self.context = Context(0, self)

    def warn(self, message: str) -> None:
        self.report("warn", message)

    def note(self, message: str) -> None:
        self.report("note", message)

    def obey(self, order: Order) -> None:
        try:
            answer = order(self)
        except (Exception, Cancelled) as error:
            self.report("failed", error)
        else:
            self.report("done", answer)

    def account(self) -> dict[str, Any]:
        """This device's entry in ``run.json``."""
        engine, own = self.context.engine, self.context._account()
        peak = {"peak_memory": engine._memory.peak} if engine else {}
        return {**own["device"], "host": socket.gethostname(), **peak, "seconds": own["seconds"]}

    def budget(self) -> int | None:
        return self.context.engine.budget if self.context.engine else None

    def hire(self, crew: int, make: Callable[[Context], Any]) -> None:
        self.workers[crew] = make(self.context)

    def call(self, crew: int, work: Callable[[Any], Any]) -> Any:
        return work(self.workers[crew])

    def do(
        self,
        crew: int,
        work: Callable[[Any, Piece], Arrays],
        items: slice,
        kept: Arrays | None,
        keep_every: float,
    ) -> tuple[Arrays, float]:
        """The answer, and the seconds that it took."""
        start = monotonic()
        answer = _checked(work(self.workers[crew], Piece(self, items, kept, keep_every)))
        return answer, monotonic() - start


def _checked(arrays: Any) -> Arrays:
    """Only what a checkpoint can hold, whether or not this run has one."""
    if not isinstance(arrays, tuple | list) or not all(
        type(each) is np.ndarray and not each.dtype.hasobject for each in arrays
    ):
        raise TypeError("a piece's answer or state is a tuple of plain NumPy arrays, without objects")
    return tuple(arrays)
