"""One worker's job: iterate a batch of runs from their starts until each meets the stop rule.

- ``labels``: at each test the samples are grouped by raw H. A run ends when that partition has stayed the
  same in ``stable_tests`` + 1 tests in a row, so by default not before iteration 420. A start's scale can
  move the end, but hardly the result.
- ``tolerance``, for KL and nsNMF: a run ends when sqrt(2 * objective) has fallen since the last test by no
  more than this share of its starting value.
- ``tolerance``, for least squares: a run ends when the projected gradient is no more than this share of the
  first iteration's. That is tested in every iteration, whatever ``test_every`` is.
- ``limit``: a run makes all its iterations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_nmf.arrays import THREADS, Array, Doubles, Indices, Mask
from clnet_nmf.backend import Backend, Batch, Model
from clnet_nmf.starts import Start

Rule = Literal["labels", "tolerance", "limit"]
_LONGEST_STRETCH = 10  # iterations between two signs of progress
_FAR_ABOVE = 10


@dataclass(frozen=True)
class Schedule:
    """When a run ends: by its ``rule``, or else after ``iterations``. The fields are options of ``nmf``."""

    iterations: int = 2000
    test_every: int = 10
    stable_tests: int = 40
    rule: Rule = "labels"
    tolerance: float = 1e-4


@dataclass(frozen=True)
class Problem:
    """V's ``shape``, ``dtype`` and ``mean``, and how it is fitted. H is sent back only ``with_h``.

    If there is ``held``, it has a row for each run, which marks the samples that the run leaves out.
    """

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    mean: float
    model: Model
    schedule: Schedule
    with_h: bool
    held: Mask | None = None

    @property
    def by_gradient(self) -> bool:
        """Whether the tolerance applies to the gradient, and not to the fall of the error."""
        return self.schedule.rule == "tolerance" and self.model.frobenius


class Fitted(NamedTuple):
    """A batch's answer, with the runs on each first axis. Checkpoints hold the fields in this order."""

    iterations: NDArray[np.int64]
    stopped: Mask  # by the rule, and not by the limit
    finite: Mask
    errors: Doubles  # the divergence, and the sum of squared errors
    w: Array
    h: Array
    trace: Doubles  # column j has the last objective or gradient that was measured up to iteration 2**j


class _Progress(NamedTuple):
    """How far the runs are just after a test. Checkpoints hold W, H and then the fields in this order."""

    iterations: NDArray[np.int64]
    stopped: Mask
    unchanged: NDArray[np.int64]  # tests in a row at which the clusters were the same
    first: Doubles  # the error or gradient at the start, of which the tolerance is a share
    previous: Doubles  # the error at the last test
    trace: Doubles


class BatchFitter:
    """A crew's worker. It holds V in the back end that ``opener`` gives, and fits batches on it."""

    def __init__(self, opener: Callable[[Context], Backend], problem: Problem, context: Context) -> None:
        self._problem, self._context = problem, context
        with context.stage("set up"):
            self._backend = opener(context)

    def capacity(self, rank: int) -> int:
        """Return the most runs that one batch may have."""
        return self._backend.capacity(rank)

    def close(self) -> None:
        """Free V's memory on the device."""
        del self._backend

    def fit(self, piece: Piece, rank: int, start: Start) -> Fitted:
        """Fit the piece's runs, from their starts or from where a checkpoint left them."""
        held = self._problem.held

        def new_batch(w: Array, h: Array, part: slice = slice(None)) -> Batch:
            batch = self._backend.batch(w, h)
            if held is not None:
                batch.hold_out(held[piece.items][part])
            return batch

        with self._context.stage("start"):
            if not piece.kept:  # no name holds the starts, so they are freed once the batch has them
                return self._finish(new_batch(*self.draw_starts(rank, start, piece.items)), piece)
            parts = ops.slices(len(piece.kept[0]), self.capacity(rank))  # several if begun on a larger device
            answers = []
            for part in parts:
                w, h, *progress = (array[part] for array in piece.kept)
                kept = _Progress(*progress)
                answers.append(self._finish(new_batch(w, h, part), piece, kept, len(parts) == 1))
            return Fitted(*map(np.concatenate, zip(*answers, strict=True)))

    def draw_starts(self, rank: int, start: Start, runs: slice) -> tuple[Array, Array]:
        """Return the first W and H of these runs."""
        problem, count = self._problem, runs.stop - runs.start
        w, h = (np.empty((count, length, rank), problem.dtype) for length in problem.shape)

        def draw(index: int) -> None:
            w[index], h[index] = self._start_of(runs.start + index + 1, rank, start)

        draw(0)  # alone, or each thread would make the tables that a start caches
        ops.for_each(draw, range(1, count), THREADS)
        return w, h

    def _start_of(self, run: int, rank: int, start: Start) -> tuple[Array, Array]:
        """Return one run's W and H, scaled to the data if a tolerance is to end the run.

        A tolerance is a share of the first error, so a start far above the data would end a run early.
        Multiplicative updates forget the scale of H at once, so there it is set to give WH the data's mean.
        """
        problem, model = self._problem, self._problem.model
        w, h = start(rank, run)
        if problem.schedule.rule != "tolerance" or (model.frobenius and run > 1):
            return w, h
        w_means, h_means = w.mean(axis=0, dtype=np.float64), h.mean(axis=0, dtype=np.float64)
        ratio = float(w_means @ model.smoothed(h_means) / problem.mean)
        if not model.frobenius:
            return w, h / (ratio or 1)
        if ratio > _FAR_ABOVE:
            self._context.warn(
                f"The start's product is {ratio:.3g} times as large as the data, so the tolerance may end "
                "the run too early. Use --stop labels, or another start."
            )
        return w, h

    def _finish(self, batch: Batch, piece: Piece, kept: _Progress | None = None, keep: bool = True) -> Fitted:
        with self._context.stage("fit"):
            loop = _Loop(batch, self._problem, piece.items.stop - piece.items.start, kept)
            loop.run(piece, keep)
            errors = np.maximum(batch.errors(), 0)
            if self._problem.with_h:
                w, h = batch.factors()
            else:
                w = batch.w()
                h = w[:, :0].copy()
        loop.trace_objective(np.arange(len(w)), errors)
        divergence, squares = errors
        finite = np.isfinite(squares)
        if not self._problem.model.frobenius:
            finite &= np.isfinite(divergence)
        end = loop.progress
        return Fitted(end.iterations, end.stopped, finite, errors.T, w, h, end.trace)


