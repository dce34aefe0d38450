"""The OpenCL back end. Between resamples only the draw goes to the device, and only histograms come back.

A bootstrap also returns the MIs of its null, for the host to fit. Votes add up on the device until a chunk of
resamples ends. Each gene is sorted once, and a resample's ranks are a running count along that order
(ranks.cl). For DPI (dpi.cl) edges are bits, and a regulator's strongest neighbours are tried on 32 edges at
once. An edge that is left walks on through the neighbours, and stops at the first that is joined more
strongly to both its genes.
"""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_aracne.backend import MAX_BINS, MOMENT_SHIFT, TOLERANCE_BITS, Name, Progress, estimator_for
from clnet_aracne.counting import counter_for, kind_of

if TYPE_CHECKING:
    from clnet import Buffer, Engine

_FILES: tuple[str, ...] = "clnet_kernels", "edges.cl", "dpi.cl", "clr.cl"
_GPU_APART = 32  # see marks.cl
# The choices that ``clnet tune`` tries for the macros of dpi.cl, the default first.
_CHOICES: dict[str, dict[str, tuple[int, ...]]] = {
    "cpu": {"LEADING": (8, 4, 16), "STRIDE": (4, 1, 8), "BLOCK": (8, 4, 32)},
    "gpu": {"LEADING": (8, 4, 16), "STRIDE": (8, 4, 16), "BLOCK": (32, 128)},
}
_TASKS_PER_UNIT = 8  # of a histogram, whose tasks each pay for all the bins


class _Tile:
    """The buffers for every regulator with one block of genes, which are all regulators or all targets."""

    def __init__(self, engine: "Engine", regulators: int, first: int, width: int, apart: int) -> None:
        self.engine, self.first, self.width = engine, first, width
        self.columns = slice(first, first + width)
        self.of_regulators = first < regulators
        self.mi = engine.empty((regulators, width), np.int32)
        # A bit for each pair: whether its MI reaches the threshold, and whether it also survives DPI.
        self.passing = engine.empty((regulators, _marks(width, apart)), np.uint32)
        self.kept = engine.empty(self.passing.shape, np.uint32)

    @cached_property
    def votes(self) -> "Buffer":
        return self.engine.zeros(self.mi.shape, np.uint16)

    @cached_property
    def scores(self) -> "Buffer":
        return self.engine.zeros(self.mi.shape, np.int64)


