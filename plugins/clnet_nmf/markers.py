"""What one fit says: its samples' clusters, marker genes and biclusters, and how sparse it is.

A gene marks the factor on which it loads most, if that loading is at least the median of W, and either:

- its score, 1 - the entropy of its shares in the factors / log k, is 3 MADs (scaled to an SD) above the
  median score; or
- that loading is at least MARKER_FOLD times its next.

The first rule finds slight markers among many genes that mark nothing. Where most genes are markers none is
an outlier, and its cut can pass the highest possible score: of 300 planted markers among 500 chosen genes it
finds none, and both rules all. The second depends neither on the other genes' scores nor on k.

Factors are first brought to one scale, since ``kl`` and ``frobenius`` end at a scale that the start decides.
On Golub's leukaemias at k = 2 and 3, each of 12 restarts then shares over 99% of its markers with the best,
and unscaled as few as 71%. ``sparseness_h`` and the biclusters are of the scaled factors too.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from clnet import Table
from clnet_nmf.arrays import Array, Indices, Names

Labels = Literal["scaled", "raw"]
_MAD_TO_SD = 1.4826
_DEAD_SHARE = 1e-9
MARKER_FOLD = 3  # a loading that is so many times a gene's next is one-sided, whatever other genes do


def sample_labels(w: Array, h: Array, labels: Labels) -> Indices:
    """Return each sample's largest factor. ``scaled`` weighs by W's column sums, which undoes any scale."""
    weighted = h * w.sum(axis=0, dtype=np.float64) if labels == "scaled" else h
    return np.asarray(weighted.argmax(axis=1))


def comparable(w: Array, h: Array, labels: Labels) -> tuple[Array, Array]:
    """Return factors that can be compared with each other: W's columns sum to 1, and H has their scale.

    A dead factor becomes zero, or its rounding would be scaled up. With ``raw`` labels nothing changes.
    """
    if labels == "raw":
        return w, h
    sums = w.sum(axis=0, dtype=np.float64)
    sums[dead_factors(w, h)] = 0
    return w / np.where(sums > 0, sums, np.inf), h * sums


def dead_factors(w: Array, h: Array) -> Indices:
    """Return the factors that add as good as nothing to WH."""
    masses = w.sum(axis=0, dtype=np.float64) * h.sum(axis=0, dtype=np.float64)
    return np.flatnonzero(masses <= _DEAD_SHARE * masses.sum())


def marker_table(w: Array, genes: Names, factors: Names, labels: Labels) -> Table:
    """Tabulate the genes whose loadings are one-sided, and not small.

    Kim and Park (2007) ask for an outlying score, which presumes that most genes mark nothing. So a clear
    lead over every other factor counts too, except among ``raw`` factors, whose ratios mean nothing.
    """
    w = w.astype(np.float64)
    totals = w.sum(axis=1, keepdims=True)
    shares = np.where(totals > 0, w / np.where(totals > 0, totals, 1), 1 / w.shape[1])
    scores = 1 + (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1) / np.log2(w.shape[1])
    middle = np.median(scores)
    one_sided = scores >= middle + 3 * _MAD_TO_SD * np.median(np.abs(scores - middle))
    second, first = np.sort(w)[:, -2:].T
    if labels == "scaled":
        one_sided |= first >= MARKER_FOLD * second
    rows = np.flatnonzero(one_sided & (first >= np.median(w)) & (first > 0))
    owners = w[rows].argmax(axis=1)
    order = np.lexsort((-scores[rows], owners))
    return {"factor": factors[owners[order]], "gene": genes[rows[order]], "score": scores[rows[order]]}


def bicluster_table(sides: Sequence[tuple[str, Array, Names]], factors: Names) -> Table:
    """Tabulate each factor's leading genes and samples, down to the first that loads as much on another.

    A side is an axis's name, its factor (W or H) and its labels.
    """
    rows = []
    largest = [(loadings == loadings.max(axis=1, keepdims=True)) for _, loadings, _ in sides]
    owned = [each & (each.sum(axis=1, keepdims=True) == 1) for each in largest]  # a tie has no owner
    for a, factor in enumerate(factors):
        for (axis, loadings, labels), owners in zip(sides, owned, strict=True):
            order = np.argsort(-loadings[:, a], kind="stable")
            leading = order[np.logical_and.accumulate(owners[order, a])]
            rows += [(factor, axis, label) for label in labels[leading]]
    return dict(zip(("factor", "axis", "label"), np.array(rows, object).reshape(-1, 3).T, strict=True))


def sparseness(vectors: Array) -> float:
    """Return Hoyer's (2004) sparseness, averaged over the rows that are not all zero."""
    vectors = vectors[vectors.any(axis=1)].astype(np.float64)
    vectors /= vectors.max(axis=1, keepdims=True)
    root = np.sqrt(vectors.shape[1])
    ratios = vectors.sum(axis=1) / np.linalg.norm(vectors, axis=1)
    return float((root - ratios.mean()) / (root - 1)) if len(vectors) else 0.0
