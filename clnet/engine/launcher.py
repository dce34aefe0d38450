"""Running a kernel: its work-group size, and launches short enough for a display watchdog and for Ctrl-C."""

import struct
from collections.abc import Callable
from contextlib import nullcontext
from time import perf_counter
from typing import Any

import numpy as np
import pyopencl as cl

from clnet.engine.devices import Device
from clnet.engine.drivers import keep_interrupt_handler
from clnet.engine.memory import Buffer, Memory, driver_errors
from clnet.errors import DeviceError

LAUNCH_SECONDS = 0.1
_MAX_GROWTH = 8
_GPU_WORK_GROUP = 128


class Kernel:
    """A compiled kernel that follows ``launch.cl``. Call it with a number of tasks and its arguments."""

    def __init__(
        self, handle: cl.Kernel, device: Device, memory: Memory, work_group_size: int | None
    ) -> None:
        self.name = handle.function_name
        self._handle = handle
        self._memory = memory
        self._min_batch = device.compute_units
        self._batches: dict[tuple[int, ...], int] = {}

        def ask(fact: Any) -> Any:
            return handle.get_work_group_info(fact, device.handle)

        info = cl.kernel_work_group_info
        if (local := ask(info.LOCAL_MEM_SIZE)) > device.local_memory:
            raise DeviceError(
                f"The kernel {self.name} needs {local:,} bytes of local memory, and {device.name} has "
                f"{device.local_memory:,}. Choose another device, or use --device numpy."
            )
        if work_group_size is None:
            # With one work-item a task is a plain loop, which is what a CPU's compiler does best.
            multiple = max(1, ask(info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE))
            work_group_size = 1 if device.kind == "cpu" else max(1, _GPU_WORK_GROUP // multiple) * multiple
        self.work_group_size: int = min(work_group_size, ask(info.WORK_GROUP_SIZE), device.max_work_group)

    def __call__(
        self,
        tasks: int,
        *arguments: Buffer | float | np.generic,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """Run all tasks and wait for them.

        A Python int or float is passed as that type in 32 bits, and a NumPy scalar as its own type; nothing
        is converted to suit the kernel. ``progress`` is told what share of the tasks each launch finished.
        """
        if len(arguments) + 1 != self._handle.num_args:
            raise TypeError(f"{self.name} takes {self._handle.num_args - 1} arguments after TASKS")
        buffers = [argument for argument in arguments if isinstance(argument, Buffer)]
        with driver_errors(f"run the kernel {self.name}"):
            handles = iter(self._memory.resident(buffers))
            for place, argument in enumerate(arguments, 1):
                self._handle.set_arg(
                    place, next(handles) if isinstance(argument, Buffer) else _pack(argument)
                )

            self._run(tasks, (tasks, *(buffer.nbytes for buffer in buffers)), progress)

    def _run(self, tasks: int, job: tuple[int, ...], progress: Callable[[float], None] | None) -> None:
        """What a task costs is learnt by starting small, anew for each shape of job."""
        batch, done = self._batches.get(job, self._min_batch), 0
        proven = []
        while done < tasks:
            taken = min(batch, tasks - done)
            # PoCL finishes compiling at a job's first launch.
            with nullcontext() if done or job in self._batches else keep_interrupt_handler():
                seconds = self._launch(done, taken)
            if taken == batch or seconds > LAUNCH_SECONDS:
                fitting = int(taken * LAUNCH_SECONDS / max(seconds, 1e-6))
                batch = max(self._min_batch, min(fitting, _MAX_GROWTH * batch))
            if seconds > LAUNCH_SECONDS / 4:
                proven.append(batch)
            done += taken
            if progress:
                progress(taken / tasks)
        # Tasks can differ in cost, so the next call starts with the batch that suited the dearest.
        self._batches[job] = min(proven, default=batch)

    def _launch(self, first_task: int, tasks: int) -> float:
        size = self.work_group_size
        self._handle.set_arg(0, _pack(first_task))
        start = perf_counter()
        cl.enqueue_nd_range_kernel(self._memory.queue, self._handle, (tasks * size,), (size,)).wait()
        return perf_counter() - start


def _pack(scalar: float | np.generic) -> bytes:
    if isinstance(scalar, np.generic):
        return scalar.tobytes()
    if isinstance(scalar, float):
        return struct.pack("=f", scalar)
    return struct.pack("=i" if scalar < 0 else "=I", scalar)
