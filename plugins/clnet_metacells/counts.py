"""The passes over the counts: those that measure the cells, and the last, which pools them.

A large sparse file stays on disk, and is read up to four times, or more on a small device. The metacells'
sums are held whole.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, find_counts, ops
from clnet_metacells.backend import Backend, Block, Indices, starts_of

SAMPLED_CELLS = 1 << 14  # from which the components are found
_USUAL_DISPERSION, _WEIGHT_STEPS = 0.5, 2**16
_LARGEST_SUM = 2**32 - 1
_BYTES_FOR_A_SUM = 20  # in the matrix, and in its file as that is written
_VALUES_AT_ONCE = 1 << 21  # of the dense sums, for one thread to make sparse


class Survey(NamedTuple):
    """Each cell's total count, and a random sample of the cells that have any."""

    depths: NDArray[np.int64]
    sampled: Indices
    counts: Any  # of the sampled cells: sparse, genes by cells


def counts_in(data: Matrix, context: Context) -> Matrix:
    """Return the counts that the values are, that they give back, or that another layer holds."""
    if len(data.samples) == 1:
        raise InputError(
            f"{data.source}: there is only one cell, so there is nothing to pool. Check any --where, and "
            "whether the file needs --transpose."
        )
    if counts := find_counts(data, context, with_depths=True):
        return counts
    raise InputError(
        f"{data.source}: the values are no counts, and none can be recovered from them, so they cannot be "
        "pooled. Give raw or log-normalised counts; in an h5ad file, choose their layer with --layer."
    )


def survey(counts: Matrix, context: Context) -> Survey:
    """Go through the counts once."""
    with ops.importing():
        from scipy.sparse import hstack

    depths = np.empty(len(counts.samples), np.int64)
    is_sampled = ops.random_permutations(context.seed, ["sampled cells"], len(depths))[0] < SAMPLED_CELLS

    def measure(item: tuple[slice, Any]) -> Any:
        cells, block = item
        filled = np.flatnonzero(np.diff(block.indptr))
        totals = np.zeros(block.shape[1])
        totals[filled] = np.add.reduceat(block.data, block.indptr[filled], dtype=np.float64)
        depths[cells] = totals
        return cells, block[:, np.flatnonzero(is_sampled[cells] & (totals > 0))]

    parts = []
    with context.track("Reading cells", len(depths)) as advance:
        for cells, part in ops.thread_map(measure, counts.sparse_blocks(), most=4):
            parts.append(part)
            advance(cells.stop - cells.start)
    return Survey(depths, np.flatnonzero(is_sampled & (depths > 0)), hstack(parts, format="csc"))


def cell_factors(counts: Matrix, survey: Survey, context: Context) -> NDArray[np.float32]:
    """Return what brings each cell to the median depth, by a total in which abundant genes weigh less.

    A few such genes would else pass their own noise to all others, which would then seem to share it.
    """
    sampled = survey.counts
    means = np.bincount(sampled.indices, sampled.data, sampled.shape[0]) / max(sampled.shape[1], 1)
    weights = np.ceil(_WEIGHT_STEPS / (1 + _USUAL_DISPERSION * means))  # whole, so that the sums are exact
    totals = np.empty(len(survey.depths))
    with context.track("Weighing cells", len(totals)) as advance:
        for cells, own in ops.thread_map(
            lambda item: (item[0], item[1].T @ weights), counts.sparse_blocks(), 4
        ):
            totals[cells] = own
            advance(len(own))
    return np.asarray(np.median(totals[totals > 0]) / np.maximum(totals, 1), np.float32)


def blocks_of(counts: Matrix, advance: Callable[[float], None]) -> Iterator[Block]:
    """Yield the counts as the back ends take them, and ``advance`` by each block's cells."""

    def convert(item: tuple[slice, Any]) -> Block:
        cells, block = item
        genes = block.indices.astype(np.int32, copy=False).view(np.uint32)
        return Block(cells, block.indptr.astype(np.uint32), genes, block.data.astype(np.uint32))

    for block in ops.thread_map(convert, counts.sparse_blocks(), most=2):
        yield block
        advance(block.cells.stop - block.cells.start)


def check_depths(depths: NDArray[np.int64], groups: Indices, size: int, source: str) -> None:
    """Refuse cells so deep that a metacell might pass 32 bits: it has under twice the size, of one group."""
    most = int(min(np.sort(depths)[-2 * size :].sum(), np.bincount(groups, depths).max()))
    if most > _LARGEST_SUM:
        raise InputError(
            f"{source}: a metacell could have {most:,} counts, and at most {_LARGEST_SUM:,} can be summed. "
            "Check that the samples are single cells, or give a smaller --size."
        )


def pool(counts: Matrix, metacell_of: Indices, backend: Backend, context: Context) -> Any:
    """Return the sums of each metacell's cells, as a sparse array of genes by metacells."""
    genes, count = len(counts.genes), int(metacell_of.max()) + 1
    passes = ops.slices(count, backend.metacells_at_once(genes))
    slabs = deque[_Slab]()
    with context.track("Pooling", len(passes) * len(metacell_of)) as advance:
        for own in passes:
            rows = np.where(metacell_of < own.stop, metacell_of - own.start, -1).astype(np.int32)
            for sums in backend.pool(blocks_of(counts, advance), rows, (own.stop - own.start, genes)):
                parts = [sums[part] for part in ops.slices(len(sums), _VALUES_AT_ONCE // genes)]
                slabs += ops.thread_map(_Slab.of, parts)
                size = _BYTES_FOR_A_SUM * sum(len(slab.genes) for slab in slabs)
                context.require_memory(size, "The metacells' matrix", "Give a larger --size, or fewer cells.")
    return _joined(slabs, genes)


class _Slab(NamedTuple):
    """Some metacells' sums that are not 0, their genes, and how many each metacell has."""

    sums: NDArray[np.uint32]
    genes: NDArray[np.int32]
    lengths: Indices

    @classmethod
    def of(cls, dense: NDArray[np.uint32]) -> "_Slab":
        filled, genes = np.flatnonzero(dense != 0), dense.shape[1]
        lengths = np.diff(np.searchsorted(filled, np.arange(0, dense.size + 1, genes)))
        return cls(dense.take(filled), filled.astype(np.int32) % genes, lengths)


def _joined(slabs: deque[_Slab], genes: int) -> Any:
    """Make one sparse array of the slabs. Each is let go once it is copied."""
    with ops.importing():
        from scipy.sparse import csc_array

    starts = np.concatenate([[0], *(slab.lengths for slab in slabs)]).cumsum()
    index_type = np.int32 if starts[-1] < 2**31 else np.int64
    sums, indices = np.empty(starts[-1]), np.empty(starts[-1], index_type)

    def copy(item: tuple[int, _Slab]) -> None:
        first, slab = item
        own = slice(first, first + len(slab.genes))
        sums[own], indices[own] = slab.sums, slab.genes

    firsts = starts_of(np.array([len(slab.genes) for slab in slabs])).tolist()
    deque(ops.thread_map(copy, ((first, slabs.popleft()) for first in firsts)), maxlen=0)
    arrays: Any = sums, indices, starts.astype(index_type)
    return csc_array(arrays, (genes, len(starts) - 1))
