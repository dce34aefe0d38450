"""A signature as its file lists it, and what the readers of its forms share."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clnet import Sheet

MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "<na>"}
_SET_TITLES = {"set", "query", "signature", "contrast", "comparison", "cluster", "group"}


@dataclass
class Listed:
    """A weight has its gene's direction, and a size that grows with its importance.

    ``place`` says where the gene at a position is written. ``weighted`` says that the file gave the weights,
    which else come from the order of its genes. ``most`` is how many genes may be taken each way. ``sign`` is
    that of a list without a partner.
    """

    name: str
    source: str
    genes: list[str]
    weights: NDArray[np.float64]
    place: Callable[[int], str]
    weighted: bool = False
    most: float = math.inf
    sign: int = 0

    @classmethod
    def of(
        cls, name: str, sheet: Sheet, rows: Sequence[int], genes: list[str], weights: ArrayLike, **more: Any
    ) -> "Listed":
        return cls(
            name,
            sheet.source,
            genes,
            np.asarray(weights, np.float64),
            lambda at: sheet.place(rows[at]),
            **more,
        )

    def joined(self, other: "Listed") -> "Listed":
        def place(at: int) -> str:
            return self.place(at) if at < len(self.genes) else other.place(at - len(self.genes))

        source = " and ".join(dict.fromkeys([self.source, other.source]))
        return Listed(
            self.name, source, self.genes + other.genes, np.append(self.weights, other.weights), place
        )


@dataclass(frozen=True)
class Columns:
    """A table whose first ``skipped`` rows are no genes. ``titles`` are ``bare``."""

    sheet: Sheet
    skipped: int
    titles: list[str]

    @classmethod
    def of(cls, sheet: Sheet, header: bool) -> "Columns":
        """R's write.table gives the rows' names no title, so its header is one short."""
        first, width = sheet.rows[0], max(map(len, sheet.rows))
        short = len(sheet.rows) > 1 and all(len(row) == len(first) + 1 for row in sheet.rows[1:])
        titles = [""] * short + list(map(bare, first)) if header else []
        return cls(sheet, int(header), titles + [""] * (width - len(titles)))

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.sheet.rows[self.skipped :]]

    def find(self, pattern: str) -> list[int]:
        return [column for column, title in enumerate(self.titles) if re.fullmatch(pattern, title)]

    def counts_rows(self, column: int) -> bool:
        if not self.skipped or self.titles[column]:
            return False
        cells = self.cells(column)
        counted = (set(map(str, range(first, first + len(cells)))) for first in (0, 1))
        return set(cells) in counted

    def by_set(self, name: str) -> dict[str, list[int]]:
        """The positions among the cells of each signature. A column such as "query" tells several apart."""
        sets: dict[str, list[int]] = {}
        column = self.set_column
        for place, cell in enumerate([name] * len(self.cells(0)) if column is None else self.cells(column)):
            sets.setdefault(cell or name, []).append(place)
        return sets or {name: []}

    @property
    def set_column(self) -> int | None:
        named = [column for column, title in enumerate(self.titles) if title in _SET_TITLES]
        return named[0] if named and len(self.titles) > 1 else None


def bare(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def number(cell: str) -> float | None:
    """With a decimal point or comma. NaN is a missing value, and None is no number."""
    if cell.lower() in MISSING:
        return math.nan
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
