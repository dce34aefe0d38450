"""``Symbols``: the gene symbols that tables and pages show for ids. The ids stay the keys."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.matching import ANY_CASE
from clnet.data.tables import Coded, Table, factorised

SYMBOL_TABLE = "gene_symbols"  # in a result's figure data
SYMBOL_SUFFIX = "_symbol"


class Symbols:
    """The symbols of genes that go by ids. If it is empty, its methods leave all names and tables unchanged.

    Parameters
    ----------
    known
        Each id's symbol. A run gets them from ``clnet.gene_symbols``, and its page from ``Report.symbols``.
    """

    def __init__(self, known: Mapping[str, str] | None = None) -> None:
        self.known = {gene: symbol for gene, symbol in (known or {}).items() if symbol}
        genes = {(ANY_CASE.respell(gene), symbol) for gene, symbol in self.known.items()}  # in any version
        self._uses = Counter(symbol for _, symbol in genes)

    def __len__(self) -> int:
        """Count the genes that have a symbol."""
        return len(self.known)

    def label(self, gene: str) -> str:
        """Return what to call a gene: its symbol, or else its id. Ids that share a symbol get both.

        Parameters
        ----------
        gene
            The id.
        """
        symbol = self.known.get(gene, gene)
        return f"{symbol} ({gene})" if gene in self.known and self._uses[symbol] > 1 else symbol

    def labels(self, genes: Iterable[str]) -> NDArray[np.object_]:
        """Return an array with the ``label`` of each gene.

        Parameters
        ----------
        genes
            The ids.
        """
        return np.array(list(map(self.label, genes)), object)

    def add_columns(self, table: Table, *columns: str) -> Table:
        """Return a table with a column such as ``target_symbol`` at its end, for each column of genes.

        Parameters
        ----------
        table, columns
            The table, and the names of its columns of ids. An unknown symbol is an empty cell. A ``Grid``
            cannot take such a column, so leave it as it is.
        """
        added = {}
        for name in columns if self else ():
            genes = _coded(table[name])
            symbols = np.array([self.known.get(gene, "") for gene in genes.values], object)
            added[name + SYMBOL_SUFFIX] = Coded(symbols, genes.codes)
        return {**table, **added} if added else table


def labelled(table: Table, columns: Iterable[str], symbols: Symbols) -> dict[str, Any]:
    """Return a table for a page: with labels in its ``columns`` of genes, and so without their symbols."""
    shown = dict(table)
    for name in columns if symbols else ():
        genes = _coded(table[name])
        shown[name] = Coded(symbols.labels(genes.values), genes.codes)
        shown.pop(name + SYMBOL_SUFFIX, None)
    return shown


def _coded(column: Any) -> Coded:
    return column if isinstance(column, Coded) else factorised(np.asarray(column, object))
