"""Gene lists. A file may be read as one in several ways, and the matrix's genes show which is meant."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.matching import Match, match
from clnet.data.matrix import Matrix
from clnet.inputs.edge_columns import REGULATOR
from clnet.inputs.lookup import warn_of_matches
from clnet.inputs.sheet import Reading, Sheet
from clnet.read.log import Correction, Log
from clnet.read.table.outline import Hints
from clnet.read.table.text_table import TextTable
from clnet.read.vocabulary import TRUTH, UNSIGNED
from clnet.util.errors import InputError
from clnet.util.messages import Messages
from clnet.util.wording import examples, shorten

# Patterns for bare column names: of the listed genes, of flags that keep genes, and of flags that drop them.
_ROLES = rf"({REGULATOR}|modulator)s?|source"
_KEEPS = rf"(is)?(an?)?({_ROLES}|kinase|keep|include[d]?|select(ed)?|use|significant)"
_DROPS = r".*(exclu|remov|drop|discard|pseudo|blacklist|not).*"
_HINTS = Hints(f"{_ROLES}|v1|0")
_FAR_BEHIND = 10  # a layout is passed over if another finds more than this many times as many genes


@dataclass(frozen=True)
class _Layout:
    """One way to read a list's file: a name to a line, a table's column, or names side by side."""

    names: list[str]
    column: int | None = None  # if the names are one column of several
    header: str = ""
    skipped: str = ""  # the text above and below the table
    doubtful: tuple[str, ...] = ()  # cells that may be no names
    least: float = 0  # the layout counts only if at least so many of those are genes

    def describe(self) -> str:
        if self.column is None:
            return ""
        return f"column {self.column + 1}" + (f" ({shorten(self.header)})" if self.header else "")


class GeneList:
    """Distinct gene ``names``, in the order given. As an option's type it also takes a file.

    For a file of several columns ``names`` is the first, and ``rows_in`` takes the one that fits the matrix.
    An option may also name a built-in list, such as "human-tfs". Its ``names`` are symbols, and its methods
    find those genes by their ids too.

    Parameters
    ----------
    names
        Names, or a boolean mask. That marks genes by its index if it is a Series of names, else by position.
    source
        What messages call the list.
    """

    is_built_in = False

    def __init__(self, names: Iterable[object], *, source: str = "the gene list") -> None:
        items = list(names)
        self._mask: list[object] = []
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            if hasattr(names, "iloc") and names.index.dtype.kind not in "iu":  # type: ignore[attr-defined]
                items = list(names.index[items])  # type: ignore[attr-defined]
            else:
                self._mask, items = items, []
        self.names = tuple(dict.fromkeys(map(str, items)))
        self.source = source
        self._layouts = [_Layout(list(self.names))]
        self._file: dict[str, Any] = {}
        if not (self.names or any(self._mask)):
            raise InputError(f"{source}: there are no names in it. Give at least one gene.")

    def rows_in(self, matrix: Matrix, context: Messages) -> list[int]:
        """Return the rows of the listed genes. Finding none is an error.

        Parameters
        ----------
        matrix, context
            The matrix, and the run's context, which gets a warning of absent names and other spellings.
        """
        if self._mask:
            return self._marked(matrix.genes, matrix.source)
        log = Log(self.source, context, subject=self)
        layout, found, rivals = self._match(matrix.genes)
        if not found:
            advice = "List the same kind of identifier as the matrix has, for the same species."
            if self.count_in(matrix.samples):
                advice = "They match its samples' names: turn the matrix with --transpose, or leave that out."
            log.fail(
                f"none of its names ({examples(self.names, 3)}) is a gene of {matrix.source} "
                f"({examples(matrix.genes, 3)}). {advice}"
            )
        _report_layout(layout, rivals, matrix.genes, log)
        warn_of_matches(found, matrix.genes, matrix.source, log)
        names = list(dict.fromkeys(layout.names))
        if absent := [name for name in names if name not in found]:
            message = f"{len(found):,} of {len(names):,} names are in {matrix.source}."
            log.warn("absent", f"{message} Not found: {examples(absent)}.", absent)
        return list(dict.fromkeys(row for name in names if name in found for row in found[name].rows))

    def find(self, labels: Sequence[str], source: str, context: Messages) -> dict[str, list[int]]:
        """Return the indices of each of the ``names`` among some labels. Absent names are left out.

        Parameters
        ----------
        labels, source
            The labels to look in, and what messages call their owner.
        context
            The run's context, which gets a warning of other spellings but none of absent names.
        """
        if self._mask:
            return {labels[row]: [row] for row in self._marked(labels, source)}
        found = match(self.names, labels)
        warn_of_matches(found, labels, source, Log(self.source, context))
        return {name: each.rows for name, each in found.items()}

    def count_in(self, labels: Sequence[str]) -> int:
        """Count the names that are among some labels, in any spelling and without a warning.

        Parameters
        ----------
        labels
            The labels to look in.
        """
        _, found, _ = self._match(labels)
        return len(found)

    def symbols_of(self, labels: Sequence[str]) -> dict[str, str]:
        """Return the symbols that the list knows for some labels. Only a built-in list knows any."""
        return {}

    def provenance(self) -> dict[str, Any]:
        """Describe the list for ``run.json``."""
        sha256 = hashlib.sha256(repr(self._mask or self.names).encode()).hexdigest()
        steps = self._file.get("steps", [])
        return {"path": None, "sha256": sha256, **self._file, "genes": len(self.names), "steps": steps}

    def _marked(self, labels: Sequence[str], source: str) -> list[int]:
        if len(self._mask) != len(labels):
            raise InputError(
                f"{self.source}: the mask has {len(self._mask):,} values, and {source} has {len(labels):,} "
                "genes. Give the genes' names."
            )
        return [row for row, marked in enumerate(self._mask) if marked]

    def _match(self, labels: Sequence[str]) -> tuple[_Layout, dict[str, Match], list[_Layout]]:
        """Choose how to read the list: by the first layout that matches nearly as many labels as the best.

        Return it, its matches, and the other layouts that find genes which it lacks.
        """
        if len(self._layouts) == 1:
            return self._layouts[0], match(self._layouts[0].names, labels), []
        known = match((name for each in self._layouts for name in each.names), labels)
        layouts = [each for each in self._layouts if sum(n in known for n in each.doubtful) >= each.least]
        counts = [sum(name in known for name in each.names) for each in layouts]
        chosen, *others = (
            each for each, count in zip(layouts, counts, strict=True) if count * _FAR_BEHIND >= max(counts)
        )
        found = match(chosen.names, labels)
        missed = set() if chosen.column is None else known.keys() - found.keys()
        return chosen, found, [each for each in others if not missed.isdisjoint(each.names)]


def read_gene_list(data: Any, reading: Reading | None = None) -> GeneList:
    """Make a gene list of a file, or of names."""
    if not isinstance(data, str | os.PathLike):
        return GeneList(data)
    sheet = Sheet(data, reading)
    layouts = _layouts_of(sheet)
    if not (names := next((each.names for each in layouts if not each.least), [])):
        sheet.cells.log.fail("the list is empty: there are no names in it. Give at least one gene.")
    genes = GeneList(names, source=sheet.source)
    genes._layouts = layouts
    genes._file = sheet.provenance()
    return genes


def _report_layout(layout: _Layout, rivals: list[_Layout], genes: Sequence[str], log: Log) -> None:
    """Say which column was taken and which lines were not. What may be wrong gets a warning."""
    taken = f"the names are taken from {layout.describe()}"
    if rivals:
        message = f"{taken}, and not from {rivals[0].describe()}, which has genes too."
        log.warn("chose column", f"{message} To use them all, list one to a line.")
    elif layout.column is not None:
        say = log.note if layout.header or layout.column == 0 else log.warn
        say("chose column", f"{taken}.")
    if layout.skipped:
        message = f"the lines around the list are skipped: {shorten(layout.skipped)!r}."
        log.warn(Correction.SKIPPED_CAPTIONS, message)
    if header := layout.header:
        message = f"{shorten(header)!r} is taken as a header."
        if layout.column is None and header in genes and header not in layout.names:
            log.warn("skipped lines", f"{message} If it is the gene, move it down.", [header])
        else:
            log.note("skipped lines", message, [header])


def _layouts_of(sheet: Sheet) -> list[_Layout]:
    """Return every way to read the file, the likeliest first."""
    rows = [[cell for cell in row if cell] for row in sheet.rows]
    all_cells = _Layout([cell for row in rows for cell in row])
    # What looks like a caption may be genes. So nothing is said of one until a layout skips it.
    table = sheet.reporting_to(None).table(_HINTS)
    steps = [step for step in table.log.steps if step["action"] != Correction.SKIPPED_CAPTIONS]
    table.log = sheet.cells.log
    table.log.steps[:] = steps
    has_header = table.has_header and (len(table.columns) > 1 or _HINTS.is_column_name(table.header[0]))
    if len(rows) <= 1 or (not has_header and max(map(len, rows)) == 1):
        return [all_cells]

    start = int(np.searchsorted(sheet.cells.lines, table.lines[0])) if len(table) else len(rows)
    above, body, below = rows[:start], rows[start : start + len(table)], rows[start + len(table) :]
    outside = tuple(cell for row in (above[:-1] if has_header else above) + below for cell in row)
    layouts = _column_layouts(table)
    if not has_header and len(set(map(len, body))) > 1:  # ragged rows are no table
        layouts.insert(0, _Layout([cell for row in body for cell in row]))
    layouts = [replace(each, skipped=" ".join(outside)) for each in layouts if each.names]
    if outside and not has_header:  # a first line of more or fewer genes looks like a caption
        least = len(outside) / 2 if len(body) > 2 else 0
        layouts.insert(0, replace(all_cells, doubtful=outside, least=least))
    separator = sheet.cells.separator
    if separator != "\t" and any(len(row) == 1 or separator == " " for row in body):
        lines = [separator.join(row) for row in (body if has_header else rows)]  # a name may hold a comma
        layouts.insert(
            0, _Layout(lines, doubtful=tuple(each for each in lines if separator in each), least=1)
        )
    return layouts


def _column_layouts(table: TextTable) -> list[_Layout]:
    """Offer each column that may be the list, regulators first. Row numbers and edges' targets may not."""
    flags = [c for c in table.columns if table.has_header and _is_flag(table, c)]
    rows = _flagged_rows(table, flags) if flags and len(table.columns) > 1 else np.arange(len(table))
    filled = [c for c in table.columns if table.codes(c).any() and c not in table.find(UNSIGNED)]
    has_choice = len(filled) > 1
    counts_from_one = has_choice and table.cells(0) == [str(row) for row in range(1, len(table) + 1)]
    row_numbers = [0] if filled and (counts_from_one or table.may_count_rows(0)) else []
    columns = [c for c in filled if c not in flags + row_numbers] or filled
    if roles := [c for c in table.find(_ROLES) if c in columns]:
        columns = roles + [c for c in columns if c not in roles and "target" not in table.bare_names[c]]
    return [
        _Layout(list(filter(None, table.cells(c, rows))), c if has_choice else None, table.header[c])
        for c in columns
    ]


