"""A text table's cells in memory: each distinct text once, and a code for each cell."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from clnet.read import limits
from clnet.read.log import Log
from clnet.read.table.cells import PADDING
from clnet.read.table.fields import Splitter, find_separator, is_remark, peek
from clnet.read.table.formulas import unguarded
from clnet.read.text import Line

_BATCH_LINES = 4096
_BYTES_PER_CELL = 16


@dataclass(frozen=True)
class Cells:
    """Rows of any width, end to end. ``codes`` are positions among ``texts``, of which the first is "".

    ``comments`` has the cells of the comment just above each of the first rows, since one may be a header.
    ``decimal`` is the mark to take where the numbers do not show theirs.
    """

    texts: NDArray[np.object_]
    codes: NDArray[np.int32]
    starts: NDArray[np.intp]
    widths: NDArray[np.intp]
    lines: NDArray[np.intp]
    log: Log
    separator: str = "\t"
    decimal: str | None = "point"
    comments: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], log: Log) -> "Cells":
        texts, codes = _coded(chain.from_iterable(rows))
        widths = np.fromiter(map(len, rows), np.intp)
        return cls(texts, codes, widths.cumsum() - widths, widths, np.arange(1, len(rows) + 1), log)

    @classmethod
    def of_lines(cls, lines: Iterator[Line], decimal: str | None, log: Log, separator: str = "") -> "Cells":
        """Cut a file's lines into cells, leaving out comments and empty lines."""
        import pyarrow as pa
        from pyarrow import csv

        head, lines = peek(lines)
        splitter = Splitter(separator or find_separator(head, of_numbers=False))
        records = (line for line in splitter.records(lines) if not is_remark(line.text))
        kind = pa.dictionary(pa.int32(), pa.string())
        chunks, widths, numbers = [pa.nulls(0, kind)], list[int](), list[int]()
        while batch := list(islice(records, _BATCH_LINES)):
            content, own_widths = _cell_lines([line.text for line in batch], splitter)
            table = csv.read_csv(
                pa.py_buffer(content),
                csv.ReadOptions(use_threads=False, column_names=["cell"], block_size=len(content) + 1),
                csv.ParseOptions(
                    delimiter=splitter.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                csv.ConvertOptions(column_types={"cell": kind}),
            )
            chunks += table.column(0).chunks
            widths += own_widths
            numbers += [line.number for line in batch]
            limits.check_memory(log.source, _BYTES_PER_CELL * sum(map(len, chunks)))
        if not numbers:
            return cls.of_rows([], log)
        cells = pa.chunked_array(chunks).unify_dictionaries().combine_chunks()
        texts, codes = _coded(unguarded(text.strip(PADDING + "\t")) for text in cells.dictionary.to_pylist())
        remarks = (line for line in head if is_remark(line.text))
        comments = {bisect(numbers, line.number): splitter.split(line.text.lstrip("# ")) for line in remarks}
        sizes = np.array(widths)
        places = (
            codes[np.from_dlpack(cells.indices).astype(np.int32, copy=False)],
            sizes.cumsum() - sizes,
            sizes,
            np.array(numbers),
        )
        return cls(texts, *places, log, splitter.separator, decimal, comments)

    def row(self, row: int) -> list[str]:
        start = self.starts[row]
        return list(self.texts[self.codes[start : start + self.widths[row]]].tolist())

    def rows(self) -> list[list[str]]:
        flat = self.texts[self.codes].tolist()
        return [flat[start:end] for start, end in np.c_[self.starts, self.starts + self.widths].tolist()]


def _cell_lines(records: list[str], splitter: Splitter) -> tuple[bytes, list[int]]:
    """Write each cell on a line of its own, as Arrow is to read it, and count each record's cells."""
    separator, text = splitter.separator, "\n".join(records) + "\n"
    simply_quoted = rf'(?:(?:"[^"\n{separator}]*+"|[^"\n{separator}]*+)[\n{separator}])*+'
    if separator != " " and ('"' not in text or re.fullmatch(simply_quoted, text)):
        return text.replace(separator, "\n").encode(), [each.count(separator) + 1 for each in records]
    rows = list(map(splitter.split, records))
    quoted = "".join(['"' + cell.replace('"', '""') + '"\n' for row in rows for cell in row])
    return quoted.encode(), list(map(len, rows))


def _coded(texts: Iterable[str]) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
    known = {"": 0}
    codes = np.fromiter((known.setdefault(text, len(known)) for text in texts), np.int32)
    return np.fromiter(known, object), codes
