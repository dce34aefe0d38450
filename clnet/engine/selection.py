"""From ``--device`` to an engine."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from clnet.engine.devices import discover
from clnet.errors import DeviceError, InputError

if TYPE_CHECKING:
    from clnet.engine.core import Engine

HOW_TO_GET_A_DEVICE = (
    "For a GPU, install its vendor's OpenCL driver. For the CPU, install PoCL: "
    "pip install pocl-binary-distribution (clnet's cpu extra), or your system's package."
)


def parse_device(device: str | int | None) -> str | int:
    """``auto``, ``numpy`` or an index. None means ``CLNET_DEVICE``, or else ``auto``."""
    origin = "--device"
    if device is None:
        origin, device = "CLNET_DEVICE", os.environ.get("CLNET_DEVICE") or "auto"
    text = str(device).strip().lower()
    if text in ("auto", "numpy"):
        return text
    if text.isdecimal():
        return int(text)
    raise InputError(f"{origin} is {device!r}. Use auto, numpy or an index from 'clnet list-devices'.")


def open_engine(
    device: str | int, warn: Callable[[str], None], megabytes: float | None = None
) -> "Engine | None":
    """The engine for a parsed ``--device``, or None for NumPy. Only ``auto`` ever falls back."""
    if device == "numpy":
        return None
    problems: list[str] = []
    others = []
    for found in discover(problems):
        from clnet.engine.core import Engine

        if device == found.index:
            return Engine(found, megabytes)
        others.append(f"{found.index} ({found.name})")
        if device == "auto":
            try:
                engine = Engine(found, megabytes)
                engine._prove()
            except DeviceError as error:
                problems.append(str(error))
                continue
            if found.kind == "cpu" and problems:
                warn(" ".join(["Running on the CPU.", *problems]))
            return engine
    advice = " ".join(problems or [HOW_TO_GET_A_DEVICE])
    if device == "auto":
        warn(f"No OpenCL device works, so this run uses NumPy, which is slower. {advice}")
        return None
    if others:
        raise InputError(
            " ".join([f"There is no device {device}. Choose {', '.join(others)} or numpy.", *problems])
        )
    raise DeviceError(
        f"Device {device} was asked for, but no OpenCL device works. {advice} Or use --device numpy."
    )
