"""The null model: the MI of independent genes, and the p-value of any MI."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clnet import ops
from clnet_aracne.backend import Backend

SMALLEST_P = float(np.finfo(np.float64).tiny)
UNREACHABLE = 2**31 - 1  # no MI is this large
_ROWS, _COLUMNS = 400, 2500  # a million pairs
_TAIL = 0.001


class Null:
    """P-values from null draws: counted down to 0.001, and from a fitted exponential tail below that."""

    def __init__(self, draws: NDArray[np.int32]) -> None:
        self._draws = np.sort(draws)
        largest = self._draws[: -len(draws) // 100 - 1 : -1].astype(np.float64)
        log_share = np.log(np.arange(1, len(largest) + 1) / len(draws))
        spread = largest - largest.mean()
        self._slope = float((spread * log_share).sum() / (spread * spread).sum()) if spread.any() else 0.0
        self._intercept = float(log_share.mean() - self._slope * largest.mean())
        self._thresholds: dict[float, int] = {}

    def pvalue(self, mi: ArrayLike) -> NDArray[np.float64]:
        """The chance that independent genes reach this MI. It never rises as MI grows."""
        values = np.minimum(mi, UNREACHABLE).astype(np.int32)
        draws = len(self._draws)
        reached = draws - np.searchsorted(self._draws, values)
        counted = (reached + 1) / (draws + 1)
        if not self._slope:
            return np.asarray(counted)
        fitted = np.exp(np.minimum(self._slope * values + self._intercept, np.log(_TAIL)))
        # With few samples MI takes few values, and the line can pass far below what was plainly counted.
        certain = (reached - 3 * np.sqrt(reached)) / draws
        return np.where(counted >= _TAIL, counted, np.maximum(np.maximum(fitted, certain), SMALLEST_P))

    def threshold(self, pvalue: float) -> int:
        """The least MI whose p-value is at most this."""
        if pvalue not in self._thresholds:
            found = bisect_left(range(UNREACHABLE), True, key=lambda mi: bool(self.pvalue(mi) <= pvalue))
            self._thresholds[pvalue] = found
        return self._thresholds[pvalue]


class NullSampler:
    """Puts random permutations through the same back end, and the same resample, as the data.

    The permutations do not depend on the run's seed: a threshold belongs to the estimator and the resample.
    """

    def __init__(self, samples: int, make_backend: Callable[[NDArray[np.uint32], int], Backend]) -> None:
        def permutations(first: int) -> NDArray[np.uint32]:
            names = [f"null:{gene}" for gene in range(first, first + 100)]
            return np.argsort(ops.random_keys(0, names, samples)).astype(np.uint32)

        order = np.concatenate(list(ops.thread_map(permutations, range(0, _ROWS + _COLUMNS, 100))))
        self._backend = make_backend(order, _ROWS)
        self._without_repeats: dict[int, Null] = {}

    def null_for(self, copies: NDArray[np.intp]) -> Null:
        if copies.max() > 1:  # repeats look like dependence, by an amount that each bootstrap has of its own
            return self._draw(copies)
        drawn = int(copies.sum())
        if drawn not in self._without_repeats:
            self._without_repeats[drawn] = self._draw((np.arange(len(copies)) < drawn).astype(np.intp))
        return self._without_repeats[drawn]

    def _draw(self, copies: NDArray[np.intp]) -> Null:
        self._backend.rank(copies)
        self._backend.estimate()
        blocks = [mi[:, max(0, _ROWS - first) :].ravel() for first, mi in self._backend.tiles("mi")]
        return Null(np.concatenate(blocks))
