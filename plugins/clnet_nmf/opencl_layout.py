"""Which kernels serve a device and a rank, and how they lay out their work. ``nmf.cl`` explains the names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clnet import Engine, Kernel
from clnet_nmf.backend import Model

GROUP = 128
STEP = 8
WARP = 32
_TASKS_PER_UNIT = 16
_TILE_ROWS = (128, 64, 256)
_LONGEST_CHUNK = 2048  # a float32 sum of more terms would lose digits

# The limits of nmf_one_pass.cl.
_MOST_LANES, _ITEMS_PER_LANE = 256, 8
_MOST_RANK = 6  # beyond it arithmetic is the limit, and the sweeps do that faster
_FEWEST_ITEMS, _FEWEST_CELLS = 512, 1 << 24
_UNIT_REGISTERS, _OTHER_REGISTERS = 1 << 16, 96
_LOCAL_BYTES = 32 << 10


def ceil_div(count: int, size: int) -> int:
    """Divide, and round up."""
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    """Round up to a multiple of ``size``."""
    return ceil_div(count, size) * size


def panel_of(engine: Engine) -> int:
    """Return how many float32 values fill a cache line of the device."""
    return 16 if engine.device.kind == "cpu" else 32


@dataclass(frozen=True)
class Layout:
    """The sizes of ``nmf.cl`` for one rank. With ``coarse``, more ranks share a program, and columns idle."""

    engine: Engine
    dtype: np.dtype[Any]
    dense: bool
    frobenius: bool
    rank: int
    coarse: bool

    @cached_property
    def k(self) -> int:
        """The rank, rounded up so that near ranks share a program."""
        if self.rank <= 12 and not self.coarse:
            return round_up(self.rank, 2)
        return round_up(self.rank, 4 if self.rank <= 64 else 8)

    @cached_property
    def stride(self) -> int:
        return round_up(self.k, 4)

    @cached_property
    def moments(self) -> int:
        return self.k * self.stride if self.frobenius else self.stride

    @cached_property
    def lanes(self) -> int:
        return 8 if self._on_cpu else 128

    @cached_property
    def width(self) -> int:
        """The items of a lane: a CPU's widest vector, or as many as a GPU's registers allow."""
        if not self.dense:
            return 1
        if self._on_cpu:
            return 64 // self.dtype.itemsize
        most_for_four, most_for_two = (80, 160) if self.has_few_registers else (96, 416)  # bytes of an item
        if self._item_bytes <= (most_for_four if self.frobenius else 48):
            return 4
        return 2 if self._item_bytes <= most_for_two else 1

    @cached_property
    def has_few_registers(self) -> bool:
        """Whether a lane must do with 128 registers, as on Intel's GPUs. NVIDIA's have twice as many.

        So have AMD's, but they then run too few lanes at once.
        """
        return not self._on_cpu and not self.engine.device.is_nvidia

    @cached_property
    def team(self) -> int:
        """The lanes that share an item."""
        return self.stride // 4 if self.frobenius and not self.dense and not self._on_cpu else 1

    @cached_property
    def sharers(self) -> int:
        """The lanes that share an item's multiplicative update."""
        return 1 if self._on_cpu else self.stride // 4

    @cached_property
    def macros(self) -> dict[str, int]:
        kinds = {"FROBENIUS": self.frobenius, "DOUBLE": self.dtype == np.float64}
        kinds["NVIDIA"] = self.engine.device.is_nvidia
        return {"K": self.k, **kinds, "LANES": self.lanes, "PANEL": panel_of(self.engine)}

    def pitch(self, items: int) -> int:
        """Return the length of so many items with their padding."""
        return round_up(items, panel_of(self.engine))

    def row(self, items: int) -> int:
        """Return the length of a row of sums."""
        return self.moments + self.k * self.pitch(items)

    def chunks(self, items: int, depth: int, runs: int) -> int:
        """Return enough chunks to keep the device busy, while each is long enough to be worth its sums."""
        wanted = _TASKS_PER_UNIT * self.engine.device.compute_units // (self.tiles(items, self.team) * runs)
        return max(1, min(wanted, depth // max(32, 2 * self.k)), ceil_div(depth, _LONGEST_CHUNK))

    def tiles(self, items: int, team: int = 1) -> int:
        """Return a sweep's tasks for one run and chunk, as the kernels' ``place_of`` counts them."""
        return ceil_div(ceil_div(items, self.width) * team, self.lanes)

    def moment_tasks(self, runs: int, chunks: int) -> int:
        """Return how many of a sweep's first tasks find the moments."""
        return ceil_div(self.moments // 4 * runs * chunks, self.lanes)

    def rows_in_tile(self, wanted: int, length: int) -> int:
        """Return how many of the ``wanted`` rows of this length a task may keep in local memory."""
        device = self.engine.device
        # NVIDIA's compute units have more local memory than a task may take. Others' must serve several.
        room = device.local_memory // (2 if device.is_nvidia else 4)
        return min(wanted, room // (length * self.dtype.itemsize)) // STEP * STEP

    def kernels(self) -> dict[str, Kernel]:
        """Build the sweeps and updates."""
        files = ["clnet_kernels", "nmf_dense.cl" if self.dense else "nmf_sparse.cl", "nmf_update.cl"]
        if self.dense and not self.frobenius and not self._on_cpu:
            tuned = self.engine.choose(*files, TILE=_TILE_ROWS, AHEAD=(STEP, STEP // 2))
        else:  # only KL's dense sweep has a tile in local memory, and a CPU's cache does as well
            tuned = self.engine.choose(*files, TILE=(0,), AHEAD=(STEP,))
        tuned["TILE"] = self.rows_in_tile(tuned["TILE"], self.stride)
        if self._item_bytes > 192:
            tuned["AHEAD"] = 1 if self.has_few_registers else tuned["AHEAD"] // 2
        gram_fits = 2 * self.moments * self.dtype.itemsize <= self.engine.device.local_memory
        sizes = {"WIDTH": self.width, "TEAM": self.team, "SHARERS": self.sharers}
        sizes["LOCAL_GRAM"] = self.frobenius and self.k <= 32 and gram_fits and not self._on_cpu
        sizes["READ_TWICE"] = (
            self.has_few_registers and not (self.dense or self.frobenius) and self._item_bytes > 256
        )
        return self.engine.build(*files, **self.macros, **tuned, **sizes)

    def matrix_kernels(self, file: str, main: str, warps: int, sizes: dict[str, int]) -> dict[str, Kernel]:
        """Build a file for the matrix units, or for their imitation if the device has none.

        A task of its ``main`` kernel has so many ``warps``. Return nothing if a work-group cannot hold one.
        """
        real = self.engine.device.has_matrix_units

        def build(size: int) -> dict[str, Kernel]:
            kernels = self.engine.build("clnet_kernels", file, **self.macros, **sizes, PTX=real, SIZE=size)
            kernels[main].prefer(size)
            return kernels

        kernels = build(warps * WARP if real else warps)
        allowed = kernels[main].work_group_size  # the user or the driver may overrule the size
        if not real or allowed == warps * WARP:
            return kernels
        if allowed < WARP:
            return {}
        kernels = build(allowed)
        return kernels if kernels[main].work_group_size == allowed else {}

    @property
    def _on_cpu(self) -> bool:
        return self.engine.device.kind == "cpu"

    @property
    def _item_bytes(self) -> int:
        """The registers that a lane needs for each of its items: the sums, and for KL the item itself."""
        return self.k * self.dtype.itemsize * (1 if self.frobenius else 2)


class OnePass(NamedTuple):
    """The kernel that does both halves of a KL iteration with one reading of V, and its number of chunks."""

    kernel: Kernel
    chunks: int


def one_pass_for(layout: Layout, model: Model, long: int, short: int, runs: int) -> OnePass | None:
    """Build ``nmf_one_pass.cl`` for blocks of ``long`` by ``short``, or return None if the sweeps are to run.

    Its sums have another order than theirs, so a rule chooses between the two, and a timing never does.
    """
    engine, lanes = layout.engine, layout.pitch(short) // _ITEMS_PER_LANE
    possible = layout.dense and layout.dtype == np.float32 and layout.k <= _MOST_RANK and lanes <= _MOST_LANES
    if not (possible and model == Model() and one_pass_pays(engine, long, short, runs)):
        return None
    file: tuple[str, ...] = "clnet_kernels", "nmf_one_pass.cl"
    ptx = (1, 0) if engine.device.is_nvidia else (0,)
    macros = engine.choose(*file, PREFETCH=(16, 8), PTX=ptx) | layout.macros
    macros["LANES"] = max(8, 1 << (lanes - 1).bit_length())
    kernel = engine.build(*file, **macros)["nmf_one_pass"]
    kernel.prefer(size := round_up(lanes, 32))
    registers = size * (2 * _ITEMS_PER_LANE * layout.k + _OTHER_REGISTERS)
    at_once = engine.device.compute_units * (_UNIT_REGISTERS // registers)
    return OnePass(kernel, max(at_once // runs, ceil_div(long, _LONGEST_CHUNK)))


def one_pass_pays(engine: Engine, long: int, short: int, runs: int) -> bool:
    """Tell whether reading V is what limits the speed. With several runs it is not: they share the cache."""
    suited = engine.device.is_nvidia and engine.device.local_memory >= _LOCAL_BYTES
    return suited and runs == 1 and short >= _FEWEST_ITEMS and long * short >= _FEWEST_CELLS
