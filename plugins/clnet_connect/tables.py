"""From scores to the tables that users read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Grid, Table, ops
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.scores import Scores


def make_tables(
    scores: Scores, queries: Sequence[Query], panel: Panel, top: int | None, matrix: bool
) -> dict[str, Table | Grid]:
    """Each query's sets go from the highest score to the lowest. To save memory, this empties ``scores``."""
    names, score = [query.name for query in queries], scores.of_sets["score"]
    count = score.shape[1]
    places = np.arange(count) if not top or 2 * top >= count else np.r_[:top, count - top : count]
    order = np.array(list(ops.thread_map(lambda row: _falling(row)[places].astype(np.int32), score, most=16)))
    grids = {"scores": Grid(score.T, panel.sets, names, "set")} if matrix else {}
    del score

    sets, of_query = order.ravel(), np.arange(len(queries), dtype=np.int32).repeat(order.shape[1])
    connections = {
        "query": Coded(names, of_query),
        "set": Coded(panel.sets, sets),
        "n": Coded(panel.sizes, sets),
        "m": Coded(np.array(list(map(len, queries))), of_query),
    }
    for title in list(scores.of_sets):
        column = _arranged(scores.of_sets.pop(title), order)
        connections[title] = Coded(scores.labels[title], column) if title in scores.labels else column
    _annotate(connections, {title: _shared(column, panel) for title, column in panel.shown.items()}, sets)
    if not panel.grouped:
        return {"connections": connections, **grids}

    sizes = panel.sizes[sets]
    members = panel.members[
        np.arange(sizes.sum()) + (panel.starts[sets] - np.cumsum(sizes) + sizes).repeat(sizes)
    ]
    of_query = of_query.repeat(sizes)
    profiles = {
        "query": Coded(names, of_query),
        "set": Coded(panel.sets, sets.repeat(sizes)),
        "profile": Coded(panel.profiles, members),
        **{title: values[of_query, members] for title, values in scores.of_profiles.items()},
    }
    _annotate(
        profiles, {title: _masked(np.array(cells, object)) for title, cells in panel.shown.items()}, members
    )
    return {"connections": connections, "profiles": profiles, **grids}


def _falling(score: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.argsort(-score, kind="stable")


def _arranged(values: NDArray[Any], order: NDArray[np.int32]) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.array(_arranged(values.data, order), mask=_arranged(np.ma.getmaskarray(values), order))
    column = np.empty(order.shape, values.dtype)
    list(
        ops.thread_map(
            lambda row: values[row].take(order[row], out=column[row], mode="clip"), range(len(order))
        )
    )
    return column.ravel()


def _masked(cells: NDArray[Any]) -> Any:
    return np.ma.array(cells, mask=cells == "")


def _shared(column: Sequence[str], panel: Panel) -> Any:
    """For each set, the value that all its profiles have, if there is one."""
    cells = np.array(column, object)
    firsts = cells[panel.members[panel.starts]]
    firsts[panel.set_of[cells != firsts[panel.set_of]]] = ""
    return _masked(firsts)


def _annotate(table: dict[str, Any], columns: dict[str, Any], codes: NDArray[Any]) -> None:
    for title, cells in columns.items():
        while title in table:
            title += "_"
        table[title] = Coded(cells, codes)
