"""The scores that treat the up and the down list apart: WTCS, KS and XSum."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, ops
from clnet_connect.backend import Floats, Ints, Walk
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Reference
from clnet_connect.scores import Scores

_SIDES = {Walk.WEIGHTED_ES: "es", Walk.PLAIN_ES: "es", Walk.KS: "ks"}
_LEAST_MEAN = 0.01
_FIXED_POINT = 2.0**36
_HELD_CELLS, _CACHED_CELLS = 1 << 26, 1 << 18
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
        self._reference, self._panel, self._walk, self._groups = reference, panel, walk, groups
        self._extremes, self._context = min(extremes, reference.genes // 2), context

    def scores(self, queries: Sequence[Query], background: Sequence[Query]) -> Scores:
        shape, side = (len(queries), len(self._panel.profiles)), _SIDES.get(self._walk)
        score, sides = np.empty(shape), np.empty((2, *shape) if side else 0)
        for part, own, apart in self._blocks(queries, "Scoring"):
            score[:, part] = own
            if side:
                sides[..., part] = apart
        columns: dict[str, NDArray[Any]] = {"score": score}
        with self._context.stage("tables"):
            if self._walk == Walk.KS:
                ends = np.where(
                    score > 0, score.max(axis=1, keepdims=True), -score.min(axis=1, keepdims=True)
                )
                columns["scaled"] = score / np.where(score, ends, 1)
            elif side:
                columns["ncs"] = self._normalised(score)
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

    def _blocks(self, queries: Sequence[Query], task: str) -> Iterator[tuple[slice, Floats, Floats]]:
        """Each block's scores, and those of its two lists. The back end is meanwhile on the next."""
        lists = [query.rows[query.weights * sign > 0] for sign in (1, -1) for query in queries]
        present = np.array([len(each) > 0 for each in lists])
        walk = self._reference.backend.walker(
            [each for each in lists if len(each)], self._walk, self._extremes
        )
        with self._context.track(task, len(self._panel.profiles)) as advance, ThreadPoolExecutor(1) as helper:
            pending = []
            for part, block in self._reference.blocks(self._panel.columns):
                with self._context.stage("score"):
                    pending.append(helper.submit(self._combined, part, walk(block), present))
                    if len(pending) > 1:
                        yield pending.pop(0).result()
                advance(len(block))
            yield pending[0].result()

    def _combined(self, part: slice, pairs: Ints, present: NDArray[np.bool_]) -> tuple[slice, Floats, Floats]:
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
        if _SIDES.get(self._walk) == "es":
            score /= present.reshape(2, -1, 1).sum(axis=0)
        return part, score, apart

    def _kinds(self, score: Floats, part: slice) -> NDArray[np.intp]:
        """For each score, a number for its row, its profile's group and its sign."""
        count = int(self._groups.max()) + 1
        return np.asarray(2 * (count * np.arange(len(score))[:, None] + self._groups[part]) + (score > 0))

    def _totals(self, score: Floats, part: slice) -> Ints:
        """Sums of sizes and counts, by kind. Fixed point makes them the same in blocks of any size."""
        kinds, length = self._kinds(score, part).ravel(), 2 * len(score) * (int(self._groups.max()) + 1)
        sizes = np.abs(score).ravel()
        totals = np.zeros(length, np.int64)
        np.add.at(totals, kinds, np.rint(sizes * _FIXED_POINT).astype(np.int64))
        return np.stack([totals, np.bincount(kinds[sizes > 0], minlength=length)])

    def _divided(self, score: Floats, part: slice, totals: Ints) -> Floats:
        means = np.maximum(totals[0] / _FIXED_POINT / np.maximum(totals[1], 1), _LEAST_MEAN)
        return np.asarray(score / means.take(self._kinds(score, part)))

    def _normalised(self, score: Floats) -> Floats:
        ncs, everything = np.empty(score.shape), slice(None)

        def fill(rows: slice) -> None:
            ncs[rows] = self._divided(score[rows], everything, self._totals(score[rows], everything))

        list(ops.thread_map(fill, ops.slices(len(score), _CACHED_CELLS // score.shape[1])))
        return ncs

    def _tau(self, ncs: Floats, background: Sequence[Query]) -> Floats:
        """The background's NCS needs its means first. Scores that are too many to hold are made twice."""
        held, totals, tau = [], np.zeros(1, np.int64), np.empty(ncs.shape)
        for part, score, _ in self._blocks(background, "Background"):
            totals = totals + self._totals(score, part)
            held += [(part, score)] * (len(background) * ncs.shape[1] <= _HELD_CELLS)
        for part, score, *_ in held or self._blocks(background, "Background, again"):
            rivals = np.sort(np.abs(self._divided(score, part, totals)).T)
            own = ncs[:, part].T
            smaller = [np.searchsorted(*pair) for pair in zip(rivals, np.abs(own), strict=True)]
            tau[:, part] = (np.sign(own) * smaller).T * 100 / len(background) + 0.0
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
