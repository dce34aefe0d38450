"""Signatures from a table of differential expression, as DESeq2, limma, edgeR, Seurat or scanpy writes it."""

from dataclasses import dataclass

import numpy as np

from clnet import Context, InputError, Sheet
from clnet_connect.backend import Floats
from clnet_connect.genes import Genes
from clnet_connect.listed import MISSING, Columns, Listed, bare, number
from clnet_connect.wording import counted, some

# Titles, without their punctuation. Those of fold changes and adjusted p-values may name their contrast.
CHANGE = r".*log2?(fc|foldchange|ratio)(?!s[ed]$).*|l2?fc"
_ADJUSTED = r".*(padj|fdr|adjpval|pvals?adj|pvalueadj|adjustedp|qvalue).*|adjp|q|qval"
_RAW = r"p|pvals?|pvalue"
_STATISTIC = r"stat|t|scores|f|lr"
P_VALUE = f"{_ADJUSTED}|{_RAW}"
UNSIGNED = r"basemean|lfcse|aveexpr|b|logcpm|pct[12]|length|start|end"


@dataclass(frozen=True)
class Cutoffs:
    max_padj: float
    min_lfc: float
    max_genes: int


def is_differential(sheet: Sheet) -> bool:
    """A fold change alone is a weight like any other."""
    table = Columns.of(sheet, header=True)
    return bool(table.find(CHANGE) and table.find(P_VALUE) and not table.find("weight"))


def read_differential(
    sheet: Sheet, name: str, genes: Genes, cutoffs: Cutoffs, context: Context
) -> list[Listed]:
    table = Columns.of(sheet, header=True)
    if len(table.find(CHANGE)) > 1:
        raise InputError(f"{sheet.place(0)}: several columns are fold changes. Keep the one that is meant.")
    if len(sheet.rows) < 2:
        raise InputError(
            f"{sheet.source}: there are no genes under its header. Check the step that wrote it."
        )
    for row, cells in enumerate(sheet.rows[1:], 1):
        if len(cells) != len(sheet.rows[1]):
            raise InputError(
                f"{sheet.place(row)}: it has {len(cells)} cells, and the first gene's row has "
                f"{len(sheet.rows[1])}. Check that the file is whole, and that text with its separator is "
                "quoted."
            )
    change = _numbers(table, CHANGE)
    adjusted = _numbers(table, _ADJUSTED if table.find(_ADJUSTED) else _RAW)
    if not table.find(_ADJUSTED):
        context.warn(f"{sheet.source} has no adjusted p-values, so --max-padj applies to its raw ones.")
    strength = np.abs(_numbers(table, _STATISTIC)) if table.find(_STATISTIC) else np.zeros(len(change))
    raw = _numbers(table, _RAW) if table.find(_RAW) else adjusted
    rank = np.argsort(np.lexsort((-np.abs(change), -strength, raw)))
    passing = (adjusted <= cutoffs.max_padj) & (np.abs(change) >= cutoffs.min_lfc) & (change != 0)

    taken = table.find("|".join([CHANGE, _ADJUSTED, _RAW, _STATISTIC, UNSIGNED]))
    names = table.cells(gene_column(table, genes, [*taken, table.set_column]))
    signatures = []
    for own, places in table.by_set(name).items():
        chosen = [place for place in places if passing[place] and names[place].lower() not in MISSING]
        weights, rows = np.sign(change[chosen]) / (1 + rank[chosen]), [place + 1 for place in chosen]
        signatures.append(
            Listed.of(own, sheet, rows, [names[p] for p in chosen], weights, most=cutoffs.max_genes)
        )
    rule = (
        f"an adjusted p of at most {cutoffs.max_padj:g} and a log fold change of at least {cutoffs.min_lfc:g}"
    )
    if not (count := sum(len(each.genes) for each in signatures)):
        raise InputError(f"{sheet.source}: no named gene has {rule}. Raise --max-padj, or lower --min-lfc.")
    context.note(
        f"{sheet.source}: {count:,} of {counted(len(names), 'row')} have {rule}. Up to {cutoffs.max_genes:,} "
        "each way are taken, by p-value."
    )
    return signatures


def gene_column(table: Columns, genes: Genes, excluded: list[int | None]) -> int:
    """The column with the most of the reference's genes. Row numbers would match Entrez ids by chance."""
    columns = [c for c in range(len(table.titles)) if c not in excluded and not table.counts_rows(c)]
    if not columns:
        raise InputError(
            f"{table.sheet.source}: none of its columns ({some(table.sheet.rows[0], 8)}) names the genes. "
            "Save it with its row names."
        )

    def merit(column: int) -> float:
        cells = table.cells(column)
        numbers = table.skipped and not table.titles[column] and all(map(str.isdecimal, cells))
        return genes.best_labels(cells)[1] / (4 if numbers else 1)

    return max(columns, key=merit) if len(columns) > 1 else columns[0]


def _numbers(table: Columns, title: str) -> Floats:
    column = table.find(title)[0]
    cells = table.cells(column)
    values = list(map(number, cells))
    if None in values:
        row, header = values.index(None), table.sheet.rows[0]
        shown = next(cell for cell in header if bare(cell) == table.titles[column])
        raise InputError(
            f"{table.sheet.place(row + 1)}: {shown} is {some([cells[row]])!r}, which is no number. Correct "
            "it, or write NA."
        )
    return np.array(values, np.float64)
