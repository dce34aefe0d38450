"""Signature progression (Wen et al. 2016): the shortest top of a ranked list that meets an FDR.

The genes are in the order of their weights or p-values, or else as listed; two lists alternate. Each
shortened query is tested afresh, under the null in use.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from clnet import Context, Table, ops
from clnet_connect.query import Query
from clnet_connect.sscmap_null.scoring import SscmapScorer
from clnet_connect.zhang_score import ZhangScorer

FIRST_LENGTHS = 128  # those that the first round tries
_GROWTH = 8  # each round goes so many times further


def shorten(
    queries: Sequence[Query], target: float, scorer: ZhangScorer | SscmapScorer, context: Context
) -> tuple[list[Query], Table]:
    """Cut each query to its fewest top genes that reach the ``target`` FDR. Also return ``progression.tsv``.

    One false connection is expected at p <= 1 / sets, so the FDR is 1 over the significant sets below that.
    """
    tried: dict[str, list[tuple[str, int, int, float]]] = {query.name: [] for query in queries}
    chosen: dict[str, int] = {}
    left, lengths = list(queries), range(1, FIRST_LENGTHS + 1)
    while left:
        counts = scorer.count_significant(partial(_tops, left, lengths))
        tops = [(query.name, length) for query in left for length in lengths if length <= len(query)]
        for (name, length), significant, below_threshold in zip(tops, *counts, strict=True):
            if name not in chosen:
                tried[name].append((name, length, significant, 1 / max(below_threshold, 1)))
                if below_threshold and 1 / below_threshold <= target:
                    chosen[name] = length
        left = [query for query in left if query.name not in chosen and len(query) > lengths[-1]]
        lengths = range(lengths.stop, lengths[-1] * _GROWTH + 1)
    if unmet := [name for name in tried if name not in chosen]:
        context.warn(
            f"No length of {ops.examples(unmet)} reaches an FDR of {target:g}, which takes "
            f"{np.ceil(1 / target):,.0f} significant sets. All the genes are used."
        )
    names, m, significant_sets, fdr = zip(*(row for rows in tried.values() for row in rows), strict=True)
    table = {
        "query": np.array(names, object),
        "m": np.array(m),
        "significant_sets": np.array(significant_sets),
        "fdr": np.array(fdr),
        "chosen": np.array([chosen.get(name) == length for name, length in zip(names, m, strict=True)]),
    }
    return [query.subset(slice(chosen.get(query.name))) for query in queries], table


def _tops(queries: Sequence[Query], lengths: range) -> Iterator[Query]:
    return (query.subset(slice(length)) for query in queries for length in lengths if length <= len(query))
