"""Moderated t tests in a linear model of groups and blocks (limma; Smyth 2004).

Values are units by features. A unit is a sample or a pool, and a feature is a gene or a regulator. No step
goes through BLAS's products, whose last bits depend on its threads.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_activity.signature import Floats

_LEAST_VARIANCE = 1e-5  # a share of the median one
_LEAST_FOR_A_TREND, _KNOTS = 30, 4  # features; and the trend's degrees of freedom
_SMALLEST_P = 1e-300
_FEATURES_AT_ONCE = 16  # at least


class Fit(NamedTuple):
    """Each group's effect on each feature, up to a constant, and each feature's residual variance."""

    effects: Floats
    variances: Floats


class Design:
    """A model with a term for each group, and one for each block. Both are given by unit, as numbers from 0.

    Groups can be compared only if they have the same ``component``: if they share a block, or are linked
    through groups that do.
    """

    def __init__(self, groups: NDArray[np.intp], blocks: NDArray[np.intp], group_count: int) -> None:
        self.groups, self.blocks = groups, np.unique(blocks, return_inverse=True)[1]
        self.sizes = np.bincount(groups, minlength=group_count)
        self._in_group = membership(groups, group_count)
        self._in_block = membership(self.blocks, int(self.blocks.max()) + 1)
        self._block_sizes = np.bincount(self.blocks)[:, None]
        counts = self._in_block @ self._in_group.T
        self._shares = counts.multiply(1 / self._block_sizes).tocsr()  # of each block's units, by group
        overlap = (counts.T @ self._shares).toarray()
        self.component = _components(overlap > 0)
        # Adding the components makes the matrix invertible, and changes no comparison within one.
        self._inverse = np.linalg.inv(
            np.diag(self.sizes) - overlap + (self.component[:, None] == self.component)
        )
        self.df = len(groups) - len(self._block_sizes) - group_count + len(set(self.component.tolist()))

    def fit(self, values: NDArray[Any]) -> Fit:
        """Fit each feature by least squares."""
        effects, variances = np.empty((len(self.sizes), values.shape[1])), np.empty(values.shape[1])

        def fit_some(features: slice) -> None:
            residuals = self.centred(values[:, features])
            effects[:, features] = own = np.einsum("gh,hf->gf", self._inverse, self._in_group @ residuals)
            residuals -= own[self.groups]
            residuals += (self._shares @ own)[self.blocks]
            variances[features] = np.einsum("uf,uf->f", residuals, residuals) / max(self.df, 1)

        at_once = max(ops.row_blocks(*values.shape[::-1])[0].stop, _FEATURES_AT_ONCE)
        ops.for_each(fit_some, ops.slices(values.shape[1], at_once))
        return Fit(effects, variances)

    def centred(self, values: NDArray[Any]) -> Floats:
        """Return the values less their block's mean."""
        centred = np.array(values, np.float64, order="C")
        centred -= (self._in_block @ centred / self._block_sizes)[self.blocks]
        return centred

    def block_effects(self, values: NDArray[Any], group_effects: Floats) -> Floats:
        """Return what each block adds to each feature, about the mean over its component's units."""
        effects = self._in_block @ values / self._block_sizes - self._shares @ group_effects
        of_block = np.empty(len(effects), np.intp)
        of_block[self.blocks] = self.component[self.groups]
        for component in np.unique(of_block):
            own = of_block == component
            effects[own] -= np.average(effects[own], axis=0, weights=self._block_sizes[own, 0])
        return np.asarray(effects)

    def weights(self, group: int, others: NDArray[np.intp]) -> Floats:
        """Return the contrast of a group with the mean of some others, each of which counts by its size."""
        weights = np.zeros(len(self.sizes))
        weights[others] = -self.sizes[others] / self.sizes[others].sum()
        weights[group] = 1
        return weights

    def unscaled_variance(self, weights: Floats) -> float:
        """Return the variance of a contrast of a feature whose residual variance is 1."""
        return float(np.einsum("g,gh,h", weights, self._inverse, weights))


