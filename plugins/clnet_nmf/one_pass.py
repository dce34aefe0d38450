"""When a KL iteration takes ``nmf_one_pass.cl``, which reads V once where the sweeps read it twice.

Its sums have another order than theirs, so a rule chooses between the two, and a timing never does.
"""

from typing import NamedTuple

import numpy as np

from clnet import Kernel
from clnet_nmf.backend import Model
from clnet_nmf.layout import LONGEST_CHUNK, Layout, panel_of, parts, round_up

_MOST_LANES, _ITEMS_PER_LANE = 256, 8
_MOST_RANK = 10  # a lane's items and sums then take 160 registers
_LOCAL_BYTES = 48 << 10


class OnePass(NamedTuple):
    kernel: Kernel
    chunks: int


def one_pass_for(layout: Layout, model: Model, long: int, short: int, runs: int) -> OnePass | None:
    lanes = layout.pitch(short) // _ITEMS_PER_LANE
    possible = layout.dense and layout.dtype == np.float32 and model == Model()
    if not (possible and layout.k <= _MOST_RANK and lanes <= _MOST_LANES and pays(layout, long, short, runs)):
        return None
    engine, size = layout.engine, round_up(lanes, 32)
    kernel = engine.build(
        "clnet_kernels",
        "nmf_one_pass.cl",
        K=layout.k,
        FROBENIUS=False,
        DOUBLE=False,
        LANES=layout.lanes,
        PANEL=panel_of(engine),
        MOST_LANES=_MOST_LANES,
        ROWS=ROWS,
    )["nmf_one_pass"]
    kernel.prefer(size)
    at_once = engine.device.compute_units * (_MOST_LANES // size) * WAVES
    return OnePass(kernel, max(at_once // runs, parts(long, LONGEST_CHUNK)))

ROWS=4
WAVES=1

def pays(layout: Layout, long: int, short: int, runs: int) -> bool:
    device = layout.engine.device
    return "NVIDIA" in device.platform and device.local_memory >= _LOCAL_BYTES and runs == 1
