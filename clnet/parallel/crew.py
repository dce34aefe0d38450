"""``Crew``: sharing an algorithm's work among the devices of the run.

Each device has a ``Worker``, which is the core's. A crew puts a *member* on each: the algorithm's own object,
such as ARACNe's ``Resampler``. A *job* is one call of ``share``. It is cut into chunks, and a member gets
each of its chunks as a ``Piece``.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any, Generic, TypeVar
from uuid import UUID, uuid4

from clnet.parallel.checkpoint import Checkpoint, Journal, StoredPiece
from clnet.parallel.pool import Pool
from clnet.parallel.scheduler import Scheduler
from clnet.parallel.worker import Arrays, EventKind, Piece, Worker, checked_arrays

_Member = TypeVar("_Member")
_Answer = TypeVar("_Answer")


class Crew(Generic[_Member]):
    """A worker pool: the members that ``Context.crew`` made, one on each device, for the rest of the run.

    Whatever is given to a crew, or comes back, may travel to another rank, so it must be fit to pickle:
    use classes, functions of a module and ``partial``, and no lambdas. Between threads it is shared, so do
    not change it.
    """

    def __init__(
        self,
        pool: Pool,
        checkpoint: Checkpoint | None,
        make: Callable[[Any], _Member] | Sequence[Callable[[Any], _Member]],
    ) -> None:
        self._pool, self._checkpoint = pool, checkpoint
        self._key = uuid4()  # under which each device holds this crew's member
        pool.is_used = True
        pool.run_on_all([partial(_start, self._key, own) for own in self._for_each(make)])

    @property
    def first(self) -> _Member:
        """The member on ``context.engine``, for what is not shared."""
        self._pool.wait_until_idle()
        member: _Member = self._pool.workers[0].members[self._key]
        return member

    def each(
        self, work: Callable[[_Member], _Answer] | Sequence[Callable[[_Member], _Answer]]
    ) -> list[_Answer]:
        """Call a function on all members at once, and return their answers.

        Parameters
        ----------
        work
            It is called as ``work(member)``. A list has one function for each member.
        """
        return self._pool.run_on_all([partial(_call, self._key, own) for own in self._for_each(work)])

    def share(
        self,
        name: str,
        work: Callable[[_Member, Piece], Arrays],
        count: int,
        advance: Callable[[float], None] | None = None,
        *,
        least: int = 1,
        most: int | None = None,
    ) -> Iterator[tuple[slice, Arrays]]:
        """Hand chunks of a job to whichever member is free, and yield ``(items, answer)`` in order.

        Chunks are cut differently in every run, but one that an interrupted run had begun comes back whole.
        So an item must not depend on its chunk or its member: name its random stream by its number, and sum
        only whole numbers within a chunk. For floats, answer item by item.

        A resumed algorithm starts from its beginning, and this then yields the stored answers. So its calls
        must come with the same names and counts.

        Parameters
        ----------
        name
            The answers are kept in the checkpoint under this name, and a resumed run reads them from there.
        work
            ``work(member, piece)`` returns a tuple of arrays, which neither side may change afterwards.
        count, advance
            The number of items, and a function such as ``Context.track`` gives, which is told of progress.
        least, most
            A chunk is a multiple of ``least`` items where that is possible, and has at most ``most``.
        """
        if least < 1 or (most is not None and most < 1):
            raise ValueError("a piece holds at least one item")
        self._pool.wait_until_idle()
        journal = self._checkpoint.start_journal(name, count) if self._checkpoint else None
        task = partial(_do_piece, self._key, work)
        job = _Job(self._pool, journal, task, count, least, most or count, advance or (lambda items: None))
        self._pool.listener = job.handle_event
        try:
            yield from job.answers()
        finally:
            self._pool.listener = None
            self._pool.cancel()

    def _for_each(self, work: Any) -> Sequence[Any]:
        if callable(work):
            return [work] * self._pool.size
        if len(work) != self._pool.size:
            raise ValueError(f"give one function, or one for each of the {self._pool.size} workers")
        return list(work)


def _start(crew: UUID, make: Callable[[Any], Any], worker: Worker) -> None:
    worker.members[crew] = make(worker.context)


def _call(crew: UUID, work: Callable[[Any], Any], worker: Worker) -> Any:
    return work(worker.members[crew])


def _do_piece(
    crew: UUID, work: Callable[..., Any], items: slice, kept: Arrays | None, keep_every: float, worker: Worker
) -> tuple[Arrays, float]:
    """Return a chunk's answer, and the seconds that it took."""
    start = monotonic()
    answer = work(worker.members[crew], Piece(worker, items, kept, keep_every))
    return checked_arrays(answer), monotonic() - start


