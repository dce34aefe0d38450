"""Pinned (page-locked) host memory, which a card copies several times faster, and without the host's help.

On NVIDIA's cards the standard kind takes as much device memory too. The extension that avoids that is called
through ``ctypes``, since pyopencl does not wrap it.
"""

import ctypes
import math
from contextlib import suppress
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clnet.engine import quirks
from clnet.engine.binding import cl, loader

_LOCATION_HOST_NV, _PINNED_NV = 1, 2


def is_pinned(array: Any) -> bool:
    """Tell whether an array is from ``pinned_empty``, or is a view of one."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, cl.MemoryMap)


def pinned_empty(queue: cl.CommandQueue, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any] | None:
    """Allocate an array in pinned host memory, or return None if the driver refuses."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    with suppress(cl.Error, OSError, AttributeError):
        if size and (buffer := _pinned_buffer(queue, size)):
            array, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, shape, np.dtype(dtype))
            return np.asarray(array)
    return None


def _pinned_buffer(queue: cl.CommandQueue, size: int) -> cl.Buffer | None:
    platform, flags = queue.device.platform, cl.mem_flags.READ_ONLY
    if not quirks.mirrors_pinned_memory(platform.name):
        return cl.Buffer(queue.context, flags | cl.mem_flags.ALLOC_HOST_PTR, size)
    if "cl_nv_create_buffer" not in queue.device.extensions:
        return None
    find = loader().clGetExtensionFunctionAddressForPlatform
    pointer, bits = ctypes.c_void_p, ctypes.c_uint64
    find.restype = pointer
    if not (address := find(pointer(platform.int_ptr), b"clCreateBufferNV")):
        return None
    create = ctypes.CFUNCTYPE(pointer, pointer, bits, bits, ctypes.c_size_t, pointer, pointer)(address)
    handle = create(queue.context.int_ptr, flags, _LOCATION_HOST_NV | _PINNED_NV, size, None, None)
    return cast(cl.Buffer, cl.Buffer.from_int_ptr(handle, retain=False)) if handle else None
