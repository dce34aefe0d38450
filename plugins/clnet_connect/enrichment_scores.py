"""The scores that walk down each profile with the up and the down list apart: WTCS, KS and XSum.

WTCS is also normalised within groups of profiles (NCS), and ranked among background signatures (tau).

A profile is sorted by falling value, with ties in the file's order. A list none of whose genes has changed
scores 0. The WTCS of a single list is its enrichment score, negated if it goes down. XSum counts at most half
of the genes at each end. A set's quantiles of NCS and tau are linearly interpolated.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from clnet import Context, Piece, Signatures, ops
from clnet_connect.backend import LARGEST_TERM, Floats, Indices, Ints, Mask, Terms, Walk, WalkResult
from clnet_connect.ncs import NcsGroups, find_ncs, ncs_totals, normalise
from clnet_connect.query import Query
from clnet_connect.reference_null.background import Design
from clnet_connect.reference_null.scoring import ReferenceMember, ReferenceScorer, copy_columns
from clnet_connect.summing import TermSource
from clnet_connect.tables import Scores

HELD_SCORES = 1 << 26  # the most scores of tau's background that are held in memory
_TAU_CELLS = 1 << 22
_FULL_BACKGROUND = 100  # signatures; fewer get a warning
_TAU_TIE = 2e-9  # NCS is only this exact, and is often 1 in a group with few profiles for its means
_QUANTILES = 0.33, 0.67


class EnrichmentMember(ReferenceMember):
    """Supplies a walk's terms. Its layers of scores are the score, the up list's and the down list's."""

    def __init__(
        self, walk: Walk, extremes: int, groups: NcsGroups, design: Design, context: Context
    ) -> None:
        super().__init__(design, context)
        self._walk, self._groups = walk, groups
        self._extremes = min(extremes, design.reference.genes // 2)
        largest_set = int(max(design.tested.sizes.max(), design.background.sizes.max()))
        self._largest_term = min(LARGEST_TERM, (2**31 - 1) // largest_set)  # so that a set's sums fit

    def term_source(self, queries: Sequence[Query], loaded: Any, columns: Indices, out: Floats) -> TermSource:
        walks = self._walks(queries, columns, out)

        def source(indices: Indices) -> Iterator[tuple[Indices, Terms]]:
            for part, walked in walks(indices):
                with self.context.stage("score"):
                    terms = walked.terms(self._largest_term)
                yield part, terms

        return source

    def scores(self, piece: Piece, queries: Sequence[Query]) -> tuple[Floats]:
        """Return the scores alone, by query and profile. Here and below, a piece's items are profiles."""
        columns = self.design.tested.columns[piece.items]
        scores = np.empty((1, len(queries), len(columns)))
        for part, _ in self._walks(queries, columns, scores)(np.arange(len(columns))):
            piece.advance(len(part))
        return (scores[0],)

    def ncs_totals(self, piece: Piece, queries: Sequence[Query]) -> tuple[Ints]:
        """Return the piece's part of the totals that normalise these queries' scores."""
        return (ncs_totals(self.scores(piece, queries)[0], self._groups, piece.items),)

    def prepare_tau(self, ncs: Floats, totals: Ints) -> None:
        """Keep the run's NCS, and the totals that normalise the background signatures' scores."""
        self._ncs, self._totals = ncs, totals

    def tau(self, piece: Piece, queries: Sequence[Query]) -> tuple[Floats]:
        """Return the run's tau, given the background signatures' ``queries``."""
        others = normalise(self.scores(piece, queries)[0], self._groups, piece.items, self._totals)
        return (_tau(self._ncs[:, piece.items], others),)

    def _walks(
        self, queries: Sequence[Query], columns: Indices, out: Floats
    ) -> Callable[[Indices], Iterator[tuple[Indices, WalkResult]]]:
        """Return a function that walks down some of these columns, and puts their scores in ``out``."""
        lists = [query.gene_list(sign) for sign in (1, -1) for query in queries]
        present = np.array([len(each) > 0 for each in lists])
        walker = self.backend.walker([each for each in lists if len(each)], self._walk, self._extremes)

        def store(indices: Indices, pairs: Ints) -> None:
            adjacent = indices[-1] - indices[0] < len(indices)  # a slice is 5 times quicker to fill
            for layer, values in zip(out, _combine_lists(pairs, present, self._walk), strict=False):
                layer[:, slice(indices[0], indices[-1] + 1) if adjacent else indices] = values

        def walks(indices: Indices) -> Iterator[tuple[Indices, WalkResult]]:
            with ThreadPoolExecutor(1) as thread:  # storing a block during the next walk saves 5% on a GPU
                pending = []
                for part, block in self.blocks(columns, indices):
                    with self.context.stage("score"):
                        walked = walker(block)
                        pending.append(thread.submit(store, part, walked.pairs))
                        if len(pending) > 1:
                            pending.pop(0).result()
                    yield part, walked
                pending[0].result()

        return walks


def _combine_lists(pairs: Ints, present: Mask, walk: Walk) -> tuple[Floats, Floats, Floats]:
    """Find the score and each list's, from the pairs of the up and then the down lists that are present."""
    lists = np.zeros((len(present), pairs.shape[1]))
    if walk == Walk.XSUM:
        lists[present] = np.ldexp(pairs[..., 0], pairs[..., 1].astype(np.int32))
    else:
        lists[present] = pairs[..., 0] / np.maximum(pairs[..., 1], 1)
    up, down = lists.reshape(2, -1, pairs.shape[1])
    score = up - down
    if walk != Walk.XSUM:
        score[np.sign(up) == np.sign(down)] = 0
    if walk in (Walk.WEIGHTED_ES, Walk.PLAIN_ES):
        score /= np.count_nonzero(present.reshape(2, -1, 1), axis=0)
    return score, up, down


class EnrichmentScorer(ReferenceScorer):
    """Scores queries by a walk on all the devices, and tests them by the reference null.

    ``extremes`` are the genes that XSum counts at each end. ``groups`` are the profiles' groups for NCS.
    """

    def __init__(
        self, walk: Walk, extremes: int, groups: NcsGroups, design: Design, context: Context
    ) -> None:
        super().__init__(design, context, partial(EnrichmentMember, walk, extremes, groups))
        self._walk, self._groups = walk, groups

    def score(self, queries: Sequence[Query], tau_queries: Sequence[Query]) -> Scores:
        """Score and test the queries. ``tau_queries`` are those of the background signatures, if any."""
        null, (score, *lists) = self.test("Scoring", queries, layers=1 if self._walk == Walk.XSUM else 3)
        with self.context.stage("tables"):
            columns = {"score": score}
            if self._walk == Walk.KS:
                ends = np.where(score > 0, score.max(axis=1)[:, None], -score.min(axis=1)[:, None])
                columns["scaled"] = score / np.where(score, ends, 1)
            elif self._walk != Walk.XSUM:
                columns["ncs"] = find_ncs(score, self._groups)
            if tau_queries:
                columns["tau"] = self._find_tau(columns["ncs"], tau_queries)
            of_profiles = columns | self._list_columns(queries, lists)
            if self.sets.grouped_by:
                of_sets = {name: self._summarise_sets(name, values) for name, values in columns.items()}
            else:
                of_sets, of_profiles = of_profiles, {}
        with self.context.stage("null"):
            tests = null.columns(with_log10=False)
        return Scores({**of_sets, **tests}, of_profiles, null.random_genes.flat, null.background_sets)

    def _list_columns(self, queries: Sequence[Query], lists: list[Floats]) -> dict[str, Floats]:
        """Name the up and the down list's scores, and mask those of queries without such a list."""
        names = ("ks_up", "ks_down") if self._walk == Walk.KS else ("es_up", "es_down")
        columns = dict(zip(names, lists, strict=False))
        for (name, values), sign in zip(columns.items(), (1, -1), strict=False):
            lacking = np.array([[len(query.gene_list(sign)) == 0] for query in queries])
            if lacking.any():
                columns[name] = np.ma.array(values, mask=lacking.repeat(values.shape[1], 1))
        return columns

    def _find_tau(self, ncs: Floats, tau_queries: Sequence[Query]) -> Floats:
        """The background's NCS needs its means first. Scores that are too many to hold are made twice."""
        tau, profiles = np.empty(ncs.shape), ncs.shape[1]

        def share(task: str, work: Callable[..., Any]) -> Iterator[tuple[slice, Any]]:
            return self.share(task, partial(work, queries=tau_queries), profiles, profiles, len(tau_queries))

        if len(tau_queries) * profiles <= HELD_SCORES:
            scores = np.empty((len(tau_queries), profiles))
            for part, (values,) in share("Background", EnrichmentMember.scores):
                copy_columns(scores, part, values)
            others = find_ncs(scores, self._groups)
            for part in ops.slices(profiles, _TAU_CELLS // len(tau_queries)):
                tau[:, part] = _tau(ncs[:, part], others[:, part])
            return tau
        totals = sum(each for _, (each,) in share("Background's means", EnrichmentMember.ncs_totals))
        self.crew.each(partial(EnrichmentMember.prepare_tau, ncs=ncs, totals=np.asarray(totals)))
        for part, (values,) in share("Tau", EnrichmentMember.tau):
            tau[:, part] = values
        return tau

    def _summarise_sets(self, name: str, values: Floats) -> Floats:
        """Take each set's mean; or for NCS and tau, as across cell lines, the stronger of two quantiles."""
        sets = self.sets
        summary = np.empty((len(values), len(sets)))
        for size in np.unique(sets.sizes):
            of_size = np.flatnonzero(sets.sizes == size)
            members = values[:, sets.members[sets.starts[of_size, None] + np.arange(size)]]
            if name in ("ncs", "tau"):
                low, high = np.quantile(members, _QUANTILES, axis=2)
                summary[:, of_size] = np.where(np.abs(high) >= np.abs(low), high, low)
            else:
                summary[:, of_size] = members.mean(axis=2)
        return summary


def describe_tau(background: list[Signatures], count: int, context: Context) -> None:
    """Say which ``count`` signatures tau compares with, and warn if they are few."""
    sources = ops.examples(each.source for each in background)
    signatures = ops.plural(count, "signature")
    line = f"Tau compares with the {signatures} of {sources}, so it is not clue.io's."
    context.summarise(line, background=count)
    if count < _FULL_BACKGROUND:
        context.warn(f"{sources}: with {signatures}, tau moves in steps of {100 / count:.3g}. Add more.")


def _tau(ncs: Floats, background: Floats) -> Floats:
    """Find the signed percentage of the background's NCS that is smaller in size, in each profile."""
    rising = np.sort(np.abs(background).T)
    smaller = [np.searchsorted(*pair) for pair in zip(rising, np.abs(ncs.T) * (1 - _TAU_TIE), strict=True)]
    return np.asarray((np.sign(ncs.T) * smaller).T * 100 / len(background) + 0.0)  # never -0.0
