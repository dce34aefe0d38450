"""The network as other programs read it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Table

Export = Literal["aracne-ap", "aracne3", "viper", "pyviper", "decoupler", "sif", "graphml"]

_PYVIPER_TARGETS = 50
_EDGES_AT_ONCE = 1 << 14
# SIF and viper's reader know no quoting, and XML has no way to write these characters.
_UNFIT = {
    "sif": "[\t\r\n]",
    "viper": "[\t\r\n]",
    "graphml": "[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]",
}
_XML = str.maketrans({character: f"&#{ord(character)};" for character in '&<>"\t\n\r'})


def check_names(formats: Iterable[Export], names: Sequence[str], source: str) -> None:
    """Refuse, before the work starts, a gene's name that a format cannot hold."""
    for kind in filter(_UNFIT.__contains__, formats):
        if unfit := next(filter(re.compile(_UNFIT[kind]).search, names), None):
            raise InputError(
                f"{source}: --export {kind} cannot hold the gene name {unfit[:60]!r}, for its tab, line "
                "break or control character. Rename that gene, or leave this format out."
            )


def export_tables(
    formats: Sequence[Export],
    network: Table,
    regulon: Table,
    resamples: int,
    by_support: bool,
    context: Context,
) -> dict[str, Table]:
    """The formats that are tables with a header. The others are added to the context as files.

    Like every table, those guard a name that a spreadsheet would run. The others keep each name as it is.
    A format with one p-value gets that of the test which chose the edges: ``by_support``, or else by MI.
    """
    if not formats:
        return {}
    names = {end: network[end].values[network[end].codes] for end in ("regulator", "target")}
    network, regulon = {**network, **names}, {**regulon, **names}
    pairs, tables = (network["regulator"], network["target"]), dict[str, Table]()
    pvalue = network["support_pvalue" if by_support else "pvalue"]
    for kind in dict.fromkeys(formats):
        if kind == "aracne-ap":
            columns = *pairs, network["mi"], pvalue
            tables["network_aracne-ap"] = dict(
                zip(("Regulator", "Target", "MI", "pvalue"), columns, strict=True)
            )
        elif kind == "aracne3":
            tables["network_aracne3"] = _aracne3(network, resamples, pvalue)
        elif kind == "pyviper":
            tables["regulon_pyviper"] = pyviper(network)
        elif kind == "decoupler":
            weight = regulon["mor"] * regulon["likelihood"]
            tables["regulon_decoupler"] = {"source": pairs[0], "target": pairs[1], "weight": weight}
        elif kind == "viper":
            context.add_file("network_viper.tsv", partial(_lines, "%s\t%s\t%.6g\n", *pairs, network["mi"]))
        elif kind == "sif":
            relation = np.where(network["rho"] >= 0, "activates", "represses")
            context.add_file("network.sif", partial(_lines, "%s\t%s\t%s\n", pairs[0], relation, pairs[1]))
        else:
            context.add_file("network.graphml", partial(_graphml, {**network, **regulon}))
    return tables


def _aracne3(network: Table, resamples: int, pvalue: NDArray[np.float64]) -> Table:
    columns = {
        "regulator": network["regulator"],
        "target": network["target"],
        "mi": network["mi"],
        "scc": network["rho"],
        "count": np.rint(network["support"] * resamples).astype(np.int64),
        "log.p": np.log(pvalue),
    }
    return {f"{name}.values": column for name, column in columns.items()}


def pyviper(network: Table) -> Table:
    """As pyviper's aracne3_to_regulon: each regulator's best supported targets, with rho as their mode."""
    _, regulator = np.unique(network["regulator"], return_inverse=True)
    mi = network["mi"]
    order = np.lexsort((-mi, -network["support"], regulator))
    order = order[mi[order] > 0]
    place = np.arange(len(order)) - np.searchsorted(regulator[order], regulator[order])
    kept = order[place < _PYVIPER_TARGETS]
    largest = np.zeros(len(mi))
    np.maximum.at(largest, regulator[kept], mi[kept])
    return {
        "regulator": network["regulator"][kept],
        "target": network["target"][kept],
        "mor": network["rho"][kept],
        "likelihood": mi[kept] / largest[regulator[kept]],
    }


def _lines(pattern: str, *columns: NDArray[Any]) -> Iterator[str]:
    for start in range(0, len(columns[0]), _EDGES_AT_ONCE):
        parts = (column[start : start + _EDGES_AT_ONCE].tolist() for column in columns)
        yield "".join(pattern % row for row in zip(*parts, strict=True))


def _graphml(edges: Table) -> Iterator[str]:
    """A node's id is the gene's name, so that graph libraries show names."""
    numbers = {name: column for name, column in edges.items() if column.dtype.kind == "f"}
    regulators = set(edges["regulator"].tolist())
    ids = {gene: gene.translate(_XML) for gene in sorted(regulators.union(edges["target"].tolist()))}
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    keys = [("name", "node", "string"), ("regulator", "node", "boolean")]
    for name, owner, kind in keys + [(name, "edge", "double") for name in numbers]:
        yield f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<graph id="network" edgedefault="directed">\n'
    for gene, text in ids.items():
        role = "true" if gene in regulators else "false"
        yield f'<node id="{text}"><data key="name">{text}</data><data key="regulator">{role}</data></node>\n'
    ends = (np.array([ids[gene] for gene in edges[end].tolist()], object) for end in ("regulator", "target"))
    data = "".join(f'<data key="{name}">%.6g</data>' for name in numbers)
    yield from _lines(f'<edge source="%s" target="%s">{data}</edge>\n', *ends, *numbers.values())
    yield "</graph>\n</graphml>\n"
