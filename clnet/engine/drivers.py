"""Loading OpenCL drivers without letting a broken one take the process down.

A driver can crash or hang as it loads, and PoCL aborts when it cannot link. So both steps are first tried
in a child process, which runs ``probe.py``. A success is remembered; the next process tries a failure again.
"""

import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from clnet.engine import forking, icd, pocl_cache, probe, quirks
from clnet.engine.devices import Device
from clnet.util.address_space import address_limit, has_addresses_for, limit_advice
from clnet.util.cache import entry_for, read_entry, write_entry
from clnet.util.child import run_module
from clnet.util.machine import is_switched_on
from clnet.util.temporary import process_folder

if TYPE_CHECKING:
    import pyopencl as cl

_PROBE_SECONDS = 60
_RUN_BYTES = 1 << 30  # of address space beside the drivers', for the compiler, SciPy and a small run
_LOAD_FAILURE = "OpenCL fails to load ({}). Reinstall pyopencl or the driver."
_DRIVER_FAILURE = "The driver {} fails to load ({}). Reinstall or remove it."
_LOADING = threading.Lock()


class _Loaded(NamedTuple):
    """What came of loading. ``variables`` keep the loader from the ``hidden`` drivers, which crash."""

    platforms: "list[cl.Platform]"
    problems: list[str]
    variables: Mapping[str, str | None] = {}
    hidden: tuple[str, ...] = ()
    was_tried: bool = False  # whether the loader has run in this process


class _Probed(NamedTuple):
    """What a child process printed, or what went wrong in it."""

    output: str = ""
    failure: str | None = None


_outcome: _Loaded | None = None


def load_platforms() -> "tuple[list[cl.Platform], list[str]]":
    """Return the platforms that load and have a device, and a line for each thing that went wrong."""
    loaded = _loaded()
    return loaded.platforms, loaded.problems


def passed_over() -> list[str]:
    """Name each registered driver whose library cannot be loaded, with the system's reason.

    OpenCL's loader leaves such a driver out in silence. It may also drop one that has no device.
    """
    loaded, problems = _loaded(), []
    for origin, library in (icd.registered() | icd.bundled()).items() if loaded.was_tried else ():
        if origin not in loaded.hidden and not icd.is_loaded(library) and (failure := _why_absent(library)):
            problems.append(_DRIVER_FAILURE.format(origin, failure))
    return problems


@cache
def _why_absent(library: str) -> str | None:
    return _failure_of(("library", library), icd.fingerprint())


def compile_failure(platform_number: int, device: Device) -> str | None:
    """Say why a platform's first ``device`` cannot build and run a tiny kernel, or return None if it can."""
    key = [device.name, device.handle.platform.version, shutil.which("ld") or ""]
    return _failure_of(("compile", str(platform_number)), key)


def _failure_of(arguments: tuple[str, str], key: list[str]) -> str | None:
    """Say what goes wrong in the probe with these ``arguments``, unless it has passed with this key."""
    passed = entry_for("checked", *arguments, *key)
    if read_entry(passed):
        return None
    if not (failure := _probe(*arguments, variables=_loaded().variables).failure):
        write_entry(passed, b"passed")
    return failure


def _loaded() -> _Loaded:
    """Return the outcome of loading the drivers, which the first thread to ask does for all."""
    global _outcome
    if is_switched_on("CLNET_NO_OPENCL"):
        return _Loaded([], ["OpenCL is turned off by CLNET_NO_OPENCL."])
    if _outcome and not _outcome.platforms:
        return _outcome
    if forking.is_fork():  # asked before the lock, which another thread may have held at the fork
        return _Loaded([], [forking.FORKED])
    forking.note_loading()
    with _LOADING:
        _outcome = _outcome or _load()
        return _outcome


def _load() -> _Loaded:
    """Load the drivers that survive it, if there is room for them."""
    # The entry holds the address space that the drivers took in the child.
    passed = entry_for("checked", "load", *icd.fingerprint(), str(address_limit()), str(quirks.cpu_threads()))
    known = read_entry(passed)
    size, failure = _Probed(known.decode()) if known else _probe("load")
    if not has_addresses_for(int(size or _RUN_BYTES) + _RUN_BYTES):  # a child that failed gave no size
        return _Loaded([], [f"There is no room for OpenCL's drivers. {limit_advice()}"])
    loaded = _Loaded([], [])
    if failure:
        loaded = _without_broken_drivers()
        if not loaded.problems or _probe("load", variables=loaded.variables).failure:
            return _Loaded([], loaded.problems or [_LOAD_FAILURE.format(failure)])
    # If a driver has broken since it passed, this run dies, and the next one checks afresh.
    with suppress(OSError):
        passed.unlink()
    try:
        platforms, problems = probe.list_platforms(loaded.variables)
    except Exception as error:
        return _Loaded([], [*loaded.problems, _LOAD_FAILURE.format(error)])
    if not failure:
        write_entry(passed, size.encode())
    if pocl_cache.work_folder() is None:
        problems.append(
            f"PoCL, the CPU's driver, needs a folder that is writable, has {pocl_cache.ROOM_BYTES >> 20} MB "
            "free and is not mounted noexec. Set TMPDIR or CLNET_CACHE to one."
        )
    return loaded._replace(platforms=platforms, problems=loaded.problems + problems, was_tried=True)


def _without_broken_drivers() -> _Loaded:
    """Try each driver alone, and register those that survive in a folder of their own."""
    working = process_folder("clnet-drivers-")
    failures = {}
    for number, (origin, library) in enumerate(icd.registered().items()):
        icd_file = working / str(number) / f"{number:02}.icd"
        icd_file.parent.mkdir()
        icd_file.write_bytes(os.fsencode(library + "\n"))
        if failure := _probe("load", variables=icd.only_from(icd_file.parent)).failure:
            failures[origin] = failure
        else:
            icd_file.rename(working / icd_file.name)
    problems = [_DRIVER_FAILURE.format(*each) for each in failures.items()]
    return _Loaded([], problems, icd.only_from(working), tuple(failures))


def _probe(*arguments: str, variables: Mapping[str, str | None] = {}) -> _Probed:
    """Run the probe in a child process, in which these ``variables`` are set or, with None, unset."""
    wanted = {**os.environ, **quirks.thread_variables(), **variables}
    environment = {name: value for name, value in wanted.items() if value is not None}
    if folder := pocl_cache.work_folder():
        environment["TMPDIR"] = str(folder)
    try:
        child = run_module("clnet.engine.probe", *arguments, environment=environment, timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return _Probed(failure=f"no answer in {_PROBE_SECONDS} s")
    except OSError as error:
        return _Probed(failure=str(error))
    if child.returncode == 0:
        return _Probed(child.stdout.rpartition(probe.SIZE_MARK)[2].partition("\n")[0])
    if lines := child.stderr.strip().splitlines():
        return _Probed(
            failure=next((line for line in lines if "error" in line.lower()), lines[-1]).strip()[:400]
        )
    if child.returncode < 0:
        return _Probed(failure=signal.strsignal(-child.returncode) or "killed")
    return _Probed(failure=f"exit {child.returncode}")
