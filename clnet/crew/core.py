"""The crew: an algorithm's workers, one on each device of the run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count as numbers
from typing import Any, Generic, TypeVar

from clnet.context import Context
from clnet.crew.dealer import Dealer
from clnet.crew.pool import Pool
from clnet.crew.station import Arrays, Kind, Piece, Station
from clnet.io.checkpoint import Checkpoint, Entry, Journal

_Worker = TypeVar("_Worker")
_Answer = TypeVar("_Answer")
_keys = numbers()


class Crew(Generic[_Worker]):
    """Get one from ``Context.crew``. Its workers last until the run ends.

    Whatever is given to a crew, or comes back, may travel to another rank, so it must be fit to pickle.
    """

    def __init__(
        self,
        pool: Pool,
        checkpoint: Checkpoint | None,
        make: Callable[[Context], _Worker] | Sequence[Callable[[Context], _Worker]],
    ) -> None:
        self._pool, self._checkpoint, self._key = pool, checkpoint, next(_keys)
        pool.hired = True
        pool.ask([partial(Station.hire, crew=self._key, make=each) for each in self._for_each(make)])

    @property
    def first(self) -> _Worker:
        """The worker on ``context.engine``, for what is not shared."""
        self._pool.settle()
        worker: _Worker = self._pool.stations[0].workers[self._key]
        return worker

    def each(
        self, work: Callable[[_Worker], _Answer] | Sequence[Callable[[_Worker], _Answer]]
    ) -> list[_Answer]:
        """Call ``work(worker)`` on all workers at once, or each of a list on its own worker."""
        return self._pool.ask(
            [partial(Station.call, crew=self._key, work=own) for own in self._for_each(work)]
        )

    def share(
        self,
        name: str,
        work: Callable[[_Worker, Piece], Arrays],
        count: int,
        advance: Callable[[float], None] | None = None,
        *,
        least: int = 1,
        most: int | None = None,
    ) -> Iterator[tuple[slice, Arrays]]:
        """Hand runs of ``count`` items to whichever worker is free, and yield ``(items, answer)`` in order.

        ``work(worker, piece)`` returns a tuple of arrays, which neither side may change afterwards. They are
        kept in the checkpoint under ``name``, and a resumed run reads them from there. Pieces are multiples
        of ``least`` where that is possible, up to ``most``, and are cut differently in every run; one
        that was begun comes back whole. ``advance`` is told of finished items.
        """
        if least < 1 or (most is not None and most < 1):
            raise ValueError("a piece holds at least one item")
        self._pool.settle()
        journal = self._checkpoint.journal(name, count) if self._checkpoint else None
        order = partial(Station.do, crew=self._key, work=work)
        job = _Job(self._pool, journal, order, count, least, most or count, advance or (lambda items: None))
        self._pool.sharing, self._pool.listener = True, job.hear
        try:
            yield from job.answers()
        finally:
            self._pool.sharing, self._pool.listener = False, None
            self._pool.cancel()

    def _for_each(self, work: Any) -> Sequence[Any]:
        if callable(work):
            return [work] * self._pool.size
        if len(work) != self._pool.size:
            raise ValueError(f"give one function, or one for each of the {self._pool.size} workers")
        return list(work)


@dataclass
class _Errand:
    """A piece that is out."""

    items: slice
    told: float = 0.0
    warnings: list[str] = field(default_factory=list)


class _Job:
    """One call of ``share``."""

    def __init__(
        self,
        pool: Pool,
        journal: Journal | None,
        order: Callable[..., Any],
        count: int,
        least: int,
        most: int,
        advance: Callable[[float], None],
    ) -> None:
        self._pool, self._journal, self._order, self._count = pool, journal, order, count
        self._advance, self._seconds = advance, journal.seconds if journal else math.inf
        entries = journal.entries() if journal else []
        self._stored = {each.items.start: each for each in entries if each.done}
        self._begun = [each for each in entries if not each.done]
        taken = [each.items for each in (*self._stored.values(), *self._begun)]
        self._dealer = Dealer(count, taken, pool.size, least, most, self._seconds)
        self._out: dict[int, _Errand] = {}
        self._ready: dict[int, tuple[slice, Arrays]] = {}

    def answers(self) -> Iterator[tuple[slice, Arrays]]:
        self._advance(sum(_length(each.items) for each in self._stored.values()))
        position = 0
        while position < self._count:
            at_hand = position in self._ready or position in self._stored
            if self._pool.size > 1 or not at_hand:
                self._deal()
            if not at_hand:
                self._collect()
                continue
            if entry := self._stored.pop(position, None):
                self._ready[position] = entry.items, self._read(entry)[0]
            items, answer = self._ready.pop(position)
            position = items.stop
            yield items, answer

    def hear(self, number: int, kind: Kind, value: Any) -> None:
        errand = self._out[number]
        if kind == "advance":
            self._tell(errand, value)
        elif kind == "warn":
            errand.warnings.append(value)
        elif kind == "keep" and self._journal:
            self._journal.write(errand.items, value, errand.warnings, done=False)

    def _deal(self) -> None:
        for number in range(self._pool.size):
            if number in self._out:
                continue
            entry = self._begun.pop(0) if self._begun else None
            if items := entry.items if entry else self._dealer.deal(number):
                kept, warnings = self._read(entry) if entry else (None, [])
                self._out[number] = _Errand(items, warnings=warnings)
                self._pool.send(
                    number, partial(self._order, items=items, kept=kept, keep_every=self._seconds)
                )

    def _collect(self) -> None:
        number, (answer, seconds) = self._pool.wait()
        errand = self._out.pop(number)
        for array in answer:
            array.flags.writeable = False  # the checkpoint writes it on another thread
        if self._journal:
            self._journal.write(errand.items, answer, errand.warnings, done=True)
        self._dealer.finished(number, _length(errand.items), seconds)
        self._pool.items[number] += _length(errand.items)
        self._tell(errand, math.inf)
        self._ready[errand.items.start] = errand.items, answer

    def _tell(self, errand: _Errand, items: float) -> None:
        items = min(items, _length(errand.items) - errand.told)
        errand.told += items
        self._advance(items)

    def _read(self, entry: Entry) -> tuple[Arrays, list[str]]:
        arrays, warnings = entry.read()
        for message in warnings:
            self._pool.say("warn", message)
        return arrays, warnings


def _length(items: slice) -> int:
    return int(items.stop - items.start)
