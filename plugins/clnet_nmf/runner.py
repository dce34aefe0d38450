"""One worker's part of the restarts: a batch of them, from their starts to their ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_nmf.backend import Array, Backend, Batch, Model
from clnet_nmf.convergence import slot_of
from clnet_nmf.slabs import THREADS
from clnet_nmf.starts import Start, for_tolerance

Rule = Literal["labels", "tolerance", "limit"]
Advance = Callable[[float], None]
Keep = Callable[[Callable[[], Sequence[NDArray[Any]]]], None]
_LONGEST_STRETCH = 10  # iterations between two signs of progress
_TURN_CELLS = 1 << 20  # that a thread takes at once


@dataclass(frozen=True)
class Schedule:
    """When a run ends: by its ``rule``, or else after ``iterations``."""

    iterations: int = 2000
    test_every: int = 10
    stable_tests: int = 40
    rule: Rule = "labels"
    tolerance: float = 1e-4


@dataclass(frozen=True)
class Problem:
    """V's ``shape``, ``dtype`` and ``mean``, and how it is fitted. H is kept only ``with_h``."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    mean: float
    model: Model
    schedule: Schedule
    with_h: bool

    @property
    def by_slope(self) -> bool:
        return self.schedule.rule == "tolerance" and self.model.method == "frobenius"


class Runner:
    def __init__(self, opener: Callable[[Context], Backend], problem: Problem, context: Context) -> None:
        self._problem, self._context = problem, context
        with context.stage("set up"):
            self._backend = opener(context)

    def capacity(self, rank: int) -> int:
        return self._backend.capacity(rank)

    def close(self) -> None:
        """Give back V's room on the device."""
        del self._backend

    def fit(self, piece: Piece, rank: int, start: Start) -> tuple[NDArray[Any], ...]:
        """By run: iterations, whether the rule ended it, whether it is finite, errors, W, H and trace."""
        most = self.capacity(rank)
        if piece.kept and len(piece.kept[0]) > most:  # it was begun on a larger device
            states = ([array[part] for array in piece.kept] for part in ops.slices(len(piece.kept[0]), most))
            answers = [self._fit(state, piece.advance, lambda state: None) for state in states]
            return tuple(map(np.concatenate, zip(*answers, strict=True)))
        with self._context.stage("start"):
            return self._fit(
                list(piece.kept or self._starts(rank, start, piece.items)), piece.advance, piece.keep
            )

    def _fit(self, state: list[NDArray[Any]], advance: Advance, keep: Keep) -> tuple[NDArray[Any], ...]:
        """W and H are taken off the ``state``, so that the host lets go of them once the batch has them."""
        runs = len(state[0])
        batch = self._backend.batch(state.pop(0), state.pop(0))
        with self._context.stage("fit"):
            course = _Course(batch, runs, self._problem, state)
            course.run(advance, keep)
            errors, (w, h) = np.maximum(batch.errors(), 0), batch.factors()
        course.record(np.arange(runs), errors)
        used = errors[self._problem.model.method == "frobenius" :]
        finite = np.isfinite(used).all(axis=0) & _finite_runs(w) & _finite_runs(h)
        return (
            course.iterations,
            course.stopped,
            finite,
            errors.T,
            w,
            h if self._problem.with_h else h[:, :0].copy(),
            course.trace,
        )

    def _starts(self, rank: int, start: Start, items: slice) -> tuple[Array, Array]:
        problem, numbers = self._problem, range(items.start + 1, items.stop + 1)
        w, h = (np.empty((len(numbers), length, rank), problem.dtype) for length in problem.shape)
        if problem.schedule.rule == "tolerance":
            start = for_tolerance(start, problem.mean, problem.model, self._context)

        def draw(place: int) -> None:
            w[place], h[place] = start(rank, numbers[place])

        list(ops.thread_map(draw, range(len(numbers)), THREADS))
        return w, h


