"""The least-squares sweep on the matrix units. ``nmf_halves.cl`` explains the terms.

The sums are within about 1e-6 of float64's, whatever the size of the values. Only a number far below the
largest of its gene, sample or factor has fewer digits, and its error stays below 2e-8 of that largest.

V needs no low halves, and its products take two thirds of the time, if each gene's values are whole multiples
of its least, up to 2,048. Counts of cells usually are, also when scaled as in ``programs``. One gene that is
not costs all that gain.
"""

from typing import NamedTuple

import numpy as np

from clnet import Buffer, Kernel
from clnet_nmf.arrays import Array
from clnet_nmf.opencl_blocks import Block, Blocks
from clnet_nmf.opencl_layout import WARP, Layout, ceil_div, panel_of, round_up
from clnet_nmf.opencl_sweeps import Arguments

_STRIPS, _OCTETS, _STEPS, _WARPS = 4, 4, 4, 4
_TILE, _BAND, _ROUND = 16 * _STRIPS, 8 * _OCTETS, 16 * _STEPS
_SQUARES, _SLICES = 16, 16  # of a task of nmf_gram
_LONGEST_CHUNK, _SHORTEST_CHUNK = 4096, 256
_TASKS_PER_UNIT = 2
_WIDEST_UNITS = 2.0**13  # the factor is multiplied by them, and still has float's accuracy beside its largest


class _View(NamedTuple):
    """One view of a block of V, over its own items' and its depths' scales. Counts have no ``low`` halves."""

    high: Buffer
    low: Buffer | None
    own_scales: Buffer
    depth_scales: Buffer


class HalvedMatrix:
    """V as halves, made from dense ``blocks`` that stay on the device. All batches and ranks share it."""

    def __init__(self, layout: Layout, blocks: Blocks) -> None:
        self._layout, self._kernels = layout, MatrixProducts.kernels(layout)
        self.views: dict[tuple[int, bool], _View] = {}  # by a block's first item, and whether it is the inner
        for block in blocks:
            self._add_block(block, blocks.short, blocks.along_genes)
        self.nbytes = sum(each.nbytes for view in self.views.values() for each in view if each)

    @staticmethod
    def most_bytes(lengths: list[int], short: int) -> int:
        """Return what blocks of these lengths take if they need low halves."""
        side = max(_TILE, _ROUND)
        padded = [round_up(length, side) for length in lengths]
        return sum(8 * (length + 1) * (round_up(short, side) + 1) for length in padded)

    def _add_block(self, block: Block, short: int, along_genes: bool) -> None:
        """Split both views. The one whose own items are genes is the inner if V is cut along those."""
        genes, samples = (block.count, short) if along_genes else (short, block.count)
        largest, units = self._extent(block, along_genes, genes, samples)
        units = np.where(largest > 0, units, units.min())
        if units.max() / _WIDEST_UNITS <= units.min() > 0:
            ones = np.ones(samples)
            self._split(block, along_genes, units, ones, with_low=False)
            self._split(block, not along_genes, ones, units, with_low=False)
        else:
            of_samples, _ = self._extent(block, not along_genes, samples, genes)
            self._split(block, along_genes, _scales_for(largest), np.ones(samples), with_low=True)
            self._split(block, not along_genes, _scales_for(of_samples), np.ones(genes), with_low=True)

    def _extent(self, block: Block, inner: bool, items: int, depth: int) -> tuple[Array, Array]:
        """Return each own item's largest cell, and its unit or 0."""
        largest, units = (self._layout.engine.empty(items, np.float32) for _ in range(2))
        tasks = ceil_div(items, panel_of(self._layout.engine))
        self._kernels["nmf_find_units"].enqueue(tasks, *block.view(inner), largest, units, items, depth)
        return largest.read(), units.read()

    def _split(self, block: Block, inner: bool, own: Array, deep: Array, with_low: bool) -> None:
        engine, items, depth = self._layout.engine, len(own), len(deep)
        own_scales = engine.upload(np.resize(own, self._layout.pitch(items)).astype(np.float32))
        depth_scales = engine.upload(deep.astype(np.float32))
        tasks = ceil_div(items, _TILE) * ceil_div(depth, _ROUND)
        high = engine.empty((tasks, _STEPS, _STRIPS, WARP, 4), np.uint32)
        low = engine.empty(high.shape, np.uint32) if with_low else None
        buffers = *block.view(inner), own_scales, depth_scales, high, low or high
        self._kernels["nmf_split_matrix"].enqueue(tasks, *buffers, int(with_low), items, depth)
        self.views[block.first, inner] = _View(high, low, own_scales, depth_scales)


