"""Where each regulator's targets lie in a contrast's signature, and which of them lead its change.

The leading edge is the targets up to the peak of GSEA's running sum, in the order of their agreement with the
sign of the regulator's difference. A target of mode 0 agrees by moving either way.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_activity.backend import quantiles
from clnet_activity.regulons import Regulons
from clnet_activity.signature import Floats


class Targets(NamedTuple):
    """Edges by regulator, each regulator's from the one that agrees best with its change to the worst.

    A ``position`` is the share of the genes whose t is lower.
    """

    regulator: NDArray[np.intp]
    row: NDArray[np.intp]
    mode: Floats
    t: Floats
    position: Floats
    is_leading: NDArray[np.bool_]


def locate_targets(
    networks: list[Regulons], names: list[str], changes: Floats, rows: NDArray[np.intp], t: Floats
) -> Targets:
    """Find the targets among the ``t`` of ``rows``. The regulators have these ``names`` and ``changes``.

    An edge of several networks counts once, as the first of them has it.
    """
    regulator, row, mode, weight = _distinct_edges(networks, names)
    gene = np.searchsorted(rows, row)
    ranks = ops.centred_ranks(t[None])[0, gene]
    # How far each target has moved the way that the regulator's change predicts. Without a mode, either does.
    expected = np.sign(mode) * np.where(changes[regulator] < 0, -1, 1)
    agreement = np.where(mode == 0, 2 * np.abs(ranks) - len(t), expected * ranks)
    order = np.lexsort((-agreement, regulator))
    regulator, gene, ranks, agreement = regulator[order], gene[order], ranks[order], agreement[order]
    mode, weight = mode[order], weight[order]

    # GSEA's running sum (Subramanian et al. 2005): the share of the targets' scores, less that of the genes.
    _, starts, owner = np.unique(regulator, return_index=True, return_inverse=True)
    steps = np.abs(quantiles(len(t))[len(t) + 1 + ranks]) + 1.0
    steps *= weight / np.maximum.reduceat(weight, starts)[owner]
    steps /= np.add.reduceat(steps, starts)[owner]
    running = np.cumsum(steps) - owner - (len(t) - agreement) / (2 * len(t))
    running[agreement <= 0] = -1
    peaks = np.maximum.reduceat(running, starts)[owner]
    edges = np.arange(len(running))
    last = np.maximum.reduceat(np.where((running == peaks) & (peaks > 0), edges, -1), starts)[owner]
    return Targets(regulator, rows[gene], mode, t[gene], (ranks + len(t)) / (2 * len(t)), edges <= last)


def _distinct_edges(
    networks: list[Regulons], names: list[str]
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, Floats]:
    """Return each edge's regulator among the names, its target's row, its mode and its relative weight."""
    parts = [
        (
            each.numbers_in(names)[each.owners],
            each.rows[each.targets],
            each.mode,
            each.weight / each.over_each(np.maximum, each.weight),
        )
        for each in networks
    ]
    regulator, row, mode, weight = map(np.concatenate, zip(*parts, strict=True))
    _, first = np.unique(regulator * (row.max() + 1) + row, return_index=True)
    return regulator[first], row[first], mode[first], weight[first]
