"""Values together with their design, and the choice of the replicates that give a contrast its variance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clnet_activity.groups.linear_model import Design, Fit, Prior, Tests, moderated_tests
from clnet_activity.groups.study import Contrast
from clnet_activity.signature import Floats

_MORE_VARIED = 1.2  # the mean ratio of two groups' own variances to those of all groups


@dataclass(frozen=True)
class Model:
    """The ``values`` of a design's units, by features. ``fit_prior`` takes variances and their freedom."""

    values: Floats
    design: Design
    fit_prior: Callable[[Floats, int], Prior]

    @cached_property
    def fit(self) -> Fit:
        return self.design.fit(self.values)

    @cached_property
    def prior(self) -> Prior:
        return self.fit_prior(self.fit.variances, self.design.df)

    def tests(self, contrast: Contrast) -> Tests:
        weights = self.design.weights(contrast.group, contrast.others)
        return moderated_tests(self.design, self.fit, self.prior if contrast.tested else None, weights)

    def for_contrast(self, contrast: Contrast) -> "Model":
        """Return this model, or that of the contrast's own groups if they vary more than the others.

        Tumours vary more than normal tissue, whose variance would make two sets of tumours seem to differ.
        """
        units = np.flatnonzero(np.isin(self.design.groups, [contrast.group, *contrast.others]))
        varies = self.fit.variances > 0
        if len(units) == len(self.values) or not (contrast.tested and varies.any()):
            return self
        design = self.design.among(units)
        if not design.df or (design.component[contrast.others] != design.component[contrast.group]).any():
            return self
        own = replace(self, values=self.values[units], design=design)
        return own if (own.fit.variances[varies] / self.fit.variances[varies]).mean() > _MORE_VARIED else self
