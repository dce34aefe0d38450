"""Zhang and Gant's score under the reference null."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_connect.backend import Ints, Ranks
from clnet_connect.background import Background
from clnet_connect.panel import Panel
from clnet_connect.query import Query, runs_of
from clnet_connect.reference import Profiles, Reference
from clnet_connect.reference_null import Calls, ReferenceNull
from clnet_connect.scores import THREADS, Scores, turns
from clnet_connect.totals import Totals, add_up, gather

_PASS_CELLS, _PASS_GENES = 1 << 25, 1 << 23


class RankAdder:
    """One device's part: an ``Adder`` of signed ranks, whose one layer is the profiles' strengths."""

    def __init__(self, reference: Reference, panel: Panel, background: Background, context: Context) -> None:
        self._profiles, self._context = Profiles(reference, context), context
        self._panels, self._probes = (panel, background.panel), background.probes

    def sets(
        self, piece: Piece, panel: int, queries: Sequence[Query], layers: int
    ) -> tuple[NDArray[Any], ...]:
        own, backend = self._panels[panel], self._profiles.backend
        columns, packed = own.columns[own.within(piece.items)], backend.pack([*queries, *self._probes])
        strengths = np.empty((layers, len(queries), len(columns)))

        def ranks(places: NDArray[np.intp]) -> Iterator[tuple[slice, Ranks]]:
            for part, block in self._profiles.ranks(columns[places]):
                if layers:
                    with self._context.stage("score"):
                        strengths[0][:, places[part]] = block.strengths(packed)[: len(queries)]
                yield part, block

        return *add_up(own, piece, backend, packed, ranks, self._context), strengths


class CentredZhang:
    """Scores queries by their signed ranks on all the devices, and tests them by the reference null."""

    def __init__(self, reference: Reference, panel: Panel, background: Background, context: Context) -> None:
        self._genes, self._context = reference.genes, context
        self._panel, self._background = panel, background
        with context.stage("set up"):
            crew = context.crew(partial(RankAdder, reference, panel, background))
        self._gather = partial(gather, crew, panel, background, reference.genes, context)

    def scores(self, queries: Sequence[Query], stability: bool) -> Scores:
        totals, others, layers = self._gather("Scoring", queries, int(self._panel.grouped))
        with self._context.stage("null"):
            null = self._null(queries, totals, others)
            shape = len(queries), len(self._panel.sets)
            score, sigma = np.empty(shape), np.empty(shape)

            def derive(rows: slice) -> None:
                for row in range(rows.start, rows.stop):
                    strongest = 2 * queries[row].strongest(self._genes)
                    score[row] = totals.strengths[row] / (strongest * self._panel.sizes)
                    sigma[row] = null.random_genes.deviation(queries[row]) / (strongest * self._panel.sizes)
                    layers[:, row] /= strongest

            list(ops.thread_map(derive, turns(*shape), THREADS))
            scores = Scores({"score": score}, dict(zip(["score"], layers, strict=False)))
            null.add_columns(scores, logarithm=True)
        scores.of_sets |= {"sigma": sigma, "method": np.zeros(score.shape, np.int8)}
        scores.labels["method"] = ("reference",)
        if stability:
            untested = np.ma.array(np.zeros(shape), mask=True)
            scores.of_sets["stability"] = self._stability(queries) if null.is_tested else untested
        return scores

    def significant(self, queries: Callable[[], Iterator[Query]], task: str) -> tuple[Ints, Ints]:
        """Count the sets in which each query is significant, and those of them with p <= 1 / sets."""
        counts = np.concatenate([np.sum(calls, axis=2) for _, calls in self._calls(queries(), task)], axis=1)
        return counts[0], counts[1]

    def _stability(self, queries: Sequence[Query]) -> NDArray[np.float64]:
        rows = {query.name: row for row, query in enumerate(queries)}
        kept = np.zeros((len(queries), len(self._panel.sets)))
        shortened = (each for query in queries for each in query.each_left_out())
        for run, calls in self._calls(shortened, "Stability"):
            for query, significant in zip(run, calls.significant, strict=True):
                kept[rows[query.name]] += significant
        return np.asarray(kept / np.array([[len(query)] for query in queries]))

    def _calls(self, queries: Iterator[Query], task: str) -> Iterator[tuple[list[Query], Calls]]:
        """Test the queries afresh, in as few passes over the reference as memory allows."""
        for run in runs_of(queries, max(1, _PASS_CELLS // len(self._panel.sets)), _PASS_GENES):
            totals, others, _ = self._gather(task, run)
            with self._context.stage("null"):
                calls = self._null(run, totals, others).calls()
            yield run, calls

    def _null(self, queries: Sequence[Query], totals: Totals, others: Totals) -> ReferenceNull:
        return ReferenceNull(queries, totals, others, self._background, self._genes)
