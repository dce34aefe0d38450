"""Zhang and Gant's score over the sets, with its significance."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Piece, ops
from clnet_connect.backend import Ints
from clnet_connect.batches import Scorer, batches_of, one_blas_thread
from clnet_connect.nulls import METHODS, SADDLEPOINT, Rule, standardised
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference import Reference
from clnet_connect.scores import THREADS, Scores, turns

_LEAST_P = np.finfo(np.float64).tiny


class Zhang:
    def __init__(self, reference: Reference, panel: Panel, rule: Rule, context: Context) -> None:
        self._reference, self._panel, self._rule, self._context = reference, panel, rule, context
        if (largest := int(panel.sizes.max())) > (most := (2**31 - 1) // (2 * reference.genes)):
            raise InputError(
                f"The set {panel.sets[int(panel.sizes.argmax())]} has {largest:,} profiles, and with "
                f"{reference.genes:,} genes the limit is {most:,}. Add a column to --group-by, or use "
                "--where."
            )
        self._batches = batches_of(panel, reference.genes, rule)
        with context.stage("set up"):
            self._crew = context.crew(partial(Scorer, reference, panel, rule))

    def scores(self, queries: Sequence[Query], stability: bool) -> Scores:
        panel, context, shape = self._panel, self._context, (len(queries), len(self._panel.sets))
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
        return Scores(columns, {"score": of_profiles}, {"method": METHODS})

    def significant(self, queries: Callable[[], Iterator[Query]], task: str) -> Ints:
        """How many sets each query is significant in."""
        answers = self._shared(task, partial(Scorer.significant, queries=queries))
        return np.asarray(sum(counts for _, (counts,) in answers))

    def _shared(self, task: str, work: Callable[[Scorer, Piece], Any]) -> Iterator[tuple[slice, Any]]:
        """The limit on threads is the process's, so it is set around all the devices that share one."""
        with self._context.track(task, len(self._batches)) as advance, one_blas_thread():
            for items, answer in self._crew.share(task, work, len(self._batches), advance, most=1):
                yield self._batches[items.start], answer
