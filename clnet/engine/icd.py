"""The drivers that are registered with OpenCL's loader, by ``.icd`` files or by ``OCL_ICD_FILENAMES``."""

import ctypes
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

_CHOOSING = "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "LD_PRELOAD", "LD_LIBRARY_PATH"


def registered() -> dict[str, str]:
    """Return each driver's library, by the file or the name that registers it."""
    libraries = {name: name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name}
    for file in _files():
        with suppress(OSError):
            libraries[str(file)] = os.fsdecode(file.read_bytes()).removesuffix("\n")  # as the loader reads it
    return libraries


def fingerprint() -> list[str]:
    """Return text that changes when a driver is added, removed or chosen differently."""
    files = _files()
    if (pyopencl := find_spec("pyopencl")) and pyopencl.origin:
        files += [Path(pyopencl.origin), *sorted(Path(pyopencl.origin).parent.glob(".libs/*.icd"))]
    key = [os.environ.get(name, "") for name in _CHOOSING]
    for file in files:
        with suppress(OSError):
            key.append(f"{file} {file.stat().st_mtime_ns}")
    return key


def is_loaded(library: str) -> bool:
    """Tell whether a driver's library is in this process, without loading it."""
    try:
        load(library, 0 if sys.platform == "win32" else os.RTLD_NOLOAD)
    except (OSError, AttributeError):
        return False
    return True


def load(library: str, mode: int = 0) -> object:
    """Load a driver's library and find its entry point, as OpenCL's loader does while hiding the errors."""
    return ctypes.CDLL(library, mode).clGetExtensionFunctionAddress


def only_from(folder: Path) -> dict[str, str | None]:
    """Return the variables that make the loader take the drivers of this folder in place of the usual."""
    return {"OCL_ICD_VENDORS": str(folder), "OCL_ICD_FILENAMES": None}


def _files() -> list[Path]:
    place = Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    return [place] if place.is_file() else sorted(place.glob("*.icd"))
