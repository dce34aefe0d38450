"""Edges from regulators to targets, for an algorithm that builds on a network."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet.errors import InputError, examples
from clnet.inputs.genelist import GeneList, say_how
from clnet.inputs.matching import match
from clnet.read.log import Log, Voice
from clnet.read.sheet import Sheet, collector_paused

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from clnet.context import Context
    from clnet.matrix import Matrix

_TABLES = ("regulon", "network")


class Network:
    """An option's type. It takes a result or its folder, or a table of edges in any form that ``Sheet`` does.

    Each edge is there once. Its ``regulator`` and ``target`` are positions among the ``names``, which are
    sorted. Its ``mode`` runs from -1 for repression to 1 for activation, and its ``weight`` is not negative.
    Either is None if the table does not give it.
    """

    @collector_paused()
    def __init__(self, data: Any, _voice: Voice | None = None, _source: str = "the network") -> None:
        from clnet.inputs.edges import read_edges

        sheet = Sheet(table_in(data), _voice, _source)
        log = Log(sheet.source, _voice)
        self.source, self._file, self._steps = sheet.source, sheet._provenance(), log.steps
        self.names, self.regulator, self.target, self.mode, self.weight = read_edges(sheet, log)
        self._matching_steps: list[dict[str, Any]] = []
        self._genes = GeneList(self.names, source=self.source)

    def rows_in(self, matrix: "Matrix", context: "Context") -> "NDArray[np.intp]":
        """The row of each of the ``names``, or -1. Absent names and other spellings get a warning.

        Finding no target is an error.
        """
        import numpy as np

        log, found = Log(self.source, context), match(self.names, matrix.genes)
        rows = np.array([found[name].rows[0] if name in found else -1 for name in self.names], np.intp)
        if (rows[self.target] < 0).all():
            log.fail(
                f"none of its targets ({examples((self.names[at] for at in self.target[:100]), 3)}) is a "
                f"gene of {matrix.source} ({examples(matrix.genes, 3)}). Use the same kind of identifier in "
                "both, for the same species."
            )
        say_how(found, matrix.genes, matrix.source, log, several="the first of those is used")
        if absent := [name for name in self.names if name not in found]:
            message = f"{len(found):,} of its {len(rows):,} genes are in {matrix.source}."
            log.warn("absent", f"{message} Not found: {examples(absent)}.", absent)
        self._matching_steps = log.steps
        return rows

    def _provenance(self) -> dict[str, Any]:
        return {**self._file, "edges": len(self.target), "steps": self._steps + self._matching_steps}


def table_in(data: Any) -> Any:
    """The table of edges in a result or a folder. Anything else is taken to be the table."""
    if hasattr(data, "itertuples") and list(data.columns) == list(range(data.shape[1])):  # it has no titles
        return list(data.itertuples(index=False))
    if getattr(getattr(data, "index", None), "nlevels", 1) > 1:
        return data.reset_index()
    if hasattr(data, "record") and hasattr(type(data), "tables"):
        if names := [name for name in _TABLES if name in data]:
            return data[names[0]]
        raise InputError(f"This result of {data.record['algorithm']} holds no network. Give one that does.")
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(data):  # noqa: PTH112
        return data
    for file in (Path(data, name + ending) for name in _TABLES for ending in (".tsv", ".tsv.gz", ".txt")):
        if os.path.lexists(file):
            return file
    raise InputError(f"{os.fspath(data)}: no regulon.tsv or network.tsv is in this folder. Name the table.")
