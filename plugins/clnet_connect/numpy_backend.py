"""The twin of the kernels, in NumPy. ``backend.py`` describes each method."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.backend import (
    BATCH_CELLS,
    BATCH_SETS,
    BINS,
    BLOCK_CELLS,
    HEAVIEST,
    POWERS,
    SCALED_BITS,
    Ints,
    Moments,
    Walk,
    Walked,
)
from clnet_connect.query import Query

_CACHED_CELLS = 1 << 18
_SETS_AT_A_TIME = 64
_PICKS_AT_A_TIME = 1 << 21


class NumpyRanks:
    def __init__(self, ranks: NDArray[np.int32]) -> None:
        self.ranks = ranks

    def strengths(self, queries: tuple[Ints, NDArray[np.intp], Ints]) -> Ints:
        starts, genes, weights = queries

        def of(rows: slice) -> Ints:
            return np.add.reduceat(self.ranks[rows].take(genes, axis=1) * weights, starts, axis=1)

        return np.concatenate(
            list(ops.thread_map(of, ops.slices(len(self.ranks), _CACHED_CELLS // len(genes))))
        ).T

    def powers(self) -> Ints:
        def of(rows: slice) -> Ints:
            terms = self.ranks[rows].astype(np.int64)
            shifts = 31 - np.frexp(np.maximum(np.abs(terms).max(axis=1), 1))[1]
            x = terms << shifts[:, None]
            square = x * x >> 31
            sums = (each.sum(axis=1) for each in (x, square, square * x >> 31, square * square >> 31))
            return np.column_stack([shifts, *sums])

        runs = ops.slices(len(self.ranks), _CACHED_CELLS // 4 // self.ranks.shape[1])
        return np.concatenate(list(ops.thread_map(of, runs)))


class NumpySums(NumpyRanks):
    def add(self, ranks: NumpyRanks, set_of: NDArray[np.intp]) -> None:
        for row, goal in zip(ranks.ranks, set_of.tolist(), strict=True):
            self.ranks[goal] += row

    def read(self) -> NDArray[np.int32]:
        return self.ranks

    def moments(self) -> Moments:
        largest, at_top = np.empty((2, len(self.ranks)), np.int64)
        moments = np.empty((len(self.ranks), BINS, POWERS), np.int64)

        def describe(rows: slice) -> None:
            sizes = np.abs(self.ranks[rows]).astype(np.uint64)
            largest[rows] = top = sizes.max(axis=1)
            at_top[rows] = np.count_nonzero(sizes == top[:, None], axis=1)
            scaled = sizes * ((2**SCALED_BITS - 1) // np.maximum(top, 1))[:, None]
            bins = ((scaled >> 32).astype(np.intp) + BINS * np.arange(len(sizes))[:, None]).ravel()
            fraction = (scaled & 0xFFFFFFFF).ravel()
            square = fraction * fraction >> 32
            for power, terms in enumerate([None, fraction, square, square * fraction >> 32]):
                moments[rows, :, power] = np.bincount(bins, terms, BINS * len(sizes)).reshape(-1, BINS)

        list(ops.thread_map(describe, ops.slices(len(self.ranks), _CACHED_CELLS // 4 // self.ranks.shape[1])))
        return Moments(largest, at_top, moments)

    def hits(
        self, weights: Ints, limits: Ints, draws: int, key: int, advance: Callable[[float], None]
    ) -> Ints:
        from scipy.sparse import csr_array

        genes, size, counters = self.ranks.shape[1], len(weights), -(-len(weights) // 8)
        generator, hits = np.random.Philox(key=key), np.zeros(limits.shape, np.int64)
        for run in ops.slices(draws, _PICKS_AT_A_TIME // max(size, _SETS_AT_A_TIME)):
            count = run.stop - run.start
            words = generator.random_raw(4 * counters * count).astype("<u8", copy=False)
            bits = words.view("<u4").reshape(count, -1)[:, :size].astype(np.int64)
            entries = (np.where(bits & 1, -weights, weights).ravel(), (bits * genes >> 32).ravel())
            drawn = csr_array((*entries, size * np.arange(count + 1)), shape=(count, genes))

            def add_hits(sets: slice, drawn: Any = drawn) -> None:
                sizes = np.abs(drawn @ self.ranks[sets].T.astype(np.int64, order="C"))
                hits[:, sets] += [np.count_nonzero(sizes >= limit, axis=0) for limit in limits[:, sets]]

            list(ops.thread_map(add_hits, ops.slices(len(self.ranks), _SETS_AT_A_TIME)))
            advance(count / draws)
        return hits


class NumpyBackend:
    def __init__(self, genes: int) -> None:
        self._genes = genes
        self.block = max(1, BLOCK_CELLS // genes)
        self.batch = min(BATCH_SETS, max(1, BATCH_CELLS // genes))

    def host_array(self, shape: tuple[int, int], dtype: type) -> NDArray[Any]:
        return np.empty(shape, dtype)

    def pack(self, queries: Sequence[Query]) -> tuple[Ints, NDArray[np.intp], Ints]:
        starts = np.cumsum([0, *map(len, queries[:-1])])
        return starts, np.concatenate([q.rows for q in queries]), np.concatenate([q.weights for q in queries])

    def rank(self, block: NDArray[Any]) -> NumpyRanks:
        ranks = np.empty(block.shape, np.int32)

        def rank(row: int) -> None:
            sizes = np.abs(block[row])
            order = _rising(sizes)
            rising = sizes[order]
            edges = np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1], [True]]))
            ranks[row, order] = np.repeat(edges[:-1] + edges[1:] + 1, np.diff(edges))
            ranks[row] *= np.sign(block[row]).astype(np.int32)

        list(ops.thread_map(rank, range(len(block))))
        return NumpyRanks(ranks)

    def take_ranks(self, ranks: NDArray[np.int32]) -> NumpyRanks:
        return NumpyRanks(ranks)

    def new_sums(self, sets: int) -> NumpySums:
        return NumpySums(np.zeros((sets, self._genes), np.int32))

    def walker(
        self, lists: Sequence[NDArray[np.intp]], walk: Walk, extremes: int
    ) -> Callable[[NDArray[Any]], Walked]:
        def of_block(block: NDArray[Any]) -> Walked:
            pairs = np.empty((len(lists), len(block), 2), np.int64)

            def of_rows(rows: slice) -> None:
                order = _rising(-block[rows])
                places = np.empty(order.shape, np.int32)
                np.put_along_axis(places, order, np.arange(self._genes), axis=1)
                falling = np.take_along_axis(block[rows], order, axis=1)
                for number, members in enumerate(lists):
                    met = np.sort(places.take(members, axis=1))
                    values = np.take_along_axis(falling, met, axis=1)
                    pairs[number, rows].T[:] = _walked(values, met, self._genes, walk, extremes)

            def terms(most: int) -> NumpyRanks:
                rows = ops.thread_map(lambda profile: _terms(profile, walk, extremes, most), block)
                return NumpyRanks(np.array(list(rows), np.int32))

            list(ops.thread_map(of_rows, ops.slices(len(block), 8 * _CACHED_CELLS // self._genes)))
            return Walked(pairs, terms)

        return of_block


def _rising(values: NDArray[Any]) -> NDArray[np.intp]:
    """A stable argsort. For float32, sorting the bits with their positions is several times quicker."""
    if values.dtype != np.float32:
        return np.argsort(values, kind="stable")
    bits = values.view(np.int32).astype(np.int64)
    keys = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) << 32 | np.arange(values.shape[-1])
    return np.sort(keys) & 0xFFFFFFFF


def _terms(profile: NDArray[Any], walk: Walk, extremes: int, most: int) -> Ints:
    """Give each gene of one profile its term, as the kernel ``walk_terms`` does."""
    genes, weights = len(profile), np.full(len(profile), most)
    heights = ops.centred_ranks(profile[None].astype(np.float64))[0].astype(np.int64)
    if walk in (Walk.WEIGHTED_ES, Walk.XSUM):
        top = max(np.abs(profile).max(), np.finfo(profile.dtype).tiny)
        sizes = np.ldexp(np.abs(profile).astype(np.float64), 32 - np.frexp(top)[1]).astype(np.int64)
        cap = HEAVIEST * (int(sizes.sum()) // genes) + 1
        weights = np.minimum(sizes, cap) * ((most << 40) // cap) >> 40
    if walk == Walk.XSUM:
        return np.where(np.abs(heights) + 2 * extremes < genes, 0, np.where(profile < 0, -weights, weights))
    return np.asarray(np.sign(heights) * (weights * np.abs(heights) * (2**32 // genes) >> 32))


def _walked(
    values: NDArray[Any], met: NDArray[Any], genes: int, walk: Walk, extremes: int
) -> tuple[Ints, Ints]:
    """``met`` are a list's places in each sorted profile, rising, and ``values`` what is there."""
    size, weights = met.shape[1], np.ones(met.shape, np.int64)
    if walk in (Walk.WEIGHTED_ES, Walk.XSUM):
        top = np.maximum(np.abs(values).max(axis=1), np.finfo(values.dtype).tiny)
        powers = np.frexp(top)[1] - 62 + size.bit_length() + (walk != Walk.XSUM) * genes.bit_length()
        weights = np.ldexp(values.astype(np.float64), -powers[:, None]).astype(np.int64)
        if walk == Walk.XSUM:
            return np.where((met < extremes) | (met >= genes - extremes), weights, 0).sum(axis=1), powers
        weights = np.abs(weights)
    sums, others = np.cumsum(weights, axis=1), genes if walk == Walk.KS else max(genes - size, 1)
    after = sums * others - (met + 1 if walk == Walk.KS else met - np.arange(size)) * sums[:, -1:]
    before = after - weights * others
    high, low = after.max(axis=1), before.min(axis=1)
    first = (after.argmax(axis=1) < before.argmin(axis=1)) & (walk != Walk.KS)
    peaks = np.where((high > -low) | ((high == -low) & first), high, low)
    return peaks * values.any(axis=1), sums[:, -1] * others
