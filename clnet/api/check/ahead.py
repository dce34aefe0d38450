"""Compiling later algorithms' kernels on spare cores, since a check spends most of its time on that.

Further children run the same cases and so fill the caches of kernels. What they find is not used.
Others' plugins are left out, as they may not expect to run twice at once.
"""

import os
import subprocess
from collections.abc import Sequence

from clnet.api.registry import installed
from clnet.util.child import start_module
from clnet.util.machine import cores
from clnet.util.package import OWN_PACKAGE

WORKER = "clnet.api.check.worker"
_MOST_CHILDREN = 3
_CORES_EACH, _DEVICE_BYTES_EACH = 2, 2 << 30


def compile_ahead(index: int, memory: int, algorithms: Sequence[str]) -> "list[subprocess.Popen[bytes]]":
    """Start as many children as there is room for, on the device of this ``index`` and ``memory``."""
    algorithms = [name for name in algorithms if installed().find(name).package == OWN_PACKAGE]
    room = min(cores() // _CORES_EACH, memory // _DEVICE_BYTES_EACH) - 1  # the check's own child comes first
    count = min(_MOST_CHILDREN, room, len(algorithms))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return [
        start_module(
            WORKER, str(index), "brief", *algorithms[first::count], environment=os.environ, **streams
        )
        for first in range(count)
    ]
