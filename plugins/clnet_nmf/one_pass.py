"""When a KL iteration takes ``nmf_one_pass.cl``, which reads V once where the sweeps read it twice.

Its sums have another order than theirs, so a rule chooses between the two, and a timing never does.
"""

from typing import NamedTuple

import numpy as np

from clnet import Kernel
from clnet_nmf.backend import Model
from clnet_nmf.layout import LONGEST_CHUNK, Layout, parts, round_up

_FILE: tuple[str, ...] = "clnet_kernels", "nmf_one_pass.cl"
_MOST_LANES, _ITEMS_PER_LANE = 256, 8
_MOST_RANK = 10  # a lane's items and sums then take 160 registers
_UNIT_REGISTERS, _OTHER_REGISTERS = 1 << 16, 96
_LOCAL_BYTES = 48 << 10


class OnePass(NamedTuple):
    kernel: Kernel
    chunks: int


def one_pass_for(layout: Layout, model: Model, long: int, short: int, runs: int) -> OnePass | None:
    engine, lanes = layout.engine, layout.pitch(short) // _ITEMS_PER_LANE
    possible = (
        layout.dense and layout.dtype == np.float32 and model == Model() and engine.device.kind != "cpu"
    )
    if not (possible and layout.k <= _MOST_RANK and lanes <= _MOST_LANES and pays(layout, runs)):
        return None
    macros = engine.choose(*_FILE, PREFETCH=(8, 0, 16), PTX=layout.ptx) | layout.macros
    macros["LANES"] = max(8, 1 << (lanes - 1).bit_length())
    kernel = engine.build(*_FILE, **macros)["nmf_one_pass"]
    kernel.prefer(size := round_up(lanes, 32))
    registers = size * (2 * _ITEMS_PER_LANE * layout.k + _OTHER_REGISTERS)
    at_once = engine.device.compute_units * (_UNIT_REGISTERS // registers)
    return OnePass(kernel, max(at_once // runs, parts(long, LONGEST_CHUNK)))


def pays(layout: Layout, runs: int) -> bool:
    """Several runs share V in the cache, and then the sweeps are faster."""
    return runs == 1 and any(layout.ptx) and layout.engine.device.local_memory >= _LOCAL_BYTES
