"""From the votes of all resamples to the network's table."""

import numpy as np
from numpy.typing import NDArray

from clnet import Table, ops
from clnet_aracne.backend import Backend
from clnet_aracne.genes import Genes
from clnet_aracne.significance import qvalues


def total_votes(backend: Backend) -> int:
    return sum(int(block.sum(dtype=np.uint64)) for _, block in backend.tiles("votes"))


def network_table(
    backend: Backend, genes: Genes, null: ops.Null, threshold: int, least: int, by_votes: NDArray[np.float64]
) -> Table:
    """The pairs with at least ``least`` votes whose MI, now that of all samples, reaches the threshold.

    ``by_votes`` holds the p-value of each number of votes, from none to one in every resample.
    """
    parts = []
    for (first, all_votes), (_, all_mi) in zip(backend.tiles("votes"), backend.tiles("mi"), strict=True):
        places = np.flatnonzero(all_votes >= least)
        places = places[all_mi.take(places) >= threshold]
        rows, columns = np.divmod(places, all_mi.shape[1])
        parts.append((rows, first + columns, all_mi.take(places), all_votes.take(places)))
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
