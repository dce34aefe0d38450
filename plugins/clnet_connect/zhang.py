"""Zhang and Gant's score under sscMap's null."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_connect.backend import Ints
from clnet_connect.batches import Scorer, batches_of, one_blas_thread
from clnet_connect.nulls import EXACT, METHODS, SADDLEPOINT, SHORT, Rule, standardised
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Reference
from clnet_connect.scores import THREADS, Scores, turns
from clnet_connect.wording import counted

_LEAST_P = np.finfo(np.float64).tiny
_SLOW_SETS = 1000


class Zhang:
    def __init__(self, reference: Reference, panel: Panel, rule: Rule, context: Context) -> None:
        self._reference, self._panel, self._rule, self._context = reference, panel, rule, context
        self._batches = batches_of(panel, reference.genes, rule)
        with context.stage("set up"):
            self._crew = context.crew(partial(Scorer, reference, panel, rule))

    def scores(self, queries: Sequence[Query], stability: bool) -> Scores:
        panel, context, shape = self._panel, self._context, (len(queries), len(self._panel.sets))
        _foresee(queries, self._rule, context)
        strengths, logs, methods = np.empty(shape, np.int64), np.empty(shape), np.empty(shape, np.int8)
        lumpy, kept = np.empty(shape, bool), np.empty((len(queries) * stability, shape[1]))
        of_profiles = np.empty((len(queries), len(panel.profiles) if panel.grouped else 0))
        mean_squares = np.empty(shape[1])
        by_set: list[NDArray[Any]] = [strengths, logs, methods, lumpy, kept, mean_squares]
        for sets, answer in self._shared(
            "Scoring", partial(Scorer.scores, queries=queries, stability=stability)
        ):
            for whole, part in zip(by_set, answer, strict=False):
                whole[..., sets] = part
            if panel.grouped:
                of_profiles[:, panel.within(sets)] = answer[-1]

        if rough := list(compress(panel.sets, (lumpy & (methods == SADDLEPOINT)).any(axis=0))):
            context.warn(
                f"In some sets most ranks are 0 or tied ({len(rough):,}), and there the saddlepoint's p can "
                f"be off severalfold: {ops.examples(rough)}. Use --null exact or --null monte-carlo."
            )
        short = [number for number, query in enumerate(queries) if len(query) < SHORT]
        if self._rule.null == "sscmap" and (large := int((methods[short] != EXACT).any(axis=0).sum())):
            context.note(
                f"The exact null is too long for {counted(large, 'set')}, so there the saddlepoint is used."
            )
        with context.stage("tables"):
            strongest = 2 * np.array([[query.strongest(self._reference.genes)] for query in queries])
            squares = np.array([[query.sum_of_squares] for query in queries])
            score, z, p, log10_p, q, sigma = (np.empty(shape) for _ in range(6))

            def derive(run: slice) -> None:
                perfect = strongest[run] * panel.sizes
                score[run] = strengths[run] / perfect
                z[run] = standardised(strengths[run], mean_squares, squares[run])
                p[run], log10_p[run] = np.maximum(np.exp(logs[run]), _LEAST_P), logs[run] / np.log(10)
                q[run] = list(map(ops.qvalues, p[run]))
                sigma[run] = np.sqrt(mean_squares * squares[run]) / perfect
                of_profiles[run] /= strongest[run]

            list(ops.thread_map(derive, turns(*shape), THREADS))
            columns: dict[str, NDArray[Any]] = {
                "score": score,
                "z": z,
                "pvalue": p,
                "log10_pvalue": log10_p,
                "qvalue": q,
                "significant": self._rule.passes(logs),
                "sigma": sigma,
                "method": methods,
            }
            if stability:
                columns["stability"] = kept
        return Scores(columns, {"score": of_profiles}, {"method": METHODS}, flat=mean_squares == 0)

    def significant(self, queries: Callable[[], Iterator[Query]], task: str) -> tuple[Ints, Ints]:
        """Count the sets in which each query is significant, and those with p <= 1 / sets: the same ones."""
        answers = self._shared(task, partial(Scorer.significant, queries=queries))
        counts = np.asarray(sum(counts for _, (counts,) in answers))
        return counts, counts

    def _shared(self, task: str, work: Callable[[Scorer, Piece], Any]) -> Iterator[tuple[slice, Any]]:
        """The limit on threads is the process's, so it is set around all the devices that share one."""
        with self._context.track(task, len(self._batches)) as advance, one_blas_thread():
            for items, answer in self._crew.share(task, work, len(self._batches), advance, most=1):
                yield self._batches[items.start], answer


def _foresee(queries: Sequence[Query], rule: Rule, context: Context) -> None:
    """Warn of settings that cannot find anything, or will be slow."""
    if rule.null == "monte-carlo" and rule.draws + 1 < rule.sets:
        context.warn(
            f"With {counted(rule.draws, 'draw')} no p-value can reach the threshold of 1/{rule.sets:,}. "
            "Raise --draws, or use --null sscmap."
        )
    short = any(1 < len(query) < SHORT for query in queries)
    if rule.sets > _SLOW_SETS and (rule.null == "exact" or (rule.null == "sscmap" and short)):
        context.note(
            "The exact null takes a convolution for each set, and so some time. --null saddlepoint is at "
            "once, and within 10% on continuous data."
        )
