"""The built-in gene lists, such as human-tfs: choosing one by name, and using it on a matrix."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clnet.data.matrix import Matrix
from clnet.inputs import human_genes
from clnet.inputs.gene_list import GeneList, read_gene_list
from clnet.inputs.human_genes import Found
from clnet.inputs.sheet import Reading
from clnet.read.log import Log
from clnet.read.raw_matrix import labels as as_labels
from clnet.read.vocabulary import is_identifier_name
from clnet.util.errors import InputError
from clnet.util.messages import Messages
from clnet.util.wording import examples

BY_CASE = "matched by case"  # a step's action in run.json

# The lists together are 3% of the largest human annotations, and about a tenth of the expressed genes. A fly
# or a yeast shares a few symbols with them, by descent or by chance.
_DOUBTFUL_SHARE, _CHANCE_SHARE = 0.02, 0.01
_MANY_LABELS = 1000  # among fewer, a small share may be the user's choice of genes
_BEYOND_CHANCE = 400  # genes found, among however many labels
_MOST_ROWS = 70_000  # in a table of genes. Over a tenth of human protein-coding genes have larger ids.
_MANY_NUMBERS = 100
_REMEDY = (
    "The list is for human symbols, Entrez ids and Ensembl ids, and for mouse symbols. For other ids of "
    "these species, join their symbols with --gene-annotations. For another species, give your own list."
)


class BuiltInList(GeneList):
    """A list that comes with clnet. Its ``names`` are symbols, and it finds its genes by their ids too."""

    is_built_in = True

    def __init__(self, name: str) -> None:
        super().__init__((gene.symbol for gene in human_genes.genes_in(name)), source=name)
        self._definition = human_genes.release()["lists"][name]

    def rows_in(self, matrix: Matrix, context: Messages) -> list[int]:
        """Return the rows of the listed genes, and say how many there are. A matrix may well lack most."""
        log = Log(self.source, context, subject=self)
        if not (found := self._checked(self._labels_of(matrix), matrix.source, log)):
            advice = _REMEDY
            if self.count_in(matrix.samples):
                advice = "They match its samples' names: turn the matrix with --transpose, or leave that out."
            elif (numbers := human_genes.numbers_among(matrix.genes)) and human_genes.are_row_numbers(
                numbers
            ):
                advice = f"Those are row numbers, or ids of some other kind. {advice}"
            log.fail(
                f"none of its {self._definition['members']} is a gene of {matrix.source} "
                f"({examples(matrix.genes, 3)}). {advice}"
            )
        return list(dict.fromkeys(each.row for each in found))

    def find(self, labels: Sequence[str], source: str, context: Messages) -> dict[str, list[int]]:
        """Return the indices of each of the ``names`` among some labels. Absent names are left out."""
        rows: dict[str, list[int]] = {}
        for each in self._checked(labels, source, Log(self.source, context, subject=self)):
            rows.setdefault(each.symbol, []).append(each.row)
        return rows

    def count_in(self, labels: Sequence[str]) -> int:
        """Count the listed genes among some labels. Matches by chance do not count."""
        known = human_genes.find_genes(labels)
        return 0 if _are_by_chance(known, labels) else len({each.symbol for each in self._own(known)})

    def symbols_of(self, labels: Sequence[str]) -> dict[str, str]:
        """Return the symbol of each label that is the id of a listed gene."""
        found = self._own(human_genes.find_genes(labels))
        return {labels[each.row]: each.symbol for each in found if each.way in ("Entrez id", "Ensembl id")}

    def provenance(self) -> dict[str, Any]:
        """Describe the list for ``run.json``, with all that the page says of it."""
        origin = {key: value for key, value in human_genes.release().items() if key != "lists"}
        return {
            "path": None,
            "sha256": hashlib.sha256(human_genes.text_of(f"{self.source}.tsv").encode()).hexdigest(),
            "built_in": {"name": self.source, **self._definition, **origin},
            "genes": len(self.names),
            "steps": [],
        }

    def _labels_of(self, matrix: Matrix) -> Sequence[str]:
        """Return the genes' names, or if the list has none of those, the annotation that fits it best."""
        if self.count_in(matrix.genes):
            return matrix.genes
        annotations = matrix.gene_annotations
        others = [as_labels(cells) for name, cells in annotations.items() if is_identifier_name(name)]
        return max([matrix.genes, *others], key=self.count_in)

    def _own(self, known: list[Found]) -> list[Found]:
        """Return this list's genes, in its order, out of those of all the lists."""
        order = {symbol: index for index, symbol in enumerate(self.names)}
        return sorted((each for each in known if each.symbol in order), key=lambda each: order[each.symbol])

    def _checked(self, labels: Sequence[str], source: str, log: Log) -> list[Found]:
        """Find the listed genes, with one note. Refuse matches by chance, and warn of doubtful ones."""
        known = human_genes.find_genes(labels)
        if not (found := self._own(known)):
            return []
        names = [labels[each.row] for each in found]
        few = f"it has only {len(found):,} of the {len(labels):,} genes of {source} ({examples(names)})"
        if _are_by_chance(known, labels):
            log.fail(f"{few}, as it would of another species. {_REMEDY}")
        if _are_fewer_than(_DOUBTFUL_SHARE, known, labels):
            log.warn("matched few", f"{few}, which may be chance. {_REMEDY}", names)

        way = Counter(each.way for each in found).most_common(1)[0][0]
        numbers = human_genes.numbers_among(labels) if way == "Entrez id" else []
        if len(numbers) >= _MANY_NUMBERS and max(numbers) < _MOST_ROWS:
            message = f"the genes of {source} are taken for Entrez ids, but none is over {max(numbers):,}."
            log.warn("numbered rows", f"{message} If they only number rows, name them with --label-column.")

        count = len({each.symbol for each in found})
        message = f"{count:,} of its {len(self.names):,} {self._definition['members']} are in {source}"
        if way == "case":
            pairs = examples((f"{each.symbol} as {labels[each.row]}" for each in found), 3)
            caveat = "That suits mouse symbols, but misses the genes that are named otherwise than in humans."
            log.note(BY_CASE, f"{message}, with letter case ignored: {pairs}. {caveat}")
            return found
        aliases = [f"{each.symbol} as {labels[each.row]}" for each in found if each.way == "alias"]
        renamed = f" Some go by another name there: {examples(aliases, 3)}." if aliases else ""
        log.note("matched", f"{message}, by {way}.{renamed}", aliases)
        return found


