"""A table of facts about samples, such as their known classes, and joining it to a matrix."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet.errors import examples, shorten
from clnet.read.log import Log, Voice
from clnet.read.vocabulary import ABSENT

if TYPE_CHECKING:
    from clnet.context import Context
    from clnet.matrix import Matrix

_ABSENT = {"", "NA", "N/A", "#N/A", "NaN", "nan", "<NA>", "NULL", ABSENT}
_LINCS_LEVELS = " In LINCS, sig_info describes level 5, and inst_info levels 3 and 4, of the same release."


class Annotations:
    """An option's type, for facts about samples or genes.

    It takes a table's file with a column of names, a CLS file, a DataFrame, a Series, a dict from name to
    value, or a list with a value for each sample in order.
    """

    def __init__(self, data: Any, _voice: Voice | None = None) -> None:
        self._path: str | None = None
        self._sha256: str | None = None
        self._named = True
        if isinstance(data, str | os.PathLike):
            self.source = self._path = os.fspath(data)
            self._read(Path(data), _voice)
            return
        self.source = "the annotations"
        if hasattr(data, "columns"):
            rows = [["", *data.columns], *data.itertuples()]
        elif isinstance(data, Mapping) or hasattr(data, "iloc"):
            rows = [["", getattr(data, "name", None) or "class"], *data.items()]
        else:
            rows, self._named = [["class"], *([value] for value in data)], False
        self._rows = [["" if cell is None else str(cell) for cell in row] for row in rows]

    def of_samples(self, matrix: "Matrix", context: "Context") -> dict[str, list[str]]:
        """For each column's title, a text for each sample; "" where there is none.

        Samples that the table lacks get a warning. Finding none is an error.
        """
        log, origin = Log(self.source, context), matrix._origin
        if origin.kept_samples is None or (self._named and not _are_positions(origin.all_samples)):
            return self._joined(matrix.samples, "sample", matrix.source, log)
        # The table goes by position, and so describes the samples as they were before --where.
        whole = self._joined(origin.all_samples, "sample", matrix.source, log)
        return {title: [column[place] for place in origin.kept_samples] for title, column in whole.items()}

    def of_genes(self, matrix: "Matrix", context: "Context") -> dict[str, list[str]]:
        """As ``of_samples``, for a table of facts about genes."""
        return self._joined(matrix.genes, "gene", matrix.source, Log(self.source, context))

    def _joined(self, labels: tuple[str, ...], kind: str, source: str, log: Log) -> dict[str, list[str]]:
        rows = self._rows
        if not self._named:
            if len(rows) - 1 != len(labels):
                log.fail(
                    f"there are {len(rows) - 1:,} values, and {source} has {len(labels):,} {kind}s. "
                    f"Give one for each {kind} in order, or a table that names the {kind}s."
                )
            return {rows[0][0]: _present(row[0] for row in rows[1:])}
        columns = list(zip_longest(*rows, fillvalue=""))
        spelled, names = _best_key(labels, columns)
        if spelled != labels:
            pairs = [f"{a} as {b}" for a, b in zip(labels, spelled, strict=True) if a != b]
            log.note("matched", f"{kind}s are found under other names: {examples(pairs, 3)}.")
        known = set(spelled)
        if known.isdisjoint(names):
            log.fail(
                f"none of its cells ({examples([cell for row in rows[-2:] for cell in row if cell], 4)}) is "
                f"a {kind} of {source} ({examples(labels, 3)}). Give a row for each {kind}, with its "
                "name as the matrix has it." + (_LINCS_LEVELS if {"sig_id", "inst_id"} & set(rows[0]) else "")
            )
        first = int(self._path is None or names[0] not in known)  # a file may have no header
        others = {
            (column[0] if first else f"column {number}"): column
            for number, column in enumerate(columns, 1)
            if column is not names and (number > 1 or column[0])  # not the rows' numbers
        }
        if not others:
            log.fail(f"it names the {kind}s and says nothing of them. Add a column, after a tab or a comma.")
        places: dict[str, int] = {}
        for place, name in enumerate(names[first:], first):
            earlier = places.setdefault(name, place)
            if earlier != place and name in known and any(c[earlier] != c[place] for c in others.values()):
                log.fail(f"the {kind} {shorten(name)} has two rows that differ. Keep one.")
        if absent := [name for name in spelled if name not in places]:
            log.warn("absent", f"some {kind}s are not in it ({len(absent):,}): {examples(absent)}.", absent)
        taken = [places.get(name, -1) for name in spelled]
        return {title: _present(map((*column, "").__getitem__, taken)) for title, column in others.items()}

    def _read(self, path: Path, voice: Voice | None) -> None:
        from clnet.inputs.listfile import read_lines, split_rows

        log = Log(self.source, voice)
        lines, self._sha256 = read_lines(path, log)
        words = [line.text.split() for line in lines[:3] if line.text.strip()]
        if (
            len(words) == 3
            and words[1][0][0] == "#"
            and len(words[0]) == 3
            and all(map(str.isdecimal, words[0]))
        ):
            self._rows, self._named = [["class"], *([label] for label in _cls_labels(words))], False
            return
        self._rows = split_rows(lines)
        if not self._rows:
            log.fail("it is empty. Give a row for each sample, with its name and its class.")

    def _provenance(self) -> dict[str, Any]:
        sha256 = self._sha256 or hashlib.sha256(repr(self._rows).encode()).hexdigest()
        return {"path": self._path, "sha256": sha256}


def _best_key(
    labels: tuple[str, ...], columns: list[tuple[str, ...]]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The spelling of the labels, and the column, that have the most in common."""
    best, most = (labels, columns[0]), 0
    for spelling in _spellings(labels):
        known = set(spelling)
        for column in columns:
            if (count := len(known.intersection(column))) == len(known):
                return spelling, column
            if count > most:
                best, most = (spelling, column), count
    return best


def _spellings(labels: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """As they are; then counted from 1, if they are only positions, or else as R's make.names has them."""
    yield labels
    if _are_positions(labels):
        yield tuple(map(str, range(1, len(labels) + 1)))
        return
    dotted = tuple(re.sub(r"^(?=[\d_])", "X", re.sub(r"\W", ".", name)) for name in labels)
    if len(set(dotted)) == len(set(labels)):
        yield dotted


def _are_positions(labels: tuple[str, ...]) -> bool:
    return labels == tuple(map(str, range(len(labels))))


def _cls_labels(words: list[list[str]]) -> list[str]:
    """GenePattern's lines: the counts, the classes' names after a #, and a name or number for each sample."""
    classes = " ".join(words[1])[1:].split()
    numbered = {str(number): name for number, name in enumerate(classes)}
    return [numbered[word] for word in words[2]] if set(words[2]) <= set(numbered) else words[2]


def _present(cells: Iterable[str]) -> list[str]:
    return ["" if cell in _ABSENT else cell for cell in cells]
