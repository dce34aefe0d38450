"""Checks that any plugin can run on every device present. They need no test framework, and suit pytest.

Each takes an algorithm's name, and its data and options as ``clnet.run`` does. Without data it takes those of
the algorithm's demo. A failure is an ``AssertionError`` that names the two runs and the first cell in which
they differ.

Floats may differ by ``tolerance`` times the largest size in their column. All else must be equal.
"""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clnet.context import Reporter
from clnet.engine.devices import Device, discover
from clnet.engine.selection import HOW_TO_GET_A_DEVICE
from clnet.errors import ClnetWarning, InputError
from clnet.registry import installed
from clnet.result import Result
from clnet.runner import execute

if TYPE_CHECKING:
    import pandas as pd

    from clnet.engine.core import Engine

__all__ = ["check_algorithm", "check_backends", "check_seed", "check_work_groups", "devices"]

# A CPU also runs as a GPU, so that the code that is meant for one is tested without one.
_SHAPES = (("cpu", 1), ("gpu", 1), ("gpu", 7), ("gpu", 64))


def devices() -> list[str | int]:
    """Every value for ``device=`` on this machine: "numpy", and then the index of each OpenCL device.

    Without such a device this warns, or fails if the variable ``CI`` is set. So do the checks.
    """
    return ["numpy", *(device.index for device in _present())]


def check_algorithm(algorithm: str, data: Any = None, *, tolerance: float = 0, **options: Any) -> None:
    """All three checks."""
    check_seed(algorithm, data, **options)
    check_backends(algorithm, data, tolerance=tolerance, **options)
    check_work_groups(algorithm, data, tolerance=tolerance, **options)


def check_backends(algorithm: str, data: Any = None, *, tolerance: float = 0, **options: Any) -> None:
    """Every device gives what NumPy gives."""
    run = _runner(algorithm, data, options)
    expected = run("numpy")
    for device in _present():
        _compare(expected, run(device.index), tolerance, f"{algorithm} on NumPy and on {device.name}")


def check_work_groups(algorithm: str, data: Any = None, *, tolerance: float = 0, **options: Any) -> None:
    """Each device gives one result at its usual work-group size and at 1, 7 and 64, as a CPU and as a GPU."""
    run = _runner(algorithm, data, options)
    for device in _present():
        expected = run(device.index)
        for kind, size in _SHAPES:
            found = run(partial(_engine, replace(device, kind=kind), size))
            runs = (
                f"{algorithm} on {device.name}, as usual and as a {kind.upper()} with work-groups of {size}"
            )
            _compare(expected, found, tolerance, runs)


def check_seed(algorithm: str, data: Any = None, **options: Any) -> None:
    """On NumPy and on each device, two runs with one seed give exactly one result."""
    run = _runner(algorithm, data, options)
    names: dict[str | int, str] = {"numpy": "NumPy"}
    for device, name in (names | {each.index: each.name for each in _present()}).items():
        _compare(run(device), run(device), 0, f"two runs of {algorithm} on {name} with one seed")


def _present() -> list[Device]:
    problems: list[str] = []
    if not (found := list(discover(problems))):
        message = " ".join(
            ["No OpenCL device works, so no kernel is tested.", *(problems or [HOW_TO_GET_A_DEVICE])]
        )
        if os.environ.get("CI"):
            raise AssertionError(message)
        Reporter().warn(message)
    return found


def _engine(device: Device, work_group_size: int) -> "Engine":
    from clnet.engine.core import Engine

    return Engine(device, work_group_size=work_group_size)


def _runner(algorithm: str, data: Any, options: dict[str, Any]) -> Callable[[Any], Result]:
    seed, megabytes = options.pop("seed", 0), options.pop("device_memory", None)
    if data is None:
        entry = installed().find(algorithm)
        if not entry.algorithm.demo:
            raise InputError(f"{algorithm} has no demo to take data from. Give the check some data.")
        demo = entry.load(entry.algorithm.demo)(seed)
        data, options = demo.data, {**demo.options, **options}

    def run(device: Any) -> Result:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ClnetWarning)  # test data is small, and that is no news
            return execute(algorithm, data, options, device, seed, Reporter(), megabytes)

    return run


def _compare(first: Result, second: Result, tolerance: float, runs: str) -> None:
    if difference := _difference(first, second, tolerance):
        raise AssertionError(f"The results of {runs} differ: {difference}.")
    if not any(table.size for table in first.tables.values()) and not first._files:
        raise AssertionError(
            f"The results of {runs} are empty, which proves nothing. Give data with a signal."
        )


def _difference(first: Result, second: Result, tolerance: float) -> str | None:
    names = [[*result, *result._files] for result in (first, second)]
    if names[0] != names[1]:
        return f"one has {names[0]}, and the other {names[1]}"
    for name in first:
        if difference := _table_difference(first[name], second[name], tolerance):
            return f"in the table {name}, {difference}"
    if tolerance == 0:  # what a file of another kind holds is not known, so it cannot be nearly the same
        for name in first._files:
            if _content(first._files, name) != _content(second._files, name):
                return f"the file {name} is not the same"
    return None


def _content(files: Mapping[str, Any], name: str) -> bytes:
    return b"".join(
        each.encode(errors="replace") if isinstance(each, str) else each for each in files[name]()
    )


def _table_difference(first: "pd.DataFrame", second: "pd.DataFrame", tolerance: float) -> str | None:
    if first.shape != second.shape:
        return f"one has the shape {first.shape}, and the other {second.shape}"
    if not (first.columns.equals(second.columns) and first.index.equals(second.index)):
        return "the labels of the rows or the columns are not the same"
    for (title, left), (_, right) in zip(first.items(), second.items(), strict=True):
        if "f" in (left.dtype.kind, right.dtype.kind) and {left.dtype.kind, right.dtype.kind} <= set("fiu"):
            x, y = (column.to_numpy(np.float64, na_value=np.nan) for column in (left, right))
            largest = np.abs(x[np.isfinite(x)]).max(initial=0)
            same = np.isclose(x, y, rtol=0, atol=tolerance * largest, equal_nan=True)
        else:
            same = ((left == right).fillna(False) | (left.isna() & right.isna())).to_numpy(bool)
        if not same.all():
            row = int(same.argmin())
            return (
                f"column {title}, row {first.index[row]} is {left.iloc[row]} in one and {right.iloc[row]} in "
                f"the other ({(~same).sum():,} of {len(same):,} cells in that column differ)"
            )
    return None