def _finite_runs(factors: Array) -> NDArray[np.bool_]:
    def look(runs: slice) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(factors[runs]).all(axis=(1, 2)))

    return np.concatenate(
        list(ops.thread_map(look, ops.slices(len(factors), _TURN_CELLS // factors[0].size)))
    )


class _Course:
    """How far a batch's runs are, and the rule's memory of each. A measure that is no number ends its run.

    ``memory`` is what a checkpoint kept of it. That is always from just after a test.
    """

    def __init__(self, batch: Batch, runs: int, problem: Problem, memory: list[NDArray[Any]]) -> None:
        self._batch, self._schedule, self._floors = batch, problem.schedule, problem.model.method == "kl"
        rule = self._schedule.rule
        self._by_slope = problem.by_slope
        self._model = problem.model
        if not memory:
            first = self._error() if rule == "tolerance" and not self._by_slope else np.empty(0)
            iterations, unchanged = np.zeros((2, runs), np.int64)
            memory = [iterations, np.zeros(runs, bool), unchanged, first, first.copy()]
            memory.append(np.full((runs, (self._schedule.iterations - 1).bit_length() + 1), np.nan))
        elif rule == "labels":
            batch.partition_changed()
        self.iterations, self.stopped, self._unchanged, self._first, self._previous, self.trace = memory

    def run(self, advance: Advance, keep: Keep) -> None:
        batch, most = self._batch, self._schedule.iterations
        every = 1 if self._by_slope else self._schedule.test_every
        active, done = np.flatnonzero(~self.stopped), int(self.iterations.max())
        advance(float(np.where(self.stopped, 1, done / most).sum()))
        batch.activate(active)
        while len(active) and done < most:
            stretch = min(every - done % every, most - done, _LONGEST_STRETCH)
            stretch = min(stretch, (mark := 1 << done.bit_length()) - done)
            self.iterations[active] = done = done + stretch
            due = done % every == 0
            batch.advance(stretch, floor=due and self._floors)
            advance(len(active) * stretch / most)
            if done == mark < most and not self._by_slope:
                self.record(active, batch.errors())
            if due and len(ended := active[self._passed(active)]):
                self.stopped[ended] = True
                advance(len(ended) * (1 - done / most))
                if len(active := np.setdiff1d(active, ended)):
                    batch.activate(active)
            if due and len(active):
                keep(self._state)
        batch.activate(np.arange(len(self.stopped)))

    def record(self, runs: NDArray[np.intp], errors: NDArray[np.float64]) -> None:
        """Put these runs' objective in their traces, unless those hold the slope."""
        if not self._by_slope:
            objective = self._model.objective(*errors)
            self.trace[runs, slot_of(self.iterations[runs])] = np.maximum(objective, 0)

    def _state(self) -> tuple[NDArray[Any], ...]:
        memory = self.iterations, self.stopped, self._unchanged, self._first, self._previous, self.trace
        return *self._batch.factors(), *memory

    def _passed(self, active: NDArray[np.intp]) -> NDArray[np.bool_]:
        schedule = self._schedule
        if schedule.rule == "limit":
            return np.zeros(len(active), bool)
        if schedule.rule == "labels":
            self._unchanged[active] = np.where(
                self._batch.partition_changed(), 0, self._unchanged[active] + 1
            )
            return np.asarray(self._unchanged[active] > schedule.stable_tests)
        if self._by_slope:
            slope = self._batch.slope()
            self._first = self._first if len(self._first) else slope
            with np.errstate(all="ignore"):
                self.trace[active, slot_of(self.iterations[active])] = slope / self._first[active]
            return ~(slope > schedule.tolerance * self._first[active])
        error = self._error()
        gain, self._previous[active] = self._previous[active] - error, error
        return np.asarray(~(gain > schedule.tolerance * self._first[active]))

    def _error(self) -> NDArray[np.float64]:
        return np.asarray(np.sqrt(2 * np.maximum(self._batch.errors()[0], 0)))
