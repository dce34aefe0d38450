"""NMF from start to end. The signature of ``nmf`` is also its command line and its help."""

from collections.abc import Sequence
from typing import Annotated, cast

import numpy as np

from clnet import Annotations, Context, GeneList, Grid, InputError, Matrix, Option, Table, select, shared
from clnet_nmf import binary as binary_forms
from clnet_nmf import given, projection, summary
from clnet_nmf.backend import DIGITS, Method, Model, Precision, is_dense
from clnet_nmf.baseline import baselines, check_shuffles
from clnet_nmf.classes import find_classes
from clnet_nmf.consensus import BYTES_PER_PAIR, WORKING_BYTES_PER_PAIR
from clnet_nmf.features import Labels
from clnet_nmf.opening import Init, Opening
from clnet_nmf.outputs import Outputs, rows_table
from clnet_nmf.preparation import LeftOut, Prepared
from clnet_nmf.ranks import check_rank, each_rank, parse_ranks
from clnet_nmf.restarts import Ranked, gather
from clnet_nmf.runner import Rule, Schedule
from clnet_nmf.solver import SPLIT_HELP, Solver
from clnet_nmf.target import check_options, for_fitting, for_projection

_SURVEY_RUNS = 30
_MANY_SAMPLES = 2000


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
    genes: Annotated[
        int | None, Option("Fit only so many genes, the most variable; by default all.", least=2)
    ] = None,
    subtract_minimum: Annotated[
        bool, Option("Subtract each gene's lowest value first, as logs often need.")
    ] = False,
    method: Annotated[Method | None, Option("By default kl, or what made the W of --project.")] = None,
    theta: Annotated[
        float | None, Option("nsNMF's smoothing; by default 0.5.", least=0, most=1, group="Fitting")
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
        float | None, Option("The least gain worth going on for; by default 1e-4.", least=0, group="Stopping")
    ] = None,
    init: Annotated[Init, Option("How a run starts.", group="Starting")] = "random",
    w0: Annotated[Matrix | None, Option("Start from this W, genes by factors.", group="Starting")] = None,
    h0: Annotated[Matrix | None, Option("Start from this H, factors by samples.", group="Starting")] = None,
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
        str | None, Option("Its column, or an annotation that the input has.", group="Output")
    ] = None,
    consensus: Annotated[
        bool, Option("Compare the restarts' clusters, in a matrix of samples by samples.", group="Output")
    ] = True,
    shuffles: Annotated[
        int | None,
        Option(
            "Shuffled matrices to compare the consensus with; by default 3, or 0 for none.",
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
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
) -> dict[str, Table | Grid]:
    """Find metagenes and sample clusters by non-negative matrix factorisation (Brunet et al. 2004).

    Writes W.tsv (genes by factors), H.tsv (factors by samples), clusters.tsv and markers.tsv. A survey writes
    those for each rank, and survey.tsv to choose a rank by.

    For NMF-mGPU's -c, -r and -z, use --header, --label-column 1 and --device. Binary input needs no -b.

    Example: clnet run nmf expr.tsv -k 2-10
    """
    of_factors = [GeneList(each.genes, source=each.source) for each in (project, w0) if each]
    data = select(
        data,
        context,
        annotations=annotations,
        where=where,
        gene_annotations=gene_annotations,
        lists=of_factors,
    )
    check_options(genes, project, minima)
    if project:
        method, theta = projection.method_for(project, method, theta, context)
        minima = projection.find_minima(project, minima, subtract_minimum)
    if theta is not None and method != "nsnmf":
        raise InputError("--theta belongs to nsNMF. Add --method nsnmf, or leave it out.")
    method, theta = method or "kl", 0.0 if method != "nsnmf" else 0.5 if theta is None else theta
    if tolerance is not None and stop not in (None, "tolerance"):
        raise InputError(f"--tolerance has no effect with --stop {stop}. Leave one of them out.")
    model = Model(method, theta, fixed_w=project is not None)
    stop = stop or ("labels" if tolerance is None else "tolerance")
    schedule = Schedule(iterations, test_every, stable_tests, stop, 1e-4 if tolerance is None else tolerance)
    opening = Opening(init, w0, h0, project)
    ranks = parse_ranks(k) if k else []
    runs = runs or (_SURVEY_RUNS if len(ranks) > 1 else 1)
    opening.check(len(ranks) > 1, runs)
    consensus = consensus and runs > 1
    shuffles = check_shuffles(shuffles, consensus)
    if binary is not None:
        binary_forms.check_labels(data)
    context.digits = DIGITS[precision]

    left_out = LeftOut(data.source, context)
    with context.stage("prepare"):
        if project:
            target = for_projection(data, project, minima, clip_negative, precision, left_out, context)
        else:
            target = for_fitting(data, genes, subtract_minimum, clip_negative, precision, left_out, context)
        v = target.v
        summary.describe_genes(target, len(data.genes), genes is not None, context)
    w = given.start_factor(w0, data.genes, v.rows, "gene") if w0 else target.fixed_w
    h = given.start_factor(h0, data.samples, v.columns, "sample", v.exponent) if h0 else None
    ranks = opening.ranks(ranks, w, h)
    if w0 and h0 and h is not None:
        h = given.in_order_of(w0, h0, h)
    if not project:
        check_rank(ranks[-1], v.values.shape, data.source)
    known = find_classes(data, classes, class_column, v.columns, context)
    if consensus:
        _check_consensus_size(len(v.columns), len(ranks), context)
    if shuffles:
        _check_shuffled_size(v, context)

    solver = Solver(v, model, schedule, ranks, runs, split, context)
    start = opening.start(v, model, w, h, context.seed)
    with context.track("Factorising", len(ranks) * runs) as advance, context.stage("fit"):
        results = each_rank(
            ranks, lambda rank: gather(solver.fits(rank, start, advance), labels, consensus, context), context
        )

    outcomes = {rank: ranked.outcomes for rank, ranked in results.items()}
    context.add_figure_data("convergence", lambda: solver.convergence(outcomes))
    with context.stage("baseline"):
        beside = baselines(solver, start, results, shuffles, labels, context) if shuffles else {}
    outputs = Outputs(data, target, method == "frobenius", labels, known, project.samples if project else ())
    tables: dict[str, Table | Grid] = {}
    rows = []
    with context.stage("tables"):
        for rank, ranked in results.items():
            folder = f"k{rank}/" if len(ranks) > 1 else ""
            own = outputs.sample_tables(ranked) if project else outputs.tables(ranked)
            tables |= {folder + name: table for name, table in own.items()}
            for name in ("W", "H"):
                if binary is not None and isinstance(grid := own.get(name), Grid):
                    binary_forms.add_binary(folder + name, grid, data, binary > 0, context)
            rows.append(outputs.measures(ranked, context.seed) | beside.get(rank, {}))
            outputs.warn_of(ranked, cast(Table | None, own.get("markers")), context)
            if len(ranks) == 1:
                outputs.describe(ranked, rows[-1], context)
            context.summarise(summary.rank_line(rows[-1]))
    if shuffles:
        context.summarise(summary.verdict(rows), shuffles=shuffles)
    elif runs == 1 and opening.is_random:
        context.summarise("One run cannot show whether these clusters are stable. --runs 30 tests that.")
    if project:
        weights = results[ranks[0]].best.w.sum(axis=0, dtype=np.float64)
        context.add_figure_data(
            "weights", lambda: {"factor": np.array(project.samples, object), "weight": weights}
        )
        projection.warn_if_poor(project, v, results[ranks[0]].best.outcome.squares, bool(minima), context)
    _note_unfinished(list(results.values()), schedule, context)
    by = "H times W's column sums" if labels == "scaled" else "raw H"
    compared = f", and compared with the classes in {known.title}" if known else ""
    context.summarise(
        f"The method is {method}. Samples are clustered by {by}{compared}.", method=method, labels=labels
    )
    return {
        **({"survey": rows_table(rows)} if runs > 1 else {}),
        **tables,
        **outputs.minima(),
        **left_out.tables(),
    }


def _check_shuffled_size(v: Prepared, context: Context) -> None:
    """V, its last shuffle and the next are held at once."""
    size = v.values.nbytes if is_dense(v.values) else 2 * v.values.data.nbytes
    context.require_memory(3 * size, "Shuffling the matrix", "Keep fewer --genes, or give --shuffles 0.")


def _check_consensus_size(samples: int, ranks: int, context: Context) -> None:
    size = samples**2 * (BYTES_PER_PAIR * ranks + WORKING_BYTES_PER_PAIR)
    remedy = "--no-consensus keeps only the best run of each rank; for single cells, see clnet run programs."
    context.require_memory(size, f"The consensus of {samples:,} samples", remedy)
    if samples > _MANY_SAMPLES:
        context.note(
            f"The consensus of {samples:,} samples takes {size / 1e9:,.1f} GB of memory, and up to "
            f"{samples**2 * ranks * 12 / 1e9:,.1f} GB of text. {remedy}"
        )


def _note_unfinished(results: Sequence[Ranked], schedule: Schedule, context: Context) -> None:
    stops = [outcome.stop for ranked in results for outcome in ranked.outcomes]
    if schedule.rule != "limit" and (count := stops.count("limit")):
        which = f"{count:,} of {len(stops):,} runs" if len(stops) > 1 else "The run"
        many = schedule.rule == "labels" and len(results[0].labels) > _MANY_SAMPLES
        context.note(
            f"{which} reached -i {schedule.iterations} before the stop test was met."
            + (" Among so many samples some label keeps changing: try --stop tolerance." if many else "")
        )
