"""The rules that choose how V is swept: as it is or made dense, and with or without the matrix units.

Each way rounds otherwise, so the choice follows from the device and the sizes, and never from a timing.
``runs`` are those of the whole fit, so that it does not depend on a batch either.

The matrix units are those of NVIDIA's cards from compute capability 8.0, and serve only float32. Least
squares needs room for V at 16 bytes a cell. KL and nsNMF need a dense V, room for it at 8 bytes a cell, and k
from 13, which is rounded up to 16, to 128. Small jobs do without the units, and so does a run whose
``CLNET_WORK_GROUP_SIZE`` is below a warp.
"""

import numpy as np

from clnet_nmf.opencl_layout import Layout
from clnet_nmf.opencl_mma_kl import MatrixQuotients
from clnet_nmf.opencl_mma_products import MatrixProducts

_LEAST_KL_RANK = 16
_LEAST_COLUMNS = 20  # of all runs' factors together
_LEAST_SIDE, _LEAST_WORK = 128, 1 << 29  # with less, the padding and the extra launches cost more

# The share of V's cells that must be stored for a dense product to be the faster, if there are many columns.
_LEAST_FILL = {"matrix units": 0.025, "gpu": 0.09, "cpu": 0.4}
_LEAST_FILL_IN_FLOAT64 = 0.65  # where arithmetic limits both, on any device
_COLUMNS_FOR_A_READ = {"matrix units": 128, "gpu": 32, "cpu": 8}  # with fewer, reading V is the limit


def matrix_units_serve(layout: Layout, shape: tuple[int, int], runs: int) -> bool:
    """Tell whether a dense V of this shape is to be swept on the matrix units, if there is room."""
    if layout.dtype != np.float32 or not matrix_units_pay(layout, shape, runs):
        return False
    return bool((MatrixProducts if layout.frobenius else MatrixQuotients).kernels(layout))


def matrix_units_pay(layout: Layout, shape: tuple[int, int], runs: int) -> bool:
    """Tell whether the device has matrix units, and the job is large enough for them to be faster."""
    columns = runs * layout.k
    wide = columns >= _LEAST_COLUMNS if layout.frobenius else layout.k >= _LEAST_KL_RANK
    large = min(shape) >= _LEAST_SIDE and shape[0] * shape[1] * columns >= _LEAST_WORK
    return layout.engine.device.has_matrix_units and wide and large


def dense_product_pays(layout: Layout, fill: float, runs: int, on_matrix_units: bool) -> bool:
    """Tell whether least squares is faster dense, on a V of whose cells a share ``fill`` is stored."""
    way = "matrix units" if on_matrix_units else "cpu" if layout.engine.device.kind == "cpu" else "gpu"
    columns = runs * layout.k
    least = _LEAST_FILL[way] if layout.dtype == np.float32 else _LEAST_FILL_IN_FLOAT64
    return fill * columns >= least * max(columns, _COLUMNS_FOR_A_READ[way])