def named_gene_list(data: Any, reading: Reading | None = None) -> GeneList:
    """Make a gene list of a built-in list's name, or else of a file or of names."""
    built_in = _built_in_list(data) if isinstance(data, str | os.PathLike) else None
    return built_in or read_gene_list(data, reading)


def _built_in_list(path: str | os.PathLike[str]) -> BuiltInList | None:
    """Return the built-in list that an option's value names, if any. A file of that name wins."""
    name = os.fspath(path)
    lists = human_genes.release()["lists"]
    if name in lists and (not os.path.lexists(name) or Path(name).is_dir()):  # a result may be named for it
        return BuiltInList(name)
    is_bare = Path(name).name == name and name != "-"
    if is_bare and not os.path.lexists(name) and (not Path(name).suffix or Path(name).stem in lists):
        raise InputError(
            f"{name}: there is no such file, and no such built-in list. Check the name and the folder. The "
            f"built-in lists are {' and '.join(lists)}, which also serve for mouse symbols."
        )
    return None


def _are_by_chance(known: list[Found], labels: Sequence[str]) -> bool:
    return len(labels) >= _MANY_LABELS and _are_fewer_than(_CHANCE_SHARE, known, labels)


def _are_fewer_than(share: float, known: list[Found], labels: Sequence[str]) -> bool:
    """Tell whether the genes of all the lists are under a ``share`` of the labels. Ensembl ids are sure."""
    is_sure = len(known) >= _BEYOND_CHANCE or any(each.way == "Ensembl id" for each in known)
    return not is_sure and len(known) < share * len(labels)
