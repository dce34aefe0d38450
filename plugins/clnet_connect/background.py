"""The sets of the reference that a query's own sets are compared with."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import Matrix, ops
from clnet_connect.facts import ProfileFacts
from clnet_connect.panel import Panel, sets_of

_LEAST_CLASS = 50
_SAMPLED_PROFILES = 2000  # of each class
_LARGEST_SET = 1000


@dataclass(frozen=True)
class Background:
    """``panel`` has the background's sets. It is the run's own panel unless ``--where`` left some out.

    A large set averages its noise away, so its z spreads further than a small set's. Sets are therefore
    compared within classes of size, which start at these ``edges``.
    """

    panel: Panel
    edges: NDArray[np.intp]

    def classes(self, sizes: NDArray[np.intp]) -> NDArray[np.intp]:
        return _classes(sizes, self.edges)


def choose_background(data: Matrix, facts: ProfileFacts, panel: Panel, seed: int) -> Background:
    """Take the background from the whole reference, since ``--where`` may keep nothing but true hits."""
    count = len(data.samples)
    if len(panel.columns) == count:
        return Background(panel, _edges(panel.sizes))
    keys = zip(*(facts.column(title, "--group-by") for title in panel.grouped_by), strict=True)
    set_of = sets_of(keys) if panel.grouped else np.arange(count)
    whole = np.bincount(set_of)
    # If --where keeps a part of each set, as one cell line does, the background's sets shrink as much.
    share = len(panel.columns) / whole[np.unique(set_of[panel.columns])].sum()
    sizes = np.clip(np.rint(share * whole), 1, _LARGEST_SET).astype(np.intp)
    edges = _edges(sizes)

    lots = ops.random_keys(seed, ["connect:background sets", "connect:background profiles"], count)
    classes, taken = _classes(sizes, edges), np.zeros(len(sizes), np.intp)
    for own in np.unique(_classes(panel.sizes, edges)):
        sets = np.flatnonzero(classes == own)
        sets = sets[np.argsort(lots[0, sets])[: max(_LEAST_CLASS, _SAMPLED_PROFILES // edges[own])]]
        taken[sets] = sizes[sets]
    shuffled = np.lexsort((lots[1], set_of))
    places = np.arange(count) - (np.cumsum(whole) - whole).repeat(whole)
    columns = np.sort(shuffled[places < taken.repeat(whole)])
    firsts, set_of = np.unique(set_of[columns], return_index=True, return_inverse=True)[1:]
    names = [data.samples[column] for column in columns.tolist()]
    sample = Panel(columns, names, set_of, [names[first] for first in firsts], panel.grouped_by, {})
    return Background(sample, edges)


def _edges(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Cut the sizes at powers of two, from the largest down, wherever that leaves enough on both sides."""
    edges, left = [], len(sizes)
    for power in range(int(sizes.max()).bit_length() - 1, 0, -1):
        below = int(np.count_nonzero(sizes < 1 << power))
        if min(below, left - below) >= _LEAST_CLASS:
            edges.append(1 << power)
            left = below
    return np.array([1, *reversed(edges)], np.intp)


def _classes(sizes: NDArray[np.intp], edges: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.searchsorted(edges, sizes, "right") - 1
