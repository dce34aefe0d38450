"""One device's part of WTCS, KS and XSum: it walks down runs of profiles."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece
from clnet_connect.backend import LARGEST_TERM, Floats, Ints, Ranks, Walk, Walked
from clnet_connect.background import Background
from clnet_connect.normalising import divided, tau_of, totals_of
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Profiles, Reference
from clnet_connect.totals import add_up

SIDES = {Walk.WEIGHTED_ES: "es", Walk.PLAIN_ES: "es", Walk.KS: "ks"}


class Walker:
    """An ``Adder`` of a walk's terms. Its layers are the score, and then those of the up and the down list.

    For tau an item is a profile of the run. ``groups`` are each such profile's, for NCS.
    """

    def __init__(
        self,
        reference: Reference,
        panel: Panel,
        background: Background,
        groups: NDArray[np.intp],
        walk: Walk,
        extremes: int,
        context: Context,
    ) -> None:
        self._profiles, self._groups = Profiles(reference, context), groups
        self._panels, self._probes = (panel, background.panel), background.probes
        self._walk, self._extremes, self._context = walk, min(extremes, reference.genes // 2), context
        self._largest_term = min(
            LARGEST_TERM, (2**31 - 1) // max(int(each.sizes.max()) for each in self._panels)
        )

    def sets(
        self, piece: Piece, panel: int, queries: Sequence[Query], layers: int
    ) -> tuple[NDArray[Any], ...]:
        own, backend = self._panels[panel], self._profiles.backend
        columns = own.columns[own.within(piece.items)]
        scores = np.empty((layers, len(queries), len(columns)))
        walk = self._walker(queries, columns, scores)

        def terms(places: NDArray[np.intp]) -> Iterator[tuple[slice, Ranks]]:
            for part, walked in walk(places):
                with self._context.stage("score"):
                    found = walked.terms(self._largest_term)
                yield part, found

        packed = backend.pack([*queries, *self._probes])
        return *add_up(own, piece, backend, packed, terms, self._context), scores

    def scores(self, piece: Piece, queries: Sequence[Query]) -> tuple[Floats]:
        """Find the scores alone, by query and profile."""
        columns = self._panels[0].columns[piece.items]
        scores = np.empty((1, len(queries), len(columns)))
        for part, _ in self._walker(queries, columns, scores)(np.arange(len(columns))):
            piece.advance(part.stop - part.start)
        return (scores[0],)

    def ncs_totals(self, piece: Piece, rivals: Sequence[Query]) -> tuple[Ints]:
        """Find what NCS needs of the ``rivals``, the signatures that tau compares a query with."""
        return (totals_of(self.scores(piece, rivals)[0], self._groups, piece.items),)

    def hold(self, ncs: Floats, totals: Ints) -> None:
        """The queries' NCS, and the rivals' totals."""
        self._ncs, self._totals = ncs, totals

    def tau(self, piece: Piece, rivals: Sequence[Query]) -> tuple[Floats]:
        theirs = divided(self.scores(piece, rivals)[0], self._groups, piece.items, self._totals)
        return (tau_of(self._ncs[:, piece.items], theirs),)

    def _walker(
        self, queries: Sequence[Query], columns: NDArray[np.intp], scores: Floats
    ) -> Callable[[NDArray[np.intp]], Iterator[tuple[slice, Walked]]]:
        """Return a function that walks down some places of these columns, and fills in their ``scores``."""
        lists = [query.rows[query.weights * sign > 0] for sign in (1, -1) for query in queries]
        present = np.array([len(each) > 0 for each in lists])
        walk = self._profiles.backend.walker(
            [each for each in lists if len(each)], self._walk, self._extremes
        )

        def keep(places: NDArray[np.intp], pairs: Ints) -> None:
            """On another thread, while the back end is on the next block."""
            adjacent = places[-1] - places[0] < len(places)
            for layer, values in zip(scores, self._combined(pairs, present), strict=False):
                layer[:, slice(places[0], places[-1] + 1) if adjacent else places] = values

        def down(places: NDArray[np.intp]) -> Iterator[tuple[slice, Walked]]:
            with ThreadPoolExecutor(1) as helper:
                pending = []
                for part, block in self._profiles.blocks(columns[places]):
                    with self._context.stage("score"):
                        walked = walk(block)
                        pending.append(helper.submit(keep, places[part], walked.pairs))
                        if len(pending) > 1:
                            pending.pop(0).result()
                    yield part, walked
                pending[0].result()

        return down

    def _combined(self, pairs: Ints, present: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats]:
        first, second, sides = pairs[..., 0], pairs[..., 1], np.zeros((len(present), pairs.shape[1]))
        sides[present] = (
            np.ldexp(first, second.astype(np.int32))
            if self._walk == Walk.XSUM
            else first / np.maximum(second, 1)
        )
        up, down = sides.reshape(2, -1, pairs.shape[1])
        score = up - down
        if self._walk != Walk.XSUM:
            score[np.sign(up) == np.sign(down)] = 0
        if SIDES.get(self._walk) == "es":
            score /= present.reshape(2, -1, 1).sum(axis=0)
        return score, up, down
