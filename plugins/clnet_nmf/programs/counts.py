"""Counts, their per-gene statistics, and the choice of overdispersed genes.

Counts are held sparse, genes by cells. TPM, each cell scaled to a million, is never made: a product with it
is a product with the counts, after scaling the other side's cells.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Matrix, ops
from clnet_nmf.backend import Values

Vector = NDArray[np.float64]
_SLAB_ENTRIES = 1 << 21
_TOP_GENES = 20


@dataclass(frozen=True)
class Moments:
    """Each gene's mean and population variance over some ``cells``."""

    mean: Vector
    variance: Vector
    cells: int

    @property
    def sample_sd(self) -> Vector:
        return np.sqrt(self.variance * self.cells / max(self.cells - 1, 1))


class Counts:
    """``to_tpm`` is each cell's factor."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.to_tpm: Vector = 1e6 / values.sum(axis=0)

    @classmethod
    def of(cls, data: Matrix, cells: NDArray[np.intp]) -> "Counts":
        """Negatives become zero."""
        from scipy.sparse import csc_array, hstack

        values: Values = data.sparse
        if values is None:
            values = hstack([csc_array(block) for _, block in data.blocks()], format="csc")
        if values.data.min() < 0:
            values = values.maximum(0)
        return cls(values if len(cells) == len(data.samples) else values[:, cells])

    def moments(self, tpm: bool) -> Moments:
        """In two passes, so that a constant gene's variance is not lost in rounding."""
        genes, cells = self.values.shape

        def sums(term: Callable[[Vector, NDArray[Any]], Any]) -> Any:
            def work(span: slice, slab: Values) -> Any:
                entries = slab.data * self.to_tpm[span].repeat(np.diff(slab.indptr)) if tpm else slab.data
                rows = slab.indices.astype(np.intp)
                return np.array([np.bincount(rows, weights, genes) for weights in term(entries, rows)])

            return self._over_slabs(work)

        totals, stored = sums(lambda entries, rows: (entries, None))
        mean = totals / cells
        (squares,) = sums(lambda entries, rows: [np.square(entries - mean[rows])])
        variance = (squares + (cells - stored) * mean**2) / cells
        return Moments(mean, np.where(variance > (1e-10 * mean) ** 2, variance, 0), cells)

    def tpm_times(self, by_cell: Vector) -> Vector:
        """TPM, genes by cells, times a matrix with a row for each cell."""
        scaled = by_cell * self.to_tpm[:, None]
        return np.asarray(self._over_slabs(lambda span, slab: slab @ scaled[span]))

    def _over_slabs(self, work: Callable[[slice, Values], Any]) -> Any:
        values = self.values
        width = max(1, _SLAB_ENTRIES * values.shape[1] // max(values.nnz, 1))
        spans = [slice(first, first + width) for first in range(0, values.shape[1], width)]
        return sum(ops.thread_map(lambda span: work(span, values[:, span]), spans))


def overdispersed(tpm: Moments, eligible: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """The genes whose Fano factor most exceeds what their mean would give, in the order of the input."""
    mean = tpm.mean[eligible]
    fano = tpm.variance[eligible] / mean
    a_squared = (fano / mean)[np.argsort(-mean, kind="stable")[:_TOP_GENES]].min()
    usual = np.ones(len(eligible), bool)
    for values in (mean, fano):
        low, high = np.percentile(values, [10, 90])
        usual &= (low < values) & (values < high)
    b_squared = np.median(fano[usual] if usual.any() else fano)
    return np.sort(eligible[np.argsort(-fano / (a_squared * mean + b_squared), kind="stable")[:count]])
