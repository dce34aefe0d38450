"""Ranking and sorting within the rows of an array that is on a device. It runs ``sort.cl``.

The copies of a common value, such as 0, are spread over buckets by their random keys. Those of a value that
under 1% of a row have stay in one bucket, which is slow for rounded values of several hundred thousand
samples.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clnet.ops.streams import tie_starts

if TYPE_CHECKING:
    from clnet.engine.core import Engine
    from clnet.engine.launcher import Kernel
    from clnet.engine.memory import Buffer

LEAST_CELLS = 1 << 24  # the host does fewer sooner than a driver compiles the kernels
# A block takes some 40 bytes a cell, which on a CPU are the host's.
BLOCK_CELLS = {"cpu": 1 << 22, "gpu": 1 << 25}
_FILES = "clnet_kernels", "sort.cl"
# The most buckets in an interval that ``clnet tune`` tries, the default first.
_PARTS = {"cpu": (255, 127, 511), "gpu": (63, 31, 79)}
_SPLITTERS, _FEWEST_SPLITTERS = 128, 8
# The copies of a value that too few splitters share are compared with each other. So a CPU, which has the
# local memory, gives long rows more splitters, with fewer parts.
_LONG_ROW, _LONG_SPLITTERS, _LONG_PARTS = 1 << 17, 1024, 63
_SPLITTER_BYTES = 48  # of local memory, beside its buckets
_GPU_WORK_GROUPS = 64, 256  # the least and the most
_VECTOR = 8  # keys


def pays_off(cells: int) -> bool:
    """Tell whether an array of so many cells is worth a device. The host gives the same bytes."""
    return cells >= LEAST_CELLS


def rows_at_once(engine: "Engine", *row_bytes: int) -> int:
    """Return how many rows make a block, if each takes so many bytes in each of the buffers in use."""
    cells = BLOCK_CELLS[_kind_of(engine)]
    return max(1, min(engine.tile_length(*row_bytes), 4 * cells // min(row_bytes)))


class Scratch:
    """Buffers by name, each of which is kept while its shape and type stay. A driver is slow to make one."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._buffers: dict[str, Buffer] = {}

    def __call__(
        self, name: str, shape: tuple[int, ...], dtype: DTypeLike, apart_from: "Buffer | None" = None
    ) -> "Buffer":
        held = self._buffers.get(name)
        if held is None or held is apart_from or (held.shape, held.dtype) != (shape, dtype):
            held = self._buffers[name] = self._engine.empty(shape, dtype)
        return held

    def room(self, name: str, size: int, dtype: DTypeLike) -> "Buffer":
        """Return a flat buffer of at least this size."""
        held = self._buffers.get(name)
        return self(name, (max(size, held.size if held else 0),), dtype)


class Groups:
    """The columns of each group, on a device. ``of_column`` numbers the groups from 0, and none is empty."""

    def __init__(self, engine: "Engine", of_column: NDArray[np.intp]) -> None:
        sizes = np.bincount(of_column)
        padded = _padded(sizes)
        table = np.cumsum(sizes) - sizes, sizes, np.cumsum(padded) - padded, np.zeros_like(sizes)
        self.count, self.pitch = len(sizes), int(padded.sum())
        self.members = engine.upload(np.argsort(of_column, kind="stable").astype(np.uint32))
        self.table = engine.upload(np.stack(table, axis=1).astype(np.uint32))


