"""How much of the factors' gain the samples' depths would give by themselves.

One factor fits genes that are proportional to depth. Those that follow it along some other curve, as the logs
of counts do, need more factors, and those do predict held-out values.

The share is measured among 200 samples or more, whose totals span a factor of 1.5. However high it is, the
recommended rank stands, since cell types that differ greatly in depth look the same.
"""

import numpy as np

from clnet_nmf.arrays import Values
from clnet_nmf.preparation import Prepared
from clnet_nmf.validation.balancing import FEW_SAMPLES
from clnet_nmf.validation.scoring import orthonormal
from clnet_nmf.validation.slabs import gene_sums, sample_sums

_KNOTS = 8
_LEAST_RANGE = 1.5  # from the 10th to the 90th percentile; a narrower one is what the factors themselves make


def depth_share(values: Values, balanced: Prepared, error: float) -> float | None:
    """Return the share of the gain, 1 - ``error``, that a curve in depth for each gene gives too.

    Return None if nothing is gained, or the samples are too few or too alike in depth to tell.
    """
    genes, samples = values.shape
    depths = sample_sums(values, np.ones(genes))
    shallow, deep = np.percentile(depths, [10, 90])
    if error >= 1 or samples < FEW_SAMPLES or deep < _LEAST_RANGE * shallow:
        return None
    places = np.argsort(np.argsort(depths, kind="stable")) * (_KNOTS - 1) / (samples - 1)
    splines = np.maximum(1 - np.abs(places[:, None] - np.arange(_KNOTS)), 0)
    splines *= sample_sums(balanced.values, np.ones(genes))[:, None]
    first, *others = np.linalg.svdvals(gene_sums(balanced.values, orthonormal(splines).T)) ** 2
    gain = sum(others) / (balanced.squares - first)
    by_chance = error * ((_KNOTS - 1) / samples + 1 / genes)  # the curves and the depths also fit noise
    return float(np.clip((gain - by_chance) / (1 - error), 0, 1))