class MatrixProducts:
    """A ``Sweep`` for so many ``runs``, whose depth is at most ``deepest``."""

    def __init__(self, layout: Layout, runs: int, deepest: int, matrix: HalvedMatrix) -> None:
        self._layout, self._runs, self._matrix = layout, runs, matrix
        kinds = {view.low is not None for view in matrix.views.values()}
        self._kernels = {with_low: self.kernels(layout, with_low) for with_low in kinds}
        quads = layout.stride // 4
        self._squares = quads * (quads + 1) // 2
        for kernels in self._kernels.values():
            kernels["nmf_gram"].prefer(round_up(_SLICES * min(self._squares, _SQUARES), WARP))
        rounds, columns = ceil_div(deepest, _ROUND), round_up(runs * layout.k, _BAND)
        self._operands = layout.engine.empty((rounds, _ROUND, columns), np.uint32)
        self._scales = layout.engine.empty((rounds, columns), np.float32)

    @staticmethod
    def kernels(layout: Layout, with_low: bool = False) -> dict[str, Kernel]:
        """Build the kernels for this rank, or return none if the device cannot run them."""
        sizes = {"STRIPS": _STRIPS, "OCTETS": _OCTETS, "STEPS": _STEPS, "WARPS": _WARPS}
        sizes |= {"WITH_LOW": with_low}
        return layout.matrix_kernels("nmf_mma_products.cl", "nmf_mma_products", _WARPS, sizes)

    @staticmethod
    def run_bytes(layout: Layout, deepest: int) -> int:
        """Return what a run's fixed factor takes at most once it is split, with its scales."""
        return ceil_div(deepest, _ROUND) * (_ROUND + 1) * round_up(layout.k, _BAND) * 4

    def chunks(self, items: int, depth: int) -> int:
        wanted = _TASKS_PER_UNIT * self._layout.engine.device.compute_units // self._tasks(items, self._runs)
        return max(min(wanted, depth // _SHORTEST_CHUNK), ceil_div(depth, _LONGEST_CHUNK))

    def enqueue(self, block: Block, inner: bool, arguments: Arguments) -> None:
        layout, view = self._layout, self._matrix.views[block.first, inner]
        kernels = self._kernels[view.low is not None]
        runs, chunks, depth = arguments.runs, arguments.chunks, arguments.depth
        kernels["nmf_gram"].enqueue(ceil_div(self._squares, _SQUARES) * runs * chunks, *arguments)

        tasks = ceil_div(runs * layout.k, _BAND) * ceil_div(depth, _ROUND)
        split = self._operands, self._scales
        rows = arguments.active, runs, depth, arguments.fixed_items, arguments.first_fixed
        kernels["nmf_split_columns"].enqueue(tasks, arguments.fixed, view.depth_scales, *split, *rows)

        matrix = view.high, view.low or view.high, view.own_scales
        kernels["nmf_mma_products"].enqueue(
            self._tasks(arguments.items, runs) * chunks, *matrix, *split, *arguments
        )

    def _tasks(self, items: int, runs: int) -> int:
        """Return the product's tasks for one chunk."""
        return ceil_div(items, _WARPS * _TILE) * ceil_div(runs * self._layout.k, _BAND)


def _scales_for(largest: Array) -> Array:
    """Return the powers of two over which these numbers lie between 2^14 and 2^15."""
    _, exponents = np.frexp(largest)
    return np.asarray(np.maximum(np.ldexp(1.0, exponents - 15), np.finfo(np.float32).tiny))
