"""How closely each gene follows each factor of ``nmf``.

W alone cannot rank genes: its largest loadings are those of abundant genes in any data, and its largest
ratios those of noisy ones. A correlation has one scale for all genes.
"""

import numpy as np

from clnet import InputError, ops
from clnet_nmf.arrays import Array, Doubles, Moments, Values, is_dense, map_slabs, with_data
from clnet_nmf.markers import comparable
from clnet_nmf.preparation import SLAB_CELLS

LEAST_SAMPLES = 4
_LEAST_TOTAL = 1e-100  # a fainter sample counts as zero, since its squares would underflow


class GeneShares:
    """Each gene's share of each sample's total in V, and the ``moments`` of that over the samples."""

    def __init__(self, values: Values, source: str) -> None:
        samples = values.shape[1]
        if samples < LEAST_SAMPLES:
            raise InputError(
                f"{source}: --gene-sets finds a factor's genes by comparing samples, and needs at least "
                f"{LEAST_SAMPLES} of them, not {samples}. Leave it out, or with --project give it to a run "
                "on the samples that W was fitted to."
            )
        self._values = values
        if is_dense(values):
            totals = values.sum(axis=0, dtype=np.float64)
        else:
            totals = np.concatenate(list(map_slabs(values, lambda _, slab: slab.astype(float).sum(axis=0))))
        self._to_share = 1 / np.where(totals > _LEAST_TOTAL, totals, np.inf)[:, None]
        mean, mean_square = (self._times(self._to_share**power, power)[:, 0] / samples for power in (1, 2))
        self.moments = Moments.of(mean, mean_square, samples)

    def correlations(self, w: Array, h: Array) -> Doubles:
        """Correlate each gene's share with each factor's, in genes by factors. A constant one has 0."""
        _, amounts = comparable(w, h, "scaled")
        totals = amounts.sum(axis=1, keepdims=True)
        shares = amounts / np.where(totals > 0, totals, 1)
        factors = Moments.of(shares.mean(axis=0), np.square(shares).mean(axis=0), len(shares))
        covariances = self._times((shares - factors.mean) * self._to_share) / len(shares)
        scales = np.sqrt(np.outer(self.moments.variance, factors.variance))
        return np.asarray(covariances / np.where(scales > 0, scales, np.inf))

    def _times(self, by_sample: Doubles, power: int = 1) -> Doubles:
        """Return V, with each value to this ``power``, times a matrix with a row for each sample."""
        values = self._values

        def of_genes(rows: slice) -> Doubles:
            return np.asarray(values[rows].astype(np.float64) ** power @ by_sample)

        def of_samples(span: slice, slab: Values) -> Doubles:
            return np.asarray(with_data(slab, slab.data.astype(np.float64) ** power) @ by_sample[span])

        if is_dense(values):
            return np.vstack(list(map(of_genes, ops.slices(len(values), SLAB_CELLS // len(by_sample)))))
        return np.asarray(sum(map_slabs(values, of_samples)))
