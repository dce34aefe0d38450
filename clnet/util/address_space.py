"""A limit on the process's address space, as ``ulimit -v`` and some batch systems set it.

It counts what libraries only reserve, so it is met long before the memory is used up.

What it leaves is asked before each step in which a driver would abort. If it is tight, importing clnet loads
SciPy's BLAS and Arrow so that they reserve little, which cannot help a library that the calling program has
loaded first.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from clnet.util.errors import ClnetError

_NEAR_BYTES = 256 << 20


def address_limit() -> int | None:
    """Return the limit in bytes, or None if there is none. Only Linux enforces one."""
    if sys.platform != "linux":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def addresses_held() -> int:
    """Return the bytes of address space that this process has taken, or 0 if the system does not tell."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def has_addresses_for(size: int) -> bool:
    """Tell whether the limit, if there is one, leaves so many bytes free."""
    limit = address_limit()
    return limit is None or addresses_held() + size <= limit


def is_of_the_limit(error: Exception) -> bool:
    """Tell whether the limit is the likely cause of an error.

    Near it, any step can fail in its own way: a library cannot be imported, or a thread cannot start.
    """
    if isinstance(error, ClnetError):
        cause = error.__cause__
        return isinstance(cause, ImportError | RuntimeError) and is_of_the_limit(cause)
    if address_limit() is None:
        return False
    return isinstance(error, MemoryError) or not has_addresses_for(_NEAR_BYTES)


def limit_advice() -> str:
    """Name the limit and the remedy, for a failure that it may have caused. With no limit, this is empty."""
    if (limit := address_limit()) is None:
        return ""
    return (
        f"This process may use only {limit / 1e9:,.1f} GB of address space (ulimit -v {limit >> 10}), which "
        "counts what libraries merely reserve. Raise that limit, or ask the batch system for more."
    )
