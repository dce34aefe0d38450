"""The search for modulators from start to end. The signature of ``cmi`` is also its command line and help.

``genes.py`` makes the edges, ``factors.py`` finds the shared factors, ``candidates.py`` says which triplets
are tested, ``nulls.py`` draws the null, and ``scan.py`` takes each block of edges through all the candidates.
The list of triplets never exists, so memory does not grow with their number. A contrast comes back from the
device only if its p-value could still be among those held, and CMI is computed only for the triplets that are
written.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from clnet import (
    Context,
    GeneList,
    InputError,
    Matrix,
    Network,
    Option,
    Symbols,
    Table,
    gene_symbols,
    ops,
    prepare,
    select,
    shared,
)
from clnet_cmi.candidates import Candidates
from clnet_cmi.genes import Genes, check_samples, choose_genes
from clnet_cmi.nulls import Nulls
from clnet_cmi.scan import BestTriplets, open_backend, scan
from clnet_cmi.tables import ROLES, modes, modulator_table, sample_table, triplet_table, triplets_of

HELD = 1_000_000  # triplets, or --top if that is more
_BYTES_PER_HELD = 200


def cmi(
    data: Matrix,
    context: Context,
    *,
    regulators: Annotated[
        GeneList | None,
        Option("A list of regulators, or human-tfs. With --network, it narrows the edges.", short="-r"),
    ] = None,
    modulators: Annotated[
        GeneList | None,
        Option("A list of candidate modulators, or human-kinases. The default is every gene.", short="-m"),
    ] = None,
    targets: Annotated[
        GeneList | None,
        Option("A list of targets. The default is those of --network, or else every gene.", group="Testing"),
    ] = None,
    network: Annotated[
        Network | None, Option("Test only these edges: a network's result folder, or a table of edges.")
    ] = None,
    fdr: Annotated[float, Option("The false discovery rate. 1 keeps every triplet.", above=0, most=1)] = 0.05,
    independence: Annotated[
        float,
        Option(
            "Skip a candidate that depends on the regulator at this p-value. 0 skips none.",
            least=0,
            most=0.5,
            group="Testing",
        ),
    ] = 1e-5,
    top: Annotated[int, Option("The most triplets to write.", least=1, group="Testing")] = HELD,
    factors: Annotated[
        int | None,
        Option(
            "How many shared factors to remove from the candidates. By default the data decides.",
            least=0,
            group="Testing",
        ),
    ] = None,
    export: shared.Export = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
    batch: shared.Batch = None,
    normalise: shared.Normalise = None,
) -> dict[str, Table]:
    """Find genes that modulate a regulator's hold on its targets (MINDy; Wang et al. 2009).

    Writes triplets.tsv, with each significant modulator, regulator and target, and modulators.tsv, which
    ranks the candidates.

    Example: clnet run cmi expr.tsv --network expr.aracne -m human-kinases
    """
    if regulators is None and network is None:
        raise InputError("cmi needs edges to test. Give -r with a list of regulators, or --network.")
    lists = [regulators, modulators, targets, network]
    data = select(
        data,
        context,
        annotations=annotations,
        where=where,
        gene_annotations=gene_annotations,
        lists=lists,
        distinct=True,
    )
    check_samples(data, context)
    symbols = gene_symbols(data, context, lists=lists)
    expression = prepare(data, context, normalise=normalise, batch=batch)
    with context.stage("sort"):
        genes = choose_genes(expression, regulators, modulators, targets, network, factors, symbols, context)
    backend = open_backend(context, genes.samples)
    with context.stage("independence"):
        candidates = Candidates(backend, genes, independence)
    tests = _count_tests(genes, candidates, data.source, context)
    most = min(max(top, HELD), tests)
    context.require_memory(most * _BYTES_PER_HELD, f"Holding {most:,} triplets", "Lower --top.")
    with context.stage("null model"):
        nulls = Nulls(backend, genes, context)
    # By Benjamini and Hochberg's rule, none with a larger p-value can be among so few significant ones.
    cutoff = fdr * most / tests if fdr < 1 else 1
    best = BestTriplets(most, cutoff, genes.edges.shape[1])
    with context.stage("scan"):
        scan(genes, candidates, nulls, best, context)

    with context.stage("rank"):
        held = best.sort()
        qvalues = ops.qvalues(held["pvalue"], tests=tests)
        significant = int((qvalues <= fdr).sum())
        mode = modes(genes, triplets_of(genes, held[:significant]))
        ranking = modulator_table(genes, candidates.tested, held, mode)
    with context.stage("cmi"):
        written = slice(min(significant, top))
        triplets = triplet_table(backend, genes, held[written], qvalues[written], mode[written])
    if significant:
        context.add_figure_data("samples", lambda: sample_table(genes, held[:significant], ranking))
    more_exist = significant == most < tests
    _summarise(genes, symbols, ranking, qvalues[:significant], more_exist, fdr, top, context)
    return {
        "triplets": symbols.add_columns(triplets, *ROLES),
        "modulators": symbols.add_columns(ranking, "modulator"),
    }


def _count_tests(genes: Genes, candidates: Candidates, source: str, context: Context) -> int:
    """Return the number of triplets to test, and say it."""
    tests = int(candidates.tested.sum())
    if not tests:
        why = "A modulator must be a third gene, beside the regulator and the target. List others."
        if candidates.dependent:
            why = (
                "Every candidate depends on the regulators' expression. List others, or use --independence 0."
            )
        raise InputError(f"{source}: no triplet is left to test. {why}")
    edges = genes.edges.shape[1]
    context.note(f"Testing {tests:,} triplets, of {len(genes.modulators):,} candidates and {edges:,} edges.")
    if candidates.dependent:
        context.summarise(
            f"{candidates.dependent:,} of {candidates.pairs:,} pairs of a candidate and a regulator depend "
            "on each other, and were skipped (--independence)."
        )
    return tests


def _summarise(
    genes: Genes,
    symbols: Symbols,
    ranking: Table,
    qvalues: NDArray[np.float64],
    more_exist: bool,
    fdr: float,
    top: int,
    context: Context,
) -> None:
    """Say what was found. ``more_exist`` if every held triplet is significant, so that others may be too."""
    significant = len(qvalues)
    tests = int(ranking["tested"].sum())
    modulators = int((ranking["targets"] > 0).sum())
    if more_exist:
        context.warn(
            f"At least {significant:,} triplets are significant. Only so many are held, with q-values up to "
            f"{qvalues[-1]:.2g}, and the modulators are ranked by those. To hold more, raise --top."
        )
    elif significant > top:
        context.note(f"triplets.tsv has the best {top:,} of {significant:,}. To write more, raise --top.")
    line = f"None of {tests:,} triplets is significant at FDR {fdr:g}."
    if significant:
        candidates, counts = ranking["modulator"], ranking["targets"][:modulators]
        leaders = ops.leaders(lambda at: symbols.label(candidates[at]), counts, form="{:,}")
        line = (
            f"{'At least ' if more_exist else ''}{significant:,} of {tests:,} triplets "
            f"{'is' if significant == 1 else 'are'} significant at FDR {fdr:g}, with "
            f"{modulators:,} of {len(ranking['targets']):,} candidates. Most targets: {leaders}."
        )
    context.summarise(
        line,
        triplets=significant,
        tested=tests,
        modulators=modulators,
        samples=genes.samples,
        factors=genes.factors,
    )
