"""NCS and tau. Scores are by query and profile, for a ``part`` of the profiles that have these ``groups``."""

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.backend import Floats, Ints

_LEAST_MEAN = 0.01
_FIXED_POINT = 2.0**36
_CACHED_CELLS = 1 << 18


def _kinds(score: Floats, groups: NDArray[np.intp], part: slice) -> NDArray[np.intp]:
    """For each score, a number for its row, its profile's group and its sign."""
    count = int(groups.max()) + 1
    return np.asarray(2 * (count * np.arange(len(score))[:, None] + groups[part]) + (score > 0))


def totals_of(score: Floats, groups: NDArray[np.intp], part: slice) -> Ints:
    """Sums of sizes and counts, by kind. Fixed point makes them the same in parts of any size."""
    kinds, length = _kinds(score, groups, part).ravel(), 2 * len(score) * (int(groups.max()) + 1)
    sizes = np.abs(score).ravel()
    totals = np.zeros(length, np.int64)
    np.add.at(totals, kinds, np.rint(sizes * _FIXED_POINT).astype(np.int64))
    return np.stack([totals, np.bincount(kinds[sizes > 0], minlength=length)])


def divided(score: Floats, groups: NDArray[np.intp], part: slice, totals: Ints) -> Floats:
    means = np.maximum(totals[0] / _FIXED_POINT / np.maximum(totals[1], 1), _LEAST_MEAN)
    return np.asarray(score / means.take(_kinds(score, groups, part)))


def ncs_of(score: Floats, groups: NDArray[np.intp]) -> Floats:
    """For all the profiles."""
    ncs, everything = np.empty(score.shape), slice(None)

    def fill(rows: slice) -> None:
        ncs[rows] = divided(score[rows], groups, everything, totals_of(score[rows], groups, everything))

    list(ops.thread_map(fill, ops.slices(len(score), _CACHED_CELLS // score.shape[1])))
    return ncs


def tau_of(ncs: Floats, background: Floats) -> Floats:
    """From the queries' NCS and the background's."""
    rivals, own = np.sort(np.abs(background).T), ncs.T
    smaller = [np.searchsorted(*pair) for pair in zip(rivals, np.abs(own), strict=True)]
    return np.asarray((np.sign(own) * smaller).T * 100 / len(background) + 0.0)
