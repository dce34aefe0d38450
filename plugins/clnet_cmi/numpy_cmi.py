"""Conditional MI by adaptive partitioning, on batches of open cells. The NumPy twin of ``cmi.cl``.

The cube of ranks is cut into octants, and a cell again while it has 16 samples and its chi-square exceeds
14.067. Cells that stay coarse bias the estimate upwards where two genes share only a cause.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_cmi.backend import Tuples, logarithms

_LEAST_TO_CUT = 16  # samples in a cell
_MAX_WORDS = 1 << 15  # in one side of the cells that are cut together


class _Cells(NamedTuple):
    """Open cells of one depth. ``sides[axis, word, cell]`` marks the samples within a cell's range."""

    depth: int
    triplet: NDArray[np.intp]
    z_node: NDArray[np.intp]
    sides: NDArray[np.uint64]


def conditional_mi(
    planes: NDArray[np.uint64], estimator: ops.Estimator, triplets: Tuples
) -> NDArray[np.int32]:
    """Return each triplet's CMI, from its genes' bit planes."""
    batches = [triplets[:, chunk] for chunk in ops.slices(triplets.shape[1], _MAX_WORDS // planes.shape[1])]
    return np.concatenate(list(ops.thread_map(partial(_partition, planes, estimator), batches)))


def _partition(planes: NDArray[np.uint64], estimator: ops.Estimator, triplets: Tuples) -> NDArray[np.int32]:
    """Partition the cube of each triplet's ranks, and return its CMI.

    A leaf with k samples adds k ln(k kz / (kxz kyz)), where the others count all samples within the leaf's
    range on those axes. To cut a cell is to swap its term for its eight children's, and the root's term is 0.
    """
    logs, divisor = logarithms(estimator.samples)
    widths = estimator.widths
    words, count = planes.shape[1], triplets.shape[1]
    everyone = np.full((3, words, count), 2**64 - 1, np.uint64)
    everyone[:, -1] >>= np.uint64(-estimator.samples % 64)
    sums = np.zeros(count, np.int64)
    waiting = [_Cells(0, np.arange(count), np.ones(count, np.intp), everyone)]
    while waiting:
        depth, triplet, z_node, sides = waiting.pop()
        upper = sides & planes[depth].take(triplets[:, triplet], axis=1).swapaxes(0, 1)
        x, y, z = np.stack([sides ^ upper, upper], axis=1)
        xz, yz = x[:, None, None] & z, y[:, None] & z
        k, kxz, kyz = (np.bitwise_count(each).sum(axis=-2, dtype=np.int64) for each in (xz & yz, xz, yz))
        total, total_xz, total_yz, squares = (
            e.reshape(-1, len(triplet)).sum(0) for e in (k, kxz, kyz, k * k)
        )
        # The root is always cut, and others if chi-square passes 14.067, its 5% point for eight children.
        cut = (depth == 0) | (1000 * (8 * squares - total * total) > 14067 * total)

        kz = widths[2 * z_node + np.arange(2)[:, None]]
        children = (k * (logs[k] + logs[kz] - logs[kxz] - logs[kyz])).sum(axis=(0, 1, 2))
        own = total * (logs[total] + logs[widths[z_node]] - logs[total_xz] - logs[total_yz])
        np.add.at(sums, triplet, np.where(cut, children - own, 0))

        opened = np.nonzero(cut & (k >= _LEAST_TO_CUT))
        for chunk in ops.slices(len(opened[0]), _MAX_WORDS // words):
            x_half, y_half, z_half, cell = (each[chunk] for each in opened)
            sides = np.stack([x[x_half, :, cell].T, y[y_half, :, cell].T, z[z_half, :, cell].T])
            waiting.append(_Cells(depth + 1, triplet[cell], 2 * z_node[cell] + z_half, sides))
    return np.asarray(np.sign(sums) * (np.abs(sums) // divisor), np.int32)
