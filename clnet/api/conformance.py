"""The checks behind ``clnet.testing``: an algorithm must give one result however it is run."""

import os
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from clnet.api.context import Context
from clnet.api.hooks import Case
from clnet.api.registry import installed
from clnet.api.run import Request, drive
from clnet.api.state import RunState
from clnet.engine.devices import Device
from clnet.engine.discovery import discover
from clnet.engine.selection import HOW_TO_GET_A_DEVICE
from clnet.results.comparing import first_difference, is_empty
from clnet.results.result import Result
from clnet.util.errors import ClnetWarning, InputError
from clnet.util.messages import Reporter, Transcript, ignoring

if TYPE_CHECKING:
    from clnet.engine.core import Engine

# Kinds of device and work-group sizes. A CPU also runs as a GPU, so that a GPU's code is tested without one.
_SHAPES = (("cpu", 1), ("gpu", 1), ("gpu", 7), ("gpu", 128))


def devices() -> list[str | int]:
    """Return every value for ``device=`` on this machine: "numpy", and then each OpenCL device's index.

    Without such a device this warns, or fails if the variable ``CI`` is set. So do the checks.
    """
    return ["numpy", *(device.index for device in _opencl_devices())]


def check_algorithm(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """Make all four checks: of the seed, the back ends, the work-group sizes and the sharing of work.

    Parameters
    ----------
    algorithm, data, options
        As for ``clnet.run``. Without data, the algorithm's demo gives the data and the other options.
    within
        The share of its column's largest size by which a float may differ. All else must be equal, and
        files that are no tables are compared only if this is 0.
    """
    case = _Checks(algorithm, data, options, within)
    case.check_seed()
    case.check_backends()
    case.check_work_groups()
    case.check_sharing()


def check_seed(algorithm: str, data: Any = None, **options: Any) -> None:
    """Check that two runs with one seed give exactly one result, on NumPy and on each device.

    Parameters
    ----------
    algorithm, data, options
        As for ``check_algorithm``.
    """
    _Checks(algorithm, data, options, within=0).check_seed()


def check_backends(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """Check that every device gives what NumPy gives, and warn if the algorithm leaves a device unused.

    Parameters
    ----------
    algorithm, data, within, options
        As for ``check_algorithm``.
    """
    _Checks(algorithm, data, options, within).check_backends()


def check_work_groups(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """Check that each device gives its usual result as a CPU, and as a GPU with work-groups of 1, 7 and 128.

    Parameters
    ----------
    algorithm, data, within, options
        As for ``check_algorithm``.
    """
    _Checks(algorithm, data, options, within).check_work_groups()


def check_sharing(algorithm: str, data: Any = None, *, within: float = 0, **options: Any) -> None:
    """Check that three workers give what one gives, with all that they exchange pickled, as between ranks.

    Parameters
    ----------
    algorithm, data, within, options
        As for ``check_algorithm``.
    """
    _Checks(algorithm, data, options, within).check_sharing()


def demo_case(algorithm: str, seed: int = 0) -> Case | None:
    """Return an algorithm's demo as a case, or None if it has no demo."""
    entry = installed().find(algorithm)
    if not entry.algorithm.demo:
        return None
    demo = entry.load(entry.algorithm.demo)(seed)
    return Case(data=demo.data, options=demo.options)


def run_case(algorithm: str, case: Case, engines: "list[Engine | None]", seed: int = 0) -> Result:
    """Run a case on these engines, of which None is NumPy, and return the part of its result that counts."""
    state = RunState(Transcript(Reporter()), seed)
    with ignoring(ClnetWarning):  # test data is small, and that is no news
        if case.function:
            state.engine = engines[0]
            result = Result(
                case.function(case.data, Context(state), **case.options), {"algorithm": algorithm}
            )
        else:
            request = Request(algorithm, case.data, case.options, lambda: engines, seed, case.device_memory)
            result = drive(request, state).result
    if case.tables:
        return Result({name: result.raw_table(name) for name in case.tables}, result.record)
    return result


class _Run(NamedTuple):
    result: Result
    where: str  # for messages, such as "on NumPy with 3 workers"
    built_a_kernel: bool


class _Checks:
    """An algorithm with its inputs. Each check compares other runs with its usual run on each device."""

    def __init__(self, algorithm: str, data: Any, options: dict[str, Any], within: float) -> None:
        self.algorithm, self.seed = algorithm, options.pop("seed", 0)
        megabytes = options.pop("device_memory", None)
        if data is None:
            if not (demo := demo_case(algorithm, self.seed)):
                raise InputError(f"{algorithm} has no demo to take data from. Give the check some data.")
            data, options = demo.data, {**demo.options, **options}
        self.case = Case(data=data, options=options, device_memory=megabytes)
        self.within = within
        self.devices = _opencl_devices()
        self.usual_run = cache(self.run)

    def check_seed(self) -> None:
        for device in [None, *self.devices]:
            _compare(
                self.usual_run(device), self.run(device)._replace(where="again with the same seed"), within=0
            )

    def check_backends(self) -> None:
        expected = self.usual_run(None)
        for device in self.devices:
            _compare(expected, self.usual_run(device), self.within)
            if not self.usual_run(device).built_a_kernel:
                message = f"{self.algorithm} built no kernel on {device.name}, so this check tested none."
                Reporter().warn(message)

    def check_work_groups(self) -> None:
        for device in self.devices:
            for kind, size in _SHAPES:
                _compare(self.usual_run(device), self.run(replace(device, kind=kind), size), self.within)

    def check_sharing(self) -> None:
        for device in [None, *self.devices]:
            _compare(self.usual_run(device), self.run(device, workers=3), self.within)

    def run(self, device: Device | None, work_group_size: int | None = None, workers: int = 1) -> _Run:
        """Run on a device, or on NumPy if it is None."""
        where = f"on {device.name if device else 'NumPy'}"
        if device and work_group_size:
            where += f" as a {device.kind.upper()} with work-groups of {work_group_size}"
        if workers > 1:
            where += f" with {workers} workers"

        megabytes = self.case.device_memory
        try:
            engines = [_open(device, megabytes, work_group_size) if device else None for _ in range(workers)]
            result = run_case(self.algorithm, self.case, engines, self.seed)
        except Exception as error:
            error.add_note(f"This was the run of {self.algorithm} {where}.")
            raise
        return _Run(result, where, built_a_kernel=bool(engines[0] and engines[0].programs))


def _opencl_devices() -> list[Device]:
    problems: list[str] = []
    if not (found := list(discover(problems))):
        message = "No OpenCL device works, so no kernel is tested. " + " ".join(
            problems or [HOW_TO_GET_A_DEVICE]
        )
        if os.environ.get("CI"):
            raise AssertionError(message)
        Reporter().warn(message)
    return found


def _open(device: Device, megabytes: float | None, work_group_size: int | None) -> "Engine":
    """Open a device whose new buffers hold junk, so that a cell that is never written shows."""
    from clnet.engine.core import Engine

    engine = Engine(device, megabytes, work_group_size)
    engine.memory.spoil = True
    return engine


def _compare(first: _Run, second: _Run, within: float) -> None:
    runs = f"The results of {first.result.record['algorithm']} {first.where} and {second.where}"
    if difference := first_difference(first.result, second.result, within):
        raise AssertionError(f"{runs} differ: {difference}.")
    if is_empty(first.result, within):
        raise AssertionError(
            f"{runs} hold no value to compare, which proves nothing. Give data with a signal."
        )
