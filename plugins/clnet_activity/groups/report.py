"""The contrasts' part of the page: regulators by significance, their targets, and their activity by group."""

import textwrap
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import Grid, Report, Result, plots
from clnet_activity.groups.comparing import FDR
from clnet_activity.groups.figure_data import LISTED_REGULATORS, PLOTTED_REGULATORS, from_both_ends

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Columns = Mapping[str, NDArray[Any]]

_DRAWN_GROUPS, _MAPPED_REGULATORS, _MAPPED_CONTRASTS = 12, 40, 40
_LISTED_ROWS, _BROWSED_REGULATORS, _SWITCHED_CONTRASTS = 3000, 500, 12
_LONG_NAME = 44  # characters, as gene sets have
_MEANINGS = {
    "targets": "Its targets in the matrix.",
    "difference": "Its mean activity in the group, less that in the control or the rest.",
    "z": "The p-value as a normal score, with the sign of the difference.",
    "pvalue": "Of a moderated t test of its activity between the samples.",
    "qvalue": "The false discovery rate within the contrast.",
    "enrichment": "How far its targets stand out among the genes, in units of what permuted labels give.",
    "enrichment_pvalue": "The share of the permutations that give as much, either way.",
}
VIPER = (
    "Alvarez MJ et al. (2016). Functional characterization of somatic mutations in cancer using "
    "network-based inference of protein activity. Nature Genetics 48, 838. doi:10.1038/ng.3593"
)
_LIMMA = (
    "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Statistical Applications in Genetics and Molecular Biology 3, Article 3. "
    "doi:10.2202/1544-6115.1027"
)


