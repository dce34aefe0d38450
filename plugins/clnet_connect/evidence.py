"""The numbers behind the report's figures: each query's best sets, and the walks down their profiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Context, Table, ops
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Reference
from clnet_connect.reference_null import LEAST_SETS
from clnet_connect.scores import Scores

CURVED_QUERIES, CURVED_SETS, AVERAGED_PROFILES = 10, 3, 12
_MOST_BEST, _ALL_BEST = 25, 25_000


def add_evidence(
    connections: Table,
    scores: Scores,
    queries: Sequence[Query],
    panel: Panel,
    reference: Reference,
    weighted: bool,
    context: Context,
) -> None:
    """Keep the figures' numbers. Where the reference null gave a test, only significant sets get curves."""
    count = len(connections["score"]) // len(queries)
    each_end = max(CURVED_SETS, min(_MOST_BEST, _ALL_BEST // len(queries)))
    places = np.arange(count)
    rows = np.add.outer(np.arange(len(queries)) * count, places[np.minimum(places, places[::-1]) < each_end])
    sets, sizes = connections["set"].codes[rows], _at(connections[scores.order_by], rows)
    if (scores.background or 0) >= LEAST_SETS:
        sizes = sizes * _at(connections["significant"], rows)
    context.add_figure_data("best", lambda: _best(connections, list(scores.of_sets), rows.ravel(), panel))
    curved = [
        (query, at)
        for query, own, size in zip(queries[:CURVED_QUERIES], sets, sizes, strict=False)
        for at in [*own[size > 0][:CURVED_SETS], *own[size < 0][-CURVED_SETS:]]
    ]

    def walk(pair: tuple[Query, int]) -> dict[str, NDArray[Any]]:
        query, at = pair
        return _walk(query, panel.sets[at], _mean_profile(at, panel, reference), reference, weighted)

    def walks() -> Table:
        parts = list(ops.thread_map(walk, curved))
        return {title: np.concatenate([part[title] for part in parts]) for title in parts[0]}

    if curved:
        context.add_figure_data("walks", walks)


def _best(connections: Table, measures: Sequence[str], rows: NDArray[np.intp], panel: Panel) -> Table:
    """``measures`` are the titles of the columns that are no annotations."""
    distinct, codes = np.unique(connections["set"].codes[rows], return_inverse=True)
    titles = "score", "ncs", "tau", "z", "qvalue", "significant"
    return {
        "query": Coded(connections["query"].values, connections["query"].codes[rows]),
        "set": Coded([panel.sets[at] for at in distinct], codes),
        "name": Coded([panel.name_of(at) for at in distinct], codes),
        **{title: _at(connections[title], rows) for title in titles if title in measures},
    }


def _at(column: Any, rows: NDArray[np.intp]) -> Any:
    return np.asanyarray(column.values)[column.codes[rows]] if isinstance(column, Coded) else column[rows]


def _mean_profile(number: int, panel: Panel, reference: Reference) -> NDArray[np.float64]:
    members = panel.members[panel.starts[number] :][: min(panel.sizes[number], AVERAGED_PROFILES)]
    profiles = reference.data.profiles(panel.columns[members], reference.kept)
    return np.asarray(np.divide(profiles, len(members), dtype=np.float64).sum(axis=0))


def _walk(
    query: Query, name: str, profile: NDArray[np.float64], reference: Reference, weighted: bool
) -> dict[str, NDArray[Any]]:
    """From the most raised gene down, a list's sum rises by ``step`` at its own genes and falls at others."""
    genes, position = len(profile), np.empty(len(profile), np.int64)
    position[np.argsort(-profile, kind="stable")] = np.arange(1, genes + 1)
    lists = [query.rows[query.weights * sign > 0] for sign in (1, -1)]
    lists = [own[np.argsort(position[own])] for own in lists]
    steps, heights = [], []
    for own in lists:
        sizes = np.abs(profile[own]) if weighted and profile[own].any() else np.ones(len(own))
        sizes = sizes / sizes.max(initial=0) if len(own) else sizes
        steps.append(sizes / (sizes.sum() or 1))
        misses = position[own] - np.arange(1, len(own) + 1)
        heights.append(np.cumsum(steps[-1]) - misses / max(genes - len(own), 1))
    rows = np.concatenate(lists)
    ids = rows if reference.kept is None else reference.kept[rows]
    return {
        "query": np.full(len(rows), query.name, object),
        "set": np.full(len(rows), name, object),
        "list": np.array(["up", "down"], object).repeat(list(map(len, lists))),
        "gene": np.array([reference.data.genes[row] for row in ids], object),
        "position": position[rows],
        "step": np.concatenate(steps),
        "height": np.concatenate(heights),
    }
