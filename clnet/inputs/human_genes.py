"""The data of the built-in lists, and finding their genes among labels of any kind.

``scripts/make_gene_lists.py`` writes the files in ``lists/``.

The lists take a term's descendants and every kind of evidence, and leave out readthrough fusions.
human-kinases asks for ATP binding too, since cyclins, chemokines and co-receptors share the term for kinase
activity. The lists are as good as the annotations: human-tfs has 257 of DoRothEA's 271 regulators of
confidence A to C.

Mouse symbols are found with letter case ignored, and Trp53, Trp63 and Trp73 by their human names.
"""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any, Literal, NamedTuple

from clnet.data.matching import BY_PART

Way = Literal["symbol", "Ensembl id", "Entrez id", "alias", "case"]

_LEAST_FOLDED_ALIAS = 5  # letters. Shorter ones are often other genes in a mouse, as Ear2 is.
_MOUSE_SYMBOLS: dict[str, tuple[str, Way]] = {f"TRP{n}": (f"TP{n}", "symbol") for n in (53, 63, 73)}
_FULL = 0.9  # a share of a range of numbers. Human Entrez ids fill about 0.8 of the first thousands.
_GAP = range(11_347, 22_794)  # no human gene has such an id
_STRAYS = 0.05


class Gene(NamedTuple):
    """A row of a built-in list. Its ``aliases`` are former symbols and other names that no other gene has."""

    symbol: str
    entrez: str
    ensembl: list[str]
    aliases: list[str]


class Found(NamedTuple):
    """A label's ``row``, the ``symbol`` of the gene that it names, and the ``way`` in which it does."""

    row: int
    symbol: str
    way: Way


@cache
def release() -> dict[str, Any]:
    """Return the lists' source and credit, and under "lists" the definition of each, by its name."""
    return dict(json.loads(text_of("release.json")))


def text_of(file: str) -> str:
    """Read one of the lists' files."""
    return (resources.files("clnet.inputs") / "lists" / file).read_text("utf-8")


@cache
def genes_in(name: str) -> list[Gene]:
    """Return the genes of the list of this name."""
    rows = (line.split("\t") for line in text_of(f"{name}.tsv").splitlines()[1:])
    return [
        Gene(symbol, entrez, _split(ensembl), _split(aliases)) for symbol, entrez, ensembl, aliases in rows
    ]


def find_genes(labels: Sequence[str]) -> list[Found]:
    """Find the genes of all the lists among some labels, each of which may have parts, as TP53|7157 has."""
    parts = [BY_PART.spellings(label) for label in labels]
    numbers = numbers_among(labels)
    take_numbers = bool(numbers) and not are_row_numbers(numbers)
    exact = [each for each in _look_up(parts, _index()) if take_numbers or each.way != "Entrez id"]
    folded = _look_up([list(map(str.upper, each)) for each in parts], _folded_index())
    if len(folded) <= 2 * len(exact):  # else the symbols are another species', or in lower case
        return _without_spare_aliases(exact)
    return [each._replace(way="case") for each in _without_spare_aliases(folded)]


def numbers_among(labels: Sequence[str]) -> list[int]:
    """Return the labels' whole numbers, if most have one. A few among symbols are dates or strays."""
    parts = (part for label in labels for part in BY_PART.spellings(label))
    numbers = [int(part) for part in parts if part.isdecimal() and len(part) < 12]
    return numbers if 2 * len(numbers) > len(labels) else []


def are_row_numbers(numbers: Sequence[int]) -> bool:
    """Tell whether numbers count rows, perhaps of a larger table, and so cannot be human Entrez ids."""
    distinct = set(numbers)
    if 0 in distinct or len(distinct) >= _FULL * (max(distinct) - min(distinct) + 1):
        return True
    return sum(number in _GAP for number in distinct) > _STRAYS * len(distinct)


def _split(cell: str) -> list[str]:
    return cell.split(",") if cell else []


@cache
def _index() -> dict[str, tuple[str, Way]]:
    """Map each name and id to its gene's symbol, and to what kind of name it is."""
    genes = [gene for name in release()["lists"] for gene in genes_in(name)]
    index: dict[str, tuple[str, Way]] = {}
    for gene in genes:
        index |= dict.fromkeys(gene.aliases, (gene.symbol, "alias"))
        index |= dict.fromkeys(gene.ensembl, (gene.symbol, "Ensembl id"))
        index[gene.entrez] = gene.symbol, "Entrez id"
    for gene in genes:
        index[gene.symbol] = index[gene.symbol.replace("-", ".")] = gene.symbol, "symbol"  # R writes NKX2.1
    return index


@cache
def _folded_index() -> dict[str, tuple[str, Way]]:
    folded = {
        name.upper(): (symbol, way)
        for name, (symbol, way) in _index().items()
        if way == "symbol" or (way == "alias" and len(name) >= _LEAST_FOLDED_ALIAS)
    }
    return folded | _MOUSE_SYMBOLS


def _look_up(parts: list[list[str]], index: dict[str, tuple[str, Way]]) -> list[Found]:
    """Find each gene that a label's parts name, once."""
    found = []
    for row, names in enumerate(parts):
        ways: dict[str, Way] = {}
        for symbol, way in (index[name] for name in names if name in index):
            if ways.get(symbol, "alias") == "alias":
                ways[symbol] = way
        found += [Found(row, symbol, way) for symbol, way in ways.items()]
    return found


def _without_spare_aliases(found: list[Found]) -> list[Found]:
    """Keep an alias only if its gene has no other row, since it may else be the name of something else."""
    rows = Counter(each.symbol for each in found)
    return [each for each in found if each.way != "alias" or rows[each.symbol] == 1]
