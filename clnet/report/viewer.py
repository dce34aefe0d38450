"""The data of a viewer, in which the reader picks a name (a regulator, say) and sees its rows as bars.

``templates/columns.js`` decodes it. A text column is its distinct cells and a code for each row. A column of
fractions is rounded to the digits that are shown, and held as decimal mantissas and exponents, since a
q-value can be too small for a short float. Each array is cut into planes of one byte, which deflate well.
"""

import zlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from clnet.data.listing import cell_text
from clnet.data.tables import Coded, Table, expanded, factorised, head_of, row_count
from clnet.util.threads import thread_map

_MOST_ROWS = 3_000_000  # no more can fit a page
_SAMPLED_ROWS, _LEAST_ROWS_EACH = 50_000, 20
_SIZE_DIGITS, _OTHER_DIGITS = 4, 3
_NO_VALUE = np.iinfo(np.int16).min  # as a mantissa
_INFINITE = 999  # as an exponent


@dataclass(frozen=True)
class Viewer:
    """A table to browse. Only the ``held`` rows with the largest ``size`` go into the page."""

    table: Table
    picks: Sequence[str]  # the columns to pick from, the usual one first
    size: str
    settings: Mapping[str, Any]  # for the script, as they are
    most_rows: int = _MOST_ROWS

    @property
    def rows(self) -> int:
        return row_count(self.table)

    @property
    def held(self) -> int:
        return min(self.rows, self.most_rows)

    def shrunk(self, share: float) -> "Viewer":
        """Return a viewer that holds this share of the rows."""
        return replace(self, most_rows=max(1, int(self.held * share)))

    def within(self, room: int) -> "Viewer":
        """Return a viewer whose rows take at most about so many bytes, as judged from the first ones."""
        if self.rows <= _SAMPLED_ROWS:
            return self
        sample = replace(self, table=cast(Table, head_of(self.table, _SAMPLED_ROWS))).data()["columns"]
        size = sum(
            len(part["bytes"]) for column in sample for part in column.values() if isinstance(part, dict)
        )
        return replace(self, most_rows=min(self.most_rows, max(1, room * _SAMPLED_ROWS // size)))

    def data(self) -> dict[str, Any]:
        """Return what the script needs. A name whose rows are left out stays, with its count of rows."""
        rows = self._strongest_rows() if self.held < self.rows else slice(None)
        columns = list(thread_map(lambda name: self._column(name, rows), self.table))
        return {
            **self.settings,
            "picks": self.picks,
            "size": self.size,
            "rows": self.held,
            "columns": columns,
        }

    def _strongest_rows(self) -> NDArray[np.intp]:
        """Return the rows with the longest bars, rising. A choice whose bars are all short keeps a few."""
        lengths = np.nan_to_num(np.abs(_as_floats(self.table[self.size])))
        choices = factorised(self.table[self.picks[0]])
        rows = np.argpartition(-lengths, self.held - 1)[: self.held]
        least = min(_LEAST_ROWS_EACH, self.held // (2 * len(choices.values)))
        is_short = np.bincount(choices.codes[rows], minlength=len(choices.values)) < least
        if len(theirs := np.flatnonzero(is_short[choices.codes])):
            theirs = theirs[np.lexsort((-lengths[theirs], choices.codes[theirs]))]
            codes = choices.codes[theirs]
            lengths[theirs[np.arange(len(theirs)) - np.searchsorted(codes, codes) < least]] = np.inf
            rows = np.argpartition(-lengths, self.held - 1)[: self.held]
        return np.sort(rows)

    def _column(self, name: str, rows: slice | NDArray[np.intp]) -> dict[str, Any]:
        column = self.table[name]
        cells = np.asanyarray(column.values if isinstance(column, Coded) else column)
        if name != self.size and (name in self.picks or cells.dtype.kind not in "fiu"):
            coded = factorised(column)
            codes = coded.codes[rows].astype("<u2" if len(coded.values) <= 1 << 16 else "<u4")
            texts, counts = list(map(cell_text, coded.values)), np.bincount(coded.codes).tolist()
            return {"name": name, "texts": texts, "counts": counts, "codes": _packed(codes)}
        values = _as_floats(column)[rows]
        if cells.dtype.kind != "f":
            return {"name": name, "values": _packed(values.astype("<f8"))}
        digits = _SIZE_DIGITS if name == self.size else _OTHER_DIGITS
        mantissas, exponents = _decimals(values, digits)
        return {
            "name": name,
            "digits": digits,
            "mantissas": _packed(mantissas),
            "exponents": _packed(exponents),
        }


def _as_floats(column: NDArray[Any] | Coded) -> NDArray[np.float64]:
    return np.asarray(np.ma.filled(expanded({"": column})[""].astype(np.float64, copy=False), np.nan))


def _decimals(values: NDArray[np.float64], digits: int) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """Return whole mantissas of so many digits, and the powers of ten by which they give the values."""
    logs = np.log10(np.abs(values), out=np.zeros(len(values)), where=np.isfinite(values) & (values != 0))
    exponents = np.floor(logs) - (digits - 1)
    mantissas = np.sign(values) * np.rint(10 ** (logs - exponents))
    exponents[np.isinf(values)] = _INFINITE
    return np.nan_to_num(mantissas, nan=_NO_VALUE).astype("<i2"), exponents.astype("<i2")


def _packed(values: NDArray[Any]) -> dict[str, str]:
    planes = values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes()
    return {"type": values.dtype.name, "bytes": b64encode(zlib.compress(planes, 1)).decode()}
