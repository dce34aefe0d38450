"""``Result``: what a run returns, in memory or read back from its folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from clnet.data.listing import NOTEBOOK_ROWS, notebook_html
from clnet.data.tables import Grid, Table, as_frame, check_tables, expanded, head_of, layout_of
from clnet.read.source import file_errors
from clnet.results.edits import CHECKSUMS, seal_of
from clnet.results.folder import FIGURE_DATA, REPORT_FILES, check_names, read_record, write_folder
from clnet.results.lock import lock_folder
from clnet.results.orientation import Orientation
from clnet.util.errors import ClnetError, InputError
from clnet.util.locks import importing
from clnet.util.machine import is_switched_on
from clnet.util.messages import Reporter
from clnet.util.wording import examples

if TYPE_CHECKING:
    import pandas as pd

    from clnet.results.anndata.export import Exporter

_NOTEBOOK_TABLES = 12
_COPY_BYTES = 1 << 24
_EDITED = "{}.tsv has been edited since the run, so what is made of it may be wrong. Restore it."


class Pages(NamedTuple):
    """What a result needs of its plugin: its page and its tables' orientations. ``api/pages.py`` has them."""

    show: "Callable[[Result, str | None], Any]"
    add_to_folder: Callable[[Path], object]
    orientations: "Callable[[Result], Mapping[str, Orientation] | None]"


