"""Comparing two results, cell by cell."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet.results.result import Result
from clnet.results.staging import as_bytes

if TYPE_CHECKING:
    import pandas as pd


def is_empty(result: Result, within: float) -> bool:
    """Tell whether a result holds nothing that ``first_difference`` would compare."""
    has_cells = any(table.notna().to_numpy().any() for table in result.tables.values())
    return not has_cells and not any(_comparable_files(result, within).values())


def first_difference(first: Result, second: Result, within: float) -> str | None:
    """Describe the first difference between two results, or return None if there is none.

    Floats may differ by the share ``within`` of their column's largest value.
    """
    names = [[*result.layouts, *result.other_files] for result in (first, second)]
    if names[0] != names[1]:
        return f"the first has {names[0]}, and the second {names[1]}"
    for name in first.layouts:
        if difference := _table_difference(first[name], second[name], within):
            return f"in the table {name}, {difference}"
    others = _comparable_files(second, within)
    for name, content in _comparable_files(first, within).items():
        if content != others[name]:
            return f"the file {name} is not the same"
    return None


def largest_difference(first: Result, second: Result) -> float:
    """Return the most by which two results' finite floats differ, as a share of their column's largest value.

    Tables that differ in shape, or that only one result has, are passed over.
    """
    most = 0.0
    for name in first.layouts:
        if name not in second or first[name].shape != second[name].shape:
            continue
        for (_, left), (_, right) in zip(first[name].items(), second[name].items(), strict=True):
            if floats := _as_floats(left, right):
                x, y = floats
                finite = np.isfinite(x) & np.isfinite(y)
                if gap := np.abs(x[finite] - y[finite]).max(initial=0):
                    most = max(most, float(gap / (_largest(x) or gap)))
    return most


def _as_floats(left: "pd.Series", right: "pd.Series") -> list[NDArray[np.float64]]:
    """Return the values of two columns of numbers if either has floats, and else nothing."""
    kinds = {left.dtype.kind, right.dtype.kind}
    if "f" in kinds and kinds <= set("fiu"):
        return [column.to_numpy(np.float64, na_value=np.nan) for column in (left, right)]
    return []


def _largest(values: NDArray[np.float64]) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _comparable_files(result: Result, within: float) -> dict[str, bytes]:
    """Return the files that are no tables. Their format is unknown, so they are compared only exactly."""
    if within:
        return {}
    return {name: b"".join(map(as_bytes, pieces())) for name, pieces in result.other_files.items()}


def _table_difference(first: "pd.DataFrame", second: "pd.DataFrame", within: float) -> str | None:
    if first.shape != second.shape:
        return f"the first has the shape {first.shape}, and the second {second.shape}"
    if not (first.columns.equals(second.columns) and first.index.equals(second.index)):
        return "the labels of the rows or the columns are not the same"
    for (name, left), (_, right) in zip(first.items(), second.items(), strict=True):
        if floats := _as_floats(left, right):
            x, y = floats
            same = np.isclose(x, y, rtol=0, atol=within * _largest(x), equal_nan=True)
        else:
            same = ((left == right).fillna(False) | (left.isna() & right.isna())).to_numpy(bool)
        if not same.all():
            row = int(same.argmin())
            return (
                f"column {name}, row {first.index[row]} is {left.iloc[row]} in the first and "
                f"{right.iloc[row]} in the second ({(~same).sum():,} of its {len(same):,} cells differ)"
            )
    return None
