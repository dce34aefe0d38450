"""Lugannani and Rice's saddlepoint approximation to the null, from a table of each set's cumulant function.

With x a random signed rank in units of about the largest, that function is k(u) = log mean cosh(u x). The
tables hold the mean k', the entropy u k' - k and the spread u^2 k'' at u = 2 sinh(y), for evenly spaced y. In
y they are smooth enough for a polynomial through ten nodes to be good to about 1e-10, and they add up over a
query's genes.

A set leaves the device as four moments in each of 256 bins. One matrix product makes them its tables, another
averages those over a query's weights, and a p-value is an interpolation. Only the far tail goes back to the
ranks.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import legendre, polynomial
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.backend import BINS, POWERS, SCALED_BITS, Floats, Indices, Ints, Moments

_STENCIL = 10  # the nodes of a polynomial
_BEHIND = _STENCIL // 2 - 1  # nodes before an interval, and so before y = 0
_STEP = 1 / 32
_BINNED_REACH = 20  # up to this u, the bins' moments are as good as the ranks
_NEGLIGIBLE = 60  # as an exponent
_NODES_AT_A_TIME, _PAIRS_AT_A_TIME = 32, 1 << 15
_FREQUENCIES = np.arange(0, 64, 1 / 8)
_NEAR_ZERO = 0.05  # as z; there the formula is 0/0
_NEWTON_STEPS = 3


@dataclass(frozen=True)
class Cumulants:
    """The ``tables`` of mean, entropy and spread, each by set and node. ``unit`` is the rank where x = 1."""

    tables: Floats
    unit: Floats

    @classmethod
    def from_moments(cls, moments: Moments) -> "Cumulants":
        """Make many sets' tables at once. Four atoms in a bin have its moments, and stand for its genes."""
        u, terms = _binned_terms()
        shares = (moments.sums / moments.sums[0, :, 0].sum()).reshape(len(moments.sums), -1)
        sums = (shares @ terms).reshape(len(shares), 3, len(u)).swapaxes(0, 1)
        return cls(_tables(u, sums), _unit(moments.largest))

    @classmethod
    def from_ranks(cls, ranks: NDArray[np.int32], reach: float) -> "Cumulants":
        """Make one set's tables, as far as u = ``reach``."""
        sizes, counts = np.unique(np.abs(ranks), return_counts=True)
        x, shares = sizes / sizes[-1], counts / len(ranks)
        u = _nodes_to(reach)
        sums = np.empty((3, 1, len(u)))
        for nodes in ops.slices(len(u), _NODES_AT_A_TIME):
            near = u[nodes.start] * (1 - x) < _NEGLIGIBLE
            sums[:, 0, nodes] = _terms(u[nodes], x[near]) @ shares[near]
        return cls(_tables(u, sums), sizes[-1:].astype(np.float64))


def log_p(cumulants: Cumulants, weights: Ints, strengths: Ints, z: Floats) -> Floats:
    """Return the two-sided log p by query and set, or NaN where the tables do not reach.

    The queries all have these absolute, falling ``weights``.
    """
    with ops.importing():
        from scipy.special import log_ndtr

    tables = cumulants.tables
    if weights[0] != weights[-1]:
        tables = tables @ _mixing(weights.tobytes(), tables.shape[2])
    tables = np.ascontiguousarray(tables)
    means = np.abs(strengths) / (cumulants.unit * float(weights[0] * len(weights)))
    flat, sets = means.T.ravel(), np.repeat(np.arange(means.shape[1]), len(means))
    tails = []
    for part in ops.slices(len(flat), _PAIRS_AT_A_TIME):
        entropy, spread = len(weights) * _solve(tables, sets[part], flat[part])
        tails.append(_log_tail(entropy, spread))
    logs = np.concatenate(tails).reshape(means.T.shape).T
    central = np.abs(z) < _NEAR_ZERO
    logs[central] = math.log(2) + log_ndtr(-np.abs(z[central]))
    return logs


