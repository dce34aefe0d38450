"""Named sets of genes: GMT, GMX, a table with a column for each set, or one with a row for each member."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, NamedTuple

from clnet.data.matrix import Matrix
from clnet.inputs.edge_columns import EDGE_HINTS, find_ends
from clnet.inputs.lookup import first_rows
from clnet.inputs.sheet import Reading, Sheet
from clnet.read.log import Correction, Log
from clnet.read.table.cells import is_absent, is_whole
from clnet.read.table.fields import trimmed
from clnet.read.table.outline import is_value
from clnet.read.vocabulary import split_direction
from clnet.util.messages import Messages
from clnet.util.wording import examples

_MEMBERSHIP = re.compile(r",\d*\.?\d+$")  # as in Enrichr's "TP53,1.0"


class NamedSet(NamedTuple):
    """A set as its file lists it, and the index of the sheet's ``row`` that has its name."""

    name: str
    genes: list[str]
    row: int


class GeneSets:
    """Gene sets, as an option's type. ``sets`` has each one's distinct genes by its name, in the order given.

    Its ``source`` is what messages call it.

    Parameters
    ----------
    data
        A GMT or GMX file, a table of sets and genes, or a dict of lists.
    """

    def __init__(self, data: Any, _reading: Reading | None = None) -> None:
        sheet = Sheet(data, _reading or Reading("the gene sets"))
        pairs: Iterable[tuple[str, str]]
        if (listed := listed_sets(sheet, by_columns=True)) is None:
            table = sheet.table(EDGE_HINTS)
            set_column, gene_column = find_ends(table, "set", "gene")
            table.require_even_rows(max(set_column, gene_column) + 1)
            pairs = zip(table.cells(set_column), table.cells(gene_column), strict=True)
        else:
            pairs = ((each.name, gene) for each in listed for gene in each.genes)
        members: dict[str, dict[str, None]] = {}
        for name, gene in pairs:
            if name and gene:
                members.setdefault(name, {})[gene] = None
        if not members:
            sheet.cells.log.fail("there are no genes in it. Check the step that wrote it.")
        self.sets = {name: tuple(genes) for name, genes in members.items()}
        self.source = sheet.source
        self.provenance = sheet.provenance

    def rows_in(self, matrix: Matrix, context: Messages) -> dict[str, list[int]]:
        """Return the rows of each set's genes. Finding no gene of any set is an error.

        Parameters
        ----------
        matrix, context
            The matrix, and the run's context, which gets one warning of absent names for all the sets.
        """
        names = list(dict.fromkeys(gene for genes in self.sets.values() for gene in genes))
        log = Log(self.source, context, subject=self)
        rows = dict(zip(names, first_rows(names, matrix, log), strict=True))
        return {
            name: list(dict.fromkeys(rows[gene] for gene in genes if rows[gene] >= 0))
            for name, genes in self.sets.items()
        }


def listed_sets(sheet: Sheet, by_columns: bool = False) -> list[NamedSet] | None:
    """Return the sets of a GMT, which has a row for each, or of a GMX, which has a column. Else None.

    With ``by_columns``, any table of names in which no column repeats one is read like a GMX.
    """
    head = list(map(trimmed, sheet.head(50)))
    while len(head) > 2 and len(head[0]) == 1 < len(head[1]):  # a caption
        head.pop(0)
    if sheet.ending == "gmt" or (sheet.ending != "gmx" and not sheet.has_header and _is_gmt(head)):
        return _gmt_sets(sheet)
    if not (sheet.ending == "gmx" or _is_gmx(head) or (by_columns and _are_lists(head))):
        return None
    start = next((at for at, row in enumerate(sheet.rows) if trimmed(row) == head[0]), 0)
    columns = [column for column in zip_longest(*sheet.rows[start:], fillvalue="") if column[0]]
    first_gene = 2 if all(_is_description(cell) for column in columns for cell in column[1:2]) else 1
    message = f"it has a set in each column: {examples(column[0] for column in columns)}."
    sheet.cells.log.note(Correction.READ_SETS, message)
    return [NamedSet(column[0], list(filter(None, column[first_gene:])), start) for column in columns]


def _gmt_sets(sheet: Sheet) -> list[NamedSet]:
    """Read rows of a name, a description and genes. Warn if the descriptions may be genes too."""
    rows, log = sheet.rows, sheet.cells.log
    members = {cell for row in rows for cell in row[2:]}
    doubtful = [cell for row in rows for cell in row[1:2] if cell != row[0] and not _is_description(cell)]
    if doubtful and sheet.cells.separator == " ":  # where an empty description would have vanished
        log.fail("it is separated by spaces, so descriptions and genes cannot be told apart. Use tabs.")
    if 4 * sum(cell in members for cell in doubtful) > len(rows):
        log.warn(
            "assumed descriptions",
            f"each row's second cell is taken as a description, as GMT has it ({examples(doubtful, 3)}). "
            "If they are members, put an empty cell before them.",
        )
    if weighted := [cell for cell in members if "," in cell and _MEMBERSHIP.search(cell)]:
        log.note(Correction.READ_SETS, f"the weights are taken off members such as {min(weighted)}.")
    return [
        NamedSet(row[0], [_MEMBERSHIP.sub("", cell) if weighted else cell for cell in row[2:] if cell], at)
        for at, row in enumerate(rows)
    ]


def _is_description(cell: str) -> bool:
    return is_absent(cell) or " " in cell or "://" in cell or cell.lower() in ("description", "desc", "-")


def _are_names(cells: Iterable[str]) -> bool:
    """Tell whether next to none of these is prose, a fraction or a direction."""
    odd = [" " in cell or (is_value(cell) and not is_whole(cell)) for cell in cells]
    return 20 * sum(odd) <= len(odd)


def _is_gmt(head: list[list[str]]) -> bool:
    """Tell whether each row has a name of its own, a description and genes; or a name such as A_UP."""
    rows = [row for row in head if len(row) > 2]
    if not rows or 2 * len(rows) < len(head) or len({row[0] for row in rows}) < len(rows):
        return False
    described = max(map(len, rows)) > 3 and all(_is_description(row[1]) or row[1] == row[0] for row in rows)
    genes = (_MEMBERSHIP.sub("", cell) for row in rows for cell in row[2:])
    return (described and _are_names(genes)) or all(all(split_direction(row[0])) for row in rows)


def _is_gmx(head: list[list[str]]) -> bool:
    """Tell whether a row of descriptions is under the names, and only genes are under that."""
    if len(head) < 3 or len(head[0]) < 2 or len(head[1]) != len(head[0]):
        return False
    return all(map(_is_description, head[1])) and _are_names(cell for row in head[2:] for cell in row)


def _are_lists(head: list[list[str]]) -> bool:
    """Tell whether each column lists distinct names, under a header that no table of edges would have."""
    columns = [list(filter(None, column)) for column in zip_longest(*head)]
    unique = all(len(set(column)) == len(column) and _are_names(column[1:]) for column in columns)
    return len(head) > 2 and unique and not any(map(EDGE_HINTS.is_column_name, head[0]))
