"""ARACNe from start to end. The signature of ``aracne`` is also its command line and its help."""

from collections import Counter
from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from clnet import Context, GeneList, Matrix, Option, Table, ops
from clnet_aracne import consolidation
from clnet_aracne.backend import MAX_VOTES, TOLERANCE_BITS, Backend, Progress, distinct_pairs, tested_pairs
from clnet_aracne.export import Export, check_names, export_tables
from clnet_aracne.genes import Genes, prepare
from clnet_aracne.network import network_table, total_votes
from clnet_aracne.null import NullSampler
from clnet_aracne.numpy_backend import NumpyBackend
from clnet_aracne.opencl_backend import OpenCLBackend
from clnet_aracne.ranking import add_scores, ranking_table
from clnet_aracne.regulon import MIN_EDGES, regulon_table
from clnet_aracne.resampling import Resampling, draw
from clnet_aracne.significance import Rule

_BYTES_PER_PAIR = 7
_BYTES_PER_RANKED_PAIR = 56


def aracne(
    data: Matrix,
    context: Context,
    *,
    regulators: Annotated[
        GeneList | None, Option("A list of regulators. The default is every gene.", short="-r")
    ] = None,
    resampling: Annotated[Resampling, Option("How samples are redrawn.")] = "subsample",
    resamples: Annotated[int, Option("How many times.", least=1, most=MAX_VOTES)] = 100,
    fdr: Annotated[
        float | None,
        Option("Threshold MI at this false discovery rate. The default is 0.05.", above=0, most=1),
    ] = None,
    p_value: Annotated[float | None, Option("Or at this p-value, such as 1e-8.", above=0, most=1)] = None,
    mi_threshold: Annotated[float | None, Option("Or at this MI, in nats.", least=0)] = None,
    dpi: Annotated[bool, Option("Remove indirect edges by the data processing inequality.")] = True,
    dpi_tolerance: Annotated[
        float, Option("Spare an edge within this share of its triangle's next weakest.", least=0, most=0.99)
    ] = 0.0,
    estimator: Annotated[ops.Estimator.Name, Option("Whose MI estimator to follow.")] = "aracne-ap",
    ranking: Annotated[bool, Option("Also write ranking.tsv, a score for every pair.")] = False,
    export: Annotated[list[Export] | None, Option("Also write the network for another program.")] = None,
) -> dict[str, Table]:
    """Infer a regulatory network by mutual information (ARACNe; Margolin et al. 2006).

    Writes network.tsv, with one row for each edge from a regulator to a target, and regulon.tsv, with each
    edge's mode and weight.

    Example: clnet run aracne expr.tsv -r regulators.txt
    """
    rule = Rule(fdr, p_value, mi_threshold)
    dpi_factor = round(2**TOLERANCE_BITS / (1 - dpi_tolerance)) if dpi else None
    samples, resampled = len(data.samples), resampling != "none"
    rounds = resamples if resampled else 1
    with context.stage("sort"):
        genes = prepare(data, regulators, context)
    check_names(export or [], genes.names.tolist(), data.source)
    _state_cost(genes, regulators is None, rounds, ranking, context)
    make_backend = partial(_backend, context, estimator)
    with context.stage("set up"):
        backend = make_backend(genes.order, genes.regulators)
    with context.stage("null model"):
        nulls = NullSampler(samples, make_backend)

    def null_for(copies: NDArray[np.intp]) -> ops.Null:
        with context.stage("null model"):
            return nulls.null_for(copies)

    def measure(copies: NDArray[np.intp], progress: Progress) -> int:
        """Leave a resample's MI in the back end, and return its threshold."""
        with context.stage("ranks"):
            backend.rank(copies)
        with context.stage("mi"):
            backend.estimate(progress)
        with context.stage("threshold"):
            return rule.threshold(backend, partial(null_for, copies))

    everyone, pairs = np.ones(samples, np.intp), tested_pairs(backend)
    null = null_for(everyone)
    with context.track("Resampling" if resampled else "Estimating", rounds + resampled) as advance:
        for number in range(rounds):
            threshold = measure(draw(resampling, samples, context.seed, number), advance)
            with context.stage("dpi"):
                backend.vote(threshold, dpi_factor)
            if ranking:
                with context.stage("ranking"):
                    add_scores(backend)
        least, by_votes = 1, np.ones(2)
        if resampled:
            with context.stage("consolidate"):
                votes = total_votes(backend)
                least = consolidation.least_votes(votes, pairs, rounds)
                by_votes = consolidation.support_pvalues(votes, pairs, rounds)
            threshold = measure(everyone, advance)

    with context.stage("consolidate"):
        tables = {"network": network_table(backend, genes, null, threshold, least, by_votes)}
    with context.stage("regulon"):
        tables["regulon"] = regulon_table(tables["network"])
        tables |= export_tables(export or [], tables["network"], tables["regulon"], rounds, context)
    if ranking:
        with context.stage("ranking"):
            tables["ranking"] = ranking_table(backend, genes, rounds)
    _summarise(tables["network"], genes, context)
    recurs = f" and recurs in at least {least} of {rounds} resamples" if resampled else ""
    criteria = f"An edge has MI of at least {threshold * ops.Estimator.UNIT:.4g} ({rule}){recurs}."
    context.summarise(
        criteria
        if threshold < ops.Null.UNREACHABLE
        else f"With {samples} samples no MI can pass the threshold ({rule}).",
        threshold_rule=str(rule),
        mi_threshold=threshold * ops.Estimator.UNIT,
        least_support=least / rounds,
        tested_pairs=pairs,
    )
    return tables


def _backend(
    context: Context, estimator: ops.Estimator.Name, order: NDArray[np.uint32], regulators: int
) -> Backend:
    if context.engine is None:
        return NumpyBackend(order, regulators, estimator)
    return OpenCLBackend(context.engine, order, regulators, estimator)


def _state_cost(genes: Genes, unlisted: bool, rounds: int, ranking: bool, context: Context) -> None:
    count = len(genes.names)
    if unlisted:
        pairs, tenth = distinct_pairs(count, count), max(1, count // 10)
        memory = _size(count * count * (_BYTES_PER_PAIR + ranking * _BYTES_PER_RANKED_PAIR))
        context.note(
            f"Without -r, all {count:,} genes are regulators. That costs {pairs:,} pairs"
            f"{f' in each of {rounds} resamples' if rounds > 1 else ''} and at least {memory} of memory: "
            f"{pairs / distinct_pairs(tenth, count):.0f} times the work of listing a tenth of them. "
            "Every edge will appear in both directions."
        )
    if ranking and (rows := genes.regulators * (count - 1)) > 5_000_000:
        memory = _size(rows * _BYTES_PER_RANKED_PAIR)
        context.note(f"ranking.tsv will have {rows:,} rows, one for each pair, and take {memory} of memory.")


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(1, round(count / 1e6))} MB"


def _summarise(network: Table, genes: Genes, context: Context) -> None:
    sizes = Counter(network["regulator"].tolist())
    edges, targets = sizes.total(), len(set(network["target"].tolist()))
    line = "No edge is significant."
    if edges:
        largest = ", ".join(f"{name} ({size:,})" for name, size in sizes.most_common(3))
        line = (
            f"{edges:,} edges join {len(sizes):,} of {genes.regulators:,} regulators to {targets:,} targets. "
            f"Most targets: {largest}."
        )
    if 0 < edges < MIN_EDGES:
        context.note(f"With fewer than {MIN_EDGES} edges, the regulon's modes come from default curves.")
    context.summarise(line, edges=edges, regulators=genes.regulators, genes=len(genes.names))