def _is_flag(table: TextTable, column: int) -> bool:
    """Tell whether a column says yes or no. One named like is_tf may have 1, 0, blanks and other words."""
    truths = list(map(_truth, table.subsample(column)))
    if column in table.find(_KEEPS) and 1 in truths and 2 * truths.count(None) < len(truths):
        return True
    return table.holds_truths(column) and 0 in truths


def _truth(cell: str) -> float | None:
    return float(cell) if cell in ("0", "1") else TRUTH.get(cell.lower())


def _flagged_rows(table: TextTable, flags: list[int]) -> NDArray[np.intp]:
    """Return the rows that are marked yes, if it is clear which of the ``flags`` marks them."""
    keeping = [column for column in flags if column in table.find(_KEEPS)]
    is_alone = len(flags) == 1 and len(table.columns) <= (3 if table.may_count_rows(0) else 2)
    if not keeping and (not is_alone or flags[0] in table.find(_DROPS)):
        table.fail(
            f"{table.describe(*flags)} says yes of some genes and no of others, and may choose among them. "
            "If it does, title it keep, with yes for the genes that are meant. If all are meant, remove it."
        )
    column = (keeping or flags)[0]
    rows = np.flatnonzero([_truth(cell) == 1 for cell in table.cells(column)])
    message = f"only the {len(rows):,} of {len(table):,} rows that {table.describe(column)} marks are taken."
    if len(rows) < len(table):
        table.log.warn(Correction.DROPPED_UNMARKED, f"{message} To take them all, remove that column.")
    return rows
