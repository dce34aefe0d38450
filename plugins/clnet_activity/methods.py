"""The three ways to score a regulon. Each is a weighted sum over its targets, which the back ends take.

aREA ranks a sample's K genes, with average ranks for ties, and takes u = rank / (K + 1). A gene's two-tailed
score z2 is the normal quantile of u. With a = 2 |u - 1/2|, its one-tailed score z1 is that of a + (1 - max a)
/ 2. Over a regulator's targets, with w an edge's weight over the largest::

    D = sum(w * mode * z2) / sum(w)
    U = sum(w * (1 - |mode|) * z1) / sum(w)
    score = sign(D) * (|D| + max(U, 0)) * sqrt(sum(w^2))

For a small network R's viper takes max a over all samples, which differs only if a sample has ties at both
extremes.

ULM fits a sample's signature over the K genes by a line in mode * w, which is 0 for other genes. Residuals of
counts enter as their normal quantiles. It skips the ranks: activity_ulm.cl rounds each signature to 23 bits,
and the host makes t values of the exact sums.

AUCell, with n = ceil(0.05 K) and ranks from the top, is the sum of max(n - rank, 0) over the targets, divided
by the most that so many genes can give. So it is the same sum as aREA's, with another table.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_activity.backend import SCORE_BITS, WEIGHT_BITS, Weights, quantiles
from clnet_activity.regulons import Method, Regulons
from clnet_activity.signature import Floats

_TOP_SHARE = 0.05  # of the ranking, under AUCell's curve
_LEAST_UNEXPLAINED = 1e-12  # a share of the variance, so that a perfect fit has a finite t


def weights_of(regulons: Regulons, method: Method) -> Weights:
    """Return the weights whose sums are the method's scores. Those of ULM still go through ``t_values``."""
    genes, nothing = len(regulons.rows), np.zeros(len(regulons.targets))
    if method == "area":
        # With these weights, the sums over a regulator's targets are already normalised enrichment scores.
        w = regulons.weight / regulons.over_each(np.maximum, regulons.weight)
        w *= np.sqrt(regulons.over_each(np.add, w * w)) / regulons.over_each(np.add, w)
        both, table = (w * regulons.mode, w * (1 - np.abs(regulons.mode))), quantiles(genes)
    elif method == "ulm":
        both, table = (regulons.directions(), nothing), None
    else:
        weight, table = _recovery(regulons)
        both = weight, nothing
    values = np.rint(np.stack(both, axis=1) * 2**WEIGHT_BITS)
    starts, targets, values = (each.astype(np.int32) for each in (regulons.starts, regulons.targets, values))
    return Weights(genes, starts, targets, values, table)


def _recovery(regulons: Regulons) -> tuple[Floats, NDArray[np.int32]]:
    """Return AUCell's weight for each edge, and its table of what a target adds to the area at each rank."""
    genes, sizes = len(regulons.rows), np.diff(regulons.starts)
    top = max(math.ceil(_TOP_SHARE * genes), 2)
    from_the_top = genes + 1 - np.arange(2 * genes + 2) / 2
    table = np.rint(np.maximum(1 - from_the_top / top, 0) * 2**SCORE_BITS).astype(np.int32)
    fitting = np.minimum(sizes, top)
    largest_areas = fitting - fitting * (fitting + 1) / (2 * top)
    return np.repeat(1 / largest_areas, sizes), table


def t_values(sums: Floats, moments: NDArray[np.int64], weights: Weights) -> Floats:
    """Turn ULM's ``sums``, in place, into the t values of the slopes of the signatures on the weights.

    ``moments`` has the sum and the sum of squares of each sample's whole signature. Where the weights or the
    signature are the same for all genes, there is no slope, and the score is 0.
    """
    genes, w = weights.genes, weights.values[:, 0].astype(np.int64)
    of_weights = np.add.reduceat(np.stack([w, w * w]), weights.starts[:-1], axis=1)
    weight_sums, weight_factors = _standardising(of_weights, genes, WEIGHT_BITS)
    sample_sums, sample_factors = _standardising(moments.T, genes, SCORE_BITS)

    def convert(rows: slice) -> None:
        r = sums[rows]
        factor = weight_sums[rows, None] * (sample_sums / genes)  # one array serves every step
        r -= factor
        r *= np.multiply(weight_factors[rows, None], sample_factors, out=factor)
        np.square(r, out=factor)
        np.maximum(np.subtract(1, factor, out=factor), _LEAST_UNEXPLAINED, out=factor)
        r *= np.sqrt(np.divide(max(genes - 2, 0), factor, out=factor), out=factor)
        r += 0  # so that -0 is written as 0

    ops.for_each(convert, ops.row_blocks(*sums.shape))
    return sums


def _standardising(moments: NDArray[np.int64], count: int, bits: int) -> tuple[Floats, Floats]:
    """Return the sums of some rows of fixed-point numbers, and 1 / their lengths about their means, or 0."""
    sums, squares = moments
    spreads = (count * squares.astype(object) - sums.astype(object) ** 2).astype(np.float64)  # exactly
    return sums / 2**bits, np.where(spreads > 0, 2**bits * np.sqrt(count / np.maximum(spreads, 1)), 0)


def regulator_names(networks: Sequence[Regulons]) -> list[str]:
    """Return the regulators of any of the networks, in the order of the tables."""
    return sorted({name for network in networks for name in network.regulators})


class Combination:
    """Averages several networks' scores, each weighted by its own size (metaVIPER; Ding et al. 2018)."""

    def __init__(self, networks: Sequence[Regulons], names: list[str]) -> None:
        self._count, self._rows = len(names), [network.numbers_in(names) for network in networks]

    def __call__(self, scores: list[Floats]) -> Floats:
        """Return a row for each of the names, from each network's regulators by samples."""
        if len(scores) == 1 and len(scores[0]) == self._count:
            return scores[0]
        weighted, weights = np.zeros((2, self._count, scores[0].shape[1]))
        for rows, score in zip(self._rows, scores, strict=True):
            weighted[rows] += score * np.abs(score)
            weights[rows] += np.abs(score)
        return np.asarray(weighted / np.where(weights > 0, weights, 1))
