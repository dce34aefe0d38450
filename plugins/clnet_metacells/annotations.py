"""The metacells' annotations, which sum up those of their cells.

Text is a label, and so are numbers that name classes: up to 100 distinct ones, or whole ones that most
metacells have a majority of. A column in which no metacell has a majority, as of barcodes, is left out.

Depths are summed. Cells of up to 5,000 genes that have no such annotation come with ``total_counts`` from
``find_counts``, or if they were log-normalised with ``size_factor``. A small panel of counts gets neither.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Matrix, ops
from clnet_metacells.backend import Indices, starts_of
from clnet_metacells.groups import numbered

MIXED = "mixed"
CELLS, DEPTH = "cells", "depth"
_NAME = "metacell"
_MOST_LABELS = 100  # distinct numbers. Of more, only whole ones that follow the metacells are labels.


class Summary(NamedTuple):
    """The metacells' annotations, and the purity of those that are labels."""

    columns: dict[str, NDArray[Any]]
    purities: dict[str, float]  # the share of the cells that have their metacell's commonest label
    names: dict[str, str]  # what each of the cells' annotations is called among the columns


def annotate(data: Matrix, depths: NDArray[np.int64], metacell_of: Indices) -> Summary:
    """Sum the cells' depths, average their other measurements, and take the label that most of them have.

    A value that all of a metacell's cells share stays as it is. A cell whose metacell is -1 is left out.
    """
    cells = np.flatnonzero(metacell_of >= 0)
    cells = cells[np.argsort(metacell_of[cells], kind="stable")]
    sizes = np.bincount(metacell_of[cells])
    columns: dict[str, NDArray[Any]] = {}
    purities = {}
    of_depth = ops.depth_columns(data)
    for name, values in data.sample_annotations.items():
        column, purity = _summed_up(values[cells], sizes, name in of_depth)
        if column is not None:
            columns[name] = column
        if purity is not None:
            purities[name] = purity
    own = {CELLS: sizes, DEPTH: np.add.reduceat(depths[cells], starts_of(sizes))}
    names = {name: _free_name(name, columns) for name in columns}
    return Summary(own | {names[name]: values for name, values in columns.items()}, purities, names)


def _summed_up(
    values: NDArray[Any], sizes: Indices, is_depth: bool
) -> tuple[NDArray[Any] | None, float | None]:
    """Return one annotation of the metacells, and its purity if it is a label. The values lie by metacell."""
    starts = starts_of(sizes)
    numbers: NDArray[np.float64] | None
    if values.dtype.kind in "iuf":
        distinct, codes = np.unique(values, return_inverse=True)
        numbers = distinct.astype(np.float64)
    else:
        texts, codes = numbered(_texts(values))
        distinct, numbers = np.array(texts, object), _as_numbers(texts)
    if numbers is not None and is_depth:
        return np.add.reduceat(numbers[codes], starts), None
    commonest, counts = _commonest(codes, sizes)
    if (counts == sizes).all():
        return values[starts], None
    has_majority = 2 * counts > sizes
    if numbers is not None and not _are_labels(numbers, len(values), has_majority):
        return _means(numbers[codes], starts), None
    if not has_majority[sizes > 1].any():  # as for barcodes
        return None, None
    labels = np.array(_texts(distinct[commonest]), object)
    return np.where(has_majority, labels, MIXED), float(counts.sum() / sizes.sum())


def _texts(values: NDArray[Any]) -> Sequence[str]:
    return ops.annotation_texts({"": values})[""]


def _as_numbers(texts: list[str]) -> NDArray[np.float64] | None:
    """Read texts as numbers, of which a missing one is NaN. Return None if any other is no number."""
    try:
        return np.array([np.nan if text in ("", "NA") else float(text) for text in texts])
    except ValueError:
        return None


def _are_labels(numbers: NDArray[np.float64], cells: int, has_majority: NDArray[np.bool_]) -> bool:
    """Tell whether distinct numbers name classes, as those of clusters, donors and doses do."""
    are_few = len(numbers) <= min(_MOST_LABELS, cells / 4)
    return bool(are_few or (has_majority.mean() > 0.5 and not (numbers > np.floor(numbers)).any()))


def _means(numbers: NDArray[np.float64], starts: Indices) -> NDArray[np.float64]:
    is_known = np.isfinite(numbers)
    counts = np.add.reduceat(is_known, starts, dtype=np.intp)
    sums = np.add.reduceat(np.where(is_known, numbers, 0), starts)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _commonest(codes: Indices, sizes: Indices) -> tuple[Indices, Indices]:
    """Return the commonest code in each run of these ``sizes``, and how often it occurs there."""
    kinds = codes.max() + 1
    pairs, counts = np.unique(np.arange(len(sizes)).repeat(sizes) * kinds + codes, return_counts=True)
    order = np.lexsort((-counts, pairs // kinds))
    best = order[np.searchsorted(pairs // kinds, np.arange(len(sizes)))]
    return pairs[best] % kinds, counts[best]


def _free_name(name: str, columns: dict[str, NDArray[Any]]) -> str:
    """Return the name of a cells' annotation, with ``cell_`` before it if the metacells have their own."""
    if name not in (_NAME, CELLS, DEPTH):
        return name
    while name in (_NAME, CELLS, DEPTH) or name in columns:
        name = f"cell_{name}"
    return name
