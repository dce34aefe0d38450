"""Lists of genes, and finding them in a matrix."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet.errors import InputError, examples
from clnet.io.text import read_lines

if TYPE_CHECKING:
    from clnet.context import Context
    from clnet.matrix import Matrix


class GeneList:
    """Distinct gene ``names``, in the order given. As an option's type it takes a file or a Python list."""

    def __init__(self, names: Iterable[object], *, source: str = "the gene list") -> None:
        self.names = tuple(dict.fromkeys(map(str, names)))
        self.source = source
        self._file_sha256: str | None = None
        if not self.names:
            raise InputError(f"{source}: there are no names in it. Give at least one gene.")

    def rows_in(self, matrix: "Matrix", context: "Context") -> list[int]:
        """The rows of the listed genes. Absent genes get a warning; finding none is an error."""
        row_of = {gene: row for row, gene in enumerate(matrix.genes)}
        rows = [row_of[name] for name in self.names if name in row_of]
        if not rows:
            raise InputError(
                f"{self.source}: none of its names ({examples(self.names, 3)}) is a gene of {matrix.source} "
                f"({examples(matrix.genes, 3)}). {self._remedy(matrix)}"
            )
        if absent := [name for name in self.names if name not in row_of]:
            context.warn(
                f"{self.source}: {len(rows):,} of {len(self.names):,} names are in {matrix.source}. "
                f"Not found: {examples(absent)}."
            )
        return rows

    def _remedy(self, matrix: "Matrix") -> str:
        if set(self.names) & set(matrix.samples):
            return "They match its column names: transpose the matrix, so that genes are in rows."
        if {name.casefold() for name in self.names} & {gene.casefold() for gene in matrix.genes}:
            return "They differ in letter case: check the species, and spell both the same way."
        return "List one gene to a line, with the same kind of identifier as the matrix."

    def _provenance(self) -> dict[str, Any]:
        sha256 = self._file_sha256 or hashlib.sha256(repr(self.names).encode()).hexdigest()
        return {
            "path": self.source if self._file_sha256 else None,
            "sha256": sha256,
            "genes": len(self.names),
        }


def read_gene_list(path: Path) -> GeneList:
    """One name to a line, quoted or not. Lines that start with # are comments."""
    lines, sha256 = read_lines(path)
    names = [_unquote(line.text.strip()) for line in lines if not line.text.startswith("#")]
    genes = GeneList(names, source=str(path))
    genes._file_sha256 = sha256
    return genes


def _unquote(name: str) -> str:
    return name[1:-1].replace('""', '"').strip() if name[0] == name[-1] == '"' else name
