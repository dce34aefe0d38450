"""``clnet check``: compare each algorithm on a device with NumPy, and print what a bug report needs."""

import json
import math
from dataclasses import asdict, replace
from time import perf_counter
from typing import Annotated, Any

import typer

from clnet.api.check.verdicts import Verdict, standings
from clnet.api.registry import installed
from clnet.cli.list_devices import device_lines
from clnet.cli.options import Debug, Json
from clnet.util.errors import ClnetError, InputError
from clnet.util.wording import duration, plural, printable

_LABEL_WIDTH, _TITLE_WIDTH = 11, 32
_WORDS = {"unchecked": "not checked"}


def _algorithms() -> list[str]:
    return sorted(installed().algorithms)


def check(
    algorithms: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ALGORITHM...", help="The default is all of them.", autocompletion=_algorithms
        ),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device", metavar="N", help="An index from list-devices. By default CLNET_DEVICE, or 0."
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="S", help="Take a case to have hung after so long.")
    ] = 120,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Compare a device's results with NumPy's.

    It runs small cases of every algorithm on both, and prints what a bug report needs. The status is 1 if
    any result differs, or any case fails.

    Example: clnet check --device 0
    """
    from clnet.api.check.supervisor import Supervisor
    from clnet.api.check.system import anonymous
    from clnet.engine.sources import own_kernels

    if not 0 < timeout < math.inf:
        raise InputError(f"--timeout is {timeout:g}. Give a finite number above 0, such as 120.")
    index, names = _index_of(device), list(dict.fromkeys(algorithms or _algorithms()))
    for name in names:
        installed().find(name)

    start, findings = perf_counter(), _Findings(is_shown=not as_json)
    supervisor, stopped_by = Supervisor(index, timeout, debug, findings), None
    try:
        for failure in installed().failures:
            findings.add_problem(str(failure))
        supervisor.check(names)
    except ClnetError as error:
        stopped_by = anonymous(str(error))
        raise type(error)(stopped_by) from None
    finally:
        launched, left = sorted(supervisor.launched), sorted(own_kernels() - supervisor.launched)
        if as_json:
            kernels = {"launched": launched, "left": left}
            print(json.dumps(findings.record() | {"kernels": kernels, "error": stopped_by}, indent=2))

    of_algorithms = standings(findings.verdicts)
    by_standing = {
        word: [name for name, standing in of_algorithms.items() if standing == word]
        for word in ("passed", "unchecked", "failed")
    }
    findings.show("")
    named = f" Not launched: {', '.join(left)}." if left and not algorithms else ""
    findings.show(f"{len(launched)} of clnet's {len(launched) + len(left)} kernels were launched.{named}")
    for word, those in by_standing.items():
        if those:
            findings.show(f"{_WORDS.get(word, word).capitalize()}: {', '.join(those)}.")
    findings.show(f"The check took {duration(perf_counter() - start)}.")
    if failed := by_standing["failed"]:
        raise ClnetError(
            f"The check failed for {', '.join(failed)}. Report this output to the authors, and meanwhile "
            "use another device or --device numpy there."
        )
    if not by_standing["passed"]:
        raise ClnetError("Nothing was compared on the device. Name an algorithm that runs kernels.")


def _index_of(device: str | None) -> int:
    """Return the index to check. ``auto`` is the first, even if a run would fall back from it."""
    from clnet.engine.selection import parse_device

    choice = parse_device(device)
    if choice == "auto":
        return 0
    if isinstance(choice, str) or len(choice) > 1:
        raise InputError(
            "The check compares one OpenCL device with NumPy. "
            "Give --device an index from 'clnet list-devices'."
        )
    return choice[0]


class _Findings:
    """What the check has found. Each part ``is_shown`` as it comes, in case a driver stops the machine."""

    def __init__(self, is_shown: bool) -> None:
        from clnet.api.check.system import anonymous, system_facts

        self._is_shown, self._anonymous, self._facts = is_shown, anonymous, system_facts()
        self._device: dict[str, Any] | None = None
        self._problems: list[str] = []
        self.verdicts: list[Verdict] = []
        for label in ("versions", "plugins"):
            packages = ", ".join(f"{name} {version}" for name, version in self._facts[label].items())
            self._show_entry(label.capitalize(), packages or "none")
        system = self._facts["system"]
        size = f"{plural(system['cores'], 'core')}, {system['memory'] / 1e9:.1f} GB"
        if limit := system["address_limit"]:
            size += f", ulimit -v {limit >> 10}"
        self._show_entry("System", f"{system['name']}, {size}")
        variables = "\n".join(f"{name}={value}" for name, value in self._facts["variables"].items())
        self._show_entry("Variables", variables or "none that matter")

    def add_device(self, facts: dict[str, Any]) -> None:
        if self._device is None:
            self._device = facts
            doubles = "float64" if facts["float64"] else "no float64"
            lines = [*device_lines(facts), f"{facts['opencl']}; {doubles}; {facts['tuning']}"]
            self._show_entry(f"Device {facts['index']}", "\n".join(lines))

    def add_problem(self, message: str) -> None:
        if (message := self._anonymous(message)) not in self._problems:
            self._problems.append(message)
            self._show_entry("Problem", message)

    def add_verdict(self, verdict: Verdict) -> None:
        if not self.verdicts:
            self.show("")
        verdict = replace(verdict, detail=self._anonymous(verdict.detail).rstrip())
        self.verdicts.append(verdict)
        title = ", ".join(filter(None, [verdict.algorithm, verdict.case]))
        self.show(f"{title + ' ':<{_TITLE_WIDTH}}{_describe(verdict)}".replace("\n", "\n    "))

    def record(self) -> dict[str, Any]:
        """Return the findings as ``--json`` gives them."""
        return self._facts | {
            "device": self._device,
            "problems": self._problems,
            "cases": list(map(asdict, self.verdicts)),
            "algorithms": standings(self.verdicts),
        }

    def show(self, text: str) -> None:
        if self._is_shown:
            print(printable(text.expandtabs()), flush=True)

    def _show_entry(self, label: str, text: str) -> None:
        self.show(f"{label:<{_LABEL_WIDTH}}{text}".replace("\n", "\n" + " " * _LABEL_WIDTH))


def _describe(verdict: Verdict) -> str:
    if verdict.status == "same":
        return "same bytes"
    if verdict.status == "within":
        return f"within {verdict.within:g}: floats differ by up to {verdict.difference:.2g}"
    word = verdict.status.upper() if verdict.has_failed else _WORDS[verdict.status]
    return f"{word}: {verdict.detail}"
