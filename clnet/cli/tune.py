"""``clnet tune``: find and keep each device's fastest kernel settings."""

import json
import math
from dataclasses import asdict
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

import typer

from clnet.api.registry import Installed, installed
from clnet.cli.options import Debug, Device, Json
from clnet.util.errors import ClnetError, DeviceError, InputError
from clnet.util.wording import duration

if TYPE_CHECKING:
    from clnet.engine.tuner import Job, Outcome, Tuner


def _tunable() -> list[str]:
    return sorted(name for name, entry in installed().algorithms.items() if entry.algorithm.tuning)


def tune(
    algorithms: Annotated[
        list[str] | None,
        typer.Argument(metavar="ALGORITHM...", help="The default is all of them.", autocompletion=_tunable),
    ] = None,
    device: Device = None,
    seconds: Annotated[
        float, typer.Option("--seconds", metavar="S", help="About how long to take for a device.")
    ] = 60,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Find the fastest kernel settings for a device.

    It times work-group sizes, tiles and variants, and keeps the winners for later runs. They change no
    result. Let nothing else use the device meanwhile.

    Example: clnet tune --device 0
    """
    from clnet.engine import tuning
    from clnet.engine.selection import HOW_TO_GET_A_DEVICE, open_engines, parse_device
    from clnet.util.terminal import CommandReporter

    if not 0 < seconds < math.inf:
        raise InputError(f"--seconds is {seconds:g}. Give a finite number above 0, such as 60.")
    entries = {name: installed().find(name) for name in algorithms or _tunable()}
    if without := [name for name, entry in entries.items() if not entry.algorithm.tuning]:
        raise InputError(f"{without[0]} has nothing to tune. Choose from: {', '.join(_tunable())}.")
    if (choice := parse_device(device)) == "numpy":
        raise InputError("NumPy has nothing to tune. Give --device an index from 'clnet list-devices'.")
    devices = [engine.device for engine in open_engines(choice, lambda _: None) if engine]
    if not devices:
        raise DeviceError(f"No OpenCL device works, so there is none to tune. {HOW_TO_GET_A_DEVICE}")
    from clnet.engine.tuner import Tuner  # this needs pyopencl

    reporter = CommandReporter()
    listing, failures = [], []
    for file, each in {tuning.file_for(each): each for each in devices}.items():  # like cards share a file
        tuning.check_writable(each)
        reporter.note(f"Tuning {each.name} for about {duration(seconds)}.")
        start = perf_counter()
        tuner = Tuner(each)
        outcomes = tuner.tune(_jobs(tuner, entries), start + seconds)
        if tuner.found.programs:
            tuning.save(each, tuner.found)

        for name, outcome in outcomes.items():
            if not as_json:
                print(f"{name}: {_describe(outcome)}", flush=True)
            for setting, reason in outcome.rejected.items():
                reporter.warn(f"{name}: {setting} is rejected ({reason.splitlines()[0].rstrip('.:')}).")
        if outcomes:
            left = sum(outcome.candidates - outcome.tried for outcome in outcomes.values())
            more = f" To try the {left} that are left, raise --seconds." if left else ""
            kept = f"The settings are in {file}." if tuner.found.programs else "Nothing was tuned."
            reporter.note(f"Done in {duration(perf_counter() - start)}. {kept}{more}")
        if debug and tuner.failures:
            raise next(iter(tuner.failures.values()))
        failures += [f"On {each.name}, {name} failed ({error})." for name, error in tuner.failures.items()]
        jobs = {name: asdict(outcome) for name, outcome in outcomes.items()}
        listing.append({"index": each.index, "file": str(file), "jobs": jobs})
    if as_json:
        print(json.dumps({"devices": listing}, indent=2))
    if failures:
        raise ClnetError(" ".join([*failures, "Report this to its authors, or name only other algorithms."]))


def _jobs(tuner: "Tuner", entries: dict[str, Installed]) -> "dict[str, Job]":
    jobs: dict[str, Job] = {}
    for name, entry in entries.items():
        with tuner.guard(name):
            offered = entry.load(entry.algorithm.tuning or "")(tuner.engine)
            jobs |= {f"{name}, {job_name}": job for job_name, job in offered.items()}
    return jobs


def _describe(outcome: "Outcome") -> str:
    chosen = ", ".join(f"{setting}={value}" for setting, value in outcome.chosen.items())
    found = f"{1000 * outcome.tuned:.3g} ms with {chosen}" if chosen else "the defaults stay"
    tried = f"{outcome.tried} of {outcome.candidates} settings tried"
    return f"kernels take {1000 * outcome.default:.3g} ms by default; {tried}; {found}"
