"""Ranking each gene's samples."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from clnet.ops.streams import random_keys
from clnet.ops.threads import slices, thread_map

_BLOCK_CELLS = 1 << 17


def sorted_order(values: NDArray[np.float64], genes: Sequence[str], seed: int) -> NDArray[np.uint32]:
    """For each gene, its samples from the lowest value to the highest.

    Ties are broken at random, from the seed and the gene's name. Breaking them by sample order would make
    any two mostly-zero genes look dependent.
    """
    order = np.empty(values.shape, np.uint32)

    def sort(rows: slice) -> None:
        block = values[rows]
        order[rows] = np.argsort(block)
        ascending = np.take_along_axis(block, order[rows], axis=1)
        tied = rows.start + np.flatnonzero((ascending[:, 1:] == ascending[:, :-1]).any(axis=1))
        shuffle = np.argsort(random_keys(seed, [f"ties:{genes[row]}" for row in tied], values.shape[1]))
        within = np.argsort(np.take_along_axis(values[tied], shuffle, axis=1), kind="stable")
        order[tied] = np.take_along_axis(shuffle, within, axis=1)

    _by_blocks(sort, *values.shape)
    return order


def centred_ranks(values: NDArray[np.float64], order: NDArray[np.uint32] | None = None) -> NDArray[np.int32]:
    """Twice each value's average rank in its row, less n + 1: whole numbers that sum to 0 for every row.

    Their ``sorted_order``, if it is at hand, saves sorting them.
    """
    ranks = np.empty(values.shape, np.int32)
    samples = values.shape[1]
    places = np.arange(samples, dtype=np.int32)

    def rank(rows: slice) -> None:
        rising = np.argsort(values[rows]) if order is None else order[rows]
        ascending = np.take_along_axis(values[rows], rising, axis=1)
        step = np.ones((len(ascending), samples + 1), bool)
        step[:, 1:-1] = ascending[:, 1:] != ascending[:, :-1]
        below = np.maximum.accumulate(step[:, :-1] * places, axis=1)
        above = np.maximum.accumulate(step[:, :0:-1] * places, axis=1)[:, ::-1]
        np.put_along_axis(ranks[rows], rising, below - above, axis=1)

    _by_blocks(rank, *values.shape)
    return ranks


def correlations(
    left: NDArray[np.int32],
    left_rows: NDArray[np.intp],
    right: NDArray[np.int32],
    right_rows: NDArray[np.intp],
) -> NDArray[np.float64]:
    """The correlation of each listed pair of rows, which sum to 0. Of ``centred_ranks`` it is Spearman's.

    The sums are whole numbers, so every machine gives the same bits. A row of zeros gives 0.
    """

    def dots(first: NDArray[np.int32], second: NDArray[np.int32]) -> NDArray[np.int64]:
        return np.asarray(np.einsum("ij,ij->i", first, second, dtype=np.int64))

    def multiply(pairs: slice) -> None:
        products[pairs] = dots(left[left_rows[pairs]], right[right_rows[pairs]])

    products = np.empty(len(left_rows))
    _by_blocks(multiply, len(products), left.shape[1] // 2 + 1)
    of_left = dots(left, left)
    squares = (
        of_left.astype(np.float64)[left_rows] * (of_left if right is left else dots(right, right))[right_rows]
    )
    return np.asarray(products / np.sqrt(np.maximum(squares, 1)))


def _by_blocks(work: Callable[[slice], None], rows: int, columns: int) -> None:
    blocks = slices(rows, _BLOCK_CELLS // columns)
    list(thread_map(work, blocks) if len(blocks) > 1 else map(work, blocks))
