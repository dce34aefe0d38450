"""Checks that any plugin can run on every device present. They need no test framework, and suit pytest.

Each takes an algorithm's name, and its data and options as ``clnet.run`` does. Without data it takes those of
the algorithm's demo. A failure is an ``AssertionError`` that names the two runs and the first cell in which
they differ.

Floats may differ by ``within`` times the largest size in their column. All else must be equal. Files that are
no tables are compared only if ``within`` is 0.
"""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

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

__all__ = ["check_algorithm", "check_backends", "check_seed", "check_sharing", "check_work_groups", "devices"]

# A CPU also runs as a GPU, so that the code that is meant for one is tested without one.
_SHAPES = (("cpu", 1), ("gpu", 1), ("gpu", 7), ("gpu", 128))


class _Run(NamedTuple):
    result: Result
    where: str
    idle: bool  # it had a device, and built no kernel


def devices() -> list[str | int]:
    """Every value for ``device=`` on this machine: "numpy", and then the index of each OpenCL device.

    Without such a device this warns, or fails if the variable ``CI`` is set. So do the checks.
    """
    return ["numpy", *(device.index for device in _present())]


def check_algorithm(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """All four checks."""
    check_seed(algorithm, data, **options)
    check_backends(algorithm, data, within=within, **options)
    check_work_groups(algorithm, data, within=within, **options)
    check_sharing(algorithm, data, within=within, **options)


def check_backends(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """Every device gives what NumPy gives. An algorithm that leaves a device unused gets a warning."""
    run = _runner(algorithm, data, options)
    expected = run(None)
    for device in _present():
        _compare(expected, found := run(device), within)
        if found.idle:
            Reporter().warn(f"{algorithm} built no kernel on {device.name}, so this check tested none.")


def check_work_groups(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """Each device gives one result at its usual work-group size and at 1, 7 and 128, as a CPU and a GPU."""
    run = _runner(algorithm, data, options)
    for device in _present():
        expected = run(device)
        for kind, size in _SHAPES:
            _compare(expected, run(replace(device, kind=kind), size), within)


def check_seed(algorithm: str, data: Any = None, **options: Any) -> None:
    """On NumPy and on each device, two runs with one seed give exactly one result."""
    run = _runner(algorithm, data, options)
    for device in [None, *_present()]:
        _compare(run(device), run(device)._replace(where="again with the same seed"), 0)


def check_sharing(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """Three workers give what one gives, when all that passes between them is pickled, as between ranks."""
    run = _runner(algorithm, data, options)
    for device in [None, *_present()]:
        _compare(run(device), run(device, workers=3), within)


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


def _runner(algorithm: str, data: Any, options: dict[str, Any]) -> Callable[..., _Run]:
    seed, megabytes = options.pop("seed", 0), options.pop("device_memory", None)
    if data is None:
        entry = installed().find(algorithm)
        if not entry.algorithm.demo:
            raise InputError(f"{algorithm} has no demo to take data from. Give the check some data.")
        demo = entry.load(entry.algorithm.demo)(seed)
        data, options = demo.data, {**demo.options, **options}

    def run(device: Device | None, size: int | None = None, workers: int = 1) -> _Run:
        where = f"on {device.name if device else 'NumPy'}"
        if device and size:
            where += f" as a {device.kind.upper()} with work-groups of {size}"
        if workers > 1:
            where += f" with {workers} workers"

        @cache
        def engine(number: int) -> "Engine | None":
            from clnet.engine.core import Engine

            if not device:
                return None
            opened = Engine(device, megabytes, size)
            opened._memory.spoil = True
            return opened

        def engines() -> "list[Engine | None]":
            return [engine(number) for number in range(workers)]

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ClnetWarning)  # test data is small, and that is no news
            try:
                result = execute(algorithm, data, options, engines, seed, Reporter(), megabytes)
            except Exception as error:
                error.add_note(f"This was the run of {algorithm} {where}.")
                raise
        return _Run(result, where, idle=(first := engine(0)) is not None and not first._programs)

    return run


def _compare(first: _Run, second: _Run, within: float) -> None:
    runs = f"The results of {first.result.record['algorithm']} {first.where} and {second.where}"
    if difference := _difference(first.result, second.result, within):
        raise AssertionError(f"{runs} differ: {difference}.")
    cells = any(table.notna().to_numpy().any() for table in first.result.tables.values())
    if not cells and not any(_files(first.result, within).values()):
        raise AssertionError(
            f"{runs} hold no value to compare, which proves nothing. Give data with a signal."
        )


def _difference(first: Result, second: Result, within: float) -> str | None:
    names = [[*result._tables, *result._files] for result in (first, second)]
    if names[0] != names[1]:
        return f"the first has {names[0]}, and the second {names[1]}"
    for name in first._tables:
        if difference := _table_difference(first[name], second[name], within):
            return f"in the table {name}, {difference}"
    others = _files(second, within)
    for name, content in _files(first, within).items():
        if content != others[name]:
            return f"the file {name} is not the same"
    return None


def _files(result: Result, within: float) -> dict[str, bytes]:
    """What such a file holds is not known, so it cannot be nearly the same."""
    return {
        name: b"".join(
            each.encode(errors="backslashreplace") if isinstance(each, str) else each for each in text()
        )
        for name, text in result._files.items()
        if not within
    }


def _table_difference(first: "pd.DataFrame", second: "pd.DataFrame", within: float) -> str | None:
    if first.shape != second.shape:
        return f"the first has the shape {first.shape}, and the second {second.shape}"
    if not (first.columns.equals(second.columns) and first.index.equals(second.index)):
        return "the labels of the rows or the columns are not the same"
    for (title, left), (_, right) in zip(first.items(), second.items(), strict=True):
        if "f" in (left.dtype.kind, right.dtype.kind) and {left.dtype.kind, right.dtype.kind} <= set("fiu"):
            x, y = (column.to_numpy(np.float64, na_value=np.nan) for column in (left, right))
            largest = np.abs(x[np.isfinite(x)]).max(initial=0)
            same = np.isclose(x, y, rtol=0, atol=within * largest, equal_nan=True)
        else:
            same = ((left == right).fillna(False) | (left.isna() & right.isna())).to_numpy(bool)
        if not same.all():
            row = int(same.argmin())
            return (
                f"column {title}, row {first.index[row]} is {left.iloc[row]} in the first and "
                f"{right.iloc[row]} in the second ({(~same).sum():,} of its {len(same):,} cells differ)"
            )
    return None
