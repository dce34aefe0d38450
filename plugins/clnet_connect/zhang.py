"""Zhang and Gant's score over the sets, with its significance, stability and progression."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, ops
from clnet_connect.backend import Floats, Ints, Sums
from clnet_connect.nulls import METHODS, SADDLEPOINT, Nulls, Rule, standardised
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Reference
from clnet_connect.scores import Scores

_QUERIES_AT_A_TIME = 1024
_GENES_AT_A_TIME = 1 << 21
_LEAST_P = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class Batch:
    """Some of the sets, summed and ready for any query."""

    sets: slice
    sums: Sums
    nulls: Nulls


class Zhang:
    def __init__(self, reference: Reference, panel: Panel, rule: Rule, context: Context) -> None:
        self._reference, self._panel, self._rule, self._context = reference, panel, rule, context
        if (largest := int(panel.sizes.max())) > (most := (2**31 - 1) // (2 * reference.genes)):
            raise InputError(
                f"The set {panel.sets[int(panel.sizes.argmax())]} has {largest:,} profiles, and with "
                f"{reference.genes:,} genes the limit is {most:,}. Add a column to --group-by, or use "
                "--where."
            )

    def scores(self, queries: Sequence[Query], stability: bool) -> Scores:
        panel, context, shape = self._panel, self._context, (len(queries), len(self._panel.sets))
        strengths, logs, methods = np.empty(shape, np.int64), np.empty(shape), np.empty(shape, np.int8)
        of_profiles = np.empty((len(queries), len(panel.profiles) if panel.grouped else 0))
        mean_squares, kept = np.empty(shape[1]), np.zeros(shape if stability else 0)
        packed, lumpy = self._reference.backend.pack(queries), np.zeros(shape, bool)
        untold = self._rule.null == "auto"
        with context.track("Scoring", 2 + stability) as advance:
            for batch in self._batches(advance, (packed, of_profiles) if panel.grouped else None):
                share = (batch.sets.stop - batch.sets.start) / shape[1]
                with context.stage("score"):
                    strengths[:, batch.sets] = own = batch.sums.strengths(packed)
                with context.stage("null"):
                    if self._rule.null != "monte-carlo":
                        lumpy[:, batch.sets] = batch.nulls.lumpy(queries)
                    if untold and lumpy[:, batch.sets].any():
                        untold = False
                        context.note("Sets with mostly zeros or ties get the exact null, which takes longer.")
                    answer = batch.nulls.log_p(queries, own, _scaled(advance, share))
                    logs[:, batch.sets], methods[:, batch.sets] = answer
                mean_squares[batch.sets] = batch.nulls.mean_square
                for number, query in enumerate(queries if stability else []):
                    with context.stage("stability"):
                        kept[number, batch.sets] = self._stability(batch, query)
                    advance(share / len(queries))

        if rough := list(compress(panel.sets, (lumpy & (methods == SADDLEPOINT)).any(axis=0))):
            context.warn(
                f"In some sets most ranks are 0 or tied ({len(rough):,}), and there the saddlepoint's p can "
                f"be off severalfold: {ops.examples(rough)}. Use --null exact or --null monte-carlo."
            )
        with context.stage("tables"):
            strongest = 2 * np.array([[query.strongest(self._reference.genes)] for query in queries])
            squares = np.array([[query.sum_of_squares] for query in queries])
            p = np.maximum(np.exp(logs), _LEAST_P)
            columns: dict[str, NDArray[Any]] = {
                "score": strengths / (strongest * panel.sizes),
                "z": standardised(strengths, mean_squares, squares),
                "pvalue": p,
                "log10_pvalue": logs / np.log(10),
                "qvalue": np.array(list(ops.thread_map(ops.qvalues, p))),
                "significant": self._rule.passes(logs),
                "sigma": np.sqrt(mean_squares * squares) / (strongest * panel.sizes),
                "method": methods,
            }
            if stability:
                columns["stability"] = kept
        return Scores(columns, {"score": of_profiles / strongest}, {"method": METHODS})

    def significant(self, queries: Callable[[], Iterator[Query]], task: str) -> Ints:
        """How many sets each query is significant in. They are made anew for each batch, to save memory."""
        counts = []
        with self._context.track(task, 2) as advance:
            for batch in self._batches(advance, None):
                with self._context.stage("progression"):
                    counts.append(
                        np.concatenate([each.sum(axis=1) for each in self._passing(batch, queries())])
                    )
                advance((batch.sets.stop - batch.sets.start) / len(self._panel.sets))
        return np.asarray(np.sum(counts, axis=0))

    def _stability(self, batch: Batch, query: Query) -> Floats:
        """Nothing is left of a query of one gene, so it is never stable."""
        places = np.arange(len(query))
        shortened = (query.part(places != place) for place in places if len(query) > 1)
        passing = [each.sum(axis=0) for each in self._passing(batch, shortened)]
        return np.asarray(np.sum(passing, axis=0) / len(query))

    def _passing(self, batch: Batch, queries: Iterator[Query]) -> Iterator[NDArray[np.bool_]]:
        for run in _runs(queries):
            yield batch.nulls.passing(run, batch.sums.strengths(self._reference.backend.pack(run)))

    def _batches(
        self, advance: Callable[[float], None], profiles: tuple[Any, Floats] | None
    ) -> Iterator[Batch]:
        """Each profile is read once. ``profiles`` are packed queries, and the array for their strengths."""
        panel, backend = self._panel, self._reference.backend
        for sets in ops.slices(len(panel.sets), backend.batch):
            members = np.flatnonzero((panel.set_of >= sets.start) & (panel.set_of < sets.stop))
            with self._context.stage("rank"):
                sums = backend.new_sums(sets.stop - sets.start)
                for part, ranks in self._reference.ranks(panel.columns[members]):
                    sums.add(ranks, panel.set_of[members[part]] - sets.start)
                    if profiles:
                        with self._context.stage("score"):
                            profiles[1][:, members[part]] = ranks.strengths(profiles[0])
                    advance((part.stop - part.start) / len(panel.profiles))
            with self._context.stage("null"):
                nulls = Nulls(sums, panel.sets[sets], self._rule)
            yield Batch(sets, sums, nulls)


def _scaled(advance: Callable[[float], None], factor: float) -> Callable[[float], None]:
    return lambda share: advance(share * factor)


def _runs(queries: Iterator[Query]) -> Iterator[list[Query]]:
    run, genes = [], 0
    for query in queries:
        run.append(query)
        genes += len(query)
        if len(run) == _QUERIES_AT_A_TIME or genes > _GENES_AT_A_TIME:
            yield run
            run, genes = [], 0
    if run:
        yield run
