"""Writing a result table as tab-separated text. Arrow formats and joins the cells, on all cores."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clnet.data.tables import Coded, Grid, Table, delimited_line, quoted, row_count
from clnet.read.formats.delimited import could_be_misread
from clnet.read.table.cells import guarded
from clnet.read.vocabulary import OWN_CORNERS, RESULT_CORNERS
from clnet.util.threads import slices, thread_map

CHUNK_CELLS = 1 << 21
_LEAST_CHUNK_ROWS = 1 << 15  # with fewer, the threads wait for the interpreter's lock
_THREADS = 12  # on 16 cores, a run of connect with 100 queries takes 4.2 s in place of 6.8
_MOST_ARROW_DIGITS = 12
_FEW_SMALL = 0.01  # a share of the values, which Python formats sooner than Arrow adds exponents to all
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(309)])
_LEAST_FOR_ARROW = 1e-295  # which one of those powers can still make a whole number of 12 digits


# ``pa.array`` imports pandas, which takes 0.3 s: a fifth of a whole run of nmf or connect. These two do not.
def _arrow_numbers(values: NDArray[Any]) -> Any:
    if values.dtype == bool:
        bits = np.packbits(values, bitorder="little")
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _arrow_texts(texts: Iterable[str]) -> Any:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    ends = np.fromiter(map(len, [b"", *encoded]), np.int64).cumsum()
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


_NOTHING, _TAB, _NA, _QUOTED_NA = _arrow_texts(["", "\t", "NA", '"NA"'])
_EXPONENTS = _arrow_texts(["", *(f"e-{size:02}" for size in range(1, len(_POWERS_OF_TEN)))])


def guard_formulas(table: Table | Grid) -> tuple[Table | Grid, list[str]]:
    """Put an apostrophe before labels that a spreadsheet would run. Return the table and those labels."""
    changed: list[str] = []

    def guard_labels(labels: Iterable[Any]) -> list[str]:
        texts = list(map(str, labels))
        changed.extend(_formulas(texts))
        return [guarded(text, "\t") for text in texts]

    def guard_column(column: Any) -> Any:
        values = np.asanyarray(column.values if isinstance(column, Coded) else column)
        if values.dtype.kind in "biuf" or not _formulas(values.tolist()):
            return column
        used = values[np.unique(column.codes)] if isinstance(column, Coded) else values
        changed.extend(_formulas(used.tolist()))
        values = values.astype(object)
        np.asarray(values)[:] = [guarded(str(cell), "\t") for cell in np.asarray(values)]  # a mask stays
        return Coded(values, column.codes) if isinstance(column, Coded) else values

    if isinstance(table, Grid):
        corner, *columns = guard_labels([table.corner, *table.columns])
        return Grid(table.values, guard_labels(table.rows), columns, corner), changed
    return dict(zip(guard_labels(table), map(guard_column, table.values()), strict=True)), changed


def _formulas(cells: Iterable[Any]) -> list[str]:
    """Return the distinct cells that need a guard."""
    doubtful = (text for text in set(map(str, cells)) if not text[:1].isalnum())
    return sorted(text for text in doubtful if guarded(text, "\t") != text)


def table_text(
    table: Table | Grid, advance: Callable[[float], None] = lambda rows: None, digits: int = 6
) -> Iterator[bytes]:
    """Yield a table's header and then its lines, in pieces. ``advance`` gets each piece's number of rows."""
    # Each formatter takes a slice of rows, and gives an Arrow array with the text of its columns in each row.
    if isinstance(table, Grid):
        names = [table.corner, *table.columns]
        formatters = [_formatter([np.array(table.rows, object)], digits)]
        if table.columns:
            formatters.append(partial(_format_grid_rows, table.values, digits))
    else:
        names = list(table)
        formatters = [_formatter(list(group), digits) for _, group in groupby(table.values(), _codes_key)]
    yield _header(table, names).encode(errors="backslashreplace")

    def lines(rows: slice) -> bytes:
        text = pc.binary_join_element_wise(*(each(rows) for each in formatters), _NOTHING, _TAB)
        # Joining the lines once more would copy them all: about half a second of connect at LINCS's size.
        _, offsets, content = text.buffers()
        ends = np.frombuffer(offsets, np.int64)[1 : len(text) + 1]
        np.frombuffer(content, np.uint8)[ends - 1] = ord("\n")  # for each line's last tab
        return content[: ends[-1]]  # type: ignore[no-any-return]

    least, most_cells = _LEAST_CHUNK_ROWS, CHUNK_CELLS
    if isinstance(table, Grid):  # all its numbers are formatted at once, at some 100 bytes each
        least, most_cells = least * len(formatters) // len(names), most_cells // 4
    rows_per_thread = max(least, -(-row_count(table) // _THREADS))
    chunks = slices(row_count(table), min(most_cells // len(names), rows_per_thread))
    for rows, text in zip(chunks, thread_map(lines, chunks, _THREADS), strict=True):
        yield text
        advance(rows.stop - rows.start)


def _header(table: Table | Grid, names: list[str]) -> str:
    header = delimited_line(names, "\t") or '""'
    if (
        isinstance(table, Grid)
        and table.corner in OWN_CORNERS - RESULT_CORNERS
        and could_be_misread(table.rows, table.columns, table.values)
    ):  # a quoted corner tells clnet's reader to take the table as it stands
        header = f'"{table.corner}"{header.removeprefix(table.corner)}'
    if header.startswith("\ufeff"):  # reading takes one byte-order mark off
        header = f"\ufeff{header}"
    return f"{header}\n"


def _codes_key(column: Any) -> object:
    """Return a key that is equal for coded columns that share their codes, and can be looked up as one."""
    return (id(column.codes), len(column.values)) if isinstance(column, Coded) else object()


def _formatter(columns: list[Any], digits: int) -> Callable[[slice], Any]:
    if isinstance(column := columns[0], Coded):
        cells = (_format_cells(np.asanyarray(each.values), digits) for each in columns)
        values = pc.binary_join_element_wise(*cells, _TAB)
        return lambda rows: values.take(_arrow_numbers(column.codes[rows]))
    return lambda rows: _format_cells(column[rows], digits)


def _format_grid_rows(values: NDArray[Any], digits: int, rows: slice) -> Any:
    block = np.asarray(values[rows], np.float64)
    starts = _arrow_numbers(np.arange(0, block.size + 1, block.shape[1]))
    return pc.binary_join(pa.LargeListArray.from_arrays(starts, _format_floats(block.ravel(), digits)), _TAB)


def _format_cells(column: NDArray[Any], digits: int) -> Any:
    if isinstance(column, np.ma.MaskedArray):
        cells = _format_cells(column.data, digits)
        if column.dtype.kind not in "biuf":  # quotes tell the label NA from a cell without a value
            cells = pc.if_else(pc.equal(cells, _NA), _QUOTED_NA, cells)
        return pc.if_else(_arrow_numbers(np.ma.getmaskarray(column)), _NA, cells)
    if column.dtype.kind == "f":
        return _format_floats(column.astype(np.float64, copy=False), digits)
    if column.dtype.kind in "iu":
        return _arrow_numbers(column).cast(pa.large_string())
    if column.dtype.kind == "b":
        return _arrow_texts(["False", "True"]).take(_arrow_numbers(column.astype(np.uint8)))
    texts = quoted(column.tolist())
    return _arrow_texts([f'"{text}"' if text[:1] == "#" else text for text in texts])  # or it is a comment


def _format_floats(values: NDArray[np.float64], digits: int) -> Any:
    """Format floats as ``%g`` does. Arrow casts the rounded values; Python does near ties and extremes."""
    sizes = np.abs(values)
    by_arrow = (sizes >= _LEAST_FOR_ARROW) & (sizes < _POWERS_OF_TEN[min(digits, 10)] - 1)
    by_arrow &= digits <= _MOST_ARROW_DIGITS
    sizes = np.where(by_arrow, sizes, 1)
    exponents = np.floor(np.log10(sizes)).astype(np.intp)
    scales = _POWERS_OF_TEN.take(digits - 1 - exponents, mode="clip")
    sizes *= scales
    rounded = np.rint(sizes)
    by_arrow &= np.abs(sizes - rounded) < 0.499
    is_small = by_arrow & (exponents < -4)  # and so written with its exponent, as most p-values are
    if has_small := np.count_nonzero(is_small) > _FEW_SMALL * len(values):
        unit = _POWERS_OF_TEN[digits - 1]
        by_arrow &= ~is_small | ((sizes >= unit) & (rounded < 10 * unit))  # or the exponent is one off
        scales[is_small] = unit
    else:
        by_arrow &= ~is_small
    rounded[~by_arrow] = 0
    texts = _arrow_numbers(np.copysign(rounded / scales, values)).cast(pa.large_string())
    if has_small:
        texts = pc.binary_join_element_wise(
            texts, _EXPONENTS.take(_arrow_numbers(-exponents * is_small)), _NOTHING
        )
    by_python = ~by_arrow & (values != 0)
    rest = values[by_python].tolist()
    formatted = (f"%.{min(digits, 17)}g " * len(rest) % tuple(rest)).split()
    return pc.replace_with_mask(texts, _arrow_numbers(by_python), _arrow_texts(formatted))
