"""A whole network method, which scores an edge by the size of Spearman's correlation.

clnet run coexpression expr.tsv -r regulators.txt --ranking --export decoupler,graphml
clnet run activity expr.tsv --regulon expr.coexpression
"""

import numpy as np
from scipy.special import erfc

from clnet import Context, Matrix, networks, ops, prepare


def coexpression(
    data: Matrix,
    context: Context,
    *,
    regulators: networks.Regulators = None,
    ranking: networks.Ranking = False,
    export: networks.Export = None,
):
    """Join each regulator to the genes that it is correlated with, at a false discovery rate of 0.05."""
    genes = networks.choose_genes(prepare(data, context), regulators, context, export)

    ranks = ops.centred_ranks(genes.expression.adjusted(genes.rows))
    ranks = ranks / np.linalg.norm(ranks, axis=1, keepdims=True)
    scores = np.abs(ranks[: genes.regulators] @ ranks.T)  # regulators by genes

    regulator, target = np.nonzero(~np.eye(*scores.shape, dtype=bool))  # no gene with itself
    score = scores[regulator, target]
    pvalue = erfc(score * np.sqrt((len(data.samples) - 1) / 2))
    qvalue = ops.qvalues(pvalue)
    kept = qvalue <= 0.05

    columns = {"score": score[kept], "pvalue": pvalue[kept], "qvalue": qvalue[kept]}
    network = networks.network_table(genes, regulator[kept], target[kept], columns)
    tables = networks.result_tables(genes, network, context, export)
    if ranking:
        tables["ranking"] = networks.ranking_table(genes, scores)
    return tables


def report(result, page):
    meanings = {"score": "The size of Spearman's correlation."}
    networks.fill_page(result, page, "Spearman's correlation", directed=False, meanings=meanings)
