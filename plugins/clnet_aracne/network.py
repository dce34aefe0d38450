"""From the votes of all resamples to the network's table."""

import numpy as np
from numpy.typing import NDArray

from clnet import Table, ops
from clnet_aracne.backend import Backend
from clnet_aracne.cost import Job
from clnet_aracne.genes import Genes
from clnet_aracne.significance import qvalues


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
    least: int,
    by_votes: NDArray[np.float64],
) -> Table:
    """The pairs with at least ``least`` votes whose MI, now that of all samples, reaches the threshold.

    ``by_votes`` holds the p-value of each number of votes, from none to one in every resample.
    """
    parts = []
    for first, all_mi in backend.tiles("mi"):
        places = np.flatnonzero(all_votes[:, first : first + all_mi.shape[1]] >= least)
        places = places[all_mi.take(places) >= threshold]
        rows, columns = np.divmod(places, all_mi.shape[1])
        parts.append((rows, first + columns, all_mi.take(places), all_votes[rows, first + columns]))
    regulator, target, mi, votes = map(np.concatenate, zip(*parts, strict=True))
    listing = np.lexsort((target, -mi, regulator))
    regulator, target, mi, votes = regulator[listing], target[listing], mi[listing], votes[listing]
    return {
        "regulator": genes.names[regulator],
        "target": genes.names[target],
        "mi": mi * ops.Estimator.UNIT,
        "rho": genes.spearman(regulator, target),
        "pvalue": null.pvalue(mi),
        "qvalue": qvalues(backend, null, mi),
        "support": votes / (len(by_votes) - 1),
        "support_pvalue": by_votes[votes],
    }
