"""The part of a page that shows the factors' gene sets."""

from typing import TYPE_CHECKING

import numpy as np

from clnet import Report, Result, Table, plots
from clnet_nmf.arrays import Indices
from clnet_nmf.enrichment.sets import LEAST_GENES
from clnet_nmf.enrichment.tables import FDR, best_rows, top_count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWN_SETS, _DRAWN_EACH = 30, 4
_SHOWN_EACH = 50  # a factor's rows in the page's table
_LARGEST_DOT = 110  # square points
_MEANINGS = {
    "size": "The set's genes among those analysed.",
    "overlap": "How many of them are among the top genes.",
    "expected": "How many would be by chance, among genes of like level and spread.",
    "qvalue": "The false discovery rate, over all factors and sets of this rank.",
    "genes": "Those of the overlap, best first.",
}
_RANKED_BY = {
    "factor": "whose share of a sample correlated best with the factor's",
    "program": "of highest score",
}
_PAPERS = (
    "Mantel N and Haenszel W (1959). Statistical aspects of the analysis of data from retrospective studies "
    "of disease. Journal of the National Cancer Institute 22, 719. doi:10.1093/jnci/22.4.719",
    "Benjamini Y and Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society B 57, 289. "
    "doi:10.1111/j.2517-6161.1995.tb02031.x",
)


def add_gene_set_methods(result: Result, noun: str, page: Report) -> None:
    """Say how gene sets were tested, if the run had ``--gene-sets``."""
    if "tested_sets" not in (findings := result.record["findings"]):
        return
    top = top_count(findings["universe"])
    page.methods(
        f"Of {findings['universe']:,} genes, up to {top} {_RANKED_BY[noun]} were taken as each {noun}'s top "
        f"genes. Their overlap with each of {findings['tested_sets']:,} gene sets of {LEAST_GENES} or more "
        "genes was tested by a one-sided exact test, stratified by the genes' mean and coefficient of "
        f"variation{', and by whether they were factorised' if noun == 'program' else ''} (Mantel and "
        f"Haenszel 1959). The false discovery rate was controlled over all {noun}s and sets of a rank "
        "(Benjamini and Hochberg 1995).",
        *_PAPERS,
    )


def add_gene_sets(result: Result, folder: str, noun: str, page: Report) -> None:
    """Add one rank's enriched sets, if the run had ``--gene-sets``."""
    if f"{folder}enrichment" not in result:
        return
    table, top = result.columns(f"{folder}enrichment"), top_count(result.record["findings"]["universe"])
    factors = list(best_rows(table, noun))
    own_rows = [np.flatnonzero(table[noun] == factor) for factor in factors]
    hits = [rows[table["qvalue"][rows] <= FDR] for rows in own_rows]
    if any(map(len, hits)):
        _add_dots(table, factors, hits, noun, page)
        shown = np.concatenate([rows[:_SHOWN_EACH] for rows in hits])
        caption = (
            f"The sets with a q-value of {FDR} or less, up to {_SHOWN_EACH} for each {noun}. A hit says that "
            f"the {noun}'s top genes are in the set more often than like genes are, not that the {noun} is "
            "real or that the pathway is active."
        )
    else:
        shown = np.array([rows[0] for rows in own_rows])
        caption = f"No set has a q-value of {FDR} or less. These are the nearest, and may well be chance."
    columns = {name: column[shown] for name, column in table.items() if name != "pvalue"}
    if "genes_symbol" in columns:
        columns["genes"], columns["genes_id"] = columns.pop("genes_symbol"), columns["genes"]
    caption += f" The top genes are up to {top} {_RANKED_BY[noun]}. From {folder}enrichment.tsv."
    page.table(f"Gene sets of each {noun}", caption, columns, meanings=_MEANINGS, rows=len(shown))


def on_gene_sets(result: Result, folder: str, noun: str) -> str:
    """Return a sentence for the page's first paragraph, or nothing if the run had no ``--gene-sets``."""
    if f"{folder}enrichment" not in result:
        return ""
    rows = best_rows(result.columns(f"{folder}enrichment"), noun)
    if not (count := sum(row is not None for row in rows.values())):
        return f" No {noun} has an enriched gene set."
    return f" Gene sets are enriched in {count} of the {len(rows)} {noun}s."


def _add_dots(table: Table, factors: list[str], hits: list[Indices], noun: str, page: Report) -> None:
    """Draw the best sets of each factor, with a dot for every factor in which they are significant."""
    each = min(_DRAWN_EACH, max(1, _DRAWN_SETS // len(factors)))
    sets = list(dict.fromkeys(name for rows in hits for name in table["set"][rows[:each]]))
    dots = [(x, row) for x, rows in enumerate(hits) for row in rows[np.isin(table["set"][rows], sets)]]
    across, rows = np.array(dots).T
    down = [sets.index(name) for name in table["set"][rows]]
    overlaps, strengths = table["overlap"][rows], -np.log10(table["qvalue"][rows])

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        areas = _LARGEST_DOT * overlaps / overlaps.max()
        points = axes.scatter(
            across, down, areas, strengths, cmap="viridis_r", vmin=0, linewidths=0, zorder=2
        )
        axes.set_xticks(range(len(factors)), list(map(plots.label, factors)))
        axes.set_yticks(range(len(sets)), [plots.label(name, 48) for name in sets], fontsize=7)
        axes.set(xlim=(-0.5, len(factors) - 0.5), ylim=(len(sets) - 0.4, -0.6), xlabel=noun.capitalize())
        axes.tick_params(length=0)
        if sum(len(factor) + 1 for factor in factors) > 45:
            axes.tick_params(axis="x", rotation=90)
        axes.grid(color=plots.MUTED, alpha=0.25, linewidth=0.5)
        figure.colorbar(points, label="\N{MINUS SIGN}log10 q-value", aspect=30)

    caption = (
        f"At k = {len(factors)}, up to {each} of each {noun}'s best sets. A dot marks a q-value of {FDR} or "
        f"less, and its area is the number of the {noun}'s top genes in the set, at most {overlaps.max()}."
    )
    page.figure("gene_sets", f"What each {noun} means", caption, draw, height=1.3 + 0.18 * len(sets))
