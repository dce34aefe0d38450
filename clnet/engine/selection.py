"""Choosing and opening the devices that ``--device`` names."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

from clnet.engine.devices import Device
from clnet.engine.discovery import discover
from clnet.engine.probe import open_tested
from clnet.util.errors import DeviceError, InputError

if TYPE_CHECKING:
    from clnet.engine.core import Engine

Asked: TypeAlias = str | int | Sequence[int] | None
Choice: TypeAlias = str | tuple[int, ...]
"""``auto``, ``numpy``, ``all``, or indices."""

HOW_TO_GET_A_DEVICE = (
    "For a GPU, install its vendor's OpenCL driver. For the CPU, install PoCL: "
    "pip install pocl-binary-distribution (clnet's cpu extra), or your system's package."
)


def parse_device(device: Asked) -> Choice:
    """Check a value of ``--device``, and return its meaning. None is ``CLNET_DEVICE``, or else ``auto``."""
    origin = "--device"
    if device is None:
        origin, device = "CLNET_DEVICE", os.environ.get("CLNET_DEVICE") or "auto"
    text = ",".join(map(str, device)) if isinstance(device, list | tuple) else str(device)
    text = text.strip().lower()
    if text in ("auto", "numpy", "all"):
        return text
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() for part in parts):
        raise InputError(
            f"{origin} is {device!r}. Use auto, numpy, all, or indices from 'clnet list-devices', as in 0,1."
        )
    indices = tuple(map(int, parts))
    if len(set(indices)) < len(indices):
        raise InputError(f"{origin} is {device!r}, which names a device twice. Name each once.")
    return indices


def open_engines(
    choice: Choice, warn: Callable[[str], None], megabytes: float | None = None
) -> "list[Engine | None]":
    """Open the chosen devices, each with at most so many ``megabytes``. None stands for NumPy.

    Only ``auto`` ever falls back to another device, and it then calls ``warn``.
    """
    if choice == "numpy":
        return [None]
    if choice == "auto":
        return [_best(warn, megabytes)]
    return [_engine(device, megabytes) for device in _named(choice)]


def devices_for_rank(choice: Choice, warn: Callable[[str], None], megabytes: float | None) -> list[Device]:
    """List the devices of which an MPI process may take one. For ``auto``, they are the best and its like."""
    if choice == "numpy":
        return []
    if choice != "auto":
        return _named(choice)
    if not (best := _best(warn, megabytes)):
        return []
    first = best.device
    later = islice(discover([]), first.index, None)
    return [each for each in later if (each.kind, each.platform) == (first.kind, first.platform)]


def open_share(device: Device, sharing: int, megabytes: float | None) -> "Engine":
    """Open a device whose memory so many processes are ``sharing``."""
    return _engine(replace(device, memory=device.memory // sharing), megabytes)


def _engine(device: Device, megabytes: float | None) -> "Engine":
    from clnet.engine.core import Engine  # this imports pyopencl

    return Engine(device, megabytes)


def _best(warn: Callable[[str], None], megabytes: float | None) -> "Engine | None":
    problems: list[str] = []
    for found in discover(problems):
        try:
            engine = open_tested(found, megabytes)
        except DeviceError as error:
            problems.append(str(error))
            continue
        if found.kind == "cpu" and problems:
            warn(" ".join(["Running on the CPU.", *problems]))
        return engine
    advice = " ".join(problems or [HOW_TO_GET_A_DEVICE])
    warn(f"No OpenCL device works, so this run uses NumPy, which is slower. {advice}")
    return None


def _named(choice: Choice) -> list[Device]:
    """Find the devices for ``all`` or for indices, and raise an error if one is absent."""
    problems: list[str] = []
    # Stop at the last one named, since looking further can mean testing a CPU's driver.
    count = None if isinstance(choice, str) else min(max(choice) + 1, sys.maxsize)  # islice's limit
    found = list(islice(discover(problems), count))
    indices = range(max(1, len(found))) if isinstance(choice, str) else choice
    if not (absent := [index for index in indices if index >= len(found)]):
        return [found[index] for index in indices]
    if found:
        others = ", ".join(f"{each.index} ({each.name})" for each in found)
        raise InputError(" ".join([f"There is no device {absent[0]}. Choose {others} or numpy.", *problems]))
    advice = " ".join(problems or [HOW_TO_GET_A_DEVICE])
    raise DeviceError(
        f"Device {absent[0]} was asked for, but no OpenCL device works. {advice} Or use --device numpy."
    )
