"""Signature progression (Wen et al. 2016): the shortest top of a ranked list that meets an FDR."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from clnet import Context, Table, ops
from clnet_connect.centred_zhang import CentredZhang
from clnet_connect.query import Query
from clnet_connect.zhang import Zhang

_FIRST_LENGTHS, _GROWTH = 128, 8


def shorten(
    queries: Sequence[Query], target: float, zhang: Zhang | CentredZhang, context: Context
) -> tuple[list[Query], Table]:
    """Cut each query to its fewest top genes that reach the ``target``.

    One false connection is expected at p <= 1 / sets, so the FDR is 1 over the significant sets below that.
    """
    counts: dict[str, list[tuple[int, int]]] = {query.name: [] for query in queries}
    chosen: dict[str, int] = {}
    left, tried, end = list(queries), 0, _FIRST_LENGTHS
    while left:
        found = zip(*zhang.significant(partial(_tops, left, tried, end), "Progression"), strict=True)
        for query in left:
            for length in range(tried + 1, min(end, len(query)) + 1):
                count, firm = next(found)
                if query.name not in chosen:
                    counts[query.name].append((count, firm))
                    if firm and 1 / firm <= target:
                        chosen[query.name] = length
        left = [query for query in left if query.name not in chosen and len(query) > end]
        tried, end = end, end * _GROWTH
    if unmet := [name for name in counts if name not in chosen]:
        context.warn(
            f"No length of {ops.examples(unmet)} reaches an FDR of {target:g}, which takes "
            f"{np.ceil(1 / target):,.0f} significant sets. All the genes are used."
        )
    rows = [(name, length, *each) for name, own in counts.items() for length, each in enumerate(own, 1)]
    names, lengths, significant, firms = zip(*rows, strict=True)
    table = {
        "query": np.array(names, object),
        "m": np.array(lengths),
        "significant_sets": np.array(significant),
        "fdr": 1 / np.maximum(firms, 1),
        "chosen": np.array([chosen.get(name) == length for name, length, *_ in rows]),
    }
    return [query.part(slice(chosen.get(query.name))) for query in queries], table


def _tops(queries: Sequence[Query], tried: int, end: int) -> Iterator[Query]:
    for query in queries:
        yield from (query.part(slice(length)) for length in range(tried + 1, min(end, len(query)) + 1))
