"""Which way a matrix lies, which of its rows are genes, and which of its labels name them.

A free-form table is transposed if its columns are named like TP53 (7157); if its columns are named like genes
or its rows like cells, and it has at least 20 columns and twice as many as rows; or if its rows are named
like cells and it has 200 columns. Otherwise such names get a warning, as they always do in formats that say
which way they lie.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clnet.read.log import Correction, Log
from clnet.read.options import ReadOptions
from clnet.read.raw_matrix import Axis, RawMatrix, labels, texts
from clnet.read.table.cells import find_name_or_number, is_text, is_whole
from clnet.read.vocabulary import DATE, bare, evidence_of_transposition, is_corner_name, is_identifier_name
from clnet.util.wording import examples

_DEPMAP = re.compile(r"(\S+) \((\d+|ENSG\d{11})\)")
_MOSTLY = 0.9
_FAR_MORE = 10
_LOOKED_AT = 2000
_SYMBOL_COLUMN = re.compile(r"(gene|feature)?[_. ]?(name|symbol)s?", re.IGNORECASE)
_ASSAY_COLUMN = re.compile("featuretypes?|modality|assay")
_EXPRESSION = re.compile("geneexpression|expression|gex|m?rna|genes?")
_OTHER_ASSAY = re.compile(
    "peaks?|atac|(chromatin)?accessibility|.+capture|crispr.*|guides?|s?grna|adt|hto|ab|antibody|custom"
    "|proteinexpression"
)
_MOST_ASSAYS, _FEW_IDS = 20, 10


class _GeneList(Protocol):
    """A list of genes that the matrix is expected to have."""

    @property
    def source(self) -> str: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def is_built_in(self) -> bool: ...

    def count_in(self, labels: Sequence[str]) -> int: ...


GeneLists = Sequence[_GeneList]


def orient(raw: RawMatrix, options: ReadOptions, lists: GeneLists, log: Log) -> bool:
    """Put the genes in rows, named as the options or ``lists`` suggest. Return whether it transposed."""
    if options.label_column and "label_column" not in raw.applied:
        _relabel(raw.rows, options.label_column, log)
    depmap = raw.free_form and is_depmap(raw.columns.names) and not is_depmap(raw.rows.names)
    if lists and not (options.transpose or options.label_column or depmap):
        _label_as_listed(raw.rows, lists, log)
    reason = None
    if options.transpose is None and depmap:
        reason = f"columns named like {raw.columns.names[0]} are genes"
    elif options.transpose is None:
        reason = _reason_to_transpose(raw, lists, log)
    if transposed := bool(options.transpose or reason):
        raw.transpose()
    if options.transpose:
        log.note("transposed", "the matrix is turned, so that its columns are the genes.")
    elif reason:
        message = "so the table is turned (transposed), as by --transpose. --no-transpose prevents that."
        log.warn("transposed" if depmap else Correction.TRANSPOSED_BY_NAMES, f"{reason}, {message}")
    if depmap and transposed:
        _take_ids_off(raw.rows, log)
    if lists and (transposed or depmap):
        _label_as_listed(raw.rows, lists, log)
    return transposed


def warn_of_labels(raw: RawMatrix, log: Log) -> None:
    """Warn of gene names that a spreadsheet has made dates, and of samples that share a name."""
    genes = raw.rows.names
    dates = [gene for gene in genes if gene[-1:].isalnum() and not gene.isalnum() and DATE.fullmatch(gene)]
    numbers = list(filter(is_whole, filter(str.isdigit, genes)))
    if 2 * len(numbers) < len(genes):  # Excel's numbers for the days from 1995 to 2036
        dates += [gene for gene in numbers if len(gene) == 5 and 34_700 < int(gene) < 50_000]
    if dates:
        log.warn(
            "dates as labels",
            f"some gene names look like spreadsheet dates ({len(dates):,}): {examples(dates)}. They are kept "
            "as they are, since one date can stand for several genes. Restore them from the original data.",
            dates,
        )
    if repeated := [name for name, count in Counter(raw.columns.names).items() if count > 1]:
        message = f"some samples share a name ({len(repeated):,}): {examples(repeated)}. All are kept."
        log.warn("repeated samples", message, repeated)


def _relabel(rows: Axis, wanted: str, log: Log) -> None:
    """Name the rows as --label-column says: by a column's name, by its number, or by none."""
    columns = [rows.label_column or "index", *rows.annotations]
    if (index := find_name_or_number(wanted, columns)) is not None:
        wanted = columns[index]
    elif wanted != "none":
        log.fail(f"--label-column names {wanted!r}, but the genes' labels are {examples(columns, 20)}.")
    if wanted != columns[0]:
        rows.relabel(None if wanted == "none" else wanted)


