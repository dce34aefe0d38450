"""Device buffers within a memory budget.

When a launch needs room, the buffers that have rested longest move to the host, and come back when they are
next used. So an algorithm only has to cut its arrays into tiles of which one launch's worth fits.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from clnet.errors import DeviceError

_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)
_PATTERN_BYTES = 128  # the most allowed; PoCL copies a pattern at a time


@contextmanager
def driver_errors(action: str) -> Iterator[None]:
    """Turn a driver's error code into a message with a remedy."""
    try:
        yield
    except cl.Error as error:
        if error.code in _OUT_OF_MEMORY:
            remedy = "If other programs use the device, set --device-memory to the megabytes that are free."
        else:
            remedy = "Choose another device from 'clnet list-devices', or use --device numpy."
        raise DeviceError(f"The OpenCL driver failed to {action} ({error}). {remedy}") from error


class Buffer:
    """An array on a device. Get one from ``Engine.empty``, ``zeros`` or ``upload``."""

    def __init__(self, memory: "Memory", shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.size = math.prod(shape)
        self.nbytes = self.size * self.dtype.itemsize
        self._memory = memory
        self._last_use = 0

    def read(self, rows: int | None = None) -> NDArray[Any]:
        """A copy on the host, of all of it or of its first ``rows``."""
        if rows is not None and rows < 0:
            raise ValueError(f"cannot read {rows} rows of a buffer")
        shape = self.shape if rows is None else (min(rows, self.shape[0]), *self.shape[1:])
        array = np.empty(shape, self.dtype)
        if array.size:
            with driver_errors("read from the device"):
                cl.enqueue_copy(self._memory.queue, array, *self._memory.resident([self]))
            self._memory.queued_seconds = 0.0
        return array

    def write(self, array: NDArray[Any]) -> None:
        """Replace the contents with an array of the same shape."""
        if array.shape != self.shape:
            raise ValueError(f"an array of shape {array.shape} does not fit a buffer of shape {self.shape}")
        if self.size:
            with driver_errors("write to the device"):
                (handle,) = self._memory.resident([self])
                cl.enqueue_copy(self._memory.queue, handle, np.ascontiguousarray(array, self.dtype))

    def fill(self, value: float) -> None:
        """Set every element."""
        if self.size:
            with driver_errors("fill a buffer"):
                (handle,) = self._memory.resident([self])
                pattern = np.full(
                    math.gcd(self.size, _PATTERN_BYTES // self.dtype.itemsize), value, self.dtype
                )
                cl.enqueue_fill_buffer(self._memory.queue, handle, pattern, 0, self.nbytes).wait()


class Memory:
    """Decides which buffers are on the device. A buffer's storage goes when the buffer does."""

    def __init__(self, queue: cl.CommandQueue, budget: int, max_buffer: int) -> None:
        self.queue = queue
        self.copy_queue = cl.CommandQueue(queue.context)
        self.queued_seconds = 0.0  # of kernels that were started and not waited for
        self.budget = budget
        self.peak = 0  # the most bytes that were on the device at one time
        self.spoil = False  # for tests: new storage may otherwise hold an earlier run's right answer
        self._clock = count()
        self.max_buffer = min(max_buffer, budget)
        self._on_device: WeakKeyDictionary[Buffer, cl.Buffer] = WeakKeyDictionary()
        self._on_host: WeakKeyDictionary[Buffer, NDArray[Any]] = WeakKeyDictionary()

    @property
    def used(self) -> int:
        return sum(buffer.nbytes for buffer in self._on_device)

    def resident(self, buffers: Sequence[Buffer]) -> list[cl.Buffer]:
        """Put all these buffers on the device at once, and return their handles."""
        handles = []
        for buffer in buffers:
            if (handle := self._on_device.get(buffer)) is None:
                self._make_room(buffer, keep=buffers)
                handle = self._bring(buffer)
            buffer._last_use = next(self._clock)
            handles.append(handle)
        return handles

    def _make_room(self, buffer: Buffer, keep: Sequence[Buffer]) -> None:
        needed = sum(each.nbytes for each in set(keep))
        if needed > self.budget or buffer.nbytes > self.max_buffer:
            raise DeviceError(
                f"One step needs {needed / 1e6:,.2f} MB of device memory, {buffer.nbytes / 1e6:,.2f} MB in "
                f"one piece; the limits are {self.budget / 1e6:,.2f} and {self.max_buffer / 1e6:,.2f} MB. "
                "Raise --device-memory or CLNET_DEVICE_MEMORY, choose a larger device, or use --device numpy."
            )
        excess = self.used + buffer.nbytes - self.budget
        for resting in sorted(set(self._on_device) - set(keep), key=lambda each: each._last_use):
            if excess <= 0:
                break
            self.copy_queue.finish()
            self._on_host[resting] = resting.read()
            self._on_device.pop(resting).release()
            excess -= resting.nbytes

    def _bring(self, buffer: Buffer) -> cl.Buffer:
        self._on_device[buffer] = cl.Buffer(
            self.queue.context, cl.mem_flags.READ_WRITE, max(buffer.nbytes, 1)
        )
        self.peak = max(self.peak, self.used)
        if buffer in self._on_host:
            buffer.write(self._on_host.pop(buffer))
        elif self.spoil:
            buffer.write(np.full(buffer.nbytes, 0xA5, np.uint8).view(buffer.dtype).reshape(buffer.shape))
        return self._on_device[buffer]
