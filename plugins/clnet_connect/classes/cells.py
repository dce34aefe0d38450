"""The classes that each cell of a column lists, such as "EGFR inhibitor|FLT3 inhibitor"."""

import re
from collections import Counter
from collections.abc import Iterable

_NO_CLASS = {"", "-", "-666", "-666.0", "na", "n/a", "nan", "null", "none", "unknown"}


def split_cells(cells: Iterable[str], separator: str | None) -> dict[str, list[str]]:
    """Return the classes in each distinct cell. Without a ``separator``, the whole column decides.

    ``|`` and ``;`` always separate. A comma may be part of a name, so it needs evidence from other cells.
    """
    distinct = list(dict.fromkeys(cells))
    if separator is not None:
        return {cell: _names([cell] if separator == "none" else cell.split(separator)) for cell in distinct}
    if any("|" in cell or ";" in cell for cell in distinct):
        return _split_at_bars(distinct)
    return _split_at_commas(distinct)


def _split_at_bars(cells: list[str]) -> dict[str, list[str]]:
    """Cut the cells at ``|`` and ``;``, and a part at its commas only if other cells name all it lists."""
    parts = {cell: _names(re.split("[|;]", cell)) for cell in cells}
    known = {name.casefold() for names in parts.values() for name in names}

    def classes_in(part: str) -> list[str]:
        names = _names(part.split(","))
        return names if known.issuperset(map(str.casefold, names)) else [part]

    return {cell: [name for part in names for name in classes_in(part)] for cell, names in parts.items()}


def _split_at_commas(cells: list[str]) -> dict[str, list[str]]:
    """Cut the cells that are lists, and keep whole the names such as "kinase, putative".

    The column holds lists if a part of one cell is all of another, or comes first in one cell and later in
    another, or a cell is like A,B,C. Even then a cell is cut only if it shares a part with another: else
    that would join nothing.
    """
    is_spaced = any(", " in cell for cell in cells)
    comma = r",\s" if is_spaced else r"(?<!\d),|,(?!\d)"
    outside_brackets = re.compile(rf"(?:{comma})(?![^(]*\))")
    parts = {cell: _names(outside_brackets.split(cell)) for cell in cells}
    folded = {tuple(name.casefold() for name in names) for names in parts.values() if names}
    alone = {names[0] for names in folded if len(names) == 1}
    first = {names[0] for names in folded if len(names) > 1}
    later = {name for names in folded for name in names[1:]}
    is_long = not is_spaced and any(len(names) > 2 for names in folded)  # as are lists of genes
    has_lists = bool(alone & (first | later) or first & later) or is_long
    uses = Counter(name for names in folded for name in set(names))
    return {
        cell: names if has_lists and any(uses[name.casefold()] > 1 for name in names) else _names([cell])
        for cell, names in parts.items()
    }


def _names(parts: list[str]) -> list[str]:
    """Tidy the parts' spaces and quotes, and drop those that say that there is no class."""
    tidy = (" ".join(part.split()).strip('" ') for part in parts)
    return [name for name in tidy if name == "Na" or name.casefold() not in _NO_CLASS]  # Na is sodium
