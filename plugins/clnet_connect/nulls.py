"""sscMap's null, for one batch of sets: which method finds each pair's p-value, and at what cost."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, ops
from clnet_connect import exact, saddlepoint
from clnet_connect.backend import Floats, Ints, Sums
from clnet_connect.cumulants import Cumulants, mean_square, ripples
from clnet_connect.query import Query, alike

SscmapNull = Literal["sscmap", "exact", "saddlepoint", "monte-carlo"]
METHODS = "exact", "saddlepoint", "monte-carlo"
EXACT, SADDLEPOINT, MONTE_CARLO = range(3)
SHORT = 10  # fewer genes than this get the exact null
_AUTO_POINTS, _MOST_POINTS = 1 << 25, 1 << 27
_IN_DOUBT = math.log(10)
_SMOOTH = 1e-2  # the most that ripples may add to a null, as a share of its height
_ROUNDING = 1e-9
_QUERIES_AT_A_TIME = 32

_Solver: TypeAlias = Callable[[NDArray[np.int32], list[tuple[Ints, Ints]]], list[Floats]]


@dataclass(frozen=True)
class Rule:
    """``sets`` is how many there are in all the batches."""

    null: SscmapNull
    draws: int
    seed: int
    sets: int

    def passes(self, log_p: Floats) -> NDArray[np.bool_]:
        """sscMap's threshold, at which one false connection is expected."""
        return log_p <= _ROUNDING - math.log(self.sets)


