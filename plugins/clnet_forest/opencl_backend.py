"""The OpenCL back end. The layouts stay on the device, and the targets pass through.

On a GPU a work-group grows one tree, smaller child first, and partitions its samples stably by a bit mask and
popcounts (trees_by_group.cl). On a CPU a work-item grows whole trees (trees_by_item.cl), which also serves a
GPU with too little local memory.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_forest.backend import MAX_TREE_SAMPLES, VECTOR, Forest, Progress, Targets, reciprocals

if TYPE_CHECKING:
    from clnet import Engine

_ROW_STEP = 64  # near numbers of samples share a program
_SPAN = 16  # trees in a CPU's task, which then finds the target's importances in its cache
_PER_LANE = 4
# Local memory limits how many large trees grow at once, so each needs more work-items to fill the device.
_WARP, _ROWS_FOR_A_WARP = 32, 960


class OpenCLBackend:
    """The twin of ``NumpyBackend``, which runs ``trees_by_group.cl``, or on a CPU ``trees_by_item.cl``."""

    def __init__(self, engine: "Engine", forest: Forest) -> None:
        self._engine, self._forest = engine, forest
        self._layouts = [[engine.upload(each) for each in layout] for layout in forest.layouts]
        self._reciprocals = engine.upload(reciprocals(forest.tree_samples))
        rows = _ROW_STEP * math.ceil(forest.tree_samples / _ROW_STEP)
        self._by_group = (
            engine.device.kind != "cpu" and _local_bytes(rows, forest) <= engine.device.local_memory
        )
        if self._by_group:
            macros = engine.choose("clnet_kernels", "trees_by_group.cl", UNROLL=(4, 2, 8))
            macros |= {"ROWS": rows, "LANES": math.ceil((forest.candidates + _PER_LANE - 1) / _PER_LANE)}
            self._kernel = engine.build("clnet_kernels", "trees_by_group.cl", **macros)["trees_by_group"]
            self._kernel.prefer(_WARP * math.ceil(rows / _ROWS_FOR_A_WARP))
        else:
            macros = {"ROWS": MAX_TREE_SAMPLES, "VECTORS": math.ceil(forest.candidates / VECTOR)}
            self._kernel = engine.build("clnet_kernels", "trees_by_item.cl", **macros)["trees_by_item"]

    def importances(self, targets: Targets, progress: Progress) -> NDArray[np.int64]:
        count, samples = targets.values.shape
        found = np.empty((count, self._forest.regulators), np.int64)
        for tile in ops.slices(count, self._engine.tile_length(2 * samples, 8 * self._forest.regulators)):
            found[tile] = self._grow(targets.part(tile), progress, (tile.stop - tile.start) / count)
        return found

    def _grow(self, targets: Targets, progress: Progress, share: float) -> NDArray[np.int64]:
        """Grow all trees of targets that fit the device, and are this ``share`` of the progress."""
        engine, forest = self._engine, self._forest
        count, samples = targets.values.shape
        values, keys, own = (engine.upload(each) for each in (targets.values, targets.keys, targets.own))
        halves = engine.zeros((count, forest.regulators, 2), np.uint32)
        shape = *forest.layouts[0].codes.shape, forest.regulators, forest.candidates, forest.least_split
        shared = *shape, self._reciprocals, values, samples, keys, own, count
        for number, layout in enumerate(self._layouts):
            trees = forest.trees_on(number)
            arguments = *layout, *shared, trees.start, trees.step, len(trees), halves

            def advance(done: float, weight: float = share * len(trees) / forest.trees) -> None:
                progress(done * weight)

            if self._by_group:
                self._kernel(count * len(trees), *arguments, progress=advance)
            else:
                span = max(_SPAN, self._kernel.work_group_size)
                self._kernel(count * math.ceil(len(trees) / span), *arguments, span, progress=advance)
        return halves.read().view("<i8")[:, :, 0]


def _local_bytes(rows: int, forest: Forest) -> int:
    """Return at least what ``trees_by_group`` takes for its lists, marks, tallies and waiting nodes."""
    return 8 * rows + rows // 8 + 4 * forest.candidates + 288
