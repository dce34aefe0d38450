"""Building blocks for algorithms. The names in ``__all__`` are public."""

from clnet.errors import examples
from clnet.ops.estimator import Estimator
from clnet.ops.planes import DevicePlanes, bit_planes
from clnet.ops.ranks import centred_ranks, correlations, sorted_order
from clnet.ops.statistics import Null, qvalues
from clnet.ops.streams import random_keys, random_normals
from clnet.ops.threads import slices, thread_map

__all__ = [
    "DevicePlanes",
    "Estimator",
    "Null",
    "bit_planes",
    "centred_ranks",
    "correlations",
    "examples",
    "qvalues",
    "random_keys",
    "random_normals",
    "slices",
    "sorted_order",
    "thread_map",
]
