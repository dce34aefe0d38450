"""Streaming arrays that the device has no room for, from pinned (page-locked) host memory."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.engine.binding import cl
from clnet.engine.memory import Buffer, Memory, driver_errors
from clnet.engine.pinned import pinned_empty

_SLOTS = 2  # one is filled while kernels read the other


class Feed:
    """A buffer stream: parts that stay on the host and pass through the device each time it is iterated.

    A part is a few arrays, of the same types in every part. They pass through two slots, on a second queue,
    so that one is copied while kernels use the other. For a card they are kept in pinned host memory.
    """

    def __init__(self, memory: Memory, parts: Sequence[Sequence[NDArray[Any]]], pin: bool) -> None:
        self._memory = memory
        columns = list(zip(*parts, strict=True))
        self._slots = [
            [Buffer(memory, (max(array.size for array in column),), column[0].dtype) for column in columns]
            for _ in range(_SLOTS)
        ]
        self._parts = [[self._on_host(array, pin) for array in part] for part in parts]
        self._copies: list[list[cl.Event]] = [[] for _ in range(_SLOTS)]

    def __iter__(self) -> Iterator[list[Buffer]]:
        """Yield each part as flat buffers, which are as large as the largest part needs.

        They hold the part for the kernels that are started before the next part is asked for.
        """
        sent = 0
        for number in range(len(self._parts)):
            with driver_errors("stream to the device"):
                while sent < min(number + _SLOTS, len(self._parts)):
                    self._send(sent)
                    sent += 1
                if copies := self._copies[number % _SLOTS]:
                    cl.enqueue_barrier(self._memory.queue, wait_for=copies)
            yield self._slots[number % _SLOTS]

    def _on_host(self, array: NDArray[Any], pin: bool) -> NDArray[Any]:
        pinned = pinned_empty(self._memory.copy_queue, array.shape, array.dtype) if pin else None
        if pinned is None:
            return np.ascontiguousarray(array)
        pinned[...] = array
        return pinned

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