class Nulls:
    def __init__(self, sums: Sums, names: Sequence[str], rule: Rule) -> None:
        self._sums, self._names, self._rule = sums, names, rule
        self._moments = sums.moments()
        self._largest, self.mean_square = self._moments.largest, mean_square(self._moments)

    def log_p(
        self, queries: Sequence[Query], strengths: Ints, advance: Callable[[float], None]
    ) -> tuple[Floats, NDArray[np.int8]]:
        """By query and set, with the method of each. ``advance`` is told each share of the work."""
        if self._rule.null == "monte-carlo":
            return self._sampled(queries, strengths, advance), np.full(strengths.shape, MONTE_CARLO, np.int8)
        wanted = self._to_be_exact(queries)
        logs = self._tabled(queries, strengths, np.any(~wanted, axis=1))
        self._finish(queries, strengths, logs, wanted, advance)
        return logs, np.where(wanted, EXACT, SADDLEPOINT).astype(np.int8)

    def passing(self, queries: Sequence[Query], strengths: Ints) -> NDArray[np.bool_]:
        """Which pairs are significant. That needs no exact null where the saddlepoint leaves no doubt."""
        if self._rule.null == "monte-carlo":
            return self._rule.passes(self._sampled(queries, strengths, lambda share: None))
        logs = self._tabled(queries, strengths, np.ones(len(queries), bool))
        sure = np.abs(logs + math.log(self._rule.sets)) > _IN_DOUBT
        sure &= np.array([len(query) > 1 for query in queries])[:, None] & ~self.lumpy(queries)
        self._finish(queries, strengths, logs, self._to_be_exact(queries) & ~sure, lambda share: None)
        return self._rule.passes(logs)

    def lumpy(self, queries: Sequence[Query]) -> NDArray[np.bool_]:
        """The pairs whose zeros or ties leave the saddlepoint far off. Unequal weights smooth out ties."""
        least = np.array([[_SMOOTH ** (1 / max(len(query), 4))] for query in queries])
        ordered = np.array([query.ordered for query in queries], np.intp)
        return np.asarray((self._ripples[ordered] > least) & (self._largest > 0))

    def _sampled(self, queries: Sequence[Query], strengths: Ints, advance: Callable[[float], None]) -> Floats:
        groups, draws, logs = alike(queries), self._rule.draws, np.empty(strengths.shape)
        key = int(ops.random_keys(self._rule.seed, ["connect:draws"], 1)[0, 0])
        for group in groups:
            sizes, limits = queries[group[0]].sizes, np.abs(strengths[group])
            hits = self._sums.hits(sizes, limits, draws, key, lambda share: advance(share / len(groups)))
            logs[group] = np.log((hits + 1) / (draws + 1))
        return logs

    def _to_be_exact(self, queries: Sequence[Query]) -> NDArray[np.bool_]:
        null, wanted = self._rule.null, np.zeros((len(queries), len(self._largest)), bool)
        for group in alike(queries) if null != "saddlepoint" else []:
            query = queries[group[0]]
            if (needed := self.lumpy([query])[0] | (null == "exact" or len(query) < SHORT)).any():
                points = self._points(query)
                if null == "exact" and points.max() > _MOST_POINTS:
                    raise InputError(
                        f"The exact null of {query.name} in the set {self._names[int(points.argmax())]} has "
                        f"{points.max():,.0f} values, and the limit is {_MOST_POINTS:,}. Use --null sscmap."
                    )
                wanted[group] = needed & ((points <= _AUTO_POINTS) | (null == "exact"))
        return wanted

    def _points(self, query: Query) -> Floats:
        variance = self.mean_square * query.sum_of_squares
        return np.asarray(exact.points_needed(self._largest, query.sizes, variance))

    @cached_property
    def _cumulants(self) -> Cumulants:
        return Cumulants.from_moments(self._moments)

    @cached_property
    def _ripples(self) -> Floats:
        return np.stack(ripples(self._moments))

    @cached_property
    def _ranks(self) -> NDArray[np.int32]:
        return self._sums.read()

    def _tabled(self, queries: Sequence[Query], strengths: Ints, needed: Any) -> Floats:
        """The saddlepoint, where the common tables reach; elsewhere NaN."""
        logs, groups = np.full(strengths.shape, np.nan), [g for g in alike(queries) if needed[g[0]]]
        if not groups:
            return logs
        cumulants = self._cumulants

        def fill(group: list[int]) -> None:
            sizes, own = queries[group[0]].sizes, strengths[group]
            z = standardised(own, self.mean_square, queries[group[0]].sum_of_squares)
            at_the_end = np.abs(own) == self._largest * sizes.sum()
            least = saddlepoint.least_log_p(self._moments, len(sizes))
            logs[group] = np.where(
                at_the_end, least, np.maximum(saddlepoint.log_p(cumulants, sizes, own, z), least)
            )

        list(
            ops.thread_map(fill, [g[part] for g in groups for part in ops.slices(len(g), _QUERIES_AT_A_TIME)])
        )
        return logs

    def _finish(
        self,
        queries: Sequence[Query],
        strengths: Ints,
        logs: Floats,
        exactly: NDArray[np.bool_],
        advance: Callable[[float], None],
    ) -> None:
        """Fill in the pairs that need their set's own ranks."""
        kinds = np.empty(len(queries), np.intp)
        for group in alike(queries):
            kinds[group] = group[0]
        far = np.isnan(logs) & ~exactly
        points = max(
            (
                self._points(queries[q])[exactly[q]].max()
                for q in np.flatnonzero(exactly.any(axis=1)).tolist()
            ),
            default=0,
        )
        jobs = [(_exact, *pairs) for pairs in self._by_null(exactly)]
        jobs += [(saddlepoint.far_log_p, *pairs) for pairs in self._by_null(far)]

        def solve(job: tuple[_Solver, NDArray[np.intp], NDArray[np.intp]]) -> None:
            solver, rows, sets = job
            cases = [
                (rows[own], sets[own]) for own in (kinds[rows] == kind for kind in np.unique(kinds[rows]))
            ]
            answers = solver(
                self._ranks[sets[0]], [(queries[each[0][0]].sizes, strengths[each]) for each in cases]
            )
            for pairs, answer in zip(cases, answers, strict=True):
                least = saddlepoint.least_log_p(self._moments, len(queries[pairs[0][0]]))
                logs[pairs] = np.fmax(answer, least[sets[0]])

        for _ in ops.thread_map(solve, jobs, most=int(np.clip(_AUTO_POINTS // max(points, 1), 1, 16))):
            advance(1 / len(jobs))
        advance(0 if jobs else 1)

    def _by_null(self, pairs: NDArray[np.bool_]) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """The pairs' queries and sets, in groups whose sets have the same sizes, as untied profiles do."""
        groups: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(pairs.any(axis=0)).tolist():
            groups.setdefault(hashlib.sha256(np.sort(np.abs(self._ranks[row])).data).digest(), []).append(row)
        found = ((np.nonzero(pairs[:, sets]), np.array(sets)) for sets in groups.values())
        return [(rows, sets[columns]) for (rows, columns), sets in found]


def standardised(strengths: Ints, mean_squares: Floats, weight_squares: float | Floats) -> Floats:
    """z, which is 0 in a set whose ranks all are."""
    return np.asarray(strengths / np.sqrt(np.where(mean_squares, mean_squares, 1) * weight_squares))


def _exact(ranks: NDArray[np.int32], cases: list[tuple[Ints, Ints]]) -> list[Floats]:
    return [exact.log_p(ranks, sizes, strengths) for sizes, strengths in cases]
