"""A table of facts about samples, such as their known classes, and joining it to a matrix."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet.errors import examples, shorten
from clnet.io.log import Log, Voice

if TYPE_CHECKING:
    from clnet.context import Context
    from clnet.matrix import Matrix

_ABSENT = {"", "NA", "N/A", "#N/A", "NaN", "nan", "<NA>", "NULL"}


class Annotations:
    """An option's type, for facts about samples.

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
        log, samples, rows = Log(self.source, context), matrix.samples, self._rows
        if not self._named:
            if len(rows) - 1 != len(samples):
                log.fail(
                    f"there are {len(rows) - 1:,} values, and {matrix.source} has {len(samples):,} samples. "
                    "Give one for each sample in order, or a table that names the samples."
                )
            return {rows[0][0]: _present(row[0] for row in rows[1:])}
        columns = list(zip_longest(*rows, fillvalue=""))
        samples, names = max(
            ((spelling, column) for spelling in _spellings(samples) for column in columns),
            key=lambda pair: len(set(pair[0]).intersection(pair[1])),
        )
        if samples != matrix.samples:
            pairs = [f"{a} as {b}" for a, b in zip(matrix.samples, samples, strict=True) if a != b]
            log.note("matched", f"samples are found under other names: {examples(pairs, 3)}.")
        known = set(samples)
        if not known.intersection(names):
            log.fail(
                f"none of its cells ({examples([cell for row in rows[-2:] for cell in row if cell], 4)}) is "
                f"a sample of {matrix.source} ({examples(samples, 3)}). Give a row for each sample, with its "
                "name as the matrix has it."
            )
        first = int(self._path is None or names[0] not in known)  # a file may have no header
        others = {
            (column[0] if first else f"column {number}"): column
            for number, column in enumerate(columns, 1)
            if column is not names and (number > 1 or column[0])  # not the rows' numbers
        }
        if not others:
            log.fail("it names the samples and says nothing of them. Add a column, after a tab or a comma.")
        places: dict[str, int] = {}
        for place, name in enumerate(names[first:], first):
            earlier = places.setdefault(name, place)
            if name in known and any(column[earlier] != column[place] for column in others.values()):
                log.fail(f"the sample {shorten(name)} has two rows that differ. Keep one.")
        if absent := [name for name in samples if name not in places]:
            log.warn("absent", f"some samples are not in it ({len(absent):,}): {examples(absent)}.", absent)
        return {
            title: _present(column[places[name]] if name in places else "" for name in samples)
            for title, column in others.items()
        }

    def _read(self, path: Path, voice: Voice | None) -> None:
        from clnet.io.listfile import read_lines, split_rows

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


def _spellings(samples: tuple[str, ...]) -> list[tuple[str, ...]]:
    """As they are; then counted from 1, if they are only positions, or else as R's make.names has them."""
    if samples == tuple(map(str, range(len(samples)))):
        return [samples, tuple(map(str, range(1, len(samples) + 1)))]
    dotted = tuple(re.sub(r"^(?=[\d_])", "X", re.sub(r"\W", ".", name)) for name in samples)
    return [samples, dotted] if len(set(dotted)) == len(set(samples)) else [samples]


def _cls_labels(words: list[list[str]]) -> list[str]:
    """GenePattern's lines: the counts, the classes' names after a #, and a name or number for each sample."""
    classes = " ".join(words[1])[1:].split()
    numbered = {str(number): name for number, name in enumerate(classes)}
    return [numbered[word] for word in words[2]] if set(words[2]) <= set(numbered) else words[2]


def _present(cells: Iterable[str]) -> list[str]:
    return ["" if cell in _ABSENT else cell for cell in cells]
