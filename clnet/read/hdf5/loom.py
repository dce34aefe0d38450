"""Loom, as loompy, velocyto and pySCENIC write it: genes by cells, with attributes for each."""

from clnet.read.draft import Axis, Draft
from clnet.read.hdf5.file import File
from clnet.read.layers import choose_layer
from clnet.read.options import ReadOptions


def read(file: File, options: ReadOptions) -> Draft:
    layers = {"matrix": file.need("matrix"), **file.members("layers")}
    layer = choose_layer(layers, options.layer, "matrix", file.log)
    values = file.dense(layers[layer], samples_first=False)
    rows = _axis(file, "row_attrs", ("Gene", "var_names", "gene_names", "Accession"), values.shape[0])
    columns = _axis(file, "col_attrs", ("CellID", "obs_names", "cell_names"), values.shape[1])
    others = [name for name in layers if name != layer]
    return Draft("loom", values, rows, columns, {"layer": layer}, settled={"layer"}, layers=others)


def _axis(file: File, group: str, usual: tuple[str, ...], count: int) -> Axis:
    members = {title: node for title, node in file.members(group).items() if node.shape == (count,)}
    if not members:
        file.log.warn("numbered rows", f"{group} holds no names, so positions from 0 stand for them.")
        return Axis.by_position(count)
    named = [title for title in usual if title in members]
    named += [title for title, node in members.items() if node.dtype.kind in "OS"]
    return file.axis(members[(named or list(members))[0]], count, members)
