"""From a ``Matrix`` to the V that is fitted: no negatives, no empty rows or columns, and a workable scale."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from clnet import Context, InputError, Matrix, Symbols, Table, ops
from clnet_nmf.arrays import Array, Doubles, Indices, Mask, Values, is_dense, map_slabs, with_data

BLOCK_CELLS = 1 << 26  # of a dense matrix, that are read at once
SLAB_CELLS = 1 << 18  # of those, that a thread takes at once
_LEAST_PLAIN, _MOST_PLAIN = 2.0**-20, 2.0**40  # data whose largest value is outside these is scaled
_FAINT = 2.0**-40
_ROUNDING = 1e-12


class Extent(NamedTuple):
    """Where a matrix has something to fit."""

    genes: Mask  # whether the gene has a value above zero
    samples: Doubles  # the sample's largest value, or zero


class _Negatives(NamedTuple):
    """The first negative cell of a slab, and how many there are. They sort by position."""

    row: int
    column: int
    value: float
    cells: int


@dataclass(frozen=True)
class Prepared:
    """V. Its ``values`` are these ``rows`` and ``columns`` of the data, times 2 to the ``exponent``."""

    values: Values
    rows: Indices
    columns: Indices
    exponent: int
    mean: float
    squares: float  # the sum of the squared values

    @classmethod
    def of(cls, values: Values, rows: Indices, columns: Indices, exponent: int = 0) -> "Prepared":
        """Make one from values that are ready to be fitted."""
        cells = values.ravel() if is_dense(values) else values.data

        def sums(part: slice) -> Doubles:
            slab = cells[part].astype(np.float64)
            return np.array([slab.sum(), np.square(slab, out=slab).sum()])

        total, squares = np.sum(list(ops.thread_map(sums, _slabs(len(cells), 1))), axis=0)
        return cls(values, rows, columns, exponent, total / (len(rows) * len(columns)), squares)

    @cached_property
    def share_of_means(self) -> float:
        """The share of ``squares`` that each gene's mean would explain. It is 1 if no gene varies."""
        values = self.values
        genes, samples = values.shape
        if is_dense(values):
            sums = ops.thread_map(lambda rows: values[rows].sum(1, np.float64), _slabs(genes, samples))
            totals = np.concatenate(list(sums))
        else:
            parts = map_slabs(values, lambda _, slab: np.bincount(slab.indices, slab.data, genes))
            totals = np.asarray(sum(parts))
        share = float(np.square(totals).sum() / samples / self.squares)
        return share if share < 1 - _ROUNDING else 1.0

    def beyond_means(self, squares: float) -> float | None:
        """Return the share of the variance about the genes' means that a fit with this error explains."""
        rest = 1 - self.share_of_means
        return 1 - squares / self.squares / rest if rest else None

    def unscaled(self, values: Any, power: int = 1) -> Any:
        """Return numbers that grow with this ``power`` of V in the data's scale, which may exceed float32."""
        if not self.exponent:
            return values
        with np.errstate(over="ignore"):
            return np.ldexp(np.asarray(values, np.float64), -power * self.exponent)


class LeftOut:
    """The genes and samples that take no part in a fit. Each kind gets a warning, and all go in a table."""

    def __init__(self, source: str, context: Context) -> None:
        self._source, self._context = source, context
        self._rows: list[tuple[str, str, str]] = []

    def add(self, axis: str, labels: Sequence[str], which: Mask, reason: str, outcome: str) -> None:
        """Note ``which`` of the ``labels`` are left out. ``outcome`` is a sentence for the warning."""
        if names := list(compress(labels, which)):
            self._rows += [(axis, name, reason) for name in names]
            self._context.warn(
                f"{self._source}: some {axis}s are {reason} {listing(names)}. {outcome} "
                "left_out.tsv lists them."
            )

    def tables(self, symbols: Symbols) -> dict[str, Table]:
        """Return the table ``left_out``, unless it would be empty."""
        if not self._rows:
            return {}
        axis, label, reason = np.array(self._rows, object).T
        return {"left_out": with_label_symbols({"axis": axis, "label": label, "reason": reason}, symbols)}


def with_label_symbols(table: Table, symbols: Symbols) -> Table:
    """Add ``label_symbol`` to a table of genes and samples. A sample has none, even if named like an id."""
    if not symbols:
        return table
    genes = np.where(table["axis"] == "gene", table["label"], "")
    return {**table, "label_symbol": np.array([symbols.known.get(gene, "") for gene in genes], object)}


def listing(names: Sequence[str], limit: int = 5) -> str:
    """Return a count and the first few names for a message, as in "(12): a, b and 10 more"."""
    return f"({len(names):,}): {ops.examples(names, limit)}"


