"""What a run returns."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet.context import Reporter
from clnet.io.claim import claim
from clnet.io.folder import check_names, write_folder
from clnet.io.tables import Grid, Table, as_frame, check_tables, rows_of

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """A run's ``tables`` as DataFrames, also as ``result["network"]``, and its ``record`` (``run.json``)."""

    def __init__(
        self,
        tables: Mapping[str, Table | Grid],
        record: dict[str, Any],
        files: Mapping[str, Callable[[], Iterable[str | bytes]]] | None = None,
        digits: int = 6,
    ) -> None:
        self.record, self._digits = record, digits
        self._tables = check_tables(tables, record["algorithm"])
        self._files = dict(files or {})
        check_names([*(f"{name}.tsv" for name in self._tables), *self._files], record["algorithm"])

    @cached_property
    def tables(self) -> "Mapping[str, pd.DataFrame]":
        return {name: as_frame(table) for name, table in self._tables.items()}

    def __getitem__(self, name: str) -> "pd.DataFrame":
        if name not in self._tables:
            raise KeyError(f"this result has no table {name!r}; it has {', '.join(self._tables)}")
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __repr__(self) -> str:
        tables = ", ".join(f"{name} ({rows_of(table):,} rows)" for name, table in self._tables.items())
        return f"<Result of {self.record['algorithm']}: {tables}>"

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the files, as computed, and ``run.json``. Only ``force`` replaces an earlier result."""
        with claim(Path(folder)):
            self._save(Path(folder), force, Reporter(), {})

    def _save(self, folder: Path, force: bool, reporter: Reporter, extras: Mapping[str, str]) -> list[str]:
        from clnet.io.table_text import table_text

        with reporter.track("Writing", sum(map(rows_of, self._tables.values()))) as advance:
            tables = {
                f"{name}.tsv": table_text(table, advance, self._digits)
                for name, table in self._tables.items()
            }
            own = {**tables, **{name: text() for name, text in self._files.items()}}
            write_folder(
                folder, {**{name: [text] for name, text in extras.items()}, **own}, self.record, force
            )
        return list(own)
