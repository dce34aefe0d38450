"""The scores that treat the up and the down list apart: WTCS, KS and XSum."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_connect.backend import Floats, Walk
from clnet_connect.normalising import ncs_of, tau_of
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Reference
from clnet_connect.scores import THREADS, Scores, turns
from clnet_connect.walks import SIDES, Walker

_HELD_CELLS, _PIECE_CELLS = 1 << 26, 1 << 22
_LEAST_CELLS, _LEAST_PIECES = 1 << 25, 16
_QUANTILES = 0.33, 0.67


class Enrichment:
    """``groups`` are each profile's, for NCS. ``extremes`` is XSum's k."""

    def __init__(
        self,
        reference: Reference,
        panel: Panel,
        walk: Walk,
        extremes: int,
        groups: NDArray[np.intp],
        context: Context,
    ) -> None:
        self._panel, self._walk, self._groups, self._context = panel, walk, groups, context
        self._least = max(1, min(_LEAST_CELLS // reference.genes, len(panel.profiles) // _LEAST_PIECES))
        with context.stage("set up"):
            self._crew = context.crew(partial(Walker, reference, panel.columns, groups, walk, extremes))

    def scores(self, queries: Sequence[Query], background: Sequence[Query]) -> Scores:
        shape, side = (len(queries), len(self._panel.profiles)), SIDES.get(self._walk)
        score, sides = self._scores("Scoring", queries, sided=bool(side))
        columns: dict[str, NDArray[Any]] = {"score": score}
        with self._context.stage("tables"):
            if self._walk == Walk.KS:
                ends = np.where(
                    score > 0, score.max(axis=1, keepdims=True), -score.min(axis=1, keepdims=True)
                )
                columns["scaled"] = score / np.where(score, ends, 1)
            elif side:
                columns["ncs"] = ncs_of(score, self._groups)
            if background:
                columns["tau"] = self._tau(columns["ncs"], background)
            for way, sign, values in zip(("up", "down"), (1, -1), sides, strict=False):
                lacking = np.array([[not (query.weights * sign > 0).any()] for query in queries])
                columns[f"{side}_{way}"] = (
                    np.ma.array(values, mask=lacking.repeat(shape[1], 1)) if lacking.any() else values
                )
            if not self._panel.grouped:
                return Scores(columns, {})
            return Scores(
                {title: self._of_sets(title, columns[title]) for title in columns if "_" not in title},
                columns,
            )

    def _scores(self, task: str, queries: Sequence[Query], sided: bool) -> tuple[Floats, Floats]:
        shape = len(queries), len(self._panel.profiles)
        score, sides = np.empty(shape), np.empty((2 * sided, *shape))
        for part, answer in self._shared(
            task, partial(Walker.scores, queries=queries, sided=sided), shape[0]
        ):
            _place([(score[:, part], answer[0]), *zip(sides[..., part], answer[1], strict=True)])
        return score, sides

    def _shared(
        self, task: str, work: Callable[[Walker, Piece], Any], queries: int
    ) -> Iterator[tuple[slice, Any]]:
        count, most = len(self._panel.profiles), self._least * max(1, _PIECE_CELLS // queries // self._least)
        with self._context.track(task, count) as advance:
            yield from self._crew.share(task, work, count, advance, least=self._least, most=most)

    def _tau(self, ncs: Floats, background: Sequence[Query]) -> Floats:
        """The background's NCS needs its means first. Scores that are too many to hold are made twice."""
        tau, count = np.empty(ncs.shape), len(background)
        if count * ncs.shape[1] <= _HELD_CELLS:
            rivals = ncs_of(self._scores("Background", background, sided=False)[0], self._groups)
            for part in ops.slices(ncs.shape[1], _PIECE_CELLS // count):
                tau[:, part] = tau_of(ncs[:, part], rivals[:, part])
            return tau
        found = self._shared("Background's means", partial(Walker.totals, background=background), count)
        self._crew.each(partial(Walker.hold, ncs=ncs, totals=np.asarray(sum(own for _, (own,) in found))))
        for part, (own,) in self._shared("Tau", partial(Walker.tau, background=background), count):
            tau[:, part] = own
        return tau

    def _of_sets(self, title: str, values: Floats) -> Floats:
        """A mean; or for NCS and tau, as across cell lines, the stronger of two quantiles."""
        panel, summary = self._panel, np.empty((len(values), len(self._panel.sets)))
        for size in np.unique(panel.sizes):
            sets = np.flatnonzero(panel.sizes == size)
            own = values[:, panel.members[panel.starts[sets, None] + np.arange(size)]]
            if title in ("ncs", "tau"):
                low, high = np.quantile(own, _QUANTILES, axis=2)
                summary[:, sets] = np.where(np.abs(high) >= np.abs(low), high, low)
            else:
                summary[:, sets] = own.mean(axis=2)
        return summary


def _place(pairs: list[tuple[Floats, Floats]]) -> None:
    """Copy the second of each pair into the first, on several cores, since new memory is slow to touch."""

    def copy(rows: slice) -> None:
        for goal, values in pairs:
            goal[rows] = values[rows]

    list(ops.thread_map(copy, turns(*pairs[0][0].shape), THREADS))
