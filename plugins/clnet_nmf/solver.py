"""Running restarts to their ends, in batches, on either back end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clnet import ClnetError, Context, ops
from clnet_nmf.backend import Array, Backend, Batch, Model, Values
from clnet_nmf.numpy_backend import NumpyBackend
from clnet_nmf.starts import Start

Rule = Literal["labels", "tolerance", "limit"]
Progress = Callable[[float], None]
_LONGEST_STRETCH = 10  # iterations between two signs of progress


@dataclass(frozen=True)
class Schedule:
    """When a run ends: by its ``rule``, or else after ``iterations``."""

    iterations: int = 2000
    test_every: int = 10
    stable_tests: int = 40
    rule: Rule = "labels"
    tolerance: float = 1e-4


@dataclass(frozen=True)
class Outcome:
    """How a run, numbered from 1, ended. The ``objective`` is the divergence, or half the ``squares``."""

    run: int
    iterations: int
    stop: Rule
    objective: float
    squares: float


@dataclass(frozen=True)
class Fit:
    outcome: Outcome
    w: Array
    h: Array


class Solver:
    """Holds V on the device for all the ``ranks``."""

    def __init__(
        self, values: Values, model: Model, schedule: Schedule, ranks: list[int], runs: int, context: Context
    ) -> None:
        self._model, self._schedule, self._runs, self._context = model, schedule, runs, context
        self._shape, self._dtype = values.shape, values.dtype
        self._backend: Backend
        with context.stage("set up"):
            if context.engine is None:
                self._backend = NumpyBackend(values, model)
                return
            from clnet_nmf.opencl_backend import OpenCLBackend

            self._backend = backend = OpenCLBackend(context.engine, values, model, ranks, runs)
        if share := backend.blocks.streamed / backend.blocks.long:
            context.note(
                f"The matrix does not fit in {context.engine.budget / 1e6:,.4g} MB of device memory, so "
                f"{share:.0%} of it is streamed in each iteration."
            )

    def fits(self, rank: int, start: Start, progress: Progress) -> Iterator[Fit]:
        """Every run that stays finite, in order. ``progress`` gets 1 in all for each run."""
        batches = -(-self._runs // self._backend.capacity(rank))
        failed = 0
        for numbers in np.array_split(np.arange(1, self._runs + 1), batches):
            with self._context.stage("start"):
                batch = self._start(rank, start, numbers.tolist())
            with self._context.stage("fit"):
                iterations, stopped = self._run(batch, len(numbers), progress)
                (divergence, squares), (w, h) = np.maximum(batch.errors(), 0), batch.factors()
            del batch  # the next one needs its room on the device
            objective = squares / 2 if self._model.method == "frobenius" else divergence
            for place, number in enumerate(numbers.tolist()):
                if all(np.isfinite(each[place]).all() for each in (objective, squares, w, h)):
                    stop = self._schedule.rule if stopped[place] else "limit"
                    outcome = Outcome(number, int(iterations[place]), stop, objective[place], squares[place])
                    yield Fit(outcome, w[place].copy(), h[place].copy())
                else:
                    failed += 1
        remedy = "Use --precision float64, or a start whose product is about as large as the data."
        if failed == self._runs:
            raise ClnetError(f"At k = {rank} the numbers overflowed in every run. {remedy}")
        if failed:
            self._context.warn(
                f"At k = {rank}, {failed} of {self._runs} runs overflowed and are left out. {remedy}"
            )

    def _start(self, rank: int, start: Start, numbers: list[int]) -> Batch:
        w, h = (np.empty((len(numbers), items, rank), self._dtype) for items in self._shape)

        def draw(place: int) -> None:
            w[place], h[place] = start(rank, numbers[place])

        list(ops.thread_map(draw, range(len(numbers))))
        return self._backend.batch(w, h)

    def _run(self, batch: Batch, runs: int, progress: Progress) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each run's iterations, and whether the rule ended it."""
        schedule, test = self._schedule, _StopTest(batch, runs, self._model, self._schedule)
        iterations, stopped = np.full(runs, schedule.iterations), np.zeros(runs, bool)
        active, done = np.arange(runs), 0
        while len(active) and done < schedule.iterations:
            stretch = min(test.every - done % test.every, schedule.iterations - done, _LONGEST_STRETCH)
            done += stretch
            due = done % test.every == 0
            batch.advance(stretch, floor=due and self._model.method == "kl")
            progress(len(active) * stretch / schedule.iterations)
            if due and len(ended := active[test.passed(active)]):
                iterations[ended], stopped[ended] = done, True
                progress(len(ended) * (1 - done / schedule.iterations))
                if len(active := np.setdiff1d(active, ended)):
                    batch.activate(active)
        batch.activate(np.arange(runs))
        return iterations, stopped


class _StopTest:
    """The rule's memory of each run. A measure that is no longer a number ends its run."""

    def __init__(self, batch: Batch, runs: int, model: Model, schedule: Schedule) -> None:
        self._batch, self._schedule = batch, schedule
        self._by_slope = schedule.rule == "tolerance" and model.method == "frobenius"
        self.every = 1 if self._by_slope else schedule.test_every
        self._unchanged = np.zeros(runs, int)
        self._first = self._error() if schedule.rule == "tolerance" and not self._by_slope else np.empty(0)
        self._previous = self._first.copy()

    def passed(self, active: NDArray[np.intp]) -> NDArray[np.bool_]:
        schedule = self._schedule
        if schedule.rule == "limit":
            return np.zeros(len(active), bool)
        if schedule.rule == "labels":
            self._unchanged[active] = np.where(
                self._batch.partition_changed(), 0, self._unchanged[active] + 1
            )
            return self._unchanged[active] > schedule.stable_tests
        if self._by_slope:
            slope = self._batch.slope()
            self._first = self._first if len(self._first) else slope
            return ~(slope > schedule.tolerance * self._first[active])
        error = self._error()
        gain, self._previous[active] = self._previous[active] - error, error
        return ~(gain > schedule.tolerance * self._first[active])

    def _error(self) -> NDArray[np.float64]:
        return np.asarray(np.sqrt(2 * np.maximum(self._batch.errors()[0], 0)))