@dataclass
class _PendingChunk:
    """A chunk that a worker is busy with."""

    items: slice
    warnings: list[str] = field(default_factory=list)
    reported: float = 0.0  # how many of its items the progress display has counted


class _Job:
    """One call of ``Crew.share``."""

    def __init__(
        self,
        pool: Pool,
        journal: Journal | None,
        task: Callable[..., Any],
        count: int,
        least: int,
        most: int,
        advance: Callable[[float], None],
    ) -> None:
        self._pool, self._journal, self._task = pool, journal, task
        self._count, self._advance = count, advance
        self._keep_every = journal.checkpoint.seconds if journal else math.inf
        stored = journal.pieces if journal else []
        self._done_before = {piece.items.start: piece for piece in stored if piece.done}
        self._begun_before = [piece for piece in stored if not piece.done]
        taken = [piece.items for piece in stored]
        self._scheduler = Scheduler(count, taken, pool.size, least, most, self._keep_every)
        self._pending: dict[int, _PendingChunk] = {}  # by worker
        self._ready: dict[int, tuple[slice, Arrays]] = {}  # by first item

    def answers(self) -> Iterator[tuple[slice, Arrays]]:
        """Keep the workers busy, and yield each chunk's answer as soon as all before it are yielded."""
        self._advance(sum(_length(piece.items) for piece in self._done_before.values()))
        position = 0
        while position < self._count:
            at_hand = position in self._ready or position in self._done_before
            if self._pool.size > 1 or not at_hand:  # a lone worker would keep the caller waiting
                self._give_out_chunks()
            if not at_hand:
                self._collect_one()
                continue
            if piece := self._done_before.pop(position, None):
                self._ready[position] = piece.items, self._read(piece)[0]
            items, answer = self._ready.pop(position)
            position = items.stop
            yield items, answer

    def handle_event(self, worker: int, kind: EventKind, value: Any) -> None:
        """Take note of a busy worker's progress, warning or state."""
        chunk = self._pending[worker]
        if kind == "advance":
            self._report(chunk, value)
        elif kind == "warn":
            chunk.warnings.append(value)
        elif kind == "keep" and self._journal:
            self._journal.write(chunk.items, value, chunk.warnings, done=False)

    def _give_out_chunks(self) -> None:
        for worker in range(self._pool.size):
            if worker in self._pending:
                continue
            if self._begun_before:
                piece = self._begun_before.pop(0)
                self._submit(worker, piece.items, *self._read(piece))
            elif items := self._scheduler.next_chunk(worker):
                self._submit(worker, items, None, [])

    def _submit(self, worker: int, items: slice, kept: Arrays | None, warnings: list[str]) -> None:
        self._pending[worker] = _PendingChunk(items, warnings)
        self._pool.submit(worker, partial(self._task, items, kept, self._keep_every))

    def _collect_one(self) -> None:
        worker, (answer, seconds) = self._pool.wait()
        chunk = self._pending.pop(worker)
        for array in answer:
            array.flags.writeable = False  # the checkpoint writes it on another thread
        if self._journal:
            self._journal.write(chunk.items, answer, chunk.warnings, done=True)
        self._scheduler.finished(worker, _length(chunk.items), seconds)
        self._pool.items_done[worker] += _length(chunk.items)
        self._report(chunk, math.inf)
        self._ready[chunk.items.start] = chunk.items, answer

    def _report(self, chunk: _PendingChunk, items: float) -> None:
        """Advance the progress display, but never past the end of the chunk."""
        items = min(items, _length(chunk.items) - chunk.reported)
        chunk.reported += items
        self._advance(items)

    def _read(self, piece: StoredPiece) -> tuple[Arrays, list[str]]:
        """Read a stored piece, and repeat the warnings that its work gave."""
        arrays, warnings = piece.read()
        for message in warnings:
            self._pool.say_once("warn", message)
        return arrays, warnings


def _length(items: slice) -> int:
    return int(items.stop - items.start)
