"""The parts of a page that every network has: its regulons, a viewer, and the strongest edges."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet.data.symbols import labelled
from clnet.data.tables import Grid, Table, expanded, factorised, rows_of
from clnet.report import plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from clnet.report.core import Report
    from clnet.results.result import Result

_DRAWN_REGULONS, _DRAWN_TARGETS, _LISTED_EDGES = 15, 40, 500
_ENDS = "regulator", "target"
_TESTS = "pvalue", "qvalue"  # the viewer has only the last that the network has
_MEANINGS = {
    "rho": "Spearman's correlation. Its sign suggests activation or repression.",
    "pvalue": "The chance that independent genes reach this score.",
    "qvalue": "The false discovery rate over all tested pairs, where a false edge joins independent genes.",
}


def fill_page(
    result: "Result",
    page: "Report",
    method: str,
    *,
    score: str = "score",
    label: str = "score",
    unit: str = "",
    directed: bool = True,
    meanings: Mapping[str, str] | None = None,
) -> None:
    """Add a network's figures, viewer and table to its page, and a first sentence to the methods.

    Parameters
    ----------
    result, page
        What the algorithm's ``report`` function was given. The result has the ``result_tables``.
    method
        Its name, to follow "was inferred from 200 samples with".
    score, label, unit
        The score's column, its name within a sentence, and its unit if it has one.
    directed
        False if a pair of regulators has one score for both directions.
    meanings
        A sentence for each column of the method's own that is to be shown, or to replace a usual one.
    """
    findings = result.record["findings"]
    samples = findings.get("samples", result.record["inputs"]["data"]["samples"])  # older results lack it
    page.methods(
        f"A regulatory network of {findings['regulators']:,} regulators and {findings['genes']:,} genes was "
        f"inferred from {samples:,} samples with {method}."
    )
    network = result.raw_table("network")  # with millions of edges, their names must stay coded
    if isinstance(network, Grid):
        raise TypeError("network is a matrix, and no table of edges")
    regulators, scores = factorised(network["regulator"]), network[score]
    counts = np.bincount(regulators.codes)
    sizes = {regulators.values[code]: int(counts[code]) for code in np.argsort(-counts, kind="stable")}
    chosen = page.choose("regulator with targets", list(sizes), next(iter(sizes), ""), genes=True)
    if not sizes:
        return
    page.figure(
        "regulon_sizes",
        "Regulon sizes",
        f"A regulon is a regulator's targets. The median size is {np.median(list(sizes.values())):,g}, "
        f"among the {len(sizes):,} of {findings['regulators']:,} regulators that have any.",
        partial(_draw_sizes, {page.symbols.label(name): size for name, size in sizes.items()}),
    )

    drawn = np.flatnonzero(regulators.codes == list(regulators.values).index(chosen))[:_DRAWN_TARGETS]
    cut = f", and the strongest {len(drawn)} are drawn" if len(drawn) < sizes[chosen] else ""
    name = page.symbols.label(chosen)
    edges = expanded(labelled(_take(network, network, drawn), ["target"], page.symbols))
    axis = f"{label[:1].upper()}{label[1:]} with {plots.label(name, 18)}" + (f" ({unit})" if unit else "")
    page.figure(
        "regulon",
        f"The targets of {name}",
        f"It has {sizes[chosen]:,}{cut}. The viewer below has every regulator.",
        partial(_draw_regulon, edges, score, axis),
    )

    meanings = _MEANINGS | dict(meanings or {})
    shown = [*_ENDS, score, *(name for name in meanings if name not in (score, *_TESTS))]
    tests = [name for name in _TESTS if name in network]
    by_size = np.argsort(-counts[regulators.codes], kind="stable")
    page.viewer(
        "Browse the network",
        "Pick a regulator to see its targets, or a target to see its regulators, the strongest first. To "
        "look up a pair, type both names. Only a pair that was kept as an edge has a q-value. A bar is as "
        f"long as the {label}, and points to the sign of the correlation, which suggests activation or "
        "repression unless it is near 0. An edge is a dependence, and no proof of regulation.",
        _take(network, [*shown, *tests[-1:]], by_size),
        pick="regulator",
        label="target",
        size=score,
        sign="rho",
        sides=("falling with it", "rising with it"),
        absent="has no edge in this network",
        genes=_ENDS,
        meanings=meanings,
    )

    best = np.flatnonzero(scores >= np.sort(scores)[-_LISTED_EDGES:][0])
    best = best[np.argsort(-scores[best], kind="stable")[:_LISTED_EDGES]]
    caption = f"{len(best):,} of the {len(regulators):,} in network.tsv. Look for others in the viewer."
    if not directed:
        caption += f" An edge between two regulators is listed both ways, since {label} has no direction."
    strongest = expanded(_take(network, [*shown, *tests], best))
    page.table("The strongest edges", caption, strongest, meanings=meanings, genes=_ENDS)


def _take(table: Table, names: Iterable[str], rows: NDArray[np.intp]) -> Table:
    return {name: rows_of(table[name], rows) for name in names}


def _draw_sizes(sizes: dict[str, int], figure: "Figure") -> None:
    spread, largest = figure.subplots(1, 2)
    counts = list(sizes.values())
    width = math.ceil(counts[0] / 40)
    spread.hist(counts, np.arange(0.5, counts[0] + width, width).tolist(), color=plots.MUTED)
    spread.set(xlabel="Targets", ylabel="Regulators", title="All regulons")
    spread.locator_params(integer=True)
    plots.bars(largest, list(sizes)[:_DRAWN_REGULONS], counts[:_DRAWN_REGULONS])
    largest.set(xlabel="Targets", title="The largest")


def _draw_regulon(edges: Table, score: str, axis: str, figure: "Figure") -> None:
    axes = figure.subplots()
    positions = np.arange(len(edges[score]))
    for side, colour, name in (
        (edges["rho"] >= 0, plots.UP, "Rises with the regulator (rho > 0)"),
        (edges["rho"] < 0, plots.DOWN, "Falls with it"),
    ):
        if side.any():
            axes.bar(positions[side], edges[score][side], color=colour, label=name)
    axes.set_xticks(positions, [plots.label(name, 18) for name in edges["target"]], rotation=90)
    axes.set(ylabel=axis, xlim=(-1, max(len(positions), 12)))
    figure.legend(loc="outside upper center", ncols=2)
