"""The expression matrix that every algorithm takes."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clnet.errors import InputError, examples


class Matrix:
    """Finite float64 ``values``, read-only, with distinct ``genes`` in rows and ``samples`` in columns.

    Labels are text; without any, rows and columns are named by position, from "0". ``source`` names the
    matrix in messages.
    """

    def __init__(
        self,
        values: ArrayLike,
        genes: Iterable[object] | None = None,
        samples: Iterable[object] | None = None,
        *,
        source: str = "the matrix",
    ) -> None:
        self.source = source
        self.values = _as_numbers(values, source).view()
        self.values.flags.writeable = False
        rows, columns = self.values.shape
        self.genes = tuple(map(str, range(rows) if genes is None else genes))
        self.samples = tuple(map(str, range(columns) if samples is None else samples))
        self._file_sha256: str | None = None
        self._check()

    def __repr__(self) -> str:
        return f"<Matrix of {len(self.genes):,} genes by {len(self.samples):,} samples, from {self.source}>"

    def _check(self) -> None:
        if self.values.shape != (len(self.genes), len(self.samples)):
            raise InputError(
                f"{self.source}: the shape is {self.values.shape}, but there are {len(self.genes):,} gene "
                f"names and {len(self.samples):,} sample names. Give one for each row and each column."
            )
        if len(set(self.genes)) < len(self.genes):
            repeated = [gene for gene, count in Counter(self.genes).items() if count > 1]
            raise InputError(
                f"{self.source}: these genes have more than one row: {examples(repeated)}. "
                "Merge their rows, or keep one for each."
            )
        if not (finite := np.isfinite(self.values)).all():
            row, column = np.unravel_index(finite.argmin(), finite.shape)
            raise InputError(
                f"{self.source}: gene {self.genes[row]}, sample {self.samples[column]} is "
                f"{self.values[row, column]} (missing or infinite cells: {finite.size - finite.sum():,}). "
                "Fill those cells, or drop their genes."
            )

    def _provenance(self) -> dict[str, Any]:
        """The checksum is that of the file as stored, or else of the labels and values."""
        if not (sha256 := self._file_sha256):
            digest = hashlib.sha256(json.dumps([self.genes, self.samples]).encode())
            digest.update(np.ascontiguousarray(self.values, "<f8").data)
            sha256 = digest.hexdigest()
        path = self.source if self._file_sha256 else None
        return {"path": path, "sha256": sha256, "genes": len(self.genes), "samples": len(self.samples)}


def matrix_from(data: Any) -> Matrix:
    """A matrix from an array or a DataFrame with genes in rows."""
    if isinstance(data, Matrix):
        return data
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.DataFrame):
        return Matrix(data, source="the array")
    if text := [str(name) for name, dtype in data.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(
            f"the DataFrame: these columns are not numbers: {examples(text)}. "
            "Make the gene names the index (set_index), and drop or convert other such columns."
        )
    return Matrix(data.to_numpy(float, na_value=np.nan), data.index, data.columns, source="the DataFrame")


def _as_numbers(values: ArrayLike, source: str) -> NDArray[np.float64]:
    remedy = "Give a path, a DataFrame or a dense two-dimensional array of numbers, with genes in rows."
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: {error} {remedy}") from error
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        found = f"{type(values).__name__} of shape {array.shape} and type {array.dtype}"
        raise InputError(f"{source}: this is a {found}. {remedy}")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, array).astype(np.float64)
    return array.astype(np.float64, copy=False)