def far_log_p(ranks: NDArray[np.int32], cases: list[tuple[Ints, Ints]]) -> list[Floats]:
    """Return log p in one set's far tail, for each case of weights and strengths, from the set's ranks."""
    largest = int(np.abs(ranks).max())
    # At u = largest * weight, one step of the lattice costs a factor e.
    reach = max(largest * int(weights[0]) * (5 + math.log(len(ranks) * len(weights))) for weights, _ in cases)
    cumulants = Cumulants.from_ranks(ranks, reach)
    return [log_p(cumulants, weights, at[:, None], np.ones((len(at), 1)))[:, 0] for weights, at in cases]


def least_log_p(moments: Moments, length: int) -> Floats:
    """Return log p at the end of the range, where all ``length`` genes have the largest rank and one sign."""
    chance = moments.at_top / (2 * int(moments.sums[0, :, 0].sum()))
    return np.where(moments.largest, math.log(2) + length * np.log(chance), 0)


def mean_square(moments: Moments) -> Floats:
    """Return the mean square of each set's ranks."""
    bins = np.arange(BINS, dtype=np.float64)
    counts, firsts, seconds = (moments.sums[..., power] for power in range(3))
    squares = counts @ bins**2 + (2 * firsts @ bins + seconds.sum(axis=1)) / 2.0**32
    return np.asarray(squares / counts.sum(axis=1) * (_unit(moments.largest) / BINS) ** 2)


def ripples(moments: Moments) -> tuple[Floats, Floats]:
    """Return the greatest and the mean size of each set's characteristic function, past its central peak.

    The saddlepoint takes the null to be smooth, which it is once their m-th powers are small. The first stays
    near 1 where the ranks have few sizes, and the second too where most are 0.
    """
    x = np.r_[0, np.arange(1.5, BINS)] / BINS
    counts = moments.sums[..., 0].astype(np.float32)
    counts /= counts[0].sum()
    sizes = np.abs(counts @ np.cos(np.outer(x, _FREQUENCIES)).astype(np.float32))
    past = np.maximum(np.sqrt(counts @ x**2), 4 / _FREQUENCIES[-1])[:, None] * _FREQUENCIES >= 2
    return sizes.max(axis=1, where=past, initial=0).astype(np.float64), sizes.mean(axis=1, where=past)


def _solve(tables: Floats, sets: Indices, means: Floats) -> Floats:
    """Interpolate the entropy and the spread at the saddlepoint, where each set's mean is as given."""
    nodes, flat = tables.shape[2], tables.reshape(3, -1)
    below, last = sets * nodes + _BEHIND, (sets + 1) * nodes - _STENCIL + _BEHIND
    for power in reversed(range(nodes.bit_length())):  # a binary search for the interval
        ahead = np.minimum(below + (1 << power), last)
        below = np.where(flat[0].take(ahead) <= means, ahead, below)
    stencils = below + np.arange(-_BEHIND, _STENCIL - _BEHIND)[:, None]
    misses = flat[0].take(stencils, mode="clip")
    misses -= means
    terms = _BASIS.T @ misses
    with np.errstate(all="ignore"):
        x = misses[_BEHIND] / (misses[_BEHIND] - misses[_BEHIND + 1]) - 0.5
        for _ in range(_NEWTON_STEPS):
            value, slope = terms[-1].copy(), np.zeros(len(x))
            for term in terms[-2::-1]:
                slope *= x
                slope += value
                value *= x
                value += term
            x = np.clip(x - value / slope, -0.5, 0.5)
    x[misses[_BEHIND + 1] <= 0] = np.nan
    factors = _BASIS @ polynomial.polyvander(x, _STENCIL - 1).T
    return np.stack([np.einsum("ij,ij->j", factors, table.take(stencils, mode="clip")) for table in flat[1:]])


