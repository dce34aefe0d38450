"""Choosing the background: the sets of the reference that the tested sets are compared with.

A large set averages its noise away, so its z spreads further than a small set's. Sets are therefore compared
within classes of size.

An inert set's z spreads no further for a real signature than for random genes. Many of them would make the
background so narrow that every active set stood out. So it is measured on the responsive sets, which are
found with control queries: signatures of the reference's own profiles.

Let t be the least response among the top 50 sets, or the top twentieth if that is more. If t is over 1.35,
the background keeps the sets above 1 + 0.6 (t - 1).

Sets that ``--where`` keeps whole have the z that they have without it, though q is over the kept ones alone.
Of the others, about 2,000 profiles are read for each class of size. Such a sample changes z by a few percent.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clnet import Context, ops
from clnet_connect.backend import Array, Floats, Indices, Mask
from clnet_connect.inputs.reference import Reference
from clnet_connect.inputs.sets import ProfileAnnotations, ProfileSets, number_sets
from clnet_connect.query import Query

LEAST_CLASS = 50  # the fewest sets in a class of size
SAMPLED_SETS = 8192  # of each class, if all sets are scored anyway
SAMPLED_PROFILES = 2000  # of each class, if they are read only for the background
_LARGEST_SET = 1000  # the most profiles that are read of one set

LEAST_RESPONSE = 1.35  # unless the top sets respond more than this, none is taken for inert
_CANDIDATES, _CONTROLS, _GENES_EACH_WAY = 256, 32, 100
_PATTERNS, _TRIMMED = 3, 2  # a set's largest z may be that of its own signature
_SIZE_OF_NOISE = 0.71  # the mean size of normal numbers, without the largest 2 of 32
_LEAST_TOP, _TOP_PART = 50, 20  # the top sets are so many, or one in so many
_SHARE_OF_THE_TOP = 0.6


class SizeClass(NamedTuple):
    """The run's sets of like size, and the background's sets that they are compared with."""

    tested: Indices
    background: Indices


@dataclass(frozen=True)
class Design:
    """The run's sets, the background's sets, their classes of size, and the queries that find inert sets."""

    reference: Reference
    tested: ProfileSets
    background: ProfileSets  # it is the same object, unless --where left some profiles out
    classes: list[SizeClass]
    controls: list[Query]


def choose_background(
    reference: Reference, annotations: ProfileAnnotations, sets: ProfileSets, context: Context
) -> Design:
    """Take the background from the whole reference, since ``--where`` may keep nothing but true hits."""
    context.depends_on("significance by the reference null")
    with context.stage("prepare"):
        background, classes = _sample_sets(annotations, sets, context.seed)
        return Design(reference, sets, background, classes, _control_queries(reference))


def _sample_sets(
    annotations: ProfileAnnotations, sets: ProfileSets, seed: int
) -> tuple[ProfileSets, list[SizeClass]]:
    count = len(annotations.data.samples)
    streams = ["connect:background sets", "connect:background profiles"]
    set_keys, profile_keys = ops.random_keys(seed, streams, count)
    if len(sets.columns) == count:
        return sets, _size_classes(sets.sizes, sets.sizes, set_keys, all_are_scored=True)

    set_of, sizes, preferred = _group_all(annotations, sets)
    classes = _size_classes(sets.sizes, sizes, set_keys, all_are_scored=False)
    sampled = np.sort(np.concatenate([each.background for each in classes]))
    taken = np.zeros(len(sizes), np.intp)  # how many profiles of each set: the preferred, and then at random
    taken[sampled] = sizes[sampled]
    whole_sizes = np.bincount(set_of)
    shuffled = np.lexsort((profile_keys, ~preferred, set_of))
    index_in_set = np.arange(count) - (np.cumsum(whole_sizes) - whole_sizes).repeat(whole_sizes)
    columns = np.sort(shuffled[index_in_set < taken.repeat(whole_sizes)])
    profiles = [annotations.data.samples[column] for column in columns.tolist()]
    set_of = np.searchsorted(sampled, set_of[columns])
    sample = ProfileSets(columns, profiles, set_of, list(map(str, sampled)), sets.grouped_by)
    return sample, [SizeClass(each.tested, np.searchsorted(sampled, each.background)) for each in classes]


def _group_all(annotations: ProfileAnnotations, sets: ProfileSets) -> tuple[Indices, Indices, Mask]:
    """Group the whole reference. Return each profile's set, the sets' cut sizes, and which to prefer.

    A condition that cuts through sets, as one cell line does through a drug's, cuts the background's too. A
    set that it would empty shrinks by the others' share instead. Conditions on whole sets are ignored.
    """
    count = len(annotations.data.samples)
    preferred = np.ones(count, bool)
    if not sets.grouped_by:
        return np.arange(count), np.ones(count, np.intp), preferred
    set_of = number_sets(annotations.keys(sets.grouped_by, "--group-by"))
    whole = np.bincount(set_of)
    for conditions in sets.conditions.values():
        meeting = ops.meeting(conditions, lambda name: annotations.column(name, "--where"), count, "profile")
        if (np.bincount(set_of[meeting], minlength=len(whole)) % whole).any():
            preferred &= np.isin(np.arange(count), meeting)
    parts = np.bincount(set_of[preferred], minlength=len(whole))
    sizes = np.where(parts, parts, np.rint(whole * parts.sum() / whole[parts > 0].sum()))
    return set_of, sizes.clip(1, _LARGEST_SET).astype(np.intp), preferred


def _size_classes(
    tested_sizes: Indices, sizes: Indices, keys: Array, all_are_scored: bool
) -> list[SizeClass]:
    """Cut the background's ``sizes`` at powers of two, and sample each class by the sets' random ``keys``."""
    edges, left = [1], len(sizes)
    for power in range(int(sizes.max()).bit_length() - 1, 0, -1):
        below = int(np.count_nonzero(sizes < 1 << power))
        if min(below, left - below) >= LEAST_CLASS:
            edges.insert(1, 1 << power)
            left = below
    class_of_tested, class_of = (np.searchsorted(edges, each, "right") - 1 for each in (tested_sizes, sizes))
    classes = []
    for number in np.unique(class_of_tested):
        members = np.flatnonzero(class_of == number)
        most = SAMPLED_SETS if all_are_scored else max(LEAST_CLASS, SAMPLED_PROFILES // edges[number])
        if len(members) > most:
            members = np.sort(members[np.argpartition(keys[members], most)[:most]])
        classes.append(SizeClass(np.flatnonzero(class_of_tested == number), members))
    return classes


def _control_queries(reference: Reference) -> list[Query]:
    """Make signatures of those, among some evenly spaced profiles, that share most with the others."""
    columns = np.unique(np.linspace(0, len(reference.data.samples) - 1, _CANDIDATES).astype(np.intp))
    profiles = reference.data.profiles(columns, reference.rows)
    signs = np.sign(profiles).astype(np.float32, copy=False)  # so that the products are exact, in any order
    totals = signs.sum(axis=1, dtype=np.float64)
    shared = np.abs(signs @ signs.T - np.outer(totals, totals) / reference.genes)
    each_way = min(_GENES_EACH_WAY, reference.genes // 10)
    controls = []
    for profile in profiles[np.argsort(shared.diagonal() - shared.sum(axis=1), kind="stable")[:_CONTROLS]]:
        low, high = np.partition(profile, [each_way, -1 - each_way])[[each_way, -1 - each_way]]
        rows = np.flatnonzero((profile > high) | (profile < low))  # not those that tie with the next one
        if len(rows):
            controls.append(Query("control", rows, np.where(profile[rows] > high, 1, -1)))
    return controls


def responsive(z: Floats) -> Mask:
    """Mark the sets that are not inert, from their z against random genes, by control query and set.

    A set's response is the spread of its z over the controls, less their three main patterns. Those are left
    out because a class of true hits responds to all of its own signatures alike, and must not become the
    background. Noise gives a response of about 1. If even the top sets have little more, all are kept.
    """
    count = z.shape[1]
    if count <= _LEAST_TOP or len(z) <= _PATTERNS:
        return np.ones(count, bool)
    patterns = np.linalg.eigh(z @ z.T)[1][:, -_PATTERNS:]
    sizes = np.sort(np.abs(z - patterns @ (patterns.T @ z)), axis=0)
    responses = sizes[:-_TRIMMED].mean(axis=0) / _SIZE_OF_NOISE
    top = np.sort(responses)[-max(_LEAST_TOP, count // _TOP_PART)]
    return np.asarray(responses > (1 + _SHARE_OF_THE_TOP * (top - 1) if top > LEAST_RESPONSE else -1))