def add_contrasts(result: Result, page: Report) -> None:
    """Add the figures, viewers and tables of the contrasts. ``--focus`` names the group to open with."""
    overview, rows = result.columns("figure_data/contrasts"), result.columns("contrasts")
    groups = overview["group"].tolist()
    titles = [f"{group} vs {versus}" for group, versus in zip(groups, overview["versus"], strict=True)]
    scores, targets = (result.columns(f"figure_data/{name}") for name in ("activity_by_group", "targets"))
    signatures, edges = result.columns("signatures"), result.columns("leading_edge")
    browsed = max(_BROWSED_REGULATORS // min(len(groups), _SWITCHED_CONTRASTS), 100)

    def add_contrast(title: str, page: Report) -> None:
        number = titles.index(title)
        group = groups[number]
        own_lines = (line for line in result.record["summary"] if line.startswith(f"{title} ("))
        found = f"{overview['regulators'][number]:,} regulators differ at FDR {FDR}"
        page.lead(next(own_lines, f"{title}: {found if overview['tested'][number] else 'not tested'}."))
        if overview["tested"][number]:
            leaders = _leaders(rows, group, LISTED_REGULATORS)
            _add_leaders(title, leaders, _rows_of(targets, "group", group), page)
            ranked = _rows_of(rows, "group", group)["regulator"]
            _add_leading_edges(_rows_of(edges, "group", group), ranked, browsed, page)
        _add_scores(result, title, _leaders(rows, group, PLOTTED_REGULATORS), scores, page)
        genes = _rows_of(signatures, "group", group)
        listed = {name: own for name, own in genes.items() if name not in ("contrast", "group")}
        page.table(f"The genes of {title}", "The first of signatures.tsv.", listed, genes=["gene"])

    page.switch(
        "Contrast",
        titles,
        titles[groups.index(page.choose("group", groups, groups[0]))],
        add_contrast,
        most=_SWITCHED_CONTRASTS,
    )
    if len(tested := overview["group"][overview["tested"]][:_MAPPED_CONTRASTS].tolist()) > 2:
        _add_map(rows, tested, page)

    each_most = max(_LISTED_ROWS // len(groups), 1)
    listed = np.concatenate([np.flatnonzero(rows["group"] == group)[:each_most] for group in groups])
    some = f" The first {each_most:,} of each contrast are here." if len(listed) < len(rows["group"]) else ""
    page.table(
        "Regulators by significance",
        f"From contrasts.tsv.{some}",
        {name: rows[name][listed] for name in ("regulator", *rows)},
        meanings=_MEANINGS,
        rows=len(listed),
        genes=["regulator"],
        floors={"enrichment_pvalue": 1 / (result.record["options"]["permutations"] + 1)},
    )
    if len(groups) > 1:
        meanings = {"regulators": f"Those that differ at a false discovery rate of {FDR}."}
        page.table(
            "Contrasts", "The replicates on each side, and what was found.", overview, meanings=meanings
        )


def _rows_of(table: Columns, column: str, value: str) -> Columns:
    rows = np.flatnonzero(table[column] == value)
    return {name: values[rows] for name, values in table.items()}


def _leaders(rows: Columns, group: str, count: int) -> Columns:
    own = _rows_of(rows, "group", group)
    chosen = from_both_ends(own["difference"], count)
    return {name: values[chosen] for name, values in own.items()}


def _add_leaders(title: str, leaders: Columns, targets: Columns, page: Report) -> None:
    own = [_rows_of(targets, "regulator", regulator) for regulator in leaders["regulator"]]
    page.figure(
        "regulators",
        f"{title}: the most significant regulators each way",
        f"Left: each one's test, in grey if it is not significant at a false discovery rate of {FDR}. Right: "
        "where its targets lie among the genes, which are sorted by their own t. Activated targets are red "
        "and repressed ones blue, so a regulator that is more active has red on the right and blue on the "
        "left.",
        partial(_draw_leaders, page.symbols.labels(leaders["regulator"]), leaders, own),
        height=0.9 + 0.19 * len(own),
    )


def _draw_leaders(labels: NDArray[Any], leaders: Columns, targets: list[Columns], figure: "Figure") -> None:
    tests, strips = figure.subplots(1, 2, sharey=True, width_ratios=(1, 2.4))
    plots.bars(tests, labels, leaders["z"], signed=True)
    for bar, qvalue in zip(tests.patches, leaders["qvalue"], strict=True):
        if qvalue > FDR:
            bar.set_color(plots.MUTED)
    tests.set_yticks(range(len(labels)), [plots.label(each, _LONG_NAME) for each in labels])
    tests.set_xlabel("z")
    # One line of many strokes for each colour keeps the figure small and quick.
    for colour, sign, low, high in (
        (plots.UP, 1, -0.4, 0),
        (plots.DOWN, -1, 0, 0.4),
        (plots.MUTED, 0, -0.2, 0.2),
    ):
        places = [np.unique(each["position"][np.sign(each["mode"]) == sign].round(3)) for each in targets]
        x, y = np.concatenate(places), np.arange(len(places)).repeat(list(map(len, places)))
        strokes = np.stack([y + low, y + high, np.full(len(y), np.nan)], axis=1).ravel()
        strips.plot(x.repeat(3), strokes, color=colour, linewidth=0.5, solid_capstyle="butt")
    strips.hlines(range(len(targets)), 0, 1, plots.MUTED, linewidth=0.3)
    strips.set_xlim(-0.005, 1.005)
    strips.set_xticks([0.04, 0.5, 0.96], ["down", "Genes, by t", "up"])
    strips.tick_params(length=0)
    strips.spines[:].set_visible(False)


def _add_scores(result: Result, title: str, leaders: Columns, scores: Columns, page: Report) -> None:
    regulators = [each for each in leaders["regulator"] if each in scores["regulator"]]
    if not regulators:
        return
    every = list(dict.fromkeys(scores["group"].tolist()))
    sides = leaders["group"][0], result.record["options"]["control"]
    wanted = sorted(every, key=lambda group: group not in sides)[:_DRAWN_GROUPS]
    groups = [group for group in every if group in wanted]
    panels = {}
    for regulator in regulators:
        own = _rows_of(scores, "regulator", regulator)
        panels[page.symbols.label(regulator)] = [own["activity"][own["group"] == group] for group in groups]
    unit = "pool of samples" if result.record["options"]["pool_by"] else "sample"
    caption = (
        f"The leading regulators of {title}. A dot is a {unit}, and a line the mean of its group's dots."
    )
    if len(scores["group"]) < result.record["findings"]["replicates"] * len(set(scores["regulator"])):
        caption += " Of a large group, evenly spaced ones are drawn."
    if blocks := result.record["findings"]["blocks"]:
        caption += f" The effects of {blocks} are taken off."
    if len(groups) < len(every):
        caption += f" {len(groups)} of the {len(every):,} groups are drawn."
    draw = partial(_draw_scores, groups, panels)
    page.figure("groups", "Activity by group", caption, draw, height=2.7 + 0.15 * (len(groups) // 4))


def _draw_scores(groups: list[str], panels: Mapping[str, list[NDArray[Any]]], figure: "Figure") -> None:
    axes, width = figure.subplots(), 0.8 / len(groups)
    for number, by_regulator in enumerate(zip(*panels.values(), strict=True)):
        values, middles = np.array(by_regulator), np.arange(len(panels)) - 0.4 + (number + 0.5) * width
        spread = (np.arange(values.shape[1]) * 0.618 + 0.5) % 1 - 0.5
        x, size = middles[:, None] + 0.7 * width * spread, 3 if values.shape[1] * len(groups) < 150 else 1.5
        axes.plot(x.ravel(), values.ravel(), "o", color=f"C{number}", markersize=size, mew=0)
        axes.hlines(values.mean(axis=1), middles - width / 2, middles + width / 2, plots.INK, linewidth=1)
    names = [plots.label(name, _LONG_NAME).replace("_", " ") for name in panels]
    axes.set_xticks(range(len(panels)), [textwrap.fill(name, 12) for name in names], fontsize=6)
    axes.set_xlim(-0.5, len(panels) - 0.5)
    axes.tick_params(axis="x", length=0)
    axes.set_ylabel("Activity")
    legend = figure.legend(
        axes.lines, [plots.label(each) for each in groups], loc="outside lower center", ncols=4
    )
    for handle in legend.get_lines():
        handle.set_markersize(6)


def _add_map(rows: Columns, groups: list[str], page: Report) -> None:
    by_group = [_rows_of(rows, "group", group) for group in groups]
    each_most = max(_MAPPED_REGULATORS // len(groups), 1)
    highest = (own["regulator"][np.argsort(-own["z"], kind="stable")[:each_most]] for own in by_group)
    regulators = list(dict.fromkeys(name for names in highest for name in names))
    z_of = [dict(zip(own["regulator"], own["z"], strict=True)) for own in by_group]
    values = np.array([[z[name] for z in z_of] for name in regulators])
    grid = Grid(values, page.symbols.labels(regulators).tolist(), groups, "Regulators")
    page.figure(
        "contrasts",
        "The regulators of each group",
        "Those with the highest z in each contrast.",
        lambda figure: plots.heat_map(figure, grid, "z", signed=True, columns="Groups"),
        height=1.8 + 0.11 * len(regulators),
    )


def _add_leading_edges(edges: Columns, regulators: NDArray[Any], most: int, page: Report) -> None:
    """Add a viewer of one contrast's ``edges``, for the first of its ``regulators``."""
    kept = np.fromiter(map(set(regulators[:most]).__contains__, edges["regulator"]), bool)
    if not kept.any():
        return
    caption = "Pick a regulator to see the targets that drive its change."
    if len(regulators) > most:
        caption += f" The page has the {most:,} most significant regulators, and leading_edge.tsv has all."
    page.viewer(
        "Browse the leading edges",
        caption,
        {name: edges[name][kept] for name in ("regulator", "target", "t", "mode")},
        pick="regulator",
        label="target",
        size="t",
        sign="t",
        sides=("down", "up"),
        absent="is in none of these leading edges",
        genes=["regulator", "target"],
    )


def add_methods(result: Result, page: Report) -> None:
    """Say how the contrasts were tested."""
    options, findings = result.record["options"], result.record["findings"]
    against = options["control"] or "the mean of the others"
    model = f" and {findings['blocks']}" if findings["blocks"] else ""
    pooled = f", after pooling each group's samples by {options['pool_by']}" if options["pool_by"] else ""
    tested = "their scores' square roots" if options["method"] == "aucell" else "their scores"
    page.methods(
        f"The samples were grouped by {options['group_by']}, and each group was compared with {against} by "
        "moderated t tests (Smyth 2004) in a linear "
        f"model of the groups{model}{pooled} ({findings['replicates']:,} replicates in all). "
        f"Regulators were tested on {tested}, with no more prior than residual degrees of freedom, and "
        f"genes on {findings['gene_scale']}. False discovery rates are "
        "Benjamini and Hochberg's, within each contrast.",
        _LIMMA,
    )
    if findings.get("unequal_depths"):
        page.methods(
            "Where the two sides' cells differed in depth, a regulator's p-value is the larger of that "
            "and the one for the weighted sum of its targets' counts over their size factors."
        )
    if np.ma.count(result.columns("contrasts")["enrichment"]):
        page.methods(
            f"The targets' enrichment in the genes' t statistics was compared with "
            f"{options['permutations']:,} permutations of the labels (msVIPER; Alvarez et al. 2016).",
            VIPER,
        )
