"""What a bug report needs to know of the machine and its software, without the names of the user and host."""

import getpass
import os
import platform
import re
import socket
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from clnet.api.registry import installed
from clnet.util.address_space import address_limit
from clnet.util.machine import cores, machine_memory
from clnet.util.package import OWN_PACKAGE, VERSION

_LIBRARIES = "numpy", "scipy", "pyopencl", "pocl-binary-distribution"
# Those that choose a driver or a device, or change how one compiles and runs.
_VARIABLES = re.compile(
    r"CLNET_(CACHE|DEVICE|DEVICE_MEMORY|NO_OPENCL|WORK_GROUP_SIZE)"
    r"|(OCL_ICD|POCL|PYOPENCL|RUSTICL|OCLGRIND|AMD_OCL|CL_CONFIG|IGC)_\w+|OPENCL_VENDOR_PATH"
    r"|(CUDA|HIP|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|HSA_OVERRIDE_GFX_VERSION|ZE_AFFINITY_MASK"
    r"|LD_PRELOAD|LD_LIBRARY_PATH"
)


def system_facts() -> dict[str, Any]:
    """Return the versions of clnet and what it runs on, the machine, and the variables that matter."""
    versions = {OWN_PACKAGE: VERSION, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    registry = installed()
    provided = [*registry.algorithms.values(), *registry.formats]
    return {
        "versions": versions,
        "plugins": {each.package: each.version for each in provided if each.package != OWN_PACKAGE},
        "system": {
            "name": platform.platform(),
            "cores": cores(),
            "memory": machine_memory(),
            "address_limit": address_limit(),
        },
        "variables": {
            name: anonymous(value) for name, value in sorted(os.environ.items()) if _VARIABLES.fullmatch(name)
        },
    }


def anonymous(text: str) -> str:
    """Take the home folder out of a text's paths, and the names of the user and the host."""
    for pattern, stand_in in _private_parts():
        text = re.sub(pattern, stand_in, text)
    return text


@cache
def _private_parts() -> list[tuple[str, str]]:
    """Return patterns and their replacements. A name counts only as a folder's, since it may be any word."""
    parts, names = [], {"HOST": socket.gethostname().partition(".")[0]}
    with suppress(RuntimeError):
        if (home := Path.home()).name:
            parts.append((rf"(?<![\w.-]){re.escape(str(home))}(?![\w-])", "~"))
    with suppress(KeyError, OSError):
        names["USER"] = getpass.getuser()
    return parts + [(rf"(?<=[/\\]){re.escape(name)}(?!\w)", word) for word, name in names.items() if name]
