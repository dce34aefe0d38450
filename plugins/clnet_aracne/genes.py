"""The genes of a run: checked, put in an order that does not depend on the file's, and sorted by value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import Context, GeneList, InputError, Matrix, ops

MIN_SAMPLES = 8
_ADVISED_SAMPLES = 100
_GENES_TO_TELL_SAMPLES_APART = 20


@dataclass(frozen=True)
class Genes:
    """The regulators by name, then the other genes by name."""

    names: NDArray[np.object_]
    regulators: int
    values: NDArray[np.float64]
    order: NDArray[np.uint32]

    def spearman(self, regulator: NDArray[np.intp], target: NDArray[np.intp]) -> NDArray[np.float64]:
        ranks = ops.centred_ranks(self.values, self.order)
        return ops.correlations(ranks, regulator, ranks, target)


def prepare(data: Matrix, regulators: GeneList | None, context: Context) -> Genes:
    _check_samples(data)
    listed = set(range(len(data.genes)) if regulators is None else regulators.rows_in(data, context))
    varies = (data.values != data.values[:, :1]).any(axis=1)
    rows = sorted(np.flatnonzero(varies).tolist(), key=lambda row: (row not in listed, data.genes[row]))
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
    names, values = [data.genes[row] for row in rows], np.ascontiguousarray(data.values[rows])
    if len(rows) >= _GENES_TO_TELL_SAMPLES_APART and (repeats := _repeated_samples(values)):
        first, second = (data.samples[column] for column in repeats[0])
        context.warn(
            f"{data.source}: some samples are exact copies of others ({len(repeats):,}), such as {second} of "
            f"{first}. Copies make unrelated genes look dependent; keep one of each."
        )
    order = ops.sorted_order(values, names, context.seed)
    return Genes(np.array(names, object), len(listed.intersection(rows)), values, order)


def _repeated_samples(values: NDArray[np.float64]) -> list[tuple[int, int]]:
    """(original, copy) for each column that equals an earlier one."""
    first_with: dict[bytes, int] = {}
    pairs = [
        (first_with.setdefault(sample.tobytes(), column), column) for column, sample in enumerate(values.T)
    ]
    return sorted((first, column) for first, column in pairs if first != column)


def _check_samples(data: Matrix) -> None:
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
