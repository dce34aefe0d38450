"""Networks: each edge's regulator, target, mode and weight, in the layouts of the programs that write one."""

import os
import re
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.matching import match
from clnet.data.matrix import Matrix
from clnet.inputs.edge_columns import EDGE_HINTS, find_attributes, find_ends, symbol_columns
from clnet.inputs.gene_list import GeneList
from clnet.inputs.gene_sets import listed_sets
from clnet.inputs.lookup import first_rows
from clnet.inputs.sheet import Reading, Sheet, is_result
from clnet.read.log import Correction, Log
from clnet.read.table.cells import is_number
from clnet.read.table.coded import Cells
from clnet.read.table.fields import trimmed
from clnet.read.table.text_table import Floats, TextTable
from clnet.read.vocabulary import TRUTH, sign_of
from clnet.util.errors import InputError
from clnet.util.messages import Messages
from clnet.util.wording import examples

_Edges = list[tuple[int, list[str]]]  # for each, the row of the file that it is in, and its cells
_RESULT_TABLES = ("regulon", "network")
_SIGNED_NAME = re.compile(r"(.+?)_?\(([+-])\)")  # as pySCENIC names its regulons
_MOTIF_TARGET = re.compile(r"""\((?:np\.str_\()?['"](.+?)['"]\)?, (?:np\.float\d+\()?([\d.e+-]+)""")


class Network:
    """Edges from regulators to targets, as an option's type.

    Each edge is there once. Its ``regulator`` and ``target`` are indices into the ``names``, which are
    sorted. Its ``mode`` runs from -1 for repression to 1 for activation, and its ``weight`` is not negative.
    Either is None if the table does not give it. The ``source`` is what messages call the network.

    Parameters
    ----------
    data
        A result or its folder, or a table of edges in any form that ``Sheet`` takes.
    """

    def __init__(self, data: Any, _reading: Reading | None = None) -> None:
        sheet = Sheet(edges_in(data), _reading or Reading("the network"))
        table = _edge_table(sheet)
        ends, attributes = _edge_columns(table)
        mode, weight = _modes_and_weights(table, attributes)
        regulators, targets = map(table.distinct, ends)
        if mode is None and all(map(_SIGNED_NAME.fullmatch, regulators)):
            mode = table.mapped(ends[0], [sign_of(name[-2]) or 0 for name in regulators])
            regulators = [_SIGNED_NAME.sub(r"\1", name) for name in regulators]
        names = tuple(sorted({*regulators, *targets}))
        index = {name: number for number, name in enumerate(names)}
        first = table.mapped(ends[0], [index[name] for name in regulators])
        second = table.mapped(ends[1], [index[name] for name in targets])
        self.source = sheet.source
        self.symbols = _symbols_in(table)
        self._set_edges(names, first, second, mode, weight, table.log)
        self._file = sheet.provenance()

    def _set_edges(
        self,
        names: tuple[str, ...],
        first: NDArray[np.intp],
        second: NDArray[np.intp],
        mode: Floats | None,
        weight: Floats | None,
        log: Log,
    ) -> None:
        """Sort the edges. One that is listed several times gets its mean mode and weight."""
        self.names = names
        self.gene_list = GeneList([*names, *self.symbols.values()], source=self.source)
        pairs, pair, counts = np.unique(first * len(names) + second, return_inverse=True, return_counts=True)
        self.regulator, self.target = np.divmod(pairs, len(names))
        self.mode = None if mode is None else np.bincount(pair, mode) / counts
        self.weight = None if weight is None else np.bincount(pair, weight) / counts
        if repeated := [f"{names[at // len(names)]} to {names[at % len(names)]}" for at in pairs[counts > 1]]:
            message = f"some edges are listed more than once ({len(repeated):,}): {examples(repeated, 3)}."
            message += " Each counts once, with its mean mode and weight."
            log.warn("merged edges", message, repeated)

    def named_as(self, matrix: Matrix, context: Messages) -> "Network":
        """Return the network by its symbols, if most genes have one and its ids do not fit. Not public."""
        if 2 * len(self.symbols) <= len(self.names):
            return self
        if 2 * len(match(self.names, matrix.genes)) > len(match(self.symbols.values(), matrix.genes)):
            return self
        renamed = copy(self)
        renamed.symbols = {}
        log = Log(self.source, context, subject=renamed)
        log.note("matched", f"its ids do not fit {matrix.source}, so it is read by their symbols.")
        names, index = np.unique([self.symbols.get(name, name) for name in self.names], return_inverse=True)
        edges = index[self.regulator], index[self.target], self.mode, self.weight
        renamed._set_edges(tuple(names.tolist()), *edges, log)
        return renamed

    def rows_in(self, matrix: Matrix, context: Messages) -> NDArray[np.intp]:
        """Return the row of each of the ``names``, or -1. Finding no target is an error.

        Parameters
        ----------
        matrix, context
            The matrix, and the run's context, which gets a warning of absent names and other spellings.
        """
        log = Log(self.source, context, subject=self)
        rows = np.array(first_rows(self.names, matrix, log), np.intp)
        if (rows[self.target] < 0).all():
            log.fail(
                f"none of its targets ({examples((self.names[at] for at in self.target[:100]), 3)}) is a "
                f"gene of {matrix.source}. Use the same kind of identifier in both, for the same species."
            )
        return rows

    def provenance(self) -> dict[str, Any]:
        """Describe the network for ``run.json``."""
        return {**self._file, "edges": len(self.target), "steps": self._file.get("steps", [])}


