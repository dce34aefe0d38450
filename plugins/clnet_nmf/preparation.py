"""From a ``Matrix`` to the V that is fitted: no negatives, no empty rows or columns, and a workable scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, Table, ops
from clnet_nmf.backend import Array, Values, is_dense, with_data
from clnet_nmf.slabs import over_slabs
from clnet_nmf.wording import listing

_PLAIN_SCALES = 2.0**-20, 2.0**40
_FAINT = 2.0**-40
_ROUNDING = 1e-12
_BLOCK_CELLS, _SLAB_CELLS = 1 << 26, 1 << 18
_Cell = tuple[int, int, float]


@dataclass(frozen=True)
class Extent:
    """Whether each gene has a value above zero, and each sample's largest value, or zero."""

    genes: NDArray[np.bool_]
    samples: NDArray[np.float64]


@dataclass(frozen=True)
class Prepared:
    """``values`` are these ``rows`` and ``columns`` of the data, times 2 to the ``exponent``."""

    values: Values
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    exponent: int
    mean: float
    squares: float

    @cached_property
    def share_of_means(self) -> float:
        """The share of ``squares`` that each gene's mean would explain. It is 1 if no gene varies."""
        values, (genes, samples) = self.values, self.values.shape
        if is_dense(values):
            parts = ops.thread_map(lambda rows: values[rows].sum(1, np.float64), _slabs(genes, samples))
            totals = np.concatenate(list(parts))
        else:
            slabs = over_slabs(values, lambda _, slab: np.bincount(slab.indices, slab.data, genes))
            totals = np.asarray(sum(slabs))
        share = float(np.square(totals).sum() / samples / self.squares)
        return share if share < 1 - _ROUNDING else 1.0

    def beyond_means(self, squares: float) -> float | None:
        """Return the share of the variance about the genes' means that a fit with this error explains."""
        rest = 1 - self.share_of_means
        return 1 - squares / self.squares / rest if rest else None

    def unscaled(self, values: Any, power: int = 1) -> Any:
        """In the data's own scale, which may be beyond float32."""
        if not self.exponent:
            return values
        with np.errstate(over="ignore"):
            return np.ldexp(np.asarray(values, np.float64), -power * self.exponent)


class LeftOut:
    """The genes and samples that take no part in a fit. Each kind gets a warning, and all go in a table."""

    def __init__(self, source: str, context: Context) -> None:
        self._source, self._context = source, context
        self._rows: list[tuple[str, str, str]] = []

    def add(
        self, axis: str, labels: tuple[str, ...], places: NDArray[Any], reason: str, outcome: str
    ) -> None:
        if names := [labels[place] for place in places]:
            self._rows += [(axis, name, reason) for name in names]
            self._context.warn(
                f"{self._source}: some {axis}s are {reason} {listing(names)}. {outcome} "
                "left_out.tsv lists them."
            )

    def tables(self) -> dict[str, Table]:
        if not self._rows:
            return {}
        return {
            "left_out": dict(zip(("axis", "label", "reason"), np.array(self._rows, object).T, strict=True))
        }


