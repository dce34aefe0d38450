"""Which edges recur in more resamples than chance allows: a Poisson test, Bonferroni-corrected.

The test takes the mean support of all pairs for that of chance, which holds only if few pairs are edges. With
few regulators, or without DPI, real edges can raise the mean until they fail the test themselves.
"""

import math

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, ops
from clnet_aracne.backend import Backend

ALPHA = 0.05
_USUAL_RESAMPLES, _FEWEST_FOR_A_MAJORITY = 100, 3
_CROWDED = 0.05  # the share of the pairs in a resample
_MOST_LOST = 0.1  # the share of the edges; among few, a count's own noise is more


def support_pvalues(votes: int, pairs: int, resamples: int) -> NDArray[np.float64]:
    """For c = 0 to ``resamples``: pairs * P(X >= c), at most 1. X is Poisson, with all pairs' mean."""
    if not votes:
        return np.array([1.0] + [ops.Null.SMALLEST_P] * resamples)
    mean = votes / pairs
    counts = np.arange(resamples + 20 * math.isqrt(resamples) + 100)  # what lies beyond is below rounding
    log_mass = counts * math.log(mean) - mean - np.array([math.lgamma(c + 1) for c in range(len(counts))])
    log_tail = np.logaddexp.accumulate(log_mass[::-1])[::-1][: resamples + 1]
    return np.asarray(np.clip(np.exp(log_tail + math.log(pairs)), ops.Null.SMALLEST_P, 1))


def is_crowded(votes: int, pairs: int, resamples: int) -> bool:
    """Whether resamples hold so many of the pairs that real edges, and not chance, may set the mean."""
    return resamples >= _FEWEST_FOR_A_MAJORITY and votes >= _CROWDED * pairs * resamples


def least_votes(votes: int, pairs: int, resamples: int) -> int:
    """How many votes an edge needs, which in a crowded run may be more than there are resamples.

    In any other run that is an error, since more resamples would do.
    """
    passing = np.flatnonzero(support_pvalues(votes, pairs, resamples) < ALPHA)
    if len(passing):
        return int(passing[0])
    if is_crowded(votes, pairs, resamples):
        return resamples + 1
    share = votes / (pairs * resamples)
    enough = (
        more
        for more in range(resamples + 1, _USUAL_RESAMPLES)
        if is_crowded(cast := votes * more // resamples, pairs, more)
        or support_pvalues(cast, pairs, more)[-1] < ALPHA
    )
    raise InputError(
        f"--resamples {resamples} is too few: each holds {100 * share:.3g}% of the {pairs:,} pairs, so even "
        f"an edge found in every one could be chance. Use --resamples {next(enough, _USUAL_RESAMPLES)} at "
        f"the very least ({_USUAL_RESAMPLES} is usual) or --resampling none."
    )


def in_a_crowd(
    backend: Backend, votes: NDArray[np.uint16], threshold: int, least: int, resamples: int, dpi: bool
) -> NDArray[np.bool_] | None:
    """Mark the edges of a crowded run, or give None if the test of support, with ``least`` votes, is sound.

    The back end holds the MI of all samples, whose threshold limits the edges that are due to chance. Votes
    then only settle whether an edge is indirect, so it needs none if DPI has no triangle to judge it in.
    The test is sound if it keeps nearly all such edges, or asks at most a majority of pairs that are mostly
    in triangles.
    """
    edges, needed = np.zeros(votes.shape, bool), votes_in_a_crowd(least, resamples)
    significant = undisputed = supported = 0
    for first, mi in backend.tiles("mi"):
        tile, passing = np.s_[:, first : first + mi.shape[1]], mi >= threshold
        is_target = np.arange(first, first + mi.shape[1]) >= backend.regulators
        alone = passing & is_target & (passing.sum(axis=0) == 1) if dpi else passing
        edges[tile] = alone | (passing & (votes[tile] >= needed))
        significant += int(passing.sum())
        undisputed += int(alone.sum())
        supported += int((passing & (votes[tile] >= least)).sum())
    total = int(edges.sum())
    keeps_nearly_all = total - supported <= max(_MOST_LOST * total, math.sqrt(supported))
    if keeps_nearly_all or (needed == least and 2 * undisputed < significant):
        return None
    return edges


def votes_in_a_crowd(least: int, resamples: int) -> int:
    """How many votes an edge that DPI could remove needs in a crowded run: never more than a majority."""
    return min(least, resamples // 2 + 1)
