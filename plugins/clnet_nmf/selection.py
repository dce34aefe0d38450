"""The genes and samples that ``nmf`` fits, after ``--genes`` and ``--subtract-minimum``.

Variances and minima count only the samples that ``--where`` keeps and that are not all zero, and come after
``--clip-negative``. Subtracting the minima leaves constant genes out, and lets a dense matrix have negative
values. Sparse input stays sparse, since a gene with a zero has nothing to subtract.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clnet import Context, InputError, Matrix
from clnet_nmf.arrays import Array, Doubles, Indices, Names, Values
from clnet_nmf.preparation import LeftOut, Prepared, check_values, prepare

SAMPLE_NOT_FITTED = "They are not fitted, are zero in H and have no cluster."


@dataclass(frozen=True)
class Selection:
    """V, and how it came from the data."""

    v: Prepared
    rows: Indices  # the data's chosen genes; V lacks those that are all zero
    minima: Doubles | None  # what was subtracted from each of them
    left_out: LeftOut
    fixed_w: Array | None = None  # in a projection, W's rows for those genes
    fixed_names: Sequence[str] = ()  # and its factors' names

    def factor_names(self, rank: int) -> Names:
        """Return the names of the factors, as the tables show them."""
        return np.array(self.fixed_names or [f"Factor_{a}" for a in range(rank)], object)


def select_genes(
    data: Matrix, genes: int | None, subtract: bool, clip: bool, precision: str, context: Context
) -> Selection:
    """Keep the most variable ``genes`` or all, ``subtract`` each one's minimum, and leave out the zeros."""
    used, rows, minima = data, np.arange(len(data.genes)), None
    if genes or subtract:
        if clip or not subtract:  # report or refuse negative values, of which the reduced data has none
            check_values(data, clip, context)
        low, deviations = _dense_spread(data, clip) if data.sparse is None else _sparse_spread(data, clip)
        if not (varying := int(np.count_nonzero(deviations))):
            raise InputError(
                f"{data.source}: no gene varies among the samples, so "
                f"{'--genes' if genes else '--subtract-minimum'} leaves nothing to fit. "
                "Check the file, and any --where."
            )
        if genes:
            rows = np.sort(np.argsort(-deviations, kind="stable")[: min(genes, varying)])
            if varying < genes:
                context.note(f"--genes is {genes:,}, but only {varying:,} genes vary. All of those are used.")
        minima = low[rows] if subtract else None
        used = reduced(data, rows, np.zeros(len(rows)) if minima is None else minima, context)

    extent = check_values(used, clip, context)
    if subtract:
        of_genes, of_samples = "constant", "at or below every gene's minimum"
    else:
        of_genes, of_samples = "all zero", "all zero on the chosen genes" if genes else "all zero"
    left_out = LeftOut(data.source, context)
    left_out.add("gene", used.genes, ~extent.genes, of_genes, "They are not fitted, and are zero in W.")
    left_out.add("sample", data.samples, extent.samples == 0, of_samples, SAMPLE_NOT_FITTED)
    v = prepare(used, extent, np.flatnonzero(extent.genes), precision, context)
    return Selection(replace(v, rows=rows[v.rows]), rows, minima, left_out)


def reduced(data: Matrix, rows: Indices, minima: Doubles, context: Context) -> Matrix:
    """Return these rows less their minima, and at least zero. A sample of zeros stays so."""
    if data.sparse is None:
        size = 8 * len(rows) * len(data.samples)
        context.require_memory(size, f"{data.source}: a copy of its genes", "Keep fewer with --genes.")
        values: Values = np.empty((len(rows), len(data.samples)))
        for span, block in data.blocks():
            values[:, span] = np.maximum(block[rows] - minima[:, None], 0) * block.any(axis=0)
    elif minima.min() < 0:
        raise InputError(
            f"{data.source} is sparse, and subtracting a negative minimum would fill in its zeros. "
            "Give it in a dense form, or fit with --clip-negative."
        )
    else:
        values = data.sparse[rows]
        values.data = np.maximum(values.data - minima[values.indices], 0)
    return Matrix(values, [data.genes[row] for row in rows], data.samples, source=data.source)


def _dense_spread(data: Matrix, clip: bool) -> tuple[Doubles, Doubles]:
    """Return each gene's minimum and standard deviation, over the samples that are not all zero.

    Squares are in units of the gene's range, so that none overflows.
    """

    def blocks() -> Iterator[Doubles]:
        for _, block in data.blocks():
            values = np.maximum(block, 0) if clip else block
            yield values[:, values.any(axis=0)]

    low, high = np.full(len(data.genes), np.inf), np.full(len(data.genes), -np.inf)
    samples = 0
    for block in blocks():
        low = np.minimum(low, block.min(axis=1, initial=np.inf))
        high = np.maximum(high, block.max(axis=1, initial=-np.inf))
        samples += block.shape[1]
    unit = np.where(high > low, high - low, 1)
    total, squares = np.zeros((2, len(low)))
    for block in blocks():
        scaled = (block - low[:, None]) / unit[:, None]
        total += scaled.sum(axis=1)
        squares += np.square(scaled).sum(axis=1)
    return low, unit * _deviation(total, squares, samples)


def _sparse_spread(data: Matrix, clip: bool) -> tuple[Doubles, Doubles]:
    """Return the same from the stored entries. A gene's other values are zeros."""
    sparse: Values = data.sparse
    values = sparse.tocsr(copy=True)
    if clip:
        np.maximum(values.data, 0, out=values.data)
    values.eliminate_zeros()
    samples = int(np.count_nonzero(np.bincount(values.indices)))
    counts = np.diff(values.indptr)
    zeros = samples - counts

    def by_gene(join: np.ufunc, entries: Doubles) -> Doubles:
        joined = np.zeros(len(counts))
        joined[counts > 0] = join.reduceat(entries, values.indptr[:-1][counts > 0])
        return joined

    low, high = by_gene(np.minimum, values.data), by_gene(np.maximum, values.data)
    low, high = np.where(zeros, np.minimum(low, 0), low), np.where(zeros, np.maximum(high, 0), high)
    unit = np.where(high > low, high - low, 1)
    scaled = (values.data - low.repeat(counts)) / unit.repeat(counts)
    scaled_zero = np.where(zeros, -low / unit, 0)
    total, squares = (by_gene(np.add, scaled**power) + zeros * scaled_zero**power for power in (1, 2))
    return low, unit * _deviation(total, squares, samples)


def _deviation(total: Doubles, squares: Doubles, samples: int) -> Doubles:
    count = max(samples, 1)
    return np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
