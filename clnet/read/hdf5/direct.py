"""Reading a dataset's rows past the HDF5 library, which lets only one thread read or inflate at a time.

Gzip is inflated on up to 16 cores. Other compression, such as lzf, is left to the library, on one core.
"""

import os
import zlib
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

_GZIP, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE

Reader = Callable[[slice], NDArray[Any]]


def filters_of(dataset: Any) -> list[int]:
    """List the filters that a dataset's chunks went through when they were written, in order."""
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]


def list_reader(dataset: Any) -> Reader:
    """Return the fastest reader of slices of a one-dimensional dataset."""
    return row_reader(dataset) or _gzip_reader(dataset) or dataset.__getitem__


def row_reader(dataset: Any) -> Reader | None:
    """Return a reader of slices of a dataset's rows, if they lie in the file as NumPy holds them.

    On one thread, 70 million entries of a sparse matrix take a second to copy, widen and check.
    """
    if not _is_reachable(dataset) or filters_of(dataset):
        return None
    starts = (
        [chunk.byte_offset for chunk in _chunks(dataset)] if dataset.chunks else [dataset.id.get_offset()]
    )
    if not starts or None in starts:
        return None
    (rows, *others), dtype, name = dataset.shape, dataset.dtype, dataset.name
    row_bytes, handle = dataset.nbytes // rows, dataset.file.id.get_vfd_handle()
    chunk_bytes = (dataset.chunks or dataset.shape)[0] * row_bytes

    def read(part: slice) -> NDArray[Any]:
        first, end, _ = part.indices(rows)
        block = np.empty((end - first, *others), dtype)
        rest, offset = block.reshape(-1).view(np.uint8), first * row_bytes
        while len(rest):
            chunk, within = divmod(offset, chunk_bytes)
            if not (count := os.preadv(handle, [rest[: chunk_bytes - within].data], starts[chunk] + within)):
                raise EOFError(f"the file ends within {name}")
            rest, offset = rest[count:], offset + count
        return block

    return read


def _gzip_reader(dataset: Any) -> Reader | None:
    """Return a reader of a list in gzip chunks, which Cell Ranger also shuffles."""
    filters = filters_of(dataset)
    if not _is_reachable(dataset) or filters not in ([_GZIP], [_SHUFFLE, _GZIP]):
        return None
    chunks = _chunks(dataset)
    if not chunks or any(chunk.filter_mask for chunk in chunks):  # the mask marks filters that were skipped
        return None
    (count,), (length,), dtype, name = dataset.shape, dataset.chunks, dataset.dtype, dataset.name
    handle, size = dataset.file.id.get_vfd_handle(), length * dtype.itemsize

    def inflate(chunk: Any) -> NDArray[Any]:
        stream = zlib.decompressobj()
        stored = os.pread(handle, min(chunk.size, 2 * size + 64), chunk.byte_offset)  # gzip adds less
        content = np.frombuffer(stream.decompress(stored, size + 1), np.uint8)
        if len(content) != size or not stream.eof:
            raise ValueError(f"a chunk of {name} has the wrong length")
        if _SHUFFLE in filters:  # all the values' first bytes, then their second, and so on
            content = np.stack(list(content.reshape(-1, length)), axis=1)
        return np.frombuffer(content, dtype)

    def read(part: slice) -> NDArray[Any]:
        first, end, _ = part.indices(count)
        block = np.empty(end - first, dtype)
        for start in range(first - first % length, end, length):
            own = inflate(chunks[start // length])[max(first - start, 0) : end - start]
            block[max(start - first, 0) :][: len(own)] = own
        return block

    return read


def _is_reachable(dataset: Any) -> bool:
    """Tell whether a dataset holds numbers of a type that NumPy has, in a file that any thread can read."""
    usual = dataset.dtype.kind in "iuf" and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
    return bool(usual and dataset.size and hasattr(os, "preadv") and dataset.file.driver == "sec2")


def _chunks(dataset: Any) -> list[Any]:
    """Describe a dataset's chunks in order, if they are of whole rows and their places are known."""
    if dataset.file.userblock_size:  # releases of HDF5 differ on whether a chunk's address counts it
        return []
    if dataset.chunks[1:] != dataset.shape[1:] or not hasattr(dataset.id, "chunk_iter"):
        return []
    found: dict[int, Any] = {}
    dataset.id.chunk_iter(lambda chunk: found.update({chunk.chunk_offset[0]: chunk}))
    firsts = range(0, len(dataset), dataset.chunks[0])
    return [found[first] for first in firsts] if all(first in found for first in firsts) else []
