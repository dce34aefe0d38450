"""A signature's table: where its header is, and what its columns hold."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from operator import itemgetter

import numpy as np

from clnet import Sheet, ops
from clnet_connect.backend import Floats
from clnet_connect.genes import Genes
from clnet_connect.titles import (
    CHANGE,
    ID,
    MISSING,
    P_VALUE,
    RATIO,
    SET,
    WEIGHT,
    bare,
    direction,
    number,
    weight,
)

_MOST_PREAMBLE = 5
_FIGURES = f"weight|{CHANGE}|{RATIO}|{P_VALUE}"


class Columns:
    """The first ``skipped`` rows are no genes, and end with the header. ``titles`` are ``bare``."""

    def __init__(self, sheet: Sheet, genes: Genes) -> None:
        self.sheet, self.skipped = sheet, _header_end(sheet.rows, genes)
        self.rows = sheet.rows[self.skipped :]
        self._widths = set(map(len, self.rows))
        header = sheet.rows[self.skipped - 1] if self.skipped else []
        self.cells, self.counts = cache(self._cells), cache(self._counts)
        header = [""] * self._has_row_names(header) + header
        self.header = header + [""] * (max(self._widths, default=0) - len(header))
        self.titles = list(map(bare, self.header))

    def _cells(self, column: int) -> list[str]:
        if column < min(self._widths, default=0):
            return list(map(itemgetter(column), self.rows))
        return [row[column] if column < len(row) else "" for row in self.rows]

    def _counts(self, column: int) -> Counter[str]:
        """Of the cells that are not missing."""
        counts = Counter(self.cells(column))
        return Counter({cell: count for cell, count in counts.items() if cell.lower() not in MISSING})

    def _has_row_names(self, header: list[str]) -> bool:
        """R's write.table gives them no title. But a .sig may have a further column without one, too."""
        width = len(header)
        if not header or self._widths != {width + 1} or not any(self.cells(width)):
            return False
        no_ids = self.has_weights(1) and (not self.has_whole_numbers(1) or set(self.counts(1)) == {"1"})
        return not (width > 1 and re.fullmatch(ID, bare(header[0])) and no_ids)

    def find(self, pattern: str) -> list[int]:
        return [column for column, title in enumerate(self.titles) if re.fullmatch(pattern, title)]

    def named(self, columns: Sequence[int]) -> str:
        return ops.examples((self.header[column] or f"column {column + 1}" for column in columns), 8)

    def place(self, position: int = -1) -> str:
        """Of one of the rows, or else of the header."""
        return self.sheet.place(max(position + self.skipped, 0))

    def has_weights(self, column: int) -> bool:
        counts = self.counts(column)
        return 2 * sum(n for cell, n in counts.items() if weight(cell) is not None) >= counts.total() > 0

    def has_whole_numbers(self, column: int) -> bool:
        return all(cell.removesuffix(".0").isdecimal() for cell in self.counts(column))

    def has_directions(self, column: int) -> bool:
        words = self.counts(column)
        signs = all(number(word) is None and weight(word) in (-1, 0, 1) for word in words)
        return signs and any(map(weight, words))

    def counts_rows(self, column: int) -> bool:
        if not self.skipped or self.titles[column]:
            return False
        counted = (set(map(str, range(first, first + len(self.rows)))) for first in (0, 1))
        return set(self.counts(column)) in counted

    def weights(self, column: int) -> Floats:
        """NaN where a cell is none."""
        known = {cell: weight(cell) for cell in self.counts(column)}
        return np.array(list(map(known.get, self.cells(column))), np.float64)

    def directed(self, values: Floats) -> Floats:
        """Sizes take their signs from a column of directions, if there is one."""
        others = (c for c in range(len(self.titles)) if not (values < 0).any() and self._directs(c))
        column = next(others, None)
        return values if column is None else values * self.weights(column)

    def _directs(self, column: int) -> bool:
        titled = column in self.find("regulation|direction|sign")
        return self.has_directions(column) or (titled and set(map(weight, self.counts(column))) == {1, -1})

    def by_set(self, name: str) -> dict[str, list[int]]:
        """The positions among the rows of each signature. A column such as "query" tells several apart."""
        sets: dict[str, list[int]] = {}
        column = self.set_column
        for place, cell in enumerate([name] * len(self.rows) if column is None else self.cells(column)):
            sets.setdefault(cell or name, []).append(place)
        return sets or {name: []}

    @cached_property
    def set_column(self) -> int | None:
        """A volcano plot's "group" holds directions. Sets called up and down are lists to be paired."""
        named = [c for c in self.find(SET) if self.titles[c] == "set" or not self.has_directions(c)]
        return named[0] if named and len(self.titles) > 1 else None


def _header_end(rows: list[list[str]], genes: Genes) -> int:
    """Titles vary, but they are neither genes nor weights. A caption may stand above them."""
    for count, row in enumerate(rows[:_MOST_PREAMBLE], 1):
        cells = [cell for cell in row if cell]
        if any(weight(cell) is not None for cell in cells[1:] if cell != "0"):
            break
        if len(cells) > 1 and any(re.fullmatch(_FIGURES, bare(cell)) for cell in cells):
            return count
        if any(map(genes.knows, cells[:1])):
            break
    first = [cell for cell in rows[0] if cell]
    titles = [bool(re.fullmatch(f"{ID}|{WEIGHT}|set", bare(cell))) for cell in first]
    if len(first) > 1 and (all(titles) or {1, -1} <= {direction(cell)[1] for cell in first}):
        return 1
    if len(rows) < 2 or any(weight(cell) is not None for cell in first[1:] if cell != "0"):
        return 0
    weighted = any(weight(cell) is not None for cell in rows[1][1:])
    return int((any(titles) or weighted) and not any(map(genes.knows, first[:1])))
