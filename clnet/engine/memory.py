"""Device buffers within a memory budget.

When a launch needs room, the least recently used buffers move to the host, and come back when they are
next used. So an algorithm only has to cut its arrays into tiles of which one launch's worth fits. They move
as well when the device turns out to have less room than the budget.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from itertools import count
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clnet.engine import forking
from clnet.engine.binding import cl
from clnet.engine.pinned import is_pinned, pinned_empty
from clnet.util.address_space import has_addresses_for, limit_advice
from clnet.util.errors import DeviceError
from clnet.util.threads import for_each, shifted, slices

_T = TypeVar("_T")
_OUT_OF_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,  # of work that fails after it is queued
)
_PATTERN_BYTES = 128  # the most allowed; PoCL copies a pattern at a time
# A larger array goes to or from a card by way of pinned memory, which several cores fill or empty. A driver
# does that on one core, which costs aracne 2 s at 50,000 samples.
STAGED_BYTES = 1 << 26
_THREADS = 8
_SPARE_BYTES = 128 << 20  # of address space, for what other threads take before a buffer is first used


def is_out_of_memory(error: cl.Error) -> bool:
    """Say whether a driver's error may mean that the device is full."""
    return error.code in _OUT_OF_MEMORY


@forking.kept_in_forks
@cache
def context_of(device: cl.Device) -> cl.Context:
    """Return a device's context, which later runs share. To make and end one takes a quarter of a second."""
    return cl.Context([device])


@contextmanager
def driver_errors(action: str) -> Iterator[None]:
    """Turn a driver's error code into a message: that it "failed to" do this ``action``, and a remedy."""
    if forking.is_fork():
        raise DeviceError(f"clnet cannot {action}. {forking.FORKED}")
    try:
        yield
    except cl.Error as error:
        context_of.cache_clear()  # the fault may have left it unusable
        if is_out_of_memory(error):
            remedy = (
                "The device seems short of memory. If other programs use it, set --device-memory to the "
                "megabytes that are free, or choose another device."
            )
        else:
            remedy = "Choose another device from 'clnet list-devices', or use --device numpy."
        raise DeviceError(
            f"The OpenCL driver failed to {action} ({error}). {remedy} {limit_advice()}".strip()
        ) from error


