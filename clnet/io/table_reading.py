"""Reading back a table that clnet wrote. ``run.json`` has its columns' types, so the gene 007 stays text."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from clnet.errors import InputError
from clnet.io.tables import Coded, Grid, Table
from clnet.read.arrow import to_floats
from clnet.read.source import file_errors

_BLOCK_BYTES, _CELL_BYTES = 1 << 21, 1024  # a block should hold some dozens of lines
_TYPES = {"float": pa.float64(), "integer": pa.int64(), "unsigned": pa.uint64()}
_DTYPES = {"float": np.float64, "integer": np.int64, "unsigned": np.uint64}
_WORDS = pa.dictionary(pa.int32(), pa.string())


def read_table(file: Path, layout: Mapping[str, Any], rows: int | None) -> Table | Grid:
    """Only the first ``rows`` are read, if that is given."""
    try:
        with file_errors(file):
            return _read(file, layout, rows)
    except InputError:
        raise
    except (ValueError, csv.Error) as error:
        raise InputError(
            f"{file}: this is not the table that clnet wrote ({str(error).splitlines()[0][:200]}). "
            "Restore the file, or run the algorithm again."
        ) from error


def _read(file: Path, layout: Mapping[str, Any], rows: int | None) -> Table | Grid:
    with file.open(encoding="utf-8-sig", newline="") as text:
        titles = next(csv.reader(text, delimiter="\t"), [])
    stated: Mapping[str, str] | None = layout.get("columns")
    if absent := [title for title in stated or () if title not in titles]:
        raise ValueError(f"it has no column {absent[0]}")
    if not titles:
        raise ValueError("it is empty")
    kinds = (
        [stated.get(title, "text") for title in titles] if stated else ["text"] + ["float"] * len(titles[1:])
    )
    places = list(map(str, range(len(titles))))
    types = {at: _TYPES.get(kind.rstrip("?"), _WORDS) for at, kind in zip(places, kinds, strict=True)}
    options = (
        arrow_csv.ReadOptions(
            column_names=places,
            skip_rows_after_names=1,
            block_size=min(max(_BLOCK_BYTES, _CELL_BYTES * len(titles)), 1 << 30),
        ),
        arrow_csv.ParseOptions(delimiter="\t", newlines_in_values=True, ignore_empty_lines=len(titles) > 1),
        arrow_csv.ConvertOptions(column_types=types, null_values=["NA"]),
    )
    with pa.OSFile(str(file)) as stream:
        read = arrow_csv.read_csv(stream, *options) if rows is None else _first(stream, options, rows)
    if len(read) != min(layout["rows"], layout["rows"] if rows is None else rows):
        raise ValueError(f"it had {layout['rows']:,} rows, and has {len(read):,}")
    columns = [_column(column, kind) for column, kind in zip(read.columns, kinds, strict=True)]
    if stated:
        return dict(zip(titles, columns, strict=True))
    labels, *numbers = columns
    values = np.array(numbers, np.float64).reshape(len(numbers), len(labels)).T
    return Grid(values, labels.values[labels.codes].tolist(), titles[1:], titles[0])


def _first(stream: Any, options: tuple[Any, ...], rows: int) -> Any:
    batches = []
    with arrow_csv.open_csv(stream, *options) as reader:
        for batch in reader:
            batches.append(batch)
            if sum(map(len, batches)) >= rows:
                break
        return pa.Table.from_batches(batches, reader.schema).slice(0, rows)


def _column(column: Any, kind: str) -> Any:
    """A kind that ends in ? may have cells without a value."""
    base, optional = kind.rstrip("?"), kind.endswith("?")
    if base in _TYPES:
        values: NDArray[Any] = _numbers(column.chunks, _DTYPES[base])
        if not optional and not column.null_count:
            return values
        absent = np.concatenate([np.empty(0, bool), *map(_absent, column.chunks)])
        return np.ma.array(values, mask=absent) if optional or base != "float" else to_floats(column)
    chunks = column.unify_dictionaries().chunks
    words = np.array(chunks[0].dictionary.to_pylist() if chunks else [], object)
    cells = words == "True" if base == "boolean" else words
    codes = _numbers([chunk.indices for chunk in chunks], np.int32)
    return Coded(np.ma.array(cells, mask=words == "NA") if optional else cells, codes)


def _numbers(chunks: list[Any], dtype: type) -> NDArray[Any]:
    parts: list[NDArray[Any]] = [
        np.frombuffer(each.buffers()[1], dtype, len(each)) for each in chunks if len(each)
    ]
    return np.concatenate([np.empty(0, dtype), *parts])


def _absent(chunk: Any) -> NDArray[np.bool_]:
    if not chunk.null_count:
        return np.zeros(len(chunk), bool)
    bits = np.unpackbits(np.frombuffer(chunk.buffers()[0], np.uint8), count=len(chunk), bitorder="little")
    return np.asarray(bits == 0)
