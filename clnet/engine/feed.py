"""Streaming arrays that the device has no room for: one is copied while kernels work on the one before."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clnet.engine.memory import Buffer, Memory, driver_errors
from clnet.engine.pinned import pinned_copy

_SLOTS = 2


class Feed:
    """Parts that stay on the host and pass through the device, in order, each time the feed is iterated.

    A part is a few arrays, and arrives as that many flat buffers, each as large as the largest array in its
    place. They hold the part for the kernels that are started before the next part is asked for.
    """

    def __init__(self, memory: Memory, parts: Sequence[Sequence[NDArray[Any]]], pin: bool) -> None:
        self._memory = memory
        places = list(zip(*parts, strict=True))
        self._slots = [
            [Buffer(memory, (max(array.size for array in place),), place[0].dtype) for place in places]
            for _ in range(_SLOTS)
        ]
        self._parts = [
            [pinned_copy(memory.copy_queue, each) if pin else np.ascontiguousarray(each) for each in part]
            for part in parts
        ]
        self._copies: list[list[cl.Event]] = [[] for _ in range(_SLOTS)]

    def __iter__(self) -> Iterator[list[Buffer]]:
        for number in range(len(self._parts)):
            with driver_errors("stream to the device"):
                for ahead in range(number + 1 if number else 0, min(number + _SLOTS, len(self._parts))):
                    self._send(ahead)
                if copies := self._copies[number % _SLOTS]:
                    cl.enqueue_barrier(self._memory.queue, wait_for=copies)
            yield self._slots[number % _SLOTS]

    def _send(self, number: int) -> None:
        """Start a part's copy, to begin when the kernels that may read its slot have ended."""
        memory, slot = self._memory, number % _SLOTS
        handles = memory.resident(self._slots[slot])
        free = cl.enqueue_marker(memory.queue)
        memory.queue.flush()
        copy = partial(cl.enqueue_copy, memory.copy_queue, is_blocking=False, wait_for=[free])
        # pyopencl waits for a copy whose event is dropped, which keeps the host from running far ahead.
        self._copies[slot] = [
            memory.attempt(self._slots[slot], copy, handle, array)
            for handle, array in zip(handles, self._parts[number], strict=True)
            if array.size
        ]
        memory.copy_queue.flush()
