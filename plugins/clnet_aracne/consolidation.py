"""Which edges recur in more resamples than chance allows: a Poisson test, Bonferroni-corrected."""

import math

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, ops

ALPHA = 0.05
_MOST_ADVISED = 100
_CROWDED = 0.5


def support_pvalues(votes: int, pairs: int, resamples: int) -> NDArray[np.float64]:
    """For c = 0 to ``resamples``: pairs * P(X >= c), at most 1. X is Poisson, with all pairs' mean."""
    if not votes:
        return np.array([1.0] + [ops.Null.SMALLEST_P] * resamples)
    mean = votes / pairs
    counts = np.arange(resamples + 20 * math.isqrt(resamples) + 100)  # what lies beyond is below rounding
    log_mass = counts * math.log(mean) - mean - np.array([math.lgamma(c + 1) for c in range(len(counts))])
    log_tail = np.logaddexp.accumulate(log_mass[::-1])[::-1][: resamples + 1]
    return np.asarray(np.clip(np.exp(log_tail + math.log(pairs)), ops.Null.SMALLEST_P, 1))


def least_votes(votes: int, pairs: int, resamples: int) -> int:
    """How many votes an edge needs. It is an error if a vote in every resample would not do."""
    passing = np.flatnonzero(support_pvalues(votes, pairs, resamples) < ALPHA)
    if len(passing):
        return int(passing[0])
    share = votes / (pairs * resamples)
    enough = (
        more
        for more in range(resamples + 1, _MOST_ADVISED + 1)
        if support_pvalues(round(share * pairs * more), pairs, more)[-1] < ALPHA
    )
    holds = f"{100 * share:.3g}% of the {pairs:,} pairs"
    if share < _CROWDED and (more := next(enough, None)):
        raise InputError(
            f"--resamples {resamples} is too few: each holds {holds}, so even an edge found in every one "
            f"could be chance. Use --resamples {more} at the very least (100 is usual) or --resampling none."
        )
    raise InputError(
        f"A resample holds {holds}, so {resamples} resamples are too few for any edge to stand out. That "
        "happens with few regulators or with --no-dpi, when little is pruned. List more regulators, use a "
        "stricter threshold, or use --resampling none."
    )
