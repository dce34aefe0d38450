"""ARACNe from start to end. The signature of ``aracne`` is also its command line and its help.

``resampler.py`` is one device's work, and its ``Method`` carries the options there. ``significance.py`` has
the null and the threshold, and ``counting.py`` launches the kernels of MI. An edge gets a vote from each
resample that finds it, and ``consolidation.py`` turns votes into edges. Each regulator is tested with every
other gene.

Results are the same bytes on every device because nothing depends on the order of the work. Chi-square is
tested in integers, and MI is summed in 64-bit fixed point and kept in units of 2^-26. Random streams, such as
those that break ties, are found by seed and name, and genes are put in order of name. No kernel needs
doubles.
"""

from functools import partial
from typing import Annotated

import numpy as np

from clnet import Context, Crew, Matrix, Option, Table, networks, ops, prepare, select, shared
from clnet_aracne import clr, cost, report
from clnet_aracne.backend import MAX_VOTES, dpi_factor, tested_pairs
from clnet_aracne.consolidation import Consolidation, Totals, build_network, consolidate
from clnet_aracne.resampler import Method, Resampler, Resampling, Tally
from clnet_aracne.significance import ThresholdRule

_RANKED_TALLIES = 4  # for each device


def aracne(
    data: Matrix,
    context: Context,
    *,
    regulators: networks.Regulators = None,
    resampling: Annotated[
        Resampling,
        Option(
            "subsample draws 63.2% of the samples, rounded up; bootstrap draws as many as there are, with "
            "repeats; none makes one pass over all.",
            group="Resampling",
        ),
    ] = "subsample",
    resamples: Annotated[
        int, Option("How many times to draw; unused with none.", least=1, most=MAX_VOTES, group="Resampling")
    ] = 100,
    fdr: Annotated[
        float | None,
        Option("Threshold MI at this false discovery rate. The default is 0.05.", above=0, most=1),
    ] = None,
    p_value: Annotated[
        float | None,
        Option("Or at this uncorrected p-value, such as 1e-8.", above=0, most=1, group="Threshold"),
    ] = None,
    mi_threshold: Annotated[
        float | None, Option("Or at this MI, in nats.", least=0, group="Threshold")
    ] = None,
    dpi: Annotated[bool, Option("Remove indirect edges by the data processing inequality.")] = True,
    dpi_tolerance: Annotated[
        float,
        Option(
            "Spare an edge within this share of its triangle's next weakest.",
            least=0,
            most=0.99,
            group="Method",
        ),
    ] = 0.0,
    estimator: Annotated[
        ops.Estimator.Name, Option("Whose MI estimator to follow.", group="Method")
    ] = "aracne-ap",
    ranking: networks.Ranking = False,
    export: networks.Export = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
    batch: shared.Batch = None,
    normalise: shared.Normalise = None,
) -> dict[str, Table]:
    """Infer a regulatory network by mutual information (ARACNe; Margolin et al. 2006).

    Writes network.tsv, with one row for each edge from a regulator to a target, and regulon.tsv, with each
    edge's mode and weight.

    Example: clnet run aracne expr.tsv -r regulators.txt
    """
    method = Method(
        resampling=resampling,
        resamples=1 if resampling == "none" else resamples,
        rule=ThresholdRule(fdr, p_value, mi_threshold),
        dpi_factor=dpi_factor(dpi_tolerance) if dpi else None,
        estimator=estimator,
    )

    # 1. Choose the samples, and remove depth and batches from them.
    data = select(
        data,
        context,
        annotations=annotations,
        where=where,
        gene_annotations=gene_annotations,
        lists=[regulators],
        distinct=True,
    )
    most = ops.Estimator.MAX_SAMPLES
    ops.check_samples(data, context, "ARACNe", least=8, advised=100, most=most, findings="edges")
    expression = prepare(data, context, normalise=normalise, batch=batch)

    # 2. Choose the genes, and sort each one's samples: MI needs only their order.
    with context.stage("sort"):
        genes = networks.choose_genes(expression, regulators, context, export)
        run_size = cost.RunSize(len(genes.names), genes.regulators, len(data.samples), ranking)
        run_size.check(expression, context)
        order = ops.sort_genes(expression, genes.rows, context.seed, engine=context.engine)

    # 3. Let each resample vote for its edges, on all devices. Then the first estimates MI on all samples.
    with context.stage("set up"):
        crew = context.crew(partial(Resampler, order, run_size, method), solo=not method.is_resampled)
    totals, threshold = _count_votes(crew, run_size, method, context)

    # 4. Keep the edges that have enough votes, and whose MI on all samples passes the threshold.
    with context.stage("consolidate"):
        backend = crew.first.backend
        null = crew.first.null_for(np.ones(run_size.samples, np.intp))
        consolidation = consolidate(totals, backend, threshold, method)
        network = build_network(genes, order, totals, consolidation, backend, null, threshold, context.engine)
        context.add_figure_data("mi", partial(report.mi_counts, backend, null, threshold, network))
        if method.is_resampled:
            context.add_figure_data("support", partial(report.support_counts, totals, network))

    # 5. Add the regulon, the exports and the ranking, and sum up. clnet saves the tables that are returned.
    pvalue = "support_pvalue" if consolidation.rule == "poisson" else "pvalue"
    tables = networks.result_tables(
        genes, network, context, export, score="mi", pvalue=pvalue, resamples=method.resamples
    )
    if ranking:
        with context.stage("ranking"):
            tables["ranking"] = networks.ranking_table(genes, totals.scores / (clr.UNITS * method.resamples))
    _summarise(run_size.samples, tested_pairs(backend), method, threshold, totals, consolidation, context)
    return tables


