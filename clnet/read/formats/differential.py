"""Tables of differential expression, as DESeq2, limma, edgeR, sleuth, Cuffdiff, Seurat or scanpy writes them.

As a matrix, such a table has a column of test statistics for each of the contrasts that are stacked in it.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from clnet.read.log import Correction, Log
from clnet.read.options import ReadOptions
from clnet.read.raw_matrix import Axis, FormatId, RawMatrix, texts
from clnet.read.table.cells import is_absent, is_number
from clnet.read.table.coded import Cells, cells_of
from clnet.read.table.groups import GROUP, SET, group_rows
from clnet.read.table.outline import Hints
from clnet.read.table.text_table import Floats, TextTable
from clnet.read.text import Line
from clnet.read.vocabulary import (
    ADJUSTED,
    CHANGE,
    DIRECTION,
    ID,
    RATIO,
    RAW,
    STATISTIC,
    TEST_RESULTS,
    WEIGHT,
)
from clnet.util.locks import importing

HINTS = Hints(f"{ID}|{WEIGHT}|{TEST_RESULTS}|{SET}")
MAX_PADJ = 0.05
NO_DIRECTION = (
    "no column tells up from down. Add log fold changes, under the title logFC, or weights of 1 and -1."
)
_EFFECT = r"b|beta|coef(ficient)?|estimate|effect(size)?"
_NO_SAMPLE = (
    rf"{TEST_RESULTS}|{ID}|{GROUP}|{SET}|{_EFFECT}|weight|rank|seb?|stderr(or)?|(value|scale|rawmean)[12]"
)
_NO_SAMPLE += r"|(basemean|pct|sigma|ci|lfc|proba|bayes|nonzero).*|.*(var|varobs|sigmasq)"
_TEST_COLUMN = re.compile(r"(?i)[pq]\W?_?val|adj|fdr")
_LEAST_SAMPLES = 3
_AGREEING = 0.9  # the share of a signed statistic's signs that are those of the changes


@dataclass(frozen=True)
class Differential:
    """Each row's log ``change``, p-values and ``strength``, which is its statistic or else its change."""

    change: Floats
    adjusted: Floats
    raw: Floats
    strength: Floats
    change_column: int
    adjusted_column: int
    statistic_column: int | None


def is_differential(table: TextTable) -> bool:
    """Tell whether a table has changes and p-values, and no weights that its author has given signs."""
    weighted = any(map(table.holds_negatives, table.find("weight")))
    return bool(table.find(f"{ADJUSTED}|{RAW}") and not weighted and change_columns(table))


def change_columns(table: TextTable) -> list[int]:
    """Return the fold changes; or else, beside adjusted p-values and no weights, whatever has both signs."""
    if found := table.find(CHANGE) or table.find(RATIO):
        return found
    if not table.find(ADJUSTED) or table.find(f"weight|{DIRECTION}|value|score|zscore"):
        return []
    signed = [c for c in table.columns if table.holds_negatives(c) and not table.holds_whole_numbers(c)]
    return table.find(_EFFECT)[:1] or [c for c in table.find(STATISTIC) if c in signed][:1] or signed


def only_change_column(table: TextTable) -> int:
    """Return the column of fold changes, or refuse a table that has several."""
    if len(columns := change_columns(table)) > 1:
        listing = table.describe(*columns)
        table.fail(f"several columns are fold changes ({listing}). Keep the one that is meant.")
    return columns[0]


def directed(table: TextTable, sizes: Floats) -> Floats:
    """Give sizes the signs of a column of directions, if they have none and there is one."""
    for column in table.columns if not (sizes < 0).any() else ():
        if column in table.find(DIRECTION) or table.holds_directions(column):
            signs = table.values(column, words=True)
            if np.isin(signs, (-1, 0, 1)).all() and (signs < 0).any():
                table.log.note("chose columns", f"the directions are taken from {table.describe(column)}.")
                return sizes * signs
    return sizes


def read_differential(table: TextTable) -> Differential:
    """Parse the figures of a table that ``is_differential``."""
    if not len(table):
        table.log.fail("there are no genes under its header. Check the step that wrote it.")
    table.require_even_rows(table.widths[0])
    change_column = only_change_column(table)
    adjusted_column = (table.find(ADJUSTED) or table.find(RAW))[0]
    change = table.numbers(change_column)
    if change_column not in table.find(RATIO):
        change = directed(table, change)
    elif not (change < 0).any():
        table.fail(NO_DIRECTION)
    elif not (np.abs(change) < 1).any():  # a fold change of -4 is a quarter; signed ones below 1 are logs
        change = np.sign(change) * np.log2(np.abs(change))
    adjusted = _p_values(table, adjusted_column)
    raw = _p_values(table, next(iter(table.find(RAW)), adjusted_column))
    statistic_column = next(iter(table.find(STATISTIC)), None)
    strength = change if statistic_column is None else table.numbers(statistic_column)
    return Differential(change, adjusted, raw, strength, change_column, adjusted_column, statistic_column)


def _p_values(table: TextTable, column: int) -> Floats:
    values = table.numbers(column)
    for row in np.flatnonzero((values < 0) | (values > 1))[:1]:
        table.refuse(column, row, ", which is no p-value. Give them from 0 to 1, and not as logarithms.")
    return values


def _may_hold_tests(text: str, options: ReadOptions) -> bool:
    """Tell cheaply whether text has the name of a p-value, unless the options choose the columns."""
    chosen = options.annotation_columns or options.transpose or options.header is False
    return not chosen and bool(_TEST_COLUMN.search(text))


