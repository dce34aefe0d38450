"""Telling the sets that respond to real signatures from those that are only noise.

An inert set's z spreads no further for a real signature than for random genes. Many of them would make the
background so narrow that every active set stood out. So the background is measured on the responsive sets,
which are found with probes: signatures of the reference's own profiles.
"""

import numpy as np
from numpy.typing import NDArray

from clnet_connect.backend import Floats
from clnet_connect.query import Query
from clnet_connect.reference import Reference

_CANDIDATES, _PROBES, _GENES_EACH_WAY = 256, 32, 100
_PATTERNS, _TRIMMED = 3, 2  # a set's largest z may be that of its own probe
_SIZE_OF_NOISE = 0.71  # the mean size of normal numbers, without the largest 2 of 32
_LEAST_KEPT, _TOP_SHARE = 50, 20
_NOISE, _SHARE_OF_THE_TOP = 1.35, 0.6


def choose_probes(reference: Reference) -> list[Query]:
    """Make signatures of those, among some evenly spaced profiles, that share most with the others."""
    count = len(reference.data.samples)
    columns = np.unique(np.linspace(0, count - 1, _CANDIDATES).astype(np.intp))
    profiles = reference.data.profiles(columns, reference.kept)
    signs = np.sign(profiles).astype(np.float32, copy=False)  # so that the products are exact, in any order
    totals = signs.sum(axis=1, dtype=np.float64)
    shared = np.abs(signs @ signs.T - np.outer(totals, totals) / reference.genes)
    most = np.argsort(shared.diagonal() - shared.sum(axis=1), kind="stable")[:_PROBES]
    probes = (_probe(profile) for profile in profiles[most])
    return [probe for probe in probes if len(probe)]


def _probe(profile: Floats) -> Query:
    """Take the genes beyond both ends of a profile. Those that tie with the next one are left out."""
    each_way = min(_GENES_EACH_WAY, len(profile) // 10)
    low, high = np.partition(profile, [each_way, -1 - each_way])[[each_way, -1 - each_way]]
    weights = (profile > high).astype(np.int64) - (profile < low)
    return Query("probe", rows := np.flatnonzero(weights), weights[rows])


def responsive(z: Floats) -> NDArray[np.bool_]:
    """Mark the sets that make the background, from their z against random genes, by probe and set.

    A set's response is the spread of its z over the probes, less their three main patterns. Those are left
    out because a class of true hits responds to all of its own probes alike, and must not become the
    background. Noise gives a response of about 1. If even the top sets have little more, all are kept.
    """
    count = z.shape[1]
    if count <= _LEAST_KEPT or len(z) <= _PATTERNS:
        return np.ones(count, bool)
    patterns = np.linalg.eigh(z @ z.T)[1][:, -_PATTERNS:]
    sizes = np.sort(np.abs(z - patterns @ (patterns.T @ z)), axis=0)
    responses = sizes[:-_TRIMMED].mean(axis=0) / _SIZE_OF_NOISE
    top = np.sort(responses)[-max(_LEAST_KEPT, count // _TOP_SHARE)]
    return np.asarray(responses > (1 + _SHARE_OF_THE_TOP * (top - 1) if top > _NOISE else -1))
