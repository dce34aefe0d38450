"""From draws of a null model to p-values, and from those to q-values."""

from bisect import bisect_left
from typing import Final

import numpy as np
from numpy.typing import ArrayLike, NDArray

_TAIL = 0.001


class Null:
    """P-values from null draws: counted down to 0.001, and from a fitted exponential tail below that.

    None is below ``SMALLEST_P``. ``UNREACHABLE`` is the threshold of a p-value that no statistic has.

    Parameters
    ----------
    draws
        Of a statistic that is a whole number, and extreme when large. The tail is fitted to the largest
        hundredth, so give at least 10,000.
    """

    SMALLEST_P: Final = float(np.finfo(np.float64).tiny)
    UNREACHABLE: Final = 2**31 - 1

    def __init__(self, draws: NDArray[np.int32]) -> None:
        self._draws = np.sort(draws)
        largest = self._draws[: -len(draws) // 100 - 1 : -1].astype(np.float64)
        log_share = np.log(np.arange(1, len(largest) + 1) / len(draws))
        spread = largest - largest.mean()
        self._slope = float((spread * log_share).sum() / (spread * spread).sum()) if spread.any() else 0.0
        self._intercept = float(log_share.mean() - self._slope * largest.mean())
        self._thresholds: dict[float, int] = {}  # one takes half a millisecond, and every resample asks

    def pvalue(self, statistic: ArrayLike) -> NDArray[np.float64]:
        """Return the chance that the null reaches each value. It never rises as the statistic grows.

        Parameters
        ----------
        statistic
            One value or an array.
        """
        values = np.minimum(statistic, self.UNREACHABLE).astype(np.int32)
        draws = len(self._draws)
        reached = draws - np.searchsorted(self._draws, values)
        counted = (reached + 1) / (draws + 1)
        if not self._slope:
            return np.asarray(counted)
        fitted = np.exp(np.minimum(self._slope * values + self._intercept, np.log(_TAIL)))
        # Where the statistic takes few values, the line can pass far below what was plainly counted.
        certain = (reached - 3 * np.sqrt(reached)) / draws
        return np.where(counted >= _TAIL, counted, np.maximum(np.maximum(fitted, certain), self.SMALLEST_P))

    def threshold(self, pvalue: float) -> int:
        """Return the least statistic that is significant, or else ``UNREACHABLE``.

        Parameters
        ----------
        pvalue
            The largest p-value that counts as significant.
        """
        if pvalue not in self._thresholds:
            found = bisect_left(range(self.UNREACHABLE), True, key=lambda x: bool(self.pvalue(x) <= pvalue))
            self._thresholds[pvalue] = found
        return self._thresholds[pvalue]


def qvalues(
    pvalues: NDArray[np.float64], counts: NDArray[np.int64] | None = None, tests: int | None = None
) -> NDArray[np.float64]:
    """Return Benjamini and Hochberg's q-values.

    Parameters
    ----------
    pvalues, counts
        The p-values, and how many tests have each. The default is one.
    tests
        The number of all tests, if those with p above some bound were left out. The q-values up to that bound
        are still exact.
    """
    rising = np.argsort(pvalues)
    q = np.empty(len(pvalues))
    ranks = np.arange(1, len(q) + 1) if counts is None else np.cumsum(counts[rising])
    ratios = pvalues[rising] * (tests or ranks[-1:]) / ranks
    q[rising] = np.minimum.accumulate(ratios[::-1])[::-1]
    return np.minimum(q, 1)
