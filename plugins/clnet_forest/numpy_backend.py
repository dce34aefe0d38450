"""The NumPy back end. It grows many trees together, a level at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clnet import ops
from clnet_forest.backend import COUNT_BITS, MAX_CANDIDATES, Forest, Layout, Progress, Targets, reciprocals

_CELLS = 1 << 21  # samples times candidates, in the roots of the trees that grow together
_MOST_ENTRIES = 1 << 17
_REFILLS = 16  # a thread's batch has this many times the trees that grow together
_COUNT_MASK = (1 << COUNT_BITS) - 1
_CANDIDATE_MASK = np.uint32(MAX_CANDIDATES - 1)


class _Level(NamedTuple):
    """The nodes to be split, and their ``entries`` end to end. trees.cl describes entries and tallies."""

    targets: NDArray[np.intp]
    keys: NDArray[np.uint32]
    tallies: NDArray[np.int32]
    entries: NDArray[np.int32]


class NumpyBackend:
    """The twin of ``OpenCLBackend``."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._reciprocals = reciprocals(forest.tree_samples)
        self._together = max(1, min(_CELLS // forest.candidates, _MOST_ENTRIES) // forest.tree_samples)

    def importances(self, targets: Targets, progress: Progress) -> NDArray[np.int64]:
        forest, count = self._forest, len(targets.keys)
        batches = (
            (layout, batch)
            for layout in range(len(forest.layouts))
            for batch in ops.slices(count * len(forest.trees_on(layout)), _REFILLS * self._together)
        )
        found = np.zeros(count * forest.regulators, np.int64)

        def grow(batch: tuple[int, slice]) -> tuple[int, NDArray[np.intp], NDArray[np.int64]]:
            return batch[1].stop - batch[1].start, *self._grow(targets, *batch)

        for trees, pairs, removed in ops.thread_map(grow, batches):
            np.add.at(found, pairs, removed)
            progress(trees / (count * forest.trees))
        return found.reshape(count, forest.regulators)

    def _grow(
        self, targets: Targets, number: int, batch: slice
    ) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Grow a batch of a layout's trees, which are numbered target by target.

        Return each split's index in the flattened importances, and the sum of squares that it removes. New
        trees start as others end, since threads gain nothing on small arrays.
        """
        layout, trees = self._forest.layouts[number], np.array(self._forest.trees_on(number), np.uint32)
        levels: list[_Level] = []
        pairs, removed, started = [], [], batch.start
        while started < batch.stop or any(len(level.keys) for level in levels):
            room = self._together - sum(len(level.entries) for level in levels) // len(layout.samples)
            if new := min(room, batch.stop - started):
                levels.append(_roots(targets, layout.samples, trees, slice(started, started + new)))
                started += new
            level = _Level(*map(np.concatenate, zip(*levels, strict=True)))
            regulators, gains, levels = self._split(level, layout, targets.own)
            pairs.append(level.targets * self._forest.regulators + regulators)
            removed.append((gains * self._reciprocals.take(level.tallies & _COUNT_MASK)).astype(np.int64))
        return np.concatenate(pairs), np.concatenate(removed)

    def _split(
        self, level: _Level, layout: Layout, own: NDArray[np.int32]
    ) -> tuple[NDArray[np.int32], NDArray[np.float32], list[_Level]]:
        """Split each node. Return its regulator and its gain, and the left and the right children."""
        forest, (codes, columns, _) = self._forest, layout
        counts = level.tallies & _COUNT_MASK
        nodes, starts = np.arange(len(counts)), np.cumsum(counts) - counts
        node = nodes.repeat(counts)  # of each entry
        drawn = level.keys.astype(np.int64) * forest.regulators
        window, pivots = drawn >> 32, starts + ((drawn & 0xFFFFFFFF) * counts >> 32)
        cells = (level.entries & _COUNT_MASK).astype(np.intp) * codes.shape[1] + window.take(node)
        compared = _windows(codes, cells, forest.candidates)
        is_left = compared <= compared.take(pivots, axis=0).take(node, axis=0)
        left = _tally(is_left, level.entries, starts)

        bids = self._bids(left, level.tallies[:, None])
        bids *= _windows(columns, window, forest.candidates) != own.take(level.targets)[:, None]
        chosen = bids.argmax(axis=1)
        gains = bids[nodes, chosen].view(np.float32)
        goes_left = is_left.take(np.arange(0, is_left.size, forest.candidates) + chosen.take(node))

        children = []
        on_left = left[nodes, chosen]
        for side, (tallies, is_in) in enumerate(
            [(on_left, goes_left), (level.tallies - on_left, ~goes_left)]
        ):
            kept = (gains > 0) & (tallies & _COUNT_MASK >= forest.least_split)
            keys = _branch(level.keys[kept], np.array([side], np.uint32))
            entries = level.entries.compress(is_in & kept.take(node))
            children.append(_Level(level.targets[kept], keys, tallies[kept], entries))
        return columns.take(window + chosen), gains, children

    def _bids(self, left: NDArray[np.int32], whole: NDArray[np.int32]) -> NDArray[np.uint32]:
        """Return the leading bits of each split's gain, as ``bid_for`` does in trees.cl."""
        on_left, count = left & _COUNT_MASK, whole & _COUNT_MASK
        contrast = ((left >> COUNT_BITS) * count - (whole >> COUNT_BITS) * on_left).astype(np.float32)
        weight = self._reciprocals.take(on_left) * self._reciprocals.take(count - on_left)
        return np.asarray((contrast * contrast * weight).view(np.uint32) & ~_CANDIDATE_MASK)


def _roots(targets: Targets, samples: NDArray[np.int32], trees: NDArray[np.uint32], batch: slice) -> _Level:
    target, tree = np.divmod(np.arange(batch.start, batch.stop), len(trees))
    values = (
        targets.values[target[0] : target[-1] + 1, samples].astype(np.int32)[target - target[0]] << COUNT_BITS
    )
    tallies = values.sum(axis=1, dtype=np.int32) + len(samples)
    entries = values + np.arange(len(samples), dtype=np.int32)
    return _Level(target, _branch(targets.keys[target], trees[tree]), tallies, entries.ravel())


def _tally(
    is_left: NDArray[np.bool_], entries: NDArray[np.int32], starts: NDArray[np.intp]
) -> NDArray[np.int32]:
    """Return, for each node and candidate, the tally of the entries that go left."""
    with ops.importing():
        from scipy.sparse import csr_array  # as a sparse product, this is several times quicker than reduceat

    bounds = np.append(starts, len(entries)).astype(np.int32)
    in_node = csr_array((entries & ~_COUNT_MASK | 1, np.arange(len(entries), dtype=np.int32), bounds))
    return np.asarray(in_node @ is_left.astype(np.int32))


def _windows(array: NDArray[Any], starts: NDArray[np.intp], length: int) -> NDArray[Any]:
    """Return the run of elements at each of the flattened array's ``starts``. Each is copied as one item."""
    runs = sliding_window_view(array.ravel(), length).view(f"V{length * array.itemsize}")[:, 0]
    return runs[starts].view(array.dtype).reshape(-1, length)


def _branch(keys: NDArray[np.uint32], numbers: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Return the keys of these targets' trees, or of these nodes' children."""
    keys = keys + (numbers + np.uint32(1)) * np.uint32(0x9E3779B9)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        keys = (keys ^ keys >> np.uint32(shift)) * np.uint32(factor)
    return keys ^ keys >> np.uint32(16)
