"""Sharing the restarts among devices: each takes batches of its own, or V is split and all work on one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from clnet import ClnetError, Context, DeviceError, Table
from clnet_nmf.arrays import Array, Doubles, Mask, Values
from clnet_nmf.backend import Backend, Model
from clnet_nmf.iteration import BatchFitter, Fitted, Problem, Rule, Schedule
from clnet_nmf.numpy_backend import NumpyBackend
from clnet_nmf.preparation import Prepared
from clnet_nmf.split_backend import SplitBackend, should_split
from clnet_nmf.starts import Start

if TYPE_CHECKING:
    from clnet import Engine

SPLIT_HELP = "On several devices, give each a part of the matrix; by default for a large one, or one run."
_BATCHES_PER_WORKER = 8  # if there are several workers, so that they end together
_LEAST_WORK = 1 << 28  # products in a batch's iteration; with fewer, a device waits for its launches
_TRACED_RUNS = 100
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Outcome:
    """How a run, numbered from 1, ended. The ``objective`` is the divergence, or half the ``squares``."""

    run: int
    iterations: int
    stop: Rule
    objective: float
    squares: float
    trace: Doubles


@dataclass(frozen=True)
class Fit:
    """One finished run. ``h`` is samples by factors."""

    outcome: Outcome
    w: Array
    h: Array


class Solver:
    """Holds V on the devices, and fits it ``runs`` times at each of the ``ranks``.

    With ``split`` None, it decides whether to split V among the devices. Without ``with_h``, fits lack H.
    ``held`` is as in ``Problem``. A V that is not the data has a ``name``, for messages and the checkpoint.
    """

    def __init__(
        self,
        v: Prepared,
        model: Model,
        schedule: Schedule,
        ranks: list[int],
        runs: int,
        split: bool | None,
        context: Context,
        with_h: bool = True,
        held: Mask | None = None,
        name: str = "",
    ) -> None:
        self.model, self._ranks, self._context = model, ranks, context
        self._problem = Problem(v.values.shape, v.values.dtype, v.mean, model, schedule, with_h, held)
        budgets = context.budgets
        self._devices = len(budgets)
        if split is None:
            split = should_split(v.values, runs, budgets)
        split = split and 1 < self._devices <= max(v.values.shape)
        if split and not name:
            context.note(f"The matrix is split in {self._devices}, and each device holds one part.")
        self._start_workers(v, runs, split, name)

    def fit_ranks(self, start: Start, collect: Callable[[int, Iterator[Fit]], _Answer]) -> dict[int, _Answer]:
        """Return ``collect(rank, fits)`` for each rank, and keep the runs' convergence for the report.

        A rank that fails costs no other, unless it is the device that fails: then the run can be resumed.
        """
        context, answers, failures = self._context, {}, {}
        outcomes: dict[int, list[Outcome]] = {}

        def recorded(rank: int) -> Iterator[Fit]:
            for fit in self.fits(rank, start, advance):
                outcomes.setdefault(rank, []).append(fit.outcome)
                yield fit

        with context.track("Factorising", len(self._ranks) * self.runs) as advance, context.stage("fit"):
            for rank in self._ranks:
                try:
                    answers[rank] = collect(rank, recorded(rank))
                except DeviceError:
                    raise
                except ClnetError as error:
                    failures[rank] = error
        if not answers:
            raise failures[self._ranks[0]]
        for rank, failure in failures.items():
            context.warn(f"There is no result for k = {rank}. {failure}")
        context.add_figure_data("convergence", lambda: self._convergence_table(outcomes))
        return answers

    def fits(self, rank: int, start: Start, advance: Callable[[float], None]) -> Iterator[Fit]:
        """Yield every run that stays finite, in order. ``advance`` gets 1 in all for each run."""
        size, finished = self._batch_size(rank), 0
        work = partial(BatchFitter.fit, rank=rank, start=start)
        batches = self._crew.share(f"k{rank}{self._suffix}", work, self.runs, advance, least=size, most=size)
        for items, answer in batches:
            fitted = Fitted(*answer)
            for at in np.flatnonzero(fitted.finite).tolist():
                divergence, squares = fitted.errors[at]
                outcome = Outcome(
                    run=items.start + at + 1,
                    iterations=int(fitted.iterations[at]),
                    stop=self._problem.schedule.rule if fitted.stopped[at] else "limit",
                    objective=self.model.objective(divergence, squares),
                    squares=squares,
                    trace=fitted.trace[at],
                )
                finished += 1
                yield Fit(outcome, fitted.w[at].copy(), fitted.h[at].copy())
        where = f"At k = {rank}{self._suffix}"
        remedy = "Use --precision float64, or a start whose product is about as large as the data."
        if not finished:
            raise ClnetError(f"{where} the numbers overflowed in every run. {remedy}")
        if failed := self.runs - finished:
            self._context.warn(f"{where}, {failed} of {self.runs} runs overflowed and are left out. {remedy}")

    def replace_matrix(self, v: Prepared, runs: int, name: str) -> None:
        """Swap V for a shuffle of it, which messages and the checkpoint know by ``name``."""
        self.close()
        self._start_workers(v, runs, self._split is not None, name)

    def close(self) -> None:
        """Free V's memory on the devices."""
        self._crew.each(BatchFitter.close)
        if self._split:
            self._split.close()

    def _start_workers(self, v: Prepared, runs: int, split: bool, name: str) -> None:
        self.v, self.runs, self._suffix = v, runs, f" of {name}" if name else ""
        self._workers = 1 if split or runs == 1 else self._devices
        context = self._context
        on_device = partial(_open_backend, self.model, self._ranks, runs)
        with context.stage("set up"):
            self._split = whole = SplitBackend(on_device, v.values, self.model, context) if split else None
            opener = (lambda _: whole) if whole else partial(on_device, v.values)
            self._crew = context.crew(partial(BatchFitter, opener, self._problem), solo=self._workers == 1)

    def _batch_size(self, rank: int) -> int:
        """It is the same for all batches, since it shapes a run's rounding."""
        runs, workers = self.runs, self._workers
        size = min(math.ceil(runs / workers), *self._crew.each(partial(BatchFitter.capacity, rank=rank)))
        if workers == 1:
            return math.ceil(runs / math.ceil(runs / size))
        enough = max(runs / workers / _BATCHES_PER_WORKER, _LEAST_WORK / self.v.values.size / rank)
        return even_size(runs, workers, min(size, math.ceil(enough)))

    def _convergence_table(self, by_rank: dict[int, list[Outcome]]) -> Table:
        """Tabulate the traces of each rank's first runs and of its best.

        The columns of ``figure_data/convergence.tsv`` are ``k``, ``run``, ``iteration`` and ``objective``,
        after 1, 2, 4 and so on iterations and at the end. Where the gradient ends a run, ``gradient``, as a
        share of the first, replaces the objective.
        """
        parts = []
        for rank, outcomes in by_rank.items():
            best = min(outcomes, key=lambda each: each.objective)
            for each in [each for each in outcomes if each.run <= _TRACED_RUNS or each is best]:
                at = np.flatnonzero(np.isfinite(each.trace))
                iterations = np.minimum(1 << at, each.iterations)
                parts.append(np.broadcast_arrays(rank, each.run, iterations, each.trace[at]))
        k, run, iteration, measure = map(np.concatenate, zip(*parts, strict=True))
        table = {"k": k, "run": run, "iteration": iteration}
        if self._problem.by_gradient:
            return table | {"gradient": measure}
        return table | {"objective": self.v.unscaled(measure, self.model.degree)}


def even_size(runs: int, workers: int, most: int) -> int:
    """Return the largest batch, down to half of ``most``, that leaves the busiest worker the fewest runs."""
    return min(range(most, (most - 1) // 2, -1), key=lambda size: size * math.ceil(runs / size / workers))


def _open_backend(
    model: Model, ranks: list[int], runs: int, v: Values, context: Context, along_genes: bool | None = None
) -> Backend:
    """Put V on a worker's device. A part of a split V is told ``along_genes``."""

    def on_opencl(engine: "Engine") -> Backend:
        from clnet_nmf.opencl_backend import OpenCLBackend  # so that a run on NumPy never loads pyopencl

        backend = OpenCLBackend(engine, v, model, ranks, runs, along_genes)
        if share := backend.blocks.streamed / backend.blocks.long:
            what = "The matrix" if along_genes is None else "A part of the matrix"
            room = f"{engine.budget / 1e6:,.4g} MB of device memory"
            context.note(
                f"{what} does not fit in {room}, so {share:.0%} of it is streamed in each iteration."
            )
        return backend

    return context.choose_backend(on_opencl, partial(NumpyBackend, v, model, along_genes))
