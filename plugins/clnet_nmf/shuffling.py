"""A negative control for a survey: V with each gene's values shuffled among the samples."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_nmf.backend import Values, is_dense
from clnet_nmf.preparation import Prepared
from clnet_nmf.slabs import THREADS

_SLAB_CELLS = 1 << 20


def shuffled(v: Prepared, seed: int, number: int) -> Prepared:
    """Shuffle each gene on its own. Sparse V stays sparse, and gets the values that dense V would."""
    genes, samples = v.values.shape

    def destinations(rows: slice) -> NDArray[np.intp]:
        names = [f"nmf:shuffle:{number}:{row}" for row in range(genes)[rows]]
        return ops.random_keys(seed, names, samples).argsort(axis=1)

    def move_cells(rows: slice) -> None:
        np.put_along_axis(values[rows], destinations(rows), v.values[rows], axis=1)

    def move_entries(rows: slice) -> None:
        starts = values.indptr[rows.start : rows.stop + 1]
        columns = values.indices[starts[0] : starts[-1]]
        columns[:] = destinations(rows)[np.arange(len(starts) - 1).repeat(np.diff(starts)), columns]

    dense = is_dense(v.values)
    values: Values = np.empty_like(v.values) if dense else v.values.tocsr(copy=True)
    slabs = ops.slices(genes, _SLAB_CELLS // samples)
    list(ops.thread_map(move_cells if dense else move_entries, slabs, THREADS))
    return replace(v, values=values if dense else values.tocsc())