class Result:
    """A run's ``tables`` as DataFrames, also as ``result["network"]``, and its ``record`` (``run.json``).

    A table is named as its file, without ``.tsv``, and ``list(result)`` names them all. One in a subfolder
    is ``result["k3/W"]``. A table that is a matrix, such as NMF's W, has its row labels as the index. A cell
    without a value is ``pandas.NA``. The record has the options, checksums, device, warnings and times.

    What the algorithm kept for its figures is not listed, and is found as ``result["figure_data/NAME"]``.
    """

    def __init__(
        self,
        tables: Mapping[str, Table | Grid],
        record: dict[str, Any],
        files: Mapping[str, Callable[[], Iterable[str | bytes]]] | None = None,
        digits: int = 6,
        pages: Pages | None = None,
    ) -> None:
        self.record = record
        self._tables = check_tables(tables, record["algorithm"])
        self.layouts = {name: layout_of(table) for name, table in self._tables.items()}  # as in run.json
        self.other_files = dict(files or {})  # for each, a function that gives its contents in pieces
        self.exporter: Exporter | None = None  # set if saving is to add the h5ad
        self._digits = digits
        self._pages = pages
        self._frames: dict[str, pd.DataFrame] = {}
        check_names([*(f"{name}.tsv" for name in self._tables), *self.other_files], record["algorithm"])

    @cached_property
    def tables(self) -> "Mapping[str, pd.DataFrame]":
        """All the tables, by name."""
        return {name: self[name] for name in self}

    def __getitem__(self, name: str) -> "pd.DataFrame":
        """Return a table as a DataFrame. Its name is that of its file, without ``.tsv``."""
        if name not in self._frames:
            self._frames[name] = as_frame(self.raw_table(name))
        return self._frames[name]

    def __iter__(self) -> Iterator[str]:
        """Yield the tables' names."""
        return (name for name in self.layouts if not name.startswith(f"{FIGURE_DATA}/"))

    def __contains__(self, name: object) -> bool:
        """Tell whether the result has a table of this name."""
        return name in self.layouts

    def __repr__(self) -> str:
        tables = ", ".join(f"{name} ({self.layouts[name]['rows']:,} rows)" for name in self)
        return f"<Result of {self.record['algorithm']}: {tables}>"

    def columns(self, name: str, *, rows: int | None = None) -> dict[str, NDArray[Any]]:
        """Return a table as NumPy arrays by column name, without pandas. A cell without a value is masked.

        Parameters
        ----------
        name, rows
            The table, and how many of its first rows to take; by default, all.
        """
        if isinstance(table := self.raw_table(name, rows), Grid):
            raise TypeError(f"{name} is a matrix: ask for it with grid({name!r})")
        return expanded(table)

    def grid(self, name: str) -> Grid:
        """Return a table that is a matrix of numbers as a ``Grid``. Leave its values unchanged.

        Parameters
        ----------
        name
            The table's name.
        """
        if not isinstance(table := self.raw_table(name), Grid):
            raise TypeError(f"{name} is no matrix: ask for it with columns({name!r})")
        return table

    def annotate(self, adata: Any, key: str | None = None) -> Any:
        """Return a copy of an AnnData with the results in ``obsm``, ``obs``, ``varm`` and ``uns``.

        ``obsm`` and ``varm`` get DataFrames, as decoupler has them. A table of over 3,500 columns is too wide
        for an h5ad's DataFrame, so it is an array, and its titles are in ``uns[key]["columns"]``. ``obs``
        gets copies, since scanpy's plots look for values there. Text is categorical, and a ``/`` in a title
        becomes ``_``.

        ``uns[key]`` is the ``record``, with ``matched_cells`` and ``matched_genes``. So that an h5ad can hold
        it, nulls are left out, and a list of anything but text is a dict by position. Its ``tables`` has the
        other tables, but not the very large: rankings, consensus matrices and replicates.

        Cells and genes are matched by name, so the AnnData may be reordered, or have more or fewer of them.

        - A cell or a gene for which the result has no value gets NaN, and a warning counts them.
        - It is an error if no cell is in common. So it is if no gene is, unless the cells match. Then only
          their results are added, with a warning.
        - Cells that share a name are told apart by their order, if that is as in the run. Otherwise they get
          NaN, with a warning.
        - If the run named its genes by a column of ``var``, or by ``gene_annotations``, they are still found
          under the AnnData's own names.
        - If ``duplicates`` merged a gene's rows, each of those rows gets the gene's values.

        Parameters
        ----------
        adata
            It is not changed, and shares nothing with the copy, which is in memory.
        key
            The start of every name that is added. By default it is the algorithm's name, with a number after
            it and a warning if that is in use. A key that you give and that is in use is an error, so nothing
            is ever replaced. If this very result is there already, only what is missing is added.
        """
        with importing():
            from clnet.results.anndata.objects import annotated

        return annotated(self, adata, key, Reporter())

    def orientations(self) -> Mapping[str, Orientation] | None:
        """Return what the algorithm declares of its tables, or None if nothing is known."""
        return self._pages.orientations(self) if self._pages else None

    def report(self, focus: str | int | None = None) -> Any:
        """Draw the page, and return it as a ``Report``, which a notebook shows.

        Parameters
        ----------
        focus
            The rank, query or regulator to draw, as for ``clnet report``.
        """
        if self._pages is None:
            raise ClnetError("This result is not from a run. For its page, save it and use read_result.")
        return self._pages.show(self, None if focus is None else str(focus))

    def save(
        self, folder: str | os.PathLike[str], *, force: bool = False, report: bool | None = None
    ) -> None:
        """Write the tables as they were computed, ``run.json``, the page with its figures, and any h5ad.

        To keep your own edits of a table, use its DataFrame's ``to_csv``.

        Parameters
        ----------
        folder, force
            The result folder, and whether to replace an earlier result in it.
        report
            Whether to add the page. By default it is added unless ``CLNET_NO_REPORT`` is set.
        """
        with lock_folder(Path(folder), Reporter()):
            if self.exporter:
                self.exporter.check_folder(Path(folder), force)
            save_result(self, Path(folder), force, Reporter(), {})
            if is_report_wanted(report) and self._pages:
                self._pages.add_to_folder(Path(folder))
            elif is_report_wanted(report):
                Reporter().warn(f"This result is not from a run. For its page: clnet report {folder}")
            if self.exporter:
                try:
                    self.exporter.add_to_folder(self, Path(folder), Reporter())
                except Exception as error:
                    error.add_note(f"The tables in {folder} are whole. Only the h5ad is missing.")
                    raise

    def raw_table(self, name: str, rows: int | None = None) -> Table | Grid:
        """Return a table, or its first ``rows``, in the form in which an algorithm gives it."""
        if name not in self:
            raise KeyError(f"this result has no table {name!r}; it has {', '.join(self)}")
        return self._load(name, rows)

    def edit_warnings(self) -> list[str]:
        """Return a warning for each table whose file has been edited since the run."""
        return [_EDITED.format(name) for name in self.layouts if self._is_edited(name)]

    def _load(self, name: str, rows: int | None) -> Table | Grid:
        return head_of(self._tables[name], rows)

    def _is_edited(self, name: str) -> bool:
        return False

    def _repr_html_(self) -> str:
        names = list(self)
        tables = {
            f"{name}: {self.layouts[name]['rows']:,} rows": self.raw_table(name, NOTEBOOK_ROWS)
            for name in names[:_NOTEBOOK_TABLES]
        }
        footnote = "result[name] is a DataFrame, and result.report() has the figures."
        if len(names) > _NOTEBOOK_TABLES:
            footnote = f"There are {len(names):,} tables in all. {footnote}"
        title = f"Result of {self.record['algorithm']}"
        return notebook_html(title, tables, self.record["warnings"], self.record["summary"], footnote)


