"""From a network to a regulon: each edge's mode of regulation and its weight, as R's viper defines them.

Three Gaussians (repression, neither, activation) are fitted to the correlations of all edges. An edge's mode
weighs the tail of the Gaussian on its side against the other two.

Unlike in viper, a Gaussian that has no edges on its side of zero keeps its starting shape, and with fewer
than 30 edges all three do.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet.data.tables import Table
from clnet.util.threads import for_each, slices

MIN_EDGES = 30  # for a fit
_GRID = 4096
_ITERATIONS = 3000
_LEAST_GAIN = 1e-8
_LEAST_DEVIATION = 0.01
_LEAST_MEMBERS = 1e-6
_LOWEST_Z = -24
_EDGES_AT_ONCE = 1 << 15


class Mixture(NamedTuple):
    """Three Gaussians, in this order: for repression, for neither, and for activation."""

    weights: NDArray[np.float64]
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]


START = Mixture(np.array([0.2, 0.4, 0.4]), np.array([-0.5, 0.0, 0.5]), np.array([0.15, 0.25, 0.15]))


def regulon_table(network: Table, score: str) -> Table:
    """Return ``regulon.tsv``. An edge's weight is its value in the column ``score``, over the largest."""
    largest = network[score].max(initial=0)
    return {
        "regulator": network["regulator"],
        "target": network["target"],
        "mor": modes(network["rho"]),
        "likelihood": network[score] / largest if largest > 0 else np.ones_like(network[score]),
    }


def _fit(rho: NDArray[np.float64]) -> Mixture:
    """Fit the Gaussians by expectation maximisation, with the middle mean held at 0.

    A network may have too few edges to fit, or no edges of one sign. So a Gaussian that has no members, or
    that would cross zero to find some, keeps its starting shape.
    """
    if len(rho) < MIN_EDGES:
        return START
    points, counts = _binned(rho)
    weights, means, deviations = START
    free = np.ones(3, bool)  # to change its shape
    previous = -np.inf
    for _ in range(_ITERATIONS):
        z = (points - means[:, None]) / deviations[:, None]
        densities = (weights / deviations)[:, None] * np.exp(-0.5 * z * z) + 1e-300
        total = densities.sum(axis=0)
        likelihood = (counts * np.log(total)).sum()
        if abs(likelihood - previous) < _LEAST_GAIN:
            break
        previous = likelihood
        shares = densities * (counts / total)
        members = shares.sum(axis=1)
        weights = members / len(rho)
        means = (shares * points).sum(axis=1) / members * [1, 0, 1]
        spread = np.sqrt((shares * (points - means[:, None]) ** 2).sum(axis=1) / members)
        free &= (members > _LEAST_MEMBERS) & (np.sign(means) == np.sign(START.means))
        means = np.where(free, means, START.means)
        deviations = np.where(free, np.maximum(spread, _LEAST_DEVIATION), START.deviations)
    return Mixture(weights, means, deviations)


def _binned(rho: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return points of a grid and their counts, so that the fit's cost does not grow with the edges.

    Sharing a value between its two nearest points keeps the means, and adds under 6e-8 to the variances.
    """
    position = (np.clip(np.sort(rho), -1, 1) + 1) * (_GRID / 2)
    below = np.minimum(position.astype(np.intp), _GRID - 1)
    share = position - below
    counts = np.bincount(below, 1 - share, _GRID + 1) + np.bincount(below + 1, share, _GRID + 1)
    used = np.flatnonzero(counts)
    return used / (_GRID / 2) - 1, counts[used].astype(np.float64)


def modes(rho: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each edge's mode, from -1 for repression to 1 for activation, given all edges' correlations."""
    _, means, deviations = _fit(rho)
    found = np.empty(len(rho))

    def weigh(edges: slice) -> None:
        own = rho[edges]
        z = np.stack([means[0] - own, -np.abs(own), own - means[2]]) / deviations[:, None]
        tails = log_normal_tail(z)  # in logs, since all three can underflow between narrow Gaussians
        down, neither, up = np.exp(tails - tails.max(axis=0))
        found[edges] = np.where(own >= 0, up, -down) / (down + neither + up)

    _tail_table()  # once, and not on each thread
    for_each(weigh, slices(len(rho), _EDGES_AT_ONCE))
    return found


def log_normal_tail(z: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the log of the normal distribution function, to 2e-7. Importing SciPy's takes half a second."""
    result = np.interp(z, *_tail_table())
    far = z < _LOWEST_Z  # beyond the table, by the asymptotic series
    square = z[far] ** 2
    result[far] = np.log1p((3 / square - 1) / square) - (square + np.log(2 * np.pi * square)) / 2
    return np.asarray(result)


@cache
def _tail_table() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    grid = np.arange(_LOWEST_Z * 1024, 8 * 1024) / 1024
    return grid, np.log(np.fromiter(map(math.erfc, (-grid / math.sqrt(2)).tolist()), np.float64) / 2)
