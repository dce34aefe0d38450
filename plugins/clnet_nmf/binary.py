"""W and H in NMF-mGPU's two binary forms, for ``-e``."""

import re
import struct
from collections.abc import Iterator
from functools import partial

import numpy as np

from clnet import Context, Grid, InputError, Matrix
from clnet_nmf.wording import listing

_SIGNATURE = b"\xa1\x0e\xb1\xed"


def check_labels(data: Matrix) -> None:
    if unfit := [repr(label) for label in (*data.genes, *data.samples) if re.search("[\0-\x1f]", label)]:
        raise InputError(
            f"{data.source}: the binary forms cannot hold labels with tabs or line breaks {listing(unfit)}. "
            "Rename those, or leave out -e."
        )


def add_binary(name: str, grid: Grid, native: bool, context: Context) -> None:
    """The native form keeps the precision of the values, and has H transposed."""
    if native and grid.corner == "factor":
        grid = Grid(grid.values.T, grid.columns, grid.rows, "sample")
    context.add_file(f"{name}.native.dat" if native else f"{name}.dat", partial(pieces, grid, native))


def pieces(grid: Grid, native: bool) -> Iterator[bytes | str]:
    yield (
        struct.pack("=II", *grid.values.shape)
        if native
        else _SIGNATURE + struct.pack("<II", *grid.values.shape)
    )
    yield np.asarray(grid.values, None if native else "<f8").tobytes()
    yield "".join("\t".join(labels) + "\n" for labels in (grid.rows, grid.columns, [grid.corner]))
