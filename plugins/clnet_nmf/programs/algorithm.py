"""Consensus programs from start to end. The signature of ``programs`` is also its command line."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated

import numpy as np

from clnet import (
    Annotations,
    Context,
    GeneList,
    Grid,
    InputError,
    Matrix,
    Option,
    Symbols,
    Table,
    gene_symbols,
    ops,
    select,
    shared,
)
from clnet_nmf.arrays import Doubles, Indices
from clnet_nmf.backend import DIGITS, Model, Precision
from clnet_nmf.classes import find_classes
from clnet_nmf.enrichment.tables import Enrichment, GeneSetFiles, describe_best_sets
from clnet_nmf.inputs import check_rank, parse_ranks
from clnet_nmf.iteration import Schedule
from clnet_nmf.programs.clustering import LEAST_RUNS, Clustering, Replicates
from clnet_nmf.programs.inputs import ChosenGenes, check_replicates, choose_genes, raw_counts
from clnet_nmf.programs.refit import Programs, fit_usage, refit_programs
from clnet_nmf.solver import SPLIT_HELP, Fit, Solver
from clnet_nmf.starts import half_normal_start
from clnet_nmf.tables import Row, Tables, in_folders, rows_table, runs_table, spread

_MODEL = Model("frobenius")
_TOP_GENES = 50
_DRAWN_SPECTRA, _DRAWN_EACH = 100, 8
_FEW_RUNS = 0.1
_BYTES_PER_PAIR = 32


def programs(
    data: Matrix,
    context: Context,
    *,
    k: Annotated[
        list[str], Option("How many programs. Several, as in 5-12 or 5,8, are compared.", short="-k")
    ],
    runs: Annotated[int, Option("Restarts for each k.", least=LEAST_RUNS)] = 100,
    genes: Annotated[int, Option("How many overdispersed genes to factorise.", least=2)] = 2000,
    gene_list: Annotated[
        GeneList | None, Option("Or a list of the genes to factorise.", group="Genes")
    ] = None,
    density_threshold: Annotated[
        float, Option("Drop spectra this far from their neighbours; 2 keeps all.", above=0)
    ] = 0.5,
    iterations: Annotated[
        int, Option("The most iterations of a run.", short="-i", least=1, group="Fitting")
    ] = 1000,
    tolerance: Annotated[
        float, Option("End a run when its gradient falls to this share.", least=0, group="Fitting")
    ] = 1e-4,
    precision: Annotated[Precision, Option("Of the restarts' arithmetic.", group="Fitting")] = "float32",
    split: Annotated[bool | None, Option(SPLIT_HELP, group="Fitting")] = None,
    clip_negative: Annotated[bool, Option("Set negative values to 0.", group="Genes")] = False,
    save_replicates: Annotated[
        bool, Option("Also write replicates.tsv, the spectra of all restarts.", group="Restarts")
    ] = False,
    replicates: Annotated[
        Matrix | None, Option("Take the restarts, and their genes, from such a file.", group="Restarts")
    ] = None,
    classes: Annotated[
        Annotations | None,
        Option("A table of the cells' known types, to show in the report.", group="Known types"),
    ] = None,
    class_column: Annotated[
        str | None, Option("Its column, or an annotation that the input has.", group="Known types")
    ] = None,
    gene_sets: GeneSetFiles = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
) -> dict[str, Table | Grid]:
    """Find consensus gene expression programs in raw single-cell counts (cNMF; Kotliar et al. 2019).

    Writes usage.tsv (cells by programs), gene_scores.tsv and spectra_tpm.tsv (programs by genes), and
    top_genes.tsv. With several k it writes those for each, and k_selection.tsv to choose by. With
    --gene-sets, enrichment.tsv says what each program means.

    A table must have genes in rows; one with cells in rows, as cNMF takes, needs --transpose.

    Example: clnet run programs counts.h5ad -k 10
    """
    # 1. Apply the annotations and --where, find the raw counts, and check the other options.
    ranks = parse_ranks(k)
    lists = [gene_list]
    data = select(
        data, context, annotations=annotations, where=where, gene_annotations=gene_annotations, lists=lists
    )
    if not clip_negative:
        data = raw_counts(data, context)
    symbols = gene_symbols(data, context, lists=lists)
    context.digits = DIGITS[precision]
    wanted: int | Indices = genes
    if replicates:
        runs, wanted = check_replicates(replicates, data, ranks, gene_list)
    elif gene_list:
        wanted = np.array(gene_list.rows_in(data, context))
    size = (ranks[-1] * runs) ** 2 * _BYTES_PER_PAIR
    context.require_memory(size, f"Clustering {ranks[-1] * runs:,} spectra", "Lower --runs or -k.")

    # 2. Make V, the matrix to fit.
    with context.stage("choose genes"):
        chosen = choose_genes(data, wanted, clip_negative, precision, context)
    v = chosen.v
    check_rank(ranks[-1], v.values.shape, data.source, "cells")
    line = f"{len(v.rows):,} genes and {len(v.columns):,} cells are factorised."
    context.summarise(line, genes=len(v.rows), cells=len(v.columns))
    if known := find_classes(data, classes, class_column, v.columns, context):
        types = {"cell": np.array(data.samples, object), "class": np.ma.masked_equal(known.values, "")}
        context.add_figure_data("classes", lambda: types)
    enrichment = None
    if gene_sets:
        with context.stage("gene sets"):
            scored = np.arange(len(data.genes))
            enrichment = Enrichment(gene_sets, data, scored, chosen.counts.tpm, v.rows, context)

    # 3. Factorise V, unless the restarts are given, and turn each rank's restarts into programs.
    consensus = _Consensus(
        data, symbols, chosen, enrichment, density_threshold, len(ranks) > 1, save_replicates, context
    )
    if replicates:
        columns = {gene: column for column, gene in enumerate(replicates.samples)}
        spectra = replicates.values[:, [columns[gene] for gene in consensus.genes]]
        consensus.add_spectra(ranks[0], spectra, list(replicates.genes))
    else:
        schedule = Schedule(iterations, rule="tolerance", tolerance=tolerance)
        solver = Solver(v, _MODEL, schedule, ranks, runs, split, context, with_h=False)
        start = partial(half_normal_start, context.seed, v.values.shape, v.mean)
        try:
            solver.fit_ranks(start, consensus.add_fits)
        except InputError:
            context.salvage(consensus.tables(), "To go on from them, give replicates.tsv to --replicates.")
            raise
    compared = {"k_selection": rows_table(consensus.rows)} if len(ranks) > 1 else {}
    return {**compared, **consensus.tables(), **chosen.left_out.tables(symbols)}


class _Consensus:
    """Turns each rank's restarts into its tables, and in a ``survey`` into one of the ``rows`` to compare."""

    def __init__(
        self,
        data: Matrix,
        symbols: Symbols,
        chosen: ChosenGenes,
        enrichment: Enrichment | None,
        threshold: float,
        survey: bool,
        save: bool,
        context: Context,
    ) -> None:
        self._data, self._chosen, self._context = data, chosen, context
        self._symbols, self._enrichment = symbols, enrichment
        self._threshold, self._survey, self._save_replicates = threshold, survey, save
        self._by_rank: dict[int, Tables] = {}
        self.genes = [data.genes[row] for row in chosen.v.rows]
        self.rows: list[Row] = []

    def tables(self) -> Tables:
        return in_folders(self._by_rank, self._survey)

    def add_fits(self, rank: int, fits: Iterable[Fit]) -> None:
        outcomes, spectra = zip(*((fit.outcome, fit.w.T) for fit in fits), strict=True)
        if unfinished := [outcome.stop for outcome in outcomes].count("limit"):
            self._context.note(
                f"At k = {rank}, {unfinished} of {len(outcomes)} runs reached -i before the tolerance."
            )
        self._by_rank[rank] = {"runs": runs_table(outcomes, self._chosen.v, _MODEL)}
        names = [f"run{outcome.run}_factor{a}" for outcome in outcomes for a in range(1, rank + 1)]
        self.add_spectra(rank, np.vstack(spectra, dtype=np.float64), names)

    def add_spectra(self, rank: int, spectra: Doubles, names: list[str]) -> None:
        """Filter and cluster the restarts' spectra, and refit the programs to the clusters' medians."""
        context, tables = self._context, self._by_rank.setdefault(rank, {})
        with context.stage("cluster"):
            replicates = Replicates(spectra, rank, context.seed)
            # Should the filter fail, these two stay, so that the restarts are not lost.
            tables["replicates"] = Grid(spectra, names, self.genes, "replicate")
            density = {"replicate": np.array(names, object), "density": replicates.density}
            tables["density"] = density
            unfiltered = replicates.cluster(np.inf) if self._survey else None
            if replicates.dead:
                context.warn(
                    f"At k = {rank}, {replicates.dead:,} of the restarts' {len(names):,} factors have died, "
                    "and are left out. Try a lower -k."
                )
            kept = len(replicates.kept(self._threshold))
            if unfiltered:
                self._add_row(rank, unfiltered, kept, len(names))
            reusable = unfiltered if unfiltered and len(unfiltered.kept) == kept else None
            clustering = reusable or replicates.cluster(self._threshold)
        if not self._save_replicates:
            del tables["replicates"]
        if (fewest := np.bincount(clustering.clusters).min()) < max(2, _FEW_RUNS * len(names) / rank):
            context.warn(
                f"At k = {rank} a program rests on only {fewest} of the restarts' spectra. "
                "Raise --density-threshold, or lower -k."
            )
        with context.stage("refit"), ops.one_blas_thread():  # its others would fight with the refit's
            found = refit_programs(self._chosen, clustering.spectra)
        density["program"] = program = np.ma.array(np.zeros(len(names), object), mask=True)
        program[clustering.kept] = (np.argsort(found.order)[clustering.clusters] + 1).astype(str)
        tables |= self._program_tables(found)
        context.add_figure_data(f"k{rank}_likeness", lambda: _cosines(replicates, density, rank))
        if not self._survey:
            self._describe(found, clustering, len(names))
        if self._enrichment:
            with context.stage("gene sets"):
                numbers = np.array(_program_names(rank), object)
                sets = self._enrichment.table(found.gene_scores.T, numbers, "program", self._symbols)
            tables["enrichment"] = sets
            describe_best_sets(sets, "program", context)

    def _add_row(self, rank: int, unfiltered: Clustering, kept: int, spectra: int) -> None:
        with self._context.stage("refit"), ops.one_blas_thread():
            _, error = fit_usage(self._chosen, unfiltered.spectra)
        silhouette = unfiltered.silhouette
        self.rows.append({"k": rank, "silhouette": silhouette, "squared_error": error, "kept_spectra": kept})
        self._context.summarise(
            f"k = {rank}: silhouette {silhouette:.3f}, squared error {error:.7g}; "
            f"then the density filter keeps {kept:,} of {spectra:,} spectra."
        )

    def _program_tables(self, found: Programs) -> Tables:
        data = self._data
        numbers = _program_names(len(found.order))
        usage = spread(found.usage, self._chosen.v.columns, len(data.samples))
        top = np.argsort(-found.gene_scores, axis=1, kind="stable")[:, :_TOP_GENES]
        top_genes = {
            "program": np.array(numbers, object).repeat(top.shape[1]),
            "gene": np.array(data.genes, object)[top.ravel()],
            "score": np.take_along_axis(found.gene_scores, top, axis=1).ravel(),
        }
        return {
            "usage": Grid(usage, data.samples, numbers, "cell"),
            "spectra": Grid(found.spectra, numbers, self.genes, "program"),
            "spectra_tpm": Grid(found.spectra_tpm, numbers, data.genes, "program"),
            "gene_scores": Grid(found.gene_scores, numbers, data.genes, "program"),
            "top_genes": self._symbols.add_columns(top_genes, "gene"),
        }

    def _describe(self, found: Programs, clustering: Clustering, spectra: int) -> None:
        self._context.summarise(
            f"k = {len(found.order)}: {len(clustering.kept):,} of {spectra:,} spectra are kept, and their "
            f"clusters have a silhouette of {clustering.silhouette:.3f}.",
            kept_spectra=len(clustering.kept),
            silhouette=clustering.silhouette,
            squared_error=found.squared_error,
        )
        for number, scores in enumerate(found.gene_scores, 1):
            top = [self._data.genes[row] for row in np.argsort(-scores, kind="stable")[:5]]
            self._context.summarise(f"Program {number}: {', '.join(self._symbols.labels(top))}.")


def _program_names(rank: int) -> list[str]:
    return [str(number) for number in range(1, rank + 1)]


def _cosines(replicates: Replicates, density: Table, rank: int) -> Grid:
    """Compare some evenly spaced spectra, in the order of their programs, with the dropped ones last."""
    order = np.argsort([int(program or rank + 1) for program in density["program"].tolist()], kind="stable")
    count = min(len(order), max(_DRAWN_SPECTRA, _DRAWN_EACH * rank))
    drawn = order[np.arange(count) * len(order) // count]
    names = density["replicate"][drawn].tolist()
    return Grid(replicates.cosines(drawn).round(3), names, names, "Spectra")
