"""The score of ``--ranking``: the context likelihood of relatedness (CLR; Faith et al. 2007).

A pair's score is sqrt(max(zr, 0)^2 + max(zt, 0)^2), where zr and zt are its MI's z-scores among its
regulator's and its target's pairs.
"""

import numpy as np
from numpy.typing import NDArray

from clnet_aracne.backend import Backend

UNITS = 2**14  # scores are whole numbers, with this many to a z-score of 1


def add_scores(backend: Backend) -> None:
    """Add the CLR scores of the MIs that the back end holds to its sums."""
    by_row, by_column = backend.moments()
    column_lengths = np.full(backend.genes, backend.regulators)
    column_lengths[: backend.regulators] -= 1  # a regulator is not paired with itself
    backend.add_scores(_mean_and_scale(by_row, backend.genes - 1), _mean_and_scale(by_column, column_lengths))


def _mean_and_scale(moments: NDArray[np.uint64], lengths: int | NDArray[np.int64]) -> NDArray[np.float32]:
    mean, mean_square = moments.T / np.maximum(lengths, 1)
    deviation = np.sqrt(np.maximum(mean_square - mean * mean, 0))
    scale = np.divide(UNITS, deviation, out=np.zeros_like(deviation), where=deviation >= 1)
    return np.stack([mean, scale], axis=1).astype(np.float32)
