"""Finding the OpenCL devices: GPUs first, each once, and only those that work."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from clnet.engine import drivers, forking, quirks
from clnet.engine.devices import Device, describe
from clnet.util.address_space import has_addresses_for, limit_advice

_NVIDIA_BYTES = 32 << 30  # twice the address space that its driver was seen to take


def discover(problems: list[str]) -> Iterator[Device]:
    """Yield the usable devices, best first. What stands in the way of others is added to ``problems``.

    CPU drivers, and those that did not load, are checked only after the cards, so a run on one never waits.
    """
    platforms = _distinct_platforms(problems)
    cards = [device for devices in platforms.values() for device in devices if device.kind != "cpu"]
    if not (forking.is_fork() or any(card.is_nvidia for card in cards)) and (advice := nvidia_advice()):
        problems.append(advice)
    # A card is worth more than the graphics built into a processor, whose memory can be larger.
    cards.sort(key=lambda card: (card.kind != "gpu", _shares_host_memory(card), -card.memory))
    for index, card in enumerate(cards):
        yield replace(card, index=index)
    problems += drivers.passed_over()
    for index, cpu in enumerate(_working_cpus(platforms, problems), len(cards)):
        yield replace(cpu, index=index)


def nvidia_advice(root: Path = Path("/")) -> str | None:
    """Say how to get NVIDIA's OpenCL driver, if the file system at ``root`` shows an NVIDIA card."""
    if not _has_nvidia_card(root):
        return None
    if not has_addresses_for(_NVIDIA_BYTES):
        return f"This machine has an NVIDIA card, whose driver reserves much address space. {limit_advice()}"
    if "OMPI_COMM_WORLD_SIZE" in os.environ and "nvidia" not in os.environ.get("OCL_ICD_FILENAMES", "nvidia"):
        return (
            "This machine has an NVIDIA card, but its driver is not in OCL_ICD_FILENAMES, which Open MPI can "
            "cut short. Before mpiexec, export HWLOC_COMPONENTS=-opencl."
        )
    return (
        "This machine has an NVIDIA card, but NVIDIA's OpenCL driver offers no device. "
        "If nvidia-smi works, register the driver: "
        "mkdir -p ~/.icd && echo libnvidia-opencl.so.1 > ~/.icd/nvidia.icd && export OCL_ICD_VENDORS=~/.icd "
        "(a container also needs NVIDIA_DRIVER_CAPABILITIES=compute,utility). "
        "If it does not, install NVIDIA's driver with its OpenCL part (on Debian, nvidia-opencl-icd)."
    )


def _has_nvidia_card(root: Path) -> bool:
    if (root / "proc/driver/nvidia").exists() or (root / "dev/nvidiactl").exists():
        return True
    for slot in (root / "sys/bus/pci/devices").glob("*"):
        with suppress(OSError):
            vendor, kind = ((slot / name).read_text().strip() for name in ("vendor", "class"))
            if vendor == "0x10de" and kind.startswith("0x03"):  # NVIDIA's number, and a display controller
                return True
    return False


def _distinct_platforms(problems: list[str]) -> dict[int, list[Device]]:
    """Devices by platform number. Two alike within a platform are real; a platform listed twice is not."""
    platforms, failures = drivers.load_platforms()
    problems += failures
    found: dict[int, list[Device]] = {}
    for number, platform in enumerate(platforms):
        try:
            handles = platform.get_devices()
            devices = [describe(each) for each in handles if each.available and each.compiler_available]
        except Exception as error:
            problems.append(f"OpenCL platform {number} cannot list its devices ({error}). Check its driver.")
            continue
        if _identity(devices) not in map(_identity, found.values()):
            found[number] = devices
    return found


def _identity(devices: list[Device]) -> list[tuple[str, str, str]]:
    return [(device.platform, device.driver, device.name) for device in devices]


def _working_cpus(platforms: dict[int, list[Device]], problems: list[str]) -> list[Device]:
    """Every CPU driver offers the same processor, so the first that works stands for it."""
    cpus = {number: [each for each in found if each.kind == "cpu"] for number, found in platforms.items()}
    for number in sorted(filter(cpus.get, cpus), key=lambda each: _preference(cpus[each][0]), reverse=True):
        first = cpus[number][0]
        failure = quirks.may_abort_when_compiling(first.platform) and drivers.compile_failure(number, first)
        if not failure:
            return cpus[number]
        problems.append(
            f"PoCL {first.driver} cannot run a kernel on {first.name} ({failure}). It needs a linker and "
            "the C library's development files, and must know the processor: install your system's "
            "PoCL package (on Debian and Ubuntu, pocl-opencl-icd)."
        )
    return []


def _preference(cpu: Device) -> tuple[bool, list[int]]:
    """PoCL is the CPU driver that clnet is tested on, and a newer one knows more processors."""
    return quirks.is_pocl(cpu.platform), [int(part) for part in re.findall(r"\d+", cpu.driver)[:2]]


def _shares_host_memory(device: Device) -> bool:
    from clnet.engine.binding import cl

    try:
        return bool(device.handle.host_unified_memory)
    except cl.Error:  # the query is optional after OpenCL 1.2
        return False
