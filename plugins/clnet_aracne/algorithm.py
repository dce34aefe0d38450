"""ARACNe from start to end. The signature of ``aracne`` is also its command line and its help."""

from functools import partial
from typing import Annotated

import numpy as np

from clnet import Context, GeneList, Matrix, Option, Table, ops, prepare, select, shared
from clnet_aracne import consolidation
from clnet_aracne.backend import MAX_VOTES, TOLERANCE_BITS, tested_pairs
from clnet_aracne.evidence import mi_table, support_table
from clnet_aracne.export import Export, check_names, export_tables
from clnet_aracne.genes import Genes, check_samples, sort_genes
from clnet_aracne.network import Totals, network_table
from clnet_aracne.ranking import ranking_table
from clnet_aracne.regulon import MIN_EDGES, regulon_table
from clnet_aracne.resampler import Method, Resampler
from clnet_aracne.resampling import Resampling
from clnet_aracne.significance import Rule

_RANKED_TALLIES = 4


def aracne(
    data: Matrix,
    context: Context,
    *,
    regulators: Annotated[
        GeneList | None, Option("A list of regulators. The default is every gene.", short="-r")
    ] = None,
    resampling: Annotated[Resampling, Option("How samples are redrawn.", group="Resampling")] = "subsample",
    resamples: Annotated[int, Option("How many times.", least=1, most=MAX_VOTES, group="Resampling")] = 100,
    fdr: Annotated[
        float | None,
        Option("Threshold MI at this false discovery rate. The default is 0.05.", above=0, most=1),
    ] = None,
    p_value: Annotated[
        float | None, Option("Or at this p-value, such as 1e-8.", above=0, most=1, group="Threshold")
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
    ranking: Annotated[
        bool, Option("Also write ranking.tsv, a score for every pair.", group="Output")
    ] = False,
    export: Annotated[list[Export] | None, Option("Also write the network for another program.")] = None,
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
    rule = Rule(fdr, p_value, mi_threshold)
    method = Method(
        resampling, rule, round(2**TOLERANCE_BITS / (1 - dpi_tolerance)) if dpi else None, estimator
    )
    data = select(
        data,
        context,
        annotations=annotations,
        where=where,
        gene_annotations=gene_annotations,
        lists=[regulators],
        distinct=True,
    )
    check_samples(data)
    expression = prepare(data, context, normalise=normalise, batch=batch)
    samples, resampled = len(data.samples), resampling != "none"
    rounds = resamples if resampled else 1
    with context.stage("sort"):
        genes = sort_genes(expression, regulators, ranking, context)
    check_names(export or [], genes.names.tolist(), data.source)
    with context.stage("set up"):
        crew = context.crew(partial(Resampler, genes.order, genes.job, method), solo=not resampled)

    everyone, totals = np.ones(samples, np.intp), Totals(genes.job, rounds)
    pairs = tested_pairs(crew.first.backend)
    least, by_votes = 1, np.ones(2)
    with context.track("Resampling" if resampled else "Estimating", rounds + resampled) as advance:
        if resampled:
            # Scores are large, so a checkpoint should hold few tallies of them.
            fewest = max(1, rounds // (_RANKED_TALLIES * len(context.budgets))) if ranking else 1
            with context.stage("resample"):
                for _, tally in crew.share("resamples", Resampler.resample, rounds, advance, least=fewest):
                    totals.add(*tally)
            least = consolidation.least_votes(totals.cast, pairs, rounds)
            by_votes = consolidation.support_pvalues(totals.cast, pairs, rounds)
        first = crew.first
        threshold = first.measure(everyone, advance)
        if not resampled:
            first.vote(threshold)
            totals.add(*first.tally())

    with context.stage("consolidate"):
        null, edges = first.null_for(everyone), None
        if consolidation.is_crowded(totals.cast, pairs, rounds):
            edges = consolidation.in_a_crowd(first.backend, totals.votes, threshold, least, rounds, dpi)
        crowded, chosen = edges is not None, least if edges is None else edges
        tables = {
            "network": network_table(first.backend, genes, totals.votes, null, threshold, chosen, by_votes)
        }
        context.add_figure_data("mi", lambda: mi_table(first.backend, null, threshold, tables["network"]))
        if resampled:
            context.add_figure_data("support", lambda: support_table(totals, tables["network"], rounds))
    with context.stage("regulon"):
        by_support = resampled and not crowded
        tables["regulon"] = regulon_table(tables["network"])
        tables |= export_tables(
            export or [], tables["network"], tables["regulon"], rounds, by_support, context
        )
    if ranking:
        with context.stage("ranking"):
            tables["ranking"] = ranking_table(totals.scores, genes, rounds)
    _summarise(tables["network"], genes, context)
    recurs = f" and recurs in at least {least} of {rounds} resamples." if resampled else "."
    if crowded:
        least = consolidation.votes_in_a_crowd(least, rounds) if dpi and genes.regulators > 1 else 0
        recurs = _rule_in_a_crowd(least, rounds, totals.cast / (pairs * rounds))
    criteria = f"An edge has MI of at least {threshold * ops.Estimator.UNIT:.4g} ({rule}){recurs}"
    context.summarise(
        criteria
        if threshold < ops.Null.UNREACHABLE
        else f"With {samples} samples no MI can pass the threshold ({rule}).",
        threshold_rule=str(rule),
        mi_threshold=threshold * ops.Estimator.UNIT,
        consolidation="crowded" if crowded else "poisson" if resampled else "none",
        least_support=least / rounds,
        tested_pairs=pairs,
        samples=samples,
    )
    return tables


def _rule_in_a_crowd(least: int, rounds: int, share: float) -> str:
    """End the sentence that says what an edge is."""
    disputed = f", and either its target has no other such regulator or it recurs in at least {least} of "
    return (
        f" on all samples{f'{disputed}{rounds} resamples' if least else ''}. The usual test of support would "
        f"lose real edges here, since a resample holds {share:.0%} of the pairs."
    )


def _summarise(network: Table, genes: Genes, context: Context) -> None:
    sizes = np.bincount(network["regulator"].codes)
    edges, regulators = int(sizes.sum()), np.count_nonzero(sizes)
    targets = int(np.count_nonzero(np.bincount(network["target"].codes)))
    line = "No edge is significant."
    if edges:
        most = np.argsort(-sizes, kind="stable")[: min(3, regulators)]
        largest = ", ".join(f"{genes.names[each]} ({sizes[each]:,})" for each in most)
        line = (
            f"{edges:,} {'edges join' if edges > 1 else 'edge joins'} {regulators:,} of {genes.regulators:,} "
            f"regulator{'s' * (genes.regulators > 1)} to {targets:,} target{'s' * (targets > 1)}. "
            f"Most targets: {largest}."
        )
    if 0 < edges < MIN_EDGES:
        context.note(f"With fewer than {MIN_EDGES} edges, the regulon's modes come from default curves.")
    context.summarise(line, edges=edges, regulators=genes.regulators, genes=len(genes.names))
