"""The data of a viewer, in which the reader picks a value (a regulator, say) and sees its rows as bars.

The columns go into the page as base64 arrays, which ``templates/page.js`` decodes.
"""

from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet.data.listing import cell_text
from clnet.data.tables import Coded, Table, expanded, factorised

VIEWER_BYTES = 5_000_000  # base64 adds a third


class _Encoded(NamedTuple):
    values: NDArray[Any]
    texts: list[str] | None  # for a column of text, whose values are indices into these


def viewer_data(table: Table, pick: str, label: str, size: str) -> dict[str, Any]:
    """Group a table's rows by the column ``pick``, with the largest ``size`` first, and encode them.

    The ``choices`` keep the order of their first rows. To fit the page, each has only ``kept`` of its
    ``counts`` rows. The first of the ``columns`` is ``label``.
    """
    columns = dict(table)
    choices, choice_of_row = _factorise(columns.pop(pick))
    lengths = np.abs(_as_floats(columns[size], 0))
    order = np.lexsort((-lengths, choice_of_row))
    counts = np.bincount(choice_of_row, minlength=len(choices))

    encoded = {name: _encode(columns[name]) for name in dict.fromkeys([label, *columns])}
    row_bytes = sum(each.values.itemsize for each in encoded.values())
    kept = np.minimum(counts, _most_rows_each(counts, VIEWER_BYTES // row_bytes))
    rank_in_choice = np.arange(len(order)) - (np.cumsum(counts) - counts).repeat(counts)
    rows = order[rank_in_choice < kept.repeat(counts)]
    return {
        "choices": choices,
        "counts": counts.tolist(),
        "kept": kept.tolist(),
        "columns": [
            {
                "name": name,
                "type": values.dtype.name,
                "texts": texts,
                "bytes": b64encode(values[rows].data).decode(),
            }
            for name, (values, texts) in encoded.items()
        ],
    }


def _most_rows_each(counts: NDArray[np.intp], room: int) -> int:
    """Return the most rows that any choice may keep, so that all together have at most ``room`` rows."""
    rising = np.sort(counts)
    shares = (room - (np.cumsum(rising) - rising)) // np.arange(len(rising), 0, -1)
    return max(1, int(shares[shares < rising][0])) if (shares < rising).any() else room


def _factorise(column: NDArray[Any] | Coded) -> tuple[list[str], NDArray[np.unsignedinteger[Any]]]:
    """Return a column's distinct cells as text, and each row's index among them."""
    coded = factorised(column)
    narrow = np.dtype("<u2" if len(coded.values) <= 1 << 16 else "<u4")
    return list(map(cell_text, coded.values)), coded.codes.astype(narrow)


def _as_floats(column: NDArray[Any] | Coded, absent: float) -> NDArray[np.float64]:
    return np.asarray(np.ma.filled(expanded({"": column})[""].astype(np.float64, copy=False), absent))


def _encode(column: NDArray[Any] | Coded) -> _Encoded:
    """Convert a column to the narrowest type that shows it faithfully."""
    if np.asanyarray(column.values if isinstance(column, Coded) else column).dtype.kind not in "fiu":
        texts, codes = _factorise(column)
        return _Encoded(codes, texts)
    values = _as_floats(column, np.nan)
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    fits_float32 = sizes.min(initial=1) > 1e-37 and sizes.max(initial=1) < 1 << 24
    return _Encoded(values.astype("<f4" if fits_float32 else "<f8"), None)
