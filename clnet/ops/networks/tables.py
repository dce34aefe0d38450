"""From a method's scored edges to the tables and the summary of its result."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.tables import Coded, Table
from clnet.ops.context import RunContext
from clnet.ops.networks.exports import ExportFormat, export_tables
from clnet.ops.networks.genes import Genes
from clnet.ops.networks.regulons import MIN_EDGES, regulon_table
from clnet.ops.sorting import sort_genes
from clnet.ops.spearman import spearman
from clnet.util.enumerating import leaders
from clnet.util.threads import thread_map
from clnet.util.wording import plural

if TYPE_CHECKING:
    from clnet.engine.core import Engine

_SORTED_GROUPS = 64


def network_table(
    genes: Genes,
    regulator: NDArray[np.intp],
    target: NDArray[np.intp],
    columns: Mapping[str, NDArray[Any]],
    *,
    score: str = "score",
    order: NDArray[np.uint32] | None = None,
    engine: "Engine | None" = None,
) -> Table:
    """Return ``network.tsv``: the edges by regulator and then by falling score, with Spearman's ``rho``.

    Parameters
    ----------
    genes, regulator, target
        Each edge's two ends, as indices into these genes.
    columns
        The edges' values by column name: the score, ``pvalue``, and any others. A ``rho`` among them is
        taken as it is, which saves holding the ranks of all genes.
    score
        The name of the score's column. A larger score is a stronger edge, and none is negative.
    order
        What ``ops.sort_genes`` gave for the genes, if the method has that. It saves sorting them again.
    engine
        A device, such as ``context.engine``, on which to find ``rho`` if there are many values.
    """
    if not {score, "pvalue"} <= columns.keys() or not (columns[score] >= 0).all():
        raise ValueError(f"a network needs the columns pvalue and {score}, and scores of at least 0")
    listing = _listing(regulator, target, columns[score])
    regulator, target = regulator[listing], target[listing]
    if "rho" in columns:
        rho = columns["rho"][listing]
    else:
        if order is None:
            order = sort_genes(genes.expression, genes.rows, seed=0, engine=engine)  # ties hardly change rho
        rho = spearman(genes.expression, genes.rows, order, regulator, target, engine)
    return {
        "regulator": Coded(genes.names, regulator),
        "target": Coded(genes.names, target),
        score: columns[score][listing],
        "rho": rho,
        **{name: column[listing] for name, column in columns.items() if name not in (score, "rho")},
    }


def _listing(regulator: NDArray[np.intp], target: NDArray[np.intp], score: NDArray[Any]) -> NDArray[np.intp]:
    """Return the order of the edges: by regulator, by falling score, and by target.

    Sorting a few regulators at a time, on threads, is several times quicker for millions of edges.
    """
    groups = (regulator * _SORTED_GROUPS // (regulator.max(initial=0) + 1)).astype(np.uint8)
    grouped = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups)))

    def sort(edges: NDArray[np.intp]) -> NDArray[np.intp]:
        return edges[np.lexsort((target[edges], -score[edges], regulator[edges]))]

    return np.concatenate(list(thread_map(sort, grouped)))


def result_tables(
    genes: Genes,
    network: Table,
    context: RunContext,
    export: Sequence[ExportFormat] | None = None,
    *,
    score: str = "score",
    pvalue: str = "pvalue",
    resamples: int = 1,
) -> dict[str, Table]:
    """Return the network, its regulon and its exports by name, and add its size to the run's summary.

    Parameters
    ----------
    genes, network, score
        What ``network_table`` was given and returned.
    context, export
        The run's context, and the formats to write. Those without a header are added to it as files.
    pvalue
        The column for a format that has room for one p-value: that of the test which chose the edges.
    resamples
        If the network has a column ``support``, the number of resamples of which that is the share.
    """
    with context.stage("regulon"):
        regulon = regulon_table(network, score)
        edges = {**network, **regulon}
        exported = export_tables(export or [], edges, context, score, pvalue, resamples, genes.symbols)
    _summarise(genes, network, context)
    return {"network": _with_symbols(network, genes), "regulon": _with_symbols(regulon, genes), **exported}


def ranking_table(genes: Genes, scores: NDArray[np.float64]) -> Table:
    """Return ``ranking.tsv``: every pair of a regulator and another gene, from the highest score down.

    Parameters
    ----------
    genes, scores
        The scores have a row for each regulator among these genes, and a column for each gene.
    """
    best = np.argsort(-scores, axis=None, kind="stable")
    best = best[best % (len(genes.names) + 1) != 0]  # the diagonal is each regulator with itself
    regulator, target = np.divmod(best, len(genes.names))
    ends = {"regulator": Coded(genes.names, regulator), "target": Coded(genes.names, target)}
    return _with_symbols({**ends, "score": scores.take(best)}, genes)


def _with_symbols(edges: Table, genes: Genes) -> Table:
    return genes.symbols.add_columns(edges, "regulator", "target")


def _summarise(genes: Genes, network: Table, context: RunContext) -> None:
    sizes = np.bincount(network["regulator"].codes)
    edges = int(sizes.sum())
    line = "No edge is significant."
    if edges:
        with_targets = int(np.count_nonzero(sizes))
        targets = int(np.count_nonzero(np.bincount(network["target"].codes)))
        largest = np.argsort(-sizes, kind="stable")[:with_targets]
        named = leaders(lambda at: genes.symbols.label(genes.names[largest[at]]), sizes[largest], form="{:,}")
        line = (
            f"{plural(edges, 'edge joins', 'edges join')} {with_targets:,} of "
            f"{plural(genes.regulators, 'regulator')} to {plural(targets, 'target')}. Most targets: {named}."
        )
    if 0 < edges < MIN_EDGES:
        context.note(f"With fewer than {MIN_EDGES} edges, the regulon's modes come from default curves.")
    samples = len(genes.expression.matrix.samples)
    context.summarise(line, edges=edges, regulators=genes.regulators, genes=len(genes.names), samples=samples)
