"""How the kernels lay out their work for a device and a rank. ``nmf.cl`` explains the names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clnet import Engine, Kernel

GROUP = 128
STEP = 8
_TASKS_PER_UNIT = 16
_TILE_ROWS, _AHEAD = (128, 64, 256), (STEP, STEP // 2)
LONGEST_CHUNK = 2048  # a float32 sum of more terms would lose digits


def parts(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return parts(count, size) * size


def panel_of(engine: Engine) -> int:
    """Float32 values of one cache line."""
    return 16 if engine.device.kind == "cpu" else 32


@dataclass(frozen=True)
class Layout:
    """With ``coarse``, more ranks share a program, at the cost of some idle columns."""

    engine: Engine
    dtype: np.dtype[Any]
    dense: bool
    frobenius: bool
    rank: int
    coarse: bool

    @cached_property
    def k(self) -> int:
        return round_up(self.rank, 2 if self.rank <= 12 and not self.coarse else 4 if self.rank <= 64 else 8)

    @cached_property
    def stride(self) -> int:
        return round_up(self.k, 4)

    @cached_property
    def moments(self) -> int:
        return self.k * self.stride if self.frobenius else self.stride

    @cached_property
    def lanes(self) -> int:
        return 8 if self.engine.device.kind == "cpu" else 128

    @cached_property
    def width(self) -> int:
        """A CPU's lane fills its widest vector; a GPU's holds as many items as its registers allow."""
        if not self.dense:
            return 1
        if self.engine.device.kind == "cpu":
            return 64 // self.dtype.itemsize
        if self._item_bytes <= (96 if self.frobenius else 48):
            return 4
        return 2 if self._item_bytes <= 416 else 1

    def pitch(self, items: int) -> int:
        return round_up(items, panel_of(self.engine))

    def row(self, items: int) -> int:
        """The length of a row of sums."""
        return self.moments + self.k * self.pitch(items)

    def chunks(self, items: int, depth: int, runs: int) -> int:
        """Enough to keep the device busy, while each is long enough to be worth its row of sums."""
        wanted = _TASKS_PER_UNIT * self.engine.device.compute_units // (self._tiles(items, self.team) * runs)
        return max(1, min(wanted, depth // max(32, 2 * self.k)), parts(depth, LONGEST_CHUNK))

    def tasks(self, items: int, runs: int, chunks: int, errors: bool) -> int:
        """The inverse of ``place_of`` and ``moment_tasks``."""
        if errors:
            return self._tiles(items, 1) * runs * chunks
        leading = parts(self.moments // 4 * runs * chunks, self.lanes)
        return leading + self._tiles(items, self.team) * runs * chunks

    @cached_property
    def macros(self) -> dict[str, int]:
        """Those of ``nmf.cl``."""
        kinds = {"FROBENIUS": self.frobenius, "DOUBLE": self.dtype == np.float64}
        return {"K": self.k, **kinds, "LANES": self.lanes, "PANEL": panel_of(self.engine)}

    def kernels(self) -> dict[str, Kernel]:
        """A CPU's cache does what local memory does for a GPU."""
        device, row_bytes = self.engine.device, self.stride * self.dtype.itemsize
        files = ["clnet_kernels", "nmf_dense.cl" if self.dense else "nmf_sparse.cl", "nmf_update.cl"]
        tiled = self.dense and device.kind != "cpu"
        tuned = self.engine.choose(
            *files, TILE=_TILE_ROWS if tiled else (0,), AHEAD=_AHEAD if tiled else _AHEAD[:1]
        )
        tuned["TILE"] = min(tuned["TILE"], device.local_memory // 2 // row_bytes // STEP * STEP)
        tuned["AHEAD"] //= 1 if self._item_bytes <= 192 else 2
        return self.engine.build(*files, **self.macros, **tuned, WIDTH=self.width, TEAM=self.team)

    @cached_property
    def team(self) -> int:
        shared = self.frobenius and not self.dense and self.engine.device.kind != "cpu"
        return self.stride // 4 if shared else 1

    @cached_property
    def _item_bytes(self) -> int:
        """The registers that a lane needs for each of its items: the sums, and for KL the item itself."""
        return self.k * self.dtype.itemsize * (1 if self.frobenius else 2)

    def _tiles(self, items: int, team: int) -> int:
        return parts(parts(items, self.width) * team, self.lanes)
