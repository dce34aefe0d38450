"""How well restarts agree on the samples' clusters (Brunet et al. 2004), measured as R's NMF package does."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from clnet import Context, ops
from clnet_nmf.arrays import Doubles, Indices
from clnet_nmf.markers import Labels, sample_labels
from clnet_nmf.solver import Fit, Outcome

MANY_SAMPLES = 2000
_BYTES_PER_PAIR = 8
_WORKING_BYTES_PER_PAIR = 24


@dataclass(frozen=True)
class Consensus:
    """The agreement of one rank's restarts."""

    matrix: Doubles  # the share of runs that put two samples together
    clusters: Indices  # numbered from 1
    silhouettes: Doubles
    cophenetic: float | None  # undefined if all distances, or all heights of the tree, are the same
    dispersion: float


@dataclass(frozen=True)
class Restarts:
    """The runs of one rank. ``best`` has the lowest objective, and gives the samples' ``labels``."""

    rank: int
    outcomes: list[Outcome]
    best: Fit
    labels: Indices
    consensus: Consensus | None


def gather(rank: int, fits: Iterable[Fit], labels: Labels, consensus: bool, context: Context) -> Restarts:
    """Keep the best of the fits as they come, and with ``consensus`` compare the clusters of all."""
    outcomes, partitions, best = [], [], None
    for fit in fits:
        outcomes.append(fit.outcome)
        if consensus:
            partitions.append(sample_labels(fit.w, fit.h, labels))
        if best is None or fit.outcome.objective < best.outcome.objective:
            best = fit
    assert best
    with context.stage("consensus"):
        agreement = consensus_of(np.array(partitions), rank) if len(partitions) > 1 else None
    return Restarts(rank, outcomes, best, sample_labels(best.w, best.h, labels), agreement)


def check_consensus_size(samples: int, ranks: int, context: Context) -> None:
    """Refuse a consensus at so many ``ranks`` that the memory cannot hold, and note a large one."""
    size = samples**2 * (_BYTES_PER_PAIR * ranks + _WORKING_BYTES_PER_PAIR)
    remedy = "--no-consensus keeps only the best run of each rank; for single cells, see clnet run programs."
    context.require_memory(size, f"The consensus of {samples:,} samples", remedy)
    if samples > MANY_SAMPLES:
        context.note(
            f"The consensus of {samples:,} samples takes {size / 1e9:,.1f} GB of memory, and up to "
            f"{samples**2 * ranks * 12 / 1e9:,.1f} GB of text. {remedy}"
        )


def consensus_of(labels: Indices, rank: int) -> Consensus:
    """Compare the runs' ``labels``, a row for each, and cut the samples into ``rank`` clusters."""
    with ops.importing():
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


def factors_of(clusters: Indices, labels: Indices, rank: int) -> Indices:
    """Renumber consensus clusters after the factor that most of their samples have in the run of ``labels``.

    If several clusters claim one factor, it goes to that with the most of its samples. The others match no
    factor, and are numbered from ``rank``.
    """
    own = clusters - 1
    overlap = np.zeros((own.max() + 1, rank), np.intp)
    np.add.at(overlap, (own, labels), 1)
    numbers = np.full(len(overlap), -1)
    most = overlap.max(axis=1)
    unmatched = count(rank)
    for cluster in np.argsort(-most, kind="stable"):
        free = np.setdiff1d(np.flatnonzero(overlap[cluster] == most[cluster]), numbers)
        numbers[cluster] = free[0] if len(free) else next(unmatched)
    return np.asarray(numbers[own])


def silhouettes(distances: Doubles, clusters: Indices) -> Doubles:
    """Return silhouette widths, for clusters numbered from 0 without gaps. A lone member or cluster has 0."""
    sizes = np.bincount(clusters)
    if len(sizes) == 1:
        return np.zeros(len(clusters))
    sums = distances @ (clusters[:, None] == np.arange(len(sizes)))
    own = np.arange(len(clusters)), clusters
    within = sums[own] / np.maximum(sizes[clusters] - 1, 1)
    sums[own] = np.inf
    between = (sums / sizes).min(axis=1)
    larger = np.maximum(within, between)
    return np.asarray((between - within) / np.where(larger > 0, larger, 1) * (sizes[clusters] > 1))


def _cut(tree: Doubles, groups: int) -> Indices:
    """Undo the last joins. Samples that no run has parted stay together, even if that leaves fewer groups."""
    samples = len(tree) + 1
    joins = max(samples - groups, int(np.count_nonzero(tree[:, 2] == 0)))
    tops = np.arange(samples + joins)
    for join in reversed(range(joins)):
        tops[tree[join, :2].astype(np.intp)] = tops[samples + join]
    _, firsts, clusters = np.unique(tops[:samples], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[clusters]


def _correlation(x: Doubles, y: Doubles) -> float | None:
    if min(np.ptp(x), np.ptp(y)) < 1e-12:
        return None
    x, y = x - x.mean(), y - y.mean()
    return min(1.0, float(x @ y / np.sqrt((x @ x) * (y @ y))))
