"""``clnet list-devices``."""

import json

from clnet.cli.options import Debug, Json


def list_devices(as_json: Json = False, debug: Debug = False) -> None:
    """List the OpenCL devices that work, best first."""
    from clnet.engine.devices import discover
    from clnet.engine.selection import HOW_TO_GET_A_DEVICE
    from clnet.terminal import CommandReporter

    problems: list[str] = []
    devices = list(discover(problems))
    if as_json:
        print(json.dumps({"devices": [device.facts() for device in devices], "problems": problems}, indent=2))
        return
    for device in devices:
        print(f"{device.index:<7}{device.name} ({device.kind.upper()}, {device.memory / 1e9:.1f} GB)")
        print(f"{'':7}{device.platform}, driver {device.driver}")
        print(
            f"{'':7}{device.compute_units} compute units, buffers to {device.max_buffer / 1e9:.1f} GB, "
            f"work-groups to {device.max_work_group}, {device.local_memory // 1024} KiB local"
        )
    print("numpy  NumPy on this machine's CPU; needs no driver", flush=True)
    for problem in problems or ([] if devices else [f"No OpenCL device was found. {HOW_TO_GET_A_DEVICE}"]):
        CommandReporter().warn(problem)
