"""Result tables, and their text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet.errors import ClnetError

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = Mapping[str, NDArray[Any]]
"""Columns of equal length, by name. A DataFrame will do too; its index is not kept.

The masked cells of a masked array have no value, and are written as NA.
"""

_CHUNK_CELLS = 1 << 18
_NULLABLE: dict[str, Any] = {"f": "Float64", "i": "Int64", "u": "UInt64", "b": "boolean"}
_NEEDS_QUOTES = {"\t": re.compile(r'[\t\r\n"]'), ",": re.compile(r'[\t\r\n",;| ]')}


@dataclass(frozen=True)
class Grid:
    """A result that is a matrix of numbers. ``corner`` is the title of its rows' labels."""

    values: NDArray[Any]
    rows: Sequence[str]
    columns: Sequence[str]
    corner: str

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.rows), len(self.columns)):
            raise ValueError(f"a grid of shape {self.values.shape} needs a label for each row and column")


def check_tables(tables: Any, algorithm: str) -> dict[str, Table | Grid]:
    """An algorithm's answer as plain tables."""
    try:
        plain: dict[str, Table | Grid] = dict(tables.items())
        for name, given in plain.items():
            if isinstance(given, Grid):
                continue
            table = plain[name] = {str(title): np.asanyarray(column) for title, column in given.items()}
            if len(table) < len(tables[name].keys()):
                raise ValueError(f"two columns of {name} have the same name")
            if {column.shape for column in table.values()} != {(rows_of(table),)}:
                raise ValueError(f"the columns of {name} must be one-dimensional and equally long")
    except (AttributeError, TypeError, ValueError) as error:
        raise ClnetError(
            f"The algorithm {algorithm} did not return tables by name ({error}). Report this to its authors."
        ) from error
    return plain


def rows_of(table: Table | Grid) -> int:
    return len(table.rows) if isinstance(table, Grid) else max(map(len, table.values()))


def as_frame(table: Table | Grid) -> "pd.DataFrame":
    import pandas as pd

    if isinstance(table, Grid):
        return pd.DataFrame(
            table.values, pd.Index(table.rows, name=table.corner), list(table.columns), copy=True
        )
    return pd.DataFrame(
        {
            title: pd.array(column.tolist(), _NULLABLE.get(column.dtype.kind, "string"))
            if isinstance(column, np.ma.MaskedArray)
            else column
            for title, column in table.items()
        }
    )


def table_text(
    table: Table | Grid, advance: Callable[[float], None] = lambda rows: None, digits: int = 6
) -> Iterator[str]:
    """Tab-separated text with a header, in pieces."""
    titles = [table.corner, *table.columns] if isinstance(table, Grid) else list(table)
    number = f"%.{digits}g"
    yield joined(titles, "\t") + "\n"
    height = max(1, _CHUNK_CELLS // len(titles))
    for start in range(0, rows_of(table), height):
        rows = slice(start, min(start + height, rows_of(table)))
        yield _grid_rows(table, rows, number) if isinstance(table, Grid) else _table_rows(table, rows, number)
        advance(rows.stop - start)


def _grid_rows(grid: Grid, rows: slice, number: str) -> str:
    line = "%s" + f"\t{number}" * len(grid.columns) + "\n"
    labelled = zip(_quoted(grid.rows[rows]), grid.values[rows].tolist(), strict=True)
    return "".join([line % (label, *values) for label, values in labelled])


def _table_rows(table: Table, rows: slice, number: str) -> str:
    forms, count = [], rows.stop - rows.start
    cells: list[Any] = [None] * (count * len(table))
    for place, column in enumerate(table.values()):
        values, form = column[rows].tolist(), number if column.dtype.kind == "f" else "%s"
        if isinstance(column, np.ma.MaskedArray):
            values, form = ["NA" if value is None else form % value for value in values], "%s"
        cells[place :: len(table)] = values if column.dtype.kind in "biuf" else _quoted(values)
        forms.append(form)
    return str((("\t".join(forms) + "\n") * count) % tuple(cells))


def joined(fields: Iterable[str], separator: str) -> str:
    return separator.join(_quoted(fields, separator))


def _quoted(values: Iterable[Any], separator: str = "\t") -> list[str]:
    """A field is quoted if it holds anything that a reader might take for the separator."""
    texts, special = list(map(str, values)), _NEEDS_QUOTES[separator]
    if not special.search("".join(set(texts))):
        return texts
    return ['"' + text.replace('"', '""') + '"' if special.search(text) else text for text in texts]
