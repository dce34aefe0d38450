"""The part of a page that says how the values were prepared, and shows each sample's depth.

``figure_data/depths.tsv`` has each ``sample``, its ``depth``, its ``size_factor``, which is 1 for the median
sample, and with ``--batch`` its ``batch``.
"""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet.data.tables import Table
from clnet.report import plots
from clnet.report.core import Report
from clnet.results.result import Result
from clnet.util.enumerating import joined
from clnet.util.package import OWN_PACKAGE
from clnet.util.wording import plural

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEPTH_TITLE = "Sequencing depth"
_MOST_ROWS, _MOST_POINTS, _MOST_BATCHES = 2000, 3000, 12
_MEANINGS = {
    "size_factor": "Its depth as it was allowed for, where the median sample has 1.",
    "batch": "The batch within which it was compared.",
}
_RESIDUALS = (
    "Dunn PK, Smyth GK (1996). Randomized quantile residuals. Journal of Computational and Graphical "
    "Statistics 5, 236. doi:10.1080/10618600.1996.10474708"
)
_MERGED = {
    "sum": "summed",
    "mean": "averaged",
    "first": "reduced to the first",
    "max-mean": "reduced to the one with the highest mean",
    "max-variance": "reduced to the most variable one",
}


def describe_preparation(record: Mapping[str, Any], page: Report) -> None:
    """Open the methods paragraph with what was done to the matrix, from its ``run.json``."""
    _describe_cleaning(record["inputs"]["data"], page)
    if record["package"]["name"] == OWN_PACKAGE and (conditions := record["options"].get("where")):
        page.methods(f"Only the samples annotated with {joined(conditions)} were used.")
    if preparation := record.get("preparation"):
        _describe_values(preparation, page)


def _describe_cleaning(matrix: Mapping[str, Any], page: Report) -> None:
    names = {step["action"]: step["names"] for step in matrix.get("steps", [])}
    layer, missing, duplicates = map(matrix["options"].get, ("layer", "missing", "duplicates"))
    if layer:
        page.methods(f"The values were taken from the layer {layer}.")
    if missing == "drop" and "dropped rows" in names:
        page.methods("Genes with missing values were left out.")
    if missing == "drop-samples" and "dropped columns" in names:
        page.methods("Samples with missing values were left out.")
    if "filled" in names:
        filling = "0" if missing == "zero" else f"the gene's {missing}"
        page.methods(f"Missing values in {plural(len(names['filled']), 'gene')} were replaced by {filling}.")
    if "merged rows" in names:
        genes = plural(len(names["merged rows"]), "gene")
        page.methods(f"For {genes} with several rows, those were {_MERGED.get(duplicates, 'merged')}.")


def _describe_values(preparation: Mapping[str, Any], page: Report) -> None:
    form, layer = preparation["form"], preparation.get("layer")
    if layer:
        page.methods(f"The counts were taken from the layer {layer}.")
    elif form:
        page.methods(f"The input was recognised as {form}.")
        if "depth_removed" not in preparation:  # then it was recorded by a method that needs counts
            page.methods("Whole counts were recovered from these values.")
    if preparation.get("method") == "quantile residuals":
        page.methods(
            "Sequencing depth was removed by replacing each count with its randomised quantile residual "
            "(Dunn and Smyth 1996), under a negative binomial whose mean was in proportion to the sample's "
            f"size factor ({preparation['size_factors']}).",
            _RESIDUALS,
        )
    elif preparation.get("method"):
        page.methods(
            "Sequencing depth was removed by comparing samples within strata of like depth, as measured by "
            f"{preparation['size_factors']}."
        )
    elif "depth_removed" in preparation:
        page.methods("The values were used as given, with no correction for sequencing depth.")
    if sizes := preparation.get("batch_sizes"):
        span = " to ".join(f"{size:,}" for size in sorted({min(sizes.values()), max(sizes.values())}))
        page.methods(
            f"Samples were compared only with those of the same {preparation['batch']} ({len(sizes):,} in "
            f"all, with {span} samples each)."
        )


def show_depths(result: Result, page: Report) -> None:
    """Add a figure and a table of the depths that were removed."""
    depths = result.columns("figure_data/depths")
    measure = result.record["preparation"]["depth_measure"]
    low, high = np.quantile(depths["size_factor"], [0.05, 0.95])
    page.figure(
        "sequencing_depth",
        DEPTH_TITLE,
        f"Each sample's depth ({measure}), and the size factor by which it was allowed for. Nine in ten size "
        f"factors are from {low:.2g} to {high:.2g}. These differences were removed before the analysis.",
        partial(_draw, depths, measure),
        height=2.6,
    )
    shallowest = np.argsort(depths["depth"], kind="stable")
    page.table(
        "Each sample's depth",
        "The shallowest first. figure_data/depths.tsv has every sample.",
        {name: column[shallowest] for name, column in depths.items()},
        meanings={"depth": f"Its sequencing depth: {measure}.", **_MEANINGS},
        rows=_MOST_ROWS,
    )


def _draw(depths: Table, measure: str, figure: "Figure") -> None:
    ranked, compared = figure.subplots(1, 2, sharey=True)
    depth, factors = depths["depth"], depths["size_factor"]
    rising = np.argsort(depth, kind="stable")
    ranks = np.unique(np.linspace(0, len(rising) - 1, _MOST_POINTS).round().astype(np.intp))
    drawn = rising[ranks]
    batches = depths["batch"][drawn] if "batch" in depths else np.full(len(drawn), "")
    names = sorted(set(batches.tolist()))
    if len(names) > _MOST_BATCHES:
        batches, names = np.full(len(drawn), ""), [""]
    for name, colour in zip(names, plots.PALETTE, strict=False):
        own = batches == name
        style: dict[str, Any] = {"color": colour, "markersize": 2.5, "markeredgewidth": 0, "alpha": 0.8}
        ranked.plot(ranks[own] + 1, depth[drawn[own]], "o", **style)
        compared.plot(factors[drawn[own]], depth[drawn[own]], "o", **style)
    ranked.yaxis.set_major_formatter("{x:,.10g}")
    ranked.set(xlabel="Samples, from the shallowest", ylabel=f"Depth ({plots.label(measure)})")
    ranked.set_ylim(bottom=0)
    compared.set(xlabel="Size factor")
    if len(names) > 1:
        labels = [plots.label(name, 18) for name in names]
        across = min(len(names), 6)
        figure.legend(ranked.lines, labels, loc="outside upper center", ncols=across, markerscale=2)
