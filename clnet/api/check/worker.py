"""The check's child process, which alone loads the drivers.

It writes a line of JSON for each thing that it begins or finds, which ``supervisor.py`` reads.
"""

import json
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet.api.check.verdicts import Verdict
from clnet.api.conformance import demo_case, run_case
from clnet.api.hooks import Case
from clnet.api.registry import installed
from clnet.engine import tuning
from clnet.engine.devices import Device
from clnet.engine.discovery import discover
from clnet.engine.probe import open_tested
from clnet.engine.selection import HOW_TO_GET_A_DEVICE
from clnet.engine.sources import SHARED_PACKAGE
from clnet.ops import device_ranks
from clnet.results.comparing import first_difference, is_empty, largest_difference
from clnet.results.result import Result
from clnet.util.errors import ClnetError, DeviceError, InputError

if TYPE_CHECKING:
    from clnet.api.check.watching import Tell, WatchedEngine

_ROUNDING = 1e-4  # of a column's largest value


def find_device(index: int, tell: "Tell") -> Device:
    """Describe the device of this index and every driver's problems, and try the device on a tiny kernel."""
    problems: list[str] = []
    devices = list(discover(problems))
    tell("problems", problems)
    if not devices:
        advice = "" if problems else f" {HOW_TO_GET_A_DEVICE}"
        raise DeviceError(f"No OpenCL device works, so there is nothing to compare with NumPy.{advice}")
    if index >= len(devices):
        choices = ", ".join(f"{each.index} ({each.name})" for each in devices)
        raise InputError(f"There is no device {index}. Choose from: {choices}.")
    device = devices[index]
    tell("device", device.facts() | {"opencl": device.handle.version, "tuning": tuning.state_of(device)})
    tell("step", "running a test kernel")
    open_tested(device)
    tell("kernel", [SHARED_PACKAGE, "probe"])
    return device


class Checker:
    """Runs algorithms' cases on NumPy and on a device. With ``debug``, an error comes with its traceback."""

    def __init__(self, device: Device, tell: "Tell", debug: bool) -> None:
        self._device, self._tell, self._debug = device, tell, debug

    def verdicts(self, algorithm: str) -> Iterator[Verdict]:
        """Yield the verdict of each of an algorithm's cases."""
        try:
            cases = self._cases(algorithm)
        except (Exception, SystemExit) as error:
            yield Verdict(algorithm, "", "error", f"in making its cases: {self._describe(error)}")
            return
        if not cases:
            yield Verdict(algorithm, "", "unchecked", "it has no demo, and no cases")
        for title, case in cases.items():
            self._tell("case", title)
            yield self._verdict(algorithm, title, case)

    def _cases(self, algorithm: str) -> Mapping[str, Case]:
        entry = installed().find(algorithm)
        if not entry.algorithm.cases:
            demo = demo_case(algorithm)
            return {"demo": demo} if demo else {}
        cases = entry.load(entry.algorithm.cases)(self._open(None))
        if not isinstance(cases, Mapping) or not all(isinstance(each, Case) for each in cases.values()):
            raise ClnetError(f"{entry.algorithm.cases} must return a dict with a clnet.Case for each title.")
        return {str(title): case for title, case in cases.items()}

    def _verdict(self, algorithm: str, title: str, case: Case) -> Verdict:
        where = "on NumPy"
        try:
            expected = run_case(algorithm, case, [None])
            where = "on the device"
            self._tell("step", "starting on the device")
            engine = self._open(case.device_memory)
            found = run_case(algorithm, case, [engine])
            where = "in comparing"
            verdict = _compare(algorithm, title, expected, found, float(case.within), engine.has_launched)
            if verdict.has_failed and not installed().find(algorithm).algorithm.cases:
                return _unless_rounding(verdict, expected, found)
            return verdict
        except (Exception, SystemExit) as error:
            return Verdict(algorithm, title, "error", f"{where}: {self._describe(error)}")

    def _open(self, megabytes: float | None) -> "WatchedEngine":
        from clnet.api.check.watching import WatchedEngine  # this imports pyopencl

        return WatchedEngine(self._device, megabytes, self._tell)

    def _describe(self, error: BaseException) -> str:
        if self._debug:
            return "".join(traceback.format_exception(error))
        if isinstance(error, ClnetError):
            return str(error)
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


def _compare(
    algorithm: str, title: str, expected: Result, found: Result, within: float, has_launched: bool
) -> Verdict:
    unequal = first_difference(expected, found, 0)
    largest = largest_difference(expected, found) if unequal else 0.0
    if unequal and (beyond := first_difference(expected, found, within)):
        detail = f"NumPy's result is the first: {beyond}."
        if largest:
            detail += (
                f" Floats differ by up to {largest:.2g} of their column's largest; {within:g} is allowed."
            )
        return Verdict(algorithm, title, "differs", detail, within, largest)
    if not has_launched:
        return Verdict(algorithm, title, "unchecked", "it launched no kernel")
    if is_empty(expected, within):
        return Verdict(algorithm, title, "unchecked", "its result has no value to compare")
    return Verdict(algorithm, title, "within" if unequal else "same", "", within, largest)


def _unless_rounding(verdict: Verdict, expected: Result, found: Result) -> Verdict:
    """Withdraw the verdict on a demo if rounding may explain it, since a demo states no tolerance."""
    if first_difference(expected, found, _ROUNDING):
        return verdict
    detail = f"floats differ by up to {verdict.difference:.2g}, and it states no tolerance (Algorithm.cases)"
    return replace(verdict, status="unchecked", detail=detail, within=None)


def main(index: int, debug: bool, algorithms: list[str]) -> None:
    """Check the algorithms in turn. Stop after one that had an error, which can leave a driver unusable."""
    channel = os.dup(1)
    os.dup2(2, 1)  # a plugin or a kernel may print

    def tell(kind: str, content: Any) -> None:
        with os.fdopen(channel, "w", closefd=False) as stream:
            print(json.dumps([kind, content]), file=stream)

    try:
        checker = Checker(find_device(index, tell), tell, debug)
    except ClnetError as error:
        tell("bad usage" if isinstance(error, InputError) else "no device", str(error))
        return
    device_ranks.LEAST_CELLS = 0  # so that a small matrix is prepared and sorted where a large one would be
    for algorithm in algorithms:
        tell("algorithm", algorithm)
        statuses = set()
        for verdict in checker.verdicts(algorithm):
            tell("verdict", asdict(verdict))
            statuses.add(verdict.status)
        tell("done", None)
        if "error" in statuses:
            break


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "debug", sys.argv[3:])
