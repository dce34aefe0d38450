"""The numbers that a run saves for its report: each query's best sets, and their enrichment curves.

``best.tsv``
    For up to 25 sets at each end: ``query``, ``set``, its ``name`` for people, and the main scores.
``walks.tsv``
    For the sets that have curves, if any: ``query``, ``set``, ``list`` (up or down), ``gene``, its
    ``position`` from the most raised, its ``step``, and the curve's ``height`` after it.

A curve walks down the mean of a set's first 12 profiles. It is weighted by the values for ``wtcs``, so that
for a single profile its peak is ``es_up`` or ``es_down``. Otherwise it is unweighted, and illustrates the
score without being it.
"""

from collections.abc import Sequence

import numpy as np

from clnet import Coded, Context, Table, ops
from clnet_connect.backend import Indices
from clnet_connect.inputs.reference import Reference
from clnet_connect.inputs.sets import ProfileSets
from clnet_connect.query import Query
from clnet_connect.tables import Scores, both_ends, values_at

CURVED_QUERIES, CURVED_SETS = 10, 3  # the first queries get curves, for so many sets at each end
AVERAGED_PROFILES = 12  # of a set, for its curve
_BEST_SETS = 25  # at each end of a query, unless that makes more than _ALL_BEST_SETS
_ALL_BEST_SETS = 25_000


def add_figure_data(
    connections: Table,
    scores: Scores,
    queries: Sequence[Query],
    sets: ProfileSets,
    reference: Reference,
    weighted: bool,
    context: Context,
) -> None:
    """Add the tables ``best`` and ``walks``. Where the reference null gave a test, only its hits get curves.

    With ``weighted``, a curve's steps follow the genes' values, as in WTCS.
    """
    count = len(connections["score"]) // len(queries)
    each_end = max(CURVED_SETS, min(_BEST_SETS, _ALL_BEST_SETS // len(queries)))
    rows = np.add.outer(np.arange(len(queries)) * count, both_ends(count, each_end))
    context.add_figure_data("best", lambda: _best(connections, scores, rows.ravel(), sets))

    curves = []
    for query, its_rows in zip(queries[:CURVED_QUERIES], rows, strict=False):
        if scores.is_tested_by_reference:
            its_rows = its_rows[values_at(connections["significant"], its_rows)]
        best, values = connections["set"].codes[its_rows], values_at(connections[scores.order_by], its_rows)
        curves += [(query, at) for at in [*best[values > 0][:CURVED_SETS], *best[values < 0][-CURVED_SETS:]]]

    def walks() -> Table:
        parts = list(ops.thread_map(lambda curve: _curve(*curve, sets, reference, weighted), curves))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    if curves:
        context.add_figure_data("walks", walks)


def _best(connections: Table, scores: Scores, rows: Indices, sets: ProfileSets) -> Table:
    distinct, codes = np.unique(connections["set"].codes[rows], return_inverse=True)
    measures = "score", "ncs", "tau", "z", "qvalue", "significant"
    return {
        "query": Coded(connections["query"].values, connections["query"].codes[rows]),
        "set": Coded([sets.names[at] for at in distinct], codes),
        "name": Coded([sets.label(at) for at in distinct], codes),
        **{name: values_at(connections[name], rows) for name in measures if name in scores.of_sets},
    }


def _curve(query: Query, at: int, sets: ProfileSets, reference: Reference, weighted: bool) -> Table:
    """Walk down the mean profile of set ``at``. A list's sum rises at its genes, and else falls."""
    members = sets.members[sets.starts[at] :][: min(sets.sizes[at], AVERAGED_PROFILES)]
    profiles = reference.data.profiles(sets.columns[members], reference.rows)
    profile = np.divide(profiles, len(members), dtype=np.float64).sum(axis=0)
    position = np.empty(len(profile), np.int64)
    position[np.argsort(-profile, kind="stable")] = np.arange(1, len(profile) + 1)
    lists = [genes[np.argsort(position[genes])] for genes in map(query.gene_list, (1, -1))]
    steps, heights = [], []
    for genes in filter(len, lists):
        sizes = np.abs(profile[genes]) if weighted and profile[genes].any() else np.ones(len(genes))
        sizes = sizes / sizes.max()
        steps.append(sizes / sizes.sum())
        misses = position[genes] - np.arange(1, len(genes) + 1)
        heights.append(np.cumsum(steps[-1]) - misses / max(len(profile) - len(genes), 1))
    rows = np.concatenate(lists)
    matrix_rows = rows if reference.rows is None else reference.rows[rows]
    return {
        "query": np.full(len(rows), query.name, object),
        "set": np.full(len(rows), sets.names[at], object),
        "list": np.array(["up", "down"], object).repeat(list(map(len, lists))),
        "gene": np.array([reference.data.genes[row] for row in matrix_rows], object),
        "position": position[rows],
        "step": np.concatenate(steps),
        "height": np.concatenate(heights),
    }