def edges_in(data: Any) -> Any:
    """Return the table of edges in a result or a folder. Anything else is taken to be the table."""
    if hasattr(data, "itertuples") and list(data.columns) == list(range(data.shape[1])):  # it has no header
        return list(data.itertuples(index=False))
    if getattr(getattr(data, "index", None), "nlevels", 1) > 1:  # the index may hold the ends
        return data.reset_index()
    if is_result(data):
        if names := [name for name in _RESULT_TABLES if name in data]:
            return data[names[0]]
        raise InputError(f"This result of {data.record['algorithm']} holds no network. Give one that does.")
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(data):  # noqa: PTH112
        return data
    for name in _RESULT_TABLES:
        for ending in (".tsv", ".tsv.gz", ".txt"):
            if os.path.lexists(file := Path(data, name + ending)):
                return file
    raise InputError(f"{os.fspath(data)}: no regulon.tsv or network.tsv is in this folder. Name the table.")


def _edge_table(sheet: Sheet) -> TextTable:
    """Return a table with a row for each edge, also of a file that has several targets to a row."""
    first_cells = [cell for row in sheet.head(5) for cell in row]
    if "TargetGenes" in "".join(first_cells) and any(cell.startswith("[(") for cell in first_cells):
        header, edges = ["tf", "target", "mor", "importance"], _pyscenic_edges(sheet.rows)
    elif sheet.ending == "adj":
        header, edges = ["tf", "target", "mi"], _adj_edges(sheet.rows)
    elif sheet.ending == "sif":
        header, edges = ["tf", "target", "relation"], _sif_edges(sheet.rows)
    elif (sets := listed_sets(sheet)) is not None:
        header = ["tf", "target"]
        edges = [(each.row, [each.name, gene]) for each in sets for gene in each.genes]
    else:
        return sheet.table(EDGE_HINTS)
    cells = Cells.of_rows([header, *(edge for _, edge in edges)], sheet.cells.log)
    lines = sheet.cells.lines[[0, *(row for row, _ in edges)]] if edges else cells.lines  # for messages
    return TextTable(replace(cells, lines=lines, decimal=sheet.cells.decimal), EDGE_HINTS, has_header=True)


def _adj_edges(rows: list[list[str]]) -> _Edges:
    """Read ARACNe's adj, whose rows are a regulator, and each target with its MI."""
    return [
        (at, [row[0], *pair])
        for at, row in enumerate(map(trimmed, rows))
        if not row[0].startswith(">")
        for pair in zip(row[1::2], [*row[2::2], ""], strict=False)
    ]


def _sif_edges(rows: list[list[str]]) -> _Edges:
    """Read SIF, whose rows are a regulator, a relation and targets. CARNIVAL's has a header."""
    edges = [(at, [row[0], target, row[1]]) for at, row in enumerate(rows) for target in row[2:] if target]
    first_ends = (end for _, cells in edges[:1] for end in cells[:2])
    has_header = all(EDGE_HINTS.is_column_name(end) and not end.isupper() for end in first_ends)
    return edges[1:] if has_header else edges


def _pyscenic_edges(rows: list[list[str]]) -> _Edges:
    """Read pySCENIC's motifs. A regulon has the targets of all its motifs, each at its most important."""
    tf_column = next((row.index("TF") for row in rows[:4] if "TF" in row), 0)
    edges: dict[tuple[str, str, str], tuple[float, int]] = {}
    for at, row in enumerate(rows):
        mode = "-1" if any("'repressing'" in cell for cell in row) else "1"
        for cell in row:
            for target, importance in _MOTIF_TARGET.findall(cell) if cell.startswith("[(") else ():
                edge = row[tf_column], target, mode
                edges[edge] = max(edges.get(edge, (0, at)), (float(importance), at))
    return [(at, [*edge, f"{importance:.17e}"]) for edge, (importance, at) in edges.items()]


