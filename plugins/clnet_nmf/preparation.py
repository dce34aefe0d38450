"""From a ``Matrix`` to the V that is fitted: no negatives, no empty rows or columns, and a workable scale."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, Table
from clnet_nmf.backend import Array, Values
from clnet_nmf.wording import listing

_PLAIN_SCALES = 2.0**-20, 2.0**40
_FAINT = 2.0**-40


@dataclass(frozen=True)
class Extent:
    """The largest value of each gene and of each sample, with negatives as zero."""

    genes: NDArray[np.float64]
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
    used = None if rows is None else spread(np.ones(len(rows)), rows, len(data.genes))
    genes, samples = np.zeros(len(data.genes)), np.zeros(len(data.samples))
    count, firsts = 0, []
    if (sparse := data.sparse) is not None:
        cells = sparse.data if used is None else sparse.data * used[sparse.indices]
        np.maximum.at(genes, sparse.indices, cells)
        filled = np.flatnonzero(np.diff(sparse.indptr))
        samples[filled] = np.maximum(np.maximum.reduceat(cells, sparse.indptr[filled]), 0)
        if count := len(entries := np.flatnonzero(cells < 0)):
            entry = entries[sparse.indices[entries].argmin()]
            firsts.append(
                (
                    sparse.indices[entry],
                    np.searchsorted(sparse.indptr, entry, "right") - 1,
                    sparse.data[entry],
                )
            )
    else:
        for span, block in data.blocks():
            block = block if used is None else block * used[:, None]
            np.maximum(genes, block.max(axis=1), out=genes)
            samples[span] = block.max(axis=0, initial=0)
            if block.min() < 0:
                negative = block < 0
                count += int(np.count_nonzero(negative))
                row, column = divmod(int(negative.argmax()), block.shape[1])
                firsts.append((row, span.start + column, block[row, column]))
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
    if not genes.any():
        raise InputError(
            f"{data.source}: no value{'' if rows is None else ' of the genes in use'} is above zero, "
            "so there is nothing to fit. Check the file."
        )
    return Extent(genes, samples)


def prepare(
    data: Matrix,
    extent: Extent,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    precision: str,
    context: Context,
) -> Prepared:
    """The floors are absolute, so values that are all tiny or huge are scaled by a power of two."""
    largest = float(extent.genes[rows].max())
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
        return (np.ldexp(kept, exponent) if exponent else kept).astype(precision, copy=False)

    every_row = len(rows) == len(data.genes)
    values: Values
    if (sparse := data.sparse) is not None:
        values = sparse.tocsr() if every_row else sparse.tocsr()[rows]
        values = values if len(columns) == len(data.samples) else values[:, columns]
        values.data = converted(values.data)
        values.eliminate_zeros()
        return from_values(values, rows, columns, exponent)
    size = len(rows) * len(columns) * np.dtype(precision).itemsize
    context.require_memory(size, f"{data.source}: a copy in {precision}", "Keep fewer genes or samples.")
    values = np.empty((len(rows), len(columns)), precision)
    for span, block in data.blocks():
        first, end = np.searchsorted(columns, [span.start, span.stop])
        block = block if every_row else block[rows]
        whole = end - first == block.shape[1]
        values[:, first:end] = converted(block if whole else block[:, columns[first:end] - span.start])
    return from_values(values, rows, columns, exponent)


def from_values(
    values: Values, rows: NDArray[np.intp], columns: NDArray[np.intp], exponent: int = 0
) -> Prepared:
    cells = values.ravel() if isinstance(values, np.ndarray) else values.data
    mean = cells.sum(dtype=np.float64) / (len(rows) * len(columns))
    return Prepared(values, rows, columns, exponent, mean, np.einsum("i,i", cells, cells, dtype=np.float64))


def spread(values: NDArray[Any], places: NDArray[np.intp], count: int) -> NDArray[Any]:
    """The rows put back in their places, with zeros for those that were left out."""
    whole = np.zeros((count, *values.shape[1:]), values.dtype)
    whole[places] = values
    return whole


def spread_masked(values: NDArray[Any], places: NDArray[np.intp], count: int) -> NDArray[Any]:
    """The same, with no value for those that were left out."""
    if len(places) == count:
        return values
    return np.ma.array(spread(values, places, count), mask=~spread(np.ones(len(places), bool), places, count))
