"""``classes.tsv``, and what the run's summary says of it."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from clnet import Coded, Context, Table, ops
from clnet_connect.backend import Array
from clnet_connect.classes.membership import Classes
from clnet_connect.classes.pvalues import ClassTest, Evidence
from clnet_connect.query import Query
from clnet_connect.reference_null.pvalues import FDR
from clnet_connect.summary import NAMED_QUERIES
from clnet_connect.tables import Scores, values_at

DIRECTIONS = "mimic", "reverser"
CONNECTED = 0.05  # the p-value up to which a member is named
LEADING = 10  # the most members that are named in a row
BYTES_PER_CLASS = 200  # of memory, for a query's two rows
_NAMED_CLASSES = 3
_PVALUES = "pvalue", "qvalue", "rank_pvalue", "connection_pvalue"


def classes_table(classes: Classes, scores: Scores, queries: Sequence[Query]) -> Table:
    """Test each class in both directions for each query, and list the rows from the smallest p-value.

    The ``scores`` are the reference null's. If it had too small a background, the p-values are left out.
    """
    test, is_tested = ClassTest(classes, scores.of_sets["z"]), scores.is_tested_by_reference
    shape = len(queries), len(DIRECTIONS) * len(classes.names)
    order, connected = np.empty(shape, np.int32), np.empty(shape, np.int32)
    leading = np.empty(shape, object)
    numbers = {name: np.empty(shape) for name in _PVALUES}

    def fill(row: int) -> None:
        sides = test.test(row)
        rank = np.concatenate([side.rank_pvalues for side in sides])
        connection = np.concatenate([side.connection_pvalues for side in sides])
        p = np.maximum(rank, connection)
        order[row] = rising = np.lexsort((np.minimum(rank, connection), p))
        for name, values in zip(_PVALUES, (p, ops.qvalues(p), rank, connection), strict=True):
            numbers[name][row] = values[rising]
        counts, names = zip(*(_leading(side, classes) for side in sides), strict=True)
        connected[row], leading[row] = np.concatenate(counts)[rising], np.concatenate(names)[rising]

    ops.for_each(fill, range(len(queries)))
    direction, of_class = np.divmod(order.ravel(), len(classes.names))
    p = {
        name: each.ravel() if is_tested else np.ma.array(each.ravel(), mask=True)
        for name, each in numbers.items()
    }
    return {
        "query": Coded(
            [query.name for query in queries], np.arange(shape[0], dtype=np.int32).repeat(shape[1])
        ),
        "class": Coded(classes.names, of_class),
        "direction": Coded(DIRECTIONS, direction),
        "members": Coded(classes.sizes, of_class),
        "connected": connected.ravel(),
        "pvalue": p["pvalue"],
        "qvalue": p["qvalue"],
        "significant": is_tested & (numbers["qvalue"].ravel() <= FDR),
        "leading": np.ma.array(leading.ravel(), mask=connected.ravel() == 0),
        "rank_pvalue": p["rank_pvalue"],
        "connection_pvalue": p["connection_pvalue"],
    }


def _leading(side: Evidence, classes: Classes) -> tuple[Array, Array]:
    """Count each class's members that connect, and name the first of them."""
    starts = np.cumsum(classes.sizes) - classes.sizes
    counts = np.add.reduceat(side.member_pvalues <= CONNECTED, starts, dtype=np.int32)
    texts, names = np.full(len(counts), "", object), classes.perturbagens.names
    some = np.flatnonzero(counts)
    ends = starts[some] + np.minimum(counts[some], LEADING)
    spans = map(slice, starts[some].tolist(), ends.tolist())
    texts[some] = ["|".join([names[at] for at in side.members[span].tolist()]) for span in spans]
    return counts, texts


def summarise_classes(table: Table, classes: Classes, is_tested: bool, context: Context) -> None:
    """Say how the classes were counted, and name the first queries' significant ones."""
    told_by = " and ".join(classes.perturbagens.told_by)
    ranked = int(classes.ranked.sum())
    among = ops.plural(ranked, "perturbagen") + ("" if classes.ranked.all() else " that have a class")
    line = (
        f"{ops.plural(len(classes.names), 'class', 'classes')} of {classes.column} among {among}, each "
        f"{told_by or 'set'} counted once."
    )
    if classes.singles:
        line += f" Left out, with one member: {classes.singles:,} more."
    if not is_tested:
        line += " The reference is too small to test them."
    context.summarise(line, classes=len(classes.names), perturbagens=ranked, perturbagen_column=told_by)
    if is_tested:
        rows = len(DIRECTIONS) * len(classes.names)
        for query, start in zip(table["query"].values[:NAMED_QUERIES], count(0, rows), strict=False):
            hits = start + np.flatnonzero(table["significant"][start : start + rows])
            context.summarise(f"Classes for {query}. {_finding(table, hits)}")


def _finding(table: Table, hits: Array) -> str:
    """Name the first of these rows in each direction."""
    if not len(hits):
        return "None is enriched among its mimics or its reversers."
    sentences = []
    for number, direction in enumerate(DIRECTIONS):
        rows = hits[table["direction"].codes[hits] == number]
        best = rows[:_NAMED_CLASSES]
        pairs = zip(values_at(table["class"], best).tolist(), table["qvalue"][best], strict=True)
        named = [f"{ops.examples([name])} (q {q:.2g})" for name, q in pairs]
        more = f" and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
        sentences.append(f"Enriched among its {direction}s: {', '.join(named) or 'none'}{more}.")
    return " ".join(sentences)
