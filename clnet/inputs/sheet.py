"""A table as cells of text. Every side input is read as one, and only gives its columns a meaning."""

import hashlib
import os
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from clnet.read.compression import uncompressed_name
from clnet.read.log import Log
from clnet.read.options import ReadOptions
from clnet.read.source import open_source
from clnet.read.table.coded import cells_of, data_has_header
from clnet.read.table.outline import Hints
from clnet.read.table.text_table import TextTable
from clnet.util.messages import Messages


class Reading(NamedTuple):
    """How to read a side input. A run gives one to each input's constructor, as ``_reading``."""

    source: str  # what messages call the input, if it is no file
    messages: Messages | None = None
    options: ReadOptions | None = None


class Sheet:
    """A text table, as an option's type. Its ``name`` is the file's, less any ``.gz``, or a Series' name.

    Its ``source`` is what messages call it.

    Parameters
    ----------
    data
        A text file, a workbook or Python data. A DataFrame has its index as its first column. A dict or
        Series gives a row for each key and value, and a list one for each item. A dict of those gives their
        rows after its key, under a header that starts "set".
    """

    def __init__(self, data: Any, _reading: Reading | None = None) -> None:
        source, messages, options = _reading or Reading("the table")
        self._path: str | None = None
        if isinstance(data, str | os.PathLike):
            from clnet.read.detect import read_cells

            self.source = self._path = os.fspath(data)
            self.name = uncompressed_name(Path(data).name)
            self.has_header = False  # True if the first row is sure to be one
            with open_source(Path(data).expanduser(), Log(self.source, messages)) as file:
                self.cells = read_cells(file, options or ReadOptions())
            self._sha256 = file.sha256()
        elif isinstance(data, Sheet):
            vars(self).update(vars(data.reporting_to(messages)))
        else:
            name = None if hasattr(data, "columns") else getattr(data, "name", None)
            self.source = source
            self.name = name if isinstance(name, str) else ""
            self.has_header = data_has_header(data)
            self.cells = cells_of(data, Log(source, messages, unit="row"))

    @cached_property
    def rows(self) -> list[list[str]]:
        """The cells of each line but the empty ones and ``#`` comments, a header's included."""
        return self.cells.rows()

    @property
    def ending(self) -> str:
        """The last part of the ``name`` in lower case, such as "gmt"."""
        return self.name.lower().rpartition(".")[2]

    def place(self, row: int) -> str:
        """Say where a row is, for a message, as in "samples.tsv, line 7".

        Parameters
        ----------
        row
            An index into ``rows``.
        """
        return f"{self.source}, {'line' if self._path else 'row'} {self.cells.lines[row]}"

    def head(self, count: int) -> list[list[str]]:
        """Return the first of the ``rows``, without making them all."""
        return [self.cells.row(row) for row in range(min(len(self.cells.lines), count))]

    def table(self, hints: Hints) -> TextTable:
        """Find the header and the rows under it."""
        return TextTable(self.cells, hints, self.has_header)

    def reporting_to(self, messages: Messages | None, subject: object = None) -> "Sheet":
        """Return a copy with a log of its own, so that to interpret it leaves this sheet as it was.

        The run puts that log's steps on record for the input ``subject``.
        """
        other, log = copy(self), self.cells.log
        log = replace(log, messages=messages, steps=list(log.steps), subject=subject)
        other.cells = replace(self.cells, log=log)
        return other

    def provenance(self) -> dict[str, Any]:
        """Describe the table for ``run.json``."""
        steps = self.cells.log.steps
        return {"path": self._path, "sha256": self._sha256, **({"steps": list(steps)} if steps else {})}

    @cached_property
    def _sha256(self) -> str:
        """The checksum of Python data. A file's is set when it is read."""
        return hashlib.sha256(self.cells.rows_repr().encode()).hexdigest()


def is_result(data: Any) -> bool:
    """Tell whether this is a ``Result``, whose class is of a later layer."""
    return hasattr(data, "record") and hasattr(type(data), "tables")
