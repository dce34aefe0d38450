"""``forest`` from start to end. The signature of ``forest`` is also its command line and its help.

``measuring.py`` makes the one pass over the prepared matrix, and keeps two bytes of each value.
``growing.py`` shares the targets' trees, which ``backend.py`` defines, and ``ridge.py`` has the regression.
``significance.py`` and ``dependence.py`` choose the edges, and ``scores.py`` blends and pools.

The bytes are the same on every device because a node's draws follow from its key, gains are products of
floats with no sum or quotient, and importances add up as integers. Vectors are rounded to a length at which
every product is exact (``vectors.py``). The one exception is ridge's inverse, which is LAPACK's, in float64.
It is rounded to 12 bits, so another LAPACK changes a result only if a weight lies within its error of
halfway.
"""

from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Matrix, Option, Table, networks, ops, prepare, select, shared
from clnet_forest import scores, vectors
from clnet_forest.backend import MAX_TREE_SAMPLES, NO_REGULATOR, Targets, lay_out
from clnet_forest.cost import check_size
from clnet_forest.growing import grow
from clnet_forest.measuring import measure
from clnet_forest.ridge import leave_self_out, ridge_coefficients
from clnet_forest.scores import Method
from clnet_forest.significance import Evidence, shuffle_targets, shuffled_count, usual_genes

_MAX_TREES = 100_000


def forest(
    data: Matrix,
    context: Context,
    *,
    regulators: networks.Regulators = None,
    method: Annotated[
        Method, Option("Score by trees, by ridge regression, or by a blend of both.")
    ] = "blend",
    trees: Annotated[
        int,
        Option("How many trees to grow for each gene. Fewer give noisier scores.", least=1, most=_MAX_TREES),
    ] = 1000,
    fdr: Annotated[float, Option("Keep the edges at this false discovery rate.", above=0, most=1)] = 0.05,
    ranking: networks.Ranking = False,
    export: networks.Export = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
    batch: shared.Batch = None,
    normalise: shared.Normalise = None,
) -> dict[str, Table]:
    """Infer a regulatory network by randomised trees (as GENIE3; Huynh-Thu et al. 2010) and ridge regression.

    Writes network.tsv, with one row for each significant edge from a regulator to a target, and regulon.tsv,
    with each edge's mode and weight.

    Example: clnet run forest expr.tsv -r regulators.txt
    """
    # 1. Choose the samples, remove depth and batches from them, and choose the genes.
    data = select(
        data,
        context,
        annotations=annotations,
        where=where,
        gene_annotations=gene_annotations,
        lists=[regulators],
        distinct=True,
    )
    ops.check_samples(data, context, "forest", least=30, advised=100, most=vectors.MAX_SIZE, findings="edges")
    genes = networks.choose_genes(
        prepare(data, context, normalise=normalise, batch=batch), regulators, context, export
    )
    check_size(genes, regulators is not None, 0 if method == "ridge" else trees, fdr, ranking, context)

    # 2. Make each gene a vector. After the genes come shuffled copies of some, as targets for the null.
    count = len(genes.names)
    shuffled = shuffled_count(count, genes.regulators)
    values = np.empty((count + shuffled, len(data.samples)), np.int16)
    with context.stage("correlate"):
        measured = measure(genes, values[:count], context)
        usual = usual_genes(measured.kurtosis)
        shuffle_targets(values[:count], usual, genes.expression.strata, context.seed, values[count:])

    # 3. Predict each target from the regulators. A part has what each regulator adds to each prediction.
    parts = []
    if method == "blend":
        scores.import_scipy_early()
    if method != "ridge":
        with context.stage("set up"):
            plan = lay_out(measured.codes, trees, context.seed)
        parts.append(grow(plan, _targets(genes, values, context.seed), context))
    if method != "trees":
        with context.stage("ridge"):
            coefficients = ridge_coefficients(values[: genes.regulators], values, context.engine)
        if method == "blend":
            with context.stage("neighbours"):
                neighbours = scores.find_neighbours(coefficients[:count], context.engine)
        leave_self_out(coefficients)
        parts.append(np.square(coefficients, out=coefficients))
    del values
    real = [part[:count] for part in parts]

    # 4. Keep the pairs that stand out from the shuffled targets', and that depend on each other.
    with context.stage("threshold"):
        usual_regulators = usual_genes(measured.kurtosis[: genes.regulators])
        evidence = Evidence(real, [part[count:, usual_regulators] for part in parts])
        edges = evidence.edges(measured, fdr)
        context.add_figure_data("evidence", partial(evidence.counts, edges))

    # 5. Score all pairs. This changes the parts, so it comes after the evidence.
    with context.stage("score"):
        for part in real:
            scores.scale_to_shares(part)
        score = real[0]
        if method == "blend":
            scores.blend(real)
            score = scores.pool_with_neighbours(real[0], neighbours, out=real[1])

    # 6. Make the tables, and sum up. clnet saves the tables that are returned.
    with context.stage("network"):
        pairs = edges.target, edges.regulator
        columns = {
            "score": score[pairs].astype(np.float64),
            "rho": measured.rho[pairs].astype(np.float64),
            "pvalue": edges.pvalue,
            "qvalue": edges.qvalue,
        }
        network = networks.network_table(genes, edges.regulator, edges.target, columns)
    tables = networks.result_tables(genes, network, context, export)
    if ranking:
        with context.stage("ranking"):
            tables["ranking"] = networks.ranking_table(genes, score.T.astype(np.float64, order="C"))
    _summarise(evidence.tests, shuffled, fdr, context)
    if method != "ridge" and len(data.samples) > MAX_TREE_SAMPLES:
        line = f"Each tree was grown on {MAX_TREE_SAMPLES:,} of the {len(data.samples):,} samples."
        context.summarise(line, tree_samples=MAX_TREE_SAMPLES)
    return tables


def _targets(genes: networks.Genes, values: NDArray[np.int16], seed: int) -> Targets:
    """Give the genes and their shuffled copies their keys, which follow from the seed and their names."""
    names = [f"trees:{name}" for name in genes.names]
    names += [f"shuffled trees:{number}" for number in range(len(values) - len(names))]
    own = np.full(len(values), NO_REGULATOR, np.int32)
    own[: genes.regulators] = np.arange(genes.regulators)
    return Targets(values, ops.random_keys(seed, names, 1)[:, 0].astype(np.uint32), own)


def _summarise(tests: int, shuffled: int, fdr: float, context: Context) -> None:
    """Say how the edges were chosen, and put the figures of that into ``run.json``."""
    context.summarise(
        f"{tests:,} pairs were tested against {shuffled:,} shuffled targets, at an FDR of {fdr:g}.",
        tested_pairs=tests,
        shuffled_targets=shuffled,
    )
