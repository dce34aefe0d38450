"""Tables with typed columns: DataFrames, Parquet and Feather."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.limits import check_memory, check_shape
from clnet.data.matrix import Matrix
from clnet.read.formats.delimited import could_be_misread, take_literally
from clnet.read.log import GET_AGAIN, Log
from clnet.read.options import ReadOptions
from clnet.read.raw_matrix import Axis, FormatId, RawMatrix, labels, texts
from clnet.read.source import Source
from clnet.read.table.cells import value_of
from clnet.read.table.columns import COLUMN_OPTIONS, Columns
from clnet.read.table.header import ENOUGH_CELLS, ENOUGH_ROWS, LEAST_ROWS, kinds_of
from clnet.read.text import decode_label
from clnet.util.messages import ignoring
from clnet.util.wording import examples, shorten

_LITERAL = b"clnet:literal"  # a key of the metadata, for what a quoted corner says in text


def read_parquet(source: Source, options: ReadOptions) -> RawMatrix:
    """Read a Parquet file as a DataFrame is read, after a check of its size and its checksums."""
    import pyarrow.parquet as pq

    log, path = source.log, source.file()
    with log.decoding("Parquet file"), pq.ParquetFile(path, page_checksum_verification=True) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        check_shape(log.source, rows, columns)
        check_memory(log.source, 2 * 8 * rows * columns)
        table = file.read()
        table.validate(full=True)
        frame = table.to_pandas()
    if len(frame) != rows:
        log.fail(f"it promises {rows:,} rows, but holds {len(frame):,}. {GET_AGAIN}")
    if _LITERAL not in (table.schema.metadata or {}):
        return from_frame(frame, options, log, FormatId.PARQUET)
    raw = from_frame(frame, take_literally(options, log), log, FormatId.PARQUET)
    return replace(raw, free_form=False, literal=True)


def read_feather(source: Source, options: ReadOptions) -> RawMatrix:
    """Read a Feather file, of version 1 or 2, as a DataFrame is read."""
    from pyarrow import feather

    log, path = source.log, source.file()
    with log.decoding("Feather file"), ignoring(DeprecationWarning, "Feather V1"):
        table = feather.read_table(str(path))
        table.validate(full=True)
        frame = table.to_pandas()
    return from_frame(frame, options, log, FormatId.FEATHER)


def from_frame(frame: Any, options: ReadOptions, log: Log, kind: FormatId) -> RawMatrix:
    """Read a DataFrame. Its index counts as the table's first columns, unless it only numbers the rows."""
    import pandas as pd

    check_shape(log.source, *frame.shape)
    counted = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    levels = [] if counted else list(map(frame.index.get_level_values, range(frame.index.nlevels)))
    names = labels(level.name for level in levels) + labels(frame.columns.get_level_values(-1))
    height = min(ENOUGH_ROWS, max(LEAST_ROWS, ENOUGH_CELLS // len(names)))
    cells = [_text(level[:height]) for level in levels]
    cells += [_text(column) for column in frame.iloc[:height].to_numpy(object).T]
    kinds = list(map(kinds_of, cells))
    for index, dtype in enumerate(frame.dtypes, len(levels)):
        if isinstance(dtype, pd.CategoricalDtype):  # clusters are called 0, 1, 2
            kinds[index] = kinds[index].replace("n", "t")
    columns = Columns(names, kinds, cells, options, log, index_columns=len(levels))
    columns.say_set_aside()

    def column_at(index: int) -> Any:
        return levels[index] if index < len(levels) else frame.iloc[:, index - len(levels)]

    if columns.label is None:
        rows = Axis.by_position(len(frame))
    else:
        rows = Axis(_text(column_at(columns.label)), names[columns.label])
    for index in columns.texts:
        if index != columns.label:
            rows.annotate(columns.name(index), annotation(column_at(index)))
    kept = [index - len(levels) for index in columns.values]
    samples = Axis([names[index] for index in columns.values])
    for level in range(frame.columns.nlevels - 1):
        name = frame.columns.names[level] or f"level {level}"
        samples.annotate(str(name), annotation(frame.columns.get_level_values(level)[kept]))
    values = _values(frame if len(kept) == frame.shape[1] else frame.iloc[:, kept], rows, samples, log)
    return RawMatrix(kind, values, rows, samples, free_form=True, applied=set(COLUMN_OPTIONS))


def annotation(column: Any) -> NDArray[Any]:
    """Return a pandas column as plain numbers or booleans, or else as text. A missing boolean is None."""
    if column.dtype.kind == "b":
        return np.asarray(column.to_numpy(object, na_value=None) if column.hasnans else column.astype(bool))
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
    return np.asarray(column) if plain else texts(_text(column))


def _text(column: Any) -> list[str]:
    import pandas as pd

    values = np.array(column, object)
    values[pd.isna(values)] = None
    return labels(decode_label(value) if isinstance(value, bytes) else value for value in values)


def _values(frame: Any, rows: Axis, samples: Axis, log: Log) -> Any:
    import pandas as pd

    if all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in frame.dtypes):
        return frame.sparse.to_coo()
    if all(kind.kind in "biuf" for kind in frame.dtypes):
        return frame.to_numpy(float, na_value=np.nan)
    values, worded = np.empty(frame.shape), list[str]()
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "biuf":
            values[:, index] = column.to_numpy(float, na_value=np.nan)
            continue
        cells = _text(column)
        numbers = [None if "," in cell else value_of(cell, ".") for cell in cells]
        if None in numbers:
            row = numbers.index(None)
            log.fail(
                f"{shorten(rows.names[row])} in column {shorten(samples.names[index])} is "
                f"{shorten(cells[row])!r}, not a number. Correct it; if the column is no sample, name it "
                "with --annotation-columns.",
                flag="--annotation-columns",
            )
        values[:, index] = numbers
        if any(isinstance(cell, str) for cell in column):
            worded.append(samples.names[index])
    if worded:
        message = f"these columns hold numbers as text, and are samples: {examples(worded)}."
        log.warn("assumed sample", message, worded)
    return values


def write_parquet(matrix: Matrix, path: Path, log: Log) -> None:
    """Write a Parquet file. The genes are a column, which pandas takes as the index."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    if len(set(matrix.samples)) < len(matrix.samples):
        log.fail("Parquet cannot hold two samples of one name. Rename them, or write TSV.")
    name = next(name for name in ("gene", "gene_id", None) if name not in matrix.samples)
    frame = pd.DataFrame(matrix.values, pd.Index(matrix.genes, name=name), pd.Index(matrix.samples))
    table = pa.Table.from_pandas(frame)
    if could_be_misread(matrix.genes, matrix.samples, matrix.values):
        table = table.replace_schema_metadata(table.schema.metadata | {_LITERAL: b""})
    pq.write_table(table, path, write_page_checksum=True)