def check_values(data: Matrix, clip: bool, context: Context, rows: Indices | None = None) -> Extent:
    """Return the extent of these ``rows``, or of all. Refuse all zeros, and negatives unless to ``clip``."""
    used = np.ones(len(data.genes), bool) if rows is None else np.isin(np.arange(len(data.genes)), rows)
    extent, negatives = _scan_dense(data, used) if data.sparse is None else _scan_sparse(data, used)
    if negatives:
        first = min(negatives)
        count = ops.plural(sum(each.cells for each in negatives), "value is", "values are")
        found = (
            f"{data.source}: {count} negative; the first is {first.value:g}, for gene "
            f"{data.genes[first.row]}, sample {data.samples[first.column]}."
        )
        if not clip:
            raise InputError(
                f"{found} NMF cannot fit negative values. Give the data as it was before centring, log "
                "ratios or batch correction, or set them to 0 with --clip-negative."
            )
        context.warn(f"{found} They are set to 0.")
    if not extent.genes.any():
        raise InputError(
            f"{data.source}: no value{'' if rows is None else ' of the genes in use'} is above zero, "
            "so there is nothing to fit. Check the file."
        )
    return extent


def prepare(data: Matrix, extent: Extent, rows: Indices, precision: str, context: Context) -> Prepared:
    """Copy these ``rows`` of the samples that have a value above zero, with negatives set to zero.

    The updates' floors are absolute, so values that are all tiny or huge are scaled by a power of two.
    """
    columns, largest = np.flatnonzero(extent.samples), float(extent.samples.max())
    exponent = 0 if _LEAST_PLAIN <= largest <= _MOST_PLAIN else 10 - math.frexp(largest)[1]
    with np.errstate(over="ignore"):
        faint = columns[np.ldexp(extent.samples[columns], exponent) < _FAINT]
    if len(faint):
        context.warn(
            f"{data.source}: some samples are so much fainter than the rest that their fit and cluster are "
            f"unreliable {listing([data.samples[column] for column in faint])}. Bring them to a common scale."
        )

    def converted(values: Array) -> Array:
        kept = np.maximum(values, 0, dtype=np.promote_types(values.dtype, precision))
        with np.errstate(over="ignore"):  # only rows that are not used can overflow
            return (np.ldexp(kept, exponent) if exponent else kept).astype(precision, copy=False)

    every_row = len(rows) == len(data.genes)
    sparse: Values = data.sparse
    if sparse is not None:
        parts = converted(sparse.data), sparse.indices.copy(), sparse.indptr.copy()
        values = type(sparse)(parts, shape=sparse.shape)
        values = values if every_row else values[rows]
        values = values if len(columns) == len(data.samples) else values[:, columns]
        values.eliminate_zeros()
        return Prepared.of(values, rows, columns, exponent)
    size = len(rows) * len(columns) * np.dtype(precision).itemsize
    context.require_memory(size, f"{data.source}: a copy in {precision}", "Keep fewer genes or samples.")
    values = np.empty((len(rows), len(columns)), precision)

    def copy(span: slice, block: Array, part: slice) -> None:
        first, end = np.searchsorted(columns, [span.start, span.stop])
        slab = block[part] if every_row else block[rows[part]]
        slab = slab if end - first == slab.shape[1] else slab[:, columns[first:end] - span.start]
        values[part, first:end] = converted(slab)

    for span, block in _blocks(data):
        ops.for_each(partial(copy, span, block), _slabs(len(rows), block.shape[1]))
    return Prepared.of(values, rows, columns, exponent)


def _scan_dense(data: Matrix, used: Mask) -> tuple[Extent, list[_Negatives]]:
    genes, samples, negatives = np.zeros(len(data.genes), bool), np.zeros(len(data.samples)), []

    def scan(span: slice, block: Array, rows: slice) -> Array:
        slab = block[rows] if used[rows].all() else block[rows] * used[rows, None]
        genes[rows] |= slab.max(axis=1) > 0
        if count := int(np.count_nonzero(negative := slab < 0)):
            row, column = divmod(int(negative.argmax()), slab.shape[1])
            negatives.append(_Negatives(rows.start + row, span.start + column, slab[row, column], count))
        return np.asarray(slab.max(axis=0))

    for span, block in _blocks(data):
        for largest in ops.thread_map(partial(scan, span, block), _slabs(*block.shape)):
            samples[span] = np.maximum(samples[span], largest)
    return Extent(genes, samples), negatives


def _scan_sparse(data: Matrix, used: Mask) -> tuple[Extent, list[_Negatives]]:
    genes, samples, negatives = np.zeros(len(data.genes), bool), np.zeros(len(data.samples)), []

    def scan(span: slice, slab: Values) -> Mask:
        rows, starts = slab.indices, slab.indptr
        cells = slab.data if used.all() else slab.data * used[rows]
        if cells.min(initial=0) < 0:
            negative = np.flatnonzero(cells < 0)
            first = negative[rows[negative].argmin()]
            column = span.start + int(np.searchsorted(starts, first, "right")) - 1
            negatives.append(_Negatives(rows[first], column, cells[first], len(negative)))
            cells = np.maximum(cells, 0)
        filled = np.flatnonzero(np.diff(starts))
        samples[span][filled] = np.maximum.reduceat(cells, starts[filled])
        return np.asarray(with_data(slab, cells) @ np.ones(slab.shape[1]) > 0)

    for above_zero in map_slabs(data.sparse, scan):
        genes |= above_zero
    return Extent(genes, samples), negatives


def _blocks(data: Matrix) -> Iterator[tuple[slice, Array]]:
    return data.blocks(max(1, BLOCK_CELLS // len(data.genes)), narrow=True)


def _slabs(rows: int, width: int) -> list[slice]:
    return ops.slices(rows, SLAB_CELLS // width)
