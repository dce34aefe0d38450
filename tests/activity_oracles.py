"""The scores and tests of activity as published, in plain float64. Nothing here comes from clnet."""

import numpy as np
import pandas as pd
from scipy.stats import linregress, norm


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


def ulm(signature, regulon):
    """The t value of each sample's slope on a regulator's signed weights, which are 0 for other genes."""
    scores = {}
    for regulator, edges in regulon.groupby("regulator"):
        weights = (edges.mor * edges.likelihood).set_axis(edges.target).reindex(signature.index, fill_value=0)
        if weights.nunique() == 1:
            scores[regulator] = np.zeros(signature.shape[1])
            continue
        fits = [linregress(weights, signature[sample]) for sample in signature]
        scores[regulator] = [fit.slope / fit.stderr if fit.slope else 0 for fit in fits]
    return pd.DataFrame(scores, signature.columns).T


def aucell(signature, regulon):
    """The area under the count of targets found by each rank in the top 5%, over the largest possible."""
    top = max(int(np.ceil(0.05 * len(signature))), 2)
    ranks, steps = signature.rank(ascending=False), np.arange(1, top, 0.5)  # a tie's rank may end in a half

    def under_curve(own):
        return sum((np.asarray(own) <= step).sum() for step in steps)

    scores = {
        regulator: ranks.loc[edges.target].apply(under_curve) / under_curve(range(1, len(edges) + 1))
        for regulator, edges in regulon.groupby("regulator")
    }
    return pd.DataFrame(scores).T


def without_shared_targets(scores, regulon):
    """From the strongest regulator down, each loses every stronger one's score times their cosine."""
    weights = regulon.assign(w=regulon.mor * regulon.likelihood).pivot_table("w", "regulator", "target")
    weights = weights.loc[scores.index].fillna(0)
    weights = weights.div(np.linalg.norm(weights, axis=1).clip(1e-99), axis=0)
    cosines = (weights @ weights.T).where(lambda table: table.abs() >= 0.05, 0)
    corrected = scores.copy()
    for sample, own in scores.items():
        done = {}
        for name in own.abs().sort_values(ascending=False).index:
            left = own[name] - sum(cosines.loc[name, other] * score for other, score in done.items())
            done[name] = np.clip(left, min(own[name], 0), max(own[name], 0))
        corrected[sample] = pd.Series(done)
    return corrected


def moderated_t(values, in_group, batches, prior_variance, prior_df):
    """Each row's t for the group, by least squares with a term for each batch."""
    design = np.column_stack([in_group, pd.get_dummies(batches)]).astype(float)
    slopes, squares, rank, _ = np.linalg.lstsq(design, values.to_numpy().T)
    variances = (squares + prior_df * prior_variance) / (len(design) - rank + prior_df)
    return pd.Series(slopes[0] / np.sqrt(variances * np.linalg.inv(design.T @ design)[0, 0]), values.index)


def leading_edge(t, edges, direction):
    """The targets up to the peak of GSEA's running sum, for edges whose modes have signs."""
    share_below = (t.rank() - 0.5) / len(t)
    ahead = np.where(edges.mor * direction > 0, 1 - share_below[edges.target], share_below[edges.target])
    scores = np.abs(norm.ppf(t.rank()[edges.target] / (len(t) + 1))) * edges.likelihood.to_numpy()
    best, found, so_far, leading = 0, 0, [], []
    for at in np.argsort(ahead, kind="stable"):
        found += scores[at] / scores.sum()
        so_far.append(edges.target.iloc[at])
        if ahead[at] < 0.5 and found - ahead[at] > best:
            best, leading = found - ahead[at], list(so_far)
    return leading