def _log_tail(entropy: Floats, spread: Floats) -> Floats:
    """Apply Lugannani and Rice's formula. Where the null is lumpy it can pass Chernoff's bound, or 0.

    So it is kept below that bound, and above half of Barndorff-Nielsen's form, which is always positive.
    """
    with ops.importing():
        from scipy.special import erfcx, log_ndtr

    with np.errstate(all="ignore"):
        w, u = np.sqrt(2 * entropy), np.sqrt(np.maximum(spread, 1e-300))
        share = erfcx(w / math.sqrt(2)) / 2 + (1 / u - 1 / w) / math.sqrt(2 * math.pi)
        logs = np.log(2 * np.minimum(share, 1)) - entropy
        lumpy = (u > 1.5 * w) | (share <= 0)
        logs[lumpy] = np.fmax(logs[lumpy], log_ndtr(-w[lumpy] - np.log(u[lumpy] / w[lumpy]) / w[lumpy]))
    return np.asarray(np.minimum(logs, 0))


def _unit(largest: Ints) -> Floats:
    return np.asarray(2.0**SCALED_BITS / ((2**SCALED_BITS - 1) // np.maximum(largest, 1)))


def _nodes_to(reach: float) -> Floats:
    return _nodes(int(np.arcsinh(reach / 2) / _STEP) + _STENCIL + 1)


def _nodes(count: int) -> Floats:
    return np.asarray(2 * np.sinh(_STEP * (np.arange(count) - _BEHIND)))


def _terms(u: Floats, x: Floats) -> Floats:
    """By power, node and atom: the mean over both signs of d^power exp(-u d), where d = 1 -+ x."""
    gaps = np.stack([1 - x, 1 + x])[:, None]
    terms = np.exp(-u[:, None] * gaps) / 2
    return np.stack([(terms * gaps**power).sum(axis=0) for power in range(3)])


@cache
def _binned_terms() -> tuple[Floats, Floats]:
    """The nodes, and the matrix that takes a set's moments to its sums of ``_terms``."""
    u = _nodes_to(_BINNED_REACH)
    fractions = (legendre.leggauss(POWERS)[0] + 1) / 2
    terms = _terms(u, ((np.arange(BINS)[:, None] + fractions) / BINS).ravel()).reshape(-1, BINS, POWERS)
    scales = np.where(np.arange(POWERS), 2.0**-32, 1)
    return u, (terms @ _lagrange(fractions) * scales).reshape(len(terms), -1).T


def _tables(u: Floats, sums: Floats) -> Floats:
    """Distances from x = 1 keep their precision however near the top a large u pushes the mean."""
    gap = sums[1] / sums[0]
    tables = np.stack([1 - gap, -u * gap - np.log(sums[0]), u**2 * (sums[2] / sums[0] - gap**2)])
    tables[..., _BEHIND] = 0
    return tables


@lru_cache(maxsize=16)
def _mixing(weights: bytes, count: int) -> Floats:
    """For each table, the matrix that gives at every node its mean over the weights w of its value at w u.

    The largest weight counts as 1.
    """
    sizes, repeats = np.unique(np.frombuffer(weights, np.int64), return_counts=True)
    scales, shares = sizes / sizes[-1], repeats / repeats.sum()
    positions = np.arcsinh(np.outer(_nodes(count), scales) / 2) / _STEP + _BEHIND
    firsts = np.clip(positions.astype(np.intp) - _BEHIND, 0, count - _STENCIL)
    factors = polynomial.polyvander(positions - firsts - (_STENCIL - 1) / 2, _STENCIL - 1) @ _BASIS.T
    cells = (firsts[..., None] + np.arange(_STENCIL)) * count + np.arange(count)[:, None, None]
    of_mean, of_others = (
        np.bincount(cells.ravel(), (factors * each[:, None]).ravel(), count**2).reshape(count, count)
        for each in (shares * scales, shares)
    )
    return np.stack([of_mean, of_others, of_others])


def _lagrange(nodes: Floats) -> Floats:
    """Row j has the coefficients, from the constant, of the polynomial that is 1 at node j and else 0."""
    pairs = ((node, np.delete(nodes, j)) for j, node in enumerate(nodes))
    return np.array([polynomial.polyfromroots(others) / np.prod(node - others) for node, others in pairs])


_BASIS = _lagrange(np.arange(_STENCIL, dtype=np.float64) - (_STENCIL - 1) / 2)
