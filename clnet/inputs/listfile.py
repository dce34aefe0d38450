"""A gene list's file: a name to a line, a table with a column of names, or names side by side."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from clnet.errors import shorten
from clnet.inputs.genelist import GeneList, Listing
from clnet.read import archive
from clnet.read.detect import is_hdf5, is_workbook, refuse_other_formats
from clnet.read.formats import xlsx
from clnet.read.log import Log, Voice
from clnet.read.options import ReadOptions
from clnet.read.source import Source, file_errors, open_source
from clnet.read.table.cells import is_number, is_whole
from clnet.read.table.fields import SEPARATORS, Splitter, trimmed
from clnet.read.text import Line, Text
from clnet.read.vocabulary import bare, is_corner_title

_ROLES = {"tf", "tfs", "regulator", "regulators", "transcriptionfactor", "transcriptionfactors", "source"}
_ROLES |= {"modulator", "modulators"}
_LOOKED_AT = 1000
# ASCII cells between tabs, with no blank, quote or sign of a comment anywhere.
_PLAIN = re.compile(rb"(?:[!$-<>-_a-~]++(?:\t[!$-<>-_a-~]++)++\n)++")


def read_gene_list(path: Path, voice: Voice | None = None) -> GeneList:
    log = Log(str(path), voice)
    lines, sha256 = read_lines(path, log)
    listings = _listings(_uncommented(lines))
    if not listings:
        log.fail("the list is empty: there are no names in it. Give at least one gene.")
    genes = GeneList(listings[0].names, source=str(path))
    genes._listings, genes._file_sha256, genes._steps = listings, sha256, log.steps
    return genes


def read_lines(path: Path, log: Log) -> tuple[list[Line], str]:
    """A small text file's or a workbook's lines, and its checksum."""
    with open_source(path, log) as source:
        lines = list(_lines(source))
    return lines, source.sha256()


def read_rows(path: Path, log: Log) -> tuple[list[int], list[list[str]], str]:
    """Each row's line, its cells, and the file's checksum. A long table is mostly plain, and quickly cut."""
    with open_source(path, log) as source:
        numbers, rows = _plain_rows(source) or _numbered_rows(list(_lines(source)))
    return numbers, rows, source.sha256()


def split_rows(lines: list[Line]) -> list[list[str]]:
    """The cells of a table of text."""
    return with_corner(_numbered_rows(lines)[1])


def _plain_rows(source: Source) -> tuple[list[int], list[list[str]]] | None:
    if not source.path or not _PLAIN.match(source.head):
        return None
    with file_errors(source.log.source):
        content = source.path.read_bytes()
    if not _PLAIN.fullmatch(content):
        return None
    rows = [line.split("\t") for line in content.decode().splitlines()]
    return list(range(1, len(rows) + 1)), rows


def _numbered_rows(lines: list[Line]) -> tuple[list[int], list[list[str]]]:
    """Each row's line, and its cells. Cells that are equal share their memory."""
    lines = _uncommented(lines)
    splitter, shared = _splitter(lines), dict[str, str]().setdefault
    records = list(splitter.records(lines))
    rows = [list(map(shared, cells := splitter.split(line.text), cells)) for line in records]
    return [line.number for line in records], rows


def with_corner(rows: list[list[str]]) -> list[list[str]]:
    """R's write.table gives the rows' names no title, so its header is one short."""
    short = rows and {len(row) for row in rows[1:]} == {len(rows[0]) + 1}
    return [["", *rows[0]], *rows[1:]] if short else rows


def _uncommented(lines: list[Line]) -> list[Line]:
    return [line for line in lines if not line.text.lstrip().startswith(("#", "```", "sep="))]


def _lines(source: Source) -> Iterator[Line]:
    refuse_other_formats(source)
    if is_hdf5(source.head):
        source.log.fail("this is HDF5, and no list or small table. If it is the matrix, give it as INPUT.")
    if not archive.is_archive(source.head):
        yield from Text(source, None).lines()
        return
    with archive.files_in(source) as files:
        if not is_workbook(files):
            source.log.fail("this is an archive. Unpack it, and name the list in it.")
    with xlsx.sheet_lines(source, ReadOptions(), first=True) as (lines, _, _):
        yield from lines


def _listings(lines: list[Line]) -> list[Listing]:
    """Every way to read the lines, the likeliest first. The matrix will show which is meant."""
    splitter = _splitter(lines)
    rows = [row for line in splitter.records(lines) if (row := trimmed(splitter.split(line.text)))]
    widths = set(map(len, rows))
    if len(rows) > 1 and widths == {1}:
        return [_column([row[0] for row in rows], "", _is_title(rows[0][0]))]
    heap = Listing([cell for row in rows for cell in row if cell])
    if len(rows) <= 1:
        return [heap] if rows else []
    rows = with_corner(rows)
    titled = not rows[0][0] or (any(map(_is_title, rows[0])) and not any(map(is_number, rows[0])))
    spaced = splitter.separator == " " and len(rows[0]) != len(rows[1])
    titled = _is_title(" ".join(rows[0])) if spaced else titled
    ways = [column for column in _columns(rows, titled) if column.names]
    ways = [heap, *ways] if len(widths) > 1 and not titled else ways
    if splitter.separator != " " or not rows[0][0]:
        return ways
    whole = [" ".join(row) for row in rows[titled:]]  # a name may hold a space
    return [Listing(whole, only_if=[name for name in whole if " " in name]), *ways]


def _splitter(lines: list[Line]) -> Splitter:
    """The first that cuts most lines, or else any line."""
    splitters = [Splitter(each) for each in SEPARATORS if each != "|"]
    cuts = [sum(len(each.split(line.text)) > 1 for line in lines[:_LOOKED_AT]) for each in splitters]
    least = 2 * len(lines[:_LOOKED_AT]) // 3
    return max(zip(splitters, cuts, strict=True), key=lambda pair: (pair[1] > least, pair[1] > 0))[0]


def _columns(rows: list[list[str]], titled: bool) -> list[Listing]:
    """In a table of edges the targets are no candidates, and nor anywhere are the rows' numbers."""
    columns = []
    for number, cells in enumerate(zip_longest(*rows, fillvalue=""), 1):
        title = f" ({shorten(cells[0])})" if titled and cells[0] else ""
        column = _column(list(cells), f"column {number}{title}", titled)
        counted = column.names == [str(row) for row in range(1, len(column.names) + 1)]
        if not (number == 1 and (counted or (titled and not title and all(map(is_whole, column.names))))):
            columns.append(column)
    roles = [column for column in columns if bare(column.header) in _ROLES]
    others = [column for column in columns if column not in roles]
    return roles + [column for column in others if not (roles and "target" in bare(column.header))]


def _column(cells: list[str], place: str, titled: bool) -> Listing:
    return Listing([cell for cell in cells[titled:] if cell], place, cells[0] if titled else "")


def _is_title(cell: str) -> bool:
    return is_corner_title(cell) or bare(cell) in _ROLES | {"v1", "0"}
