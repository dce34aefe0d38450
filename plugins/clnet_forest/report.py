"""What ``forest`` adds to a network's page: its methods, and the evidence beside its null.

``figure_data/evidence.tsv`` has, for rising steps of ``evidence``, the ``pairs`` that reach it, those
expected ``by_chance``, and the network's ``edges``.
"""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet import Report, Result, Table, networks, plots
from clnet_forest.backend import candidates_among
from clnet_forest.scores import NEIGHBOURS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = {
    "blend": "a blend of randomised trees and ridge regression",
    "trees": "randomised trees",
    "ridge": "ridge regression",
}
_SCORES = {
    "blend": "The regulator's share in predicting the target, by trees and by regression, in standard "
    "deviations of all pairs. It is lowered if similar genes do not bear it out.",
    "trees": "The regulator's share of the variance that the target's trees remove.",
    "ridge": "The regulator's share of the target's squared coefficients.",
}
_PVALUE = (
    "The larger of two chances: that a shuffled target gives this much evidence, and that independent genes "
    "seem this dependent. Very small ones are extrapolated."
)
_PAPERS = {
    "genie3": "Huynh-Thu VA et al. (2010). Inferring regulatory networks from expression data using "
    "tree-based methods. PLoS ONE 5, e12776. doi:10.1371/journal.pone.0012776",
    "trees": "Geurts P, Ernst D, Wehenkel L (2006). Extremely randomized trees. Machine Learning 63, 3. "
    "doi:10.1007/s10994-006-6226-1",
}


def report(result: Result, page: Report) -> None:
    """Fill the page from a result's tables and its ``run.json``."""
    options, findings = result.record["options"], result.record["findings"]
    page.figure(
        "evidence",
        "Evidence against its null",
        f"How much the regulator adds to the prediction of the target, for all {findings['tested_pairs']:,} "
        "pairs, and what shuffled targets give. The gap between the two is dependence of any cause: "
        "regulation, but also cell type, or a batch or other shared factor that was not removed. Of the "
        "pairs that stand out, the network leaves out those whose genes show no dependence by themselves.",
        partial(_draw_evidence, result.columns("figure_data/evidence")),
    )
    meanings = {"score": _SCORES[options["method"]], "pvalue": _PVALUE}
    networks.fill_page(result, page, _NAMES[options["method"]], meanings=meanings)
    _add_methods(options, findings, page)


def _draw_evidence(counts: Table, figure: "Figure") -> None:
    axes, evidence = figure.subplots(), counts["evidence"]
    axes.fill_between(evidence, counts["pairs"], color=plots.MUTED, linewidth=0, label="Tested pairs")
    by_chance = np.where(counts["by_chance"] > 0, counts["by_chance"], np.nan)  # the draws reach no further
    axes.plot(evidence, by_chance, color=plots.DOWN, label="Expected from shuffled targets")
    axes.plot(evidence, counts["edges"], color=plots.UP, label="Edges of the network")
    top = 2 * max(5, counts["pairs"][0], counts["by_chance"][0])
    axes.set(xlim=(evidence[0], evidence[-1]), ylim=(0.7, top), xscale="log", yscale="log")
    axes.set(xlabel="Evidence (about \N{MINUS SIGN}ln p)", ylabel="Pairs with at least this evidence")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.legend(loc="outside upper center", ncols=3)


def _add_methods(options: Mapping[str, Any], findings: Mapping[str, Any], page: Report) -> None:
    page.methods("Each gene's values were standardised and averaged with their normal scores.")
    if options["method"] != "ridge":
        subsample = (
            f", each on {findings['tree_samples']:,} of the samples" if "tree_samples" in findings else ""
        )
        candidates = candidates_among(findings["regulators"])
        page.methods(
            f"As in GENIE3 (Huynh-Thu et al. 2010), each gene was predicted by {options['trees']:,} "
            f"extremely randomised trees (Geurts et al. 2006){subsample}, with {candidates} candidate "
            "regulators at a node, and a regulator was credited with the variance that it removed.",
            _PAPERS["genie3"],
            _PAPERS["trees"],
        )
    if options["method"] != "trees":
        page.methods(
            "Each gene was regressed on the regulators with a ridge penalty equal to the number of samples, "
            "and a regulator was credited with its squared coefficient."
        )
    if options["method"] == "blend":
        page.methods(
            "Both credits were scaled to sum 1 for each gene, divided by their standard deviation over all "
            f"pairs and added. A score was then lowered to its weighted mean with those of the {NEIGHBOURS} "
            "genes whose coefficients were most similar, if that was less."
        )
    page.methods(
        f"A pair's p-value was the larger of two: from predicting {findings['shuffled_targets']:,} "
        "shuffled targets, and from a rank test for a monotonic or U-shaped dependence. Edges were kept at a "
        f"Benjamini-Hochberg false discovery rate of {options['fdr']:g}."
    )