def read_lines(head: list[Line], lines: Iterator[Line], options: ReadOptions, log: Log) -> RawMatrix | None:
    """Read the ``lines`` as a matrix of test statistics, if their ``head`` shows such a table."""
    if not _may_hold_tests("\n".join(line.text[:2000] for line in head[:10]), options):
        return None
    first_rows = Cells.of_lines(iter(head[:200]), options.decimal, Log(log.source))
    if not _lacks_samples(TextTable(first_rows, HINTS)):
        return None
    return _read(TextTable(Cells.of_lines(lines, options.decimal, log), HINTS))


def read_frame(data: Any, options: ReadOptions, log: Log) -> RawMatrix | None:
    """Read Python data as a matrix of test statistics, if it is a DataFrame that holds such a table."""
    if not (hasattr(data, "head") and _may_hold_tests(" ".join(map(str, data.columns)), options)):
        return None
    first_rows = cells_of(data.head(200), Log("the table", unit="row"))
    if not _lacks_samples(TextTable(first_rows, HINTS, has_header=True)):
        return None
    return _read(TextTable(cells_of(data, log), HINTS, has_header=True))


def _lacks_samples(table: TextTable) -> bool:
    """Tell whether this is a table of one kind of test, with no samples' values beside the tests."""
    if len(_other_numbers(table)) >= _LEAST_SAMPLES or not is_differential(table):
        return False
    change, *others = change_columns(table)
    if others or (change in table.find(RATIO) and not table.holds_negatives(change)):
        return False
    return not any((table.values(column) > 1).any() for column in table.find(f"{ADJUSTED}|{RAW}"))


def _other_numbers(table: TextTable) -> list[int]:
    numeric = [c for c in table.columns if table.holds_values(c) and any(map(is_number, table.subsample(c)))]
    return [c for c in numeric if table.bare_names[c] and not re.fullmatch(_NO_SAMPLE, table.bare_names[c])]


def _name_columns(table: TextTable) -> list[int]:
    """Return the columns that name the genes, the best first."""
    columns = [c for c in table.columns if c not in table.find(f"{TEST_RESULTS}|{SET}|{GROUP}")]
    columns = [c for c in columns if not table.holds_values(c) or c in table.find(f"{ID}|")]
    if not (columns := [c for c in columns if not table.counts_rows(c)]):
        table.log.fail("none of its columns names the genes. Save it with its row names.")
    # Last come those with gaps, then those that are not called gene, then what may be row numbers.
    return sorted(
        columns,
        key=lambda c: ("-" in table.distinct(c), table.bare_names[c] != "gene", table.may_count_rows(c)),
    )


def _read(table: TextTable) -> RawMatrix:
    """Make a matrix of the test statistics. The columns of names label its rows, and annotate them."""
    figures = read_differential(table)
    statistic, measure = _signed_statistic(table, figures)
    gene_column, *other_names = _name_columns(table)
    signs = np.where(figures.adjusted <= MAX_PADJ, np.sign(figures.change), 0)
    groups = group_rows(table, gene_column, signs, table.find(TEST_RESULTS), by_blocks=False)
    genes = table.cells(gene_column)
    values = np.full((len(table), len(groups)), np.nan)
    index_of = dict[tuple[str, int], int]()  # the matrix's row for a gene's first probe, its second and so on
    table_rows = np.zeros(len(table), np.intp)  # and for each of the matrix's rows, one of the table's
    for column, rows in enumerate(groups.values()):
        seen = Counter[str]()
        for row in rows[~np.isnan(statistic[rows])].tolist():
            seen[genes[row]] += 1
            index = index_of.setdefault((genes[row], seen[genes[row]]), len(index_of))
            values[index, column], table_rows[index] = statistic[row], row
    values, table_rows = values[: len(index_of)], table_rows[: len(index_of)]
    names = ["" if is_absent(genes[row]) else genes[row] for row in table_rows]
    axis = Axis(names, table.header[gene_column], lines=table.lines[table_rows])
    for column in other_names:
        axis.annotate(table.describe(column), texts(table.cells(column, table_rows)))
    message = f"this is a table of differential expression, so its one value for each gene is {measure}."
    if untested := np.isnan(statistic).sum():
        message += f" Rows without one are dropped ({untested:,})."
    if others := _other_numbers(table):
        tests = table.describe(figures.adjusted_column)
        message += f" To read {table.describe(*others)} as samples instead, use --annotation-columns {tests}."
    table.log.warn(Correction.CHOSE_STATISTIC, message, [measure])
    return RawMatrix(FormatId.DIFFERENTIAL, values, axis, Axis([name or measure for name in groups]))


def _signed_statistic(table: TextTable, figures: Differential) -> tuple[Floats, str]:
    """Return the table's own statistic if it has the changes' signs, or else the p-value's signed z-score."""
    with importing():
        from scipy.special import ndtri

    products = figures.strength * np.sign(figures.change)
    is_signed = (products > 0).sum() >= _AGREEING * (np.abs(products) > 0).sum()
    if figures.statistic_column is not None and is_signed:
        return figures.strength.clip(-1e30, 1e30), table.describe(figures.statistic_column)
    # Where the p-values have rounded to 0, the changes still order the genes.
    beyond = np.where(figures.raw < 1e-300, np.minimum(np.abs(figures.change), 1e3), 0)
    return np.sign(figures.change) * (beyond - ndtri(np.maximum(figures.raw, 1e-300) / 2)), "signed z"
