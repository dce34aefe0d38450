"""From the trees' importances and ridge's coefficients to a score for every pair.

The blend scales both credits to sum 1 for each gene, divides each by its standard deviation over all pairs,
and adds them. So the regression has half of the weight even where it sees nothing. Only the blend is then
pooled: a link to a neighbour weighs 0.3 times its squared cosine, at each of its ends, beside 1 for the gene
itself.
"""

import math
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_forest.products import products_with
from clnet_forest.vectors import ONE, whole_vectors

if TYPE_CHECKING:
    from clnet import Engine

Method = Literal["blend", "trees", "ridge"]
Pairs = NDArray[np.float32]  # genes by regulators

NEIGHBOURS = 5
_NEIGHBOURS_WEIGHT = 3  # of all a gene's neighbours beside its own, if they are exactly like it


class Neighbours(NamedTuple):
    """Each gene's ``nearest`` genes, and its ``likeness`` to them: their coefficients' squared cosine."""

    nearest: NDArray[np.int32]
    likeness: NDArray[np.float32]


def scale_to_shares(values: Pairs) -> None:
    """Scale each target's values to a sum of 1, unless all are 0."""

    def scale(rows: slice) -> None:
        sums = values[rows].sum(axis=1, dtype=np.float64, keepdims=True)
        values[rows] /= np.where(sums > 0, sums, 1).astype(np.float32)

    ops.for_each(scale, ops.row_blocks(*values.shape))


def _deviation(values: Pairs) -> float:
    """Return the standard deviation of all the values, or 1 if they are all alike."""

    def sums(rows: slice) -> tuple[float, float]:
        block = values[rows].astype(np.float64)
        return block.sum(), np.square(block).sum()

    mean, mean_square = (
        np.sum(list(ops.thread_map(sums, ops.row_blocks(*values.shape))), axis=0) / values.size
    )
    return math.sqrt(max(mean_square - mean**2, 0)) or 1.0


def blend(parts: list[Pairs]) -> None:
    """Make the first part the sum of all, each divided by its standard deviation."""
    deviations = [_deviation(part) for part in parts]

    def add(rows: slice) -> None:
        parts[0][rows] = sum(part[rows] / unit for part, unit in zip(parts, deviations, strict=True))

    ops.for_each(add, ops.row_blocks(*parts[0].shape))


def find_neighbours(coefficients: Pairs, engine: "Engine | None") -> Neighbours:
    """Return for each gene the others whose coefficients are most like its own or their opposite."""
    genes = len(coefficients)
    profiles = np.empty(coefficients.shape, np.int16)

    def scale(rows: slice) -> None:
        profiles[rows] = whole_vectors(coefficients[rows].astype(np.float64))

    ops.for_each(scale, ops.row_blocks(*coefficients.shape))
    magnitudes, places = products_with(profiles, engine).largest(profiles, min(NEIGHBOURS + 1, genes))
    # Leave out the gene itself, or the last if it is not among them.
    others = np.argsort(places == np.arange(genes)[:, None], axis=1, kind="stable")[:, :-1]
    cosines = np.take_along_axis(magnitudes, others, axis=1).astype(np.float32) / ONE
    return Neighbours(np.take_along_axis(places, others, axis=1), np.square(cosines))


def import_scipy_early() -> None:
    """Load SciPy for pooling on a thread, while the trees grow. That saves a third of a second."""

    def load() -> None:
        with ops.importing():
            import_module("scipy.sparse")

    Thread(target=load).start()


def pool_with_neighbours(scores: Pairs, neighbours: Neighbours, out: Pairs) -> Pairs:
    """Lower each gene's scores to a weighted mean of its own and its neighbours', in the array ``out``.

    Genes that respond alike tend to share their regulators, so a score that they do not bear out is more
    likely noise. None is raised, or a gene would get its neighbours' other regulators too. Half of a link's
    weight counts from each end, so genes that choose each other are pooled most.
    """
    with ops.importing():
        from scipy.sparse import csr_array, eye_array

    nearest, likeness = neighbours
    genes, count = nearest.shape
    starts = np.arange(0, nearest.size + 1, count)
    chosen = csr_array(
        (likeness.ravel() * (_NEIGHBOURS_WEIGHT / NEIGHBOURS / 2), nearest.ravel(), starts), (genes, genes)
    )
    weights = csr_array(chosen + chosen.T + eye_array(genes, dtype=np.float32))
    totals = weights.sum(axis=1)

    def pool(rows: slice) -> None:
        np.minimum((weights[rows] @ scores) / totals[rows, None], scores[rows], out=out[rows])

    ops.for_each(pool, ops.row_blocks(*scores.shape))
    return out
