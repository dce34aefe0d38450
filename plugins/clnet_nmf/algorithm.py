"""NMF from start to end. The signature of ``nmf`` is also its command line and its help."""

from functools import partial
from typing import Annotated

from clnet import Annotations, Context, GeneList, Grid, Matrix, Option, Table, gene_symbols, select, shared
from clnet_nmf import baseline, inputs, projection, summary
from clnet_nmf.backend import DIGITS, Method, Precision
from clnet_nmf.classes import find_classes
from clnet_nmf.consensus import check_consensus_size, gather
from clnet_nmf.enrichment.shares import GeneShares
from clnet_nmf.enrichment.tables import Enrichment, GeneSetFiles, describe_best_sets
from clnet_nmf.iteration import Rule
from clnet_nmf.markers import Labels
from clnet_nmf.selection import select_genes
from clnet_nmf.solver import SPLIT_HELP, Solver
from clnet_nmf.starts import Init, choose_start
from clnet_nmf.tables import Row, Tabulator, add_binary_files, check_binary_labels, in_folders, rows_table
from clnet_nmf.validation.survey import CrossValidate, validate_ranks

_SURVEY_RUNS = 30


def nmf(
    data: Matrix,
    context: Context,
    *,
    k: Annotated[
        list[str] | None,
        Option("The rank; by default 2. Several, as in 2-10 or 2,3,5, make a survey.", short="-k"),
    ] = None,
    runs: Annotated[
        int | None, Option("Restarts for each rank; by default 1, or 30 in a survey.", least=1)
    ] = None,
    cross_validate: CrossValidate = False,
    genes: Annotated[
        int | None, Option("Fit only so many genes, the most variable; by default all.", least=2)
    ] = None,
    subtract_minimum: Annotated[
        bool, Option("Subtract each gene's lowest value, as logs often need.")
    ] = False,
    method: Annotated[Method | None, Option("By default kl, or what made the W of --project.")] = None,
    theta: Annotated[
        float | None,
        Option(
            "nsNMF's smoothing; by default 0.5. More gives sparser factors.", least=0, most=1, group="Fitting"
        ),
    ] = None,
    iterations: Annotated[
        int, Option("The most iterations of a run.", short="-i", least=1, group="Stopping")
    ] = 2000,
    test_every: Annotated[
        int, Option("Iterations between stop tests.", short="-j", least=1, group="Stopping")
    ] = 10,
    stable_tests: Annotated[
        int, Option("Stop after more unchanged tests than this.", short="-t", least=1, group="Stopping")
    ] = 40,
    stop: Annotated[
        Rule | None,
        Option("What ends a run; by default labels, or tolerance if one is given.", group="Stopping"),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            "The least gain worth going on for, as a share of the first error or gradient; by default 1e-4.",
            least=0,
            group="Stopping",
        ),
    ] = None,
    init: Annotated[
        Init,
        Option(
            "How a run starts. nndsvd is not random, so it makes one run; nndsvda also fills its zeros.",
            group="Starting",
        ),
    ] = "random",
    w0: Annotated[
        Matrix | None,
        Option(
            "Start from this W, genes by factors, matched by label or else by position. Without --h0, H is "
            "random.",
            group="Starting",
        ),
    ] = None,
    h0: Annotated[
        Matrix | None,
        Option("Start from this H, factors by samples. Without --w0, W is random.", group="Starting"),
    ] = None,
    project: Annotated[
        Matrix | None, Option("Keep this W, from an earlier result, and fit only H.", group="Starting")
    ] = None,
    minima: Annotated[
        Matrix | None,
        Option("The minima.tsv for that W; by default from the result that it lies in.", group="Starting"),
    ] = None,
    precision: Annotated[Precision, Option("Of the arithmetic.", group="Fitting")] = "float32",
    split: Annotated[bool | None, Option(SPLIT_HELP, group="Fitting")] = None,
    labels: Annotated[
        Labels,
        Option("Find clusters and markers with W's columns scaled to sum 1, or as they are.", group="Output"),
    ] = "scaled",
    classes: Annotated[
        Annotations | None, Option("A table of the samples' known classes, to compare with.")
    ] = None,
    class_column: Annotated[
        str | None,
        Option(
            "The column of --classes, by default the first with several classes of which some repeat; or "
            "an annotation that the input has.",
            group="Output",
        ),
    ] = None,
    gene_sets: GeneSetFiles = None,
    consensus: Annotated[
        bool, Option("Compare the restarts' clusters, in a matrix of samples by samples.", group="Output")
    ] = True,
    shuffles: Annotated[
        int | None,
        Option(
            "Shuffled matrices to compare the consensus with: 3, the default, or more; or 0 for none.",
            least=0,
            group="Output",
        ),
    ] = None,
    clip_negative: Annotated[bool, Option("Set negative values to 0.", group="Fitting")] = False,
    binary: Annotated[
        int | None,
        Option(
            "Also write W and H in NMF-mGPU's binary form: 0 portable, 1 native.",
            short="-e",
            least=0,
            group="Output",
        ),
    ] = None,
    export: shared.Export = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
) -> dict[str, Table | Grid]:
    """Find metagenes and sample clusters by non-negative matrix factorisation (Brunet et al. 2004).

    Writes W.tsv (genes by factors), H.tsv (factors by samples), clusters.tsv and markers.tsv. A survey writes
    those for each rank, and survey.tsv to choose a rank by; --cross-validate recommends one. With
    --gene-sets, enrichment.tsv says what each factor means.

    For NMF-mGPU's -c, -r and -z, use --header, --label-column 1 and --device. Binary input needs no -b.

    Example: clnet run nmf expr.tsv -k 2-10
    """
    # 1. Apply the annotations and --where, and check the other options.
    lists = [GeneList(each.genes, source=each.source) for each in (project, w0) if each]
    data = select(
        data, context, annotations=annotations, where=where, gene_annotations=gene_annotations, lists=lists
    )
    symbols = gene_symbols(data, context)
    projection.check_options(project, minima, genes)
    if project:
        method, theta = projection.method_for(project, method, theta, context)
        minima = projection.find_minima(project, minima, subtract_minimum)
    model = inputs.choose_model(method, theta, fixed_w=project is not None)
    schedule = inputs.choose_schedule(iterations, test_every, stable_tests, stop, tolerance)
    ranks = inputs.parse_ranks(k) if k else []
    is_survey = len(ranks) > 1
    runs = runs or (_SURVEY_RUNS if is_survey else 1)
    starting = inputs.StartOptions(init, w0, h0, project)
    starting.check(is_survey, runs, cross_validate)
    consensus = consensus and runs > 1
    shuffles = baseline.count_shuffles(shuffles, consensus)
    if binary is not None:
        check_binary_labels(data)

    # 2. Make V, the matrix to fit, and match the other inputs to it.
    with context.stage("prepare"):
        if project:
            selection = projection.select_genes(data, project, minima, clip_negative, precision, context)
        else:
            selection = select_genes(data, genes, subtract_minimum, clip_negative, precision, context)
        summary.describe_genes(selection, len(data.genes), genes is not None, context)
    v = selection.v
    w, h = starting.factors(data, selection)
    ranks = starting.ranks(ranks, w, h)
    if not project:
        inputs.check_rank(ranks[-1], v.values.shape, data.source)
    known = find_classes(data, classes, class_column, v.columns, context)
    if consensus:
        check_consensus_size(len(v.columns), len(ranks), context)
    if shuffles:
        baseline.check_shuffled_size(v, context)
    if gene_sets:
        with context.stage("gene sets"):
            shares = GeneShares(v.values, data.source)
            enrichment = Enrichment(gene_sets, data, v.rows, shares.moments, v.rows, context)

    # 3. Cross-validate if asked to, factorise V at each rank, and then its shuffles.
    validation = validate_ranks(v, ranks, split, data.source, context) if cross_validate else None
    solver = Solver(v, model, schedule, ranks, runs, split, context)
    start = choose_start(init, w, h, v, model, context.seed)
    results = solver.fit_ranks(start, partial(gather, labels=labels, consensus=consensus, context=context))
    with context.stage("baseline"):
        controls = baseline.fit_baselines(solver, start, results, shuffles, labels, context)

    # 4. Make the tables.
    context.digits = DIGITS[precision]
    enriched: dict[int, Table] = {}
    if gene_sets:
        with context.stage("gene sets"):
            for rank, restarts in results.items():
                scores = shares.correlations(restarts.best.w, restarts.best.h)
                enriched[rank] = enrichment.table(scores, selection.factor_names(rank), "factor", symbols)
    with context.stage("tables"):
        tabulator = Tabulator(data, selection, model, labels, known, symbols)
        by_rank = {rank: tabulator.rank_tables(restarts) for rank, restarts in results.items()}
        for rank, table in enriched.items():
            by_rank[rank]["enrichment"] = table
        rows: list[Row] = [
            tabulator.survey_row(each, context.seed) | controls[rank] for rank, each in results.items()
        ]
        if validation:
            rows = validation.with_columns(rows)
        tables = in_folders(by_rank, is_survey) | tabulator.common_tables()
        if binary is not None:
            add_binary_files(tables, data, binary > 0, context)

    # 5. Say what was found.
    for rank, restarts in results.items():
        summary.warn_of_factors(restarts, by_rank[rank], selection, context)
    if not is_survey:
        summary.describe_best_run(results[ranks[0]], rows[0], selection, model, context)
    summary.describe_survey(rows, shuffles, context)
    if validation:
        validation.describe(context)
    for table in enriched.values():
        describe_best_sets(table, "factor", context)
    if runs == 1 and starting.is_random:
        context.summarise("One run cannot show whether these clusters are stable. --runs 30 tests that.")
    if project:
        projection.describe_fit(project, v, results[ranks[0]].best, bool(minima), context)
    summary.note_unfinished(results.values(), len(v.columns), schedule, context)
    summary.describe_method(model, labels, known, context)
    return {"survey": rows_table(rows), **tables} if runs > 1 else tables
