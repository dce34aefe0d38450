"""The twin of the kernels, in NumPy. ``backend.py`` describes each method."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_connect import backend
from clnet_connect.backend import BINS, POWERS, Advance, Array, Indices, Ints, Moments, Walk
from clnet_connect.query import Query

_WALK_CELLS = 1 << 21
_SETS_AT_A_TIME = 64
_PICKS_AT_A_TIME = 1 << 21
_HEAVIEST = 16  # the most that a gene weighs in a walk's terms, in means of its profile


class _LoadedQueries(NamedTuple):
    starts: Ints
    rows: Indices
    weights: Ints


class NumpyTerms:
    """``backend.Terms`` in an array."""

    def __init__(self, terms: NDArray[np.int32]) -> None:
        self.terms = terms

    def strengths(self, queries: _LoadedQueries) -> Ints:
        def of_rows(rows: slice) -> Ints:
            products = self.terms[rows].take(queries.rows, axis=1) * queries.weights
            return np.add.reduceat(products, queries.starts, axis=1)

        blocks = ops.row_blocks(len(self.terms), len(queries.rows))
        return np.concatenate(list(ops.thread_map(of_rows, blocks))).T

    def power_sums(self) -> Ints:
        def of_rows(rows: slice) -> Ints:
            terms = self.terms[rows].astype(np.int64)
            shifts = 31 - np.frexp(np.maximum(np.abs(terms).max(axis=1), 1))[1]
            x = terms << shifts[:, None]
            square = x * x >> 31
            sums = (each.sum(axis=1) for each in (x, square, square * x >> 31, square * square >> 31))
            return np.column_stack([shifts, *sums])

        return np.concatenate(list(ops.thread_map(of_rows, ops.row_blocks(*self.terms.shape))))


class NumpySums(NumpyTerms):
    """``backend.SetSums`` in an array."""

    def add(self, terms: NumpyTerms, set_of: Indices) -> None:
        for profile, row in zip(terms.terms, set_of.tolist(), strict=True):
            self.terms[row] += profile

    def read(self) -> NDArray[np.int32]:
        return self.terms

    @cached_property
    def moments(self) -> Moments:
        largest, at_top = np.empty((2, len(self.terms)), np.int64)
        sums = np.empty((len(self.terms), BINS, POWERS), np.int64)

        def fill(rows: slice) -> None:
            sizes = np.abs(self.terms[rows]).astype(np.uint64)
            largest[rows] = top = sizes.max(axis=1)
            at_top[rows] = np.count_nonzero(sizes == top[:, None], axis=1)
            scaled = sizes * ((2**backend.SCALED_BITS - 1) // np.maximum(top, 1))[:, None]
            bins = ((scaled >> 32).astype(np.intp) + BINS * np.arange(len(sizes))[:, None]).ravel()
            fraction = (scaled & 0xFFFFFFFF).ravel()
            square = fraction * fraction >> 32
            for power, terms in enumerate([None, fraction, square, square * fraction >> 32]):
                sums[rows, :, power] = np.bincount(bins, terms, BINS * len(sizes)).reshape(-1, BINS)

        ops.for_each(fill, ops.row_blocks(*self.terms.shape))
        return Moments(largest, at_top, sums)

    def count_hits(self, weights: Ints, limits: Ints, draws: int, key: int, advance: Advance) -> Ints:
        with ops.importing():
            from scipy.sparse import csr_array

        genes, length = self.terms.shape[1], len(weights)
        counters = -(-length // 8)  # each of Philox's counters gives 8 words of 32 bits
        generator = np.random.Philox(key=key)
        hits = np.zeros(limits.shape, np.int64)
        for part in ops.slices(draws, _PICKS_AT_A_TIME // max(length, _SETS_AT_A_TIME)):
            count = part.stop - part.start
            words = generator.random_raw(4 * counters * count).astype("<u8", copy=False)
            bits = words.view("<u4").reshape(count, -1)[:, :length].astype(np.int64)
            entries = (np.where(bits & 1, -weights, weights).ravel(), (bits * genes >> 32).ravel())
            drawn = csr_array((*entries, length * np.arange(count + 1)), shape=(count, genes))

            def add_hits(sets: slice, drawn: Any = drawn) -> None:
                sizes = np.abs(drawn @ self.terms[sets].T.astype(np.int64, order="C"))
                hits[:, sets] += [np.count_nonzero(sizes >= limit, axis=0) for limit in limits[:, sets]]

            ops.for_each(add_hits, ops.slices(len(self.terms), _SETS_AT_A_TIME))
            advance(count / draws)
        return hits


class NumpyBackend(backend.Backend):
    """The back end on the host."""

    def __init__(self, genes: int) -> None:
        self._genes = genes
        self.max_profiles = max(1, backend.BLOCK_CELLS // genes)
        self.max_sets = min(backend.BATCH_SETS, max(1, backend.BATCH_CELLS // genes))

    def host_array(self, shape: tuple[int, int], dtype: type) -> Array:
        return np.empty(shape, dtype)

    def load_queries(self, queries: Sequence[Query]) -> _LoadedQueries:
        return _LoadedQueries(
            starts=np.cumsum([0, *map(len, queries[:-1])]),
            rows=np.concatenate([query.rows for query in queries]),
            weights=np.concatenate([query.weights for query in queries]),
        )

    def rank(self, block: Array) -> NumpyTerms:
        return NumpyTerms(ops.signed_ranks(block))

    def load_ranks(self, ranks: NDArray[np.int32]) -> NumpyTerms:
        return NumpyTerms(ranks)

    def new_sums(self, sets: int) -> NumpySums:
        return NumpySums(np.zeros((sets, self._genes), np.int32))

    def walker(self, lists: Sequence[Indices], walk: Walk, extremes: int) -> backend.Walker:
        def walk_block(block: Array) -> backend.WalkResult:
            pairs = np.empty((len(lists), len(block), 2), np.int64)

            def fill(rows: slice) -> None:
                order = ops.stable_order(-block[rows])
                position_of = np.empty(order.shape, np.int32)
                np.put_along_axis(position_of, order, np.arange(self._genes), axis=1)
                falling = np.take_along_axis(block[rows], order, axis=1)
                for number, members in enumerate(lists):
                    positions = np.sort(position_of.take(members, axis=1))
                    values = np.take_along_axis(falling, positions, axis=1)
                    pairs[number, rows].T[:] = _walk_list(values, positions, self._genes, walk, extremes)

            def terms(largest: int) -> NumpyTerms:
                rows = ops.thread_map(lambda profile: _walk_terms(profile, walk, extremes, largest), block)
                return NumpyTerms(np.array(list(rows), np.int32))

            ops.for_each(fill, ops.slices(len(block), _WALK_CELLS // self._genes))
            return backend.WalkResult(pairs, terms)

        return walk_block


def _walk_terms(profile: Array, walk: Walk, extremes: int, largest: int) -> Ints:
    """Give each gene of one profile its term, as the kernel ``walk_terms`` does."""
    genes = len(profile)
    weights = np.full(genes, largest)
    heights = ops.centred_ranks(profile[None].astype(np.float64))[0].astype(np.int64)
    if walk in (Walk.WEIGHTED_ES, Walk.XSUM):
        top = max(np.abs(profile).max(), np.finfo(profile.dtype).tiny)
        sizes = np.ldexp(np.abs(profile).astype(np.float64), 32 - np.frexp(top)[1]).astype(np.int64)
        cap = _HEAVIEST * (int(sizes.sum()) // genes) + 1
        weights = np.minimum(sizes, cap) * ((largest << 40) // cap) >> 40
    if walk == Walk.XSUM:
        return np.where(np.abs(heights) + 2 * extremes < genes, 0, np.where(profile < 0, -weights, weights))
    return np.asarray(np.sign(heights) * (weights * np.abs(heights) * (2**32 // genes) >> 32))


def _walk_list(values: Array, positions: Array, genes: int, walk: Walk, extremes: int) -> tuple[Ints, Ints]:
    """Find one list's pairs, from its rising ``positions`` in each sorted profile and its values there."""
    length = positions.shape[1]
    weights = np.ones(positions.shape, np.int64)
    if walk in (Walk.WEIGHTED_ES, Walk.XSUM):  # in fixed point, with as many bits as the sums leave
        top = np.maximum(np.abs(values).max(axis=1), np.finfo(values.dtype).tiny)
        headroom = length.bit_length() + (0 if walk == Walk.XSUM else genes.bit_length())
        powers = np.frexp(top)[1] - 62 + headroom
        weights = np.ldexp(values.astype(np.float64), -powers[:, None]).astype(np.int64)
        if walk == Walk.XSUM:
            is_extreme = (positions < extremes) | (positions >= genes - extremes)
            return np.where(is_extreme, weights, 0).sum(axis=1), powers
        weights = np.abs(weights)
    sums = np.cumsum(weights, axis=1)
    others = genes if walk == Walk.KS else max(genes - length, 1)
    misses = positions + 1 if walk == Walk.KS else positions - np.arange(length)
    after = sums * others - misses * sums[:, -1:]  # the running sum, just after each of the list's genes
    before = after - weights * others
    high, low = after.max(axis=1), before.min(axis=1)
    high_is_first = (after.argmax(axis=1) < before.argmin(axis=1)) & (walk != Walk.KS)
    peaks = np.where((high > -low) | ((high == -low) & high_is_first), high, low)
    return np.where(values.any(axis=1), peaks, 0), sums[:, -1] * others