class _Loop:
    """The iterations of one batch, and the stop rule. A measure that is no number ends its run."""

    def __init__(self, batch: Batch, problem: Problem, runs: int, kept: _Progress | None) -> None:
        self._batch, self._model, self._schedule = batch, problem.model, problem.schedule
        self._by_gradient = problem.by_gradient
        self.progress = kept or self._at_the_start(runs)
        if kept and self._schedule.rule == "labels":
            batch.partition_changed()  # so that the batch knows the clusters of the last test

    def run(self, piece: Piece, keep: bool) -> None:
        """Iterate until all runs have ended. With ``keep``, offer the checkpoint the state at each test."""
        batch, limit = self._batch, self._schedule.iterations
        iterations, stopped = self.progress.iterations, self.progress.stopped
        every = 1 if self._by_gradient else self._schedule.test_every
        active = np.flatnonzero(~stopped)
        done = int(iterations.max())
        piece.advance(float(np.where(stopped, 1, done / limit).sum()))
        batch.activate(active)
        while len(active) and done < limit:
            power_of_two = 1 << done.bit_length()
            stretch = min(every - done % every, limit - done, power_of_two - done, _LONGEST_STRETCH)
            iterations[active] = done = done + stretch
            test_is_due = done % every == 0
            batch.advance(stretch, floor=test_is_due and self._model.method == "kl")
            piece.advance(len(active) * stretch / limit)
            if done == power_of_two < limit and not self._by_gradient:
                self.trace_objective(active, batch.errors())
            if test_is_due and len(ended := active[self._test(active)]):
                stopped[ended] = True
                piece.advance(len(ended) * (1 - done / limit))
                if len(active := np.setdiff1d(active, ended)):
                    batch.activate(active)
            if test_is_due and keep and len(active):
                piece.keep(lambda: (*batch.factors(), *self.progress))
        batch.activate(np.arange(len(stopped)))

    def trace_objective(self, runs: Indices, errors: Doubles) -> None:
        """Put these runs' objective in their traces, unless those hold the gradient."""
        if not self._by_gradient:
            self._trace(runs, np.maximum(self._model.objective(*errors), 0))

    def _trace(self, runs: Indices, measure: Doubles) -> None:
        _, columns = np.frexp(self.progress.iterations[runs] - 1)  # log2, rounded up
        self.progress.trace[runs, columns] = measure

    def _at_the_start(self, runs: int) -> _Progress:
        by_error = self._schedule.rule == "tolerance" and not self._by_gradient
        first = self._error() if by_error else np.empty(0)
        iterations, unchanged = np.zeros((2, runs), np.int64)
        trace = np.full((runs, (self._schedule.iterations - 1).bit_length() + 1), np.nan)
        return _Progress(iterations, np.zeros(runs, bool), unchanged, first, first.copy(), trace)

    def _test(self, active: Indices) -> Mask:
        """Update the rule's memory, and return which of the active runs are to end."""
        schedule, progress = self._schedule, self.progress
        if schedule.rule == "limit":
            return np.zeros(len(active), bool)
        if schedule.rule == "labels":
            changed = self._batch.partition_changed()
            progress.unchanged[active] = np.where(changed, 0, progress.unchanged[active] + 1)
            return progress.unchanged[active] > schedule.stable_tests
        if self._by_gradient:
            measure = self._batch.gradient()
            if not len(progress.first):
                self.progress = progress = progress._replace(first=measure)
            with np.errstate(all="ignore"):
                self._trace(active, measure / progress.first[active])
        else:
            error = self._error()
            measure = progress.previous[active] - error
            progress.previous[active] = error
        return ~(measure > schedule.tolerance * progress.first[active])

    def _error(self) -> Doubles:
        """Return the measure to which scikit-learn applies its tolerance."""
        divergence, _ = self._batch.errors()
        return np.asarray(np.sqrt(2 * np.maximum(divergence, 0)))
