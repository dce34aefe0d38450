"""The page of consensus programs. Of several k, the reader switches between them.

In ``figure_data/``, ``k10_likeness.tsv`` and so on have the cosine similarities of 100 evenly spaced spectra,
or of 8 for each program if that is more. With known types, ``classes.tsv`` has each ``cell`` and its
``class``.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet import Grid, Report, Result, Table, ops, plots
from clnet_nmf import figures, ranks
from clnet_nmf.arrays import Doubles
from clnet_nmf.enrichment.report import add_gene_set_methods, add_gene_sets, on_gene_sets
from clnet_nmf.programs.batches import report as batches
from clnet_nmf.validation.report import HELDOUT_MEANINGS, add_validation, on_validation, recommendation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMED_PROGRAMS = 6
_DRAWN_CELLS, _BROWSED_CELLS = 20_000, 10_000
_AS_STABLE = 0.05
_CURVES = {"silhouette": "Stability (silhouette)", "squared_error": "Squared error"}
_MEANINGS = {
    "silhouette": "How well the restarts' spectra cluster, up to 1.",
    "squared_error": "Of the consensus fit.",
    "kept_spectra": "Those that pass the density filter.",
    **HELDOUT_MEANINGS,
    "cells": "The cells in which it is the largest.",
    "mean_share": "Its mean share of a cell's usage.",
}
_CNMF = (
    "Kotliar D et al. (2019). Identifying gene expression programs of cell-type identity and cellular "
    "activity with single-cell RNA-Seq. eLife 8, e43803. doi:10.7554/eLife.43803"
)


def report(result: Result, page: Report) -> None:
    """Fill the page of ``programs``."""
    if not any(name.endswith("usage") for name in result):
        _add_unfinished(result, page)
        return
    if result.record["options"].get("project"):
        _add_projection(result, page)
        return
    folders = ranks.folders_of(result) or {len(result.grid("spectra").rows): ""}
    survey = result.columns("k_selection") if "k_selection" in result else None
    stable = ranks.advise(
        survey,
        ranks.most_stable(survey, "silhouette", list(folders), _AS_STABLE) if survey else None,
        f"the highest rank whose silhouette was within {_AS_STABLE} of the best{_among(survey, folders)}",
    )
    advice = recommendation(result, survey, list(folders)) or stable
    first = ranks.choose_rank(list(folders), advice, page)
    surveyed = survey["k"].tolist() if survey else list(folders)
    _add_methods(result, surveyed, len(result.columns(f"{folders[first]}density")["density"]) // first, page)
    if failed := sorted({*surveyed} - {*folders}):
        page.methods(f"No programs were found at {ranks.in_words(failed)}.")
    add_gene_set_methods(result, "program", page)
    add_validation(result, survey, page)
    if survey:
        caption = "Choose a k that is stable, and after which the error falls more slowly."
        figures.add_curves(page, caption, survey, _CURVES, first)
        page.table("The choices of k", "From k_selection.tsv.", survey, meanings=_MEANINGS)
    ranks.add_ranks(list(folders), first, advice, partial(_add_rank, result, folders, survey, stable), page)


def _among(survey: Table | None, folders: Mapping[int, str]) -> str:
    """Return the words that limit a claim to the ranks that have a result, if some have none."""
    return " among the ranks that gave programs" if survey and len(folders) < len(survey["k"]) else ""


def _add_rank(
    result: Result,
    folders: Mapping[int, str],
    survey: Table | None,
    stable: ranks.Advice | None,
    rank: int,
    page: Report,
) -> None:
    """Add one rank's finding, its programs with their genes and cells, and its restarts."""
    folder = folders[rank]
    top, usage = result.columns(f"{folder}top_genes"), result.grid(f"{folder}usage")
    genes = _genes_of(top, usage.columns)
    names = [f"Program {program}" for program in usage.columns]
    why = on_validation(result, survey, rank)
    why = why or (ranks.on_stability(f"silhouette{_among(survey, folders)}", rank, stable) if stable else "")
    leaders = ops.examples((page.symbols.label(own[0]) for own in genes), _NAMED_PROGRAMS)
    sets = on_gene_sets(result, folder, "program")
    page.lead(f"At k = {rank}, the programs of {len(usage.rows):,} cells are led by {leaders}.{why}{sets}")
    shares = figures.shares(usage.values, 1).T
    _add_programs(usage.columns, shares, top, folder, page)
    _add_usage(result, Grid(shares, names, usage.rows, ""), page)
    _add_genes(result.grid(f"{folder}gene_scores"), names, genes, page)
    add_gene_sets(result, folder, "program", page)
    if f"{folder}batches" in result:
        batches.add_batches(result, folder, page)
    _add_restarts(result, rank, result.columns(f"{folder}density"), page)
    if f"{folder}runs" in result:
        figures.add_convergence(page, result, rank, result.columns(f"{folder}runs"))


