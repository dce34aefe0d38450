"""Host memory that a card can copy from directly: several times faster, and without the host's help."""

import ctypes
import math
from typing import Any, cast

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

_LOCATION_HOST_NV, _PINNED_NV = 1, 2


def pinned_empty(queue: cl.CommandQueue, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any] | None:
    """There is only so much of such memory, so there may be none."""
    try:
        if (size := math.prod(shape) * np.dtype(dtype).itemsize) and (home := _host_buffer(queue, size)):
            array, _ = cl.enqueue_map_buffer(queue, home, cl.map_flags.WRITE, 0, shape, np.dtype(dtype))
            return np.asarray(array)
    except (cl.Error, OSError, AttributeError):
        pass
    return None


def pinned_copy(queue: cl.CommandQueue, array: NDArray[Any]) -> NDArray[Any]:
    """Without pinned memory, a contiguous array serves as it is."""
    if (copy := pinned_empty(queue, array.shape, array.dtype)) is None:
        return np.ascontiguousarray(array)
    copy[...] = array
    return copy


def _host_buffer(queue: cl.CommandQueue, size: int) -> cl.Buffer | None:
    """NVIDIA's driver backs the standard kind with as much device memory, so there it takes an extension."""
    platform, flags = queue.device.platform, cl.mem_flags.READ_ONLY
    if "NVIDIA" not in platform.name:
        return cl.Buffer(queue.context, flags | cl.mem_flags.ALLOC_HOST_PTR, size)
    if "cl_nv_create_buffer" not in queue.device.extensions:
        return None
    pointer, bits = ctypes.c_void_p, ctypes.c_uint64
    find = ctypes.CDLL(cl._cl.__file__).clGetExtensionFunctionAddressForPlatform  # in pyopencl's own loader
    find.restype = pointer
    if not (address := find(pointer(platform.int_ptr), b"clCreateBufferNV")):
        return None
    create = ctypes.CFUNCTYPE(pointer, pointer, bits, bits, ctypes.c_size_t, pointer, pointer)(address)
    handle = create(queue.context.int_ptr, flags, _LOCATION_HOST_NV | _PINNED_NV, size, None, None)
    return cast(cl.Buffer, cl.Buffer.from_int_ptr(handle, retain=False)) if handle else None
