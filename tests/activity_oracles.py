"""aREA as published, in plain float64 and plain loops. Nothing here comes from clnet."""

import numpy as np
import pandas as pd
from scipy.stats import norm


def area(expression, regulon, min_targets=25, scale=True, gene_filter=True):
    """Both are DataFrames: genes by samples, and regulator, target, mor and likelihood."""
    signature = expression
    if scale:
        signature = expression.sub(expression.mean(axis=1), axis=0).div(expression.std(axis=1), axis=0)
        signature = signature.dropna().round(9)
    if gene_filter:
        signature = signature[signature.index.isin([*regulon.regulator, *regulon.target])]
    u = signature.rank() / (len(signature) + 1)
    a = 2 * (u - 0.5).abs()
    two_tailed, one_tailed = u.apply(norm.ppf), (a + (1 - a.max()) / 2).apply(norm.ppf)
    scores = {}
    for regulator, edges in regulon[regulon.target.isin(signature.index)].groupby("regulator"):
        if len(edges) >= min_targets:
            w, mode = (edges.likelihood / edges.likelihood.max()).to_numpy(), edges.mor.to_numpy()
            directed = (w * mode) @ two_tailed.loc[edges.target].to_numpy() / w.sum()
            undirected = (w * (1 - abs(mode))) @ one_tailed.loc[edges.target].to_numpy() / w.sum()
            size = abs(directed) + np.maximum(undirected, 0)
            scores[regulator] = np.where(directed < 0, -size, size) * np.sqrt((w * w).sum())
    return pd.DataFrame(scores, expression.columns).T
