"""pyopencl, imported with its own caches off. They raise errors when they are damaged or unwritable."""

import ctypes
import inspect
import os

from clnet.util.libraries import restoring

with restoring("PYOPENCL_NO_CACHE"):
    os.environ["PYOPENCL_NO_CACHE"] = "1"  # pyopencl reads it once, as it is imported
    _had_home = "PYOPENCL_HOME" in os.environ
    import pyopencl as cl

__all__ = ["cl", "loader", "unset_home"]


def loader() -> ctypes.CDLL:
    """Return the OpenCL loader that pyopencl is linked with, for the calls that it does not wrap."""
    return ctypes.CDLL(inspect.getfile(cl.Platform))


def unset_home() -> None:
    """Remove the variable that pyopencl's import has set. Its loader needs it until the drivers load."""
    if not _had_home:
        os.environ.pop("PYOPENCL_HOME", None)
