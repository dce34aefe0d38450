"""Counts, their per-gene statistics, and the choice of overdispersed genes.

Counts are held sparse, genes by cells. TPM, each cell scaled to a million, is never made: a product with it
is a product with the counts, after scaling the other side's cells.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import Matrix
from clnet_nmf.backend import Values, Vector, with_data
from clnet_nmf.slabs import over_slabs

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
    """``to_tpm`` is each cell's factor. ``raw`` and ``tpm`` are the genes' moments before and after it."""

    def __init__(self, values: Values) -> None:
        self.values, cells = values, values.shape[1]
        self.to_tpm: Vector = np.empty(cells)

        def sums(span: slice, slab: Values) -> Vector:
            self.to_tpm[span] = scale = 1e6 / np.add.reduceat(slab.data, slab.indptr[:-1])
            squared = with_data(slab, np.square(slab.data))
            return np.array(
                [slab @ np.ones(len(scale)), squared @ np.ones(len(scale)), slab @ scale, squared @ scale**2]
            )

        means = sum(over_slabs(values, sums)) / cells
        self.raw, self.tpm = (_moments(mean, square, cells) for mean, square in np.reshape(means, (2, 2, -1)))

    @classmethod
    def of(cls, data: Matrix, cells: NDArray[np.intp]) -> "Counts":
        """Of ``cells`` that each have a value above zero. Negatives become zero."""
        from scipy.sparse import csc_array, hstack

        values: Values = data.sparse
        if values is None:
            values = hstack([csc_array(block) for _, block in data.blocks()], format="csc")
        if min(over_slabs(values, lambda _, slab: slab.data.min(initial=0))) < 0:
            values = values.maximum(0)
        return cls(values if len(cells) == len(data.samples) else values[:, cells])

    def tpm_times(self, by_cell: Vector) -> Vector:
        """TPM, genes by cells, times a matrix with a row for each cell."""
        scaled = by_cell * self.to_tpm[:, None]
        return np.asarray(sum(over_slabs(self.values, lambda span, slab: slab @ scaled[span])))

    def scaled_rows(self, genes: NDArray[np.intp], divisors: Vector) -> Values:
        from scipy.sparse import hstack

        def work(_: slice, slab: Values) -> Values:
            rows = slab[genes]
            rows.data /= divisors[rows.indices]
            rows.eliminate_zeros()
            return rows

        return hstack(list(over_slabs(self.values, work)), format="csc")


def _moments(mean: Vector, mean_square: Vector, cells: int) -> Moments:
    """A variance within the rounding of these sums is none."""
    variance = mean_square - mean**2
    return Moments(mean, np.where(variance > 1e-11 * mean_square, variance, 0), cells)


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
