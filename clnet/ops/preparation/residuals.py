"""Randomised quantile residuals (Dunn and Smyth 1996): where each count lies among those of its depth.

A residual is F(count - 1) + draw * P(count) under a negative binomial, which is uniform if that fits. It is
held as a *level*: a whole number that rises with it, and that resolves both tails as finely as float32 does
the lower one. Below a half it is the residual's bits, and above it mirrors those of 1 less the residual.

Above a count of 24, or where a zero's chance is below 10^-30, F is approximated. Above 33 the draw spans 3%
of the count, which hides the size factors' own error. The work is in float32, and right to within 10^-4.

This is the twin of ``residuals.cl``, and takes each step in the same order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.ops.preparation.fit import Fit
from clnet.ops.preparation.floats import Singles, exponential, logarithm, polynomial, reciprocal
from clnet.ops.preparation.forms import Floats
from clnet.ops.streams import leading_bits

Levels = NDArray[np.int32]

_HALF = 0x3F000000  # the bits of 0.5
_LEAST_TAIL, _LEAST_MEAN = 2.0**-100, 2.0**-40  # above those numbers that a device may flush to 0
# These get an approximation: larger counts, and any count where -log P(0) is larger.
_MOST_SUMMED, _MOST_SURPRISE = 24, 69
_FAR_TAIL = 2.0**-16  # a smaller one is lost in rounding 1 - F, and is taken for a geometric series
# A large count's draw spans this share of it, to hide the size factor's own error, which all genes share.
_BLUR = 0.03


class CountModel:
    """What the counts are compared with, in the kernel's types, and the ``starts`` of each gene's draws.

    ``fit`` is batches by genes by (mean, dispersion, 1 / dispersion, 0).
    """

    def __init__(
        self, fit: Fit, size_factors: Floats, batches: NDArray[np.intp], starts: NDArray[np.uint64]
    ) -> None:
        columns = fit.means, fit.dispersions, 1 / fit.dispersions, np.zeros(fit.means.shape)
        self.fit = np.stack(columns, axis=2, dtype=np.float32)
        self.size_factors = size_factors.astype(np.float32)
        self.batches = batches.astype(np.uint32)
        self.starts = starts

    def levels(
        self, counts: NDArray[Any], genes: NDArray[np.intp], samples: NDArray[np.intp], mirrored: bool
    ) -> Levels:
        """Return a layer of the counts' levels, and if ``mirrored`` a second one, from 1 less each draw.

        ``genes`` and ``samples`` are indices that broadcast to the shape of ``counts``.
        """
        fit = self.fit[self.batches[samples] if len(self.fit) > 1 else 0, genes]
        means, dispersions, shapes, _ = np.ascontiguousarray(np.moveaxis(fit, -1, 0))
        draws = leading_bits(self.starts[genes], samples, 24).astype(np.int32) | 1
        layers = np.stack([draws, 2**24 - draws] if mirrored else [draws]).astype(np.float32) * 2.0**-24
        expected = np.maximum(means * self.size_factors[samples], _LEAST_MEAN)
        return _levels(counts.astype(np.float32, copy=False), expected, dispersions, shapes, layers)


def quantiles_of(levels: Levels) -> Floats:
    """Return the residuals that levels stand for."""
    tails = np.minimum(levels, 2 * _HALF - levels).view(np.float32).astype(np.float64)
    return np.where(levels < _HALF, tails, 1 - tails)


def _levels(counts: Singles, means: Singles, dispersions: Singles, shapes: Singles, draws: Singles) -> Levels:
    odds = means * dispersions
    surprise = logarithm(1 + odds, odds) * shapes  # P(0) = (1 + odds) ** -shape
    p_zero = exponential(-np.minimum(surprise, _MOST_SURPRISE))
    lower = draws * p_zero
    levels = _level_of(lower, 1 - lower).reshape(len(draws), -1)
    flat_draws = draws.reshape(levels.shape)

    # That is right for the zeros. Sort the other cells by their counts, and part the small from the large.
    capped = np.minimum(counts, _MOST_SUMMED + 1).astype(np.uint8)
    capped[surprise > _MOST_SURPRISE] = _MOST_SUMMED + 1
    cells = np.flatnonzero(capped)
    cells = cells[np.argsort(capped.take(cells), kind="stable")]
    ends = np.cumsum(np.bincount(capped.take(cells), minlength=_MOST_SUMMED + 1))[: _MOST_SUMMED + 1]
    small, large = cells[: ends[-1]], cells[ends[-1] :]

    below, mass, above = _summed(ends, *(each.take(small) for each in (counts, p_zero, means, odds)))
    own = flat_draws[:, small]
    levels[:, small] = _level_of(below + own * mass, above + (1 - own) * mass)
    if len(large):
        of_large = (each.take(large) for each in (counts, means, odds))
        levels[:, large] = _approximate_levels(flat_draws[:, large], *of_large)
    return levels.reshape(draws.shape)


def _level_of(lower: NDArray[Any], upper: NDArray[Any]) -> Levels:
    """Return the levels of quantiles that have these shares of the distribution below and above them."""
    of_lower = np.maximum(lower, _LEAST_TAIL).view(np.int32)
    of_upper = 2 * _HALF - upper.clip(_LEAST_TAIL, 0.5).view(np.int32)
    return np.asarray(of_lower + (of_upper - of_lower) * (lower >= 0.5))  # np.where is slow on random choices


def _summed(
    ends: NDArray[np.intp], counts: Singles, mass: Singles, means: Singles, odds: Singles
) -> tuple[Singles, Singles, Singles]:
    """Return the chances of less than each count, of it, and of more, from the ``mass`` P(0).

    The counts rise, and those up to k end at ``ends[k]``.
    """
    shrink = reciprocal(1 + odds)
    below, growth, step = np.zeros_like(mass), means * shrink, odds * shrink
    inverses = reciprocal(np.arange(1, _MOST_SUMMED + 1, dtype=np.float32))
    for inverse, start in zip(inverses, ends[ends < len(mass)].tolist(), strict=False):
        below[start:] += mass[start:]
        mass[start:] = np.maximum(mass[start:] * growth[start:] * inverse, _LEAST_TAIL)
        growth[start:] += step[start:]
    above = 1 - below - mass
    far = np.flatnonzero(above < _FAR_TAIL)
    ratio = np.minimum(growth[far] * reciprocal(counts[far] + 1), 0.999)
    above[far] = mass[far] * ratio * reciprocal(1 - ratio)
    return below, mass, above


def _approximate_levels(draws: Singles, counts: Singles, means: Singles, odds: Singles) -> Levels:
    """Return the levels under the gamma distribution with the same mean and variance (Wilson and Hilferty).

    The normal tail is formula 26.2.17 of Abramowitz and Stegun.
    """
    smoothed = np.maximum(counts + (draws - 0.5) * np.maximum(_BLUR * counts, 1), 2.0**-20)
    inverse = reciprocal(means)
    ratio = smoothed * inverse
    variance = (1 + odds) * inverse * 0.11111111  # of the ratio's cube root
    root = exponential(logarithm(ratio, ratio - 1) * 0.33333334)
    z = (root - 1 + variance) * exponential(logarithm(variance, variance - 1) * -0.5)
    size = np.minimum(np.abs(z), 11.5)
    t = reciprocal(1 + 0.2316419 * size)
    series = t * polynomial(t, 0.1274148, -0.14224836, 0.7107069, -0.726576, 0.5307027)
    tail = exponential(size * size * -0.5) * series
    return _level_of(np.where(z < 0, tail, 1 - tail), tail)
