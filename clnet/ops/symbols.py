"""Finding the symbols of a matrix's ids: in its annotations, in a network's table, or in a built-in list."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from clnet.data.matching import ANY_CASE, match
from clnet.data.matrix import Matrix
from clnet.data.symbols import SYMBOL_TABLE, Symbols
from clnet.inputs.gene_list import GeneList
from clnet.inputs.network import Network
from clnet.ops.conditions import column_texts
from clnet.ops.context import RunContext
from clnet.read.table.cells import is_absent
from clnet.read.vocabulary import bare

# Patterns for bare column names, the most telling first. Under the last kind there may be anything.
_OWNER = "(pr|gene|feature|external|associated|official|approved|hgnc|hugo|mgi|ilmn)"
_TITLES = (
    re.compile(rf"{_OWNER}*symbols?"),
    re.compile(rf"{_OWNER}+(short)?names?"),
    re.compile(r"(display|short|common|standard)?names?|description|genes?|hgnc|hugo|(column|v|x)?\d"),
)
# Entrez ids, accessions such as ENSG00000141510 and NM_000546, probes, and the loci of yeast and plants.
_ID = re.compile(
    r"\d+|[A-Za-z]+[_:]?\d{6,}.*|.+_[as]t|A_\d+_P\d+|Y[A-P][LR]\d{3}[WC].*|[A-Z]+[\dCM]+G\d{5,}.*"
)
_SYMBOL = re.compile(r"(?=.*[A-Za-z])\S{1,30}( ?/// ?\S+)*")  # a probe may have several
_MOSTLY = 0.8
_LOOKED_AT = 2000


def gene_symbols(
    data: Matrix, context: RunContext, *, lists: Iterable[GeneList | Network | None] = ()
) -> Symbols:
    """Find the symbols of a matrix's genes, and keep them for the page. Call it once in a run.

    There are none if the genes are named by their symbols already.

    Parameters
    ----------
    data, context
        The matrix as ``select`` returned it, and the run's context. Its annotations' symbols come first.
    lists
        The run's gene lists and networks. A built-in list knows the symbols of its own genes, and a network
        those in its table. A network's names get symbols too, where the matrix lacks or respells them.
    """
    given = list(lists)
    networks = [each for each in given if isinstance(each, Network)]
    sources = [_annotated(data)]
    sources += [_respelled(each.symbols, data.genes) for each in networks]
    sources += [each.symbols_of(data.genes) for each in given if isinstance(each, GeneList)]
    known: dict[str, str] = {}
    for source in filter(_adds_to_the_names, sources):
        known = source | known
    for network in networks if known else ():
        for name, found in match(network.names, data.genes).items():
            if symbol := known.get(data.genes[found.rows[0]]):
                known[name] = symbol
    symbols = Symbols(known)
    if symbols:
        table = {"gene": np.array(list(known), object), "symbol": np.array(list(known.values()), object)}
        context.add_figure_data(SYMBOL_TABLE, lambda: table)
    return symbols


def _annotated(data: Matrix) -> dict[str, str]:
    """Return the symbols in the likeliest annotation. Of equals that is the last, since joined ones are."""
    for title in _TITLES:
        for name in reversed(list(data.gene_annotations)):
            if not title.fullmatch(bare(name)):
                continue
            cells = zip(data.genes, column_texts(data.gene_annotations[name]), strict=True)
            known = {gene: cell for gene, cell in cells if not _is_blank(cell)}
            if _are_symbols(known, is_titled=title is not _TITLES[-1]):
                return {gene: cell for gene, cell in known.items() if not _ID.fullmatch(cell)}
    return {}


def _is_blank(cell: str) -> bool:
    return is_absent(cell) or cell == "na" or not cell.strip("-?. ")


def _are_symbols(known: Mapping[str, str], is_titled: bool) -> bool:
    """Tell symbols from descriptions, classes and other ids. Without a clear title, the genes must be ids."""
    sample = _sample(known)
    words = [cell for cell in sample.values() if not _ID.fullmatch(cell)]  # an id stands in for no symbol
    if 4 * len(words) <= len(sample) or sum(map(bool, map(_SYMBOL.fullmatch, words))) < _MOSTLY * len(words):
        return False
    are_ids = sum(bool(_ID.fullmatch(gene)) for gene in sample) >= _MOSTLY * len(sample)
    return is_titled or (are_ids and 2 * len(set(words)) > len(words))


def _respelled(known: Mapping[str, str], genes: Sequence[str]) -> dict[str, str]:
    """Return a network's symbols under its own names, and under those that the matrix has for them."""
    return {genes[each.rows[0]]: known[name] for name, each in match(known, genes).items()} | dict(known)


def _adds_to_the_names(known: Mapping[str, str]) -> bool:
    """Tell whether most of the genes lack their symbol in their own name, which TP53|7157 does not."""
    sample = _sample(known)
    shown = sum(symbol.casefold() in ANY_CASE.spellings(gene) for gene, symbol in sample.items())
    return 2 * shown < len(sample)


def _sample(known: Mapping[str, str]) -> dict[str, str]:
    return {gene: known[gene] for gene in list(known)[:: 1 + len(known) // _LOOKED_AT]}
