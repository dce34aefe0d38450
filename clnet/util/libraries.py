"""Giving C libraries their settings as they load, without leaving these in the program's environment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module

from clnet.util.address_space import address_limit, has_addresses_for
from clnet.util.machine import ADDRESSES_PER_CORE, cores

_TIGHT_BYTES = 8 << 30
_BLAS_BYTES = 128 << 20


@contextmanager
def library_variables(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set or, with None, unset variables for C libraries alone. Afterwards they follow ``os.environ``."""
    try:
        _put(variables)
        yield
    finally:
        _put({name: os.environ.get(name) for name in variables})


@contextmanager
def restoring(*names: str) -> Iterator[None]:
    """Put these variables of ``os.environ`` back afterwards. Some packages set one as they are imported."""
    earlier = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in earlier.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _put(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.unsetenv(name)
        else:
            os.putenv(name, value)


def load_sparingly() -> None:
    """Under a tight limit on address space, load BLAS and Arrow so that they reserve little of it.

    Otherwise BLAS takes room for every core of the machine, and Arrow a gigabyte at a time, and either may
    abort. This changes nothing in a library that is already loaded, or that the user has set up.
    """
    limit = address_limit()
    if limit is None or limit > max(_TIGHT_BYTES, (os.cpu_count() or 1) * ADDRESSES_PER_CORE):
        return
    wanted = {"OMP_NUM_THREADS": str(cores()), "ARROW_DEFAULT_MEMORY_POOL": "system"}
    variables = {name: os.environ.get(name, value) for name, value in wanted.items()}
    with library_variables(variables), suppress(ImportError, MemoryError):  # a run will name the limit
        _take_blas_buffers()
        arrow = import_module("pyarrow")
        arrow.default_memory_pool()  # Arrow reads each variable at its first use
        arrow.cpu_count()


def _take_blas_buffers() -> None:
    """Have NumPy's BLAS and SciPy's allocate now. Later, with no room left, they would retry for ever."""
    square = import_module("numpy").ones((300, 300))
    blas = import_module("scipy.linalg.blas")
    if has_addresses_for(_BLAS_BYTES):
        blas.dgemm(1, square, square @ square)