def is_depmap(names: list[str]) -> bool:
    """Tell whether names are like DepMap's TP53 (7157). Replicates such as liver (1) repeat both parts."""
    found = [each for name in names[:_LOOKED_AT] if (each := _DEPMAP.fullmatch(name))]
    least = max(2, _MOSTLY * len(names[:_LOOKED_AT]))
    distinct = min(len({each[1] for each in found}), len({each[2] for each in found})) >= least
    counted = all(each[2].isdigit() and int(each[2]) <= len(found) for each in found)
    return distinct and not counted and 2 * sum(each[1][:3].isupper() for each in found) > len(found)


def _take_ids_off(genes: Axis, log: Log) -> None:
    """Make TP53 (7157) the gene TP53, with an annotation. A symbol that is there twice keeps its id."""
    example = genes.names[0]
    pairs = [found.groups() if (found := _DEPMAP.fullmatch(name)) else (name, "") for name in genes.names]
    symbols, ids = zip(*pairs, strict=True)
    counts = Counter(symbols)
    genes.annotate("id", texts(ids))
    genes.names = [symbol if counts[symbol] == 1 else genes.names[row] for row, symbol in enumerate(symbols)]
    log.warn("shortened labels", f"the ids are taken off the genes' names: {example} is {genes.names[0]}.")


def _count_listed(lists: GeneLists, names: Sequence[str]) -> int:
    return sum(each.count_in(names) for each in lists)


def _label_as_listed(genes: Axis, lists: GeneLists, log: Log) -> None:
    """Name the genes by an annotation that fits the lists far better. It changes all names in the result."""
    lists = [each for each in lists if not each.is_built_in]  # those look in the annotations themselves
    candidates = {name: labels(cells) for name, cells in genes.annotations.items() if _may_name(name, cells)}
    listed = sum(len(each.names) for each in lists)
    if not candidates or 2 * (present := _count_listed(lists, genes.names)) >= listed:
        return
    counts = {column: _count_listed(lists, names) for column, names in candidates.items()}
    best = max(counts, key=counts.__getitem__)
    if counts[best] > 2 * present:
        genes.relabel(best)
        message = f"the names in {_sources(lists)} match the column {best}, so it names the genes."
        log.warn("chose labels", message, [best])


def _sources(lists: GeneLists) -> str:
    return " and ".join(each.source for each in lists)


def _may_name(column: str, values: NDArray[Any]) -> bool:
    """Tell whether an annotation may hold names. Lengths and positions would match Entrez ids by chance."""
    if is_identifier_name(column):
        return values.dtype.kind in "OUiuf"
    whole = all(map(is_whole, labels(values[:_LOOKED_AT])))
    return values.dtype.kind in "OU" and (not whole or column == "Description")


def _reason_to_transpose(raw: RawMatrix, lists: GeneLists, log: Log) -> str | None:
    """Return what shows that a table must be transposed. Stop if the lists match its columns."""
    rows, columns = raw.rows, raw.columns
    advice = "If the genes are in columns, use --transpose; if they are not, --no-transpose."
    if columns.numbered:
        return None
    in_rows = _count_listed(lists, rows.names)
    if _count_listed(lists, columns.names) > _FAR_MORE * in_rows:
        log.fail(
            f"the names in {_sources(lists)} match its column names ({examples(columns.names, 3)}), "
            f"not its row names ({examples(rows.names, 3)}). {advice}",
            flag="--transpose",
        )
    if in_rows or raw.literal or not (evidence := evidence_of_transposition(rows.names, columns.names)):
        return None
    reason, is_sure = evidence
    if is_sure and raw.free_form:  # other formats say which way they lie
        return reason
    log.warn("doubted orientation", f"{reason}. {advice}")
    return None


