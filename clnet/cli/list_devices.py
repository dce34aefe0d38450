"""``clnet list-devices``: show the devices, and what stands in the way of others."""

import json
from typing import Any

from clnet.cli.options import Debug, Json

_TUNING = {
    "tuned": "tuned; the settings are in {file}",
    "untuned": "not tuned; 'clnet tune --device {index}' may make it faster",
    "outdated": "tuned, but some kernels have changed since; run 'clnet tune --device {index}' again",
    "unreadable": "not tuned, since {file} cannot be read; run 'clnet tune --device {index}' again",
    "newer": "not tuned, since {file} is from a later clnet",
}


def list_devices(as_json: Json = False, debug: Debug = False) -> None:
    """List the OpenCL devices that work, best first."""
    from clnet.engine.discovery import discover
    from clnet.engine.selection import HOW_TO_GET_A_DEVICE
    from clnet.engine.tuning import file_for, state_of
    from clnet.util.terminal import CommandReporter

    problems: list[str] = []
    devices = list(discover(problems))
    if as_json:
        records = [{**device.facts(), "tuning": state_of(device)} for device in devices]
        print(json.dumps({"devices": records, "problems": problems}, indent=2))
        return
    for device in devices:
        tuning = _TUNING[state_of(device)].format(index=device.index, file=file_for(device))
        print(f"{device.index:<7}" + f"\n{'':7}".join([*device_lines(device.facts()), tuning]))
    print("numpy  NumPy on this machine's CPU; needs no driver", flush=True)
    if not devices and not problems:
        problems.append(f"No OpenCL device was found. {HOW_TO_GET_A_DEVICE}")
    for problem in problems:
        CommandReporter().warn(problem)


def device_lines(facts: dict[str, Any]) -> list[str]:
    """Describe a device, its driver and its limits, from ``Device.facts``."""
    return [
        f"{facts['name']} ({facts['kind'].upper()}, {facts['memory'] / 1e9:.1f} GB)",
        f"{facts['platform']}, driver {facts['driver']}",
        f"{facts['compute_units']} compute units, buffers to {facts['max_buffer'] / 1e9:.1f} GB, "
        f"work-groups to {facts['max_work_group']}, {facts['local_memory'] // 1024} KiB local",
    ]
