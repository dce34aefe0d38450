"""Genes' bit planes within subsets of the samples, made on a device by ``subsets.cl``.

Each sample has a bit for each of 32 subsets. Transposing those bits along a gene's sorted order marks all 32
subsets at once, after which a new rank is one popcount. The marks stay in local memory if they fit. All edges
of a gene share its planes.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_cmi.backend import Order, Subsets

if TYPE_CHECKING:
    from clnet import Buffer, Engine

_GPU_BATCH_BYTES = 1 << 29  # of planes
_CPU_BATCH_BYTES = 1 << 24  # so that they stay in its cache
_TASK_RANKS = 1 << 12  # of lay_out_ranks
_MOST_ABREAST = 32  # the subsets of a task, which are the bits of a word
_TALLIES = 4096  # the most in a task's local memory
_TALLY_BYTES, _STAGED_RANK_BYTES = 8, 2
_RESERVED_BYTES = 64  # of local memory, for the driver
_GPU_WORK_GROUP = 192  # measured to be the best, by 7% over the usual one


def padded(samples: int) -> int:
    """Return the length of a gene's ranks on the device, where they come in runs of 32."""
    return -(-samples // 32) * 32


class SubsetPlanes:
    """Genes' ranks on the device, which give their planes within ``most`` of the ``wanted`` subsets.

    The ``macros`` choose the planes' layout, as for ``planes.cl``.
    """

    def __init__(
        self, engine: "Engine", order: Order, estimator: ops.Estimator, wanted: int, macros: dict[str, int]
    ) -> None:
        genes, samples = order.shape
        self._engine, self._shape = engine, order.shape
        self._runs = padded(samples) // 32
        codes = estimator.code_of_rank.astype(np.min_scalar_type(2**estimator.levels - 1))
        self._tallies, self._staged = _local_tallies(engine, samples, codes.itemsize * 2 << estimator.levels)
        own = {"LEVELS": estimator.levels, "TALLIES": self._tallies, "STAGED": self._staged}
        kernels = engine.build("clnet_kernels", "subsets.cl", **own, **macros)
        self._kernel, self._codes = kernels["subset_planes"], engine.upload(codes)
        if engine.device.kind != "cpu":
            self._kernel.prefer(_GPU_WORK_GROUP)
        shape, span = (genes, padded(samples)), max(1, _TASK_RANKS // samples)
        rank_type = np.uint16 if self._staged else np.uint32
        self._ranks = engine.empty(shape, np.uint32), engine.empty(shape, rank_type)
        kernels["lay_out_ranks"](-(-genes // span), engine.upload(order), genes, samples, *self._ranks, span)

        spare_bytes = 0 if self._tallies else _TALLY_BYTES * genes * self._runs
        plane_bytes = 8 * genes * estimator.levels * -(-estimator.samples // 64)
        sizes = spare_bytes, plane_bytes, 4 * (estimator.samples + 64), 4 * (samples + 1)
        room = _CPU_BATCH_BYTES if engine.device.kind == "cpu" else _GPU_BATCH_BYTES
        fitting = min(engine.tile_length(*sizes) // 2, room // max(sizes))
        if fitting > _MOST_ABREAST:
            fitting -= fitting % _MOST_ABREAST
        self.most = min(wanted, max(2, fitting))
        self._spare = engine.empty(self.most * spare_bytes // 4, np.uint32)
        word = np.dtype(np.uint32 if macros["GENE_MINOR"] else np.uint64)
        self._planes = engine.empty(self.most * plane_bytes // word.itemsize, word)

    def within(self, subsets: Subsets) -> "Buffer":
        """Return the planes of each gene within each subset, by gene. They last until the next call."""
        genes, samples = self._shape
        count, size = subsets.shape
        rows = max(1, self._tallies // self._runs)  # a task has room for so many of a gene within a subset
        abreast = min(_MOST_ABREAST, 1 << (count - 1).bit_length(), 1 << rows.bit_length() - 1)
        span = rows // (_MOST_ABREAST if self._staged else abreast)
        members = np.pad(np.sort(subsets), ((0, 0), (0, -size % 64)), "edge").T
        sent = self._engine.upload(members), self._engine.upload(_holders(subsets, samples, abreast))
        inputs = *self._ranks, genes, samples, *sent, size, count, abreast, self._codes
        self._kernel(-(-count // abreast) * -(-genes // span), *inputs, self._spare, self._planes, span)
        return self._planes


def _local_tallies(engine: "Engine", samples: int, code_bytes: int) -> tuple[int, bool]:
    """Return how many tallies a task keeps in local memory, and whether ranks and codes fit beside them."""
    room = engine.device.local_memory - _RESERVED_BYTES
    staged = min(_TALLIES, (room - code_bytes) // (_TALLY_BYTES + _STAGED_RANK_BYTES) // 32 * 32)
    if padded(samples) <= staged:
        return staged, True
    alone = min(_TALLIES, room // _TALLY_BYTES)
    return (alone if padded(samples) // 32 <= alone else 0), False


def _holders(subsets: Subsets, samples: int, abreast: int) -> NDArray[np.uint32]:
    """Return which subsets of each group have each sample, as the kernel ``subset_planes`` takes that."""
    holders = np.zeros((-(-len(subsets) // abreast), samples + 1), np.uint32)
    repeated = 0xFFFFFFFF // (2**abreast - 1)  # has a bit at every multiple of abreast
    for bit in range(abreast):
        own = subsets[bit::abreast]
        holders.ravel()[own + (samples + 1) * np.arange(len(own))[:, None]] |= repeated << bit
    return holders
