"""Correcting scores for shared targets, through which an active regulator lifts those that resemble it.

If A alone is active, B's expected score is A's times the cosine between their signed weights, and so is never
the larger. Each sample's regulators are therefore taken from the strongest down, and each loses what the
stronger ones explain.
"""

import numpy as np

from clnet import ops
from clnet_activity.regulons import Regulons
from clnet_activity.signature import Floats

_LEAST_COSINE = 0.05  # smaller ones are many, and mostly chance
_REGULATORS_AT_ONCE, _SAMPLES_AT_ONCE = 512, 512


class Overlaps:
    """The cosines between the regulons of one network."""

    def __init__(self, regulons: Regulons) -> None:
        from scipy.sparse import csr_array, vstack

        shape = len(regulons.regulators), len(regulons.rows)
        directions = csr_array((regulons.directions(), regulons.targets, regulons.starts), shape)
        by_gene, parts = directions.T.tocsr(), []
        for rows in ops.slices(shape[0], _REGULATORS_AT_ONCE):
            parts.append(part := directions[rows] @ by_gene)
            part.data[np.abs(part.data) < _LEAST_COSINE] = 0
            part.eliminate_zeros()
        self._cosines = csr_array(vstack(parts))

    def corrected(self, scores: Floats) -> Floats:
        """Return regulators by samples. A score moves only towards 0, and the strongest stays as it is."""
        parts = [scores[:, samples] for samples in ops.slices(scores.shape[1], _SAMPLES_AT_ONCE)]
        return np.hstack(list(ops.thread_map(self._correct, parts)))

    def _correct(self, scores: Floats) -> Floats:
        cosines, given = self._cosines, np.ascontiguousarray(scores.T)
        left, corrected = given.copy().ravel(), np.empty(given.size)
        firsts = np.arange(0, given.size, given.shape[1])
        for regulators in np.argsort(-np.abs(given), axis=1, kind="stable").T:
            cells = firsts + regulators
            own = given.take(cells)
            corrected[cells] = own = left[cells].clip(np.minimum(own, 0), np.maximum(own, 0))
            starts = cosines.indptr[regulators]
            sizes = np.where(own != 0, cosines.indptr[regulators + 1] - starts, 0)
            entries = np.arange(sizes.sum()) + np.repeat(starts + sizes - sizes.cumsum(), sizes)
            left[firsts.repeat(sizes) + cosines.indices[entries]] -= cosines.data[entries] * own.repeat(sizes)
        return corrected.reshape(given.shape).T
