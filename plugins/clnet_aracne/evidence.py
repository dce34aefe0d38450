"""The counts behind the report's figures: all pairs by MI, and by the resamples that hold them."""

import numpy as np

from clnet import Table, ops
from clnet_aracne.backend import Backend, tested_pairs
from clnet_aracne.network import Totals

_BINS = 1024
_PAST_THRESHOLD = 4


def mi_table(backend: Backend, null: ops.Null, threshold: int, network: Table) -> Table:
    """For even steps of MI, the pairs that reach each: as found, by chance, and in the network."""
    edges = np.sort(np.rint(network["mi"] / ops.Estimator.UNIT).astype(np.int64))
    reachable = threshold if threshold < ops.Null.UNREACHABLE else null.threshold(1e-3)
    top = min(max(int(edges.max(initial=0)), _PAST_THRESHOLD * reachable, _BINS), 1 << 30)
    shift = ((top - 1) // _BINS).bit_length()
    steps = np.arange(_BINS) << shift
    reaching = np.concatenate(
        [np.cumsum(backend.histogram(int(low), shift)[::-1])[:0:-1] for low in steps[:: backend.bins]]
    )[:_BINS]
    used = slice(np.searchsorted(steps, top) + 1)
    return {
        "mi": steps[used] * ops.Estimator.UNIT,
        "pairs": reaching[used],
        "by_chance": null.pvalue(steps[used]) * tested_pairs(backend),
        "edges": len(edges) - np.searchsorted(edges, steps[used]),
    }


def support_table(totals: Totals, network: Table, resamples: int) -> Table:
    kept = np.bincount(np.rint(network["support"] * resamples).astype(np.intp), minlength=resamples + 1)
    return {"resamples": np.arange(1, resamples + 1), "pairs": totals.spread[1:], "edges": kept[1:]}