class Buffer:
    """An array on a device. Get one from ``Engine.empty``, ``zeros`` or ``upload``.

    Its ``shape``, ``dtype``, ``size`` and ``nbytes`` are as for a NumPy array.
    """

    def __init__(self, memory: "Memory", shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.size = math.prod(shape)
        self.nbytes = self.size * self.dtype.itemsize
        self.type_code = self.dtype.str if self.size else "any"  # what a kernel call compares
        self.last_use = 0  # by the clock of its Memory
        self._memory = memory

    def read(self, rows: int | None = None, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Return a copy on the host.

        Parameters
        ----------
        rows
            Copy only so many of the first rows.
        out
            An array to fill and return, in place of a new one. That of ``Engine.host_array`` is quickest.
        """
        if rows is not None and rows < 0:
            raise ValueError(f"cannot read {rows} rows of a buffer")
        shape = self.shape if rows is None else (min(rows, self.shape[0]), *self.shape[1:])
        array = np.empty(shape, self.dtype) if out is None else out
        if (array.shape, array.dtype) != (shape, self.dtype) or not array.flags.c_contiguous:
            raise ValueError(f"out must be a contiguous array of {self.dtype}, of shape {shape}")
        if array.size:
            with driver_errors("read from the device"):
                if self._memory.should_stage(array):
                    self._read_staged(array.reshape(-1))
                else:
                    self._enqueue(cl.enqueue_copy, array, self._on_device())
            self._memory.queued_seconds = 0.0
        return array

    def write(self, array: NDArray[Any]) -> None:
        """Replace the contents.

        Parameters
        ----------
        array
            It has the buffer's shape, and is converted to the buffer's type.
        """
        if array.shape != self.shape:
            raise ValueError(f"an array of shape {array.shape} does not fit a buffer of shape {self.shape}")
        if self._memory.should_stage(array):
            cells = np.ascontiguousarray(array).reshape(-1, 1)
            self.write_rows(1, lambda part, out: np.copyto(out, cells[part], "unsafe"))
        elif self.size:
            with driver_errors("write to the device"):
                self._enqueue(cl.enqueue_copy, self._on_device(), np.ascontiguousarray(array, self.dtype))

    def write_rows(self, width: int, fill: Callable[[slice, NDArray[Any]], object]) -> None:
        """Replace the contents by what ``fill(rows, out)`` gives, on several cores. Not public."""
        row_bytes = width * self.dtype.itemsize
        with driver_errors("write to the device"):
            for rows in slices(self.size // width, STAGED_BYTES // row_bytes):
                size = (rows.stop - rows.start) * row_bytes
                stage = self._memory.stage(size, pin=self.nbytes >= STAGED_BYTES).view(self.dtype)
                _in_parts(fill, rows, stage.reshape(-1, width))
                copy = partial(cl.enqueue_copy, dst_offset=rows.start * row_bytes)
                self._enqueue(copy, self._on_device(), stage)

    def _read_staged(self, cells: NDArray[Any]) -> None:
        for span in slices(len(cells), STAGED_BYTES // cells.itemsize):
            stage = self._memory.stage(cells[span].nbytes, pin=True).view(self.dtype)
            copy = partial(cl.enqueue_copy, src_offset=span.start * cells.itemsize)
            self._enqueue(copy, stage, self._on_device())
            _in_parts(lambda part, own: np.copyto(cells[part], own), span, stage)

    def fill(self, value: float) -> None:
        """Set every element.

        Parameters
        ----------
        value
            It is converted to the buffer's type.
        """
        if self.size:
            pattern = np.full(math.gcd(self.size, _PATTERN_BYTES // self.dtype.itemsize), value, self.dtype)
            with driver_errors("fill a buffer"):
                self._enqueue(cl.enqueue_fill_buffer, self._on_device(), pattern, 0, self.nbytes).wait()

    def _on_device(self) -> cl.Buffer:
        return self._memory.resident([self])[0]

    def _enqueue(self, command: Callable[..., cl.Event], *arguments: Any) -> cl.Event:
        return self._memory.attempt([self], command, self._memory.queue, *arguments)


def _in_parts(work: Callable[[slice, NDArray[Any]], object], rows: slice, stage: NDArray[Any]) -> None:
    """Call ``work(some of the rows, their part of the stage)`` on each of several cores."""

    def call(part: slice) -> None:
        work(shifted(part, rows.start), stage[part])

    for_each(call, slices(len(stage), math.ceil(len(stage) / _THREADS)), _THREADS)


class Memory:
    """Decides which buffers are on the device. A buffer's storage goes when the buffer does."""

    def __init__(self, queue: cl.CommandQueue, budget: int, max_buffer: int, is_on_host: bool) -> None:
        forking.keep_in_forks(self)
        self._is_on_host = is_on_host
        self.queue = queue
        self.copy_queue = cl.CommandQueue(queue.context)  # for copies that run beside kernels
        self.queued_seconds = 0.0  # of kernels that were started and not waited for
        self.budget = budget
        self.max_buffer = min(max_buffer, budget)
        self.peak = 0  # the most bytes that were on the device at one time
        self.spoil = False  # fill new buffers with junk, or a test might find an earlier right answer there
        self.launches: list[tuple[Any, cl.Event]] | None = None  # while tuning, each with its kernel
        self._clock = count()
        self._on_device: WeakKeyDictionary[Buffer, cl.Buffer] = WeakKeyDictionary()
        self._on_host: WeakKeyDictionary[Buffer, NDArray[Any]] = WeakKeyDictionary()

    @property
    def used(self) -> int:
        """The bytes that are on the device now."""
        return sum(buffer.nbytes for buffer in self._on_device)

    def should_stage(self, array: NDArray[Any]) -> bool:
        """Tell whether an array is best copied by way of pinned memory."""
        return not self._is_on_host and array.nbytes >= STAGED_BYTES and not is_pinned(array)

    def stage(self, size: int, pin: bool) -> NDArray[np.uint8]:
        """Return room for so many bytes on their way. If it is pinned, it lasts until the next call."""
        pinned = self._pinned if pin and not self._is_on_host and size <= STAGED_BYTES else None
        return np.empty(size, np.uint8) if pinned is None else pinned[:size]

    @cached_property
    def _pinned(self) -> NDArray[np.uint8] | None:
        return pinned_empty(self.copy_queue, (STAGED_BYTES,), np.uint8)

    def resident(self, buffers: Sequence[Buffer]) -> list[cl.Buffer]:
        """Put all these buffers on the device at once, and return their handles."""
        handles = []
        for buffer in buffers:
            if (handle := self._on_device.get(buffer)) is None:
                self._make_room(buffer, keep=buffers)
                handle = self.attempt(buffers, self._bring, buffer)
            buffer.last_use = next(self._clock)
            handles.append(handle)
        return handles

    def attempt(self, keep: Sequence[Buffer], step: Callable[..., _T], *arguments: Any) -> _T:
        """Take a step that uses these buffers. If the driver has no room, move all others out and try again.

        A driver may put off an allocation until the buffer's first use, so any use can be refused.
        """
        try:
            return step(*arguments)
        except cl.Error as error:
            if not is_out_of_memory(error):
                raise
        self._spill(math.inf, keep)
        return step(*arguments)

    def _make_room(self, buffer: Buffer, keep: Sequence[Buffer]) -> None:
        needed = sum(each.nbytes for each in set(keep))
        if needed > self.budget or buffer.nbytes > self.max_buffer:
            raise DeviceError(
                f"One step needs {needed / 1e6:,.2f} MB of device memory, {buffer.nbytes / 1e6:,.2f} MB in "
                f"one piece; the limits are {self.budget / 1e6:,.2f} and {self.max_buffer / 1e6:,.2f} MB. "
                "Raise --device-memory or CLNET_DEVICE_MEMORY, choose a larger device, or use --device numpy."
            )
        self._spill(self.used + buffer.nbytes - self.budget, keep)
        if self._is_on_host:
            absent = sum(each.nbytes for each in set(keep) if each not in self._on_device)
            if not has_addresses_for(absent + _SPARE_BYTES):  # PoCL would abort
                raise DeviceError(f"One step needs {absent / 1e6:,.0f} MB more of memory. {limit_advice()}")

    def _spill(self, excess: float, keep: Sequence[Buffer]) -> None:
        for idle in sorted(set(self._on_device) - set(keep), key=lambda each: each.last_use):
            if excess <= 0:
                break
            self.copy_queue.finish()
            contents = np.empty(idle.shape, idle.dtype)
            if idle.size:
                cl.enqueue_copy(self.queue, contents, self._on_device[idle])
                self.queued_seconds = 0.0
            self._on_host[idle] = contents
            self._on_device.pop(idle).release()
            excess -= idle.nbytes

    def _bring(self, buffer: Buffer) -> cl.Buffer:
        """Put a buffer on the device. If the driver refuses, nothing has changed."""
        handle = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, max(buffer.nbytes, 1))
        contents = self._on_host.get(buffer)
        if contents is None and self.spoil:
            contents = np.full(buffer.nbytes, 0xA5, np.uint8)
        if contents is not None and buffer.size:
            cl.enqueue_copy(self.queue, handle, contents)
        self._on_device[buffer] = handle
        self._on_host.pop(buffer, None)
        self.peak = max(self.peak, self.used)
        return handle