def _count_votes(
    crew: Crew[Resampler], run_size: cost.RunSize, method: Method, context: Context
) -> tuple[Totals, int]:
    """Return the votes of all resamples, and the threshold of MI for all samples.

    The first device's back end keeps the MI of all samples, from which the edges are then read.
    """
    totals = Totals(run_size, method.resamples)
    all_samples = np.ones(run_size.samples, np.intp)
    if not method.is_resampled:
        with context.track("Estimating", 1) as advance:
            threshold = crew.first.measure(all_samples, advance)
            crew.first.vote(threshold)
            totals.add(crew.first.tally())
        return totals, threshold

    # A ranking's scores are large, so a checkpoint should hold few tallies of them.
    chunk = max(1, method.resamples // (_RANKED_TALLIES * len(context.budgets))) if run_size.ranking else 1
    with context.track("Resampling", method.resamples + 1) as advance:
        with context.stage("resample"):
            for _, arrays in crew.share("resamples", Resampler.run, method.resamples, advance, least=chunk):
                totals.add(Tally(*arrays))
        threshold = crew.first.measure(all_samples, advance)
    return totals, threshold


def _summarise(
    samples: int,
    pairs: int,
    method: Method,
    threshold: int,
    totals: Totals,
    chosen: Consolidation,
    context: Context,
) -> None:
    """Say what an edge is, and put the figures of that into ``run.json``."""
    nats = threshold * ops.Estimator.UNIT
    line = f"An edge has MI of at least {nats:.4g} ({method.rule})"
    recurs = f"recurs in at least {chosen.least_votes} of {method.resamples} resamples"
    if threshold >= ops.Null.UNREACHABLE:
        line = f"With {samples} samples no MI can pass the threshold ({method.rule})"
    elif chosen.rule == "poisson":
        line += f" and {recurs}"
    elif chosen.rule == "crowded":
        line += " on all samples"
        if chosen.least_votes:
            line += f", and either its target has no other such regulator or it {recurs}"
        share = totals.cast / (pairs * method.resamples)
        line += (
            f". The usual test of support would lose real edges here, since a resample holds {share:.0%} of "
            "the pairs"
        )
    context.summarise(
        f"{line}.",
        threshold_rule=str(method.rule),
        mi_threshold=nats,
        consolidation=chosen.rule,
        least_support=chosen.least_votes / method.resamples,
        tested_pairs=pairs,
    )
