"""Working on a sparse matrix by runs of its columns, on several threads."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from clnet import ops
from clnet_nmf.backend import Values

THREADS = 16
_SLAB_ENTRIES = 1 << 21
_Answer = TypeVar("_Answer")


def over_slabs(values: Values, work: Callable[[slice, Values], _Answer]) -> Iterator[_Answer]:
    """The answers for runs of columns, in order. A slab shares the matrix's memory."""
    rows, columns = values.shape

    def on_slab(span: slice) -> _Answer:
        starts = values.indptr[span.start : span.stop + 1]
        entries = slice(starts[0], starts[-1])
        slab = type(values)((rows, len(starts) - 1))  # given the parts, SciPy would copy them
        slab.data, slab.indices = values.data[entries], values.indices[entries]
        slab.indptr = starts - starts[0]
        return work(span, slab)

    return ops.thread_map(
        on_slab, ops.slices(columns, _SLAB_ENTRIES * columns // max(values.nnz, 1)), THREADS
    )
