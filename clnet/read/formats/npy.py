"""NumPy's .npy: a two-dimensional array of numbers, without labels. Pickled objects are never loaded."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from clnet.matrix import Matrix
from clnet.ops.threads import slices, thread_map
from clnet.read import limits
from clnet.read.draft import Axis, Draft
from clnet.read.formats.delimited import row_blocks
from clnet.read.log import GET_AGAIN, Log
from clnet.read.options import ReadOptions
from clnet.read.source import Source
from clnet.storage import as_float64

_RUN_CELLS = 1 << 20


def read(source: Source, options: ReadOptions) -> Draft:
    log, stream = source.log, _Counted(source)
    with log.decoding("NumPy file"):
        major, _ = npy.read_magic(stream)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, by_column, kind = read_header(stream)
    if len(shape) != 2 or kind.kind not in "biuf":
        log.fail(f"the array has the shape {shape} and the type {kind}. Save two dimensions of numbers.")
    limits.check_shape(log.source, *shape)
    count = shape[0] * shape[1]

    def check_length(held: int) -> None:
        if held != (promised := count * kind.itemsize):
            log.fail(
                f"its header promises {shape[0]:,} by {shape[1]:,} values, which take {promised:,} bytes, "
                f"but the file holds {'more' if held > promised else 'fewer'}. {GET_AGAIN}"
            )

    if size := source.size():
        check_length(size - stream.taken)
    limits.check_memory(log.source, 8 * count)
    if source.path:
        source.checksum_meanwhile()
        with log.decoding("NumPy file"):
            cells = _from_file(source.path, stream.taken, count, kind)
    else:
        check_length(len(content := source.take(count * kind.itemsize + 1)))
        cells = np.frombuffer(content, kind)
    values = cells.reshape(shape, order="F" if by_column else "C")
    log.note("numbered rows", "an array has no labels, so its rows and columns are numbered from 0.")
    rows, columns = map(Axis.by_position, shape)
    return Draft("NumPy", values, rows, columns, {"type": str(kind)})


class _Counted:
    """Says how long the header was."""

    def __init__(self, source: Source) -> None:
        self._source, self.taken = source, 0

    def read(self, count: int = 0, /) -> bytes:
        self.taken += len(piece := bytes(self._source.take(count)))
        return piece


def _from_file(path: Path, start: int, count: int, kind: np.dtype[Any]) -> NDArray[np.float64]:
    cells = np.empty(count)

    def fill(run: slice) -> None:
        part = np.fromfile(path, kind, run.stop - run.start, offset=start + run.start * kind.itemsize)
        cells[run] = as_float64(part).reshape(run.stop - run.start)

    list(thread_map(fill, slices(count, _RUN_CELLS)))
    return cells


def write(matrix: Matrix, path: Path, log: Log) -> None:
    shape = len(matrix.genes), len(matrix.samples)
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
        for block in row_blocks(matrix):
            file.write(block.astype("<f8").tobytes())
    log.warn("dropped labels", "this format holds no labels, so the genes' and samples' names are left out.")
