"""Reading signatures: weighted tables such as ``.sig``, plain lists and GMT, and pairing up with down."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from clnet import Context, InputError, Sheet
from clnet_connect.differential import (
    CHANGE,
    P_VALUE,
    UNSIGNED,
    Cutoffs,
    gene_column,
    is_differential,
    read_differential,
)
from clnet_connect.genes import Genes
from clnet_connect.listed import MISSING, Columns, Listed, bare, number
from clnet_connect.wording import some

_DIRECTION = re.compile(r"(?:(.*)[_.\- ])?(up|dn|down)", re.IGNORECASE)
_WORDS = {"up": 1.0, "+": 1.0, "upregulated": 1.0, "down": -1.0, "dn": -1.0, "-": -1.0, "downregulated": -1.0}
_ID_TITLE = r".*(gene|probe|entrez|ensembl|symbol|name|id)s?|x|v1|0"
_WEIGHT_TITLE = f"weight|regulation|direction|sign|value|{CHANGE}"
_RATIO_TITLE = r"fc|foldchanges?|ratio"


class Reader:
    def __init__(self, genes: Genes, cutoffs: Cutoffs, context: Context) -> None:
        self._genes, self._cutoffs, self._context = genes, cutoffs, context

    def read(
        self, signed: Sequence[Sheet], up: Sheet | None = None, down: Sheet | None = None
    ) -> list[Listed]:
        sides = [self._one(sheet, "query", sign) for sheet, sign in ((up, 1), (down, -1)) if sheet]
        if [len(side) for side in sides] == [1, 1]:
            sides[1][0].name = sides[0][0].name
        unnamed = (
            ["query"] if len(signed) == 1 and not sides else [f"query{n}" for n in range(1, len(signed) + 1)]
        )
        parts = [
            part for sheet, name in zip(signed, unnamed, strict=True) for part in self._one(sheet, name, 0)
        ]
        return self._paired([*parts, *(part for side in sides for part in side)])

    def _one(self, sheet: Sheet, unnamed: str, sign: int) -> list[Listed]:
        if not any(map(any, sheet.rows)):
            raise InputError(f"{sheet.source}: there are no genes in it. Give at least one.")
        name = PurePath(sheet.name).stem or unnamed
        if _is_gmt(sheet):
            sets = [(cells[0], [(gene, row) for gene in cells[2:]]) for row, cells in enumerate(sheet.rows)]
            return [_listed(own, members, sheet, sign) for own, members in sets]
        if is_differential(sheet) and not sign:
            return read_differential(sheet, name, self._genes, self._cutoffs, self._context)
        table = Columns.of(sheet, self._has_header(sheet))
        if _is_heap(table, self._genes):
            members = [(gene, row) for row, cells in enumerate(sheet.rows) for gene in cells]
            return [_listed(name, members, sheet, sign)]
        return self._of_table(table, name, sign)

    def _has_header(self, sheet: Sheet) -> bool:
        """Titles vary, but they are neither genes nor weights."""
        first = [cell for cell in sheet.rows[0] if cell]
        titles = [bool(re.fullmatch(f"{_ID_TITLE}|{_WEIGHT_TITLE}|set", bare(cell))) for cell in first]
        if len(first) > 1 and all(titles):
            return True
        if len(sheet.rows) < 2 or any(_weight(cell) is not None for cell in first[1:] if cell != "0"):
            return False
        weighted = any(_weight(cell) is not None for cell in sheet.rows[1][1:])
        return (any(titles) or weighted) and not any(map(self._genes.knows, first[:1]))

    def _of_table(self, table: Columns, name: str, sign: int) -> list[Listed]:
        sheet, weights = table.sheet, _weight_column(table)
        names = table.cells(gene_column(table, self._genes, [weights, table.set_column]))
        sets, first = table.by_set(name), table.skipped
        cells = [] if weights is None else table.cells(weights)
        known = {cell: _weight(cell) for cell in set(cells)}
        if weights is None or sign:
            if len({value > 0 for value in known.values() if value and not math.isnan(value)}) > 1:
                raise InputError(f"{sheet.source} has genes of both directions. Give it with --signature.")
            return [
                _listed(own, [(names[p], p + first) for p in at], sheet, sign) for own, at in sets.items()
            ]
        values = np.array(list(map(known.get, cells)), np.float64)
        title = table.titles[weights]
        if re.fullmatch(f"{P_VALUE}|{UNSIGNED}", title) or (
            re.fullmatch(_RATIO_TITLE, title) and not (values < 0).any()
        ):
            raise InputError(
                f"{sheet.place(0)}: no column tells up from down. Add log fold changes, under the title "
                "logFC, or weights of 1 and -1."
            )
        for place in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(
                f"{sheet.place(place + first)}: the weight of {some([names[place]])} is "
                f"{some([cells[place]])!r}. Give a finite number, above 0 for a gene that goes up and below "
                "0 for one that goes down."
            )
        return [
            Listed.of(own, sheet, [p + first for p in at], [names[p] for p in at], values[at], weighted=True)
            for own, at in sets.items()
        ]

    def _paired(self, parts: list[Listed]) -> list[Listed]:
        whole: dict[str, Listed] = {}
        for part in parts:
            earlier = whole.setdefault(part.name, part)
            if earlier is part:
                continue
            if earlier.sign * part.sign >= 0:
                raise InputError(
                    f"{some([earlier.source, part.source])}: two signatures are called {some([part.name])}. "
                    "Rename one. A file that has both up and down sets goes with --signature."
                )
            whole[part.name] = earlier.joined(part)
        signs = Counter(part.sign for part in parts)
        lone = [each for each in whole.values() if each.sign]
        if lone and signs[1] and signs[-1]:
            self._context.warn(
                f"Some lists have no partner of their name in the other direction ({len(lone):,}), and are "
                f"scored alone: {some(each.name for each in lone)}."
            )
        return list(whole.values())


def _listed(name: str, members: list[tuple[str, int]], sheet: Sheet, sign: int) -> Listed:
    """Without a sign, a name that ends in _DN or _DOWN gives one. Any other list goes up."""
    if found := _DIRECTION.fullmatch(name):
        name, sign = found[1] or "query", sign or (1 if found[2].lower() == "up" else -1)
    sign, named = sign or 1, [(gene, row) for gene, row in members if gene.lower() not in MISSING]
    genes, rows = [gene for gene, _ in named], [row for _, row in named]
    return Listed.of(name, sheet, rows, genes, sign / np.arange(1, len(genes) + 1), sign=sign)


def _weight(cell: str) -> float | None:
    return _WORDS.get(cell.lower()) or number(cell)


def _is_gmt(sheet: Sheet) -> bool:
    named = all(len(row) > 2 and (found := _DIRECTION.fullmatch(row[0])) and found[1] for row in sheet.rows)
    return named or sheet.name.lower().endswith(".gmt")


def _is_heap(table: Columns, genes: Genes) -> bool:
    """Names side by side, as they are pasted. Entrez ids are numbers too, but no weight of theirs is."""
    rows = table.sheet.rows
    others = [cell for row in rows for cell in row[1:] if cell]
    if table.skipped or not others or any(_weight(cell) in (1, -1) for cell in others):
        return False
    whole = all(_weight(cell) is None or cell.isdecimal() for cell in others)
    uneven = len({sum(map(bool, row)) for row in rows}) > 1 or (len(rows) == 1 and len(others) > 1)
    same = genes.best_labels(others)[0] == genes.best_labels(row[0] for row in rows)[0]
    words = all(_weight(cell) is None for cell in others)
    return (
        whole
        and (uneven or words)
        and same
        and (len(rows) == 1 or 2 * genes.best_labels(others)[1] > len(set(others)))
    )


def _weight_column(table: Columns) -> int | None:
    """The one with such a title; or else the first after the genes that is mostly weights, and no ids."""
    if titled := [column for column in table.find(_WEIGHT_TITLE) if column]:
        return titled[0]
    columns = [c for c in range(len(table.titles)) if c != table.set_column and not table.counts_rows(c)]
    for column in columns[1:]:
        cells = Counter(cell for cell in table.cells(column) if cell.lower() not in MISSING)
        ids = column in table.find(_ID_TITLE) and all(cell.removesuffix(".0").isdecimal() for cell in cells)
        if (
            not ids
            and 2 * sum(n for cell, n in cells.items() if _weight(cell) is not None) >= cells.total() > 0
        ):
            return column
    return None
