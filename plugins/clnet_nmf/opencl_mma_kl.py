"""The KL sweep on the matrix units. ``nmf_mma_kl.cl`` explains the terms.

The sums are within about 1e-6 of float64's, and small entries are as accurate as large ones. A sum in which
one term outweighs all others can be off by up to 1e-5.
"""

import numpy as np

from clnet import Kernel
from clnet_nmf.opencl_blocks import Block
from clnet_nmf.opencl_layout import STEP, Layout, ceil_div, round_up
from clnet_nmf.opencl_sweeps import Arguments

_MOST_RANK, _MOST_RANK_OF_TWO_STRIPS = 128, 72  # a warp has no registers for more
_TASK_ITEMS = 128
# The tasks that a compute unit has registers for, up to each rank.
_TASKS_AT_ONCE = {16: 4, 32: 3, _MOST_RANK_OF_TWO_STRIPS: 2, _MOST_RANK: 1}
_MOST_RANK_TO_FOLD = 56  # beyond it, too few tasks' slots of whole rounds would fit in local memory
_ROUND = 2 * STEP
_MOST_SLOTS = 3
_PREFETCH = (2, 0)  # with one strip, a round's arithmetic takes long enough to hide the reading
_NUMBER_BYTES = 8  # of a number of the fixed factor, for each of the two products
_DRIVER_BYTES = 16  # of local memory, which a driver may add to a kernel's
_LONGEST_CHUNK = 1 << 14
_ROUNDS_TO_START = 8  # a task's start and end take about as long as so many rounds


class MatrixQuotients:
    """A ``Sweep`` for so many ``runs``, whose depth is at most ``deepest``."""

    def __init__(self, layout: Layout, runs: int, deepest: int) -> None:
        self._layout, self._runs = layout, runs
        self._kernels = self.kernels(layout)
        rounds = ceil_div(deepest, _ROUND)
        self._operands = layout.engine.empty((runs, rounds, 2, _product_bytes(layout) // 4), np.uint32)
        self._totals = layout.engine.empty((runs, rounds, layout.stride), np.float32)

    @staticmethod
    def kernels(layout: Layout) -> dict[str, Kernel]:
        """Build the kernels for this rank, or return none if the device cannot run them."""
        if layout.k > _MOST_RANK:
            return {}
        engine, file = layout.engine, "nmf_mma_kl.cl"
        strips = 2 if layout.k <= _MOST_RANK_OF_TWO_STRIPS else 1
        warps = _TASK_ITEMS // (16 * strips)
        products = (engine.device.local_memory - _DRIVER_BYTES) // _product_bytes(layout)  # that have room
        fold = 2 if layout.k <= _MOST_RANK_TO_FOLD and products >= 2 * _MOST_SLOTS else 1
        sizes = {"STRIPS": strips, "WARPS": warps, "FOLD": fold, "RING": max(2, min(products, _MOST_SLOTS))}
        sizes |= engine.choose("clnet_kernels", file, PREFETCH=_PREFETCH) if strips == 2 else {"PREFETCH": 0}
        return layout.matrix_kernels(file, "nmf_mma_quotients", warps, sizes)

    @staticmethod
    def run_bytes(layout: Layout, deepest: int) -> int:
        """Return what a run's fixed factor takes once it is split, with its totals."""
        return ceil_div(deepest, _ROUND) * (2 * _product_bytes(layout) + 4 * layout.stride)

    def chunks(self, items: int, depth: int) -> int:
        """Return the number that ends soonest. The device has registers for few tasks at once."""
        in_a_unit = next(tasks for rank, tasks in _TASKS_AT_ONCE.items() if self._layout.k <= rank)
        at_once = self._layout.engine.device.compute_units * in_a_unit
        rounds, least = ceil_div(depth, _ROUND), ceil_div(depth, _LONGEST_CHUNK)

        def duration(chunks: int) -> int:
            waves = ceil_div(self._tasks(items, self._runs, chunks), at_once)
            return waves * (ceil_div(rounds, chunks) + _ROUNDS_TO_START)

        return min(range(least, least + at_once), key=duration)

    def enqueue(self, block: Block, inner: bool, arguments: Arguments) -> None:
        runs, depth, split = arguments.runs, arguments.depth, (self._operands, self._totals)
        rows = arguments.active, depth, arguments.fixed_items, arguments.first_fixed
        self._kernels["nmf_split_rows"].enqueue(
            runs * ceil_div(depth, _ROUND), arguments.fixed, *split, *rows
        )
        tasks = self._tasks(arguments.items, runs, arguments.chunks)
        self._kernels["nmf_mma_quotients"].enqueue(tasks, *block.view(inner), *split, *arguments)

    def _tasks(self, items: int, runs: int, chunks: int) -> int:
        tiles = ceil_div(items, _TASK_ITEMS)
        return self._layout.moment_tasks(runs, chunks) + tiles * runs * chunks


def _product_bytes(layout: Layout) -> int:
    """Return what the fixed factor takes for one product of a round."""
    return _ROUND * round_up(layout.k, 8) * _NUMBER_BYTES
