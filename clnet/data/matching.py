"""Finding listed gene names among a matrix's labels, when the two spell them differently."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

# Only accessions have versions: AC004556.1 and AC004556.2 are different genes, and so are ZK617.1 and .2.
_VERSIONED = re.compile(
    r"([A-Z]+\d{7,}|[NX][MRP]_\d+|[A-Z]+[\dCM]+G\d{5,})(?:\.\d+)+(?:_\d+)?", re.IGNORECASE
)
_BRACKETED = re.compile(r"(\S+) ?\((\S+)\)")
_ENSEMBL_FIRST = re.compile(r"(ENS[A-Z]*\d{11}(?:\.\d+)?)[_:, -]+(?!PAR_Y|\d+$)(.+)")
_ENSEMBL_LAST = re.compile(r"(.+?)[_:, -]+(ENS[A-Z]*\d{11}(?:\.\d+)?)")
_PARTS_OF_A_NAME = 2  # later ones may be no names at all, as in ENST...|ENSG...|...|protein_coding


def _parts(label: str) -> list[str]:
    """Split a label that holds several names, as TP53|7157, TP53 (7157) and ENSG00000141510_TP53 do."""
    if "|" in label or "///" in label:
        return [part for part in map(str.strip, label.replace("///", "|").split("|")) if part.strip("?-")]
    if "(" not in label and "ENS" not in label:
        return []
    found = _BRACKETED.fullmatch(label) or _ENSEMBL_FIRST.fullmatch(label) or _ENSEMBL_LAST.fullmatch(label)
    return list(found.groups()) if found else []


def unversioned(label: str) -> str:
    """Return an accession without its version, and any other label as it is."""
    if label.endswith(".0") and label[:-2].isdigit():  # an id that has been a float
        return label[:-2]
    return found[1] if "." in label and (found := _VERSIONED.fullmatch(label)) else label


def _folded(label: str) -> str:
    return unicodedata.normalize("NFC", unversioned(label)).casefold()


@dataclass(frozen=True, eq=False)
class Rule:
    """One way to compare names. ``run.json`` stores its ``code``, and warnings use its ``wording``."""

    code: str
    wording: str
    respell: Callable[[str], str]
    splits: bool = False  # each part of a label such as symbol|id counts too

    def spellings(self, label: str, most_parts: int | None = None) -> list[str]:
        """Return the spellings under which a label is compared."""
        if self.splits and (parts := _parts(label)):
            return list(map(self.respell, [label, *parts[:most_parts]]))
        return [self.respell(label)]


BY_PART = Rule("part", "by one part of a label such as symbol|id", unversioned, splits=True)
ANY_CASE = Rule("case", "only with letter case ignored", _folded, splits=True)
INEXACT_RULES = (  # from the strictest to the loosest
    Rule("version", "with version suffixes ignored", unversioned),
    BY_PART,
    Rule("punctuation", "with a dot for a hyphen", lambda label: label.replace("-", ".")),  # as R writes it
    ANY_CASE,
)


class Match(NamedTuple):
    """The ``rows`` that have a name, and the ``rule`` that found them."""

    rule: Rule
    rows: list[int]


def match(names: Iterable[str], labels: Sequence[str]) -> dict[str, Match]:
    """Find each name among the labels, by the strictest rule that does. Absent names are left out.

    Letter case tells some genes apart, such as the fly's dl and Dl. So it is ignored only for a name that
    then has one label, which no stricter rule has given to another name.
    """
    found: dict[str, Match] = {}
    for rule in (Rule("exact", "exactly", str), *INEXACT_RULES):
        names = [name for name in dict.fromkeys(names) if name not in found]
        if not names:
            break
        index = defaultdict[str, list[int]](list)
        for row, label in enumerate(labels):
            for key in set(rule.spellings(label)):
                index[key].append(row)
        taken = {row for each in found.values() for row in each.rows}
        for name in names:
            rows = next((index[key] for key in rule.spellings(name, _PARTS_OF_A_NAME) if key in index), None)
            if rows and rule is ANY_CASE and (rows[0] in taken or len({labels[row] for row in rows}) > 1):
                continue
            if rows:
                found[name] = Match(rule, rows)
    return found


class GeneNames:
    """The names by which a matrix's genes are known: its own, and those in its annotations.

    Parameters
    ----------
    genes, source
        The matrix's own names, which ``labels`` has under the column name "", and what messages call it.
    annotations
        Columns with a text for each gene. ``labels`` has those that are varied enough to be names.
    """

    def __init__(self, genes: Sequence[str], source: str, annotations: Mapping[str, Sequence[str]]) -> None:
        varied = {name: cells for name, cells in annotations.items() if 4 * len(set(cells)) > len(cells)}
        self.source = source
        self.labels = {"": genes, **varied}
        self._own = set(genes)
        self._keys = cache(
            lambda column: {key for cell in self.labels[column] for key in ANY_CASE.spellings(cell)}
        )

    def best_labels(self, names: Iterable[str]) -> tuple[str, int]:
        """Return the column of ``labels`` that has the most of some names, and about how many it has.

        Parameters
        ----------
        names
            Gene names in any spelling. The matrix's own labels win unless others have over twice as many.
        """
        distinct = set(names) - {""}
        if 2 * (exact := len(distinct & self._own)) > len(distinct):
            return "", exact
        spellings = list(map(ANY_CASE.spellings, distinct))
        counts = {
            column: sum(not self._keys(column).isdisjoint(keys) for keys in spellings)
            for column in self.labels
        }
        best = max(counts, key=lambda column: counts[column] if column else 2 * counts[column])
        return best, counts[best]
