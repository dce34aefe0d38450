"""The three ways in which a matrix holds its values: dense, sparse, or left in a file."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet.errors import InputError
from clnet.io import limits

BLOCK_CELLS = 1 << 22

Stored: TypeAlias = Any
"""A float64 array, a SciPy sparse array, or ``OnDisk``."""


@dataclass(frozen=True)
class OnDisk:
    """Values that are read when they are asked for. ``read`` takes a slice of the columns."""

    source: str
    shape: tuple[int, int]
    read: Callable[[slice], NDArray[np.float64]]


def is_sparse(values: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return bool(sparse and sparse.issparse(values))


def as_stored(values: Any, source: str) -> Stored:
    """Float64 values. Sparse ones are compressed by column, in order and without repeats."""
    if isinstance(values, OnDisk):
        return values
    remedy = "Give a path, a DataFrame, an AnnData or a two-dimensional array of numbers, with genes in rows."
    try:
        array: Any = values if is_sparse(values) else np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: {error} {remedy}") from error
    if array.ndim != 2 or array.dtype.kind not in "biuf" or 0 in array.shape:
        found = f"{type(values).__name__} of shape {array.shape} and type {array.dtype}"
        raise InputError(f"{source}: this is a {found}. {remedy}")
    limits.check_shape(source, *array.shape)
    if is_sparse(array):
        from scipy.sparse import csc_array

        array = csc_array(array.astype(np.float64, copy=False))
        if not array.has_canonical_format:
            array = array.copy()
            array.sum_duplicates()
        return array
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, array).astype(np.float64)
    return as_float64(array)


def as_float64(array: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore", over="ignore"):  # such cells are found and named later
        return array.astype(np.float64, copy=False)


def column_slices(shape: tuple[int, ...], size: int | None = None) -> list[slice]:
    size = size or max(1, BLOCK_CELLS // shape[0])
    return [slice(start, min(start + size, shape[1])) for start in range(0, shape[1], size)]


def in_memory(values: Stored) -> Any:
    if not isinstance(values, OnDisk):
        return values
    limits.check_memory(values.source, 8 * values.shape[0] * values.shape[1])
    whole = np.empty(values.shape)
    for columns in column_slices(values.shape):
        whole[:, columns] = values.read(columns)
    return whole


def dense(values: Stored, source: str) -> NDArray[np.float64]:
    if not is_sparse(values):
        return np.asarray(in_memory(values))
    limits.check_memory(source, 8 * values.shape[0] * values.shape[1])
    return np.asarray(values.toarray(order="C"))


def non_finite_cells(values: Stored) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Their rows and columns, row by row."""
    if not is_sparse(values):
        rows, columns = np.divmod(np.flatnonzero(~np.isfinite(values)), values.shape[1])
        return rows, columns
    with np.errstate(all="ignore"):
        if np.isfinite(values.data.sum()):  # much quicker than a look at each
            return np.empty(0, np.intp), np.empty(0, np.intp)
    compressed = values.tocsc()
    entries = np.flatnonzero(~np.isfinite(compressed.data))
    rows, columns = compressed.indices[entries], np.searchsorted(compressed.indptr, entries, "right") - 1
    order = np.lexsort((columns, rows))
    return rows[order].astype(np.intp), columns[order]
