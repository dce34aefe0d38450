"""Zhang and Gant's score under sscMap's null. Each device sums a batch of sets, and tests queries on it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Context, Piece, ops
from clnet_connect import backend
from clnet_connect.backend import Advance, Array, Floats, Ints, Mask
from clnet_connect.inputs.reference import Reference
from clnet_connect.inputs.sets import ProfileSets
from clnet_connect.query import Query, query_batches
from clnet_connect.sscmap_null import pvalues
from clnet_connect.sscmap_null.pvalues import BatchNull, Settings
from clnet_connect.summing import ProfileSummer, scaled
from clnet_connect.tables import Scores

_QUERIES_AT_A_TIME, _GENES_AT_A_TIME = 1024, 1 << 21
_PROFILE_CELLS = 1 << 28  # about the most values of profiles in a batch
_TILE, _MONTE_CARLO_SETS = 128, 512  # a batch has whole tiles of sets, and for Monte Carlo at most so many
_SLOW_SETS = 1000  # with more, the exact null gets a note
_LUMPY_NOTE = "Sets with mostly zeros or ties get the exact null, which takes longer."


class _Answer(NamedTuple):
    """What a device finds of some sets. Each array's last axis is the sets, and its first any queries."""

    strengths: Ints
    log_p: Floats
    methods: NDArray[np.int8]
    lumpy: Mask
    stability: Floats  # it has no rows unless that is asked for
    mean_squares: Floats


class SscmapMember(ProfileSummer):
    """One device's part. A piece of work is one batch of sets."""

    def __init__(self, reference: Reference, sets: ProfileSets, settings: Settings, context: Context) -> None:
        super().__init__(reference, context)
        self._sets, self._settings = sets, settings
        self._batches = _cut_batches(sets, reference.genes, settings)

    def score(self, piece: Piece, queries: Sequence[Query], stability: bool) -> tuple[Array, ...]:
        """Return the fields of ``_Answer``, and then, if sets are grouped, their profiles' strengths."""
        profiles = self._sets.sizes[self._batches[piece.items.start]].sum()
        of_profiles = np.empty((len(queries), profiles if self._sets.grouped_by else 0))
        loaded = self.backend.load_queries(queries)
        parts = []
        with ops.one_blas_thread():  # their number would change the rounding
            for null, advance in self._nulls(piece, 3 if stability else 2, loaded, of_profiles):
                with self.context.stage("score"):
                    strengths = null.sums.strengths(loaded)
                with self.context.stage("null"):
                    lumpy = null.lumpy(queries)
                    if self._settings.null == "sscmap" and lumpy.any():
                        self.context.note(_LUMPY_NOTE)
                    log_p, methods = null.log_p(queries, strengths, advance)
                stable = self._stability(null, queries if stability else [], advance)
                parts.append(_Answer(strengths, log_p, methods, lumpy, stable, null.mean_square))
        return *(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)), of_profiles

    def count_significant(self, piece: Piece, queries: Callable[[], Iterator[Query]]) -> tuple[Ints]:
        """Count the sets in which each query is significant. The queries are made anew, to save memory."""
        counts = []
        with ops.one_blas_thread():  # their number would change the rounding
            for null, advance in self._nulls(piece, steps=2):
                with self.context.stage("progression"):
                    counts.append(np.concatenate([each.sum(axis=1) for each in self._calls(null, queries())]))
                advance(1)
        return (np.sum(counts, axis=0),)

    def _nulls(
        self, piece: Piece, steps: int, loaded: Any = None, out: Floats | None = None
    ) -> Iterator[tuple[BatchNull, Advance]]:
        """Yield the null of each part of a batch that fits the device, and an ``advance`` for testing on it.

        Summing is the first of the progress bar's equal ``steps``. ``loaded`` and ``out`` go to ``ranks``.
        """
        batch = self._batches[piece.items.start]
        members = self._sets.members_of(batch)
        source = partial(self.ranks, self._sets.columns[members], loaded=loaded, out=out)
        advance = scaled(piece.advance, 1 / steps)
        for part, sums in self.sum_sets(self._sets.set_of[members], source, advance):
            with self.context.stage("null"):
                null = BatchNull(sums, self._sets.names[part], self._settings)
            yield null, scaled(advance, (part.stop - part.start) / (batch.stop - batch.start))

    def _stability(self, null: BatchNull, queries: Sequence[Query], advance: Advance) -> Floats:
        stable = np.zeros((len(queries), len(null.mean_square)))
        for row, query in zip(stable, queries, strict=True):
            with self.context.stage("stability"):
                row += sum(each.sum(axis=0) for each in self._calls(null, query.each_left_out())) / len(query)
            advance(1 / len(queries))
        return stable

    def _calls(self, null: BatchNull, queries: Iterator[Query]) -> Iterator[Mask]:
        for some in query_batches(queries, _QUERIES_AT_A_TIME, _GENES_AT_A_TIME):
            yield null.significant(some, null.sums.strengths(self.backend.load_queries(some)))


