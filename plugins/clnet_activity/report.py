"""The page of the regulators' activity."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet import Coded, Grid, Report, Result, ops, plots
from clnet_activity.figure_data import browsed_samples
from clnet_activity.groups.report import VIPER, add_contrasts, add_methods
from clnet_activity.regulons import least_targets

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Groups = Mapping[str, Mapping[str, str]]  # by annotation, each sample's group

_MEANINGS = {
    "sd": "The standard deviation of its activity over the samples.",
    "highest": "Its highest activity, in the sample highest_in.",
    "lowest": "Its lowest activity, in the sample lowest_in.",
}
_DECOUPLER = (
    "Badia-i-Mompel P et al. (2022). decoupleR: ensemble of computational methods to infer biological "
    "activities from omics data. Bioinformatics Advances 2, vbac016. doi:10.1093/bioadv/vbac016"
)
_SCENIC = (
    "Aibar S et al. (2017). SCENIC: single-cell regulatory network inference and clustering. Nature Methods "
    "14, 1083. doi:10.1038/nmeth.4463"
)
_METHODS = {
    "area": ("analytic rank-based enrichment (aREA, of VIPER; Alvarez et al. 2016)", VIPER),
    "ulm": ("the t value of a univariate linear model (ULM; Badia-i-Mompel et al. 2022)", _DECOUPLER),
    "aucell": (
        "the area under their recovery curve in the top 5% of genes (AUCell; Aibar et al. 2017)",
        _SCENIC,
    ),
}
_METAVIPER = (
    "Ding H et al. (2018). Quantitative assessment of protein activity in orphan tissues and single cells "
    "using the metaVIPER algorithm. Nature Communications 9, 1471. doi:10.1038/s41467-018-03843-3"
)


def report(result: Result, page: Report) -> None:
    """Fill the page with any contrasts, the leading regulators, and a viewer of all scores."""
    regulators, samples = (result.record["findings"][name] for name in ("regulators", "samples"))
    _methods(result, page)
    options, leaders = result.record["options"], result.grid("figure_data/leaders")
    leaders = Grid(
        leaders.values, page.symbols.labels(leaders.rows).tolist(), leaders.columns, leaders.corner
    )
    groups = _groups(result)
    strips = dict(list(groups.items())[:1])
    if "contrasts" in result:
        add_methods(result, page)
        add_contrasts(result, page)
    is_signed = options.get("method") != "aucell"
    reading = "Above 0 the targets move as if the regulator were more active."
    if not is_signed:
        reading = "At 0 no target is among the top 5% of the genes, and at 1 they come first."
    reading += " A score is no test of significance."
    if samples == 1:
        page.figure(
            "activity",
            "The regulators furthest from 0",
            reading,
            partial(_draw_one, leaders),
            height=0.9 + 0.12 * len(leaders.rows),
            width=4.5,
        )
    else:
        drawn = len(leaders.columns)
        some = f", in {drawn:,} evenly spaced samples" if drawn < samples else ""
        page.figure(
            "activity",
            "The most variable regulators",
            f"{len(leaders.rows):,} of {regulators:,}{some}. Similar rows, and similar columns, are put side "
            f"by side. {reading}",
            partial(_draw_many, leaders, is_signed, strips),
            height=1.8 + 0.11 * len(leaders.rows) + 0.5 * len(strips),
        )
        page.table(
            "Regulators by variability",
            "activity.tsv has every regulator in every sample.",
            result.columns("figure_data/regulators"),
            meanings=_MEANINGS,
            rows=2000,
            genes=["regulator"],
        )
    _add_viewer(result, groups, page)


def _groups(result: Result) -> Groups:
    if "figure_data/samples" not in result:
        return {}
    table = result.columns("figure_data/samples")
    samples = table.pop("sample").tolist()
    return {title: dict(zip(samples, labels.tolist(), strict=True)) for title, labels in table.items()}


def _browsed(result: Result) -> tuple[Grid, str]:
    """Return the scores that the viewer holds, and a sentence on those that it leaves out."""
    regulators, samples = (result.record["findings"][name] for name in ("regulators", "samples"))
    if browsed_samples(regulators, samples) == samples:
        return result.grid("activity"), ""
    # A large result of clnet 0.1.0 has only the heat map's values.
    grid = result.grid("figure_data/browsed" if "figure_data/browsed" in result else "figure_data/leaders")
    which = (
        "every regulator"
        if len(grid.rows) == regulators
        else f"the {len(grid.rows)} most variable regulators"
    )
    return grid, (
        f" The page has room for {which} in {len(grid.columns):,} evenly spaced samples of the {samples:,}. "
        "activity.tsv has all."
    )


def _add_viewer(result: Result, groups: Groups, page: Report) -> None:
    """Add every regulator's samples, the most variable regulator first. A lone sample has its regulators."""
    activity, left_out = _browsed(result)
    order = np.argsort(-activity.values.std(axis=1), kind="stable")
    sample_of = np.arange(len(activity.columns)).repeat(len(order))  # so that their groups take no room
    table: dict[str, Any] = {
        "regulator": Coded(activity.rows, np.tile(order, len(activity.columns))),
        "sample": Coded(activity.columns, sample_of),
        "activity": activity.values[order].T.ravel(),
    }
    titles = [f"{title} (annotation)" if title in table else title for title in groups]
    for title, group in zip(titles, groups.values(), strict=True):
        table[title] = Coded([group.get(sample, "") for sample in activity.columns], sample_of)
    pick, label = ("regulator", "sample") if len(activity.columns) > 1 else ("sample", "regulator")
    page.viewer(
        "Browse the scores",
        f"Pick a regulator to see its samples from the most active to the least, or a sample to see its "
        f"regulators.{left_out}",
        table,
        pick=pick,
        label=label,
        size="activity",
        sign=None if result.record["options"].get("method") == "aucell" else "activity",
        sides=("less active", "more active"),
        absent="is not among the regulators and samples here",
        genes=["regulator"],
        highest_first=True,
        groups=next(iter(titles), None),
    )


