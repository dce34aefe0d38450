"""Guarding the tests of cells whose groups differ in depth.

A cell's score is made of residuals, whose mean follows depth a little where a gene is on in some cells and
off in others. Thousands of cells make that significant. The mean of a count over its size factor does not
follow depth, so a regulator must differ by its targets' scaled counts too. Without counts there is no such
second test, and the scores follow depth more.
"""

from functools import cached_property
from typing import Any

import numpy as np

from clnet import Expression, ops
from clnet_activity.groups.linear_model import Fit, Prior, Tests, moderated_tests
from clnet_activity.groups.model import Model
from clnet_activity.groups.study import Contrast, Study
from clnet_activity.regulons import Regulons

MOST_WITHOUT_COUNTS = 1.25  # a ratio of the depths
_UNEQUAL = 0.05  # a p-value of the depths
_UNITS_AT_ONCE = 256


class DepthCheck:
    """Weakens the tests of the regulators, which are ``names``, where depth could account for them."""

    def __init__(
        self, expression: Expression, study: Study, networks: list[Regulons], names: list[str]
    ) -> None:
        factors = expression.size_factors
        assert factors is not None
        self._data, self._networks, self._names = expression.matrix, networks, names
        self._design, self._members = study.design, study.members
        self._factors = np.maximum(factors, factors[factors > 0].min())
        depths = self._members @ self._factors / self._members.sum(axis=1)
        self._depths = Model(np.log(depths)[:, None], study.design, Prior.of)

    def ratio(self, contrast: Contrast) -> float:
        """Return how many times as deep the deeper side is, or 1 if that may be chance."""
        tests = self._depths.tests(contrast)
        return float(np.exp(abs(tests.difference[0]))) if tests.pvalue[0] < _UNEQUAL else 1

    def weaker(self, tests: Tests, contrast: Contrast) -> Tests:
        """Return each regulator's weaker test. If the two disagree on the sign, its p-value is 1."""
        design, (fit, is_signed) = self._design, self._fit
        weights = design.weights(contrast.group, contrast.others)
        # Counting noise falls with depth, so the variance of all units may understate that of a shallow side.
        noise = 1 / (self._members @ self._factors)
        by_group, shares = np.bincount(design.groups, noise) / design.sizes, weights**2 / design.sizes
        fit = fit._replace(
            variances=fit.variances * max(np.average(by_group, weights=shares) / noise.mean(), 1)
        )
        other = moderated_tests(design, fit, Prior.of_regulators(fit.variances, design.df), weights)
        agrees = np.sign(other.z) == np.sign(tests.z)
        is_weaker = is_signed & (~agrees | (np.abs(other.z) < np.abs(tests.z)))
        pvalue = np.where(is_weaker, np.where(agrees, other.pvalue, 1), tests.pvalue)
        z = np.where(is_weaker, np.where(agrees, other.z, 0), tests.z)
        return tests._replace(z=z, pvalue=pvalue, qvalue=ops.qvalues(pvalue))

    @cached_property
    def _fit(self) -> tuple[Fit, Any]:
        """The model of the weighted sums of the targets' scaled counts, and which regulators have a sign."""
        with ops.importing():
            from scipy.sparse import csc_array, csr_array

        counts = csc_array(self._data.values) if self._data.sparse is None else self._data.sparse
        means = counts.sum(axis=1) / self._factors.sum()
        scales = 1 / np.sqrt(np.where(means > 0, means * (1 + means), 1))
        weights: Any = csr_array((len(means), len(self._names)))
        for network in self._networks:
            genes = network.rows[network.targets]
            edges = genes, network.numbers_in(self._names)[network.owners]
            weights += csr_array((network.directions() * scales[genes], edges), weights.shape)
        by_cell, sums = counts.T, np.empty((self._members.shape[0], len(self._names)))
        totals = self._members.sum(axis=1)[:, None]
        scaling = csr_array(self._members.multiply(1 / self._factors))

        def add(units: slice) -> None:
            sums[units] = (scaling[units] @ by_cell @ weights).toarray() / totals[units]

        ops.for_each(add, ops.slices(len(sums), _UNITS_AT_ONCE), most=16)
        return self._design.fit(sums), abs(weights).sum(axis=0) > 0
