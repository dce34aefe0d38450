"""A result that is read back from its folder."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from clnet.io.folder import read_record
from clnet.io.source import file_errors
from clnet.io.tables import Grid, Table, head_of
from clnet.result import Result

_PIECE_BYTES = 1 << 24


def read_result(folder: str | os.PathLike[str]) -> Result:
    """The result that a run saved in this folder. Each table is read when it is first used."""
    return _Stored(Path(folder))


class _Stored(Result):
    def __init__(self, folder: Path) -> None:
        record = read_record(folder)
        names = record.pop("files")
        record.pop("report_files", None)
        self._folder, self._layouts = folder.absolute(), record.pop("tables")
        self._whole = {name: partial(self._pieces, name) for name in names}
        super().__init__({}, record)

    def _table(self, name: str, rows: int | None = None) -> Table | Grid:
        from clnet.io.table_reading import read_table

        self._check_has(name)
        if name in self._tables:
            return head_of(self._tables[name], rows)
        table = read_table(self._folder / f"{name}.tsv", self._layouts[name], rows)
        if rows is None:
            self._tables[name] = table
        return table

    def _contents(self, advance: object) -> dict[str, Iterable[str | bytes]]:
        return {name: pieces() for name, pieces in self._whole.items()}

    def _pieces(self, name: str) -> Iterator[bytes]:
        with file_errors(self._folder / name), (self._folder / name).open("rb") as stream:
            yield from iter(partial(stream.read, _PIECE_BYTES), b"")
