"""Probing an HDF5 file in a child process before it is read.

A few wrong bytes can make the HDF5 library loop for ever, crash, or ask for gigabytes. So a child first goes
through the file as the reader will, less the bulk of its numbers, with a budget of processor time and memory
for each step. The budget grows with what the step is to read.
"""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from clnet.data.limits import MAX_AXIS
from clnet.data.storage import OnDisk, Stored
from clnet.read.hdf5 import readers
from clnet.read.hdf5.file import File
from clnet.read.log import GET_AGAIN, Log, NeedsReadOption
from clnet.read.options import ReadOptions
from clnet.read.raw_matrix import RawMatrix
from clnet.read.source import Source
from clnet.util.address_space import addresses_held, limit_advice
from clnet.util.child import start_module
from clnet.util.errors import InputError

_REFUSED = 2
_STEP_SECONDS, _SECONDS_PER_ENTRY, _SECONDS_PER_BYTE = 2.0, 2e-5, 3e-8
_STEP_BYTES, _BYTES_PER_ENTRY = 256 << 20, 500
_PROBED_CELLS = 1 << 20


@contextmanager
def probing(path: Path, name: str, layer: str | None) -> Iterator[Callable[[], None]]:
    """Start the child on the file that messages call ``name``, and end it with the block.

    The block gets a function that waits for it, and raises an error if it refuses the file, hangs or crashes.
    """
    streams = {"stdin": DEVNULL, "stdout": PIPE, "stderr": DEVNULL}
    try:
        child = start_module(
            __name__, json.dumps([str(path), name, layer]), environment=os.environ, **streams
        )
    except OSError:  # where no child can start, the file is read all the same
        yield lambda: None
        return

    def wait() -> None:
        output, _ = child.communicate()
        if child.returncode == _REFUSED and output:
            message, flag = json.loads(output)
            raise NeedsReadOption(message, flag) if flag else InputError(message)
        if child.returncode == -signal.SIGINT:
            raise KeyboardInterrupt
        if child.returncode < 0:
            Log(name).fail(f"the HDF5 file is damaged: it makes the HDF5 library hang or crash. {GET_AGAIN}")

    with child:
        try:
            yield wait
        finally:
            child.kill()


def read_after_probe(source: Source, options: ReadOptions) -> RawMatrix:
    """Read an HDF5 file once it has passed the probe, which may have been started already."""
    log, path = source.log, source.file()
    if source.wait_for_probe:
        source.wait_for_probe()
    else:
        with probing(path, log.source, options.layer) as wait:
            wait()
    return readers.read(File(path, log, source), options.layer)


class _ProbeFile(File):
    """The file as the child reads it: each dataset within a budget, and only the start of the values."""

    def check_held(self, dataset: Any) -> None:
        stored = self.root.id.get_filesize()
        _allow(0, stored)
        super().check_held(dataset)
        _allow(dataset.size, stored + dataset.nbytes)

    def load_if_small(self, values: OnDisk) -> Stored:
        values.read(slice(0, max(1, _PROBED_CELLS // values.shape[0])))
        return values

    def sparse_values(
        self, data: Any, indices: Any, bounds: Any, shape: tuple[int, int], by_gene: bool
    ) -> Stored:
        for dataset in (data, indices):
            self.check_held(dataset)
            dataset[:_PROBED_CELLS]
        return OnDisk(self.log.source, shape, NotImplemented)


def _allow(entries: int, size: int) -> None:
    """Set a step's budget. Past the time, this process is ended; past the memory, the library fails."""
    if not hasattr(signal, "setitimer"):
        return
    import resource

    entries = min(entries, 2 * MAX_AXIS)
    seconds = _STEP_SECONDS + entries * _SECONDS_PER_ENTRY + size * _SECONDS_PER_BYTE
    signal.setitimer(signal.ITIMER_PROF, seconds)
    with suppress(OSError, ValueError):
        room = _STEP_BYTES + entries * _BYTES_PER_ENTRY + 4 * size
        if held := addresses_held():
            resource.setrlimit(resource.RLIMIT_AS, (held + room, resource.getrlimit(resource.RLIMIT_AS)[1]))


if __name__ == "__main__":
    path, name, layer = json.loads(sys.argv[1])
    users_limit = limit_advice()
    try:
        _allow(0, 0)
        readers.read(_ProbeFile(Path(path), Log(name)), layer)
    except (InputError, MemoryError) as error:
        greedy = "the HDF5 file is damaged: it asks for more memory than its size explains."
        message = str(error)
        if isinstance(error, MemoryError):
            cause = f"reading it ran out of memory. {users_limit}" if users_limit else f"{greedy} {GET_AGAIN}"
            message = f"{name}: {cause}"
        print(json.dumps([message, error.flag if isinstance(error, NeedsReadOption) else ""]))
        sys.exit(_REFUSED)
