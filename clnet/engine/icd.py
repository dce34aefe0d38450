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
    names = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    if ".so" in _place().suffixes and not _place().is_dir():
        names.append(str(_place()))
    return {name: name for name in names if name} | {str(file): _library_in(file) for file in _files()}


def bundled() -> dict[str, str]:
    """Return the same for the drivers in pyopencl's own folder, such as that of clnet's cpu extra."""
    return {str(file): str(file.parent / _library_in(file)) for file in _bundled_files()}


def fingerprint() -> list[str]:
    """Return text that changes when a driver is added, removed or chosen differently."""
    key = [os.environ.get(name, "") for name in _CHOOSING]
    for file in [*_files(), *_pyopencl_files(), *_bundled_files()]:
        with suppress(OSError):
            key.append(f"{file} {file.stat().st_mtime_ns}")
    return key


def is_loaded(library: str) -> bool:
    """Tell whether a driver's library is in this process, without loading it."""
    try:
        load(library, 0 if sys.platform == "win32" else os.RTLD_NOLOAD)
    except (OSError, AttributeError, ValueError):
        return False
    return True


def load(library: str, mode: int = 0) -> object:
    """Load a driver's library and find its entry point, as OpenCL's loader does while hiding the errors."""
    return ctypes.CDLL(library, mode).clGetExtensionFunctionAddress


def only_from(folder: Path) -> dict[str, str | None]:
    """Return the variables that make the loader take the drivers of this folder in place of the usual."""
    return {"OCL_ICD_VENDORS": str(folder), "OCL_ICD_FILENAMES": None}


def _place() -> Path:
    return Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")


def _files() -> list[Path]:
    return [_place()] if _place().suffix == ".icd" and _place().is_file() else sorted(_place().glob("*.icd"))


def _pyopencl_files() -> list[Path]:
    return [Path(found.origin)] if (found := find_spec("pyopencl")) and found.origin else []


def _bundled_files() -> list[Path]:
    return [file for each in _pyopencl_files() for file in sorted(each.parent.glob(".libs/*.icd"))]


def _library_in(file: Path) -> str:
    """Read a library's name as the loader does. A file that cannot be read stands for it, and fails alike."""
    try:
        return os.fsdecode(file.read_bytes()).partition("\0")[0].removesuffix("\n")
    except OSError:
        return str(file)
