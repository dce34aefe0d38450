"""The page of a network."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet import Report, Result, Table, plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGEST, _TARGETS, _LISTED = 15, 40, 500
_MEANINGS = {
    "mi": "Mutual information over all samples, in nats: the edge's strength.",
    "rho": "Spearman's correlation. Its sign suggests activation or repression.",
    "pvalue": "The chance that independent genes reach this MI. Very small ones are extrapolated.",
    "qvalue": "The false discovery rate over all tested pairs, where a false edge joins independent genes.",
    "support": "The share of resamples that hold the edge.",
}
_PAPERS = {
    "aracne": "Margolin AA et al. (2006). ARACNE: an algorithm for the reconstruction of gene regulatory "
    "networks in a mammalian cellular context. BMC Bioinformatics 7(Suppl 1), S7. "
    "doi:10.1186/1471-2105-7-S1-S7",
    "partitioning": "Lachmann A et al. (2016). ARACNe-AP: gene network reverse engineering through adaptive "
    "partitioning inference of mutual information. Bioinformatics 32, 2233. "
    "doi:10.1093/bioinformatics/btw216",
    "ranking": "Faith JJ et al. (2007). Large-scale mapping and validation of Escherichia coli "
    "transcriptional regulation from a compendium of expression profiles. PLoS Biology 5, e8. "
    "doi:10.1371/journal.pbio.0050008",
}


def report(result: Result, page: Report) -> None:
    findings, resampled = result.record["findings"], result.record["options"]["resampling"] != "none"
    _methods(result.record, page)
    by_support = resampled and findings["least_support"] > 0
    dropped = " or ".join(["look indirect"] * result.record["options"]["dpi"] + ["do not recur"] * by_support)
    page.figure(
        "mi",
        "MI against its null",
        f"The mutual information (MI) of all {findings['tested_pairs']:,} tested pairs, and what "
        "independent genes would give. The gap between the two is dependence of any cause: regulation, but "
        "also cell type, or a batch or other shared factor that was not removed."
        + f" Of the pairs right of the threshold, the network leaves out those that {dropped}."
        * bool(dropped),
        partial(_draw_mi, result.columns("figure_data/mi"), findings),
    )
    network = result.columns("network")
    sizes = Counter(network["regulator"].tolist()).most_common()
    chosen = page.choose("regulator with targets", [name for name, _ in sizes], sizes[0][0] if sizes else "")
    if sizes:
        page.figure(
            "regulon_sizes",
            "Regulon sizes",
            f"A regulon is a regulator's targets. The median size is {np.median([n for _, n in sizes]):,g}, "
            f"among the {len(sizes):,} of {findings['regulators']:,} regulators that have any.",
            partial(_draw_sizes, sizes),
        )
    if resampled:
        rule = "An edge must recur more often than chance allows, and its MI on all samples must pass too."
        if findings.get("consolidation") == "crowded":
            rule = "So many pairs recur that the usual test of support would lose real edges. " + (
                "Only an edge whose target has several regulators must reach the line."
                if by_support
                else "The edges were chosen by their MI on all samples."
            )
        page.figure(
            "support",
            "Edge support",
            f"How many resamples hold each pair that any of them holds. {rule} Those far to the right are "
            "the firmest.",
            partial(_draw_support, result.columns("figure_data/support"), findings["least_support"]),
            height=2.4,
        )
    if sizes:
        shown = {title: network[title] for title in ("regulator", "target", "mi", "rho", "support")}
        _add_edges(network, shown if resampled else dict(list(shown.items())[:-1]), dict(sizes), chosen, page)


def _add_edges(network: Table, shown: Table, sizes: dict[str, int], chosen: str, page: Report) -> None:
    own = np.flatnonzero(network["regulator"] == chosen)[:_TARGETS]
    page.figure(
        "regulon",
        f"The targets of {chosen}",
        "It has "
        f"{sizes[chosen]:,}{f', and the strongest {len(own)} are drawn' * (len(own) < sizes[chosen])}. For "
        "this figure of another regulator, run: clnet report DIR --focus NAME",
        partial(_draw_regulon, chosen, {title: column[own] for title, column in shown.items()}),
    )
    places = {name: place for place, name in enumerate(sizes)}
    by_size = np.argsort([places[name] for name in network["regulator"].tolist()], kind="stable")
    page.viewer(
        "Browse the regulators",
        "Pick a regulator, or type a target's name to find its regulators. A bar is as long as the MI, and "
        "points to the sign of the correlation, which suggests activation or repression unless it is near 0. "
        "An edge is a dependence, and no proof of regulation.",
        {title: column[by_size] for title, column in shown.items()},
        pick="regulator",
        label="target",
        size="mi",
        sign="rho",
        sides=("falling with it", "rising with it"),
        absent="has no edge in this network",
    )
    best = np.argsort(-network["mi"], kind="stable")[:_LISTED]
    titles = [*shown, "pvalue", "qvalue"]
    page.table(
        "The strongest edges",
        f"{len(best):,} of the {len(network['mi']):,} in network.tsv. An edge between two regulators is "
        "listed both ways, since MI has no direction.",
        {title: network[title][best] for title in titles},
        meanings=_MEANINGS,
    )


def _draw_mi(counts: Table, findings: Mapping[str, Any], figure: "Figure") -> None:
    mi, threshold = counts["mi"], findings["mi_threshold"]
    within = threshold <= mi[-1]
    near, whole = figure.subplots(1, 2)
    reach = max(np.searchsorted(mi, 3 * threshold) * within, np.count_nonzero(counts["by_chance"] > 1))
    cuts = np.arange(0, min(max(reach, 8), len(mi)), max(1, reach // 30))
    found, chance = (-np.diff(counts[title][cuts]) for title in ("pairs", "by_chance"))
    near.stairs(found, mi[cuts], fill=True, color=plots.MUTED)
    near.stairs(chance, mi[cuts], color=plots.DOWN, baseline=None)
    near.set(ylabel="Pairs in each step of MI", title="Near the threshold", xlim=(0, mi[cuts[-1]]))
    whole.fill_between(mi, counts["pairs"], color=plots.MUTED, linewidth=0, label="Tested pairs")
    whole.plot(mi, counts["by_chance"], color=plots.DOWN, label="Expected by chance")
    whole.plot(mi, counts["edges"], color=plots.UP, label="Edges of the network")
    whole.set(ylabel="Pairs with at least this MI", title="All values", xlim=(0, mi[-1]))
    for axes in (near, whole):
        axes.set(yscale="log", xlabel="MI (nats)", ylim=(0.7, 2 * findings["tested_pairs"]))
        if within:
            name = f"Threshold {threshold:.3g} ({findings['threshold_rule']})"
            axes.axvline(threshold, color=plots.INK, linestyle="--", linewidth=0.8, label=name)
    figure.legend(*whole.get_legend_handles_labels(), loc="outside upper center", ncols=4)


def _draw_sizes(sizes: list[tuple[str, int]], figure: "Figure") -> None:
    spread, largest = figure.subplots(1, 2)
    names, counts = zip(*sizes, strict=True)
    width = -(-counts[0] // 40)
    spread.hist(counts, np.arange(0.5, counts[0] + width, width).tolist(), color=plots.MUTED)
    spread.set(xlabel="Targets", ylabel="Regulators", title="All regulons")
    spread.locator_params(integer=True)
    plots.bars(largest, names[:_LARGEST], counts[:_LARGEST])
    largest.set(xlabel="Targets", title="The largest")


def _draw_support(counts: Table, least: float, figure: "Figure") -> None:
    axes, resamples = figure.subplots(), len(counts["pairs"])
    edges = np.arange(resamples + 1) + 0.5
    axes.stairs(counts["pairs"], edges, fill=True, color=plots.MUTED, label="Dropped")
    axes.stairs(counts["edges"], edges, fill=True, color=plots.UP, label="In the network")
    if needed := round(least * resamples):
        name = f"At least {needed:,}"
        axes.axvline(needed - 0.5, color=plots.INK, linestyle="--", linewidth=0.8, label=name)
    axes.set(ylim=(0.7, 2 * max(5, counts["pairs"].max())), xlim=(0.5, resamples + 0.5))
    axes.set(yscale="log", xlabel=f"Resamples that hold the pair, of {resamples:,}", ylabel="Pairs")
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside upper center", ncols=3)


def _draw_regulon(regulator: str, edges: Table, figure: "Figure") -> None:
    axes, places = figure.subplots(), np.arange(len(edges["mi"]))
    sides = (
        (edges["rho"] >= 0, plots.UP, "Rises with the regulator (rho > 0)"),
        (edges["rho"] < 0, plots.DOWN, "Falls with it"),
    )
    for own, colour, name in sides:
        if own.any():
            axes.bar(places[own], edges["mi"][own], color=colour, label=name)
    axes.set_xticks(places, [plots.label(name, 18) for name in edges["target"]], rotation=90)
    axes.set(ylabel=f"MI with {plots.label(regulator, 18)} (nats)", xlim=(-1, max(len(places), 12)))
    figure.legend(loc="outside upper center", ncols=2)


def _consolidation(record: Mapping[str, Any]) -> str:
    """Say which edges were kept. A result that names no rule had the Poisson test."""
    least = round(record["findings"]["least_support"] * record["options"]["resamples"])
    if record["findings"].get("consolidation") != "crowded":
        return (
            f", and an edge was kept if it recurred in at least {least:,} (Poisson test, "
            "Bonferroni-corrected p < 0.05) and passed the threshold on all samples"
        )
    disputed = f", and either no other regulator of its target did or it recurred in at least {least:,}"
    return (
        ". Too many pairs recurred for a test of support against their mean, so an edge was kept if it "
        f"passed the threshold on all samples{disputed if least else ''}"
    )


def _methods(record: Mapping[str, Any], page: Report) -> None:
    options, findings = record["options"], record["findings"]
    samples = findings.get("samples", record["inputs"]["data"]["samples"])
    page.methods(
        f"A regulatory network of {findings['regulators']:,} regulators and {findings['genes']:,} genes was "
        f"inferred from {samples:,} samples with ARACNe (Margolin et al. 2006). Mutual information "
        "(MI) was estimated on ranks by adaptive partitioning (Lachmann et al. 2016), and compared with that "
        f"of random permutations; the threshold on all samples was {findings['mi_threshold']:.3g} nats "
        f"({findings['threshold_rule']})."
        + " Indirect edges were removed by the data processing inequality."
        * options["dpi"],
        _PAPERS["aracne"],
        _PAPERS["partitioning"],
    )
    if record.get("preparation", {}).get("depth_removed"):
        page.methods(
            "Genes that still followed depth closely were moved towards their ranks among samples of like "
            "depth."
        )
    if options["resampling"] != "none":
        kind = "bootstraps" if options["resampling"] == "bootstrap" else "subsamples of 63.2% of the samples"
        page.methods(f"This was done in {options['resamples']:,} {kind}{_consolidation(record)}.")
    if options["ranking"]:
        page.methods(
            "All pairs were also ranked by the context likelihood of relatedness (Faith et al. 2007).",
            _PAPERS["ranking"],
        )
