"""From scores to the tables that users read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Grid, Table, ops
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.scores import THREADS, Scores, turns


def make_tables(
    scores: Scores, queries: Sequence[Query], panel: Panel, top: int | None, matrix: bool
) -> dict[str, Table | Grid]:
    """Put each query's sets in order, from mimics to reversers. To save memory, this spoils ``scores``."""
    names, count = [query.name for query in queries], len(panel.sets)
    places = np.arange(count) if not top or 2 * top >= count else np.r_[:top, count - top : count]
    grids = {"scores": Grid(scores.of_sets["score"].T.copy(), panel.sets, names, "set")} if matrix else {}
    order, columns = _in_order(scores, places)

    sets, of_query = order.ravel(), np.arange(len(queries), dtype=np.int32).repeat(order.shape[1])
    connections = {
        "query": Coded(names, of_query),
        "set": Coded(panel.sets, sets),
        "n": Coded(panel.sizes, sets),
        "m": Coded(np.array(list(map(len, queries))), of_query),
    }
    for title, column in columns.items():
        connections[title] = Coded(scores.labels[title], column) if title in scores.labels else column
    _annotate(connections, {title: _shared(column, panel) for title, column in panel.shown.items()}, sets)
    if not panel.grouped:
        return {"connections": connections, **grids}

    of_query, sets, members = _members(order, panel)
    profiles = {
        "query": Coded(names, of_query),
        "set": Coded(panel.sets, sets),
        "profile": Coded(panel.profiles, members),
        **{title: _cells(values, of_query, members) for title, values in scores.of_profiles.items()},
    }
    _annotate(
        profiles, {title: _masked(np.array(cells, object)) for title, cells in panel.shown.items()}, members
    )
    return {"connections": connections, "profiles": profiles, **grids}


def _in_order(scores: Scores, places: NDArray[np.intp]) -> tuple[NDArray[np.int32], dict[str, Any]]:
    """Sort each query's sets and keep these places. Return the sets by query, and the columns, flat.

    If all places are kept the columns are rearranged where they are, since new memory is slow to touch.
    """
    key, distinct = scores.of_sets[scores.order_by], {id(each): each for each in scores.of_sets.values()}
    order, whole = np.empty((len(key), len(places)), np.int32), len(places) == key.shape[1]
    goals = {
        own: each if whole else np.empty_like(each, shape=order.shape, order="C", subok=False)
        for own, each in distinct.items()
    }

    def arrange(run: slice) -> None:
        kept = _falling(key[run]) if whole else _falling(key[run])[:, places]
        order[run] = kept
        kept[1:] += np.arange(1, len(kept))[:, None] * key.shape[1]
        for own, each in distinct.items():
            np.asarray(goals[own])[run] = np.asarray(each)[run].take(kept, mode="clip")

    list(ops.thread_map(arrange, turns(*key.shape), THREADS))
    flat = {own: np.asarray(goal).ravel() for own, goal in goals.items()}
    for own, each in distinct.items():
        if isinstance(each, np.ma.MaskedArray):  # a query lacks such a value in all its sets, or in none
            flat[own] = np.ma.array(flat[own], mask=np.ma.getmaskarray(each)[:, 0].repeat(len(places)))
    return order, {title: flat[id(each)] for title, each in scores.of_sets.items()}


def _falling(values: NDArray[Any]) -> NDArray[np.intp]:
    """Order each row from its highest value. Ties keep their order.

    Sorting ranks that are packed with their places is quicker than a stable sort.
    """
    if values.dtype == np.int32:
        keys = values * np.int64(-(1 << 32))
        keys |= np.arange(values.shape[1])
    else:
        keys = np.argsort(block := -values)
        rising = np.take_along_axis(block, keys, axis=1)
        keys[:, 1:] |= np.cumsum(rising[:, 1:] != rising[:, :-1], axis=1) << 32
    keys.sort()
    keys &= 0xFFFFFFFF
    return np.asarray(keys)


def _cells(values: NDArray[Any], rows: NDArray[np.int32], columns: NDArray[np.int32]) -> Any:
    """``values[rows, columns]``, on several cores."""
    if isinstance(values, np.ma.MaskedArray):
        data, mask = (_cells(each, rows, columns) for each in (values.data, np.ma.getmaskarray(values)))
        return np.ma.array(data, mask=mask)
    cells, flat = np.empty(len(rows), values.dtype), values.ravel()

    def take(run: slice) -> None:
        flat.take(rows[run] * np.intp(values.shape[1]) + columns[run], out=cells[run], mode="clip")

    list(ops.thread_map(take, turns(len(rows), 1), THREADS))
    return cells


def _members(order: NDArray[np.int32], panel: Panel) -> tuple[NDArray[np.int32], ...]:
    """The query, the set and the profile in each row of the profiles' table."""
    ends = np.cumsum([0, *(panel.sizes[sets].sum() for sets in order)])
    of_query, of_set, members = np.empty((3, ends[-1]), np.int32)

    def fill(run: slice) -> None:
        rows, sets = slice(ends[run.start], ends[run.stop]), order[run].ravel()
        sizes = panel.sizes[sets]
        shifts = (panel.starts[sets] - np.cumsum(sizes) + sizes).repeat(sizes)
        members[rows], of_set[rows] = panel.members[np.arange(len(shifts)) + shifts], sets.repeat(sizes)
        of_query[rows] = np.arange(run.start, run.stop).repeat(np.diff(ends[run.start : run.stop + 1]))

    list(ops.thread_map(fill, turns(*order.shape), THREADS))
    return of_query, of_set, members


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
