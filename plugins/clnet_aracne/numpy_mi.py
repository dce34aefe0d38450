"""Mutual information by adaptive partitioning, on batches of open cells.

The NumPy twin of ``apmi.cl``. A cell's 4 x 4 table is ``counts[x half, y half, x quarter, y quarter, cell]``.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet_aracne.estimators import MI_BITS, SUM_BITS, Tables

Words = NDArray[np.uint64]
_MAX_WORDS = 1 << 17  # in the members of the cells that are cut together


class _Cells(NamedTuple):
    """Open cells of one depth. The last axis of every array is the cell."""

    depth: int
    pair: NDArray[np.intp]
    x_node: NDArray[np.intp]
    y_node: NDArray[np.intp]
    members: Words


def mutual_information(x: Words, y: Words, tables: Tables, y_starts_with_x: bool) -> NDArray[np.int32]:
    """The MI of each gene of ``x`` with each of ``y``. Both are planes as ``[level, word, gene]``.

    A gene with itself is the dearest pair of all, so it is skipped, and its value means nothing.
    """
    columns = y.shape[2]
    count_type = np.int32 if tables.samples <= 1800 else np.int64  # must hold 600 k^2
    root = np.ones(1, np.intp)
    sums, open_children = _cut(_count_root(x, y, tables.margins.astype(count_type)), root, root, tables)
    if y_starts_with_x:
        open_children[:, :, :: columns + 1] = False

    x_half, y_half, pair = np.nonzero(open_children)
    x_gene, y_gene = np.divmod(pair, columns)
    members = _side(x[0].take(x_gene, axis=1), x_half) & _side(y[0].take(y_gene, axis=1), y_half)
    members[-1] &= np.uint64(2**64 - 1 >> -tables.samples % 64)
    waiting = _batches(_Cells(1, pair, x_half + 2, y_half + 2, members))
    while waiting:
        depth, pair, x_node, y_node, members = waiting.pop()
        x_gene, y_gene = np.divmod(pair, columns)
        x_planes = x[depth : depth + 2].take(x_gene, axis=2)
        y_planes = y[depth : depth + 2].take(y_gene, axis=2)
        children = _quarters(members, x_planes[0], y_planes[0])
        counts = _count_cells(children, x_planes[1], y_planes[1], count_type)
        gains, open_children = _cut(counts, x_node, y_node, tables)
        np.add.at(sums, pair, gains)

        x_half, y_half, cell = np.nonzero(open_children)
        members = np.ascontiguousarray(children[x_half, y_half, :, cell].T)
        nodes = 2 * x_node[cell] + x_half, 2 * y_node[cell] + y_half
        waiting += _batches(_Cells(depth + 1, pair[cell], *nodes, members))

    dropped = SUM_BITS - MI_BITS
    return ((sums + (1 << dropped - 1)) >> dropped).astype(np.int32).reshape(-1, columns)


def _batches(cells: _Cells) -> list[_Cells]:
    depth, pair, x_node, y_node, members = cells
    size = max(1, _MAX_WORDS // len(members))
    parts = (slice(start, start + size) for start in range(0, len(pair), size))
    return [_Cells(depth, pair[part], x_node[part], y_node[part], members[:, part]) for part in parts]


def _side(plane: Words, half: NDArray[np.intp]) -> Words:
    return plane ^ (half - 1).astype(np.uint64)


def _popcount(words: Words, count_type: Any) -> NDArray[Any]:
    """Bits set, summed over the axis of words."""
    counts: NDArray[Any] = np.bitwise_count(words).sum(axis=-2, dtype=count_type)
    return counts


def _count_root(x: Words, y: Words, margins: NDArray[Any]) -> NDArray[Any]:
    """The margins are the same for every pair, so nine counts settle the table."""
    x_quarters, y_quarters = (np.stack([~p[0] & p[1], p[0] & ~p[1], p[0] & p[1]]) for p in (x, y))
    table = np.empty((4, 4, x.shape[2], y.shape[2]), margins.dtype)
    for i, quarter in enumerate(x_quarters, 1):
        for j, other in enumerate(y_quarters, 1):
            table[i, j] = _popcount(quarter.T[:, :, None] & other, margins.dtype)
    table[1:, 0] = margins[1:, None, None] - table[1:, 1:].sum(axis=1, dtype=margins.dtype)
    table[0] = margins[:, None, None] - table[1:].sum(axis=0, dtype=margins.dtype)
    return table.reshape(2, 2, 2, 2, -1).swapaxes(1, 2)


def _quarters(members: Words, x: Words, y: Words) -> Words:
    quarters = np.empty((2, 2, *members.shape), np.uint64)
    upper = members & x
    for half, part in enumerate((members ^ upper, upper)):
        np.bitwise_and(part, y, out=quarters[half, 1])
        np.bitwise_xor(part, quarters[half, 1], out=quarters[half, 0])
    return quarters


def _count_cells(children: Words, x: Words, y: Words, count_type: Any) -> NDArray[Any]:
    counts = np.empty((2, 2, 2, 2, x.shape[1]), count_type)
    for child in np.ndindex(2, 2):
        counts[child] = _popcount(_quarters(children[child], x, y), count_type)
    return counts


def _cut(
    counts: NDArray[Any], x_node: NDArray[np.intp], y_node: NDArray[np.intp], tables: Tables
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """What cutting each cell adds to MI, and which of its children must be cut in turn."""
    k = counts.sum(axis=(2, 3), dtype=counts.dtype)
    squares = (counts * counts).sum(axis=(2, 3), dtype=counts.dtype)
    open_children = (k >= tables.min_count) & (200 * (4 * squares - k * k) + tables.cut_on_equal > 1563 * k)

    (a, b), (c, d) = k.astype(np.intp)
    entropy, narrowing = tables.entropy.take, tables.narrowing.take
    gains = entropy(a) + entropy(b) + entropy(c) + entropy(d) - entropy(a + b + c + d)
    gains += (a + b) * narrowing(2 * x_node) + (c + d) * narrowing(2 * x_node + 1)
    gains += (a + c) * narrowing(2 * y_node) + (b + d) * narrowing(2 * y_node + 1)
    return gains, open_children
