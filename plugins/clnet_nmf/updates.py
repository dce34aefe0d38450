"""From sums to new factors, on the host: the twin of ``nmf_update.cl``."""

import numpy as np
from numpy.typing import NDArray

from clnet_nmf.backend import Array, Model, Sums


def update(own: Array, sums: Sums, model: Model) -> float:
    """One run's factor, in place. Returns the slope, for least squares."""
    tiny = np.finfo(own.dtype).tiny
    if model.method != "frobenius":
        own *= sums.gains / np.maximum(sums.moments, tiny)
        np.maximum(own, tiny, out=own)
        return 0.0
    gram, rows, slope = sums.moments, own.T.copy(), 0.0
    for a, row in enumerate(rows):
        gradient = gram[a] @ rows - sums.gains[:, a]
        slope += float(np.abs(np.where(row > 0, gradient, np.minimum(gradient, 0))).sum())
        if gram[a, a] >= tiny:
            np.maximum(row - gradient / gram[a, a], 0, out=row)
    own[...] = rows.T
    return slope


def moments_of(fixed: Array, model: Model) -> Array:
    return fixed.T @ fixed if model.method == "frobenius" else column_sums(fixed)


def column_sums(factor: Array) -> Array:
    """Summed in float64. For a narrow array a product is much faster than ``sum``."""
    with np.errstate(all="ignore"):
        return np.asarray(np.ones(factor.shape[-2]) @ factor, factor.dtype)


def normalised(factor: Array, totals: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.maximum(factor / totals[..., None, :], np.finfo(factor.dtype).tiny))


class Partitions:
    """Each run's clusters of samples. A cluster is named by its first sample; at first all are one."""

    def __init__(self, runs: int, samples: int) -> None:
        self._clusters = np.zeros((runs, samples), np.intp)

    def changed(self, runs: NDArray[np.intp], labels: NDArray[np.integer]) -> NDArray[np.bool_]:
        changed = []
        for run, own in zip(runs, labels, strict=True):
            _, firsts, places = np.unique(own, return_index=True, return_inverse=True)
            changed.append((firsts[places] != self._clusters[run]).any())
            self._clusters[run] = firsts[places]
        return np.array(changed)
