"""The restarts of one rank, gathered into their best fit and their consensus."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from clnet import Context
from clnet_nmf import features
from clnet_nmf.consensus import Consensus, consensus_of
from clnet_nmf.solver import Fit, Outcome


@dataclass(frozen=True)
class Ranked:
    """The runs of one rank. ``best`` has the lowest objective, and gives the ``labels``."""

    outcomes: list[Outcome]
    best: Fit
    labels: NDArray[np.intp]
    consensus: Consensus | None


def gather(fits: Iterable[Fit], labels: features.Labels, consensus: bool, context: Context) -> Ranked:
    outcomes, partitions, leader = [], [], list[Fit]()
    for fit in fits:
        if consensus:  # loaded now, while any other workers are still busy
            import_module("scipy.cluster.hierarchy")
        outcomes.append(fit.outcome)
        partitions += [features.sample_labels(fit.w, fit.h, labels)] if consensus else []
        leader = [min([*leader, fit], key=lambda each: each.outcome.objective)]
    (best,) = leader
    with context.stage("consensus"):
        agreement = consensus_of(np.array(partitions), best.w.shape[1]) if len(partitions) > 1 else None
    return Ranked(outcomes, best, features.sample_labels(best.w, best.h, labels), agreement)
