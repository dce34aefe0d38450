"""An engine with no device behind it. It notes which programs are built and which kernels are launched."""

from collections import defaultdict
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from clnet.engine.core import Engine
from clnet.engine.memory import Buffer
from clnet.engine.sources import load_source
from clnet.engine.tuning import Tuning


class Program(NamedTuple):
    """What ``Engine.build`` gives the driver. The ``name`` is that of its files."""

    name: str
    source: str
    options: tuple[str, ...]

    def __str__(self):
        return " ".join([self.name, *(option[2:] for option in self.options if option.startswith("-D"))])


class DryEngine(Engine):
    """``launched`` has the names of the kernels that ran, for each program that was built."""

    def __init__(self, device):
        self.device, self.tuning, self.worker_number, self.programs = device, Tuning(), 0, {}
        self.memory = SimpleNamespace(budget=device.memory, max_buffer=device.max_buffer)
        self.launched = defaultdict(set)

    def _compile(self, package, files, options):
        program = Program(" ".join(files), load_source(package, *files), tuple(options))
        return _Kernels(self.launched[program])

    def empty(self, shape, dtype):
        return _Zeros(self.memory, shape if isinstance(shape, tuple) else (shape,), dtype)

    def host_array(self, shape, dtype):
        return np.zeros(shape, dtype)


class _Kernels(dict):
    def __init__(self, launched):
        self._launched = launched

    def __missing__(self, name):
        return self.setdefault(name, _Kernel(name, self._launched))


class _Kernel:
    work_group_size = 128

    def __init__(self, name, launched):
        self.name, self._launched = name, launched

    def prefer(self, work_group_size):
        self.work_group_size = work_group_size

    def enqueue(self, tasks, *arguments, progress=None):
        self._launched.add(self.name)

    __call__ = enqueue


class _Zeros(Buffer):
    """A buffer that keeps nothing."""

    def read(self, rows=None, out=None):
        return np.zeros(self.shape, self.dtype)[:rows] if out is None else out

    def write(self, *arguments):
        pass

    fill = write_rows = write
