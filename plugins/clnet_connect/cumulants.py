"""The cumulant function of a random signed rank, as a table for each set.

With x a rank in units of about the largest, k(u) = log mean cosh(u x). The tables hold the mean k', the
entropy u k' - k and the spread u^2 k'' at u = 2 sinh(y), for evenly spaced y. In y they are smooth enough for
a polynomial through ten nodes to be good to about 1e-10, and they add up over a query's genes.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import legendre, polynomial
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.backend import BINS, POWERS, SCALED_BITS, Floats, Ints, Moments

STENCIL = 10
BEHIND = STENCIL // 2 - 1  # nodes before an interval, and so before y = 0
_STEP = 1 / 32
_BINNED_REACH = 20  # up to this u, the bins' moments are as good as the ranks
_NEGLIGIBLE = 60  # as an exponent
_NODES_AT_A_TIME = 32
_FREQUENCIES = np.arange(0, 64, 1 / 8)


def _lagrange(nodes: Floats) -> Floats:
    """Row j has the coefficients, from the constant, of the polynomial that is 1 at node j and else 0."""
    others = [np.delete(nodes, j) for j in range(len(nodes))]
    return np.array(
        [polynomial.polyfromroots(rest) / np.prod(x - rest) for x, rest in zip(nodes, others, strict=True)]
    )


BASIS = _lagrange(np.arange(STENCIL, dtype=np.float64) - (STENCIL - 1) / 2)


@dataclass(frozen=True)
class Cumulants:
    """``tables`` are mean, entropy and spread, each by set and node. ``unit`` is the rank where x = 1."""

    tables: Floats
    unit: Floats

    @classmethod
    def from_moments(cls, moments: Moments) -> "Cumulants":
        """For many sets at once. Four atoms in each bin have its moments, and stand for its genes."""
        u, terms = _binned_terms()
        shares = (moments.sums / moments.sums[0, :, 0].sum()).reshape(len(moments.sums), -1)
        sums = (shares @ terms).reshape(len(shares), 3, len(u)).swapaxes(0, 1)
        return cls(_tables(u, sums), _unit(moments.largest))

    @classmethod
    def from_ranks(cls, ranks: NDArray[np.int32], reach: float) -> "Cumulants":
        """For one set, as far as u = ``reach``."""
        sizes, counts = np.unique(np.abs(ranks), return_counts=True)
        u, x, shares = _grid(reach), sizes / sizes[-1], counts / len(ranks)
        sums = np.empty((3, 1, len(u)))
        for nodes in ops.slices(len(u), _NODES_AT_A_TIME):
            near = u[nodes.start] * (1 - x) < _NEGLIGIBLE
            sums[:, 0, nodes] = _terms(u[nodes], x[near]) @ shares[near]
        return cls(_tables(u, sums), sizes[-1:].astype(np.float64))

    def averaged(self, sizes: Ints) -> Floats:
        """The tables' means over the genes of a query with these weights. The largest weight counts as 1."""
        if sizes[0] == sizes[-1]:
            return self.tables
        return self.tables @ _mixing(sizes.tobytes(), self.tables.shape[2])


def _unit(largest: Ints) -> Floats:
    return np.asarray(2.0**SCALED_BITS / ((2**SCALED_BITS - 1) // np.maximum(largest, 1)))


def mean_square(moments: Moments) -> Floats:
    """Of each set's ranks."""
    bins = np.arange(BINS, dtype=np.float64)
    counts, firsts, seconds = (moments.sums[..., power] for power in range(3))
    squares = counts @ bins**2 + (2 * firsts @ bins + seconds.sum(axis=1)) / 2.0**32
    return np.asarray(squares / counts.sum(axis=1) * (_unit(moments.largest) / BINS) ** 2)


def ripples(moments: Moments) -> tuple[Floats, Floats]:
    """The greatest and the mean size of each set's characteristic function, past its central peak.

    The saddlepoint takes the null to be smooth, which it is once their m-th powers are small. The first stays
    near 1 where the ranks have few sizes, and the second too where most are 0.
    """
    counts, x = moments.sums[..., 0].astype(np.float32), np.r_[0, np.arange(1.5, BINS)] / BINS
    counts /= counts[0].sum()
    sizes = np.abs(counts @ np.cos(np.outer(x, _FREQUENCIES)).astype(np.float32))
    past = np.maximum(np.sqrt(counts @ x**2), 4 / _FREQUENCIES[-1])[:, None] * _FREQUENCIES >= 2
    return sizes.max(axis=1, where=past, initial=0).astype(np.float64), sizes.mean(axis=1, where=past)


def _grid(reach: float) -> Floats:
    return _nodes(int(np.arcsinh(reach / 2) / _STEP) + STENCIL + 1)


def _nodes(count: int) -> Floats:
    return np.asarray(2 * np.sinh(_STEP * (np.arange(count) - BEHIND)))


def _terms(u: Floats, x: Floats) -> Floats:
    """By power, node and atom: the mean over both signs of d^power exp(-u d), where d = 1 -+ x."""
    gaps = np.stack([1 - x, 1 + x])[:, None]
    terms = np.exp(-u[:, None] * gaps) / 2
    return np.stack([(terms * gaps**power).sum(axis=0) for power in range(3)])


@cache
def _binned_terms() -> tuple[Floats, Floats]:
    """The nodes, and the matrix that takes a set's moments to its sums of ``_terms``."""
    u, fractions = _grid(_BINNED_REACH), (legendre.leggauss(POWERS)[0] + 1) / 2
    terms = _terms(u, ((np.arange(BINS)[:, None] + fractions) / BINS).ravel()).reshape(-1, BINS, POWERS)
    scales = np.where(np.arange(POWERS), 2.0**-32, 1)
    return u, (terms @ _lagrange(fractions) * scales).reshape(len(terms), -1).T


def _tables(u: Floats, sums: Floats) -> Floats:
    """Distances from x = 1 keep their precision however near the top a large u pushes the mean."""
    gap = sums[1] / sums[0]
    tables = np.stack([1 - gap, -u * gap - np.log(sums[0]), u**2 * (sums[2] / sums[0] - gap**2)])
    tables[..., BEHIND] = 0
    return tables


@lru_cache(maxsize=16)
def _mixing(weights: bytes, count: int) -> Floats:
    """For each table, the matrix that gives at every node its mean over the weights w of its value at w u."""
    sizes, repeats = np.unique(np.frombuffer(weights, np.int64), return_counts=True)
    scales, shares = sizes / sizes[-1], repeats / repeats.sum()
    places = np.arcsinh(np.outer(_nodes(count), scales) / 2) / _STEP + BEHIND
    firsts = np.clip(places.astype(np.intp) - BEHIND, 0, count - STENCIL)
    factors = polynomial.polyvander(places - firsts - (STENCIL - 1) / 2, STENCIL - 1) @ BASIS.T
    cells = (firsts[..., None] + np.arange(STENCIL)) * count + np.arange(count)[:, None, None]
    of_mean, of_others = (
        np.bincount(cells.ravel(), (factors * each[:, None]).ravel(), count**2).reshape(count, count)
        for each in (shares * scales, shares)
    )
    return np.stack([of_mean, of_others, of_others])
