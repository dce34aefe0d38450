"""The sweeps over V that any device can run, and what a batch asks of a sweep. ``nmf.cl`` has the terms."""

from typing import NamedTuple, Protocol

import numpy as np

from clnet import Buffer
from clnet_nmf.opencl_blocks import Block
from clnet_nmf.opencl_layout import STEP, Layout, ceil_div

_CPU_SPANS, _GPU_SPANS, _SPANS_IN_FEW_REGISTERS = (6, 12), (24, 16), (12, 24)
_TILE_ROWS = (32, 64)
_TEAMS = 4


class Arguments(NamedTuple):
    """What ``nmf.cl`` calls SWEEP."""

    fixed: Buffer
    own: Buffer
    partials: Buffer
    active: Buffer
    runs: int
    chunks: int
    items: int
    own_items: int
    first_own: int
    depth: int
    fixed_items: int
    first_fixed: int
    theta: np.generic
    rank: int


class Sweep(Protocol):
    """A way to find the partial sums of half an iteration, for one batch."""

    def chunks(self, items: int, depth: int) -> int:
        """Return into how many chunks to cut the depth. It shapes the rounding, so it follows from a rule."""

    def enqueue(self, block: Block, inner: bool, arguments: Arguments) -> None:
        """Start to write a row of partial sums for each active run and chunk."""


class RunByRun:
    """A sweep in which each task serves one run: for sparse V, and for KL."""

    def __init__(self, layout: Layout, runs: int) -> None:
        self._layout, self._runs = layout, runs
        self._kernel = layout.kernels()["nmf_dense_sums" if layout.dense else "nmf_sparse_sums"]

    def chunks(self, items: int, depth: int) -> int:
        return self._layout.chunks(items, depth, self._runs)

    def enqueue(self, block: Block, inner: bool, arguments: Arguments) -> None:
        layout, runs, chunks = self._layout, arguments.runs, arguments.chunks
        tasks = layout.moment_tasks(runs, chunks) + layout.tiles(arguments.items, layout.team) * runs * chunks
        self._kernel.enqueue(tasks, *block.view(inner), *arguments)


class TiledProduct:
    """The least-squares sweep over dense V, as one product for all runs: ``nmf_products.cl``."""

    def __init__(self, layout: Layout, runs: int) -> None:
        self._layout, self._runs = layout, runs
        engine, columns, file = layout.engine, runs * layout.k, ("clnet_kernels", "nmf_products.cl")
        on_cpu = engine.device.kind == "cpu"
        spans = _CPU_SPANS if on_cpu else _SPANS_IN_FEW_REGISTERS if layout.has_few_registers else _GPU_SPANS
        tuned = engine.choose(*file, SPAN=spans, TILE=(0,) if on_cpu else _TILE_ROWS)
        span = min(tuned["SPAN"], columns)
        self._teams = 1 if on_cpu or columns <= (_TEAMS - 1) * span else _TEAMS
        self._columns = self._teams * span
        rows = layout.rows_in_tile(tuned["TILE"] * _TEAMS // self._teams, self._teams * (span + span % 4))
        self._width = layout.width if on_cpu else 16 // layout.dtype.itemsize
        sizes = {"SPAN": span, "TEAMS": self._teams, "TILE": rows, "WIDTH": self._width}
        self._kernel = engine.build(*file, **layout.macros, **sizes, AHEAD=STEP // 2)["nmf_dense_products"]

    def chunks(self, items: int, depth: int) -> int:
        return self._layout.chunks(items, depth, self._runs)

    def enqueue(self, block: Block, inner: bool, arguments: Arguments) -> None:
        layout, runs, chunks = self._layout, arguments.runs, arguments.chunks
        down = ceil_div(ceil_div(arguments.items, self._width), layout.lanes // self._teams)
        tasks = layout.moment_tasks(runs, chunks) + ceil_div(runs * layout.k, self._columns) * down * chunks
        self._kernel.enqueue(tasks, *block.view(inner), *arguments)


def portable_sweep(layout: Layout, runs: int) -> Sweep:
    """Return the sweep for a batch of so many runs that needs no matrix units."""
    return TiledProduct(layout, runs) if layout.dense and layout.frobenius else RunByRun(layout, runs)
