"""From the trees' importances and ridge's coefficients to a score for every pair."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_forest.vectors import ONE, whole_vectors

Method = Literal["blend", "trees", "ridge"]
Pairs = NDArray[np.float32]  # genes by regulators

NEIGHBOURS = 5
_NEIGHBOURS_WEIGHT = 3  # of all a gene's neighbours beside its own, if they are exactly like it
_BLOCK_CELLS = 1 << 25


def scale_to_shares(values: Pairs) -> None:
    """Scale each target's values to a sum of 1, unless all are 0."""

    def scale(rows: slice) -> None:
        sums = values[rows].sum(axis=1, dtype=np.float64, keepdims=True)
        values[rows] /= np.where(sums > 0, sums, 1).astype(np.float32)

    ops.for_each(scale, ops.row_blocks(*values.shape))


def deviation(values: Pairs) -> float:
    """Return the standard deviation of all the values, or 1 if they are all alike."""

    def sums(rows: slice) -> tuple[float, float]:
        block = values[rows].astype(np.float64)
        return block.sum(), np.square(block).sum()

    mean, mean_square = (
        np.sum(list(ops.thread_map(sums, ops.row_blocks(*values.shape))), axis=0) / values.size
    )
    return math.sqrt(max(mean_square - mean**2, 0)) or 1.0


def weighted_sum(parts: list[Pairs], deviations: list[float], rows: slice) -> Pairs:
    """Return some rows of the parts' sum, with each part in units of its deviation."""
    return np.asarray(sum(part[rows] / unit for part, unit in zip(parts, deviations, strict=True)))


def blend(parts: list[Pairs]) -> Pairs:
    """Return the sum of the parts, each divided by its standard deviation."""
    deviations = [deviation(part) for part in parts]
    blended = np.empty_like(parts[0])

    def add(rows: slice) -> None:
        blended[rows] = weighted_sum(parts, deviations, rows)

    ops.for_each(add, ops.row_blocks(*blended.shape))
    return blended


def find_neighbours(coefficients: Pairs) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Return for each gene the others whose coefficients are most like its own or their opposite.

    The second array has their squared cosines. Of equally near genes, the first are taken.
    """
    genes = len(coefficients)
    profiles = np.empty_like(coefficients)

    def scale(rows: slice) -> None:
        profiles[rows] = whole_vectors(coefficients[rows].astype(np.float64))

    ops.for_each(scale, ops.row_blocks(*profiles.shape))
    nearest = np.empty((genes, min(NEIGHBOURS, genes - 1)), np.intp)
    likeness = np.empty(nearest.shape, np.float32)

    def choose(products: NDArray[np.float32], first: int) -> None:
        rows = np.arange(len(products))
        np.abs(products, out=products)
        products[rows, first + rows] = -1
        for place in range(nearest.shape[1]):
            nearest[first + rows, place] = best = products.argmax(axis=1)
            likeness[first + rows, place] = np.square(products[rows, best] / ONE)
            products[rows, best] = -1

    for block in ops.slices(genes, _BLOCK_CELLS // genes):
        products = profiles[block] @ profiles.T
        parts = [(products[rows], block.start + rows.start) for rows in ops.row_blocks(*products.shape)]
        ops.for_each(lambda part: choose(*part), parts)
    return nearest, likeness


def pool_with_neighbours(scores: Pairs, nearest: NDArray[np.intp], likeness: NDArray[np.float32]) -> Pairs:
    """Return each gene's scores as a weighted mean of its own and its neighbours'.

    Genes that respond alike tend to share their regulators, and their noise partly cancels. Half of a link's
    weight counts from each end, so genes that choose each other are pooled most.
    """
    from scipy.sparse import csr_array, eye_array

    genes, count = nearest.shape
    starts = np.arange(0, nearest.size + 1, count)
    chosen = csr_array(
        (likeness.ravel() * (_NEIGHBOURS_WEIGHT / NEIGHBOURS / 2), nearest.ravel(), starts), (genes, genes)
    )
    weights = csr_array(chosen + chosen.T + eye_array(genes, dtype=np.float32))
    totals = weights.sum(axis=1)
    pooled = np.empty_like(scores)

    def pool(rows: slice) -> None:
        pooled[rows] = (weights[rows] @ scores) / totals[rows, None]

    ops.for_each(pool, ops.row_blocks(*scores.shape))
    np.fill_diagonal(pooled, 0)
    return pooled
