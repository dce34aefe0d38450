"""The engine: one opened device, with its programs and its memory."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clnet.engine import forking, quirks, tuning
from clnet.engine.binding import cl
from clnet.engine.devices import Device
from clnet.engine.feed import Feed
from clnet.engine.launcher import Kernel
from clnet.engine.memory import Buffer, Memory, context_of, driver_errors, is_out_of_memory
from clnet.engine.pinned import pinned_empty
from clnet.engine.programs import build_program, compiling
from clnet.engine.sources import load_source
from clnet.util.errors import DeviceError
from clnet.util.machine import positive_setting

_USABLE_SHARE = 0.8  # the rest is left to the driver and the display
_MAX_TILE_BYTES = 1 << 30  # keeps every index within 32 bits


class Engine:
    """An OpenCL device, ready for work. An algorithm gets it as ``Context.engine``.

    Buffers beyond the ``budget`` move to the host, least recently used first, and come back when a kernel
    needs them. So only one launch's buffers must fit at a time. ``device`` describes the device.
    """

    # It uses at most so many megabytes, and a work_group_size overrules each kernel's own. One that is
    # for_tuning times its launches on the device's clock, and starts from the default settings.
    def __init__(
        self,
        device: Device,
        megabytes: float | None = None,
        work_group_size: int | None = None,
        for_tuning: bool = False,
    ) -> None:
        forking.keep_in_forks(self)
        self.device = device
        budget = int(device.memory * _USABLE_SHARE)
        if megabytes := megabytes or positive_setting("CLNET_DEVICE_MEMORY"):
            budget = min(budget, int(megabytes * 1e6))
        with driver_errors(f"open {device.name}"), compiling():
            queue = _queue_for(device, for_tuning)
            self.memory = Memory(queue, budget, device.max_buffer, is_on_host=device.kind == "cpu")
        size = work_group_size or positive_setting("CLNET_WORK_GROUP_SIZE")
        self._work_group_size = max(1, int(size)) if size and not for_tuning else None
        self.tuning = tuning.Tuning() if for_tuning else tuning.load(device).tuning
        self.worker_number = 0  # its number among the engines that work at once in this process
        self.programs: dict[tuple[str, ...], dict[str, Kernel]] = {}

    @property
    def budget(self) -> int:
        """The bytes that buffers may take on the device at one time."""
        return self.memory.budget

    @property
    def max_buffer(self) -> int:
        """The bytes that one buffer should not exceed."""
        return min(self.memory.max_buffer, _MAX_TILE_BYTES)

    def build(self, package: str, /, *files: str, **macros: int) -> dict[str, Kernel]:
        """Compile ``.cl`` files as one program, and return its kernels by name.

        A program is built once for an engine, and cached between runs until its source changes. An
        ``#include`` is looked for in the package and then among clnet's kernels. It is put in place before
        the driver sees the source, so a cache notices a change to any file.

        Parameters
        ----------
        package, files
            The Python package that holds the files, and their names.
        macros
            Whole numbers that the source sees as if by ``#define``.
        """
        defined = [f"-D{name}={int(value)}" for name, value in sorted(macros.items())]
        key = (package, *files, *defined, str(self.worker_number))
        if key not in self.programs:
            self.programs[key] = self._compile(package, files, ["-cl-std=CL1.2", "-w", *defined])
        return self.programs[key]

    def _compile(self, package: str, files: Sequence[str], options: list[str]) -> dict[str, Kernel]:
        source = load_source(package, *files)
        if self.worker_number and quirks.needs_program_per_thread(self.device.platform):
            source += f"\nconstant int clnet_twin_{self.worker_number} = 0;\n"
        names = ", ".join(files)
        with driver_errors(f"load the kernels of {names}"):
            try:
                compiled = build_program(self.memory.queue.context, self.device, source, options)
            except cl.Error as error:
                if is_out_of_memory(error):
                    raise
                raise DeviceError(
                    f"{self.device.name} cannot compile {names} with {' '.join(options)}. Unless the kernel "
                    f"is your own, choose another device or --device numpy. The compiler says:\n{error}"
                ) from error
            program = tuning.program_of(package, *files)
            kernels = [
                Kernel(each, self.device, self.memory, program, self.tuning, self._work_group_size)
                for each in compiled
            ]
        return {kernel.name: kernel for kernel in kernels}

    def choose(self, package: str, /, *files: str, **choices: Sequence[int]) -> dict[str, int]:
        """Return for each name the one of its choices that ``clnet tune`` found fastest, or else the first.

        A tuned setting holds for every build of these files, whatever the other macros::

            chosen = engine.choose("clnet_mine", "sums.cl", ROWS=(32, 16, 64), UNROLL=(1, 0))
            kernels = engine.build("clnet_mine", "sums.cl", **chosen)

        Parameters
        ----------
        package, files
            The program, as for ``build``.
        choices
            The whole numbers to try for each of its tiles or variants. None of them may change a result.
        """
        program = tuning.program_of(package, *files)
        chosen = {}
        for name, values in choices.items():
            setting = tuning.Setting(program, name, of_kernel=False)
            self.tuning.offered[setting] = values  # which tells a tuner what there is to try
            tuned = self.tuning.values.get(setting, values[0])
            chosen[name] = tuned if tuned in values else values[0]
        return chosen

    def tile_length(self, *bytes_per_item: int) -> int:
        """Return how many items a tile may have, so that a launch needs at most half the memory budget.

        Indices within such a tile fit 32 bits.

        Parameters
        ----------
        bytes_per_item
            What an item takes in each buffer of the launch. Small tables fit in the other half.
        """
        by_buffer = self.max_buffer // max(bytes_per_item)
        return max(1, min(by_buffer, self.memory.budget // (2 * sum(bytes_per_item))))

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Buffer:
        """Return a buffer with undefined contents. It takes no memory until it is first used.

        Parameters
        ----------
        shape, dtype
            As for ``numpy.empty``.
        """
        return Buffer(self.memory, shape if isinstance(shape, tuple) else (shape,), dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Buffer:
        """Return a buffer of zeros.

        Parameters
        ----------
        shape, dtype
            As for ``numpy.zeros``.
        """
        buffer = self.empty(shape, dtype)
        buffer.fill(0)
        return buffer

    def upload(self, array: NDArray[Any]) -> Buffer:
        """Copy an array to the device, and return its buffer.

        Parameters
        ----------
        array
            It keeps its shape and type, and is stored row by row.
        """
        buffer = self.empty(array.shape, array.dtype)
        buffer.write(array)
        return buffer

    def host_array(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Return an empty array on the host, from which uploads are quickest. Reuse it: it is slow to make.

        Parameters
        ----------
        shape, dtype
            As for ``numpy.empty``.
        """
        pinned = None if self.device.kind == "cpu" else pinned_empty(self.memory.copy_queue, shape, dtype)
        return np.empty(shape, dtype) if pinned is None else pinned

    def feed(self, parts: Sequence[Sequence[NDArray[Any]]]) -> Feed:
        """Return a stream of buffers, for data that the device has no room for.

        Parameters
        ----------
        parts
            A few arrays each, which kernels only read. The device needs room for two parts.
        """
        return Feed(self.memory, parts, pin=self.device.kind != "cpu")


def _queue_for(device: Device, for_tuning: bool) -> cl.CommandQueue:
    context = context_of(device.handle)
    if for_tuning:
        return cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    return (
        _shared_queue(context)
        if quirks.needs_program_per_thread(device.platform)
        else cl.CommandQueue(context)
    )


@forking.kept_in_forks
@cache
def _shared_queue(context: cl.Context) -> cl.CommandQueue:
    """Return a queue in which the runs on a program's threads take turns. Each launch has all the cores."""
    return cl.CommandQueue(context)
