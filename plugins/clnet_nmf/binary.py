"""W and H in NMF-mGPU's two binary forms, for ``-e``."""

import re
import struct
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from clnet import Context, Grid, InputError, Matrix
from clnet_nmf.backend import Array
from clnet_nmf.given import unnamed
from clnet_nmf.wording import listing

_SIGNATURE = b"\xa1\x0e\xb1\xed"


def check_labels(data: Matrix) -> None:
    if unfit := [repr(label) for label in (*data.genes, *data.samples) if re.search("[\0-\x1f]", label)]:
        raise InputError(
            f"{data.source}: the binary forms cannot hold labels with tabs or line breaks {listing(unfit)}. "
            "Rename those, or leave out -e."
        )


def add_binary(name: str, grid: Grid, data: Matrix, native: bool, context: Context) -> None:
    """W or H inherits the data's labels and name, as far as it has any. Factors are named if it has."""
    of_genes = grid.corner == "gene"
    labels = tuple(grid.rows) if of_genes else data.samples
    own: Sequence[str] = () if unnamed(labels) else labels
    tagged = data.title or not (unnamed(data.genes) and unnamed(data.samples))
    factors = (grid.columns if of_genes else grid.rows) if tagged else ()
    if of_genes or native:  # the native form has H transposed
        values, rows, columns = grid.values if of_genes else grid.values.T, own, factors
    else:
        values, rows, columns = grid.values, factors, own
    file = f"{name}.native.dat" if native else f"{name}.dat"
    context.add_file(file, partial(_pieces, values, rows, columns, " ".join(data.title.split()), native))


def _pieces(
    values: Array, rows: Sequence[str], columns: Sequence[str], title: str, native: bool
) -> Iterator[bytes | str]:
    """The native form keeps the precision of the values."""
    yield struct.pack("=II", *values.shape) if native else _SIGNATURE + struct.pack("<II", *values.shape)
    yield np.asarray(values, None if native else "<f8").tobytes()
    labels = "\t".join(rows) + "\n" + "\t".join(columns)
    yield f"{labels}\n{title}\n" if title else labels.rstrip("\n")
