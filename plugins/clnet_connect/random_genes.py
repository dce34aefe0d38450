"""The first half of the reference null: how far a set's total is from that of random genes.

The genes are drawn without replacement and keep the query's own weights and signs, so a profile in which
most genes rise does not favour a query in which most genes rise.
"""

import numpy as np

from clnet_connect.backend import Floats, Ints
from clnet_connect.query import Query

_FLAT = 1e-8  # a variance below this share of the largest term's square is rounding
_LEAST_JUMP = 1e-3


class RandomGenes:
    """The moments of one random gene's term in each set, from the sets' ``Ranks.powers``."""

    def __init__(self, powers: Ints, genes: int) -> None:
        mean, second, third, fourth = powers[:, 1:].T / (genes * 2.0**31)
        variance, unit = second - mean**2, np.ldexp(1.0, 31 - powers[:, 0].astype(np.int32))
        self.flat = variance < _FLAT
        variance[self.flat] = np.inf
        fourth -= mean * (4 * third - mean * (6 * second - 3 * mean**2))
        third -= mean * (3 * second - 2 * mean**2)
        self._genes, self._mean, self._deviation = genes, mean * unit, np.sqrt(variance) * unit
        self._skew = third / variance / np.sqrt(variance)
        self._kurtosis = np.maximum(fourth / variance**2 - 3, 0)

    def deviation(self, query: Query) -> Floats:
        """The standard deviation of a random total, in each set."""
        return np.where(self.flat, 0, self._deviation) * self._length(query)

    def z(self, query: Query, strengths: Ints) -> Floats:
        """Give each set's total the normal deviate that has its tail. That is 0 in a flat set."""
        weights = query.weights.astype(np.float64)
        z = strengths - self._mean * weights.sum()
        z /= self._deviation * (self._length(query) or np.inf)
        skew = self._skew * (np.sum(weights**3) / query.sum_of_squares**1.5)
        jump = self._kurtosis * (np.sum(weights**4) / query.sum_of_squares**2)
        return _normal_deviate(z, skew, np.sqrt(jump, out=jump))

    def _length(self, query: Query) -> float:
        centred = query.sum_of_squares - float(query.weights.sum()) ** 2 / self._genes
        return float(np.sqrt(max(centred, 0) * self._genes / max(self._genes - 1, 1)))


def _normal_deviate(z: Floats, skew: Floats, jump: Floats) -> Floats:
    """Shrink z as far as its heavy tail calls for. ``jump``, the root of its kurtosis, is overwritten.

    A profile that is mostly 0, or has a few huge values, moves a total in rare jumps. So the total is taken
    for a difference of two Poisson counts, with its skew and kurtosis, and the answer is the root of twice
    that distribution's rate function. Without skew or kurtosis it is z itself.
    """
    jump.clip(_LEAST_JUMP, out=jump)
    lean: Floats | float = 0.0  # the rate of the jumps towards z less that of the others, over their sum
    if skew.any():
        np.maximum(jump, np.abs(skew), out=jump)
        lean = np.maximum(skew * np.sign(z), 0) / jump
    net = np.abs(z) * jump + lean
    gross = np.sqrt(net * net + (1 - lean * lean))
    rate = np.log((net + gross) / (1 + lean)) * net - gross + 1
    return np.asarray(np.copysign(np.sqrt(rate.clip(0, out=rate) * 2) / jump, z))