def _edge_columns(table: TextTable) -> tuple[tuple[int, int], dict[str, int]]:
    """Return the columns of the edges' ends and of their attributes, and check that every row has them."""
    if not len(table):
        table.log.fail("there are no edges in it. Check the step that wrote it.")
    ends = find_ends(table)
    attributes = find_attributes(table, ends)
    used = [*ends, *attributes.values()]
    table.require_even_rows(max(used) + 1)
    for column in ends:
        _require(table, column, table.codes(column) != 0, "a gene's name")
    if len(table.columns) - len(used) - len(symbol_columns(table)) > (1 if table.may_count_rows(0) else 0):
        table.log.note("chose columns", f"the edges are read from {table.describe(*used)}.")
    return ends, attributes


def _symbols_in(table: TextTable) -> dict[str, str]:
    """Return the symbol of each id, if the table is clnet's own and has them."""
    symbols: dict[str, str] = {}
    for end, column in symbol_columns(table).items():
        _, rows = np.unique(table.codes(end), return_index=True)
        symbols.update(zip(table.cells(end, rows), table.texts(column, rows), strict=True))
    return {gene: symbol for gene, symbol in symbols.items() if symbol}


def _modes_and_weights(table: TextTable, columns: dict[str, int]) -> tuple[Floats | None, Floats | None]:
    """Read the ``columns`` that ``find_attributes`` found."""
    mode: Floats | None = None
    if "mode" in columns:
        mode = _modes(table, columns["mode"])
    elif "down" in columns and "up" in columns:
        mode = _flags(table, columns["up"]) - _flags(table, columns["down"])
    elif "down" in columns:
        message = f"the edges that {table.describe(columns['down'])} leaves are activations."
        table.log.note(Correction.CHOSE_MODES, message)
        mode = 1 - 2 * _flags(table, columns["down"])

    weight: Floats | None = None
    if "weight" in columns:
        weight = table.values(columns["weight"])
        is_valid = np.isfinite(weight) & (weight >= 0)
        _require(table, columns["weight"], is_valid, "a number that is not negative")
    elif "value" in columns:
        value = table.values(columns["value"], words=True)
        _require(table, columns["value"], np.isfinite(value), "a number")
        weight = np.abs(value)
        if mode is None and ((value < 0).any() or np.isin(value, (0, 1)).all()):
            mode = np.sign(value)
        if mode is not None and not np.isin(value, (-1, 0, 1)).all():
            table.log.note("signed weights", "the weights count by their size, and the modes by their sign.")

    if mode is not None and (np.abs(mode) > 1).any():
        if weight is not None:
            _require(table, columns["mode"], np.abs(mode) <= 1, "from -1 to 1")
        table.log.note("signed weights", "the modes go beyond 1, so their size is taken as a weight.")
        return np.sign(mode), np.abs(mode)
    return mode, weight


def _modes(table: TextTable, column: int) -> Floats:
    """Read numbers or words. A word that is missing or tells no direction, such as "binding", is 0."""
    mode = table.values(column, words=True)
    if not any(map(is_number, table.subsample(column))) and np.nan_to_num(mode).any():
        unknown = table.cells(column, np.flatnonzero(np.isnan(mode)))
        if others := [cell or "an empty cell" for cell in unknown]:
            message = f"these in {table.describe(column)} tell no direction, so their edges' mode is unknown"
            table.log.warn(Correction.CHOSE_MODES, f"{message} ({len(others):,}): {examples(others)}.")
        mode = np.nan_to_num(mode)
    _require(table, column, np.isfinite(mode), "a number from -1 to 1, or activation, repression or unknown")
    return mode


def _flags(table: TextTable, column: int) -> Floats:
    """Read a column of true and false as 1 and 0."""
    values = np.array([TRUTH.get(cell.lower(), np.nan) for cell in table.cells(column)])
    values = np.where(np.isnan(values), table.values(column), values)
    _require(table, column, np.isin(values, (0, 1)), "True or False")
    return values


def _require(table: TextTable, column: int, is_valid: NDArray[np.bool_], wanted: str) -> None:
    if not is_valid.all():
        table.refuse(column, int(is_valid.argmin()), f". It must be {wanted}.")
