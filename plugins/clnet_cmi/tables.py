"""The result: significant triplets with their CMI and mode, and the candidates in order of merit."""

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Table, ops
from clnet_cmi.backend import Backend, Tuples, cmi_of, splits_of
from clnet_cmi.genes import Genes, distinct
from clnet_cmi.scan import Hits

ROLES = "modulator", "regulator", "target"  # a triplet's columns of genes
_MODES = ("antagonist", "undetermined", "activator")  # for the signs -1, 0 and 1
_LEAST_Z = 1.96
_DRAWN_TRIPLETS, _DRAWN_SAMPLES = 4, 500


def triplets_of(genes: Genes, hits: Hits) -> Tuples:
    """Return the rows of ``genes.order`` for each hit's regulator, target and modulator."""
    return np.vstack([genes.edges.take(hits["edge"], axis=1), genes.splitters[hits["modulator"]]])


def modes(genes: Genes, triplets: Tuples) -> NDArray[np.int8]:
    """Return 1 where a high modulator moves the target as the regulator does, and -1 for the opposite.

    It is 0 unless both the edge's correlation and the target's shift are significant, by ranks.
    """
    if not triplets.size:
        return np.empty(0, np.int8)
    ends, (regulator, target) = _renumbered(triplets[:2])
    modulators, modulator = _renumbered(triplets[2])
    ranks = ops.gene_ranks(genes.expression, [genes.rows[gene] for gene in ends], genes.order[ends])
    sides = np.zeros((len(modulators), genes.samples), np.int32)
    splits = splits_of(genes.order[modulators], genes.tail)
    np.put_along_axis(sides, splits[0::2], -1, axis=1)
    np.put_along_axis(sides, splits[1::2], 1, axis=1)
    signs = np.ones(len(target), np.int8)
    for left, rows in ((ranks, regulator), (sides, modulator)):
        undecided = np.flatnonzero(signs)
        z = ops.correlations(left, rows[undecided], ranks, target[undecided]) * np.sqrt(genes.samples - 1)
        signs[undecided] *= np.where(np.abs(z) > _LEAST_Z, np.sign(z), 0).astype(np.int8)
    return signs


def _renumbered(genes: NDArray[np.int32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the genes that occur, and each one's index among them."""
    occurs = np.bincount(genes.ravel()) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[genes]


def triplet_table(
    backend: Backend, genes: Genes, hits: Hits, qvalues: NDArray[np.float64], mode: NDArray[np.int8]
) -> Table:
    """Make ``triplets.tsv``, for which alone CMI is computed."""
    triplets = triplets_of(genes, hits)
    return {
        "modulator": Coded(genes.names, genes.modulators[hits["modulator"]]),
        "regulator": Coded(genes.names, triplets[0]),
        "target": Coded(genes.names, triplets[1]),
        "cmi": cmi_of(backend, genes.order, triplets) * ops.Estimator.UNIT,
        "delta_mi": hits["delta"] * ops.Estimator.UNIT,
        "mode": Coded(_MODES, mode + 1),
        "pvalue": hits["pvalue"].copy(),
        "qvalue": qvalues,
    }


def _counted(genes: Genes, hits: Hits) -> NDArray[np.bool_]:
    """Mark the hits that count. MI has no direction, so a modulator with an edge both ways counts once.

    The one that counts has the regulator with more of that modulator's hits, or else the first by name.
    """
    size = len(genes.names)
    modulator = hits["modulator"].astype(np.int64)
    regulator, target = genes.edges.take(hits["edge"], axis=1)
    inner = np.flatnonzero(np.bincount(regulator, minlength=size)[target])  # only these can have a twin
    hubs = modulator * size + regulator
    rising = np.sort(hubs)
    counts = rising.searchsorted(hubs[inner], "right") - rising.searchsorted(hubs[inner])
    low, high = np.sort([regulator[inner], target[inner]], axis=0)
    pair = (modulator[inner] * size + low) * size + high
    order = np.lexsort((regulator[inner], -counts, pair))
    counted = np.ones(len(hits), bool)
    counted[inner[order[1:]]] = np.diff(pair[order]) != 0
    return counted


def modulator_table(genes: Genes, tested: NDArray[np.int64], held: Hits, mode: NDArray[np.int8]) -> Table:
    """Make ``modulators.tsv``. The first ``held`` triplets are significant: as many as have a ``mode``."""
    once = _counted(genes, held[: len(mode)])
    hits, mode = held[: len(mode)].compress(once), mode[once]
    size = len(genes.names)
    modulator = hits["modulator"].astype(np.int64)
    regulator, target = genes.edges.take(hits["edge"], axis=1)

    def count(modulators: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.bincount(modulators, minlength=len(tested))

    best = np.full(len(tested), np.inf)
    np.minimum.at(best, held["modulator"], held["pvalue"])
    table = {
        "modulator": genes.names[genes.modulators],
        "targets": count(distinct(modulator * size + target) // size),
        "regulators": count(distinct(modulator * size + regulator) // size),
        "triplets": count(modulator),
        "tested": tested,
        "strengthens": count(modulator[hits["delta"] > 0]),
        "weakens": count(modulator[hits["delta"] < 0]),
        "activator": count(modulator[mode > 0]),
        "antagonist": count(modulator[mode < 0]),
        "best_pvalue": np.ma.masked_invalid(best),
    }
    order = np.lexsort((tested == 0, best, -table["triplets"], -table["targets"]))
    return {name: column[order] for name, column in table.items()}


def sample_table(genes: Genes, significant: Hits, ranking: Table) -> Table:
    """List, for the page, the low and the high samples of each leading modulator's best triplet."""
    leaders = ranking["modulator"][ranking["triplets"] > 0][:_DRAWN_TRIPLETS]
    rows = genes.modulators[significant["modulator"]]
    firsts = [np.argmax(rows == genes.names.searchsorted(name)) for name in leaders]
    regulator, target, modulator = triplets_of(genes, significant[firsts])
    count = min(genes.tail, _DRAWN_SAMPLES)
    sides = splits_of(genes.order[modulator], genes.tail)[:, np.arange(count) * genes.tail // count]
    samples = sides.ravel()
    triplet = np.arange(len(firsts)).repeat(2 * count)

    def ranks(of: NDArray[np.int32]) -> NDArray[np.float64]:
        return np.asarray(np.argsort(genes.order[of])[triplet, samples] * (100 / (genes.samples - 1)))

    return {
        "modulator": leaders[triplet],
        "regulator": genes.names[regulator][triplet],
        "target": genes.names[target][triplet],
        "level": Coded(["low", "high"], np.arange(len(samples)) // count % 2),
        "regulator_rank": ranks(regulator),
        "target_rank": ranks(target),
    }
