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
_ROUNDING = 1e-12


class Fit(NamedTuple):
    """Each group's effect on each feature, up to a constant, and each feature's residual variance."""

    effects: Floats
    variances: Floats


class Design:
    """A model with a term for each group and each block, which are given by unit as numbers from 0.

    ``covariates`` is any more terms, as a sparse matrix of units by terms. Groups can be compared only if
    they have the same ``component``, which means that no other terms can stand in for their difference.
    ``replicates`` counts each group's units that share a block with another group, since the others say
    nothing of a difference.
    """

    def __init__(
        self, groups: NDArray[np.intp], blocks: NDArray[np.intp], group_count: int, covariates: Any = None
    ) -> None:
        with ops.importing():
            from scipy.sparse import csr_array, vstack

        self.groups, self.blocks = groups, np.unique(blocks, return_inverse=True)[1]
        self.sizes, self.covariates = np.bincount(groups, minlength=group_count), covariates
        in_group = membership(groups, group_count)
        self._terms = in_group if covariates is None else csr_array(vstack([in_group, covariates.T]))
        self._in_block = membership(self.blocks, int(self.blocks.max()) + 1)
        self._block_sizes = np.bincount(self.blocks)[:, None]
        is_mixed = np.diff((self._in_block @ in_group.T).indptr) > 1
        self.replicates = np.bincount(groups[is_mixed[self.blocks]], minlength=group_count)

        sums = self._in_block @ self._terms.T
        self._block_means = sums.multiply(1 / self._block_sizes).tocsr()
        spreads, axes = np.linalg.eigh((self._terms @ self._terms.T - sums.T @ self._block_means).toarray())
        is_seen = spreads > _ROUNDING * len(groups)
        self._inverse = np.einsum("ga,ha->gh", axes[:, is_seen] / spreads[is_seen], axes[:, is_seen])
        self.df = len(groups) - len(self._block_sizes) - int(is_seen.sum())
        unseen = axes[:group_count, ~is_seen]
        self.component = np.array(
            [(np.square(unseen - own).sum(axis=1) < _ROUNDING).argmax() for own in unseen]
        )

    def among(self, units: NDArray[np.intp], groups: NDArray[np.intp] | None = None) -> "Design":
        """Return the design of some of the units, in their own ``groups`` or in others."""
        covariates = None if self.covariates is None else self.covariates[units]
        groups = self.groups[units] if groups is None else groups
        return Design(groups, self.blocks[units], len(self.sizes), covariates)

    def sides(self, group: int, others: NDArray[np.intp]) -> NDArray[np.intp]:
        """Mark the group's units 0 and the others' 1, in the blocks that have both. The rest get -1."""
        in_group, in_others = self.groups == group, np.isin(self.groups, others)
        shared = np.intersect1d(self.blocks[in_group], self.blocks[in_others])
        return np.where((in_group | in_others) & np.isin(self.blocks, shared), in_others, -1)

    def fit(self, values: NDArray[Any]) -> Fit:
        """Fit each feature by least squares."""
        effects, variances = np.empty((len(self.sizes), values.shape[1])), np.empty(values.shape[1])

        def fit_some(features: slice) -> None:
            effects[:, features], residuals = self.split(values[:, features])
            variances[features] = np.einsum("uf,uf->f", residuals, residuals) / max(self.df, 1)

        at_once = max(ops.row_blocks(*values.shape[::-1])[0].stop, _FEATURES_AT_ONCE)
        ops.for_each(fit_some, ops.slices(values.shape[1], at_once))
        return Fit(effects, variances)

    def split(self, values: NDArray[Any]) -> tuple[Floats, Floats]:
        """Return the groups' effects, and the residuals."""
        residuals = np.array(values, np.float64, order="C")
        residuals -= (self._in_block @ residuals / self._block_sizes)[self.blocks]
        effects = np.einsum("gh,hf->gf", self._inverse, self._terms @ residuals)
        residuals -= self._terms.T @ effects
        residuals += (self._block_means @ effects)[self.blocks]
        return effects[: len(self.sizes)], residuals

    def weights(self, group: int, others: NDArray[np.intp]) -> Floats:
        """Return the contrast of a group with the mean of some others, each of which counts by its size."""
        weights = np.zeros(len(self.sizes))
        weights[others] = -self.sizes[others] / self.sizes[others].sum()
        weights[group] = 1
        return weights

    def unscaled_variance(self, weights: Floats) -> float:
        """Return the variance of a contrast of a feature whose residual variance is 1."""
        return float(np.einsum("g,gh,h", weights, self._inverse[: len(weights), : len(weights)], weights))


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
        with ops.importing():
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
    with ops.importing():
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
    with ops.importing():
        from scipy.sparse import csr_array

    items = np.flatnonzero(labels >= 0)
    return csr_array((np.ones(len(items)), (labels[items], items)), (count, len(labels)))


def _natural_spline(x: Floats) -> Floats:
    """Return a basis of the natural cubic splines whose knots are evenly spaced quantiles of x."""
    x = (x - x.mean()) / x.std()
    knots = np.unique(np.quantile(x, np.linspace(0, 1, _KNOTS)))
    cubes = np.maximum(x[:, None] - knots[:-1], 0) ** 3 / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, cubes[:, :-1] - cubes[:, -1:]])


def _inverse_trigamma(value: float) -> float:
    """Solve trigamma(x) = value, by Newton's method on its reciprocal, which is nearly straight."""
    with ops.importing():
        from scipy.special import polygamma

    x = 0.5 + 1 / value
    for _ in range(100):
        trigamma = float(polygamma(1, x))
        step = trigamma * (1 - trigamma / value) / float(polygamma(2, x))
        x += step
        if -step < 1e-10 * x:
            break
    return x
