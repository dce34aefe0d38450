"""The plugin's array types, and helpers for a matrix that may be dense or sparse."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from clnet import ops

Array: TypeAlias = NDArray[np.floating[Any]]
Doubles: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Names: TypeAlias = NDArray[np.object_]
Values: TypeAlias = Any  # genes by samples: a NumPy array, or a compressed SciPy sparse array

THREADS = 16
SLAB_ENTRIES = 1 << 21
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Moments:
    """Each gene's mean, population variance and sample standard deviation over the samples."""

    mean: Doubles
    variance: Doubles
    sample_sd: Doubles

    @classmethod
    def of(cls, mean: Doubles, mean_square: Doubles, samples: int) -> "Moments":
        """Make them from two means. A variance within the rounding of those is none."""
        variance = mean_square - mean**2
        variance = np.where(variance > 1e-11 * mean_square, variance, 0)
        return cls(mean, variance, np.sqrt(variance * samples / max(samples - 1, 1)))


def is_dense(values: Values) -> bool:
    """Tell whether the matrix is a NumPy array."""
    return isinstance(values, np.ndarray)


def with_data(sparse: Values, data: Array) -> Values:
    """Return a sparse matrix with other entries in the same cells. The two share their indices."""
    other = copy.copy(sparse)
    other.data = data
    return other


def map_slabs(sparse: Values, work: Callable[[slice, Values], _Answer], least: int = 1) -> Iterator[_Answer]:
    """Yield ``work(columns, slab)`` for each slab, a slice of a CSC matrix's columns. Nothing is copied.

    There are about ``least`` slabs or more, unless the matrix is small enough to be one.
    """
    rows, columns = sparse.shape

    def on_slab(span: slice) -> _Answer:
        starts = sparse.indptr[span.start : span.stop + 1]
        entries = slice(starts[0], starts[-1])
        slab = type(sparse)((rows, len(starts) - 1))  # given the parts, SciPy would copy them
        slab.data, slab.indices = sparse.data[entries], sparse.indices[entries]
        slab.indptr = starts - starts[0]
        return work(span, slab)

    width = SLAB_ENTRIES * columns // max(sparse.nnz, 1)
    if width < columns:
        width = min(width, -(-columns // least))
    return ops.thread_map(on_slab, ops.slices(columns, width), THREADS)
