"""Zhang and Gant's score under the reference null: a query's strength, over that of a perfect match.

Tied genes share their mean rank, and a gene that has not changed has rank 0. Sums are in 32 bits, so among N
genes a set may have up to 2^30 / N profiles.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from clnet import Coded, ops
from clnet_connect.backend import Floats, Ints, Mask
from clnet_connect.query import Query, query_batches
from clnet_connect.reference_null.scoring import ReferenceScorer
from clnet_connect.tables import Scores

PASS_PAIRS = 1 << 25  # the most pairs of shortened query and set in one pass over the reference
_PASS_GENES = 1 << 23


class ZhangScorer(ReferenceScorer):
    """Scores queries by their signed ranks on all the devices, and tests them by the reference null."""

    def score(self, queries: Sequence[Query], stability: bool) -> Scores:
        """Score and test the queries, and with ``stability`` also without each of their genes in turn."""
        null, layers = self.test("Scoring", queries, layers=1 if self.sets.grouped_by else 0)
        shape = len(queries), len(self.sets)
        score, sigma = np.empty(shape), np.empty(shape)

        def scale(rows: slice) -> None:
            for row in range(rows.start, rows.stop):
                perfect = queries[row].max_strength(self.genes)
                score[row] = null.totals.strengths[row] / (perfect * self.sets.sizes)
                sigma[row] = null.random_genes.deviation(queries[row]) / (perfect * self.sets.sizes)
                layers[:, row] /= perfect

        with self.context.stage("null"):
            ops.for_each(scale, ops.row_blocks(*shape))
            columns = {"score": score, **null.columns(with_log10=True), "sigma": sigma}
        columns["method"] = Coded(("reference",), np.zeros(shape, np.int8))
        if stability:
            untested = np.ma.array(np.zeros(shape), mask=True)
            columns["stability"] = self._stability(queries) if null.is_tested else untested
        of_profiles = {"score": layers[0]} if self.sets.grouped_by else {}
        return Scores(columns, of_profiles, null.random_genes.flat, null.background_sets)

    def test_only(self, task: str, queries: Sequence[Query]) -> Scores:
        """Test the queries in a pass named ``task``. Return z and what follows from it, without scores."""
        null, _ = self.test(task, queries)
        with self.context.stage("null"):
            return Scores(null.columns(with_log10=False), {}, null.random_genes.flat, null.background_sets)

    def count_significant(self, queries: Callable[[], Iterator[Query]]) -> tuple[Ints, Ints]:
        """Count the sets in which each query is significant, and those of them with p <= 1 / sets."""
        counts = [np.sum(calls, axis=2) for _, calls in self._calls("Progression", queries())]
        significant, below_threshold = np.concatenate(counts, axis=1)
        return significant, below_threshold

    def _stability(self, queries: Sequence[Query]) -> Floats:
        row_of = {query.name: row for row, query in enumerate(queries)}
        counts = np.zeros((len(queries), len(self.sets)))
        shortened = (each for query in queries for each in query.each_left_out())
        for batch, (significant, _) in self._calls("Stability", shortened):
            for query, calls in zip(batch, significant, strict=True):
                counts[row_of[query.name]] += calls
        return np.asarray(counts / np.array([[len(query)] for query in queries]))

    def _calls(self, task: str, queries: Iterator[Query]) -> Iterator[tuple[list[Query], tuple[Mask, Mask]]]:
        """Test the queries afresh, in as few passes over the reference as memory allows."""
        for batch in query_batches(queries, max(1, PASS_PAIRS // len(self.sets)), _PASS_GENES):
            null, _ = self.test(task, batch)
            with self.context.stage("null"):
                calls = null.calls()
            yield batch, calls
