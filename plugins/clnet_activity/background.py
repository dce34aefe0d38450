"""Choosing the genes among which a network's targets are ranked.

Ranks are relative. Among few genes, the targets of one active regulator push all the others down.
"""

import numpy as np
from numpy.typing import NDArray

from clnet import Expression
from clnet_activity.signature import Method, spaced_profiles

Rows = NDArray[np.intp]

_NEARLY_ALL = 0.9


def candidate_rows(expression: Expression, named: Rows, method: Method, gene_filter: bool | None) -> Rows:
    """Give the rows that any network may rank. ``named`` are those that the networks name."""
    if gene_filter:
        return named
    data = expression.matrix
    if gene_filter is False or method == "none" or expression.is_depth_removed:
        return np.arange(len(data.genes))
    # The z-scores of a gene that is seldom seen are nearly all just below 0, which would lift every target.
    values = spaced_profiles(data)
    seen = (values > values.min(axis=0)).mean(axis=0)
    return np.union1d(named, np.flatnonzero(2 * seen >= np.median(seen[named])))


def ranked_rows(usable: Rows, own: Rows, gene_filter: bool | None) -> Rows:
    """Give the usable rows that one network ranks.

    By default those are only its ``own``, as in viper, if the others are too few to make a difference.
    """
    is_whole = len(own) >= _NEARLY_ALL * len(usable)
    return own if (is_whole if gene_filter is None else gene_filter) else usable
