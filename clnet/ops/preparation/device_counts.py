"""A sparse matrix on a device, as it is stored: its sums, and dense blocks of it. It runs ``counts.cl``.

Counts go to the device once, unless they take over a quarter of it. Then they pass through once for each sum,
and the host makes blocks of genes dense.
"""

import math
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet.data.matrix import Matrix
from clnet.data.storage import WHOLE_IN_FLOAT32, is_sparse
from clnet.ops.device_ranks import pays_off
from clnet.ops.preparation.forms import Floats
from clnet.ops.preparation.sums import CountSums, GeneSums

if TYPE_CHECKING:
    from clnet.engine.core import Engine
    from clnet.engine.memory import Buffer

TILE_ENTRIES = 1 << 25
_KEPT_SHARE = 0.25  # of the device's memory. A larger matrix is sent again, a tile at a time, for each pass.
_SAMPLES_FOR_A_TASK = 32


def sums_of(counts: Matrix, engine: "Engine | None") -> CountSums:
    """Return what sums these counts fastest: the device, if they are sparse and many."""
    if engine and is_sparse(counts.storage) and pays_off(len(counts.genes) * len(counts.samples)):
        return DeviceCounts(engine, counts)
    return CountSums(counts)


class DeviceCounts(CountSums):
    """Sparse ``counts`` in float32, as tiles of samples that go to the device when they are first used.

    They stay there if ``is_kept``. Sums that would not be exact there are left to the host.
    """

    def __init__(self, engine: "Engine", counts: Matrix) -> None:
        super().__init__(counts)
        self.engine, self._stored = engine, counts.storage
        self._kernels = engine.build("clnet_kernels", "counts.cl", SIDE_BY_SIDE=_SAMPLES_FOR_A_TASK)
        starts, most = self._stored.indptr, min(TILE_ENTRIES, engine.tile_length(4, 4) // 2)
        firsts = np.searchsorted(starts, np.arange(0, starts[-1] + 1, max(most, 1)))
        bounds = np.unique([*firsts, len(counts.samples)]).tolist()
        self._tiles = list(pairwise(bounds))
        self.is_kept = 8 * self._stored.nnz <= _KEPT_SHARE * engine.budget
        self._kept: dict[int, list[Buffer]] = {}  # by first sample

    def handed_over(self) -> "DeviceCounts":
        """Return a copy that takes the tiles with it, so that the device is free of them once it is gone."""
        heir, self._kept = copy(self), {}
        return heir

    def by_sample(self, weights: Floats) -> Floats:
        if not self._fits(weights):
            return super().by_sample(weights)
        kernel, on_device = self._kernels["sum_by_sample"], self.engine.upload(weights.astype(np.uint32))
        span = max(kernel.work_group_size, _SAMPLES_FOR_A_TASK)
        sums = np.empty(len(self.counts.samples))
        for first, stop, tile in self._tiles_between(0, len(sums)):
            own = self.engine.empty(stop - first, np.uint64)
            kernel(math.ceil(own.size / span), *tile, own.size, on_device, own, span)
            sums[first:stop] = own.read()
        return sums if sums.max() < 2**53 else super().by_sample(weights)

    def by_gene(self, samples: NDArray[np.intp], weights: Floats) -> GeneSums:
        if not self._fits(weights):
            return super().by_gene(samples, weights)
        engine, genes = self.engine, len(self.counts.genes)
        wanted = (1 if engine.device.kind == "cpu" else 4) * engine.device.compute_units
        most = min(wanted, math.ceil(len(samples) / _SAMPLES_FOR_A_TASK), engine.tile_length(64 * genes))
        parts, total = engine.zeros((most, genes, 4), np.uint64), engine.empty((genes, 4), np.uint64)
        for first, stop, tile in self._tiles_between(samples[0], samples[-1] + 1):
            if len(own := samples[slice(*np.searchsorted(samples, (first, stop)))]):
                listed = engine.upload(np.stack([own - first, weights[own]], axis=1).astype(np.uint32))
                tasks = min(most, len(own))
                self._kernels["sum_by_gene"](tasks, *tile, listed, len(own), tasks, genes, parts)
        span = max(self._kernels["add_rows"].work_group_size, 128)
        self._kernels["add_rows"](math.ceil(total.size / span), parts, most, total.size, total, span)
        sums = total.read().T.astype(np.float64, order="C")
        return GeneSums(*sums) if sums.max() < 2**53 else super().by_gene(samples, weights)

    def fill(self, dense: "Buffer", genes: NDArray[np.intp], samples: slice, by_gene: bool) -> None:
        """Write a block of distinct genes: genes by samples if ``by_gene``, and else samples by genes."""
        places = np.full(len(self.counts.genes), -1, np.int32)
        places[genes] = np.arange(len(genes))
        of_genes = self.engine.upload(places), len(genes)
        gene_step, sample_step = (samples.stop - samples.start, 1) if by_gene else (1, len(genes))
        span = _SAMPLES_FOR_A_TASK if by_gene else 1  # so that a task writes whole cache lines
        for first, stop, tile in self._tiles_between(samples.start, samples.stop):
            begin, end = max(first, samples.start), min(stop, samples.stop)
            target = dense, (begin - samples.start) * sample_step, gene_step, sample_step
            arguments = *tile, begin - first, end - first, *of_genes, *target, span
            self._kernels["scatter_counts"](math.ceil((end - begin) / span), *arguments)

    @cached_property
    def _largest(self) -> int:
        return int(self._stored.data.max(initial=0))

    def _fits(self, weights: Floats) -> bool:
        """Tell whether the device's types hold the counts, these weights, and any sum of their products."""
        factor = max(self._largest, int(weights.max()))
        is_summable = self._largest * factor * max(self._stored.shape) < 2**64
        return self._largest <= WHOLE_IN_FLOAT32 and factor < 2**32 and is_summable

    def _tiles_between(self, start: int, stop: int) -> Iterator[tuple[int, int, list["Buffer"]]]:
        """Yield each tile that has any of these samples: its first sample, its stop, and its buffers."""
        for first, end in self._tiles:
            if first < stop and start < end:
                if first not in self._kept:
                    if not self.is_kept:
                        self._kept.clear()
                    self._kept[first] = self._upload(first, end)
                yield first, end, self._kept[first]

    def _upload(self, first: int, stop: int) -> list["Buffer"]:
        stored = self._stored
        starts = stored.indptr[first : stop + 1]
        entries = slice(starts[0], starts[-1])
        arrays = starts - starts[0], stored.indices[entries], stored.data[entries]
        types = np.int32, np.int32, np.float32
        buffers = [self.engine.empty(len(array), dtype) for array, dtype in zip(arrays, types, strict=True)]
        for buffer, array in zip(buffers, arrays, strict=True):
            buffer.write(array)
        return buffers
