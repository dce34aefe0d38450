"""From the votes of all resamples to the network's table."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Table, ops
from clnet_aracne.backend import Backend, tested_pairs
from clnet_aracne.cost import Job
from clnet_aracne.genes import Genes
from clnet_aracne.significance import least_relevant, qvalues

_PAIRS_AT_ONCE = 1 << 19


class Totals:
    """The tallies of all resamples, as regulators by genes, and the number of votes ``cast``.

    ``spread`` has the pairs with each number of votes from 1 on, at that position.
    """

    def __init__(self, job: Job, resamples: int) -> None:
        self.spread = np.zeros(resamples + 1, np.int64)
        self.votes, self.cast = np.zeros((job.regulators, job.genes), np.uint16), 0
        self.scores = np.zeros((job.regulators, job.genes * job.ranking), np.int64)

    def add(self, places: NDArray[np.int64], votes: NDArray[np.uint16], scores: NDArray[np.int64]) -> None:
        before = self.votes.take(places)
        self.votes.ravel()[places] = after = before + votes
        self.spread += np.bincount(after, minlength=len(self.spread))
        self.spread -= np.bincount(before, minlength=len(self.spread))
        self.cast += int(votes.sum(dtype=np.uint64))
        self.scores += scores


def network_table(
    backend: Backend,
    genes: Genes,
    all_votes: NDArray[np.uint16],
    null: ops.Null,
    threshold: int,
    chosen: int | NDArray[np.bool_],
    by_votes: NDArray[np.float64],
) -> Table:
    """The ``chosen`` pairs whose MI, now that of all samples, reaches the threshold.

    They are given as their least number of votes, or else marked one by one.
    ``by_votes`` holds the p-value of each number of votes, from none to one in every resample.
    """
    floor = least_relevant(backend, null, threshold)

    def sift(first: int, block: NDArray[np.int32], run: slice) -> tuple[NDArray[Any], ...]:
        tile = run, slice(first, first + block.shape[1])
        mi, votes = block[run], all_votes[tile]
        kept = chosen[tile] if isinstance(chosen, np.ndarray) else votes >= chosen
        rows, columns = np.divmod(np.flatnonzero(kept & (mi >= threshold)), mi.shape[1])
        edges = run.start + rows, first + columns, mi[rows, columns], votes[rows, columns]
        return *edges, mi.compress((mi >= floor).ravel())

    parts: list[tuple[NDArray[Any], ...]] = []
    for first, block in backend.tiles("mi"):
        runs = ops.slices(len(block), _PAIRS_AT_ONCE // block.shape[1])
        parts += ops.thread_map(partial(sift, first, block), runs)
    regulator, target, mi, votes, relevant = map(np.concatenate, zip(*parts, strict=True))
    del parts, block
    listing = np.lexsort((target, -mi, regulator))
    regulator, target, mi, votes = regulator[listing], target[listing], mi[listing], votes[listing]
    return {
        "regulator": Coded(genes.names, regulator),
        "target": Coded(genes.names, target),
        "mi": mi * ops.Estimator.UNIT,
        "rho": genes.spearman(regulator, target),
        "pvalue": null.pvalue(mi),
        "qvalue": qvalues(relevant, tested_pairs(backend), null, mi),
        "support": votes / (len(by_votes) - 1),
        "support_pvalue": by_votes[votes],
    }