@dataclass(frozen=True)
class Prior:
    """What the features' variances have in common: the usual ones, and their degrees of freedom."""

    variances: Floats
    df: float

    @staticmethod
    def of(variances: Floats, df: int, levels: Floats | None = None) -> "Prior":
        """Fit a scaled F distribution to variances of ``df`` degrees of freedom, by their logs' moments.

        With ``levels``, the scale is a smooth function of those (limma-trend; Law et al. 2014).
        """
        from scipy.special import digamma, polygamma

        floored = np.maximum(variances, _LEAST_VARIANCE * (np.median(variances) or 1))
        if len(floored) == 1:
            return Prior(floored, 0)
        logs = np.log(floored) - digamma(df / 2) + np.log(df / 2)
        has_trend = levels is not None and len(np.unique(levels)) >= _LEAST_FOR_A_TREND
        basis = _natural_spline(levels) if levels is not None and has_trend else np.ones((len(logs), 1))
        coefficients, _, rank, _ = np.linalg.lstsq(basis, logs)
        usual = (basis * coefficients).sum(axis=1)
        excess = np.square(logs - usual).sum() / (len(logs) - rank) - float(polygamma(1, df / 2))
        if excess <= 0:  # they differ no more than by chance
            return Prior(np.exp(usual) if has_trend else np.full(len(logs), floored.mean()), np.inf)
        half = _inverse_trigamma(excess)
        return Prior(np.exp(usual + digamma(half) - np.log(half)), 2 * half)

    @staticmethod
    def of_regulators(variances: Floats, df: int) -> "Prior":
        """Return that prior, but let it weigh no more than a regulator's own variance.

        Regulators follow a few shared factors, so among few samples their variances can all be too small at
        once. That they agree is then no evidence, and at its full weight it doubles the false findings.
        """
        prior = Prior.of(variances, df)
        return Prior(prior.variances, min(prior.df, df))

    def shrink(self, variances: Floats, df: int) -> Floats:
        """Return the moderated variances."""
        own_share = df / (df + self.df)
        return np.maximum(own_share * variances + (1 - own_share) * self.variances, np.finfo(float).tiny)


class Tests(NamedTuple):
    """One contrast of each feature. ``z`` is the normal quantile of the two-sided p-value, with its sign."""

    difference: Floats
    t: Floats
    z: Floats
    pvalue: Floats
    qvalue: Floats


def moderated_tests(design: Design, fit: Fit, prior: Prior | None, weights: Floats) -> Tests:
    """Test a contrast. Without a prior only the differences are given, and the rest is NaN."""
    from scipy.special import ndtri, stdtr

    difference = np.einsum("g,gf->f", weights, fit.effects)
    if prior is None:
        return Tests(difference, *np.full((4, len(difference)), np.nan))
    t = difference / np.sqrt(prior.shrink(fit.variances, design.df) * design.unscaled_variance(weights))
    df = min(design.df + prior.df, design.df * len(t))
    p = np.maximum(2 * stdtr(df, -np.abs(t)), _SMALLEST_P)
    # Beyond the smallest p-value, Wallace's (1959) approximation still orders the features.
    beyond = np.maximum(np.sqrt(df * np.log1p(t * t / df)) * (8 * df + 1) / (8 * df + 3), -ndtri(p / 2))
    z = np.sign(t) * np.where(p > _SMALLEST_P, 0 - ndtri(p / 2), beyond)
    return Tests(difference, t, z, p, ops.qvalues(p))


def membership(labels: NDArray[np.intp], count: int) -> Any:
    """Return a sparse matrix of labels by items, with a 1 for each item's label, unless that is -1."""
    from scipy.sparse import csr_array

    items = np.flatnonzero(labels >= 0)
    return csr_array((np.ones(len(items)), (labels[items], items)), (count, len(labels)))


def _components(is_linked: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Give each node of a graph the lowest number of the nodes that it can reach."""
    lowest = np.arange(len(is_linked))
    while ((reached := np.where(is_linked, lowest, lowest[:, None]).min(axis=1)) < lowest).any():
        lowest = np.minimum(reached, lowest)
    return lowest


def _natural_spline(x: Floats) -> Floats:
    """Return a basis of the natural cubic splines whose knots are evenly spaced quantiles of x."""
    x = (x - x.mean()) / x.std()
    knots = np.unique(np.quantile(x, np.linspace(0, 1, _KNOTS)))
    cubes = np.maximum(x[:, None] - knots[:-1], 0) ** 3 / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, cubes[:, :-1] - cubes[:, -1:]])


def _inverse_trigamma(value: float) -> float:
    """Solve trigamma(x) = value, by Newton's method on its reciprocal, which is nearly straight."""
    from scipy.special import polygamma

    x = 0.5 + 1 / value
    for _ in range(100):
        trigamma = float(polygamma(1, x))
        step = trigamma * (1 - trigamma / value) / float(polygamma(2, x))
        x += step
        if -step < 1e-10 * x:
            break
    return x