class OpenCLBackend:
    """A ``Backend`` on an OpenCL device. ``order`` has each gene's samples by rising value."""

    def __init__(
        self, engine: "Engine", order: NDArray[np.uint32], regulators: int, estimator: ops.Estimator.Name
    ) -> None:
        self.regulators, self.genes = regulators, len(order)
        self._engine, self._estimator_name = engine, estimator
        self.bins = min(MAX_BINS, engine.device.local_memory // 8)  # four bytes each, in half of it
        self._counter = counter_for(engine, order.shape[1])
        # The largest launches: DPI on two tiles of MI, marks and lists; ranking on an order and its codes.
        width = min(
            engine.tile_length(4 * regulators, 4 * regulators, regulators, 8 * regulators),
            engine.tile_length(*self._counter.gene_bytes),
        )
        # In a narrow tile, marks whose values lie apart would take more room than the MI.
        self._apart = _GPU_APART if kind_of(engine) == "gpu" and width >= 32 * _GPU_APART else 1
        self._sizes = engine.choose(*_FILES, **_CHOICES[kind_of(engine)])
        formats = {"TOLERANCE_BITS": TOLERANCE_BITS, "MOMENT_SHIFT": MOMENT_SHIFT}
        self._kernels = engine.build(*_FILES, **self._sizes, APART=self._apart, BINS=self.bins, **formats)
        self._tiles = [
            _Tile(engine, regulators, first, min(width, stop - first), self._apart)
            for start, stop in ((0, regulators), (regulators, self.genes))
            for first in range(start, stop, width)
        ]
        for tile in self._tiles:
            self._counter.add(order[tile.columns], tile.of_regulators)
        self._neighbours = engine.empty((regulators, max(tile.width for tile in self._tiles), 2), np.int32)
        self._degrees = engine.empty(regulators, np.uint32)
        self._counts = engine.empty(self.bins + 1, np.uint32)

    def rank(self, copies: NDArray[np.intp]) -> None:
        self._counter.rank(copies, estimator_for(int(copies.sum()), self._estimator_name))

    def estimate(self, progress: Progress | None = None) -> None:
        of_regulators = [tile for tile in self._tiles if tile.of_regulators]
        for column, tile in enumerate(self._tiles):
            for row, rows in enumerate(of_regulators[: column + 1]):
                # The MI of two blocks of regulators is computed once, and copied into the other's tile.
                mirrored = tile.of_regulators and rows is not tile
                share = (2 if mirrored else 1) * rows.width * tile.width / (self.regulators * self.genes)
                advance = progress and partial(_scaled, progress, share)
                self._counter.fill(row, column, tile.mi, rows.first, advance)
                if mirrored:
                    mirror = self._kernels["mirror_pairs"]
                    mirror(tile.width, tile.mi, rows.first, tile.width, rows.mi, tile.first, rows.width)

    def histogram(self, low: int, shift: int) -> NDArray[np.int64]:
        counts = np.zeros(self.bins + 1, np.int64)
        # The device counts in 32 bits, so the host adds up after as many tiles as those can hold.
        for group in ops.slices(len(self._tiles), (2**32 - 1) // max(tile.mi.size for tile in self._tiles)):
            self._counts.fill(0)
            for tile in self._tiles[group]:
                marks = _marks(tile.mi.size, self._apart)
                span = math.ceil(marks / (1024 * _TASKS_PER_UNIT * self._engine.device.compute_units)) * 1024
                arguments = tile.mi, tile.mi.size, low, shift, self._counts, span
                self._kernels["histogram"].enqueue(math.ceil(marks / span), *arguments)
            counts += self._counts.read()
        return counts

    def vote(self, threshold: int, dpi_factor: int | None) -> None:
        for tile in self._tiles:
            arguments = tile.mi, tile.width, threshold, tile.passing, tile.kept
            self._kernels["select_edges"].enqueue(self.regulators, *arguments)
        if dpi_factor is not None:
            for witnesses in self._tiles:
                self._prune_by(witnesses, dpi_factor)
        for tile in self._tiles:
            self._kernels["add_votes"](self.regulators, tile.kept, tile.width, tile.votes)

    def _prune_by(self, witnesses: _Tile, factor: int) -> None:
        """Remove from every tile the edges that a gene of this tile shows to be indirect."""
        self._kernels["list_neighbours"].enqueue(
            self.regulators, witnesses.mi, witnesses.passing, witnesses.width, self._neighbours, self._degrees
        )
        prune = self._kernels["prune"]
        block = self._sizes["BLOCK"]
        span = max(prune.work_group_size, 128)
        for tile in self._tiles:
            # The MI of a witness with an edge's other end lies in the row of whichever is a regulator.
            if witnesses.of_regulators:
                far, far_start = tile.mi, witnesses.first * tile.width
                column_step, witness_step = 1, tile.width
            elif tile.of_regulators:
                far, far_start = witnesses.mi, tile.first * witnesses.width
                column_step, witness_step = witnesses.width, 1
            else:
                continue
            marks = self.regulators * math.ceil(tile.kept.shape[1] / block) * block
            edges = tile.mi, tile.kept, self.regulators, tile.width
            neighbours = self._neighbours, self._degrees, witnesses.width
            far_mi = far, far_start, column_step, witness_step
            prune.enqueue(math.ceil(marks / span), *edges, *neighbours, *far_mi, factor, span)

    def clear(self) -> None:
        for tile in self._tiles:
            for name in ("votes", "scores"):
                vars(tile).pop(name, None)  # each is made again when it is next used

    def moments(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        by_row = np.zeros((self.regulators, 2), np.uint64)
        by_column = []
        for tile in self._tiles:
            by_row += self._line_moments(tile, self.regulators, tile.width, tile.width, 1)
            by_column.append(self._line_moments(tile, tile.width, 1, self.regulators, tile.width))
        return by_row, np.concatenate(by_column)

    def _line_moments(
        self, tile: _Tile, lines: int, line_step: int, length: int, step: int
    ) -> NDArray[np.uint64]:
        """Sum rows or columns, which start ``line_step`` apart and have ``length`` values ``step`` apart."""
        kernel = self._kernels["line_moments"]
        moments = self._engine.empty((lines, 2), np.uint64)
        span = max(kernel.work_group_size, 16)
        kernel(math.ceil(lines / span), tile.mi, lines, line_step, length, step, moments, span)
        return moments.read()

    def add_scores(self, by_row: NDArray[np.float32], by_column: NDArray[np.float32]) -> None:
        rows = self._engine.upload(by_row)
        for tile in self._tiles:
            columns = self._engine.upload(by_column[tile.columns])
            self._kernels["add_scores"](self.regulators, tile.mi, tile.width, rows, columns, tile.scores)

    def tiles(self, name: Name) -> Iterator[tuple[slice, NDArray[Any]]]:
        for tile in self._tiles:
            yield tile.columns, getattr(tile, name).read()


def _marks(values: int, apart: int) -> int:
    """Return how many 32-bit words hold a bit for each value, as ``MARKS`` in marks.cl does."""
    return math.ceil(values / (32 * apart)) * apart


def _scaled(progress: Progress, share: float, amount: float) -> None:
    progress(share * amount)
