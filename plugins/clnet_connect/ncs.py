"""The normalised connectivity score (NCS): WTCS over the mean size of its sign's scores in a group.

The mean is of the scores that are not 0, and is at least 0.01. As the Broad takes it, it is over the profiles
whose mark is above 0 or true, but every profile gets an NCS. Only the run's profiles count, so ``--where``
changes NCS if it drops some of a group's marked profiles, and not if it drops whole groups.
"""

from typing import NamedTuple

import numpy as np

from clnet import ops
from clnet_connect.backend import Floats, Indices, Ints, Mask

_LEAST_MEAN = 0.01  # that a score is divided by
_FIXED_POINT = 2.0**36


class NcsGroups(NamedTuple):
    """Each profile's group, and whether it is marked as one of those that give the group its means."""

    numbers: Indices
    is_marked: Mask


def find_ncs(score: Floats, groups: NcsGroups) -> Floats:
    """Normalise the scores of some queries in all the profiles."""
    ncs, every = np.empty(score.shape), slice(None)

    def fill(rows: slice) -> None:
        ncs[rows] = normalise(score[rows], groups, every, ncs_totals(score[rows], groups, every))

    ops.for_each(fill, ops.row_blocks(*score.shape))
    return ncs


def ncs_totals(score: Floats, groups: NcsGroups, profiles: slice) -> Ints:
    """Sum the scores' sizes and count them, by stratum. In fixed point, so that pieces add up exactly."""
    strata, sizes = _strata(score, groups, profiles).ravel(), np.abs(score).ravel()
    sums = np.zeros(4 * len(score) * (int(groups.numbers.max()) + 1), np.int64)
    np.add.at(sums, strata, np.rint(sizes * _FIXED_POINT).astype(np.int64))
    return np.stack([sums, np.bincount(strata[sizes > 0], minlength=len(sums))])


def normalise(score: Floats, groups: NcsGroups, profiles: slice, totals: Ints) -> Floats:
    """Divide these profiles' scores by their means. The unmarked stand in if no marked one has the sign."""
    of_others, of_marked = totals.reshape(2, -1, 2, 2).transpose(2, 0, 1, 3)
    sums, counts = np.where(of_marked[1] > 0, of_marked, of_others)
    means = np.maximum(sums / _FIXED_POINT / np.maximum(counts, 1), _LEAST_MEAN)
    return np.asarray(score / np.tile(means, 2).take(_strata(score, groups, profiles)))


def _strata(score: Floats, groups: NcsGroups, profiles: slice) -> Indices:
    """Number each score of these profiles by its query, its profile's group and mark, and its sign."""
    of_queries = 4 * (int(groups.numbers.max()) + 1) * np.arange(len(score))
    of_profiles = 4 * groups.numbers[profiles] + 2 * groups.is_marked[profiles]
    return np.asarray(of_queries[:, None] + of_profiles + (score > 0))
