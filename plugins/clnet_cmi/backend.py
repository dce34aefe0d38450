"""What the statistics ask of a back end, and the number formats that both back ends keep to."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from clnet import Context, ops

Order = NDArray[np.uint32]
"""A row for each gene, with its samples from the lowest value to the highest."""
Tuples = NDArray[np.int32]
"""A column of genes for each pair or triplet."""
Subsets = NDArray[np.uint32]
"""A row of samples for each subset. A split is two rows: low, then high."""

_LOG_UNIT = 2.0**-32
estimator_for = lru_cache(maxsize=4)(ops.Estimator)


class Block(Protocol):
    """Edges, ready for subsets of one size. A call takes at most ``batch`` splits."""

    batch: int

    def mi(self, subsets: Subsets) -> NDArray[np.int32]:
        """Each edge's MI within each subset, as ``[subset, edge]``."""

    def sift(self, splits: Subsets, floors: NDArray[np.int32]) -> NDArray[np.int32]:
        """Rows of (split, edge, low MI, high MI), in any order, where a contrast reaches its floor."""


class Backend(Protocol):
    """Both back ends give the same integers. The limits are for a block, and for a call of ``cmi``."""

    most_genes: int
    most_edges: int
    most_cmi_genes: int

    def block(self, order: Order, edges: Tuples, size: int) -> Block:
        """For subsets of this size."""

    def cmi(self, order: Order, triplets: Tuples) -> NDArray[np.int32]:
        """I(first; second | third). Like MI, it is in ``Estimator.UNIT`` nats."""


def open_backend(context: Context, samples: int) -> Backend:
    from clnet_cmi.numpy_backend import NumpyBackend
    from clnet_cmi.opencl_backend import OpenCLBackend

    return OpenCLBackend(context.engine, samples) if context.engine else NumpyBackend(samples)


def contrast(low: NDArray[np.int32], high: NDArray[np.int32]) -> NDArray[np.int32]:
    """The statistic of modulation: the squared difference between the square roots of two MIs.

    The spread of an MI grows with its square root, so that of the roots is nearly the same for every edge.
    """
    low_root, high_root = (
        np.sqrt(np.maximum(mi, 0), dtype=np.float64).astype(np.int32) for mi in (low, high)
    )
    return np.asarray((high_root - low_root) ** 2)


def splits_of(order: Order, size: int) -> Subsets:
    """The lowest and the highest samples of each row."""
    return np.stack([order[:, :size], order[:, -size:]], axis=1).reshape(-1, size)


@lru_cache(maxsize=1)
def logarithms(samples: int) -> tuple[NDArray[np.int64], int]:
    """Of every count, in fixed point; and the divisor that turns a sum of them over the samples into CMI."""
    logs = np.array([round(math.log(max(k, 1)) / _LOG_UNIT) for k in range(samples + 1)], np.int64)
    return logs, samples * round(ops.Estimator.UNIT / _LOG_UNIT)


def parts(
    order: Order, tuples: Tuples, most_genes: int, most_tuples: int
) -> Iterator[tuple[slice, Order, Tuples]]:
    """Runs of tuples within the limits, each with its own genes and its tuples' places among those."""
    waiting = ops.slices(tuples.shape[1], most_tuples)[::-1]
    while waiting:
        run, used = waiting.pop(), np.zeros(len(order), bool)
        used[tuples[:, run]] = True
        if used.sum() > max(most_genes, len(tuples)):
            middle = (run.start + run.stop) // 2
            waiting += [slice(middle, run.stop), slice(run.start, middle)]
        else:
            yield run, order if used.all() else order[used], (used.cumsum(dtype=np.int32) - 1)[tuples[:, run]]


def blocks(backend: Backend, order: Order, edges: Tuples, size: int) -> Iterator[tuple[slice, Block]]:
    for run, genes, own in parts(order, edges, backend.most_genes, backend.most_edges):
        yield run, backend.block(genes, own, size)


def mi_of(backend: Backend, order: Order, pairs: Tuples) -> NDArray[np.int32]:
    """On all samples."""
    mi, everyone = np.empty(pairs.shape[1], np.int32), np.arange(order.shape[1], dtype=np.uint32)
    for run, block in blocks(backend, order, pairs, len(everyone)):
        mi[run] = block.mi(everyone[None])[0]
    return mi


def cmi_of(backend: Backend, order: Order, triplets: Tuples) -> NDArray[np.int32]:
    count = triplets.shape[1]
    if len(order) <= min(backend.most_cmi_genes, count):  # it is not worth looking which genes are used
        return backend.cmi(order, triplets)
    cmi = np.empty(count, np.int32)
    for run, genes, own in parts(order, triplets, backend.most_cmi_genes, count):
        cmi[run] = backend.cmi(genes, own)
    return cmi


def all_pairs(first: NDArray[np.int32], second: NDArray[np.int32]) -> Tuples:
    """By ``second``, then by ``first``."""
    pairs = np.empty((2, len(second), len(first)), np.int32)
    pairs[0], pairs[1] = first, second[:, None]
    return pairs.reshape(2, -1)
