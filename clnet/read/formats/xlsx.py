"""Excel workbooks. A sheet becomes lines of text, so it may be laid out as any text table may."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

from clnet.data.matrix import Matrix
from clnet.data.tables import delimited_line
from clnet.read.formats.delimited import could_be_misread, dense_blocks
from clnet.read.log import Log
from clnet.read.options import ReadOptions
from clnet.read.source import Source
from clnet.read.table.cells import find_name_or_number, is_number, unguarded
from clnet.read.text import Line
from clnet.util.messages import ignoring
from clnet.util.wording import examples

MAIN_FILE = "xl/workbook.xml"  # which tells a workbook from other zip archives
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_576, 16_384, 32_767
_LOOKED_AT = 300
_LITERAL = "clnet:literal"  # a workbook's keyword for what a quoted corner says in text


@contextmanager
def sheet_lines(
    source: Source, options: ReadOptions, *, first: bool = False
) -> Iterator[tuple[Iterator[Line], Log, str]]:
    """Open the ``first`` sheet, or the one with the numbers. Give its tab-separated lines, log and name."""
    import openpyxl

    log = source.log
    # openpyxl warns of styles and extensions, which are not read.
    with source.file().open("rb") as file, ignoring(Warning, module="openpyxl"):
        with log.decoding("workbook"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheet = _choose(book.worksheets, options.sheet, first, log)
        about = log.about(f"{log.source} (sheet {sheet.title})", "row")
        lines = _lines(sheet, options.decimal == "comma", about)
        if book.properties.keywords == _LITERAL:
            top = [Line(each.number, re.sub("^gene", '"gene"', each.text)) for each in islice(lines, 1)]
            lines = chain(top, lines)
        yield lines, about, sheet.title


def _holds_numbers(sheet: Any) -> bool:
    rows = islice(_rows(sheet, False), _LOOKED_AT)
    return sum(2 * sum(map(is_number, row)) >= max(1, sum(map(bool, row))) for row in rows) > 1


def _choose(sheets: list[Any], wanted: str | None, first: bool, log: Log) -> Any:
    names = [sheet.title for sheet in sheets]
    if wanted is not None:
        if (index := find_name_or_number(wanted, names)) is not None:
            return sheets[index]
        log.fail(f"--sheet names {wanted!r}, but the sheets are {examples(names, 20)}.")
    if len(sheets) == 1:
        return sheets[0]
    tables = [] if first else list(filter(_holds_numbers, sheets))
    if len(tables) > 1:
        listing = examples((sheet.title for sheet in tables), 20)
        log.fail(f"several sheets hold a table: {listing}. Choose one with --sheet.", flag="--sheet")
    chosen = (tables or sheets)[0]
    names.remove(chosen.title)
    message = f"sheet {chosen.title} is read, and not {examples(names)}."
    log.warn("chose sheet", message if first else f"{message} --sheet chooses another.", [chosen.title])
    return chosen


def _rows(sheet: Any, comma: bool) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state them wrongly, and rows beyond them would be lost
    for row in sheet.iter_rows(values_only=True):
        yield [_cell_text(value, comma) for value in row]


def _lines(sheet: Any, comma: bool, log: Log) -> Iterator[Line]:
    """Yield a sheet's rows as lines. A sheet leaves out a row's last empty cells, so they are put back."""
    rows = _filled_rows(sheet, comma, log)
    first = list(islice(rows, _LOOKED_AT))
    width = max((len(row) for _, row in first), default=0)
    for number, row in chain(first, rows):
        yield Line(number, delimited_line(row + [""] * (width - len(row)), "\t"))


def _filled_rows(sheet: Any, comma: bool, log: Log) -> Iterator[tuple[int, list[str]]]:
    with log.decoding("workbook"):
        for number, row in enumerate(_rows(sheet, comma), 1):
            if number > _MOST_ROWS:
                problem = f"it goes past Excel's limit of {_MOST_ROWS:,} rows, so it is damaged."
                log.fail(f"{problem} Save it again.")
            if any(row):
                yield number, row


def _cell_text(value: Any, comma: bool) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", "," if comma else ".")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, str) and unguarded(value) != value:  # a cell needs no guard, so the ' is its own
        return f"'{value}"
    return "" if value is None else str(value)


def write(matrix: Matrix, path: Path, log: Log) -> None:
    """Write a workbook of one sheet."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(matrix.genes) >= _MOST_ROWS or len(matrix.samples) >= _MOST_COLUMNS:
        limit = f"{_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns"
        log.fail(f"a sheet holds {limit} at most. Write TSV or h5ad.")
    for label in (*matrix.genes, *matrix.samples):
        if ILLEGAL_CHARACTERS_RE.search(label) or len(label) > _LONGEST_CELL:
            log.fail(f"a workbook cannot hold the label {label[:60]!r}. Rename it, or write TSV.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("expression")
    if could_be_misread(matrix.genes, matrix.samples, matrix.values):
        book.properties.keywords = _LITERAL

    def cell(text: str, kind: str) -> Any:
        """Left to itself, openpyxl takes =A1 for a formula, and rounds numbers to 16 digits."""
        made = WriteOnlyCell(sheet, text)
        made.data_type = kind
        return made

    sheet.append([cell(name, "s") for name in ("gene", *matrix.samples)])
    rows = (row for block in dense_blocks(matrix) for row in block.tolist())
    for gene, row in zip(matrix.genes, rows, strict=True):
        sheet.append([cell(gene, "s"), *(cell(repr(value), "n") for value in row)])
    book.save(path)
