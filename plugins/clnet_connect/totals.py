"""Summing a query's terms over each set, on the devices. The reference null needs no more of any score."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Crew, Piece, ops
from clnet_connect.backend import POWERS, Backend, Floats, Ints, Ranks
from clnet_connect.background import Background
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.scores import THREADS, turns

_PIECE_CELLS, _LEAST_CELLS, _LEAST_PIECES = 1 << 22, 1 << 25, 16

Terms: TypeAlias = Callable[[NDArray[np.intp]], Iterator[tuple[slice, Ranks]]]
"""For some rising places among a piece's profiles, it yields each block's part of them, and its terms."""


class Totals(NamedTuple):
    """``strengths`` are by query and set, with the background's probes after the queries.

    ``powers`` are each set's, from ``Ranks.powers``.
    """

    strengths: Ints
    powers: Ints


class Adder(Protocol):
    """A worker whose items are the sets of one of its panels: 0 is the run's, and 1 the background's."""

    def sets(
        self, piece: Piece, panel: int, queries: Sequence[Query], layers: int
    ) -> tuple[NDArray[Any], ...]:
        """Return the totals, and then so many layers of scores by query and profile."""


def add_up(
    panel: Panel, piece: Piece, backend: Backend, packed: Any, terms: Terms, context: Context
) -> Totals:
    """Find the totals of a piece's sets, reading each of its profiles once."""
    set_of, count = panel.set_of[panel.within(piece.items)], piece.items.stop - piece.items.start

    def blocks(places: NDArray[np.intp]) -> Iterator[tuple[slice, Ranks]]:
        for part, own in terms(places):
            yield part, own
            piece.advance((part.stop - part.start) * count / len(set_of))

    def summed(batch: slice) -> Ranks:
        rows, size = set_of - piece.items.start - batch.start, batch.stop - batch.start
        places = np.flatnonzero((rows >= 0) & (rows < size))
        with context.stage("rank"):
            sums = backend.new_sums(size)
            for part, own in blocks(places):
                sums.add(own, rows[places[part]])
        return sums

    if panel.grouped:
        of_sets: Iterator[Ranks] = map(summed, ops.slices(count, backend.batch))
    else:
        of_sets = (own for _, own in blocks(np.arange(count)))
    strengths, powers = [], []
    for own in of_sets:
        with context.stage("score"):
            strengths.append(own.strengths(packed))
            powers.append(own.powers())
    return Totals(np.concatenate(strengths, axis=1), np.concatenate(powers))


def piece_sizes(items: int, profiles: int, genes: int, queries: int) -> dict[str, int]:
    """Choose the ``least`` and the ``most`` items of a piece, if the items hold so many profiles in all."""
    least = max(1, min(_LEAST_CELLS // genes * items // profiles, items // _LEAST_PIECES))
    return {"least": least, "most": least * max(1, _PIECE_CELLS * items // profiles // queries // least)}


def gather(
    crew: "Crew[Any]",
    own: Panel,
    background: Background,
    genes: int,
    context: Context,
    task: str,
    queries: Sequence[Query],
    layers: int = 0,
) -> tuple[Totals, Totals, Floats]:
    """Have a crew of ``Adder`` find the run's totals, the background's, and the run's layers of scores."""

    def of_panel(number: int, task: str, layers: int) -> tuple[Totals, Floats]:
        panel = (own, background.panel)[number]
        rows, count = len(queries) + len(background.probes), len(panel.sets)
        totals = Totals(np.empty((rows, count), np.int64), np.empty((count, 1 + POWERS), np.int64))
        scores = np.empty((layers, len(queries), len(panel.profiles)))
        work = partial(_sets, panel=number, queries=queries, layers=layers)
        sizes = piece_sizes(count, len(panel.profiles), genes, len(queries))
        with context.track(task, count) as advance:
            for sets, (strengths, powers, found) in crew.share(task, work, count, advance, **sizes):
                members = panel.within(sets) if panel.grouped else sets
                totals.powers[sets] = powers
                place(
                    [
                        (totals.strengths, sets, strengths),
                        *zip(scores, [members] * layers, found, strict=True),
                    ]
                )
        return totals, scores

    totals, scores = of_panel(0, task, layers)
    return totals, totals if background.panel is own else of_panel(1, f"{task} (background)", 0)[0], scores


def _sets(worker: Adder, piece: Piece, **options: Any) -> tuple[NDArray[Any], ...]:
    return worker.sets(piece, **options)


def place(copies: list[tuple[NDArray[Any], slice | NDArray[np.intp], NDArray[Any]]]) -> None:
    """Copy each (goal, columns, values), on several cores, since new memory is slow to touch.

    The first has the most rows.
    """

    def copy(rows: slice) -> None:
        for goal, columns, values in copies:
            goal[rows, columns] = values[rows]

    list(ops.thread_map(copy, turns(*copies[0][2].shape), THREADS))