def keep_named_genes(raw: RawMatrix, options: ReadOptions, log: Log) -> RawMatrix:
    """Drop other assays' features, and name the genes by an annotation if their ids only count them."""
    genes = raw.columns if options.transpose else raw.rows
    may_relabel = bool(genes.annotations) and not (raw.free_form or options.label_column)
    if may_relabel and _may_be_row_numbers(genes) and (column := best_name_column(genes)):
        if _are_row_numbers(genes.names, genes.label_column):
            genes.relabel(column)
            raw.usual_duplicates = "rename"
            message = f"the ids only number the rows, so {column} names the genes."
            log.warn(Correction.CHOSE_NAMES, f"{message} --label-column chooses another.", [column])
        else:
            message = f"the ids may only number the rows. If so, use --label-column {column}."
            log.warn("numbered rows", message)
    return _drop_other_assays(raw, Correction.DROPPED_FEATURES, log)


def name_by_symbol(raw: RawMatrix, log: Log) -> RawMatrix:
    """Name 10x's genes by their symbols, of which the genomes repeat a few, and drop other assays."""
    symbols = list(filter(_SYMBOL_COLUMN.fullmatch, (raw.rows.label_column, *raw.rows.annotations)))
    if symbols and symbols[0] != raw.rows.label_column:
        raw.rows.relabel(symbols[0])
    raw.usual_duplicates = "rename"
    return _drop_other_assays(raw, "dropped rows", log)


class _NameScore(NamedTuple):
    """How well an annotation would do as the names. Earlier fields weigh more."""

    nearly_all_differ: bool
    holds_symbols: bool
    has_corner_name: bool


def best_name_column(axis: Axis) -> str | None:
    """Find the annotation that best serves as names. Most of its cells must differ from each other."""
    scores = {}
    for column, values in axis.annotations.items():
        cells = labels(values)
        names = set(cells) - {""} if is_identifier_name(column) else set(filter(is_text, cells))
        if not is_corner_name(column):
            names = {name for name in names if " " not in name}
        if 2 * len(names) > len(cells) and not _are_row_numbers(cells, column):
            holds_symbols = bool(_SYMBOL_COLUMN.fullmatch(column))
            nearly_all_differ = len(names) >= _MOSTLY * len(cells)
            scores[column] = _NameScore(nearly_all_differ, holds_symbols, is_corner_name(column))
    return max(scores, key=scores.__getitem__, default=None)


def _are_row_numbers(names: list[str], column: str) -> bool:
    """Tell whether a column's names are row numbers. Those from 0 may have gaps: no gene has the id 0."""
    if "entrez" in column.lower() or not all(map(str.isdecimal, names)):
        return False
    return "0" in names or set(names) == set(map(str, range(1, len(names) + 1)))


def _may_be_row_numbers(genes: Axis) -> bool:
    """Tell whether the ids are row numbers, or are small enough to be what a filter has left of those."""
    names = genes.names
    if _are_row_numbers(names, genes.label_column):
        return True
    numbers = "entrez" not in genes.label_column.lower() and all(map(str.isdecimal, names))
    return numbers and len(names) >= _FEW_IDS and max(map(float, names)) <= 4 * len(names)


def _drop_other_assays(raw: RawMatrix, action: str, log: Log) -> RawMatrix:
    """Drop peaks, antibodies, guides and the like, where an annotation tells them from gene expression."""
    for column, values in raw.rows.annotations.items():
        if values.dtype == object and (others := _other_assays(column, set(labels(values)) - {""})):
            rows = np.flatnonzero(np.isin(values, others))
            message = f"features that are not gene expression are dropped ({len(rows):,}): "
            log.warn(action, f"{message}{examples(others)}.", [raw.rows.names[row] for row in rows])
            raw.drop_rows(rows)
            break
    return raw


def _other_assays(column: str, kinds: set[str]) -> list[str]:
    """Find the kinds to drop. A pathway may be called Gene Expression too, and a biotype RNA."""
    if len(kinds) > _MOST_ASSAYS:
        return []
    genes = {kind for kind in kinds if _EXPRESSION.fullmatch(bare(kind))}
    unknown = {bare(kind) for kind in kinds - genes if not _OTHER_ASSAY.fullmatch(bare(kind))}
    like_assays = "Gene Expression" in genes or unknown == {"protein"}
    named_as_assay = like_assays and _ASSAY_COLUMN.fullmatch(bare(column))
    return sorted(kinds - genes) if genes and (named_as_assay or not unknown) else []
