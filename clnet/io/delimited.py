"""Reading a TSV or CSV matrix: a header of sample names, then a gene's name and values on each line.

What is not plainly such a matrix is refused, with its place and a remedy. Nothing is guessed or filled in.
"""

import csv
import math
import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from clnet.context import Reporter
from clnet.errors import InputError, examples, shorten
from clnet.io.text import Line, read_lines
from clnet.matrix import Matrix

_CHUNK_CELLS = 1 << 19
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_QUOTED_NAME = re.compile(r'"((?:[^"]|"")*)"(?=[\t,])')
_DIGITS = re.compile(r"\d+")
_QUOTED = re.compile(r'"[^"]*"')
_MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "<na>", ".", "?", "-"}
_NO_NAME = "the gene has no name. Gene names belong in the first column, under a header of one line."
_LABEL_TITLES = {
    "gene",
    "genes",
    "geneid",
    "genename",
    "genesymbol",
    "symbol",
    "id",
    "idref",
    "name",
    "probe",
}
# Annotations that are numbers, and so would pass for a sample or a gene.
_NUMERIC_ANNOTATIONS = {"entrezgeneid", "entrezid", "entrez", "geneid", "length", "genelength", "gweight"}
_NUMERIC_ANNOTATIONS |= {"effectivelength", "start", "end"}
_TOTALS = {"total", "totals", "grandtotal", "sum", "mean", "average", "median"}
_COUNTER_ROWS = {"__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"}
_COUNTER_ROWS |= {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}


def read_matrix(path: str | os.PathLike[str]) -> Matrix:
    """Read an expression matrix with genes in rows from a TSV or CSV file, gzipped or not."""
    return read_delimited(Path(path), Reporter().warn)


def read_delimited(path: Path, warn: Callable[[str], None]) -> Matrix:
    lines, sha256 = read_lines(path)
    table = _Table(path, lines, warn)
    genes, values = table.read()
    matrix = Matrix(values, genes, table.samples, source=str(path))
    matrix._file_sha256 = sha256
    return matrix


