"""Reading back a table that clnet wrote. ``run.json`` has its columns' types, so the gene 007 stays text."""

import csv
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from clnet.data.tables import Coded, Grid, Table
from clnet.read.source import file_errors
from clnet.read.table.cells import unguarded
from clnet.util.errors import InputError

BLOCK_BYTES = 1 << 21
_BLOCK_BYTES_PER_COLUMN = 1024  # a block should hold some dozens of lines
_DTYPES = {"float": np.float64, "integer": np.int64, "unsigned": np.uint64}
_ARROW_TYPES = {kind: pa.from_numpy_dtype(dtype) for kind, dtype in _DTYPES.items()}
_ARROW_TEXT = pa.dictionary(pa.int32(), pa.string())


def read_table(file: Path, layout: Mapping[str, Any], rows: int | None) -> Table | Grid:
    """Read a table, or its first ``rows``. ``layout`` is its entry under ``tables`` in ``run.json``."""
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
    unguard = unguarded if layout.get("guarded") else str
    with file.open(encoding="utf-8-sig", newline="") as text:
        names = list(map(unguard, next(csv.reader(text, delimiter="\t"), [])))
    stated: Mapping[str, str] | None = layout.get("columns")
    if absent := [name for name in stated or () if name not in names]:
        raise ValueError(f"it has no column {absent[0]}")
    if not names:
        raise ValueError("it is empty")
    if stated:
        kinds = [stated.get(name, "text") for name in names]
    else:  # a grid
        kinds = ["text"] + ["float"] * (len(names) - 1)
    indices = list(map(str, range(len(names))))  # names may repeat
    types = {
        at: _ARROW_TYPES.get(kind.rstrip("?"), _ARROW_TEXT) for at, kind in zip(indices, kinds, strict=True)
    }
    options = (
        arrow_csv.ReadOptions(
            column_names=indices,
            skip_rows_after_names=1,
            block_size=min(max(BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(names)), 1 << 30),
        ),
        arrow_csv.ParseOptions(delimiter="\t", newlines_in_values=True, ignore_empty_lines=len(names) > 1),
        arrow_csv.ConvertOptions(
            column_types=types, null_values=["NA"], strings_can_be_null=True, quoted_strings_can_be_null=False
        ),
    )
    with pa.OSFile(str(file)) as stream:
        read = arrow_csv.read_csv(stream, *options) if rows is None else _read_head(stream, options, rows)
    if len(read) != min(layout["rows"], layout["rows"] if rows is None else rows):
        raise ValueError(f"it had {layout['rows']:,} rows, and has {len(read):,}")
    if stated:
        columns = zip(names, read.columns, kinds, strict=True)
        return {name: _column(column, kind, unguard) for name, column, kind in columns}
    labels, values = _column(read.column(0), "text", unguard), np.empty((len(read), len(names) - 1))
    if values.size:  # at once, since a grid may have a column for each gene
        blocks = [
            batch.to_tensor(null_to_nan=True).to_numpy() for batch in read.remove_column(0).to_batches()
        ]
        np.concatenate(blocks, out=values)
    return Grid(values, labels.values[labels.codes].tolist(), names[1:], names[0])


def _read_head(stream: Any, options: tuple[Any, ...], rows: int) -> Any:
    batches = []
    with arrow_csv.open_csv(stream, *options) as reader:
        for batch in reader:
            batches.append(batch)
            if sum(map(len, batches)) >= rows:
                break
        return pa.Table.from_batches(batches, reader.schema).slice(0, rows)


def _column(column: Any, kind: str, unguard: Callable[[str], str]) -> Any:
    """Convert an Arrow column. A ``kind`` that ends in ? may lack values; in other text, NA is a label."""
    base, optional = kind.rstrip("?"), kind.endswith("?")
    if base in _DTYPES:
        values, absent = _numbers(column.chunks, _DTYPES[base], np.nan if base == "float" else 0)
        needs_mask = optional or (column.null_count and base != "float")
        return np.ma.array(values, mask=absent) if needs_mask else values
    chunks = column.unify_dictionaries().chunks
    texts = chunks[0].dictionary.to_pylist() if chunks else []
    words = np.array([*map(unguard, texts), "NA"] if column.null_count else [*map(unguard, texts)], object)
    cells = words == "True" if base == "boolean" else words
    codes, _ = _numbers([chunk.indices for chunk in chunks], np.int32, len(texts))
    return Coded(np.ma.array(cells, mask=np.arange(len(cells)) == len(texts)) if optional else cells, codes)


def _numbers(chunks: list[Any], dtype: type, fill: float) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return a column's values, with ``fill`` for its nulls, and where those are.

    DLPack takes no nulls, but unlike ``to_numpy`` it does not import pandas.
    """
    values: NDArray[Any] = np.full(sum(map(len, chunks)), fill, dtype)
    absent = np.zeros(len(values), bool)
    start = 0
    for chunk in filter(len, chunks):
        rows = slice(start, start + len(chunk))
        start = rows.stop
        if not chunk.null_count:
            values[rows] = np.from_dlpack(chunk)
            continue
        absent[rows] = np.from_dlpack(chunk.is_null().cast(pa.uint8()))
        values[rows][~absent[rows]] = np.from_dlpack(chunk.drop_null())
    return values, absent