def _draw_one(leaders: Grid, figure: "Figure") -> None:
    axes, order = figure.subplots(), np.argsort(-leaders.values[:, 0], kind="stable")
    plots.bars(axes, [leaders.rows[at] for at in order], leaders.values[order, 0], signed=True)
    axes.set_xlabel(f"Activity in {plots.label(leaders.columns[0])}")


def _draw_many(leaders: Grid, is_signed: bool, strips: Groups, figure: "Figure") -> None:
    with ops.importing():
        from scipy.cluster.hierarchy import leaves_list, linkage

    rows, columns = (
        leaves_list(linkage(each, "ward")) if len(each) > 2 else np.arange(len(each))
        for each in (leaders.values, leaders.values.T)
    )
    names = [leaders.rows[at] for at in rows.tolist()], [leaders.columns[at] for at in columns.tolist()]
    ordered = Grid(leaders.values[np.ix_(rows, columns)], *names, "Regulators")
    plots.heat_map(figure, ordered, "Activity", signed=is_signed, columns="Samples", groups=strips)


def _signature(record: Mapping[str, Any]) -> str:
    """Say what a sample's genes were ranked by."""
    options, preparation = record["options"], record.get("preparation", {})
    if record["findings"].get("signature", options["signature"]) == "none":
        caveat = "; depth was removed only to estimate modes" if preparation.get("method") else ""
        return f"its column{caveat}"
    if preparation.get("method") == "quantile residuals":
        if options.get("method") == "ulm":
            return "its residuals' normal quantiles, averaged over two mirrored draws"
        centred = ", centred within strata of like depth" if preparation["amplified"] else ""
        return f"its residuals, and its scores are the means over two mirrored draws of those{centred}"
    scaled = f"each gene's z-score across the samples{' of its batch' if preparation.get('batch') else ''}"
    if preparation.get("method"):
        return f"{scaled}, and each regulator's scores were then centred within the strata"
    if options["normalise"] and not preparation:  # a stored result of clnet 0.1.0
        return f"{scaled}, after the counts were scaled to one depth and logged"
    return scaled


def _methods(result: Result, page: Report) -> None:
    options, findings = result.record["options"], result.record["findings"]
    least = least_targets(options["min_targets"], options.get("group_by"))
    method, paper = _METHODS[options.get("method", "area")]
    page.methods(
        f"The activity of {ops.plural(findings['regulators'], 'regulator')} with at least {least:,} "
        f"targets was scored in {ops.plural(findings['samples'], 'sample')} by {method}. A sample's "
        f"signature was {_signature(result.record)}.",
        paper,
    )
    if options.get("pleiotropy"):
        page.methods(
            "In each sample, a score lost what stronger regulators explained through shared targets."
        )
    if ranked := findings.get("ranked_genes"):
        among = "among at least" if len(options["regulon"]) > 1 else "among"
        page.methods(f"Targets were ranked {among} {ranked:,} genes.")
    if len(options["regulon"]) > 1:
        page.methods(
            f"The scores from {len(options['regulon'])} networks were combined as in metaVIPER (Ding et al. "
            "2018).",
            _METAVIPER,
        )
