"""How large an input may be. Each limit is far above real data, and is checked before memory is taken."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from clnet.errors import InputError

MAX_AXIS = 50_000_000
MAX_LINE_CHARACTERS = 64 << 20
MAX_BLANK_LINES = 1 << 21
MAX_UNPACKED_BYTES = 256 << 30
# Beyond the first FREE_UNPACKED_BYTES, data may unpack to at most MAX_RATIO times what was read of it.
FREE_UNPACKED_BYTES = 16 << 20
MAX_RATIO = 500
# Rows of one constant pack better than that, so each new row of numbers is allowed this much more.
BYTES_PER_VALUE, BYTES_PER_ROW = 25, 4096


def check_shape(source: str, rows: int, columns: int) -> None:
    if max(rows, columns) > MAX_AXIS:
        raise InputError(
            f"{source}: {rows:,} rows by {columns:,} columns is past the limit of {MAX_AXIS:,} for either. "
            "If the file is not damaged, split it."
        )
    if min(rows, columns) < 1:
        raise InputError(
            f"{source}: the matrix is empty ({rows:,} by {columns:,}). Check the step that made it."
        )


def check_memory(source: str, size: int) -> None:
    if size > (memory := machine_memory()):
        raise InputError(
            f"{source}: this needs {size / 1e9:,.1f} GB of memory, which is past this machine's limit of "
            f"{memory / 1e9:,.1f} GB. Keep fewer genes or samples, or use a larger machine."
        )


def check_unpacked(source: str, unpacked: int, stored: int, allowance: int = 0) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source}: the contents are past the limit of {MAX_UNPACKED_BYTES >> 30} GiB for a compressed "
            "file or a pipe. Unpack them to a plain file, and name that."
        )
    if unpacked - allowance > max(FREE_UNPACKED_BYTES, MAX_RATIO * stored):
        raise InputError(
            f"{source}: it unpacks to more than {MAX_RATIO} times its size, which is past the limit and is "
            "unlike expression data. If you trust the file, unpack it first."
        )


@cache
def machine_memory(root: Path = Path("/")) -> int:
    """Physical memory, or a container's or a batch job's share of it."""
    sizes = [1 << 40]
    with suppress(AttributeError, OSError, ValueError):
        sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in _cgroup_limits(root):
        with suppress(OSError, ValueError):
            sizes.append(int(file.read_text()))
    return min(sizes)


def _cgroup_limits(root: Path) -> Iterator[Path]:
    """Where this process's control group, and each one above it, may have a limit: in version 2 and in 1."""
    groups: dict[str, str] = {}
    with suppress(OSError, ValueError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = Path(groups.get(controller, "").lstrip("/"))
        yield from (root / "sys/fs/cgroup" / controller / each / name for each in (own, *own.parents))
