"""Exact products of many rows with a few fixed ones, on a GPU or by BLAS.

Rows of int16 are ``whole_vectors``, and give int32. Rows of int32 are ``centred_ranks``, and give int64.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clnet import ops

if TYPE_CHECKING:
    from clnet import Buffer, Engine

Rows = NDArray[np.signedinteger[Any]]

_TILE_ROWS, _TILE_COLUMNS, _ROW_STEP = 64, 32, 8  # as products.cl has them
_MOST_FIXED = 1 << 15  # rows in a tile, so that a tile of products has room for many rows too
_BLOCK_CELLS = 1 << 24


class Largest(NamedTuple):
    """The largest magnitudes of each row's products in falling order, and the fixed rows that give them."""

    magnitudes: NDArray[np.int32]
    places: NDArray[np.int32]


class Products(Protocol):
    """Multiplies by the fixed rows that it was made with."""

    def of(self, rows: Rows) -> Rows:
        """Return the products, with a column for each fixed row."""

    def largest(self, rows: NDArray[np.int16], count: int) -> Largest:
        """Return each row's ``count`` largest products. Of equal ones, the first are taken."""


def products_with(fixed: Rows, engine: "Engine | None") -> Products:
    """Return what multiplies by these rows quickest. On a CPU, that is BLAS."""
    return OpenCLProducts(engine, fixed) if engine and engine.device.kind != "cpu" else NumpyProducts(fixed)


class OpenCLProducts:
    """The twin of ``NumpyProducts``, which runs ``products.cl``."""

    def __init__(self, engine: "Engine", fixed: Rows) -> None:
        self._engine, self._count = engine, len(fixed)
        self._kernels = engine.build("clnet_kernels", "products.cl", IS_WIDE=fixed.itemsize == 4)
        self._sum_type = np.dtype(f"i{2 * fixed.itemsize}")
        self._row_bytes = fixed.itemsize * (fixed.shape[1] + _ROW_STEP)
        self._tile_length = min(engine.tile_length(self._row_bytes), len(fixed), _MOST_FIXED)
        self._tiles = [
            (tile, self._upload(fixed[tile])) for tile in ops.slices(len(fixed), self._tile_length)
        ]

    def of(self, rows: Rows) -> Rows:
        found = np.empty((len(rows), self._count), self._sum_type)
        for block, tile, products in self._multiply(rows):
            found[block, tile] = products.read()
        return found

    def largest(self, rows: NDArray[np.int16], count: int) -> Largest:
        magnitudes, places = np.full((2, len(rows), len(self._tiles), count), -1, np.int32)
        for block, tile, products in self._multiply(rows):
            height, width = products.shape
            in_tile = [self._engine.empty((height, count), np.int32) for _ in range(2)]
            self._kernels["largest_products"](height, products, width, count, *in_tile)
            magnitudes[block, tile.start // self._tile_length] = in_tile[0].read()
            places[block, tile.start // self._tile_length] = in_tile[1].read() + tile.start
        best = np.argsort(-magnitudes.reshape(len(rows), -1), axis=1, kind="stable")[:, :count]
        return Largest(
            *(np.take_along_axis(each.reshape(len(rows), -1), best, 1) for each in (magnitudes, places))
        )

    def _multiply(self, rows: Rows) -> Iterator[tuple[slice, slice, "Buffer"]]:
        """Yield a block of the rows, a tile of the fixed ones, and their products on the device."""
        at_once = self._engine.tile_length(self._row_bytes, self._sum_type.itemsize * self._tile_length)
        for block in ops.slices(len(rows), at_once):
            left = self._upload(rows[block])
            for tile, right in self._tiles:
                (height, length), width = left.shape, right.shape[0]
                products = self._engine.empty((height, width), self._sum_type)
                tasks = math.ceil(height / _TILE_ROWS) * math.ceil(width / _TILE_COLUMNS)
                self._kernels["products"](tasks, left, height, right, width, length, products)
                yield block, tile, products

    def _upload(self, rows: Rows) -> "Buffer":
        lacking = -rows.shape[1] % _ROW_STEP
        return self._engine.upload(np.pad(rows, ((0, 0), (0, lacking))) if lacking else rows)


class NumpyProducts:
    """The twin of ``OpenCLProducts``. It multiplies floats that are wide enough to hold every sum exactly."""

    def __init__(self, fixed: Rows) -> None:
        self._fixed = fixed.astype(f"f{2 * fixed.itemsize}")

    def of(self, rows: Rows) -> Rows:
        found = np.empty((len(rows), len(self._fixed)), f"i{self._fixed.itemsize}")
        for block, products in self._multiply(rows):
            found[block] = products
        return found

    def largest(self, rows: NDArray[np.int16], count: int) -> Largest:
        found = Largest(*np.empty((2, len(rows), count), np.int32))

        def choose(products: NDArray[np.float32], first: int) -> None:
            own = np.arange(len(products))
            np.abs(products, out=products)
            for place in range(count):
                found.places[first + own, place] = best = products.argmax(axis=1)
                found.magnitudes[first + own, place] = products[own, best]
                products[own, best] = -1

        for block, products in self._multiply(rows):
            parts = [(products[part], block.start + part.start) for part in ops.row_blocks(*products.shape)]
            ops.for_each(lambda part: choose(*part), parts)
        return found

    def _multiply(self, rows: Rows) -> Iterator[tuple[slice, NDArray[Any]]]:
        for block in ops.slices(len(rows), _BLOCK_CELLS // max(self._fixed.shape)):
            yield block, rows[block].astype(self._fixed.dtype) @ self._fixed.T
