"""Running a kernel: its work-group size, and launches short enough for a display watchdog and for Ctrl-C."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from clnet.engine.arguments import check_arguments
from clnet.engine.binding import cl
from clnet.engine.devices import Device
from clnet.engine.memory import Buffer, Memory, driver_errors
from clnet.engine.programs import COMPILING, Compiled, compiling
from clnet.engine.tuning import Program, Setting, Tuning
from clnet.util.errors import DeviceError

LAUNCH_SECONDS = 0.1
_MAX_GROWTH = 8  # from the tasks of one launch to those of the next
_GPU_WORK_GROUP = 128
_STATUS = cl.status_code
_BAD_ARGUMENT = _STATUS.INVALID_ARG_SIZE, _STATUS.INVALID_ARG_VALUE, _STATUS.INVALID_MEM_OBJECT


class _Call(NamedTuple):
    """One call of a kernel. Calls of one ``shape``, their tasks and buffer sizes, are taken to cost alike."""

    tasks: int
    shape: tuple[int, ...]
    arguments: list[Any]
    buffers: list[Buffer]


class Kernel:
    """A compiled kernel that follows ``launch.cl``. Call it with a number of tasks and its arguments.

    Its ``name`` is that in the source. It must be right at any ``work_group_size``. That is 1 on a CPU and
    about 128 on a GPU, within the compiled kernel's limit and preferred multiple, unless it is tuned.

    A call checks its arguments against the kernel's parameters, through macros and one-line typedefs. If a
    driver does not tell the types, a Python number goes in 32 bits and a NumPy scalar as it is, and only
    their count and sizes are checked.

    What each parameter takes
    -------------------------
    A pointer to integers, or to vectors of them
        A buffer of integers or booleans of that size. The sign is not compared, so ``uint *`` takes int32,
        and reads -1 as 4,294,967,295.
    A pointer to floats, or to vectors of them
        A buffer of floats of that size, or of complex numbers made of them. To read floats as bits, upload
        ``array.view(np.uint32)``.
    A pointer to ``void`` or to a struct
        Any buffer. Every pointer also takes an empty buffer, or one of a structured type.
    An integer
        A Python or NumPy integer or boolean within its range, and never a float. A NumPy integer of its very
        size goes as it is, whatever its sign.
    A ``float`` or a ``double``
        A Python or NumPy integer or float, which is rounded to it.
    A vector or a struct
        A NumPy scalar of its size, as it is.
    """

    def __init__(
        self,
        compiled: Compiled,
        device: Device,
        memory: Memory,
        program: Program,
        tuning: Tuning,
        forced_size: int | None,
    ) -> None:
        self._handle, self._parameters, self._save_program = compiled
        self.name = self._handle.function_name
        self._memory = memory
        self._min_batch = device.compute_units
        self._batches: dict[tuple[int, ...], int] = {}  # the tasks for one launch, by shape of call
        self._seconds: dict[tuple[int, ...], float] = {}
        self._checked_types: list[Any] | None = None  # those of the last call; the next seldom differs
        self._numpy_types: list[Any] = []

        def ask(fact: Any) -> Any:
            return self._handle.get_work_group_info(fact, device.handle)

        info = cl.kernel_work_group_info
        if (local := ask(info.LOCAL_MEM_SIZE)) > device.local_memory:
            raise DeviceError(
                f"The kernel {self.name} needs {local:,} bytes of local memory, and {device.name} has "
                f"{device.local_memory:,}. Choose another device, or use --device numpy."
            )
        # With one work-item a task is a plain loop, which is what a CPU's compiler does best.
        multiple = max(1, ask(info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE))
        self._usual_size = 1 if device.kind == "cpu" else max(1, _GPU_WORK_GROUP // multiple) * multiple
        self._forced_size = forced_size  # it overrules the usual and the tuned one
        self._tuning = tuning
        self.largest_size: int = min(ask(info.WORK_GROUP_SIZE), device.max_work_group)
        self.size_setting = Setting(program, self.name, of_kernel=True)
        self.is_tunable = True

    @property
    def work_group_size(self) -> int:
        """``CLNET_WORK_GROUP_SIZE``, the tuned size or the usual one, within what the device allows."""
        tuned = self._tuning.values.get(self.size_setting) if self.is_tunable else None
        return min(self._forced_size or tuned or self._usual_size, self.largest_size)

    def prefer(self, work_group_size: int) -> None:
        """Set the usual work-group size, and leave it out of tuning.

        Parameters
        ----------
        work_group_size
            The size that the kernel is built around. It must still be right at any other.
        """
        self._usual_size = max(1, work_group_size)
        self.is_tunable = False

    def __call__(
        self,
        tasks: int,
        *arguments: Buffer | float | np.generic,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """Run all tasks and wait for them.

        Each launch is timed, and the next is sized to take 0.1 s, which suits a display's watchdog and
        Ctrl-C. So keep a task small.

        Parameters
        ----------
        tasks
            How many work-groups to run.
        arguments
            Those after ``TASKS``. A buffer must have the declared type of element, and a number is converted
            to its declared type. A wrong type or number of arguments is a ``TypeError``, and a number that
            its type cannot hold is an ``OverflowError``.
        progress
            It is told what share of the tasks each launch finished.
        """
        with driver_errors(f"run the kernel {self.name}"):
            self._run(self._prepare_call(tasks, arguments), progress)

    def enqueue(self, tasks: int, *arguments: Buffer | float | np.generic) -> None:
        """Start all tasks, in a loop of many short calls, without waiting for them.

        It does wait until it has timed the job as short, and whenever 0.2 s of work is queued. Kernels run in
        the order of their calls, and reading a buffer waits for them all.

        Parameters
        ----------
        tasks, arguments
            As for a call.
        """
        with driver_errors(f"run the kernel {self.name}"):
            call = self._prepare_call(tasks, arguments)
            seconds = self._seconds.get(call.shape, math.inf)
            if seconds > LAUNCH_SECONDS:
                self._run(call, None)
            elif tasks:
                if self._memory.queued_seconds > 2 * LAUNCH_SECONDS:
                    self._wait_for_queue()
                self._start(call, 0, tasks)
                self._memory.queued_seconds += seconds

    def _prepare_call(self, tasks: int, arguments: Sequence[Any]) -> _Call:
        types = [each.type_code if type(each) is Buffer else type(each) for each in arguments]
        if types != self._checked_types:
            self._check_types(arguments)
            self._checked_types = types
        buffers = [each for each in arguments if type(each) is Buffer]
        handles = iter(self._memory.resident(buffers))
        pairs = zip(arguments, self._converters, strict=True)
        values = [convert(each) if convert else next(handles) for each, convert in pairs]
        return _Call(tasks, (tasks, *[buffer.nbytes for buffer in buffers]), values, buffers)

    def _check_types(self, arguments: Sequence[Any]) -> None:
        passing = check_arguments(self.name, self._parameters, arguments)
        self._converters = [each.convert for each in passing]
        numpy_types = [np.uint32, *(each.numpy_type for each in passing)]
        if numpy_types != self._numpy_types:
            with COMPILING:  # pyopencl sets a number a hundred times faster if it is told the type beforehand
                self._handle.set_arg_types(numpy_types)
            self._numpy_types = numpy_types

    def _wait_for_queue(self) -> None:
        self._memory.queue.finish()
        self._memory.queued_seconds = 0.0

    def _run(self, call: _Call, progress: Callable[[float], None] | None) -> None:
        """Run a call in batches of tasks. What a task costs is learnt by starting small, for each shape."""
        batch = self._batches.get(call.shape, self._min_batch)
        well_timed = []  # batches that come from a launch long enough to go by
        done, spent = 0, 0.0
        self._wait_for_queue()
        while done < call.tasks:
            taken = min(batch, call.tasks - done)
            # PoCL finishes compiling at a call's first launch.
            with nullcontext() if done or call.shape in self._batches else compiling():
                start = perf_counter()
                self._start(call, done, taken).wait()
                seconds = perf_counter() - start
            if taken == batch or seconds > LAUNCH_SECONDS:
                fitting = int(taken * LAUNCH_SECONDS / max(seconds, 1e-6))
                batch = max(self._min_batch, min(fitting, _MAX_GROWTH * batch))
            if seconds > LAUNCH_SECONDS / 4:
                well_timed.append(batch)
            done += taken
            spent += seconds
            if progress:
                progress(taken / call.tasks)
        if not self._batches:
            self._save_program()
        # Tasks can differ in cost, so the next call starts with the batch that suited the slowest.
        self._batches[call.shape] = min(well_timed, default=batch)
        self._seconds[call.shape] = spent

    def _start(self, call: _Call, first_task: int, tasks: int) -> cl.Event:
        try:
            self._handle.set_args(first_task, *call.arguments)
        except cl.LogicError as error:
            if error.code not in _BAD_ARGUMENT:
                raise
            raise TypeError(
                f"An argument does not fit its parameter of the kernel {self.name}, where TASKS is the first "
                f"({error}). Check their order and sizes: a Python number goes in 32 bits."
            ) from error
        memory, size = self._memory, self.work_group_size
        launch = memory.queue, self._handle, (tasks * size,), (size,)
        event = memory.attempt(call.buffers, cl.enqueue_nd_range_kernel, *launch)
        if memory.launches is not None:
            memory.launches.append((self, event))
        return event
