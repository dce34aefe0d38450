"""How well restarts agree on the samples' clusters (Brunet et al. 2004), measured as R's NMF package does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BYTES_PER_PAIR = 8
WORKING_BYTES_PER_PAIR = 24


@dataclass(frozen=True)
class Consensus:
    """``matrix`` is the share of runs that put two samples together. ``clusters`` are numbered from 1.

    ``cophenetic`` is None where it is undefined: if all distances, or all heights of the tree, are the same.
    """

    matrix: NDArray[np.float64]
    clusters: NDArray[np.intp]
    silhouettes: NDArray[np.float64]
    cophenetic: float | None
    dispersion: float


def consensus_of(labels: NDArray[np.intp], rank: int) -> Consensus:
    """``labels`` has a row for each run."""
    from scipy.cluster.hierarchy import cophenet, linkage
    from scipy.spatial.distance import squareform

    runs, samples = labels.shape
    members = (labels.T[:, :, None] == np.arange(rank)).reshape(samples, -1).astype(np.float32)
    matrix = np.divide(members @ members.T, runs, dtype=np.float64)
    distances = 1 - matrix
    pairs = squareform(distances, checks=False)
    tree = linkage(pairs, "average")
    clusters = _cut(tree, rank)
    widths = silhouettes(distances, clusters)
    distances -= 0.5
    dispersion = 4 * float(np.vdot(distances, distances)) / distances.size
    del distances
    return Consensus(matrix, clusters + 1, widths, _correlation(pairs, cophenet(tree)), dispersion)


def factors_of(clusters: NDArray[np.intp], labels: NDArray[np.intp], rank: int) -> NDArray[np.intp]:
    """Renumber consensus clusters after the factor that most of their samples have in the run of ``labels``.

    If several clusters claim one factor, it goes to that with the most of its samples. The others match no
    factor, and are numbered from ``rank``.
    """
    own = clusters - 1
    shared = np.zeros((own.max() + 1, rank), np.intp)
    np.add.at(shared, (own, labels), 1)
    numbers, most, spare = np.full(len(shared), -1), shared.max(axis=1), rank
    for cluster in np.argsort(-most, kind="stable"):
        free = np.setdiff1d(np.flatnonzero(shared[cluster] == most[cluster]), numbers)
        numbers[cluster], spare = (free[0], spare) if len(free) else (spare, spare + 1)
    return np.asarray(numbers[own])


def silhouettes(distances: NDArray[np.float64], clusters: NDArray[np.intp]) -> NDArray[np.float64]:
    """For clusters numbered from 0 without gaps. A lone member, or a lone cluster, scores 0."""
    sizes, own = np.bincount(clusters), (np.arange(len(clusters)), clusters)
    if len(sizes) == 1:
        return np.zeros(len(clusters))
    sums = distances @ (clusters[:, None] == np.arange(len(sizes)))
    within = sums[own] / np.maximum(sizes[clusters] - 1, 1)
    sums[own] = np.inf
    between = (sums / sizes).min(axis=1)
    larger = np.maximum(within, between)
    return np.asarray((between - within) / np.where(larger > 0, larger, 1) * (sizes[clusters] > 1))


def _cut(tree: NDArray[np.float64], groups: int) -> NDArray[np.intp]:
    """Undo the last joins. Samples that no run has parted stay together, even if that leaves fewer groups."""
    samples = len(tree) + 1
    joins = max(samples - groups, int(np.count_nonzero(tree[:, 2] == 0)))
    tops = np.arange(samples + joins)
    for join in reversed(range(joins)):
        tops[tree[join, :2].astype(np.intp)] = tops[samples + join]
    _, firsts, clusters = np.unique(tops[:samples], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[clusters]


def _correlation(x: NDArray[np.float64], y: NDArray[np.float64]) -> float | None:
    if min(np.ptp(x), np.ptp(y)) < 1e-12:
        return None
    x, y = x - x.mean(), y - y.mean()
    return min(1.0, float(x @ y / np.sqrt((x @ x) * (y @ y))))