class DeviceRanks:
    """The twins of ``centred_ranks`` and ``sorted_order`` for buffers, whose last axis is a row.

    The values are int32, or finite float32 or float64, which needs no doubles of the device. An
    answer lasts until the next call of its method.

    Parameters
    ----------
    engine
        The device.
    """

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._scratch = engine, Scratch(engine)

    def centred_ranks(self, values: "Buffer", out: "Buffer | None" = None) -> "Buffer":
        """Return twice each value's average rank in its row, less n + 1, as int32.

        Parameters
        ----------
        values
            The call takes another buffer of their size, beside its answer.
        out
            A buffer of their shape to fill, which then lasts.
        """
        if out and (out.shape != values.shape or out is values):
            raise ValueError(f"out must be another buffer than the values, of their shape {values.shape}")
        size = values.shape[-1]
        rows, pitch = values.size // size, int(_padded(size))
        keys = self._scratch.room("keys", rows * pitch, f"u{values.dtype.itemsize}")
        ranks = out or self._scratch("ranks", values.shape, np.int32, apart_from=values)
        self._kernel("centre_ranks", values, size)(rows, values, size, keys, pitch, ranks)
        return ranks

    def sorted_order(self, values: "Buffer", genes: Sequence[str], seed: int) -> "Buffer":
        """Return each gene's samples from the lowest value to the highest, as uint32.

        Parameters
        ----------
        values
            Genes by samples. The call takes another buffer of their size, and 12 bytes for each value.
        genes, seed
            Ties are broken at random, from the seed and the gene's name.
        """
        if len(genes) != values.size // values.shape[-1]:
            raise ValueError(f"sorted_order needs a name for each row of the shape {values.shape}")
        return self.order_by_streams(values, tie_starts(seed, genes))

    def order_by_streams(self, values: "Buffer", starts: NDArray[np.uint64]) -> "Buffer":
        """Return the order of rows whose ties follow the streams with these starts. Not public."""
        size = values.shape[-1]
        order = self._scratch("order", values.shape, np.uint32)
        scratch = self._for_ties(values, starts, int(_padded(size)))
        self._kernel("sort_rows", values, size)(len(starts), values, size, *scratch, order)
        return order

    def place_in_groups(
        self, values: "Buffer", groups: Groups, starts: NDArray[np.uint64], places: "Buffer"
    ) -> None:
        """Write each value's place, from 0, in that order of its row and within its group. Not public."""
        grouping = groups.members, groups.table, groups.count
        arguments = values, values.shape[-1], *grouping, *self._for_ties(values, starts, groups.pitch), places
        kernel = self._kernel("place_in_groups", values, values.shape[-1] // groups.count)
        kernel(len(starts) * groups.count, *arguments)

    def _for_ties(
        self, values: "Buffer", starts: NDArray[np.uint64], pitch: int
    ) -> tuple["Buffer", "Buffer", "Buffer", "Buffer", int]:
        size = len(starts) * pitch
        keys = self._scratch.room("keys", size, f"u{values.dtype.itemsize}")
        draws, buckets = (
            self._scratch.room("draws", size, np.uint64),
            self._scratch.room("buckets", size, np.uint32),
        )
        return self._engine.upload(starts), keys, draws, buckets, pitch

    def _kernel(self, name: str, values: "Buffer", size: int) -> "Kernel":
        """Return a kernel for these values, of which a task ranks about ``size``."""
        if values.dtype not in (np.float32, np.float64, np.int32):
            raise TypeError(f"a buffer of {values.dtype} cannot be ranked: give int32, float32 or float64")
        engine, is_cpu = self._engine, self._engine.device.kind == "cpu"
        parts = engine.choose(*_FILES, PARTS=_PARTS[_kind_of(engine)])["PARTS"]
        splitters = _SPLITTERS
        if is_cpu and size >= _LONG_ROW:
            splitters, parts = _LONG_SPLITTERS, _LONG_PARTS
        while (splitters + 1) * (4 * parts + _SPLITTER_BYTES) > engine.device.local_memory:
            if parts > splitters // 4 or splitters == _FEWEST_SPLITTERS:
                parts = parts // 2 | 1
            else:
                splitters //= 2
        macros = {
            "KEY_BITS": 8 * values.dtype.itemsize,
            "WHOLE": values.dtype == np.int32,
            "SPLITTERS": splitters,
            "PARTS": parts,
            "ABREAST": 8 if is_cpu else 1,
        }
        kernel = engine.build(*_FILES, **macros)[name]
        if not is_cpu:
            kernel.prefer(int(np.clip(1 << (size // 8).bit_length(), *_GPU_WORK_GROUPS)))
        return kernel


def _kind_of(engine: "Engine") -> str:
    return "cpu" if engine.device.kind == "cpu" else "gpu"


def _padded(sizes: "int | NDArray[np.intp]") -> NDArray[np.intp]:
    return np.asarray(-(-sizes // _VECTOR) * _VECTOR)