def _add_projection(result: Result, page: Report) -> None:
    usage, findings = result.grid("usage"), result.record["findings"]
    shares, rank = figures.shares(usage.values, 1).T, len(usage.columns)
    most = int(shares.sum(axis=1).argmax())
    missing = f" These cells lack {findings['missing_genes']:,} of the programs' genes."
    page.lead(
        f"{findings['cells']:,} cells are fitted on {rank} saved programs. They use program "
        f"{usage.columns[most]} most, with a mean share of {shares[most].mean():.0%}."
        f"{missing if findings['missing_genes'] else ''}"
    )
    page.methods(
        f"The usages of {rank} gene expression programs, which had been found by consensus NMF (Kotliar et "
        f"al. 2019), were fitted in {findings['cells']:,} cells by non-negative least squares on "
        f"{findings['genes']:,} genes, with the programs' spectra held fixed.",
        _CNMF,
    )
    _add_programs(
        usage.columns, shares, result.columns("top_genes") if "top_genes" in result else {}, "", page
    )
    _add_usage(result, Grid(shares, [f"Program {name}" for name in usage.columns], usage.rows, ""), page)


def _genes_of(top: Table, programs: Sequence[str]) -> list[list[str]]:
    return [top["gene"][top["program"] == program].tolist() for program in programs]


def _add_programs(names: Sequence[str], shares: Doubles, top: Table, folder: str, page: Report) -> None:
    """Add the programs' ``top`` genes, if those are known, and a table of their ``shares`` of the cells."""
    programs: dict[str, Any] = {
        "program": np.array(names, object),
        "cells": np.bincount(shares.argmax(axis=0)[shares.any(axis=0)], minlength=len(names)),
        "mean_share": shares.mean(axis=1),
    }
    if top:
        caption = f"Pick a program to see its markers, or type a gene's name. From {folder}top_genes.tsv."
        named = {**top, "program": "Program " + top["program"]}
        page.viewer(
            "Top genes",
            caption,
            named,
            pick="program",
            label="gene",
            size="score",
            sign="score" if (top["score"] < 0).any() else None,
            sides=("lowered", "raised"),
            absent="is not among any program's top genes",
            genes=["gene"],
            highest_first=True,
        )
        leaders = [", ".join(page.symbols.labels(own[:8])) for own in _genes_of(top, names)]
        programs["top_genes"] = np.array(leaders, object)
    page.table("The programs", f"At k = {len(names)}.", programs, meanings=_MEANINGS)


def _add_unfinished(result: Result, page: Report) -> None:
    page.lead("This run found no programs. Its restarts are kept, with their densities.")
    caption = "Only spectra left of the line are kept. Raise --density-threshold past the first heap."
    for name in result:
        if name.endswith("density"):
            title = f"The densities in {name}.tsv"
            _add_density(name.replace("/", "_"), title, caption, result, result.columns(name), page)


def _add_usage(result: Result, shares: Grid, page: Report) -> None:
    known = result.columns("figure_data/classes") if "figure_data/classes" in result else None
    classes = {"class": figures.groups_of(known["cell"], known["class"])} if known else {}
    caption = (
        "Each program's share of a cell's usage (H), with the cells grouped by their largest. A program of "
        "identity fills one block; one of activity runs across several."
    )
    if not classes:
        caption += " For known cell types beside it, run with --classes or --class-column."
    drawn, remark = _some_cells(shares, _DRAWN_CELLS)
    title, grid = "Usage: the programs in each cell", figures.by_largest_row(drawn, classes)
    figures.add_heat_map(page, "usage", title, caption + remark, grid, "Share", "Cells", classes)
    _add_clusters(shares, classes.get("class"), page)


