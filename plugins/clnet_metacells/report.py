"""The page of ``metacells``: where the metacells lie, their sizes, their purity, and the components.

In ``figure_data/``, ``positions.tsv`` has ``first`` and ``second`` in the order of ``metacells.tsv``,
``purity.tsv`` has ``annotation`` and ``purity``, and ``components.tsv`` has ``strength``.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import Report, Result, Table, ops, plots
from clnet_metacells.annotations import CELLS, DEPTH, MIXED
from clnet_metacells.components import LEVEL_STEPS, MARGIN

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS, _MOST_COLOURS, _MOST_BARS, _BINS = 3000, 10, 15, 30
_LISTED = 5000
_PAPER = (
    "Baran Y et al. (2019). MetaCell: analysis of single-cell RNA-seq data using K-nn graph partitions. "
    "Genome Biology 20, 206. doi:10.1186/s13059-019-1812-2"
)
_MEANINGS = {CELLS: "How many cells it has.", DEPTH: "The sum of their counts."}


def report(result: Result, page: Report) -> None:
    """Fill the page from a result's tables and its ``run.json``."""
    options, findings = result.record["options"], result.record["findings"]
    metacells = result.columns("metacells")
    groups = list(dict.fromkeys(filter(None, [options["batch"], *(options["group_by"] or [])])))
    purity = result.columns("figure_data/purity") if "figure_data/purity" in result else None
    if "figure_data/positions" in result:
        title = _colouring(metacells)
        page.figure(
            "positions",
            "The metacells",
            "Each metacell at its cells' mean scores on the first components"
            f"{f', coloured by {title}' if title else ''}. Those of one cluster lie together, since its "
            "cells were divided at random.",
            partial(_draw_positions, result.columns("figure_data/positions"), title, metacells.get(title)),
        )
    page.figure(
        "sizes",
        "Sizes and depths",
        "Metacells by their cells and by their counts. Later commands remove depth from them, as from any "
        "counts.",
        partial(_draw_sizes, metacells[CELLS], metacells[DEPTH]),
        height=2.8,
    )
    if purity is not None:
        page.figure(
            "purity",
            "Purity",
            "The share of the cells that have their metacell's commonest value. No annotation shown here "
            "played a part in the pooling. To keep one from being mixed, give it as --group-by.",
            partial(_draw_purity, purity),
            height=1 + 0.25 * min(len(purity["purity"]), _MOST_BARS),
        )
    if "figure_data/components" in result:
        page.figure(
            "components",
            "Components against noise",
            "Each principal component's variance, over the largest that the same genes give when they are "
            "made independent. Only those above the line were used to tell cells apart.",
            partial(_draw_components, result.columns("figure_data/components")["strength"]),
            height=2.8,
        )
    page.table(
        "All metacells",
        f"From metacells.tsv. A label is that of over half of the cells, or else {MIXED}. A measurement is "
        "their mean, and a depth their sum.",
        metacells,
        meanings=_MEANINGS,
        rows=_LISTED,
    )
    _add_methods(options["size"], groups, findings, page)


def _colouring(metacells: Table) -> str:
    """Choose the annotation with the most labels, among those for which there are enough colours."""
    labels = {name: values for name, values in metacells.items() if name not in ("metacell", CELLS, DEPTH)}
    counts = {
        name: len({*each.tolist()} - {MIXED}) for name, each in labels.items() if each.dtype.kind != "f"
    }
    fitting = [name for name, count in counts.items() if 1 < count <= _MOST_COLOURS]
    return max(fitting, key=counts.__getitem__, default="")


def _draw_positions(positions: Table, title: str, labels: NDArray[Any] | None, figure: "Figure") -> None:
    axes, first = figure.subplots(), positions["first"] / LEVEL_STEPS
    second = positions["second"] / LEVEL_STEPS if "second" in positions else np.arange(len(first)) + 1
    shown = np.unique(np.linspace(0, len(first) - 1, _MOST_POINTS).astype(int))
    texts = np.full(len(shown), MIXED) if labels is None else labels[shown].astype(str)
    for number, text in enumerate(sorted(set(texts), key=lambda text: (text == MIXED, text))):
        own = shown[texts == text]
        colour = plots.MUTED if text == MIXED else f"C{number}"
        axes.scatter(first[own], second[own], 14, colour, linewidths=0, label=f" {plots.label(text)}")
    axes.set(xlabel="Component 1", ylabel="Component 2" if "second" in positions else "Metacell")
    if title:
        figure.legend(loc="outside right upper", title=plots.label(title))


def _draw_sizes(sizes: NDArray[Any], depths: NDArray[Any], figure: "Figure") -> None:
    for axes, values, name in zip(figure.subplots(1, 2), (sizes, depths), ("Cells", "Counts"), strict=True):
        step = -(-(np.ptp(values) + 1) // _BINS)
        axes.hist(values, np.arange(values.min(), values.max() + step + 1, step) - 0.5, color=plots.DOWN)
        axes.set(xlabel=name, ylabel="Metacells")
        axes.locator_params(integer=True, nbins=4)


def _draw_purity(purity: Table, figure: "Figure") -> None:
    axes = figure.subplots()
    plots.bars(axes, purity["annotation"][:_MOST_BARS], 100 * purity["purity"][:_MOST_BARS])
    axes.set(xlim=(0, 100), xlabel="Cells with their metacell's commonest value (%)")


def _draw_components(strengths: NDArray[Any], figure: "Figure") -> None:
    axes = figure.subplots()
    colours = np.where(strengths > MARGIN, plots.UP, plots.MUTED)
    axes.bar(np.arange(len(strengths)) + 1, strengths, color=colours)
    axes.axhline(MARGIN, color=plots.INK, linewidth=0.8)
    axes.set(xlabel="Component", ylabel="Variance over noise's largest")
    axes.locator_params("x", integer=True)


def _add_methods(size: int, groups: list[str], findings: dict[str, Any], page: Report) -> None:
    within = f" that shared their {' and '.join(groups)}" if groups else ""
    page.methods(
        f"The {findings['cells']:,} cells were pooled into {ops.plural(findings['metacells'], 'metacell')} "
        f"(Baran et al. 2019) of about {size:,} cells{within}, by summing all of their counts.",
        _PAPER,
    )
    page.methods(
        f"Principal components were found from {ops.plural(findings['genes'], 'variable gene')}, each "
        "divided by the cell's depth and scaled to unit variance. Those were kept whose variance was over "
        f"{MARGIN:g} times the largest that the values gave with random signs ({findings['components']} in "
        "all)."
    )
    if findings["components"]:
        page.methods(
            "The cells were bisected by 2-means for as long as a cluster's scores varied clearly more than "
            "scores in which the genes had been given cancelling signs."
        )
    page.methods(
        f"Each final cluster ({findings['clusters']:,} in all) was divided into metacells at random."
    )
