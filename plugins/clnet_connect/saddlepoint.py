"""Lugannani and Rice's saddlepoint approximation to the null, read off the sets' tables."""

import math

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.backend import Floats, Ints, Moments
from clnet_connect.cumulants import BASIS, BEHIND, STENCIL, Cumulants

_NEAR_ZERO = 0.05  # as z; there the formula is 0/0
_NEWTON_STEPS = 3
_PAIRS_AT_A_TIME = 1 << 15


def log_p(cumulants: Cumulants, sizes: Ints, strengths: Ints, z: Floats) -> Floats:
    """Two-sided, by query and set, for queries with these weights. NaN where the tables do not reach."""
    from scipy.special import log_ndtr

    tables = np.ascontiguousarray(cumulants.averaged(sizes))
    means = np.abs(strengths) / (cumulants.unit * float(sizes[0] * len(sizes)))
    flat, sets = means.T.ravel(), np.repeat(np.arange(means.shape[1]), len(means))
    tails = [
        _tail(*len(sizes) * _solved(tables, sets[run], flat[run]))
        for run in ops.slices(len(flat), _PAIRS_AT_A_TIME)
    ]
    logs = np.concatenate(tails).reshape(means.T.shape).T
    central = np.abs(z) < _NEAR_ZERO
    logs[central] = math.log(2) + log_ndtr(-np.abs(z[central]))
    return logs


def far_log_p(ranks: NDArray[np.int32], cases: list[tuple[Ints, Ints]]) -> list[Floats]:
    """The far tail of one set, for each case of weights and strengths. Its table is made from its ranks."""
    largest = int(np.abs(ranks).max())
    # At u = largest * weight, one step of the lattice costs a factor e.
    reach = max(largest * int(sizes[0]) * (5 + math.log(len(ranks) * len(sizes))) for sizes, _ in cases)
    cumulants = Cumulants.from_ranks(ranks, reach)
    return [log_p(cumulants, sizes, own[:, None], np.ones((len(own), 1)))[:, 0] for sizes, own in cases]


def least_log_p(moments: Moments, size: int) -> Floats:
    """At the end of the range, where every gene drawn has the largest rank and all pull the same way."""
    chance = moments.at_top / (2 * int(moments.sums[0, :, 0].sum()))
    return np.where(moments.largest, math.log(2) + size * np.log(chance), 0)


def _solved(tables: Floats, sets: NDArray[np.intp], means: Floats) -> Floats:
    """The entropy and the spread where each set's mean is as given."""
    nodes, flat = tables.shape[2], tables.reshape(3, -1)
    below, last = sets * nodes + BEHIND, (sets + 1) * nodes - STENCIL + BEHIND
    for power in reversed(range(nodes.bit_length())):
        ahead = np.minimum(below + (1 << power), last)
        below = np.where(flat[0].take(ahead) <= means, ahead, below)
    stencils = below + np.arange(-BEHIND, STENCIL - BEHIND)[:, None]
    misses = flat[0].take(stencils, mode="clip")
    misses -= means
    terms = BASIS.T @ misses
    with np.errstate(all="ignore"):
        x = misses[BEHIND] / (misses[BEHIND] - misses[BEHIND + 1]) - 0.5
        for _ in range(_NEWTON_STEPS):
            value, slope = terms[-1].copy(), np.zeros(len(x))
            for term in terms[-2::-1]:
                slope *= x
                slope += value
                value *= x
                value += term
            x = np.clip(x - value / slope, -0.5, 0.5)
    x[misses[BEHIND + 1] <= 0] = np.nan
    factors = BASIS @ np.polynomial.polynomial.polyvander(x, STENCIL - 1).T
    return np.stack([np.einsum("ij,ij->j", factors, table.take(stencils, mode="clip")) for table in flat[1:]])


def _tail(entropy: Floats, spread: Floats) -> Floats:
    """Where the null is lumpy the formula can pass Chernoff's bound, or go negative.

    So it is kept below that bound, and above half of Barndorff-Nielsen's form, which is always positive.
    """
    from scipy.special import erfcx, log_ndtr

    with np.errstate(all="ignore"):
        w, u = np.sqrt(2 * entropy), np.sqrt(np.maximum(spread, 1e-300))
        share = erfcx(w / math.sqrt(2)) / 2 + (1 / u - 1 / w) / math.sqrt(2 * math.pi)
        logs = np.log(2 * np.minimum(share, 1)) - entropy
        lumpy = (u > 1.5 * w) | (share <= 0)
        logs[lumpy] = np.fmax(logs[lumpy], log_ndtr(-w[lumpy] - np.log(u[lumpy] / w[lumpy]) / w[lumpy]))
    return np.asarray(np.minimum(logs, 0))
