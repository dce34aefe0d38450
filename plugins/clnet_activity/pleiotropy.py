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
_REGULATORS_AT_ONCE = 512


class Overlaps:
    """The cosines between the regulons of one network."""

    def __init__(self, regulons: Regulons) -> None:
        with ops.importing():
            from scipy.sparse import csr_array, vstack

        shape = len(regulons.regulators), len(regulons.rows)
        directions = csr_array((regulons.directions(), regulons.targets, regulons.starts), shape)
        by_gene, parts = directions.T.tocsr(), []
        for rows in ops.slices(shape[0], _REGULATORS_AT_ONCE):
            parts.append(part := directions[rows] @ by_gene)
            part.data[np.abs(part.data) < _LEAST_COSINE] = 0
            part.eliminate_zeros()
        cosines = csr_array(vstack(parts))
        self._overlapping = np.flatnonzero(np.diff(cosines.indptr) > 1)  # each has itself
        self._cosines = cosines[self._overlapping][:, self._overlapping]

    def correct(self, scores: Floats) -> None:
        """Correct regulators by samples in place. A score moves only towards 0, and the strongest stays."""
        if len(self._overlapping):
            scores[self._overlapping] = self._corrected(scores[self._overlapping])

    def _corrected(self, scores: Floats) -> Floats:
        cosines, given = self._cosines, np.ascontiguousarray(scores.T)
        left, corrected = given.copy().ravel(), np.empty(given.size)
        firsts = np.arange(0, given.size, given.shape[1])
        order = np.empty(given.shape[::-1], np.intp)

        def sort(samples: slice) -> None:
            order[:, samples] = ops.stable_order(-np.abs(given[samples], dtype=np.float32)).T

        ops.for_each(sort, ops.row_blocks(*given.shape))
        for regulators in order:
            cells = firsts + regulators
            own = given.take(cells)
            corrected[cells] = own = left[cells].clip(np.minimum(own, 0), np.maximum(own, 0))
            starts = cosines.indptr[regulators]
            sizes = np.where(own != 0, cosines.indptr[regulators + 1] - starts, 0)
            entries = np.arange(sizes.sum()) + np.repeat(starts + sizes - sizes.cumsum(), sizes)
            left[firsts.repeat(sizes) + cosines.indices[entries]] -= cosines.data[entries] * own.repeat(sizes)
        return corrected.reshape(given.shape).T