def measure(data: Matrix, clip: bool, context: Context, rows: NDArray[np.intp] | None = None) -> Extent:
    """Over these ``rows``, or all. Refuses nothing but zeros, and negatives that are not to be clipped."""
    used = np.ones(len(data.genes), bool) if rows is None else _marked(rows, len(data.genes))
    extent, count, firsts = (_measure_dense if data.sparse is None else _measure_sparse)(data, used)
    if count:
        row, column, value = min(firsts)
        found = (
            f"{data.source}: {count:,} {'value is' if count == 1 else 'values are'} negative; the first is "
            f"{value:g}, for gene {data.genes[row]}, sample {data.samples[column]}."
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


def _measure_dense(data: Matrix, used: NDArray[np.bool_]) -> tuple[Extent, int, list[_Cell]]:
    """Also how many cells are negative, and candidates for the first."""
    genes, samples, firsts = np.zeros(len(data.genes), bool), np.zeros(len(data.samples)), []

    def work(span: slice, block: NDArray[np.float64], rows: slice) -> tuple[NDArray[np.float64], int]:
        slab = block[rows] if used[rows].all() else block[rows] * used[rows, None]
        genes[rows] |= slab.max(axis=1) > 0
        if count := int(np.count_nonzero(negative := slab < 0)):
            row, column = divmod(int(negative.argmax()), slab.shape[1])
            firsts.append((rows.start + row, span.start + column, slab[row, column]))
        return slab.max(axis=0), count

    negatives = 0
    for span, block in _blocks(data):
        for largest, count in ops.thread_map(partial(work, span, block), _slabs(*block.shape)):
            samples[span], negatives = np.maximum(samples[span], largest), negatives + count
    return Extent(genes, samples), negatives, firsts


def _measure_sparse(data: Matrix, used: NDArray[np.bool_]) -> tuple[Extent, int, list[_Cell]]:
    samples, firsts = np.zeros(len(data.samples)), []

    def work(span: slice, slab: Values) -> tuple[NDArray[np.bool_], int]:
        rows, starts, count = slab.indices, slab.indptr, 0
        cells = slab.data if used.all() else slab.data * used[rows]
        if cells.min(initial=0) < 0:
            negative = np.flatnonzero(cells < 0)
            count, entry = len(negative), negative[rows[negative].argmin()]
            firsts.append(
                (rows[entry], span.start + int(np.searchsorted(starts, entry, "right")) - 1, cells[entry])
            )
            cells = np.maximum(cells, 0)
        filled = np.flatnonzero(np.diff(starts))
        samples[span][filled] = np.maximum.reduceat(cells, starts[filled])
        return with_data(slab, cells) @ np.ones(slab.shape[1]) > 0, count

    genes, negatives = np.zeros(len(data.genes), bool), 0
    for above_zero, count in over_slabs(data.sparse, work):
        genes, negatives = genes | above_zero, negatives + count
    return Extent(genes, samples), negatives, firsts


def _blocks(data: Matrix) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    return data.blocks(max(1, _BLOCK_CELLS // len(data.genes)))


def _slabs(rows: int, width: int) -> list[slice]:
    return ops.slices(rows, _SLAB_CELLS // max(width, 1))


def prepare(
    data: Matrix,
    extent: Extent,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    precision: str,
    context: Context,
) -> Prepared:
    """The floors are absolute, so values that are all tiny or huge are scaled by a power of two."""
    largest = float(extent.samples.max())
    exponent = 0 if _PLAIN_SCALES[0] <= largest <= _PLAIN_SCALES[1] else 10 - math.frexp(largest)[1]
    with np.errstate(over="ignore"):
        faint = columns[np.ldexp(extent.samples[columns], exponent) < _FAINT]
    if len(faint):
        context.warn(
            f"{data.source}: some samples are so much fainter than the rest that their fit and cluster are "
            f"unreliable {listing([data.samples[column] for column in faint])}. Bring them to a common scale."
        )

    def converted(values: NDArray[np.float64]) -> Array:
        kept = np.maximum(values, 0)
        with np.errstate(over="ignore"):  # only rows that are not used can overflow
            return (np.ldexp(kept, exponent) if exponent else kept).astype(precision, copy=False)

    every_row = len(rows) == len(data.genes)
    sparse: Values = data.sparse
    if sparse is not None:
        values = type(sparse)(
            (converted(sparse.data), sparse.indices.copy(), sparse.indptr.copy()), shape=sparse.shape
        )
        values = values if every_row else values[rows]
        values = values if len(columns) == len(data.samples) else values[:, columns]
        values.eliminate_zeros()
        return from_values(values, rows, columns, exponent)
    size = len(rows) * len(columns) * np.dtype(precision).itemsize
    context.require_memory(size, f"{data.source}: a copy in {precision}", "Keep fewer genes or samples.")
    values = np.empty((len(rows), len(columns)), precision)

    def copy(span: slice, block: NDArray[np.float64], part: slice) -> None:
        first, end = np.searchsorted(columns, [span.start, span.stop])
        slab = block[part] if every_row else block[rows[part]]
        values[part, first:end] = converted(
            slab if end - first == slab.shape[1] else slab[:, columns[first:end] - span.start]
        )

    for span, block in _blocks(data):
        list(ops.thread_map(partial(copy, span, block), _slabs(len(rows), block.shape[1])))
    return from_values(values, rows, columns, exponent)


def from_values(
    values: Values, rows: NDArray[np.intp], columns: NDArray[np.intp], exponent: int = 0
) -> Prepared:
    cells = values.ravel() if is_dense(values) else values.data

    def sums(part: slice) -> NDArray[np.float64]:
        slab = cells[part].astype(np.float64)
        return np.array([slab.sum(), np.square(slab, out=slab).sum()])

    total, squares = np.sum(list(ops.thread_map(sums, _slabs(len(cells), 1))), axis=0)
    return Prepared(values, rows, columns, exponent, total / (len(rows) * len(columns)), squares)


def spread(values: NDArray[Any], places: NDArray[np.intp], count: int) -> NDArray[Any]:
    """The rows put back in their places, with zeros for those that were left out."""
    whole = np.zeros((count, *values.shape[1:]), values.dtype)
    whole[places] = values
    return whole


def spread_masked(values: NDArray[Any], places: NDArray[np.intp], count: int) -> NDArray[Any]:
    """The same, with no value for those that were left out."""
    if len(places) == count:
        return values
    return np.ma.array(spread(values, places, count), mask=~_marked(places, count))


def _marked(places: NDArray[np.intp], count: int) -> NDArray[np.bool_]:
    return spread(np.ones(len(places), bool), places, count)
