"""Finding the OpenCL devices: GPUs first, each once, and only those that work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

from clnet.engine import drivers

if TYPE_CHECKING:
    import pyopencl as cl

POCL = "Portable Computing Language"


@dataclass(frozen=True)
class Device:
    """An OpenCL device and its limits. Sizes are in bytes."""

    index: int
    name: str
    kind: str  # gpu, cpu or accelerator
    platform: str
    driver: str
    compute_units: int
    memory: int
    max_buffer: int
    local_memory: int
    max_work_group: int
    float64: bool
    _handle: "cl.Device" = field(repr=False, compare=False)

    def facts(self) -> dict[str, Any]:
        """What ``list-devices --json`` and ``run.json`` say of the device."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name != "_handle"}


def describe(handle: "cl.Device") -> Device:
    import pyopencl as cl

    kinds = {cl.device_type.CPU: "cpu", cl.device_type.GPU: "gpu"}
    return Device(
        index=0,
        name=handle.name.strip(),
        kind=next((kind for bit, kind in kinds.items() if handle.type & bit), "accelerator"),
        platform=handle.platform.name.strip(),
        driver=handle.driver_version.strip(),
        compute_units=handle.max_compute_units,
        memory=handle.global_mem_size,
        max_buffer=handle.max_mem_alloc_size,
        local_memory=handle.local_mem_size,
        max_work_group=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        float64="cl_khr_fp64" in handle.extensions,
        _handle=handle,
    )


def discover(problems: list[str]) -> Iterator[Device]:
    """The usable devices, best first. What stands in the way of others is added to ``problems``.

    CPU drivers are checked only when the iteration reaches them, so a run on a GPU never waits for that.
    """
    for index, device in enumerate(_in_order(problems)):
        yield replace(device, index=index)


def _in_order(problems: list[str]) -> Iterator[Device]:
    platforms = _distinct_platforms(problems)
    cards = [device for devices in platforms.values() for device in devices if device.kind != "cpu"]
    if not any("NVIDIA" in device.platform for device in cards) and (advice := drivers.nvidia_advice()):
        problems.append(advice)
    # A card is worth more than the graphics built into a processor, whose memory can be larger.
    yield from sorted(cards, key=lambda d: (d.kind != "gpu", _shares_host_memory(d), -d.memory))

    # Every CPU driver offers the same processor, so the first that works stands for it.
    cpus = {number: [d for d in devices if d.kind == "cpu"] for number, devices in platforms.items()}
    for number in sorted((n for n in cpus if cpus[n]), key=lambda n: _preference(cpus[n][0]), reverse=True):
        first = cpus[number][0]
        identity = f"{first.name} {first._handle.platform.version}"
        if first.platform == POCL and (failure := drivers.compile_failure(number, identity)):
            problems.append(
                f"PoCL {first.driver} cannot run a kernel on {first.name} ({failure}). It needs a linker and "
                "the C library's development files, and must know the processor: install your system's "
                "PoCL package (on Debian and Ubuntu, pocl-opencl-icd)."
            )
        else:
            yield from cpus[number]
            return


def _distinct_platforms(problems: list[str]) -> dict[int, list[Device]]:
    """Devices by platform number. Twins within a platform are real; a platform listed twice is not."""
    platforms, failures = drivers.load_platforms()
    problems += failures
    found: dict[int, list[Device]] = {}
    for number, platform in enumerate(platforms):
        try:
            handles = platform.get_devices()
            devices = [
                describe(handle) for handle in handles if handle.available and handle.compiler_available
            ]
        except Exception as error:
            problems.append(f"OpenCL platform {number} cannot list its devices ({error}). Check its driver.")
            continue
        if _identity(devices) not in map(_identity, found.values()):
            found[number] = devices
    return found


def _identity(devices: list[Device]) -> list[tuple[str, str, str]]:
    return [(device.platform, device.driver, device.name) for device in devices]


def _shares_host_memory(device: Device) -> bool:
    import pyopencl as cl

    try:
        return bool(device._handle.host_unified_memory)
    except cl.Error:  # the query is optional after OpenCL 1.2
        return False


def _preference(device: Device) -> tuple[bool, list[int]]:
    """PoCL is the CPU driver that clnet is tested on, and a newer one knows more processors."""
    return device.platform == POCL, [int(part) for part in re.findall(r"\d+", device.driver)[:2]]
