"""Tables of metadata about samples or genes, such as known classes, and joining them to a matrix."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.matching import unversioned
from clnet.data.matrix import Matrix
from clnet.inputs.sheet import Reading, Sheet
from clnet.read.log import Correction
from clnet.read.raw_matrix import unique_name
from clnet.read.table.cells import is_absent
from clnet.read.table.outline import Hints
from clnet.read.table.text_table import TextTable
from clnet.read.vocabulary import is_corner_name
from clnet.util.messages import Messages
from clnet.util.wording import examples, shorten

_Labels = tuple[str, ...]
_LINCS_LEVELS = " In LINCS, sig_info describes level 5, and inst_info levels 3 and 4, of the same release."
_OF_A_SEQUENCING_RUN = r".*(lane|run|flowcell|fastq|file|read[12]).*"


class Annotations:
    """Metadata about samples or genes, as an option's type. Its ``source`` is what messages call it.

    Parameters
    ----------
    data
        A table's file with a column of names, a CLS file, a DataFrame, a Series, a dict from name to value,
        or a list with a value for each sample in order.
    """

    def __init__(self, data: Any, _reading: Reading | None = None) -> None:
        self._in_order: list[str] | None = None  # the values, if they go by position and not by name
        if isinstance(data, str | os.PathLike):
            self._sheet = Sheet(data, _reading)
            self._in_order = _cls_labels(self._sheet)
        else:
            if hasattr(data, "columns"):
                rows = [["", *data.columns], *data.itertuples()]
            elif isinstance(data, Mapping) or hasattr(data, "iloc"):
                rows = [["", getattr(data, "name", None) or "class"], *data.items()]
            else:
                self._in_order = list(map(_text, data))
                rows = [["class"], *([value] for value in self._in_order)]
            self._sheet = Sheet([list(map(_text, row)) for row in rows], Reading("the annotations"))
            self._sheet.has_header = True
        self.source = self._sheet.source
        self.provenance = self._sheet.provenance
        if not len(self._sheet.cells.lines):
            remedy = "Give a row for each sample, with its name and its class."
            self._sheet.cells.log.fail(f"it is empty. {remedy}")

    def of_samples(self, matrix: Matrix, context: Messages) -> dict[str, list[str]]:
        """Return each column by its name, with a text for each sample, or "". Finding no sample is an error.

        Parameters
        ----------
        matrix, context
            The matrix, and the run's context, which gets a warning of samples that the table lacks.
        """
        origin = matrix.origin
        if origin.kept_samples is None or (self._in_order is None and not _are_indices(origin.all_samples)):
            return self._join(matrix.samples, "sample", matrix.source, context)
        # The table goes by position, and so describes the samples as they were before --where.
        whole = self._join(origin.all_samples, "sample", matrix.source, context)
        return {name: [column[index] for index in origin.kept_samples] for name, column in whole.items()}

    def of_genes(self, matrix: Matrix, context: Messages) -> dict[str, list[str]]:
        """Return each column by its name, with a text for each gene, or "". Finding no gene is an error.

        Parameters
        ----------
        matrix, context
            As for ``of_samples``.
        """
        return self._join(matrix.genes, "gene", matrix.source, context)

    def _join(self, labels: _Labels, noun: str, source: str, messages: Messages) -> dict[str, list[str]]:
        """Look up the ``labels`` of the matrix ``source``. The ``noun`` is "sample" or "gene"."""
        if self._in_order is not None:
            if len(self._in_order) != len(labels):
                self._sheet.cells.log.fail(
                    f"there are {len(self._in_order):,} values, and {source} has {len(labels):,} {noun}s. "
                    f"Give one for each {noun} in order, or a table that names the {noun}s."
                )
            return {"class": ["" if is_absent(cell) else cell for cell in self._in_order]}
        hints = Hints(is_name=set(labels).__contains__, header=True)
        table = self._sheet.reporting_to(messages, self).table(hints)
        table.require_even_rows(1)
        labels, counts = _best_spelling(table, labels, noun, source)
        key = _key_column(table, counts, noun)
        row_names = [0] if table.has_header and not table.header[0] else []
        if not (columns := [c for c in table.columns if c != key and c not in row_names]):
            remedy = "Add a column, after a tab or a comma."
            table.log.fail(f"it names the {noun}s and says nothing of them. {remedy}")
        names = table.cells(key)
        first_row = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
        rows = np.fromiter((first_row.get(label, -1) for label in labels), np.intp)
        if len(first_row) < len(names):
            firsts = np.fromiter(map(first_row.__getitem__, names), np.intp)
            firsts[~np.isin(firsts, rows)] = -1
            columns = _agreeing_columns(table, key, columns, firsts, noun)
        if absent := [labels[index] for index in np.flatnonzero(rows < 0)]:
            message = f"some {noun}s are not in it ({len(absent):,}): {examples(absent)}."
            table.log.warn("absent", message, absent)
        joined: dict[str, list[str]] = {}
        for column in columns:
            name = unique_name(table.header[column] or f"column {column + 1}", joined)
            joined[name] = table.texts(column, rows)
        return joined


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _best_spelling(table: TextTable, labels: _Labels, noun: str, source: str) -> tuple[_Labels, list[int]]:
    """Return the labels as the table spells them, and how many of them each column has."""
    counts = _count_matches(table, labels)
    if max(counts, default=0) < len(set(labels)):
        spellings = [_respelled(labels), *([_in_versions_of(table, labels)] if noun == "gene" else [])]
        counted = [(each, _count_matches(table, each)) for each in spellings]
        respelled, respelled_counts = max(counted, key=lambda pair: max(pair[1], default=0))
        if max(respelled_counts, default=0) > max(counts, default=0):
            pairs = [f"{old} as {new}" for old, new in zip(labels, respelled, strict=True) if old != new]
            table.log.note("matched", f"{noun}s are found under other names: {examples(pairs, 3)}.")
            return respelled, respelled_counts
    if not any(counts):
        cells = [cell for column in table.columns for cell in table.cells(column, slice(1))]
        table.log.fail(
            f"none of its cells ({examples(filter(None, [*table.header, *cells]), 4)}) is a {noun} of "
            f"{source} ({examples(labels, 3)}). Give a row for each {noun}, named as in the matrix."
            + (_LINCS_LEVELS if table.find("sigid|instid") else "")
        )
    return labels, counts


def _key_column(table: TextTable, counts: list[int], noun: str) -> int:
    """Choose the column to join on, from the ``counts`` of labels in each.

    The one with the most may be wrong: numbers match by chance, row numbers best of all, and a sample's
    partner is a sample. So among those with over half as many, the columns' names decide.
    """
    most = counts.index(max(counts))
    rivals = [c for c, count in enumerate(counts) if 2 * count > counts[most] and _may_be_key(table, c)]
    rivals = [c for c in rivals if c == most or not np.array_equal(table.codes(c), table.codes(most))]
    rivals = rivals or [most]
    named = [c for c in rivals if table.bare_names[c] == noun]
    named = named or [c for c in rivals if _is_id_name(table.header[c]) and not table.may_count_rows(c)]
    if not table.holds_whole_numbers(most):  # text is no match by chance, so a name only breaks a tie
        named = [c for c in named if counts[c] == counts[most] and table.header[most]][:1] or [most]
    key, *others = named or rivals
    if others:
        columns = table.describe(key, *others)
        table.fail(f"several columns could name the {noun}s ({columns}). Title the right one {noun}.")
    if key != most:
        message = f"it is joined on {table.describe(key)}, not {table.describe(most)}."
        table.log.note(Correction.JOINED_BY_TITLE, message)
    return key


def _is_id_name(name: str) -> bool:
    return is_corner_name(name) or bool(re.search(r"(?i:(^|[\W_])id$)|[a-z]I[dD]$", name))


def _may_be_key(table: TextTable, column: int) -> bool:
    return len(table.distinct(column)) == len(table) or _is_id_name(table.header[column])


def _count_matches(table: TextTable, labels: _Labels) -> list[int]:
    """Count the labels in each column. Stop at one of text that has them all, and is named as labels are."""
    known, counts = set(labels), list[int]()
    for column in table.columns:
        counts.append(len(known.intersection(table.distinct(column))))
        has_all = counts[-1] == len(known)
        if has_all and is_corner_name(table.header[column]) and not table.holds_whole_numbers(column):
            break
    return counts


def _respelled(labels: _Labels) -> _Labels:
    """Count the labels from 1 if they are only indices, or else spell them as R's make.names does."""
    if _are_indices(labels):
        return tuple(map(str, range(1, len(labels) + 1)))
    dotted = tuple(re.sub(r"^(?=[\d_])", "X", re.sub(r"\W", ".", name)) for name in labels)
    return dotted if len(set(dotted)) == len(set(labels)) else labels


