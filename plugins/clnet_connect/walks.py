"""One device's part of WTCS, KS and XSum: it walks down runs of profiles."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece
from clnet_connect.backend import Floats, Ints, Walk
from clnet_connect.normalising import divided, tau_of, totals_of
from clnet_connect.query import Query
from clnet_connect.reference import Profiles, Reference

SIDES = {Walk.WEIGHTED_ES: "es", Walk.PLAIN_ES: "es", Walk.KS: "ks"}


class Walker:
    """An item is a profile, at one of these ``columns``. ``groups`` are each profile's, for NCS."""

    def __init__(
        self,
        reference: Reference,
        columns: NDArray[np.intp],
        groups: NDArray[np.intp],
        walk: Walk,
        extremes: int,
        context: Context,
    ) -> None:
        self._profiles, self._columns, self._groups = Profiles(reference, context), columns, groups
        self._walk, self._extremes, self._context = walk, min(extremes, reference.genes // 2), context

    def scores(self, piece: Piece, queries: Sequence[Query], sided: bool) -> tuple[Floats, Floats]:
        """By query and profile; and if ``sided``, those of the up and the down lists."""
        shape = len(queries), piece.items.stop - piece.items.start
        score, sides = np.empty(shape), np.empty((2 * sided, *shape))

        lists = [query.rows[query.weights * sign > 0] for sign in (1, -1) for query in queries]
        present = np.array([len(each) > 0 for each in lists])
        walk = self._profiles.backend.walker(
            [each for each in lists if len(each)], self._walk, self._extremes
        )

        def keep(part: slice, pairs: Ints) -> None:
            """On another thread, while the back end is on the next block."""
            score[:, part], apart = self._combined(pairs, present)
            sides[..., part] = apart[: 2 * sided]

        with ThreadPoolExecutor(1) as helper:
            pending = []
            for part, block in self._profiles.blocks(self._columns[piece.items]):
                with self._context.stage("score"):
                    pending.append(helper.submit(keep, part, walk(block)))
                    if len(pending) > 1:
                        pending.pop(0).result()
                piece.advance(len(block))
            pending[0].result()
        return score, sides

    def totals(self, piece: Piece, background: Sequence[Query]) -> tuple[Ints]:
        return (totals_of(self.scores(piece, background, False)[0], self._groups, piece.items),)

    def hold(self, ncs: Floats, totals: Ints) -> None:
        """The queries' NCS, and the background's totals."""
        self._ncs, self._totals = ncs, totals

    def tau(self, piece: Piece, background: Sequence[Query]) -> tuple[Floats]:
        rivals = divided(self.scores(piece, background, False)[0], self._groups, piece.items, self._totals)
        return (tau_of(self._ncs[:, piece.items], rivals),)

    def _combined(self, pairs: Ints, present: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        first, second, sides = pairs[..., 0], pairs[..., 1], np.zeros((len(present), pairs.shape[1]))
        sides[present] = (
            np.ldexp(first, second.astype(np.int32))
            if self._walk == Walk.XSUM
            else first / np.maximum(second, 1)
        )
        up, down = apart = sides.reshape(2, -1, pairs.shape[1])
        score = up - down
        if self._walk != Walk.XSUM:
            score[np.sign(up) == np.sign(down)] = 0
        if SIDES.get(self._walk) == "es":
            score /= present.reshape(2, -1, 1).sum(axis=0)
        return score, apart
