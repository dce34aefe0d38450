"""A test of whether a regulator and a target depend on each other at all, whatever the other regulators do.

Trees and regression judge a regulator beside the others. So they also credit one that is independent of the
target, if it helps to correct a third gene that both affect. This test keeps such a pair out of the network.

It is Neyman's smooth test with two terms (Kallenberg and Ledwina 1999): the target's ranks are correlated
with the regulator's ranks and with their squares, which shows a trend or a U. Samples are ranked only within
their stratum of batch and depth, and ties are broken at random, so the null is the same for any pair.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet_forest.products import Rows
from clnet_forest.vectors import ONE, standardised, whole_vectors


def grouped_by_stratum(order: NDArray[Any], strata: NDArray[np.intp]) -> NDArray[Any]:
    """Return each row's samples with one stratum after another, and in their order within each."""
    if not strata.any():
        return order
    narrow = strata.astype(np.min_scalar_type(strata.max()))  # which NumPy sorts in linear time
    return np.take_along_axis(order, np.argsort(narrow[order], axis=1, kind="stable"), axis=1)


class DependenceTest:
    """The test for samples in these ``strata``, which are numbered from 0 and have at least 3 each."""

    def __init__(self, strata: NDArray[np.intp]) -> None:
        sizes = np.bincount(strata)
        self._strata = strata
        terms = []
        for size in sizes:
            ranks = np.arange(1.0 - size, size, 2)
            terms.append(standardised(np.stack([ranks, ranks**2])) * np.sqrt(size))
        self._trend, self._curve = whole_vectors(np.hstack(terms))
        self._lengths = [
            float(np.square(each, dtype=np.float64).sum()) for each in (self._trend, self._curve)
        ]
        # Between independent genes, this is 1 over the variance of either correlation.
        self._freedom = len(strata) ** 2 / (sizes**2 / (sizes - 1)).sum()

    def terms(self, order: NDArray[np.uint32], curves: bool) -> list[NDArray[np.int16]]:
        """Return the trend of genes with this ``sorted_order``, and for regulators their ``curves`` too."""
        order = grouped_by_stratum(order, self._strata)
        found = []
        for term in [self._trend, self._curve] if curves else [self._trend]:
            found.append(np.empty(order.shape, np.int16))
            np.put_along_axis(found[-1], order, term, axis=1)
        return found

    def explained(self, trends: Rows, curves: Rows) -> NDArray[np.float32]:
        """Return R squared, from the products of targets' trends with regulators' trends and curves."""
        of_trend, of_curve = (length / ONE for length in self._lengths)  # both are 1, but for rounding
        trend, curve = trends.astype(np.float32) / (ONE * of_trend), curves.astype(np.float32) / ONE
        return np.asarray(np.square(trend) + np.square(curve) / (of_trend * of_curve))

    def pvalues(self, explained: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return the chance that independent genes reach each R squared."""
        return np.asarray(np.maximum(1 - explained.astype(np.float64), 0) ** (self._freedom / 2 - 1))

    def threshold(self, pvalue: float) -> float:
        """Return the R squared that has this p-value."""
        return float(1 - pvalue ** (1 / (self._freedom / 2 - 1)))
