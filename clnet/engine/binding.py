"""pyopencl, imported with its own caches off. They raise errors when they are damaged or unwritable."""

import os
import sys

_HOME, _NO_CACHE = "PYOPENCL_HOME", "PYOPENCL_NO_CACHE"
_was_imported = "pyopencl" in sys.modules
_earlier = os.environ.get(_NO_CACHE)

os.environ[_NO_CACHE] = "1"  # pyopencl reads it once, as it is imported
try:
    import pyopencl as cl
finally:
    if _earlier is None:
        del os.environ[_NO_CACHE]
    else:
        os.environ[_NO_CACHE] = _earlier

__all__ = ["cl", "unset_home"]


def unset_home() -> None:
    """Remove the variable that pyopencl's import has set. Its loader needs it until the drivers load."""
    if not _was_imported:
        os.environ.pop(_HOME, None)
