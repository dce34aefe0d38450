"""What this process may use: cores, memory, and the settings in environment variables."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from clnet.util.address_space import address_limit
from clnet.util.errors import InputError

# BLAS, Arrow, PoCL and clnet each start a thread for a core, and each thread reserves 40 to 72 MB.
ADDRESSES_PER_CORE = 1 << 30


def positive_setting(name: str) -> float | None:
    """Return the positive number in an environment variable, or None if that is unset."""
    text = os.environ.get(name)
    if not text:
        return None
    with suppress(ValueError):
        if 0 < float(text) < 1e12:
            return float(text)
    raise InputError(f"{name} is {text!r}. Set it to a positive number, or unset it.")


def is_switched_on(name: str) -> bool:
    """Tell whether an environment variable is set to anything but 0."""
    return os.environ.get(name, "") not in ("", "0")


def cores() -> int:
    """Count the cores that this process may use, and has the address space to give threads."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = address_limit()
    return count if limit is None else max(1, min(count, limit // ADDRESSES_PER_CORE))


@cache
def machine_memory(root: Path = Path("/")) -> int:
    """Return the bytes of physical memory, or a container's or a batch job's share of them."""
    sizes = [1 << 40]
    with suppress(AttributeError, OSError, ValueError):
        sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in _cgroup_limits(root):
        with suppress(OSError, ValueError):
            sizes.append(int(file.read_text()))
    return min(sizes)


def _cgroup_limits(root: Path) -> Iterator[Path]:
    """Yield the files that may limit this process's control group or one above it, in versions 2 and 1."""
    groups: dict[str, str] = {}
    with suppress(OSError, ValueError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = Path(groups.get(controller, "").lstrip("/"))
        yield from (root / "sys/fs/cgroup" / controller / each / name for each in (own, *own.parents))
