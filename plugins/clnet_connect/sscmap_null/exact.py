"""The exact null: the distribution of a random query's strength, by convolution.

A plain FFT loses a tail below about 1e-12 in its rounding. Tilting the distribution by exp(t x) moves its
bulk to that tail, and is undone afterwards.
"""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.backend import Floats, Ints

_TRUSTED = 1e-6  # a tail's least share of the tilted distribution
_PLAIN_Z = 4
_LEFT_OUT = 37  # as an exponent: the mass that may wrap around


def points_needed(largest: Any, weights: Ints, variance: Any) -> Any:
    """Estimate the transform's length, from sets' ``largest`` ranks and their strengths' ``variance``.

    It is shorter if the ranks have a common factor. One gene needs no transform.
    """
    return 2 * _half_width(largest, weights, variance) if len(weights) > 1 else np.zeros(len(largest))


def _half_width(largest: Any, weights: Ints, variance: Any) -> Any:
    """Bernstein's inequality bounds how far a sum strays from its mean."""
    jump = _LEFT_OUT * 2.0 * largest * weights[0] / 3
    return np.minimum(jump + np.sqrt(jump**2 + 2 * _LEFT_OUT * variance), largest * float(weights.sum()))


def log_p(ranks: NDArray[np.int32], weights: Ints, strengths: Ints) -> Floats:
    """Return log P(|S| >= |strength|) in one set, for a query of these absolute, falling weights."""
    wanted, inverse = np.unique(np.abs(strengths), return_inverse=True)
    logs = np.zeros(len(wanted))
    if wanted[-1]:
        null = _Null(ranks, weights)
        logs[wanted > 0] = null.log_tails(-(-wanted[wanted > 0] // null.step)) + math.log(2)
    return np.minimum(logs, 0)[inverse]


class _Tilted(NamedTuple):
    log_scale: float  # the log of what the tilted chances were divided by
    mean: float
    variance: float


class _Null:
    """The distribution of a strength S in one set, in units of ``step``, the ranks' common factor."""

    def __init__(self, ranks: NDArray[np.int32], weights: Ints) -> None:
        sizes, counts = np.unique(np.abs(ranks).astype(np.int64), return_counts=True)
        self.step = int(np.gcd.reduce(sizes))
        self._atoms = np.concatenate([-sizes[::-1], sizes]) // self.step
        self._shares = np.concatenate([counts[::-1], counts]) / (2 * len(ranks))
        self._largest = int(self._atoms[-1])
        self._end = self._largest * int(weights.sum())
        self._weights = weights
        self._repeats = sorted(Counter(weights.tolist()).items())

    def log_tails(self, wanted: Ints) -> Floats:
        """log P(S >= s), for rising s above 0."""
        if len(self._weights) == 1:
            tails: Floats = np.cumsum(self._shares[::-1])[::-1]
            return np.log(tails.take(np.searchsorted(self._atoms, wanted)))
        logs = np.where(wanted < self._end, np.nan, len(self._weights) * math.log(self._shares[-1]))
        tilted = wanted[0] > _PLAIN_Z * math.sqrt(self._cumulants(0).variance)
        while len(left := np.flatnonzero(np.isnan(logs))):
            values, shares = self._tails(wanted[left], self._tilt_to(wanted[left[0]]) if tilted else 0)
            trusted = shares > _TRUSTED
            trusted[0] |= tilted
            logs[left[trusted]] = values[trusted]
            tilted = True
        return logs

    def _gene_chances(self, tilt: float) -> tuple[Floats, float]:
        """One gene's chances, and the log of what they were divided by, less tilt times the largest rank."""
        masses = self._shares * np.exp(tilt * (self._atoms - self._largest))
        return masses / masses.sum(), math.log(masses.sum())

    def _cumulants(self, tilt: float) -> _Tilted:
        log_scale = mean = variance = 0.0
        for weight, repeats in self._repeats:
            chances, gene_scale = self._gene_chances(tilt * weight)
            centre = float((chances * self._atoms).sum())
            log_scale += repeats * gene_scale
            mean += repeats * weight * centre
            variance += repeats * weight**2 * float((chances * (self._atoms - centre) ** 2).sum())
        return _Tilted(log_scale, mean, variance)

    def _tilt_to(self, strength: int) -> float:
        with ops.importing():
            from scipy.optimize import brentq

        high = strength / self._cumulants(0).variance
        while self._cumulants(high).mean < strength:
            high *= 4
        return float(brentq(lambda t: self._cumulants(t).mean - strength, 0, high, xtol=1e-300, rtol=1e-3))

    def _tails(self, wanted: Ints, tilt: float) -> tuple[Floats, Floats]:
        """Find these tails' logs, and how much of the tilted distribution each rests on."""
        with ops.importing():
            from scipy import fft

        log_scale, mean, variance = self._cumulants(tilt)
        reach = math.ceil(_half_width(self._largest, self._weights, variance))
        length = fft.next_fast_len(2 * reach + 2, real=True)
        spectrum = np.ones(1)
        for weight, repeats in self._repeats:
            chances, _ = self._gene_chances(tilt * weight)
            one = fft.rfft(np.bincount(self._atoms * weight % length, chances, length))
            spectrum = spectrum * _power(one if tilt else one.real, repeats)
        chances = fft.irfft(spectrum, length)

        first = int(wanted[0])
        last = max(first, min(self._end, round(mean) + reach))
        upper = chances.take(np.arange(first, last + 1), mode="wrap")
        if tilt:
            upper *= np.exp(-tilt * np.arange(len(upper)))
        tails = np.append(np.cumsum(upper[::-1])[::-1], 0)[np.minimum(wanted - first, len(upper))]
        logs = np.log(np.maximum(tails, 1e-300))
        shares = np.where(tails > 1e-200, np.exp(np.minimum(logs + tilt * (wanted - first), 0)), 0)
        return logs + log_scale + tilt * (self._end - first), shares


def _power(base: NDArray[Any], exponent: int) -> NDArray[Any]:
    """By squaring, which is many times quicker than NumPy's power. What would underflow is dropped first."""
    if exponent == 1:
        return base
    half = _power(base, exponent // 2)
    if exponent > 8:
        half = np.where(np.abs(half) > 1e-20, half, 0)
    return np.asarray(half * half * base if exponent % 2 else half * half)
