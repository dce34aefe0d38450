"""Which column of a table names the genes, and which weighs them. In doubt, the user is told."""

from collections.abc import Collection

import numpy as np

from clnet import Context, InputError, ops
from clnet_connect.columns import Columns
from clnet_connect.genes import Genes
from clnet_connect.titles import ANY_ROW, CHANGE, ID, RATIO, SIGNIFICANCE, UNSIGNED, WEIGHT

_MOST_ROWS = 100_000  # Entrez ids go far beyond


def gene_column(table: Columns, genes: Genes, taken: Collection[int | None], context: Context) -> int:
    """The one with the most of the reference's genes. Row numbers would match Entrez ids by chance."""
    source, others = table.sheet.source, {*taken, table.set_column}
    free = [c for c in range(len(table.titles)) if c not in others and not table.counts_rows(c)]
    if not free:
        raise InputError(
            f"{source}: none of its columns ({ops.examples(filter(None, table.header), 8)}) names the "
            "genes. Save it with its row names."
        )
    doubtful = [c for c in free if _may_number_rows(table, c)]
    names = [c for c in free if c not in doubtful and _may_name(table, c)]
    if 0 in names and not table.titles[0] and any(_is_made_unique(table, c) for c in table.find(ID)):
        names.remove(0)
    columns = names or doubtful or free
    counts = {c: genes.best_labels(table.counts(c))[1] if len(free) > 1 else 1 for c in columns}
    best = max(columns, key=counts.__getitem__)
    remedy = "give that column the title entrez"
    if names and doubtful and not counts[best]:
        raise InputError(
            f"{source}: none of its names ({ops.examples(table.counts(best), 3)}) is a gene of "
            f"{genes.source} ({ops.examples(genes.ids, 3)}). Join a table that has both kinds with "
            f"--gene-annotations. If the numbers in {table.named(doubtful[:1])} are genes and not rows, "
            f"{remedy}."
        )
    if best in doubtful:
        context.warn(
            f"{source}: the numbers in {table.named([best])} are taken as genes, but may only number the "
            f"rows. If they are genes, {remedy}."
        )
    return best


def _may_number_rows(table: Columns, column: int) -> bool:
    numbers = table.skipped and column in table.find(ANY_ROW) and table.has_whole_numbers(column)
    return bool(numbers) and 0 < max(map(float, table.counts(column)), default=0) <= _MOST_ROWS


def _may_name(table: Columns, column: int) -> bool:
    """A column of counts or positions would match Entrez ids too."""
    if table.has_weights(column):
        fits = column in table.find(f"{ID}|.*(entrez|geneid).*") or not column or not table.skipped
        return fits and table.has_whole_numbers(column)
    return bool(table.counts(column))


def _is_made_unique(table: Columns, column: int) -> bool:
    """Seurat's row names are its genes, with a number added to a repeat, which may spell another gene."""
    return all(b and a.startswith(b) for a, b in zip(table.cells(0), table.cells(column), strict=True))


def weight_column(table: Columns) -> int | None:
    """A .sig's second; or the first with such a title; or else the one that has both signs."""
    every = range(len(table.titles)) if len(table.titles) > 1 else []
    columns = [c for c in every if c != table.set_column and not table.counts_rows(c)]
    ids = table.find(ID)
    titled = [c for c in table.find(WEIGHT) if c in columns and table.has_weights(c)]
    is_sig = table.sheet.name.lower().endswith(".sig") and len(columns) > 1 and columns[0] not in titled
    if is_sig and table.has_weights(columns[1]) and columns[1] not in ids and _is_plain(table, columns[1]):
        return columns[1]
    if titled:
        return only_change(table) if titled[0] in table.find(CHANGE) else titled[0]
    numeric = [
        c for c in columns[1:] if table.has_weights(c) and not (c in ids and table.has_whole_numbers(c))
    ]
    numeric += [c for c in columns[:1] if table.has_directions(c)]
    likely = [c for c in numeric if c not in table.find(f"{SIGNIFICANCE}|{UNSIGNED}")]
    if likely and _is_plain(table, likely[0]):
        return likely[0]
    signed = [c for c in likely if (table.weights(c) < 0).any()]
    if len(signed) > 1:
        raise InputError(
            f"{table.place()}: several columns could be the weights ({table.named(signed)}). Keep the one "
            "that is meant, or add titles such as logFC and FDR."
        )
    return next(iter(signed or likely or numeric), None)


def _is_plain(table: Columns, column: int) -> bool:
    """Weights as sscMap has them: all 1, or whole numbers of which some are negative."""
    values = table.weights(column)
    values = values[np.isfinite(values)]
    return bool((values % 1 == 0).all() and ((values < 0).any() or (values == 1).all()))


def only_change(table: Columns) -> int:
    columns = table.find(CHANGE) or table.find(RATIO)
    if len(columns) > 1:
        raise InputError(
            f"{table.place()}: several columns are fold changes ({table.named(columns)}). Keep the one that "
            "is meant."
        )
    return columns[0]


def no_direction(table: Columns) -> InputError:
    return InputError(
        f"{table.place()}: no column tells up from down. Add log fold changes, under the title logFC, or "
        "weights of 1 and -1."
    )
