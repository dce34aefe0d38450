"""The tables that an algorithm returns: their types, checking them, and turning them into other forms."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet.util.errors import ClnetError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Coded:
    """A categorical column, which stands for ``values[codes]`` and is cheap to hold and to write.

    Parameters
    ----------
    values, codes
        The categories, and each row's index among them.
    """

    values: Sequence[str] | NDArray[Any]
    codes: NDArray[np.integer[Any]]

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.codes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The column's shape, as an array has it."""
        return self.codes.shape


Table: TypeAlias = Mapping[str, Any]
"""Columns of equal length, by name, each an array or a ``Coded``.

A DataFrame will do too; its index is not kept. The masked cells of a masked array have no value, and are
written as NA.
"""

_NULLABLE: dict[str, Any] = {"f": "Float64", "i": "Int64", "u": "UInt64", "b": "boolean"}
_KINDS = {"f": "float", "i": "integer", "u": "unsigned", "b": "boolean"}
_NEEDS_QUOTES = {"\t": re.compile(r'[\t\r\n"]'), ",": re.compile(r'[\t\r\n",;| ]')}


@dataclass(frozen=True)
class Grid:
    """A labelled matrix of numbers, which an algorithm may return in place of a table.

    Parameters
    ----------
    values, rows, columns
        A two-dimensional array, and a label for each of its rows and columns.
    corner
        The name of the column of row labels, such as "gene".
    """

    values: NDArray[Any]
    rows: Sequence[str]
    columns: Sequence[str]
    corner: str

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.rows), len(self.columns)):
            raise ValueError(f"a grid of shape {self.values.shape} needs a label for each row and column")


def check_tables(tables: Any, algorithm: str) -> dict[str, Table | Grid]:
    """Check what an ``algorithm`` returned, and give it as grids and dicts of arrays or ``Coded``."""
    try:
        plain: dict[str, Table | Grid] = dict(tables.items())
        for name, given in plain.items():
            if isinstance(given, Grid):
                continue
            table = plain[name] = {str(key): _as_column(column) for key, column in given.items()}
            if len(table) < len(given.keys()):
                raise ValueError(f"two columns of {name} have the same name")
            if {column.shape for column in table.values()} != {(row_count(table),)}:
                raise ValueError(f"the columns of {name} must be one-dimensional and equally long")
    except (AttributeError, TypeError, ValueError) as error:
        raise ClnetError(
            f"The algorithm {algorithm} did not return tables by name ({error}). Report this to its authors."
        ) from error
    return plain


def _as_column(column: Any) -> NDArray[Any] | Coded:
    """Convert a column to an array. Gaps in a column of one of pandas's own types become masked cells."""
    if hasattr(column, "isna") and not isinstance(column.dtype, np.dtype) and column.isna().any():
        dtype = np.dtype(getattr(column.dtype, "numpy_dtype", object))
        cells = column.astype(object).to_numpy(na_value="" if dtype.kind == "O" else 0).astype(dtype)
        return np.ma.array(cells, mask=np.asarray(column.isna()))
    if not isinstance(column, Coded):
        array: NDArray[Any] = np.asanyarray(column)
        return array
    values = column.values if isinstance(column.values, np.ndarray) else np.array(column.values, object)
    if len(column) and not 0 <= column.codes.min() <= column.codes.max() < len(values):
        raise ValueError("a coded column has a code without a value")
    return Coded(values, column.codes)


def row_count(table: Table | Grid) -> int:
    """Count a table's rows."""
    return len(table.rows) if isinstance(table, Grid) else max(map(len, table.values()))


def head_of(table: Table | Grid, rows: int | None) -> Table | Grid:
    """Return the first ``rows`` of a table, or all for None."""
    if rows is None:
        return table
    if isinstance(table, Grid):
        return Grid(table.values[:rows], table.rows[:rows], table.columns, table.corner)
    return {name: rows_of(column, slice(rows)) for name, column in table.items()}


def expanded(table: Table) -> dict[str, NDArray[Any]]:
    """Return a table's columns as arrays, with each categorical one written out."""
    return {
        name: np.asanyarray(column.values)[column.codes] if isinstance(column, Coded) else column
        for name, column in table.items()
    }


def factorised(column: NDArray[Any] | Coded) -> Coded:
    """Return a column as a list of its distinct cells, in the order of their first rows, and their codes."""
    if isinstance(column, Coded):
        first_rows = np.full(len(column.values), len(column))
        np.minimum.at(first_rows, column.codes, np.arange(len(column)))
        used = np.argsort(first_rows)[: np.count_nonzero(first_rows < len(column))]
        distinct, recoded = factorised(np.asanyarray(column.values)[used]), np.zeros_like(first_rows)
        recoded[used] = distinct.codes
        return Coded(distinct.values, recoded[column.codes])
    cells = column.tolist()
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Coded(list(codes), np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells)))


def rows_of(column: NDArray[Any] | Coded, rows: NDArray[np.intp] | slice) -> NDArray[Any] | Coded:
    """Return some rows of a column. A categorical one stays so."""
    return Coded(column.values, column.codes[rows]) if isinstance(column, Coded) else column[rows]


def layout_of(table: Table | Grid) -> dict[str, Any]:
    """Describe a table for ``run.json``, so that it can be read back. A grid's columns are not listed."""
    if isinstance(table, Grid):
        return {"rows": row_count(table)}
    cells = {name: each.values if isinstance(each, Coded) else each for name, each in table.items()}
    return {"rows": row_count(table), "columns": {name: _kind(each) for name, each in cells.items()}}


def _kind(column: Any) -> str:
    kind = _KINDS.get(column.dtype.kind, "text")
    return f"{kind}?" if isinstance(column, np.ma.MaskedArray) else kind


def as_frame(table: Table | Grid) -> "pd.DataFrame":
    """Convert a table to a DataFrame. Masked cells become ``pandas.NA``, and a grid's rows the index."""
    import pandas as pd

    if isinstance(table, Grid):
        index = pd.Index(table.rows, name=table.corner)
        return pd.DataFrame(table.values, index, list(table.columns), copy=True)
    columns: dict[str, Any] = expanded(table)
    for name, column in columns.items():
        if isinstance(column, np.ma.MaskedArray):
            columns[name] = pd.array(column.tolist(), _NULLABLE.get(column.dtype.kind, "string"))
    return pd.DataFrame(columns)


def delimited_line(fields: Iterable[str], separator: str) -> str:
    """Join fields into a line of a delimited file, with quotes where they are needed."""
    return separator.join(quoted(fields, separator))


def quoted(values: Iterable[Any], separator: str = "\t") -> list[str]:
    """Return values as text, in quotes if they hold anything that a reader might take for the separator."""
    texts = list(map(str, values))
    special = _NEEDS_QUOTES[separator]
    if not special.search("".join(set(texts))):
        return texts
    return ['"' + text.replace('"', '""') + '"' if special.search(text) else text for text in texts]
