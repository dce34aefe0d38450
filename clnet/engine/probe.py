"""The steps in which a broken driver shows itself: loading, and running a tiny kernel.

As a program, this takes one such step. ``load`` loads all drivers, and prints the address space that they
take. ``library NAME`` loads one driver's library. ``compile NUMBER`` tests the first device of a platform.
"""

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from clnet.engine import icd, pocl_cache, quirks
from clnet.engine.devices import Device, describe
from clnet.engine.handlers import keeping_signal_handlers
from clnet.engine.sources import SHARED_PACKAGE
from clnet.util.address_space import addresses_held
from clnet.util.errors import DeviceError
from clnet.util.libraries import library_variables
from clnet.util.wording import printable

if TYPE_CHECKING:
    import pyopencl as cl

    from clnet.engine.core import Engine

SIZE_MARK = "address space: "  # a driver may print too


def list_platforms(variables: Mapping[str, str | None] = {}) -> "tuple[list[cl.Platform], list[str]]":
    """Load the drivers into this process, with these ``variables`` set meanwhile.

    Return the platforms that have a device, and a line for each that cannot tell.
    """
    from clnet.engine.binding import cl, unset_home

    as_they_are = {name: os.environ.get(name) for name in quirks.CHANGED_BY_LOADING}
    variables = {**as_they_are, **quirks.thread_variables(), **pocl_cache.variables(), **variables}
    platforms, problems = [], []
    with keeping_signal_handlers, library_variables(variables):
        try:
            listed = cl.get_platforms()
        except cl.Error as error:
            if error.code != cl.status_code.PLATFORM_NOT_FOUND_KHR:
                raise
            listed = []
        finally:
            unset_home()
        for platform in listed:
            try:
                if platform.get_devices():  # many drivers start up only now
                    platforms.append(platform)
            except cl.Error as error:
                problems.append(
                    f"The driver {platform.name} cannot list its devices ({error}). Reinstall it."
                )
    return platforms, problems


def open_tested(device: Device, megabytes: float | None = None) -> "Engine":
    """Open a device, and raise a ``DeviceError`` unless it compiles a tiny kernel and gets it right."""
    from clnet.engine.core import Engine

    engine = Engine(device, megabytes)
    bits = engine.empty(8, "uint32")
    engine.build(SHARED_PACKAGE, "probe.cl")["probe"](1, bits, 8)
    if bits.read().tolist() != [number.bit_count() for number in range(8)]:
        raise DeviceError(f"{device.name} gave the wrong answer to a test kernel. Update its driver.")
    return engine


def _take_step(step: str, subject: str = "") -> None:
    from clnet.engine import binding  # noqa: F401  (a driver can clash with the libraries that it brings)

    if step == "library":
        icd.load(subject)
        return
    held = addresses_held()
    platforms, _ = list_platforms()
    print(f"\n{SIZE_MARK}{max(0, addresses_held() - held)}")
    if step == "compile":
        open_tested(describe(platforms[int(subject)].get_devices()[0]))


if __name__ == "__main__":
    try:
        _take_step(*sys.argv[1:])
    except Exception as error:
        sys.exit(printable(str(error)) if sys.argv[1] == "library" else str(error))
