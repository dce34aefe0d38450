"""The classes' part of the page, for one query: a figure, a table and the methods."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from clnet import Report, Result, Table, ops, plots
from clnet_connect.classes.table import CONNECTED, DIRECTIONS, LEADING
from clnet_connect.reference_null.pvalues import FDR

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BARS, _LISTED = 8, 250
_MEANINGS = {
    "direction": "Whether the row is about the mimics or the reversers.",
    "members": "The perturbagens in the class. All doses, cell lines and replicates of one count once.",
    "connected": f"The members that go this way with a p-value of at most {CONNECTED}, uncorrected.",
    "pvalue": "The larger of the rank's and the connection's p-value.",
    "qvalue": "The false discovery rate, over this query's classes in both directions.",
    "significant": f"Whether the false discovery rate is at most {FDR}.",
    "leading": f"Up to {LEADING} connected members, from the strongest.",
    "rank_pvalue": "The chance that members drawn at random would lead the perturbagens so far.",
    "connection_pvalue": "The chance of such connections, if at most one member is related to the signature.",
}
_PAPERS = (
    "Kolde R et al. (2012). Robust rank aggregation for gene list integration and meta-analysis. "
    "Bioinformatics 28, 573. doi:10.1093/bioinformatics/btr709",
    "Benjamini Y and Heller R (2008). Screening for partial conjunction hypotheses. Biometrics 64, 1215. "
    "doi:10.1111/j.1541-0420.2007.00984.x",
)


def add_classes(result: Result, query: str, number: int, page: Report) -> None:
    """Add the classes of the ``query`` that has this ``number`` in the run, if they could be tested."""
    column, findings = result.record["options"]["class_column"], result.record["findings"]
    first = result.columns("classes", rows=len(DIRECTIONS) * findings["classes"] * (number + 1))
    if np.ma.is_masked(first["pvalue"]):
        return
    table = {name: values[first["query"] == query] for name, values in first.items() if name != "query"}
    caption = (
        f"A class of {column} is significant if its members lead the other perturbagens, and at least two of "
        f"them connect to the signature. Coloured bars pass at a false discovery rate of {FDR}, and grey "
        "ones are no evidence. Beside each bar is how many of the class's members connect."
    )
    bars = min(_BARS, findings["classes"])
    draw = partial(_draw_classes, table, bars)
    page.figure("classes", "Classes among the mimics and reversers", caption, draw, height=0.9 + 0.18 * bars)
    caption = "Each class of classes.tsv in both directions, from the smallest p-value."
    page.table(f"Classes for {query}", caption, table, meanings=_MEANINGS, rows=_LISTED)


def add_class_methods(result: Result, page: Report) -> None:
    """Say how the classes were tested, if they could be."""
    if np.ma.is_masked(result.columns("classes", rows=1)["pvalue"]):
        return
    column, findings = result.record["options"]["class_column"], result.record["findings"]
    classes = ops.plural(findings["classes"], "class", "classes")
    told_by = f"by {findings['perturbagen_column']}" if findings["perturbagen_column"] else "a set each"
    page.methods(
        f"The annotation {column} gave {classes} of two members or more. Each was tested for enrichment "
        f"among the mimics and among the reversers. Each of {findings['perturbagens']:,} perturbagens "
        f"({told_by}) counted once, with Simes's combination of its sets' one-sided p-values against random "
        "genes and the reference's background. A class's p-value was the larger of two: the least "
        "hypergeometric tail at the ranks of its second and later members, with Bonferroni's correction "
        "(after Kolde et al. 2012), and that of the partial conjunction test that at least two members "
        "connect (Benjamini and Heller 2008). Classes were called at a false discovery rate of "
        f"{FDR} over both directions.",
        *_PAPERS,
    )


def _draw_classes(table: Table, bars: int, figure: "Figure") -> None:
    """Draw the p-values of each direction's first classes. Those that are not significant are grey."""
    heights = 0 - np.log10(table["pvalue"])
    panels = zip(figure.subplots(1, 2), DIRECTIONS, (plots.UP, plots.DOWN), strict=True)
    for axes, direction, colour in panels:
        rows = np.flatnonzero(table["direction"] == direction)[:bars]
        plots.bars(axes, table["class"][rows], heights[rows])
        for level, (bar, row) in enumerate(zip(axes.patches, rows, strict=True)):
            passes = table["significant"][row]
            bar.set(color=colour if passes else plots.MUTED, alpha=1 if passes else 0.5, linewidth=0)
            share = f"  {table['connected'][row]:,} of {table['members'][row]:,}"
            axes.text(heights[row], level, share, verticalalignment="center", fontsize=7)
        title = (
            f"Among the {direction}s" if table["significant"][rows].any() else f"None among the {direction}s"
        )
        axes.set(title=title, xlabel="\N{MINUS SIGN}log₁₀ p", xlim=(0, 1.35 * max(heights.max(), 2)))
