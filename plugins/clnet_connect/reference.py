"""The reference's profiles, block by block. The next block is read while the back end works on one."""

import math
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, ops
from clnet_connect.backend import Ranks, open_backend

_LOOKED_AT, _FEW = 32, 0.1


@dataclass(frozen=True)
class Reference:
    """``kept`` are the rows of the gene space, or None for all. ``ranked`` values are signed ranks."""

    data: Matrix
    kept: NDArray[np.intp] | None
    ranked: bool

    @property
    def genes(self) -> int:
        return len(self.data.genes if self.kept is None else self.kept)

    def check_signs(self, columns: NDArray[np.intp], context: Context) -> None:
        values = self.data.profiles(columns[:_LOOKED_AT], self.kept)
        if np.count_nonzero(values < 0) < _FEW * np.count_nonzero(values):
            context.warn(
                f"{self.data.source}: hardly any value of its first profiles is below 0, so they do not "
                "look like changes, and the scores may be meaningless or inverted. Give log ratios, z-scores "
                "or signed ranks, and not expression levels, plain ratios or positions in a list."
            )


class Profiles:
    """The reference, as one device reads it."""

    def __init__(self, reference: Reference, context: Context) -> None:
        self.backend, self.genes = open_backend(context, reference.genes), reference.genes
        self._data, self._kept, self._ranked = reference.data, reference.kept, reference.ranked
        self._context = context
        self._slots: dict[int, NDArray[Any]] = {}

    def blocks(self, columns: NDArray[np.intp]) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Parts of these rising columns, each with its values, which last until the next part is taken."""
        parts = ops.slices(len(columns), self.backend.block)
        with ThreadPoolExecutor(1) as reader:

            def begin(number: int) -> Future[NDArray[Any]]:
                allocate = partial(self._slot, number % 2)
                return reader.submit(self._data.profiles, columns[parts[number]], self._kept, allocate)

            coming = begin(0)
            for number, part in enumerate(parts):
                with self._context.stage("wait for profiles"):
                    block = coming.result()
                if number + 1 < len(parts):
                    coming = begin(number + 1)
                _zero_flat(block)
                yield part, block

    def ranks(self, columns: NDArray[np.intp]) -> Iterator[tuple[slice, Ranks]]:
        for part, block in self.blocks(columns):
            with self._context.stage("rank"):
                if self._ranked:
                    ranks = self.backend.take_ranks(self._doubled(block, columns[part]))
                else:
                    ranks = self.backend.rank(block)
            yield part, ranks

    def _slot(self, slot: int, shape: tuple[int, int], dtype: type) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if slot not in self._slots or self._slots[slot].nbytes < size:
            self._slots[slot] = self.backend.host_array(shape, dtype).reshape(-1).view(np.uint8)
        return self._slots[slot][:size].view(dtype).reshape(shape)

    def _doubled(self, block: NDArray[Any], columns: NDArray[np.intp]) -> NDArray[np.int32]:
        within = block.clip(-self.genes, self.genes)
        ranks = (2 * within).astype(np.int32)
        if (wrong := ranks.astype(block.dtype) / 2 != block).any():
            profile, gene = np.argwhere(wrong)[0]
            raise InputError(
                f"{self._data.source}: gene {self._data.genes[gene]} of "
                f"{self._data.samples[columns[profile]]} is {block[profile, gene]:g}, which is no signed "
                f"rank among {self.genes:,} genes. To have the values ranked, use --no-ranked."
            )
        return np.asarray(ranks)


def _zero_flat(block: NDArray[Any]) -> None:
    """Set to 0 each profile whose values are all the same, since it favours no gene over another."""
    for row in np.flatnonzero((block[:, 0] == block[:, -1]) & (block[:, 0] != 0)):
        if (block[row] == block[row, 0]).all():
            block[row] = 0