class _Table:
    def __init__(self, path: Path, lines: list[Line], warn: Callable[[str], None]) -> None:
        self._path, self._warn = path, warn
        self._header, *self._rows = lines
        if not self._rows:
            self._refuse(
                self._header, "nothing follows this line. Give a header, then one line for each gene."
            )
        self._separator = self._find_separator()
        self._corner, self.samples = self._read_header()

    def read(self) -> tuple[list[str], NDArray[np.float64]]:
        genes: list[str] = []
        blocks = []
        height = max(1, _CHUNK_CELLS // len(self.samples))
        for start in range(0, len(self._rows), height):
            names, cells = zip(*map(self._name_and_cells, self._rows[start : start + height]), strict=True)
            genes += names
            block = self._parse(cells)
            blocks.append(self._parse_with_care(start, start + height) if block is None else block)
        values = np.concatenate(blocks)
        if all(map(_NUMBER.fullmatch, genes)):
            self._check_numeric_genes(genes, values[:, 0])
        self._check_genes(genes)
        return genes, values

    def _refuse(self, line: Line, problem: str) -> NoReturn:
        raise InputError(f"{self._path}, line {line.number}: {problem}")

    def _fields(self, line: Line) -> list[str]:
        if '"' not in line.text:
            return [field.strip() for field in line.text.split(self._separator)]
        try:
            fields = next(csv.reader([line.text], delimiter=self._separator, strict=True))
        except csv.Error:
            self._refuse(line, 'a quotation mark (") is unmatched. Close or remove it.')
        return [field.strip() for field in fields]

    def _find_separator(self) -> str:
        # The middle line speaks for the table when a title stands above it.
        middle_line = self._rows[len(self._rows) // 2]
        header, middle = (_QUOTED.sub("", line.text) for line in (self._header, middle_line))
        if "\t" in header or middle.count("\t") > middle.count(","):
            return "\t"
        if "," not in header + middle or header.count(";") > header.count(","):
            self._refuse(
                self._header,
                f"the columns of {shorten(self._header.text)!r} are not separated by tabs or commas. "
                "Save the file as TSV or CSV, with a point as the decimal mark.",
            )
        return ","

    def _read_header(self) -> tuple[str, list[str]]:
        """The corner above the gene names, and the sample names."""
        whole, rows = self._fields(self._header), [self._fields(row) for row in self._rows[:25]]
        header = _without_empty_end(whole)
        ((width, _),) = Counter(len(_without_empty_end(row)) for row in rows).most_common(1)
        if len(header) < width - 1 and (len(header) <= 2 or header[0].startswith(("#", "!"))):
            self._refuse(
                self._header, "this is a title or a comment. Remove all lines above the sample names."
            )
        if len(header) < width and len(whole) == len(rows[0]):
            header = whole[:width]
        elif len(header) == width - 1:  # R's write.table leaves out the corner
            if _bare(header[0]) in _LABEL_TITLES:
                self._refuse(
                    self._header,
                    f"{width - 2} samples are named, but rows have {width - 1} values. Add the missing name.",
                )
            header = ["", *header]
        corner, *samples = header
        if "" in samples or not samples:
            column = samples.index("") + 2 if samples else 2
            self._refuse(self._header, f"column {column} has no name. Name it, or remove it.")
        if _bare(samples[0]) in _LABEL_TITLES:
            self._refuse(
                self._header, f"the column {samples[0]} holds names, not values. Keep one column of names."
            )
        for name in samples:
            if _bare(name) in _NUMERIC_ANNOTATIONS or _bare(name) in _TOTALS:
                remedy = "Remove it, or rename it if it is a sample."
                self._refuse(self._header, f"the column {name} is an annotation, by its name. {remedy}")
        if corner:
            self._check_is_header(samples)
        return corner, samples

    def _check_is_header(self, names: list[str]) -> None:
        if not all(_NUMBER.fullmatch(name) for name in names):
            return
        if len(set(names)) < len(names) or not all(name.isdigit() for name in names):
            self._refuse(
                self._header,
                f"{examples(names, 3)} look like values, not sample names. Add a header line; "
                "if this is the header, leave its first cell empty.",
            )
        if names != sorted(names, key=float):
            self._warn(
                f"{self._path}, line {self._header.number}: {examples(names, 3)} are taken as sample names. "
                "If they are a gene's counts, add a header line."
            )

    def _name_and_cells(self, line: Line) -> tuple[str, str]:
        if quoted := _QUOTED_NAME.match(line.text):
            name, cells = (
                quoted[1].replace('""', '"'),
                line.text[quoted.end() :].removeprefix(self._separator),
            )
        elif line.text.startswith('"'):
            name, cells = self._fields(line)[0], ""
        else:
            name, _, cells = line.text.partition(self._separator)
        return name.strip(), cells.rstrip(self._separator + " ")

    def _parse(self, cells: tuple[str, ...]) -> NDArray[np.float64] | None:
        """The values, if all is in order."""
        if not all(cells):
            return None
        try:
            block = np.loadtxt(cells, delimiter=self._separator, comments=None, quotechar='"', ndmin=2)
        except ValueError:
            return None
        return block if block.shape == (len(cells), len(self.samples)) and np.isfinite(block).all() else None

    def _parse_with_care(self, start: int, stop: int) -> NDArray[np.float64]:
        """Go cell by cell, to find what the fast parser tripped on."""
        block = []
        for line in self._rows[start:stop]:
            gene, *cells = self._fields(line)
            if len(cells) < len(self.samples) or any(cells[len(self.samples) :]):
                self._refuse(
                    line,
                    f"{shorten(gene)} has {len(_without_empty_end(cells)):,} values, but the header names "
                    f"{len(self.samples):,} samples. Mend or remove this line; if it is the last, check "
                    "that the file is complete.",
                )
            if not gene:
                self._refuse(line, _NO_NAME)
            for sample, cell in zip(self.samples, cells, strict=False):
                if not _NUMBER.fullmatch(cell) or math.isinf(float(cell)):
                    place = f"gene {shorten(gene)}, sample {shorten(sample)}"
                    self._refuse(line, f"{place} {self._fault(cell)}")
            block.append([float(cell) for cell in cells[: len(self.samples)]])
        return np.array(block)

    def _fault(self, cell: str) -> str:
        if cell.lower() in _MISSING:
            rows = (self._fields(line)[1 : len(self.samples) + 1] for line in self._rows)
            count = sum(each.lower() in _MISSING for cells in rows for each in cells)
            return f"has no value (missing cells in all: {count:,}). Fill those cells, or remove their genes."
        if _NUMBER.fullmatch(cell) or cell.lower().lstrip("+-") in ("inf", "infinity"):
            return (
                f"is {shorten(cell)!r}, which is infinite. If it is the log of 0, add 1 before taking logs."
            )
        if _NUMBER.fullmatch(cell.replace(",", "")):
            return f"is {shorten(cell)!r}. Write numbers with a decimal point, and no comma."
        return f"is {shorten(cell)!r}, not a number. Correct it; if the column is no sample, remove it."

    def _check_genes(self, genes: list[str]) -> None:
        first_line: dict[str, int] = {}
        for gene, line in zip(genes, self._rows, strict=True):
            if not gene:
                self._refuse(line, _NO_NAME)
            if gene in _COUNTER_ROWS:
                self._refuse(line, f"{gene} is a read counter's total, not a gene. Remove such lines.")
            if first_line.setdefault(gene, line.number) != line.number:
                self._refuse(
                    line,
                    f"{shorten(gene)} is also on line {first_line[gene]} (repeated rows in all: "
                    f"{len(genes) - len(set(genes)):,}). Merge a gene's rows, or keep one of them.",
                )
        if _bare(genes[-1]) in _TOTALS:
            self._refuse(
                self._rows[-1], f"{genes[-1]} sums up the table, and is not a gene. Remove this line."
            )

    def _check_numeric_genes(self, genes: list[str], first_sample: NDArray[np.float64]) -> None:
        """Whole numbers can be identifiers, but they can also be a sample's counts or the rows' numbers."""
        pattern = _DIGITS.sub("#", self._corner)
        like_a_sample = "#" in pattern and pattern == _DIGITS.sub("#", self.samples[0])
        if like_a_sample or not all(map(str.isdigit, genes)):
            self._refuse(
                self._rows[0], f"{examples(genes, 3)} look like values. Add a first column of gene names."
            )
        counted = any(genes == [str(start + row) for row in range(len(genes))] for start in (0, 1))
        if counted and len(np.unique(first_sample)) == len(genes) and not (first_sample % 1).any():
            self._warn(
                f"{self._path}: the first column numbers the rows, and {self.samples[0]} is taken as a "
                "sample. If that holds the genes' identifiers, remove the first column."
            )


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _without_empty_end(fields: list[str]) -> list[str]:
    end = len(fields)
    while end > 1 and not fields[end - 1]:
        end -= 1
    return fields[:end]
