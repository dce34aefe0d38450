"""Between NumPy and Arrow by their buffers. Arrow's own converters would import pandas."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def from_numbers(values: NDArray[Any]) -> Any:
    if values.dtype == bool:
        bits = np.packbits(values, bitorder="little")
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def from_texts(texts: Iterable[str]) -> Any:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    ends = np.fromiter(map(len, [b"", *encoded]), np.int64).cumsum()
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def to_floats(column: Any) -> NDArray[np.float64]:
    """A table's column of float64, with NaN for its nulls."""
    parts = []
    for chunk in column.chunks:
        present, content = chunk.buffers()
        values = np.frombuffer(content, np.float64, len(chunk))
        if chunk.null_count:
            bits = np.unpackbits(np.frombuffer(present, np.uint8), count=len(chunk), bitorder="little")
            values = np.where(bits, values, np.nan)
        parts.append(values)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
