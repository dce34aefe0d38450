"""Signatures from a table of differential expression, as DESeq2, limma, edgeR, Seurat or scanpy writes it."""

from dataclasses import dataclass

import numpy as np

from clnet import Context, InputError, ops
from clnet_connect.backend import Floats
from clnet_connect.columns import Columns
from clnet_connect.genes import Genes
from clnet_connect.listed import Listed
from clnet_connect.roles import gene_column, no_direction, only_change
from clnet_connect.titles import (
    ADJUSTED,
    CHANGE,
    MISSING,
    P_VALUE,
    RATIO,
    RAW,
    SIGNIFICANCE,
    STATISTIC,
    UNSIGNED,
    number,
)
from clnet_connect.wording import counted

MAX_PADJ, _MAX_GENES = 0.05, 150


@dataclass(frozen=True)
class Cutoffs:
    max_padj: float
    min_lfc: float
    max_genes: int | None


def is_differential(table: Columns) -> bool:
    """A fold change alone is a weight like any other."""
    return bool(table.find(f"{CHANGE}|{RATIO}") and table.find(P_VALUE) and not table.find("weight"))


def read_differential(
    table: Columns, name: str, genes: Genes, cutoffs: Cutoffs, context: Context
) -> list[Listed]:
    sheet, of_change = table.sheet, only_change(table)
    _check_whole(table)
    of_adjusted = (table.find(ADJUSTED) or table.find(RAW))[0]
    if not table.find(ADJUSTED):
        context.warn(f"{sheet.source} has no adjusted p-values, so --max-padj applies to its raw ones.")
    change, adjusted = _log_changes(table, of_change), _p_values(table, of_adjusted)
    of_raw, statistics = (table.find(RAW) or [of_adjusted])[0], table.find(STATISTIC)
    raw = adjusted if of_raw == of_adjusted else _p_values(table, of_raw)
    strength = np.abs(_numbers(table, statistics[0]) if statistics else change)
    rank = np.argsort(np.lexsort((-np.abs(change), -strength, raw)))
    passing = (adjusted <= cutoffs.max_padj) & (np.abs(change) >= cutoffs.min_lfc) & (change != 0)

    taken = table.find("|".join([CHANGE, RATIO, SIGNIFICANCE, STATISTIC, UNSIGNED]))
    of_genes, most = gene_column(table, genes, taken, context), cutoffs.max_genes or _MAX_GENES
    names, signatures = table.cells(of_genes), []
    for own, places in table.by_set(name).items():
        chosen = [place for place in places if passing[place] and names[place].lower() not in MISSING]
        weights, rows = np.sign(change[chosen]) / (1 + rank[chosen]), [p + table.skipped for p in chosen]
        signatures.append(Listed.of(own, sheet, rows, [names[p] for p in chosen], weights, most=most))
    rule = f"{table.named([of_adjusted])} of at most {cutoffs.max_padj:g}"
    rule += f" and a log fold change of at least {cutoffs.min_lfc:g}" if cutoffs.min_lfc else ""
    if not (count := sum(len(each.genes) for each in signatures)):
        raise InputError(f"{sheet.source}: no named gene has {rule}. Raise --max-padj, or lower --min-lfc.")
    unnamed = f", of which {passing.sum() - count:,} name no gene" if passing.sum() > count else ""
    context.note(
        f"{sheet.source}: {passing.sum():,} of {counted(len(names), 'row')} have {rule}{unnamed}. Up to "
        f"{most:,} genes each way are taken from {table.named([of_genes])}, by p-value."
    )
    return signatures


def _check_whole(table: Columns) -> None:
    if not table.rows:
        raise InputError(
            f"{table.sheet.source}: there are no genes under its header. Check the step that wrote it."
        )
    for place, cells in enumerate(table.rows):
        if len(cells) != len(table.rows[0]):
            raise InputError(
                f"{table.place(place)}: it has {len(cells)} cells, and the first gene's row has "
                f"{len(table.rows[0])}. Check that the file is whole, and that text with its separator is "
                "quoted."
            )


def _log_changes(table: Columns, column: int) -> Floats:
    """A fold change of -4 is a quarter. Signed ones between -1 and 1 show that they are logarithms."""
    values = _numbers(table, column)
    if column in table.find(CHANGE):
        return table.directed(values)
    if not (values < 0).any():
        raise no_direction(table)
    return values if (np.abs(values) < 1).any() else np.sign(values) * np.log2(np.abs(values))


def _p_values(table: Columns, column: int) -> Floats:
    values = _numbers(table, column)
    for place in np.flatnonzero((values < 0) | (values > 1))[:1]:
        raise InputError(
            f"{table.place(place)}: {table.named([column])} is {values[place]:g}, which is no p-value. Give "
            "them from 0 to 1, and not as logarithms."
        )
    return values


def _numbers(table: Columns, column: int) -> Floats:
    cells = table.cells(column)
    values = list(map(number, cells))
    if None in values:
        place = values.index(None)
        raise InputError(
            f"{table.place(place)}: {table.named([column])} is {ops.examples([cells[place]])!r}, which is "
            "no number. Correct it, or write NA."
        )
    return np.array(values, np.float64)