class StoredResult(Result):
    """A result in its folder. A table is read when it is asked for, and saving copies the files."""

    def __init__(self, folder: Path, pages: Pages) -> None:
        record = read_record(folder)
        super().__init__({}, record, pages=pages)
        self._folder = folder.absolute()
        self.layouts = record.pop("tables")
        self.other_files = {name: partial(self._bytes_of, name) for name in record.pop("files")}
        self._stamps = {name: _stamp(self._folder / name) for name in self.other_files}
        record.pop(REPORT_FILES, None)
        record.pop(CHECKSUMS, None)

    def _load(self, name: str, rows: int | None) -> Table | Grid:
        from clnet.results.table_reading import read_table

        table = read_table(self._unchanged(f"{name}.tsv"), self.layouts[name], rows)
        if self._is_edited(name):
            Reporter().warn(f"{self._folder}: {_EDITED.format(name)}")
        return table

    def _is_edited(self, name: str) -> bool:
        with suppress(OSError):  # reading the table tells of that
            return self.layouts[name].get("seal") != seal_of(self._folder / f"{name}.tsv")
        return False

    def _bytes_of(self, name: str) -> Iterator[bytes]:
        with file_errors(file := self._unchanged(name)), file.open("rb") as stream:
            yield from iter(partial(stream.read, _COPY_BYTES), b"")

    def _unchanged(self, name: str) -> Path:
        """Return a file's path, unless it has changed since opening: it could then be of another run."""
        if _stamp(file := self._folder / name) != self._stamps[name]:
            raise InputError(f"{file} has changed since its result was opened. Call read_result again.")
        return file


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def is_report_wanted(asked: bool | None) -> bool:
    """Tell whether to draw a page: as ``asked``, or else unless ``CLNET_NO_REPORT`` is set."""
    return not is_switched_on("CLNET_NO_REPORT") if asked is None else asked


def save_result(
    result: Result, folder: Path, force: bool, reporter: Reporter, extra_files: Mapping[str, str]
) -> list[str]:
    """Write a result and some more texts into a locked folder, and return the names of the result's files."""
    from clnet.results.table_writing import guard_formulas, table_text

    layouts = dict(result.layouts)
    files: dict[str, Iterable[str | bytes]] = {}
    formulas: list[str] = []
    with reporter.track("Writing", sum(layout["rows"] for layout in layouts.values())) as advance:
        for name, table in result._tables.items():
            guarded_table, labels = guard_formulas(table)
            files[f"{name}.tsv"] = table_text(guarded_table, advance, result._digits)
            if labels:
                layouts[name] = layouts[name] | {"guarded": True}
                formulas += labels
        files |= {name: pieces() for name, pieces in result.other_files.items()}
        extras = {name: [text] for name, text in extra_files.items()}
        write_folder(folder, {**extras, **files}, result.record | {"tables": layouts}, force, reporter)
    if formulas:
        reporter.warn(
            f"{folder}: labels that a spreadsheet would run as formulas have an apostrophe in front in "
            f"the tables ({len(set(formulas)):,} in all): {examples(formulas)}. clnet takes it off when it "
            "reads them, and other programs do not."
        )
    return list(files)
