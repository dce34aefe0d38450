"""The sets of the reference that a query's own sets are compared with."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.facts import ProfileFacts
from clnet_connect.panel import Panel, sets_of
from clnet_connect.probes import choose_probes
from clnet_connect.query import Query
from clnet_connect.reference import Reference

_LEAST_CLASS = 50
_SAMPLED_SETS, _SAMPLED_PROFILES = 8192, 2000  # of each class: if all are scored anyway, and if not
_LARGEST_SET = 1000


@dataclass(frozen=True)
class Background:
    """``panel`` has the background's sets. It is the run's own panel unless ``--where`` left some out.

    A large set averages its noise away, so its z spreads further than a small set's. Sets are therefore
    compared within ``classes`` of size, each a pair: the run's sets, and the background's.
    """

    panel: Panel
    classes: list[tuple[NDArray[np.intp], NDArray[np.intp]]]
    probes: list[Query]


def choose_background(reference: Reference, facts: ProfileFacts, panel: Panel, seed: int) -> Background:
    """Take the background from the whole reference, since ``--where`` may keep nothing but true hits."""
    count = len(reference.data.samples)
    lots = ops.random_keys(seed, ["connect:background sets", "connect:background profiles"], count)
    is_whole = len(panel.columns) == count
    set_of, sizes, preferred = (panel.set_of, panel.sizes, None) if is_whole else _cut(facts, panel, count)
    edges, classes = _edges(sizes), []
    own, theirs = (np.searchsorted(edges, each, "right") - 1 for each in (panel.sizes, sizes))
    for each in np.unique(own):
        sets = np.flatnonzero(theirs == each)
        most = _SAMPLED_SETS if is_whole else max(_LEAST_CLASS, _SAMPLED_PROFILES // edges[each])
        drawn = sets if len(sets) <= most else np.sort(sets[np.argpartition(lots[0, sets], most)[:most]])
        classes.append((np.flatnonzero(own == each), drawn))
    if preferred is None:
        return Background(panel, classes, choose_probes(reference))

    sampled, taken = np.sort(np.concatenate([sets for _, sets in classes])), np.zeros(len(sizes), np.intp)
    taken[sampled] = sizes[sampled]
    whole, shuffled = np.bincount(set_of), np.lexsort((lots[1], ~preferred, set_of))
    places = np.arange(count) - (np.cumsum(whole) - whole).repeat(whole)
    columns = np.sort(shuffled[places < taken.repeat(whole)])
    names = [reference.data.samples[column] for column in columns.tolist()]
    sample = Panel(
        columns, names, np.searchsorted(sampled, set_of[columns]), list(map(str, sampled)), panel.grouped_by
    )
    classes = [(own, np.searchsorted(sampled, sets)) for own, sets in classes]
    return Background(sample, classes, choose_probes(reference))


def _cut(
    facts: ProfileFacts, panel: Panel, count: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """Group the whole reference. Return each profile's set, the sets' sizes, and the profiles to prefer.

    A condition that cuts through sets, as one cell line does through a drug's, cuts the background's too. A
    set that it would empty shrinks by the others' share instead. Conditions on whole sets are ignored.
    """
    if not panel.grouped:
        return np.arange(count), np.ones(count, np.intp), np.ones(count, bool)
    set_of = sets_of(zip(*(facts.column(title, "--group-by") for title in panel.grouped_by), strict=True))
    whole, preferred = np.bincount(set_of), np.ones(count, bool)
    for conditions in panel.conditions.values():
        meeting = ops.meeting(conditions, lambda title: facts.column(title, "--where"), count, "profile")
        if (np.bincount(set_of[meeting], minlength=len(whole)) % whole).any():
            preferred &= np.isin(np.arange(count), meeting)
    parts = np.bincount(set_of[preferred], minlength=len(whole))
    sizes = np.where(parts, parts, np.rint(whole * parts.sum() / whole[parts > 0].sum()))
    return set_of, sizes.clip(1, _LARGEST_SET).astype(np.intp), preferred


def _edges(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Cut the sizes at powers of two, from the largest down, wherever that leaves enough on both sides."""
    edges, left = [], len(sizes)
    for power in range(int(sizes.max()).bit_length() - 1, 0, -1):
        below = int(np.count_nonzero(sizes < 1 << power))
        if min(below, left - below) >= _LEAST_CLASS:
            edges.append(1 << power)
            left = below
    return np.array([1, *reversed(edges)], np.intp)