def _in_versions_of(table: TextTable, genes: _Labels) -> _Labels:
    """Give each accession that the table lacks the version that it has there, or none if it has none."""
    cells = dict.fromkeys(cell for column in table.columns for cell in table.distinct(column))
    versions = {unversioned(cell): cell for cell in cells}
    return tuple(gene if gene in cells else versions.get(unversioned(gene), gene) for gene in genes)


def _are_indices(labels: _Labels) -> bool:
    return labels[:1] == ("0",) and labels == tuple(map(str, range(len(labels))))


def _agreeing_columns(
    table: TextTable, key: int, columns: list[int], firsts: NDArray[np.intp], noun: str
) -> list[int]:
    """Of a table with several rows for a sample, return the columns in which those agree.

    Columns about sequencing runs, such as lanes and files, may differ. Any other conflict is an error.
    ``firsts`` is the first row with each row's name, or -1 if the matrix lacks that name.
    """
    repeats = np.flatnonzero((firsts >= 0) & (firsts != np.arange(len(table))))
    conflicts = {c: repeats[table.codes(c)[repeats] != table.codes(c)[firsts[repeats]]] for c in columns}
    differing = [column for column in columns if len(conflicts[column])]
    present = {c: [cell for cell in table.cells(c) if not is_absent(cell)] for c in differing}
    of_runs = [c for c in differing if len(set(present[c])) == len(present[c])]
    of_runs += [c for c in differing if c in table.find(_OF_A_SEQUENCING_RUN)]
    for column in differing:
        differs_in_all = len(set(firsts[conflicts[column]])) == len(set(firsts[repeats])) > 1
        goes_with_runs = of_runs and (differs_in_all or table.holds_values(column))
        if differing == columns or not (column in of_runs or goes_with_runs):
            name = shorten(table.cells(key, conflicts[column])[0])
            problem = f"the {noun} {name} has two rows that differ in {table.describe(column)}. Keep one."
            table.fail(problem, conflicts[column][0])
    if differing:
        message = f"some {noun}s have several rows, so the columns that differ among them are left out"
        table.log.warn("set aside columns", f"{message}: {table.describe(*differing)}.")
    return [column for column in columns if column not in differing]


def _cls_labels(sheet: Sheet) -> list[str] | None:
    """Read GenePattern's CLS: the counts, the classes' names after a #, and each sample's name or number."""
    if len(sheet.cells.lines) != 2 or not (classes := sheet.cells.comments.get(1)):
        return None
    counts, words = (" ".join(row).split() for row in sheet.rows)
    if len(counts) != 3 or not all(map(str.isdecimal, counts)):
        return None
    numbered = {str(number): name for number, name in enumerate(" ".join(classes).split())}
    return [numbered[word] for word in words] if set(words) <= set(numbered) else words
