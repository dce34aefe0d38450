"""Building blocks for algorithms. The names in ``__all__`` are public."""

from clnet.ops.planes import DevicePlanes, bit_planes
from clnet.ops.ranks import centred_ranks, sorted_order
from clnet.ops.streams import random_keys
from clnet.ops.threads import thread_map

__all__ = ["DevicePlanes", "bit_planes", "centred_ranks", "random_keys", "sorted_order", "thread_map"]
