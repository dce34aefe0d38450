"""The page of a search for modulators.

``figure_data/samples.tsv`` has the drawn points, at most 500 a panel: ``modulator``, ``regulator``,
``target``, ``level`` (low or high), and ``regulator_rank`` and ``target_rank`` from 0 to 100. If shared
factors were removed, a modulator is low or high by what is left of it, and ``factors.tsv`` has each
``factor``, its share of the ``variance``, and the six ``genes`` that follow it most closely.
"""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet import Report, Result, Table, plots
from clnet_cmi.tables import ROLES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWN, _BROWSED = 20, 100_000
_OF_MODULATORS = {
    "targets": "The distinct targets in its significant triplets. The ranking is by this.",
    "regulators": "The distinct regulators in them.",
    "triplets": "Its significant triplets, of those tested. An edge that is found both ways counts once.",
    "strengthens": "Triplets in which the edge is stronger where the modulator is high; weakens, where low.",
    "activator": "Triplets in which it moves the target as the regulator does; antagonist, the opposite way.",
    "best_pvalue": "Its least p-value. It is empty if none came near significance.",
}
_OF_TRIPLETS = {
    "cmi": "The MI of regulator and target, given the modulator, in nats.",
    "delta_mi": "Their MI where the modulator is high, less that where it is low.",
    "mode": "Whether a high modulator moves the target as the regulator does, or against it.",
    "pvalue": "The chance of so large a difference, if the modulator were unrelated.",
    "qvalue": "The false discovery rate, over all tested triplets.",
}
_OF_FACTORS = {
    "variance": "Its share of the variance of the genes' normal scores.",
    "genes": "Those that follow it most closely, either way.",
}
_MINDY = (
    "Wang K et al. (2009). Genome-wide identification of post-translational modulators of transcription "
    "factor activity in human B cells. Nature Biotechnology 27, 829. doi:10.1038/nbt.1563"
)


def report(result: Result, page: Report) -> None:
    """Fill the page with the ranked candidates, their best triplets, and any factors that were removed."""
    findings = result.record["findings"]
    page.lead(result.record["summary"][-1])
    _methods(result.record, page)
    modulators = result.columns("modulators")
    page.table(
        "The candidates, best first",
        "From modulators.tsv. A candidate with many targets is better evidence than one small p-value. A "
        "significant one marks samples in which an edge differs, which is no proof that it acts on the edge.",
        modulators,
        meanings=_OF_MODULATORS,
        genes=["modulator"],
    )
    if findings["triplets"]:
        _add_triplets(result, modulators, page)
    if "figure_data/factors" in result:
        page.table(
            "Shared factors that were removed",
            "A gene that only marks one of these, such as a subtype, is not taken for a modulator. Nor is "
            "one that acts only through them.",
            result.columns("figure_data/factors"),
            meanings=_OF_FACTORS,
        )


def _add_triplets(result: Result, modulators: Table, page: Report) -> None:
    findings = result.record["findings"]
    drawn = min(_DRAWN, findings["modulators"])
    leaders = {name: column[:drawn] for name, column in modulators.items()}
    page.figure(
        "modulators",
        "Ranked modulators",
        f"Candidates with a significant triplet ({drawn:,} of {findings['modulators']:,} are drawn). "
        "A modulator strengthens an edge if regulator and target share more information where it is high.",
        partial(_draw_ranking, leaders | {"modulator": page.symbols.labels(leaders["modulator"])}),
        height=1.3 + 0.13 * max(drawn, 3),
    )
    triplets = result.columns("triplets", rows=_BROWSED)
    points = result.columns("figure_data/samples")
    points |= {role: page.symbols.labels(points[role]) for role in ROLES}
    page.figure(
        "triplets",
        "The best triplets",
        "The best triplet of each leading modulator. A point is a sample, placed by its ranks among all "
        "samples (0 to 100, with ties in random order). A modulated edge shows a pattern in one row and less "
        "of one in the other.",
        partial(_draw_triplets, points),
        height=3.9,
        width=max(2.6, 1.75 * len(set(points["modulator"].tolist()))),
    )
    rank_of = {name: rank for rank, name in enumerate(modulators["modulator"].tolist())}
    order = np.argsort([rank_of[name] for name in triplets["modulator"].tolist()], kind="stable")
    shown = "modulator", "target", "regulator", "delta_mi", "mode", "qvalue"
    total = findings["triplets"]
    part = f" It has the best {len(order):,} of the {total:,}." if len(order) < total else ""
    written = f" The run found {total:,}, and the viewer above has {len(order):,}." if part else ""
    page.viewer(
        "Browse the modulators",
        f"Pick a modulator, a target or a regulator to see its triplets. A bar is as long as the change in "
        f"MI.{part}",
        {name: triplets[name][order] for name in shown},
        pick="modulator",
        label="target",
        size="delta_mi",
        sign="delta_mi",
        sides=("weaker", "stronger"),
        absent=f"is in none of the best {len(order):,} triplets" if part else "is in none of these triplets",
        genes=ROLES,
        meanings=_OF_TRIPLETS,
    )
    page.table(
        "The most significant triplets",
        f"From triplets.tsv.{written}",
        triplets,
        meanings=_OF_TRIPLETS,
        genes=ROLES,
    )


