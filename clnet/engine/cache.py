"""Where compiled kernels and the records of driver checks are kept. All of it can be deleted at any time."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


@cache
def cache_folder() -> Path:
    """``CLNET_CACHE`` or the user's cache folder; a temporary one for this process if that is unwritable."""
    folder = Path(os.environ.get("CLNET_CACHE") or platformdirs.user_cache_dir("clnet"))
    if _is_writable(folder):
        return folder
    folder = Path(tempfile.mkdtemp(prefix="clnet-cache-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def direct_driver_caches() -> None:
    """Give the drivers a cache that they can write to; without one PoCL offers no device.

    Drivers read these variables as they load. A value that the user has set stays.
    """
    os.environ.setdefault("POCL_CACHE_DIR", str(cache_folder() / "pocl"))
    if not _is_writable(Path(platformdirs.user_cache_dir("pytools"))):
        os.environ.setdefault("PYOPENCL_NO_CACHE", "1")


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return True
    except OSError:
        return False
