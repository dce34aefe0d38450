"""Data that is already in Python: arrays, sparse matrices, DataFrames, AnnData and ``Matrix``."""

import sys
from typing import Any

from clnet.matrix import Matrix
from clnet.read.draft import Axis, Draft, labels
from clnet.read.formats.frames import annotation, from_frame
from clnet.read.layers import choose_layer
from clnet.read.log import Log
from clnet.read.options import ReadOptions
from clnet.storage import as_stored, is_sparse


def describe(data: Any) -> str:
    """What to call the data in messages."""
    if isinstance(data, Matrix):
        return data.source
    kind = next((name for module, name in _CLASSES if _is(data, module, name)), None)
    return f"the {kind or ('sparse matrix' if is_sparse(data) else 'array')}"


def read(data: Any, options: ReadOptions, log: Log) -> Draft:
    if isinstance(data, Matrix):
        rows = Axis(list(data.genes), annotations=dict(data.gene_annotations))
        columns = Axis(list(data.samples), annotations=dict(data.sample_annotations))
        return Draft(data._origin.format, data._stored, rows, columns, dict(data._origin.details))
    if _is(data, "pandas", "DataFrame"):
        return from_frame(data, options, log)
    if hasattr(data, "to_pandas"):  # Arrow, Polars, xarray
        return read(data.to_pandas(), options, log)
    if _is(data, "anndata", "AnnData"):
        return _from_anndata(data, options, log)
    values = as_stored(data, log.source)
    rows, columns = map(Axis.by_position, values.shape)
    return Draft("sparse matrix" if is_sparse(values) else "array", values, rows, columns)


_CLASSES = ("pandas", "DataFrame"), ("anndata", "AnnData")


def _is(data: Any, module: str, name: str) -> bool:
    """Without importing a library that the caller does not use."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def _from_anndata(data: Any, options: ReadOptions, log: Log) -> Draft:
    named = {name: data for name in data.layers if name is not None}
    absent = "X" not in data.file if data.isbacked else data.X is None
    holders = {"X": None if absent else data, "raw": data.raw, **named}
    holders = {name: each for name, each in holders.items() if each is not None}
    layer = choose_layer(holders, options.layer, "X", log)
    values = data.layers[layer] if layer in named else holders[layer].X
    values = values.to_memory() if hasattr(values, "to_memory") else values  # a backed sparse array
    values = as_stored(values.T if hasattr(values, "T") else values[()].T, log.source)
    rows, columns, others = _axis(holders[layer].var), _axis(data.obs), [n for n in holders if n != layer]
    return Draft("AnnData", values, rows, columns, {"layer": layer}, settled={"layer"}, layers=others)


def _axis(frame: Any) -> Axis:
    axis = Axis(labels(frame.index), str(frame.index.name or ""))
    for title, column in frame.items():
        axis.annotate(str(title), annotation(column))
    return axis
