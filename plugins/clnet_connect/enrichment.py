"""The scores that treat the up and the down list apart: WTCS, KS and XSum."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_connect.backend import Floats, Walk
from clnet_connect.background import Background
from clnet_connect.normalising import ncs_of, tau_of
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Reference
from clnet_connect.reference_null import ReferenceNull
from clnet_connect.scores import Scores
from clnet_connect.totals import gather, piece_sizes, place
from clnet_connect.walks import SIDES, Walker

_HELD_CELLS, _PIECE_CELLS = 1 << 26, 1 << 22
_QUANTILES = 0.33, 0.67


class Enrichment:
    """``groups`` are each profile's, for NCS. ``extremes`` is XSum's k."""

    def __init__(
        self,
        reference: Reference,
        panel: Panel,
        background: Background,
        walk: Walk,
        extremes: int,
        groups: NDArray[np.intp],
        context: Context,
    ) -> None:
        self._panel, self._walk, self._groups, self._context = panel, walk, groups, context
        self._background, self._genes = background, reference.genes
        with context.stage("set up"):
            self._crew = context.crew(partial(Walker, reference, panel, background, groups, walk, extremes))

    def scores(self, queries: Sequence[Query], rivals: Sequence[Query]) -> Scores:
        """Score and test the queries. ``rivals`` are the signatures that tau compares them with."""
        layers = 3 if self._walk in SIDES else 1
        totals, others, (score, *sides) = gather(
            self._crew, self._panel, self._background, self._genes, self._context, "Scoring", queries, layers
        )
        scores = self._columns(queries, score, sides, rivals)
        with self._context.stage("null"):
            null = ReferenceNull(queries, totals, others, self._background, self._genes)
            null.add_columns(scores, logarithm=False)
        return scores

    def _columns(
        self, queries: Sequence[Query], score: Floats, sides: list[Floats], rivals: Sequence[Query]
    ) -> Scores:
        shape, side = score.shape, SIDES.get(self._walk)
        columns: dict[str, NDArray[Any]] = {"score": score}
        with self._context.stage("tables"):
            if self._walk == Walk.KS:
                ends = np.where(
                    score > 0, score.max(axis=1, keepdims=True), -score.min(axis=1, keepdims=True)
                )
                columns["scaled"] = score / np.where(score, ends, 1)
            elif side:
                columns["ncs"] = ncs_of(score, self._groups)
            if rivals:
                columns["tau"] = self._tau(columns["ncs"], rivals)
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

    def _shared(
        self, task: str, work: Callable[[Walker, Piece], Any], queries: int
    ) -> Iterator[tuple[slice, Any]]:
        count = len(self._panel.profiles)
        with self._context.track(task, count) as advance:
            sizes = piece_sizes(count, count, self._genes, queries)
            yield from self._crew.share(task, work, count, advance, **sizes)

    def _tau(self, ncs: Floats, rivals: Sequence[Query]) -> Floats:
        """The rivals' NCS needs its means first. Scores that are too many to hold are made twice."""
        tau, count = np.empty(ncs.shape), len(rivals)
        if count * ncs.shape[1] <= _HELD_CELLS:
            scores = np.empty((count, ncs.shape[1]))
            for part, (own,) in self._shared("Background", partial(Walker.scores, queries=rivals), count):
                place([(scores, part, own)])
            theirs = ncs_of(scores, self._groups)
            for part in ops.slices(ncs.shape[1], _PIECE_CELLS // count):
                tau[:, part] = tau_of(ncs[:, part], theirs[:, part])
            return tau
        found = self._shared("Background's means", partial(Walker.ncs_totals, rivals=rivals), count)
        self._crew.each(partial(Walker.hold, ncs=ncs, totals=np.asarray(sum(own for _, (own,) in found))))
        for part, (own,) in self._shared("Tau", partial(Walker.tau, rivals=rivals), count):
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
