"""A small table as cells of text, for an algorithm that gives them their meaning."""

import gc
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clnet.read.log import Log, Voice
from clnet.read.names import unpacked_name


class Sheet:
    """An option's type, for a table that is no matrix. It takes a text file, a workbook or Python data.

    ``rows`` are the cells of each line but the empty ones and ``#`` comments, a header's included.
    ``name`` is the file's name less any ending for compression, or a Series' name.

    A DataFrame has its index as its first column. A dict or Series gives a row for each key and value, and a
    list one for each item. A dict of those gives their rows after its key, under a header that starts "set".
    """

    def __init__(self, data: Any, _voice: Voice | None = None, _source: str = "the table") -> None:
        self._path: str | None = None
        self._sha256: str | None = None
        if isinstance(data, str | os.PathLike):
            from clnet.inputs.listfile import read_rows

            path = Path(data)
            self.source = self._path = os.fspath(data)
            self.name = unpacked_name(path.name)
            with collector_paused():
                self._lines, self.rows, self._sha256 = read_rows(path, Log(self.source, _voice))
        else:
            from clnet.read.draft import labels

            name = None if hasattr(data, "columns") else getattr(data, "name", None)
            self.source, self.name = _source, name if isinstance(name, str) else ""
            self.rows = [labels(row) for row in _rows_of(data)]
            self._lines = list(range(1, len(self.rows) + 1))

    def place(self, row: int) -> str:
        """Where one of the rows is, for a message."""
        return f"{self.source}, {'line' if self._path else 'row'} {self._lines[row]}"

    def _provenance(self) -> dict[str, Any]:
        sha256 = self._sha256 or hashlib.sha256(repr(self.rows).encode()).hexdigest()
        return {"path": self._path, "sha256": sha256}


@contextmanager
def collector_paused() -> Iterator[None]:
    """Looking for cycles among a long table's rows takes twice as long as making them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _is_many(data: Any) -> bool:
    return isinstance(data, Iterable) and not isinstance(data, str | bytes)


def _is_nested(data: Any) -> bool:
    return isinstance(data, Mapping) and bool(data) and all(map(_is_many, data.values()))


def _is_plain(index: Any) -> bool:
    """pandas 3 also makes a RangeIndex of ids that happen to be evenly spaced."""
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def _has_keys(series: Any) -> bool:
    """A column that is cut from a table keeps its row numbers. Its values are then text, or numeric ids."""
    if series.index.dtype.kind not in "iu" or series.index.name:
        return True
    if _is_plain(series.index) or series.dtype.kind not in "iuf":
        return False
    beyond = len(series) if series.name is not None else series.index.max()
    return not (series.min() > 0 and series.max() > beyond and (series.dropna() % 1 == 0).all())


def _rows_of(data: Any) -> list[Iterable[Any]]:
    if hasattr(data, "to_pandas"):
        return _rows_of(data.to_pandas())
    if hasattr(data, "columns"):
        counted = _is_plain(data.index)
        return [[data.index.name or ""][counted:] + list(data.columns), *data.itertuples(index=not counted)]
    if hasattr(data, "iloc") and _has_keys(data):
        return list(data.items())
    if not isinstance(data, Mapping):
        return [item if _is_many(item) else [item] for item in data]
    if not _is_nested(data):
        return list(data.items())
    records = [each for key, inner in data.items() for each in _records(key, inner)]
    titles = list(dict.fromkeys(title for record in records for title in record)) or ["set", "name"]
    return [titles, *([record.get(title) for title in titles] for record in records)]


def _records(key: Any, data: Any) -> list[dict[Any, Any]]:
    """The rows by title, so that tables whose columns differ line up."""
    rows = _rows_of(data)
    titles = rows.pop(0) if _is_nested(data) or hasattr(data, "columns") else ["name", "value"]
    records = [dict(zip(titles, row, strict=False)) for row in rows]
    return [{"set": f"{key}_{each.pop('set')}" if "set" in each else key} | each for each in records]
