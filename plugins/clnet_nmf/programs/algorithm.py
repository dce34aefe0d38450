"""Consensus programs from start to end. The signature of ``programs`` is also its command line."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated

import numpy as np

from clnet import (
    Annotations,
    Context,
    EarlierResult,
    GeneList,
    Grid,
    InputError,
    Matrix,
    Option,
    Table,
    gene_symbols,
    select,
    shared,
)
from clnet_nmf.arrays import Indices
from clnet_nmf.backend import DIGITS, Precision
from clnet_nmf.classes import find_classes
from clnet_nmf.enrichment.tables import Enrichment, GeneSetFiles
from clnet_nmf.inputs import check_rank, parse_ranks
from clnet_nmf.iteration import Schedule
from clnet_nmf.programs.batches.labels import Batches
from clnet_nmf.programs.clustering import LEAST_RUNS
from clnet_nmf.programs.consensus import MODEL, Consensus
from clnet_nmf.programs.inputs import check_replicates, choose_genes, raw_counts
from clnet_nmf.programs.projection.algorithm import project_cells
from clnet_nmf.programs.projection.reference import read_reference
from clnet_nmf.solver import SPLIT_HELP, Solver
from clnet_nmf.starts import half_normal_start
from clnet_nmf.tables import rows_table
from clnet_nmf.validation.survey import CrossValidate, validate_ranks

_BYTES_PER_PAIR = 32


def programs(
    data: Matrix,
    context: Context,
    *,
    k: Annotated[
        list[str] | None, Option("How many programs. Several, as in 5-12 or 5,8, are compared.", short="-k")
    ] = None,
    cross_validate: CrossValidate = False,
    batch: Annotated[
        str | None, Option("Find programs that the batches share. It names their annotation.")
    ] = None,
    project: Annotated[
        EarlierResult | None, Option("Fit only usages, on an earlier result or on cNMF's spectra.")
    ] = None,
    runs: Annotated[int, Option("Restarts for each k.", least=LEAST_RUNS)] = 100,
    genes: Annotated[
        int, Option("How many overdispersed genes to factorise.", least=2, group="Genes")
    ] = 2000,
    gene_list: Annotated[
        GeneList | None, Option("Or a list of the genes to factorise.", group="Genes")
    ] = None,
    density_threshold: Annotated[
        float, Option("Drop spectra this far from their neighbours; 2 keeps all.", above=0, group="Restarts")
    ] = 0.5,
    iterations: Annotated[
        int, Option("The most iterations of a run.", short="-i", least=1, group="Fitting")
    ] = 1000,
    tolerance: Annotated[
        float, Option("End a run when its gradient falls to this share.", least=0, group="Fitting")
    ] = 1e-4,
    precision: Annotated[Precision, Option("Of the restarts' arithmetic.", group="Fitting")] = "float32",
    split: Annotated[bool | None, Option(SPLIT_HELP, group="Fitting")] = None,
    clip_negative: Annotated[
        bool,
        Option(
            "Set negative values to 0, and look for no counts. This does not turn scaled values into counts.",
            group="Genes",
        ),
    ] = False,
    save_replicates: Annotated[
        bool, Option("Also write replicates.tsv, the spectra of all restarts.", group="Restarts")
    ] = False,
    replicates: Annotated[
        Matrix | None,
        Option(
            "Take the restarts, and their genes, from such a file, in place of --runs and --genes. Give "
            "the same --batch as before.",
            group="Restarts",
        ),
    ] = None,
    classes: Annotated[
        Annotations | None,
        Option("A table of the cells' known types, to show in the report.", group="Known types"),
    ] = None,
    class_column: Annotated[
        str | None,
        Option("The column of --classes, or an annotation that the input has.", group="Known types"),
    ] = None,
    gene_sets: GeneSetFiles = None,
    export: shared.Export = None,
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
    ranks = parse_ranks(k) if k else []
    lists, reference = [gene_list], None
    if project:
        unfit = {"--replicates": replicates, "--save-replicates": save_replicates, "--gene-sets": gene_sets}
        _check_projection(ranks, unfit | {"--cross-validate": cross_validate})
        reference = read_reference(project, ranks[0] if ranks else None)
        lists.append(GeneList(reference.genes, source=reference.source))
    elif not ranks:
        raise InputError("programs needs -k, the number of programs. Give one, or several as in -k 5-12.")
    data = select(
        data, context, annotations=annotations, where=where, gene_annotations=gene_annotations, lists=lists
    )
    data = raw_counts(data, clip_negative, context)
    symbols = gene_symbols(data, context, lists=lists)
    context.digits = DIGITS[precision]
    if reference:
        _keep_classes(data, classes, class_column, np.arange(len(data.samples)), context)
        return project_cells(data, reference, genes, gene_list, batch, clip_negative, symbols, context)
    batches = Batches.of(data, batch) if batch else None
    wanted: int | Indices = genes
    if replicates:
        runs, wanted = check_replicates(replicates, data, ranks, gene_list, batch)
    elif gene_list:
        wanted = np.array(gene_list.rows_in(data, context))
    size = (ranks[-1] * runs) ** 2 * _BYTES_PER_PAIR
    context.require_memory(size, f"Clustering {ranks[-1] * runs:,} spectra", "Lower --runs or -k.")

    # 2. Make V, the matrix to fit.
    with context.stage("choose genes"):
        chosen = choose_genes(data, wanted, clip_negative, precision, context, batches)
    v = chosen.v
    check_rank(ranks[-1], v.values.shape, data.source, "cells")
    line = f"{len(v.rows):,} genes and {len(v.columns):,} cells are factorised."
    context.summarise(line, genes=len(v.rows), cells=len(v.columns))
    _keep_classes(data, classes, class_column, v.columns, context)
    enrichment = None
    if gene_sets:
        with context.stage("gene sets"):
            scored = np.arange(len(data.genes))
            enrichment = Enrichment(gene_sets, data, scored, chosen.counts.tpm, v.rows, context)

    # 3. Factorise V, unless the restarts are given, and turn each rank's restarts into programs.
    validation = validate_ranks(v, ranks, split, data.source, context, "cells") if cross_validate else None
    consensus = Consensus(
        data, symbols, chosen, enrichment, density_threshold, len(ranks) > 1, save_replicates, context
    )
    if replicates:
        columns = {gene: column for column, gene in enumerate(replicates.samples)}
        spectra = replicates.values[:, [columns[gene] for gene in consensus.genes]]
        consensus.add_spectra(ranks[0], spectra, list(replicates.genes))
    else:
        schedule = Schedule(iterations, rule="tolerance", tolerance=tolerance)
        solver = Solver(v, MODEL, schedule, ranks, runs, split, context, with_h=False)
        start = partial(half_normal_start, context.seed, v.values.shape, v.mean)
        try:
            solver.fit_ranks(start, consensus.add_fits)
        except InputError:
            context.salvage(consensus.tables(), "To go on from them, give replicates.tsv to --replicates.")
            raise
    rows = validation.with_columns(consensus.rows) if validation else consensus.rows
    if validation:
        validation.describe(context)
    compared = {"k_selection": rows_table(rows)} if len(ranks) > 1 else {}
    scales = {"gene": np.array(consensus.genes, object), "tpm_sd": chosen.tpm_sd}
    return {**compared, **consensus.tables(), "gene_scales": scales, **chosen.left_out.tables(symbols)}


def _check_projection(ranks: list[int], unfit: Mapping[str, object]) -> None:
    """Refuse several ranks, and any of the ``unfit`` options that is given."""
    if given := [flag for flag, value in unfit.items() if value]:
        raise InputError(f"--project fits usages on programs that are found already. Leave out {given[0]}.")
    if len(ranks) > 1:
        raise InputError("--project takes the programs of one k. Give one -k, or leave it out.")


def _keep_classes(
    data: Matrix, table: Annotations | None, column: str | None, cells: Indices, context: Context
) -> None:
    """Keep any known types for the report.

    ``figure_data/classes.tsv`` has each ``cell`` and its ``class``.
    """
    if known := find_classes(data, table, column, cells, context):
        types = {"cell": np.array(data.samples, object), "class": np.ma.masked_equal(known.values, "")}
        context.add_figure_data("classes", lambda: types)
