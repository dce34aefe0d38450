"""What ARACNe adds to a network's page: its methods, two figures, and the counts behind those.

``figure_data/mi.tsv`` has, for even steps of ``mi``, the ``pairs`` that reach it, those expected
``by_chance``, and the network's ``edges``. ``support.tsv`` has, for each number of ``resamples``, the
``pairs`` that so many hold, and the ``edges`` among them.
"""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet import Report, Result, Table, networks, ops, plots
from clnet_aracne.backend import Backend, pairs_reaching, tested_pairs
from clnet_aracne.consolidation import Totals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STEPS = 1024  # of MI, up to the strongest edge or to 4 times the threshold
_MEANINGS = {
    "mi": "Mutual information over all samples, in nats: the edge's strength.",
    "pvalue": "The chance that independent genes reach this MI. Very small ones are extrapolated.",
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


def mi_counts(backend: Backend, null: ops.Null, threshold: int, network: Table) -> Table:
    """Count the pairs that reach each of even steps of MI: as found, by chance, and in the network."""
    edges = np.sort(np.rint(network["mi"] / ops.Estimator.UNIT).astype(np.int64))
    reachable = threshold if threshold < ops.Null.UNREACHABLE else null.threshold(1e-3)
    top = min(max(int(edges.max(initial=0)), 4 * reachable, _STEPS), 1 << 30)
    shift = ((top - 1) // _STEPS).bit_length()
    steps = np.arange(_STEPS) << shift
    reaching = np.concatenate([pairs_reaching(backend, int(low), shift) for low in steps[:: backend.bins]])
    steps = steps[: np.searchsorted(steps, top) + 1]
    return {
        "mi": steps * ops.Estimator.UNIT,
        "pairs": reaching[: len(steps)],
        "by_chance": null.pvalue(steps) * tested_pairs(backend),
        "edges": len(edges) - np.searchsorted(edges, steps),
    }


def support_counts(totals: Totals, network: Table) -> Table:
    """Count the pairs, and the network's edges, that each number of resamples holds."""
    resamples = totals.resamples
    edges = np.bincount(np.rint(network["support"] * resamples).astype(np.intp), minlength=resamples + 1)
    return {"resamples": np.arange(1, resamples + 1), "pairs": totals.pairs_by_votes[1:], "edges": edges[1:]}


def report(result: Result, page: Report) -> None:
    """Fill the page from a result's tables and its ``run.json``."""
    options, findings = result.record["options"], result.record["findings"]
    resampled = options["resampling"] != "none"
    needs_support = resampled and findings["least_support"] > 0
    crowded = findings.get("consolidation") == "crowded"  # older results name no rule
    caption = (
        f"The mutual information (MI) of all {findings['tested_pairs']:,} tested pairs, and what "
        "independent genes would give. The gap between the two is dependence of any cause: regulation, but "
        "also cell type, or a batch or other shared factor that was not removed."
    )
    reasons = {"look indirect": options["dpi"], "do not recur": needs_support}
    if dropped := " or ".join(reason for reason, applies in reasons.items() if applies):
        caption += f" Of the pairs right of the threshold, the network leaves out those that {dropped}."
    draw = partial(_draw_mi, result.columns("figure_data/mi"), findings)
    page.figure("mi", "MI against its null", caption, draw)

    if resampled:
        rule = "An edge must recur more often than chance allows, and its MI on all samples must pass too."
        if crowded:
            rule = "So many pairs recur that the usual test of support would lose real edges. " + (
                "Only an edge whose target has several regulators must reach the line."
                if needs_support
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

    meanings = _MEANINGS | ({"support": "The share of resamples that hold the edge."} if resampled else {})
    method = "ARACNe (Margolin et al. 2006)"
    networks.fill_page(
        result, page, method, score="mi", label="MI", unit="nats", directed=False, meanings=meanings
    )
    _add_methods(result.record, crowded, page)


def _draw_mi(counts: Table, findings: Mapping[str, Any], figure: "Figure") -> None:
    mi, threshold = counts["mi"], findings["mi_threshold"]
    within = threshold <= mi[-1]
    near, whole = figure.subplots(1, 2)
    reach = max(np.searchsorted(mi, 3 * threshold) if within else 0, np.sum(counts["by_chance"] > 1))
    cuts = np.arange(0, min(max(reach, 8), len(mi)), max(1, reach // 30))
    found, chance = (-np.diff(counts[name][cuts]) for name in ("pairs", "by_chance"))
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


def _draw_support(counts: Table, least: float, figure: "Figure") -> None:
    axes = figure.subplots()
    resamples = len(counts["pairs"])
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


def _add_methods(record: Mapping[str, Any], crowded: bool, page: Report) -> None:
    options, findings = record["options"], record["findings"]
    page.methods(
        "Mutual information (MI) was estimated on ranks by adaptive partitioning (Lachmann et al. 2016), and "
        "compared with that of random permutations; the threshold on all samples was "
        f"{findings['mi_threshold']:.3g} nats ({findings['threshold_rule']}).",
        _PAPERS["aracne"],
        _PAPERS["partitioning"],
    )
    if options["dpi"]:
        page.methods("Indirect edges were removed by the data processing inequality.")
    if record.get("preparation", {}).get("depth_removed"):
        page.methods(
            "Genes that still followed depth closely were moved towards their ranks among samples of like "
            "depth."
        )
    if options["resampling"] != "none":
        kind = "bootstraps" if options["resampling"] == "bootstrap" else "subsamples of 63.2% of the samples"
        least = round(findings["least_support"] * options["resamples"])
        kept = (
            f", and an edge was kept if it recurred in at least {least:,} (Poisson test, "
            "Bonferroni-corrected p < 0.05) and passed the threshold on all samples"
        )
        if crowded:
            kept = (
                ". Too many pairs recurred for a test of support against their mean, so an edge was kept if "
                "it passed the threshold on all samples"
            )
            if least:
                kept += (
                    f", and either no other regulator of its target did or it recurred in at least {least:,}"
                )
        page.methods(f"This was done in {options['resamples']:,} {kind}{kept}.")
    if options["ranking"]:
        page.methods(
            "All pairs were also ranked by the context likelihood of relatedness (Faith et al. 2007).",
            _PAPERS["ranking"],
        )
