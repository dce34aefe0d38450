"""The NumPy back end: the twin of ``edges.cl``, ``dpi.cl`` and ``clr.cl``, by blocks that fit a cache.

Its time grows faster than the samples do, and for two nearly identical genes with their square.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_aracne.backend import MAX_BINS, MOMENT_SHIFT, SELF, TOLERANCE_BITS, Name, Progress, estimator_for

BLOCK_ROWS, BLOCK_WORDS = 32, 1 << 17  # of a block of MI: its regulators, and the words of its bit planes
_BLOCK_CELLS = 1 << 18


class NumpyBackend:
    """A ``Backend`` in NumPy. ``order`` has each gene's samples by rising value."""

    bins = MAX_BINS

    def __init__(self, order: NDArray[np.uint32], regulators: int, estimator: ops.Estimator.Name) -> None:
        self.regulators, self.genes = regulators, len(order)
        self._order, self._estimator_name = order, estimator
        self._mi = np.empty((regulators, self.genes), np.int32)
        self._votes = np.zeros(self._mi.shape, np.uint16)

    @cached_property
    def _scores(self) -> NDArray[np.int64]:
        return np.zeros(self._mi.shape, np.int64)

    def rank(self, copies: NDArray[np.intp]) -> None:
        estimator = self._estimator = estimator_for(int(copies.sum()), self._estimator_name)
        self._planes = ops.bit_planes(self._order, copies, estimator.code_of_rank, estimator.levels)

    def estimate(self, progress: Progress | None = None) -> None:
        planes, mi, regulators = self._planes, self._mi, self.regulators
        height = min(regulators, BLOCK_ROWS)
        width = max(height, BLOCK_WORDS // (height * planes.shape[1]))
        blocks = [
            (slice(top, min(top + height, regulators)), slice(left, left + width))
            for top in range(0, regulators, height)
            for left in range(top, self.genes, width)
        ]

        def fill(block: tuple[slice, slice]) -> None:
            x, y = (np.ascontiguousarray(planes[:, :, genes]) for genes in block)
            mi[block] = self._estimator.of_all(x, y, skip_diagonal=block[0].start == block[1].start)

        for _ in ops.thread_map(fill, blocks):
            if progress:
                progress(1 / len(blocks))
        for top in range(height, regulators, height):  # mirror the pairs of two regulators
            rows = slice(top, min(top + height, regulators))
            mi[rows, :top] = mi[:top, rows].T
        np.fill_diagonal(mi[:, :regulators], SELF)

    def histogram(self, low: int, shift: int) -> NDArray[np.int64]:
        counts = np.zeros(self.bins + 1, np.int64)
        for rows in self._row_blocks():
            values = self._mi[rows].ravel()
            bins = (values.compress(values >= low) - low) >> shift
            counts += np.bincount(np.minimum(bins, self.bins), minlength=self.bins + 1)
        return counts

    def vote(self, threshold: int, dpi_factor: int | None) -> None:
        for regulator, row in enumerate(self._mi):
            edges = np.flatnonzero(row >= threshold)
            if dpi_factor is not None:
                edges = self._survivors(row, edges, dpi_factor)
            self._votes[regulator, edges] += 1

    def _survivors(
        self, row: NDArray[np.int32], neighbours: NDArray[np.intp], factor: int
    ) -> NDArray[np.intp]:
        """Return a regulator's edges that have no witness: a gene joined to both ends above the bar."""
        split = np.searchsorted(neighbours, self.regulators)
        regulators, targets = neighbours[:split], neighbours[split:]
        bar = np.zeros(self.genes, np.int64)
        bar[neighbours] = row[neighbours].astype(np.int64) * factor >> TOLERANCE_BITS

        def sift(
            edges: NDArray[np.intp], witnesses: NDArray[np.intp], far: NDArray[np.int32]
        ) -> NDArray[np.intp]:
            # The strongest witnesses settle most edges, so they go first, in batches that grow.
            witnesses = witnesses[np.argsort(-row[witnesses])]
            safe = []
            size = 4
            while len(edges) and len(witnesses):
                batch, witnesses = witnesses[:size], witnesses[size:]
                weaker_side = np.minimum(far[batch[:, None], edges], row[batch, None]).max(axis=0)
                edges = edges[weaker_side <= bar[edges]]
                out_of_reach = bar[edges] >= row[batch[-1]]
                safe.append(edges[out_of_reach])
                edges = edges[~out_of_reach]
                size *= 4
            return np.concatenate([*safe, edges])

        # Any edge may have a regulator as its witness, and one between two regulators a target too.
        edges = sift(neighbours, regulators, self._mi)
        to_regulator = edges < self.regulators
        return np.concatenate([sift(edges[to_regulator], targets, self._mi.T), edges[~to_regulator]])

    def clear(self) -> None:
        self._votes.fill(0)
        vars(self).pop("_scores", None)  # it is made again if a ranking needs it

    def moments(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        by_row, by_column = np.zeros((self.regulators, 2), np.uint64), np.zeros((self.genes, 2), np.uint64)
        for rows in self._row_blocks():
            values = (np.maximum(self._mi[rows], 0) >> MOMENT_SHIFT).astype(np.uint64)
            for index, power in enumerate((values, values * values)):
                by_row[rows, index] = power.sum(axis=1)
                by_column[:, index] += power.sum(axis=0)
        return by_row, by_column

    def add_scores(self, by_row: NDArray[np.float32], by_column: NDArray[np.float32]) -> None:
        for rows in self._row_blocks():
            values = (self._mi[rows] >> MOMENT_SHIFT).astype(np.float32)
            zr, zt = (
                np.maximum((values - mean) * scale, 0).astype(np.int64)
                for mean, scale in (by_row[rows].T[:, :, None], by_column.T)
            )
            self._scores[rows] += np.sqrt(zr * zr + zt * zt).astype(np.int64)

    def tiles(self, name: Name) -> Iterator[tuple[slice, NDArray[Any]]]:
        yield slice(0, self.genes), getattr(self, f"_{name}")

    def _row_blocks(self) -> list[slice]:
        return ops.slices(self.regulators, _BLOCK_CELLS // self.genes)
