"""``--genes`` and ``--subtract-minimum``: keep the most variable genes, and take off each one's floor."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix
from clnet_nmf.backend import Values, Vector

_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Reduction:
    """The data's ``rows`` that are used, and the ``minima`` that are subtracted from those, if any."""

    rows: NDArray[np.intp]
    minima: Vector | None

    def apply(self, data: Matrix, context: Context) -> Matrix:
        """Return these rows less their minima, and at least zero. A sample of zeros stays so."""
        minima = np.zeros(len(self.rows)) if self.minima is None else self.minima
        if data.sparse is None:
            size = 8 * len(self.rows) * len(data.samples)
            context.require_memory(size, f"{data.source}: a copy of its genes", "Keep fewer with --genes.")
            values: Values = np.empty((len(self.rows), len(data.samples)))
            for span, block in data.blocks(_block_size(data)):
                values[:, span] = np.maximum(block[self.rows] - minima[:, None], 0) * block.any(axis=0)
        elif minima.min() < 0:
            raise InputError(
                f"{data.source} is sparse, and subtracting a negative minimum would fill in its zeros. "
                "Give it in a dense form, or fit with --clip-negative."
            )
        else:
            values = data.sparse[self.rows]
            values.data = np.maximum(values.data - minima[values.indices], 0)
        return Matrix(values, [data.genes[row] for row in self.rows], data.samples, source=data.source)


def choose_reduction(
    data: Matrix, genes: int | None, subtract: bool, clip: bool, context: Context
) -> Reduction:
    """Find the ``genes`` of highest variance, in the data's order, and their minima.

    Samples of zeros count for neither, since they are not fitted.
    """
    low, spread = (_dense_statistics if data.sparse is None else _sparse_statistics)(data, clip)
    if not (varying := int(np.count_nonzero(spread))):
        flag = "--genes" if genes else "--subtract-minimum"
        raise InputError(
            f"{data.source}: no gene varies among the samples, so {flag} leaves nothing to fit. "
            "Check the file, and any --where."
        )
    rows = np.arange(len(data.genes))
    if genes:
        rows = np.sort(np.argsort(-spread, kind="stable")[: min(genes, varying)])
        if varying < genes:
            context.note(f"--genes is {genes:,}, but only {varying:,} genes vary. All of those are used.")
    return Reduction(rows, low[rows] if subtract else None)


def _block_size(data: Matrix) -> int:
    return max(1, _BLOCK_CELLS // len(data.genes))


def _dense_statistics(data: Matrix, clip: bool) -> tuple[Vector, Vector]:
    """Each gene's minimum and standard deviation. Squares are in units of its range, so none overflows."""

    def blocks() -> Iterator[Vector]:
        for _, block in data.blocks(_block_size(data)):
            values = np.maximum(block, 0) if clip else block
            yield values[:, values.any(axis=0)]

    low, high, samples = np.full(len(data.genes), np.inf), np.full(len(data.genes), -np.inf), 0
    for block in blocks():
        low = np.minimum(low, block.min(axis=1, initial=np.inf))
        high = np.maximum(high, block.max(axis=1, initial=-np.inf))
        samples += block.shape[1]
    unit, sums = np.where(high > low, high - low, 1), np.zeros((2, len(low)))
    for block in blocks():
        scaled = (block - low[:, None]) / unit[:, None]
        sums += scaled.sum(axis=1), np.square(scaled).sum(axis=1)
    return low, unit * _deviation(sums[0], sums[1], samples)


def _sparse_statistics(data: Matrix, clip: bool) -> tuple[Vector, Vector]:
    """The same from the stored entries. A gene's other values are zeros."""
    sparse: Values = data.sparse
    values = sparse.tocsr(copy=True)
    if clip:
        np.maximum(values.data, 0, out=values.data)
    values.eliminate_zeros()
    samples, counts = int(np.count_nonzero(np.bincount(values.indices))), np.diff(values.indptr)

    def by_gene(join: np.ufunc, entries: Vector) -> Vector:
        joined = np.zeros(len(counts))
        joined[counts > 0] = join.reduceat(entries, values.indptr[:-1][counts > 0])
        return joined

    low, high, zeros = by_gene(np.minimum, values.data), by_gene(np.maximum, values.data), samples - counts
    low, high = np.where(zeros, np.minimum(low, 0), low), np.where(zeros, np.maximum(high, 0), high)
    unit = np.where(high > low, high - low, 1)
    scaled, zero = (values.data - low.repeat(counts)) / unit.repeat(counts), -low / unit * (zeros > 0)
    total, squares = (by_gene(np.add, scaled**power) + zeros * zero**power for power in (1, 2))
    return low, unit * _deviation(total, squares, samples)


def _deviation(total: Vector, squares: Vector, samples: int) -> Vector:
    count = max(samples, 1)
    return np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