def _draw_ranking(modulators: Table, figure: "Figure") -> None:
    targets, ways = figure.subplots(1, 2, sharey=True)
    plots.bars(targets, modulators["modulator"], modulators["targets"])
    targets.set_xlabel("Targets")
    rows = np.arange(len(modulators["targets"]))
    strengthens = modulators["strengthens"]
    ways.barh(rows, strengthens, color=plots.UP, label="Strengthens the edge")
    ways.barh(rows, modulators["weakens"], left=strengthens, color=plots.DOWN, label="Weakens it")
    ways.set_xlabel("Significant triplets")
    ways.tick_params(axis="y", length=0)
    ways.locator_params("x", integer=True)
    figure.legend(loc="outside upper right", ncols=2)


def _draw_triplets(points: Table, figure: "Figure") -> None:
    modulators = list(dict.fromkeys(points["modulator"].tolist()))
    panels = figure.subplots(2, len(modulators), squeeze=False)
    for modulator, column in zip(modulators, panels.T, strict=True):
        for axes, level, colour in zip(column, ("high", "low"), (plots.UP, plots.DOWN), strict=True):
            own = np.flatnonzero((points["modulator"] == modulator) & (points["level"] == level))
            x, y = points["regulator_rank"][own], points["target_rank"][own]
            axes.plot(x, y, "o", color=colour, markersize=2.2, markeredgewidth=0, alpha=0.7)
            axes.set(xlim=(-3, 103), ylim=(-3, 103), xticks=(0, 50, 100), yticks=(0, 50, 100))
            axes.set_title(f"{plots.label(modulator, 16)} {level}")
            axes.set_xlabel(f"Regulator {plots.label(points['regulator'][own[0]], 14)}")
            axes.set_ylabel(f"Target {plots.label(points['target'][own[0]], 14)}")


def _methods(record: Mapping[str, Any], page: Report) -> None:
    options, findings = record["options"], record["findings"]
    samples = findings.get("samples", record["inputs"]["data"]["samples"])  # older results lack it
    skipped = f" Candidates that depend on the regulator (p < {options['independence']:g}) were not tested."
    page.methods(
        f"Modulators were sought in {samples:,} samples as in MINDy (Wang et al. "
        f"2009). For each of {findings['tested']:,} triplets, the mutual information of regulator "
        "and target was compared between the 35% of samples with the highest and the 35% with the lowest "
        "expression of the candidate, against a null of random splits of the samples."
        f"{skipped if options['independence'] else ''} The false discovery rate was controlled at "
        f"{options['fdr']:g} by Benjamini and Hochberg's rule.",
        _MINDY,
    )
    if factors := findings.get("factors"):
        page.methods(
            f"Shared factors were first removed from each candidate: the leading {factors:,} of the "
            "principal components of the most variable genes' normal scores, by a regression with cubic "
            "terms for up to three of them."
        )
