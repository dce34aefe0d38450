"""Restarts on the run's devices: each takes batches of its own, or V is split and all work on one."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from clnet import ClnetError, Context, Crew, Table
from clnet_nmf import split as splitting
from clnet_nmf.backend import Array, Backend, Model, Values, Vector
from clnet_nmf.convergence import convergence_table
from clnet_nmf.numpy_backend import NumpyBackend
from clnet_nmf.preparation import Prepared
from clnet_nmf.runner import Problem, Rule, Runner, Schedule
from clnet_nmf.starts import Start

SPLIT_HELP = "On several devices, give each a part of the matrix; by default for a large one, or one run."
_TURNS = 8  # batches for each of several workers, so that they end together
_LEAST_WORK = 1 << 28  # products in a batch's iteration; with fewer, a device waits for its launches


@dataclass(frozen=True)
class Outcome:
    """How a run, numbered from 1, ended. The ``objective`` is the divergence, or half the ``squares``."""

    run: int
    iterations: int
    stop: Rule
    objective: float
    squares: float
    trace: Vector


@dataclass(frozen=True)
class Fit:
    outcome: Outcome
    w: Array
    h: Array


class Solver:
    """Holds V on the devices for all the ``ranks``. With ``split`` None, it decides whether to split V.

    A ``name`` tells a further matrix from the data, in messages and in the checkpoint.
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
        name: str = "",
    ) -> None:
        values, budgets = v.values, context.budgets
        self._problem = Problem(values.shape, values.dtype, v.mean, model, schedule, with_h)
        self.v, self.model, self.runs = v, model, runs
        self._ranks, self._name, self._cells, self._context = ranks, name, values.size, context
        self._parts: Crew[splitting.Part] | None = None
        wanted = splitting.is_worthwhile(values, runs, budgets) if split is None else split
        split = wanted and 1 < len(budgets) <= max(values.shape)
        opener = partial(open_backend, model, ranks, runs)
        own: Callable[[Context], Backend] = partial(opener, values)
        if split:
            if not name:
                context.note(f"The matrix is split in {len(budgets)}, and each device holds one part.")
            with context.stage("set up"):
                whole = splitting.SplitBackend(opener, values, model, context)
            own, self._parts = lambda _: whole, whole.parts
        self._workers = 1 if split or runs == 1 else len(budgets)
        with context.stage("set up"):
            self._crew = context.crew(partial(Runner, own, self._problem), solo=self._workers == 1)

    def replaced(self, v: Prepared, runs: int, name: str) -> "Solver":
        """Take V off the devices, and return a solver that fits another of its shape in the same way."""
        self._crew.each(Runner.close)
        if self._parts:
            self._parts.each(splitting.Part.close)
        problem, split = self._problem, self._parts is not None
        return Solver(v, self.model, problem.schedule, self._ranks, runs, split, self._context, name=name)

    def fits(self, rank: int, start: Start, progress: Callable[[float], None]) -> Iterator[Fit]:
        """Every run that stays finite, in order. ``progress`` gets 1 in all for each run."""
        problem, failed, size = self._problem, 0, self._batch_size(rank)
        work = partial(Runner.fit, rank=rank, start=start)
        of = f" of {self._name}" if self._name else ""
        for items, answer in self._crew.share(
            f"k{rank}{of}", work, self.runs, progress, least=size, most=size
        ):
            for number, fit in enumerate(zip(*answer, strict=True), items.start + 1):
                iterations, stopped, finite, (divergence, squares), w, h, trace = fit
                if finite:
                    stop = problem.schedule.rule if stopped else "limit"
                    objective = problem.model.objective(divergence, squares)
                    outcome = Outcome(number, int(iterations), stop, objective, squares, trace)
                    yield Fit(outcome, w.copy(), h.copy())
                else:
                    failed += 1
        remedy = "Use --precision float64, or a start whose product is about as large as the data."
        if failed == self.runs:
            raise ClnetError(f"At k = {rank}{of} the numbers overflowed in every run. {remedy}")
        if failed:
            self._context.warn(
                f"At k = {rank}{of}, {failed} of {self.runs} runs overflowed and are left out. {remedy}"
            )

    def convergence(self, outcomes: Mapping[int, Sequence[Outcome]]) -> Table:
        problem = self._problem
        return convergence_table(outcomes, self.v, problem.model.method == "frobenius", problem.by_slope)

    def _batch_size(self, rank: int) -> int:
        """It is the same for all batches, since it shapes a run's rounding."""
        runs, workers = self.runs, self._workers
        size = min(math.ceil(runs / workers), *self._crew.each(partial(Runner.capacity, rank=rank)))
        if workers == 1:
            return math.ceil(runs / math.ceil(runs / size))
        size = min(size, math.ceil(max(runs / workers / _TURNS, _LEAST_WORK / self._cells / rank)))
        return even_size(runs, workers, size)


def even_size(runs: int, workers: int, most: int) -> int:
    """The largest size, down to half of ``most``, that leaves the busiest worker the fewest runs."""
    return min(range(most, (most - 1) // 2, -1), key=lambda size: size * math.ceil(runs / size / workers))


def open_backend(
    model: Model,
    ranks: list[int],
    runs: int,
    values: Values,
    context: Context,
    along_genes: bool | None = None,
) -> Backend:
    if context.engine is None:
        return NumpyBackend(values, model, along_genes)
    from clnet_nmf.opencl_backend import OpenCLBackend

    backend = OpenCLBackend(context.engine, values, model, ranks, runs, along_genes)
    if share := backend.blocks.streamed / backend.blocks.long:
        context.note(
            f"{'The matrix' if along_genes is None else 'A part of the matrix'} does not fit in "
            f"{context.engine.budget / 1e6:,.4g} MB of device memory, so {share:.0%} of it is streamed in "
            "each iteration."
        )
    return backend
