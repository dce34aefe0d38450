"""One device's part of sscMap's null: it sums a batch of sets, and scores any queries against it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_connect.backend import BATCH_CELLS, BATCH_SETS, Floats, Ints, Sums
from clnet_connect.nulls import Nulls, Rule
from clnet_connect.panel import Panel
from clnet_connect.query import Query, runs_of
from clnet_connect.reference import Profiles, Reference

_QUERIES_AT_A_TIME = 1024
_GENES_AT_A_TIME = 1 << 21
_PROFILE_CELLS = 1 << 28
_TILE, _SAMPLED_SETS = 128, 512


def batches_of(panel: Panel, genes: int, rule: Rule) -> list[slice]:
    """The sets that are scored together. Matrix products round by their shapes, so these must not depend on
    the devices. They are large, since much of a null's work is done once for a batch; Monte Carlo's is not.
    """
    by_profiles = _PROFILE_CELLS * len(panel.sets) // (genes * len(panel.profiles))
    size = min(_SAMPLED_SETS if rule.null == "monte-carlo" else BATCH_SETS, BATCH_CELLS // genes, by_profiles)
    return ops.slices(len(panel.sets), size - size % _TILE or 1 << max(0, size.bit_length() - 1))


@cache
def _libraries() -> Any:
    """Found once, since looking through them can deadlock with another thread's import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """The number of threads would change the rounding too."""
    return _libraries().limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class _Summed:
    """Sets that are ready for any query: a batch, or as much of it as the device has room for."""

    share: float
    sums: Sums
    nulls: Nulls


class Scorer:
    """An item is a batch."""

    def __init__(self, reference: Reference, panel: Panel, rule: Rule, context: Context) -> None:
        self._profiles, self._panel, self._rule, self._context = (
            Profiles(reference, context),
            panel,
            rule,
            context,
        )
        self._batches = batches_of(panel, reference.genes, rule)

    def scores(self, piece: Piece, queries: Sequence[Query], stability: bool) -> tuple[NDArray[Any], ...]:
        """By query and set: strengths, log p, methods, lumpiness and stability. Then each set's mean square,
        and if sets are grouped, the strengths of their profiles.
        """
        panel, context, steps = self._panel, self._context, 2 + stability
        (batch,), packed, parts = self._batches[piece.items], self._profiles.backend.pack(queries), []
        members = panel.within(batch)
        of_profiles = np.empty((len(queries), len(members) * panel.grouped))
        profiles = (packed, members, of_profiles) if panel.grouped else None
        with one_blas_thread():
            for part in self._summed(batch, _scaled(piece.advance, 1 / steps), profiles):
                advance = _scaled(piece.advance, part.share / steps)
                with context.stage("score"):
                    strengths = part.sums.strengths(packed)
                with context.stage("null"):
                    sampled = self._rule.null == "monte-carlo"
                    lumpy = np.zeros(strengths.shape, bool) if sampled else part.nulls.lumpy(queries)
                    if self._rule.null == "sscmap" and lumpy.any():
                        context.note("Sets with mostly zeros or ties get the exact null, which takes longer.")
                    logs, methods = part.nulls.log_p(queries, strengths, advance)
                kept = np.zeros((len(queries) * stability, strengths.shape[1]))
                for number in range(len(kept)):
                    with context.stage("stability"):
                        kept[number] = self._stability(part, queries[number])
                    advance(1 / len(queries))
                parts.append((strengths, logs, methods, lumpy, kept, part.nulls.mean_square))
        return *(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)), of_profiles

    def significant(self, piece: Piece, queries: Callable[[], Iterator[Query]]) -> tuple[Ints]:
        """In how many of the sets each query is. They are made anew for each batch, to save memory."""
        (batch,), counts = self._batches[piece.items], []
        with one_blas_thread():
            for part in self._summed(batch, _scaled(piece.advance, 1 / 2), None):
                with self._context.stage("progression"):
                    counts.append(
                        np.concatenate([each.sum(axis=1) for each in self._passing(part, queries())])
                    )
                piece.advance(part.share / 2)
        return (np.sum(counts, axis=0),)

    def _stability(self, part: _Summed, query: Query) -> Floats:
        passing = [each.sum(axis=0) for each in self._passing(part, query.each_left_out())]
        return np.asarray(np.sum(passing, axis=0) / len(query))

    def _passing(self, part: _Summed, queries: Iterator[Query]) -> Iterator[NDArray[np.bool_]]:
        for run in runs_of(queries, _QUERIES_AT_A_TIME, _GENES_AT_A_TIME):
            yield part.nulls.passing(run, part.sums.strengths(self._profiles.backend.pack(run)))

    def _summed(
        self,
        batch: slice,
        advance: Callable[[float], None],
        profiles: tuple[Any, NDArray[np.intp], Floats] | None,
    ) -> Iterator[_Summed]:
        """Each profile is read once. ``profiles`` are packed queries, the batch's members, and the array for
        their strengths.
        """
        panel, backend, total = self._panel, self._profiles.backend, self._panel.sizes[batch].sum()
        for first in range(batch.start, batch.stop, backend.batch):
            sets = slice(first, min(first + backend.batch, batch.stop))
            members = panel.within(sets)
            with self._context.stage("rank"):
                sums = backend.new_sums(sets.stop - sets.start)
                for part, ranks in self._profiles.ranks(panel.columns[members]):
                    sums.add(ranks, panel.set_of[members[part]] - sets.start)
                    if profiles:
                        packed, everyone, strengths = profiles
                        with self._context.stage("score"):
                            strengths[:, np.searchsorted(everyone, members[part])] = ranks.strengths(packed)
                    advance((part.stop - part.start) / total)
            with self._context.stage("null"):
                nulls = Nulls(sums, panel.sets[sets], self._rule)
            yield _Summed((sets.stop - sets.start) / (batch.stop - batch.start), sums, nulls)


def _scaled(advance: Callable[[float], None], factor: float) -> Callable[[float], None]:
    return lambda share: advance(share * factor)