def _some_cells(shares: Grid, most: int) -> tuple[Grid, str]:
    """Return at most so many evenly spaced cells, and a sentence on that for the caption."""
    if (cells := len(shares.columns)) <= most:
        return shares, ""
    kept = np.arange(most) * cells // most
    some = Grid(shares.values[:, kept], shares.rows, [shares.columns[at] for at in kept.tolist()], "")
    return some, f" Of the {cells:,} cells, {most:,} evenly spaced ones are here."


def _add_clusters(shares: Grid, classes: Mapping[str, str] | None, page: Report) -> None:
    """Add a viewer of the cells, each under the program that it uses most."""
    shares, remark = _some_cells(shares, _BROWSED_CELLS)
    largest, used = shares.values.argmax(axis=0), np.flatnonzero(shares.values.any(axis=0))
    used = used[np.argsort(largest[used], kind="stable")]
    table = {
        "program": np.array(shares.rows, object)[largest[used]],
        "cell": np.array(shares.columns, object)[used],
        "share": shares.values[largest[used], used],
    }
    if classes:
        table["class"] = np.array([classes.get(cell, "") for cell in table["cell"]], object)
    page.viewer(
        "The cells' clusters",
        f"Pick a program to see the cells that use it more than any other, and its share of each.{remark}",
        table,
        pick="program",
        label="cell",
        size="share",
        absent="is not among the cells here",
        groups="class" if classes else None,
    )


def _add_genes(scores: Grid, names: list[str], genes: list[list[str]], page: Report) -> None:
    each = max(1, figures.NAMED_GENES // len(names))
    drawn = list(dict.fromkeys(gene for own in genes for gene in own[:each]))
    columns = {gene: column for column, gene in enumerate(scores.columns)}
    grid = Grid(
        scores.values[:, [columns[gene] for gene in drawn]], names, page.symbols.labels(drawn).tolist(), ""
    )
    title = "Gene scores: the genes of each program"
    caption = (
        f"The first {each} genes of each program (W). A gene scores high if it is raised in the cells that "
        "use the program."
    )
    figures.add_heat_map(page, "gene_scores", title, caption, grid, "Score", "Genes", {})


def _add_restarts(result: Result, rank: int, density: Table, page: Report) -> None:
    cosines = result.grid(f"figure_data/k{rank}_likeness")
    numbers = figures.groups_of(density["replicate"], density["program"])
    programs = {name: f"Program {number}" for name, number in numbers.items()}
    caption = (
        f"Rows and columns are {len(cosines.rows):,} of the restarts' {len(density['density']):,} spectra, "
        "by the program that they went into. Sharp blocks are programs that the restarts agree on. Spectra "
        "that the filter dropped come last, and have no colour in the strip."
    )
    heat_map = partial(plots.heat_map, grids=cosines, scale="Cosine similarity", groups={"program": programs})
    page.figure("consensus", "Consensus map", caption, heat_map, height=4.6, width=5.4)
    kept = np.ma.count(density["program"])
    caption = (
        f"It keeps the {kept:,} spectra left of the line. If there are two heaps, set "
        "--density-threshold between them."
    )
    _add_density("density", "The density filter", caption, result, density, page)


def _add_density(name: str, title: str, caption: str, result: Result, density: Table, page: Report) -> None:
    values, threshold = density["density"], result.record["options"]["density_threshold"]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.hist(values, 50, range=(0, 1.1 * max(values.max(), min(threshold, 1))), color=plots.MUTED)
        axes.axvline(threshold, color=plots.INK, linestyle="--", linewidth=0.8)
        axes.set(xlabel="Mean distance to the nearest spectra", ylabel="Spectra")

    page.figure(name, title, caption, draw, height=2.2, width=4.5)


def _add_methods(result: Result, surveyed: list[int], runs: int, page: Report) -> None:
    options, findings = result.record["options"], result.record["findings"]
    chosen = "given" if options["gene_list"] or options["replicates"] else "overdispersed"
    page.methods(
        f"Gene expression programs were found by consensus NMF (Kotliar et al. 2019) at "
        f"{ranks.in_words(surveyed)}. The counts of {findings['genes']:,} {chosen} genes in "
        f"{findings['cells']:,} cells were scaled to unit variance and factorised {runs:,} times. Spectra "
        f"whose mean distance to their nearest neighbours was below {options['density_threshold']:g} were "
        "clustered by k-means, each cluster's median became a program, and usages and gene scores were "
        f"fitted to those.{batches.METHOD if 'batches' in findings else ''}",
        _CNMF,
        *([batches.PAPER] if "batches" in findings else []),
    )
