"""The genes of a run: checked, put in an order that does not depend on the file's, and sorted by value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, GeneList, InputError, Matrix, ops
from clnet_aracne.cost import Job

MIN_SAMPLES = 8
_ADVISED_SAMPLES = 100
_BLOCK_CELLS, _THREADS = 1 << 17, 16


@dataclass(frozen=True)
class Genes:
    """The regulators by name, then the other genes by name. ``order`` has each one's samples by value."""

    names: NDArray[np.object_]
    job: Job
    expression: Expression
    rows: list[int]
    order: NDArray[np.uint32]

    @property
    def regulators(self) -> int:
        return self.job.regulators

    def spearman(self, regulator: NDArray[np.intp], target: NDArray[np.intp]) -> NDArray[np.float64]:
        ranks = np.empty(self.order.shape, np.int32)
        untied = np.arange(1 - self.job.samples, self.job.samples, 2, dtype=np.int32)

        def rank(run: slice) -> None:
            if self.expression.is_adjusted:  # and so without ties
                np.put_along_axis(ranks[run], self.order[run], untied, axis=1)
            else:
                ranks[run] = ops.centred_ranks(self.expression.observed(self.rows[run]), self.order[run])

        list(_by_blocks(rank, self.job))
        return ops.correlations(ranks, regulator, ranks, target)


def sort_genes(expression: Expression, regulators: GeneList | None, ranking: bool, context: Context) -> Genes:
    """Choose the genes that vary, and sort each one's samples. A sparse matrix is never dense as a whole."""
    data = expression.matrix
    listed = set(range(len(data.genes)) if regulators is None else regulators.rows_in(data, context))
    varies = expression.varying()
    rows = sorted(np.flatnonzero(varies).tolist(), key=data.genes.__getitem__)
    rows.sort(key=listed.__contains__, reverse=True)
    if len(rows) < 2:
        raise InputError(
            f"{data.source}: {len(rows)} of its {len(varies):,} genes vary between samples, and a network "
            "needs at least 2. Check that this is the expression matrix, with genes in rows."
        )
    if rows[0] not in listed:
        raise InputError(
            f"{data.source}: every regulator in it is constant across the samples. List some that vary."
        )
    if constant := [data.genes[row] for row in np.flatnonzero(~varies)]:
        context.warn(
            f"{data.source}: constant genes carry no information, and are set aside ({len(constant):,}): "
            f"{ops.examples(constant)}."
        )
    if len(data.samples) < _ADVISED_SAMPLES:
        context.warn(
            f"{data.source} has {len(data.samples)} samples. With fewer than {_ADVISED_SAMPLES}, only the "
            "strongest edges can be told from chance."
        )
    job = Job(len(rows), len(listed.intersection(rows)), len(data.samples), ranking)
    job.check(data, context)

    names, order = [data.genes[row] for row in rows], np.empty((job.genes, job.samples), np.uint32)

    def sort(run: slice) -> None:
        order[run] = ops.sorted_order(expression.adjusted(rows[run]), names[run], context.seed)

    list(_by_blocks(sort, job))
    return Genes(np.array(names, object), job, expression, rows, order)


def _by_blocks(work: Callable[[slice], Any], job: Job) -> Iterator[Any]:
    return ops.thread_map(work, ops.slices(job.genes, _BLOCK_CELLS // job.samples), _THREADS)


def check_samples(data: Matrix) -> None:
    """Refuse too few samples for a network, or more than the estimator takes."""
    samples = len(data.samples)
    if samples < MIN_SAMPLES:
        raise InputError(
            f"{data.source}: too few samples ({samples}). ARACNe needs at least {MIN_SAMPLES}, and about "
            f"{_ADVISED_SAMPLES} for a useful network. Add samples; if they are the rows, use --transpose."
        )
    if samples > ops.Estimator.MAX_SAMPLES:
        raise InputError(
            f"{data.source}: too many samples ({samples:,}). Keep at most {ops.Estimator.MAX_SAMPLES:,}."
        )
