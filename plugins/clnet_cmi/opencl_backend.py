"""The OpenCL back end. For a batch only its subsets go to the device, and only what is found comes back.

For the difference in MI (modulation.cl), a GPU's neighbouring work-items take one edge in different subsets,
with the aracne-ap estimator. A sieve then keeps the contrasts above each edge's floor. For CMI (cmi.cl),
sixteen popcounts a word give a cell's octants and their shadows on two faces of the cube.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_cmi.backend import Order, Subsets, Tuples, estimator_for, logarithms
from clnet_cmi.opencl_planes import SubsetPlanes, padded

if TYPE_CHECKING:
    from clnet import Buffer, Engine, Kernel

_EDGES = 1 << 20
_BATCH_TRIPLETS = 1 << 22
_CPU_TASK_SAMPLES = 1 << 15
_QUEUE = 512  # the most MIs of a task
_QUEUE_BYTES = 16  # of local memory for each, of which half is left to the driver
_TASKS_FOR_A_UNIT = 16  # a GPU's work-items take several MIs each only if that leaves so many


class OpenCLBackend:
    """A ``Backend`` for this many samples, on a device."""

    def __init__(self, engine: "Engine", samples: int) -> None:
        self.engine, self._samples = engine, samples
        # Half of the memory is for the genes' orders, and the rest for their planes and the edges.
        self.most_genes = self.most_cmi_genes = engine.tile_length(*[4 * padded(samples)] * 3)
        self.most_edges = min(_EDGES, engine.tile_length(16, 16, 16, 16, 16))

    def block(self, order: Order, edges: Tuples, size: int) -> "_Block":
        return _Block(self, order, edges, size)

    def cmi(self, order: Order, triplets: Tuples) -> NDArray[np.int32]:
        genes, samples = order.shape
        engine = self.engine
        estimator = estimator_for(samples)
        everyone = np.arange(samples, dtype=np.uint32)[None]
        # Neighbouring triplets share no gene, so a GPU too is best served by a CPU's layout.
        planes = SubsetPlanes(engine, order, estimator, 1, {"GENE_MINOR": 0}).within(everyone)
        kernel = self.kernels("cmi.cl", GENE_MINOR=0)["conditional_mi"]
        logs, divisor = logarithms(samples)
        tables = estimator.levels, engine.upload(estimator.widths), engine.upload(logs), divisor
        cmi = np.empty(triplets.shape[1], np.int32)
        for chunk in ops.slices(len(cmi), self.most_edges):
            count = chunk.stop - chunk.start
            sent = [engine.upload(role) for role in triplets[:, chunk]]
            found = engine.empty(count, np.int32)
            _launch(kernel, count, self.span(kernel), planes, genes, samples, *tables, *sent, count, found)
            cmi[chunk] = found.read()
        return cmi

    def kernels(self, file: str, **macros: int) -> "dict[str, Kernel]":
        """Build a file with the estimator's macros, and these in place of any of them."""
        macros = ops.Estimator.macros(self.engine, self._samples) | macros
        return self.engine.build("clnet_kernels", file, **macros)

    def span(self, kernel: "Kernel", each: int = 1) -> int:
        """Return the items of a kernel's task, of which a work-item takes ``each`` or more."""
        on_cpu = self.engine.device.kind == "cpu"
        return each * max(kernel.work_group_size, _CPU_TASK_SAMPLES // self._samples if on_cpu else 1)


def _launch(kernel: "Kernel", items: int, span: int, *arguments: "Buffer | int") -> None:
    """Run a kernel that ends with ``span``, the items of a task."""
    kernel(-(-items // span), *arguments, span)


class _Block:
    def __init__(self, backend: OpenCLBackend, order: Order, edges: Tuples, size: int) -> None:
        engine = backend.engine
        estimator = estimator_for(size)
        count = edges.shape[1]
        self._backend, self._genes, self._edges = backend, len(order), count
        self._queue = min(_QUEUE, engine.device.local_memory // _QUEUE_BYTES)
        self._kernels = backend.kernels("modulation.cl", QUEUE=self._queue)
        splits = max(1, min(_BATCH_TRIPLETS // count, engine.tile_length(8 * count, 16 * count) // 2))
        wanted = 1 if size == order.shape[1] else 2 * splits
        self._planes = SubsetPlanes(engine, order, estimator, wanted, ops.DevicePlanes.macros(engine))
        self.batch = self._planes.most // 2
        self._ends, self._estimator = engine.upload(edges), estimator.upload(engine)
        self._mi = engine.empty(count * self._planes.most, np.int32)
        self._found = engine.empty((self.batch * count, 4), np.int32)
        self._count = engine.empty(1, np.uint32)
        self._floors = engine.empty(count, np.int32)
        self._floors_sent = np.empty(0, np.int32)

    def mi(self, subsets: Subsets) -> NDArray[np.int32]:
        self._estimate(subsets)
        return self._mi.read(self._edges * len(subsets)).reshape(self._edges, -1).T

    def sift(self, splits: Subsets, floors: NDArray[np.int32]) -> NDArray[np.int32]:
        self._estimate(splits)
        if floors is not self._floors_sent:
            self._floors.write(floors)
            self._floors_sent = floors
        self._count.fill(0)
        count = len(splits) // 2
        arguments = self._mi, count, self._edges, self._floors, self._count, self._found
        kernel = self._kernels["sift_contrasts"]
        _launch(kernel, count * self._edges, self._backend.span(kernel, each=16), *arguments)
        return self._found.read(int(self._count.read()[0]))

    def _estimate(self, subsets: Subsets) -> None:
        planes = self._planes.within(subsets)
        arguments = planes, self._genes, len(subsets), self._ends, self._edges, *self._estimator, self._mi
        backend, kernel, count = self._backend, self._kernels["subset_mi"], len(subsets) * self._edges
        each = count // (_TASKS_FOR_A_UNIT * backend.engine.device.compute_units * backend.span(kernel))
        _launch(kernel, count, min(self._queue, backend.span(kernel, max(1, each))), *arguments)