class SscmapScorer:
    """Scores queries by their signed ranks on all the devices, and tests them by sscMap's null."""

    def __init__(self, reference: Reference, sets: ProfileSets, settings: Settings, context: Context) -> None:
        self._genes, self._sets, self._settings, self._context = reference.genes, sets, settings, context
        self._batches = _cut_batches(sets, reference.genes, settings)
        with context.stage("set up"):
            self._crew = context.crew(partial(SscmapMember, reference, sets, settings))

    def score(self, queries: Sequence[Query], stability: bool) -> Scores:
        """Score and test the queries, and with ``stability`` also without each of their genes in turn."""
        sets, shape = self._sets, (len(queries), len(self._sets))
        self._warn_before(queries)
        of_profiles = np.empty((len(queries), len(sets.profiles) if sets.grouped_by else 0))
        work = partial(SscmapMember.score, queries=queries, stability=stability)
        for batch, (*fields, profile_strengths) in self._share("Scoring", work):
            if batch.start == 0:  # the first answer gives the arrays' types
                found = _Answer(*(np.empty((*each.shape[:-1], len(sets)), each.dtype) for each in fields))
            for whole, part in zip(list[Array](found), fields, strict=True):
                whole[..., batch] = part
            if sets.grouped_by:
                of_profiles[:, sets.members_of(batch)] = profile_strengths
        self._warn_after(queries, found)

        perfect = np.array([[query.max_strength(self._genes)] for query in queries])
        squares = np.array([[query.sum_of_squares] for query in queries])
        score, z, p, log10_p, q, sigma = (np.empty(shape) for _ in range(6))

        def fill(rows: slice) -> None:
            scale = perfect[rows] * sets.sizes
            score[rows] = found.strengths[rows] / scale
            z[rows] = pvalues.standardise(found.strengths[rows], found.mean_squares, squares[rows])
            p[rows] = np.maximum(np.exp(found.log_p[rows]), np.finfo(np.float64).tiny)
            log10_p[rows] = found.log_p[rows] / np.log(10)
            q[rows] = list(map(ops.qvalues, p[rows]))
            sigma[rows] = np.sqrt(found.mean_squares * squares[rows]) / scale
            of_profiles[rows] /= perfect[rows]

        with self._context.stage("tables"):
            ops.for_each(fill, ops.row_blocks(*shape))
            significant = self._settings.is_significant(found.log_p)
        columns: dict[str, Any] = {"score": score, "z": z, "pvalue": p, "log10_pvalue": log10_p, "qvalue": q}
        columns.update(significant=significant, sigma=sigma, method=Coded(pvalues.METHODS, found.methods))
        if stability:
            columns["stability"] = found.stability
        return Scores(columns, {"score": of_profiles}, flat=found.mean_squares == 0, background_sets=None)

    def count_significant(self, queries: Callable[[], Iterator[Query]]) -> tuple[Ints, Ints]:
        """Count the sets in which each query is significant, and those with p <= 1 / sets: the same ones."""
        answers = self._share("Progression", partial(SscmapMember.count_significant, queries=queries))
        counts = np.asarray(sum(each for _, (each,) in answers))
        return counts, counts

    def _share(self, task: str, work: Callable[[SscmapMember, Piece], Any]) -> Iterator[tuple[slice, Any]]:
        with self._context.track(task, len(self._batches)) as advance:
            for items, answer in self._crew.share(task, work, len(self._batches), advance, most=1):
                yield self._batches[items.start], answer

    def _warn_before(self, queries: Sequence[Query]) -> None:
        """Warn of settings that cannot find anything, or will be slow."""
        null, draws, sets = self._settings.null, self._settings.draws, len(self._sets)
        if null == "monte-carlo" and draws + 1 < sets:
            self._context.warn(
                f"With {ops.plural(draws, 'draw')} no p-value can reach the threshold of 1/{sets:,}. "
                "Raise --draws, or use --null sscmap."
            )
        any_short = any(1 < len(query) < pvalues.SHORT for query in queries)
        if sets > _SLOW_SETS and (null == "exact" or (null == "sscmap" and any_short)):
            self._context.note(
                "The exact null takes a convolution for each set, and so some time. --null saddlepoint is at "
                "once, and within 10% on continuous data."
            )

    def _warn_after(self, queries: Sequence[Query], found: _Answer) -> None:
        """Say where the saddlepoint served although the exact null would be better."""
        is_rough = (found.lumpy & (found.methods == pvalues.SADDLEPOINT)).any(axis=0)
        if rough := list(compress(self._sets.names, is_rough)):
            self._context.warn(
                f"In some sets most ranks are 0 or tied ({len(rough):,}), and there the saddlepoint's p can "
                f"be off severalfold: {ops.examples(rough)}. Use --null exact or --null monte-carlo."
            )
        short = [row for row, query in enumerate(queries) if len(query) < pvalues.SHORT]
        if self._settings.null == "sscmap" and (inexact := found.methods[short] != pvalues.EXACT).any():
            count = ops.plural(int(inexact.any(axis=0).sum()), "set")
            self._context.note(f"The exact null is too long for {count}, so there the saddlepoint is used.")


def _cut_batches(sets: ProfileSets, genes: int, settings: Settings) -> list[slice]:
    """Cut the sets into batches. Matrix products round by their shapes, so the devices have no say in that.

    Batches are large, since much of a null's work is done once for each; Monte Carlo's is not.
    """
    by_profiles = _PROFILE_CELLS * len(sets) // (genes * len(sets.profiles))
    by_null = _MONTE_CARLO_SETS if settings.null == "monte-carlo" else backend.BATCH_SETS
    size = min(by_null, backend.BATCH_CELLS // genes, by_profiles)
    return ops.slices(len(sets), size - size % _TILE or 1 << max(0, size.bit_length() - 1))
