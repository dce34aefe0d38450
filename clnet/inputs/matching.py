"""Finding listed names among a matrix's labels, when the two spell them differently."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

# Only accessions have versions: AC004556.1 and AC004556.2 are different genes, and so are ZK617.1 and .2.
_VERSIONED = re.compile(
    r"([A-Z]+\d{7,}|[NX][MRP]_\d+|[A-Z]+[\dCM]+G\d{5,})(?:\.\d+)+(?:_\d+)?", re.IGNORECASE
)
_BRACKETED = re.compile(r"(\S+) ?\((\S+)\)")
_ENSEMBL_FIRST = re.compile(r"(ENS[A-Z]*\d{11}(?:\.\d+)?)[_:, -]+(?!PAR_Y|\d+$)(.+)")
_ENSEMBL_LAST = re.compile(r"(.+?)[_:, -]+(ENS[A-Z]*\d{11}(?:\.\d+)?)")


def _parts(label: str) -> list[str]:
    """TP53|7157, TP53 (7157) and ENSG00000141510_TP53 each hold two names."""
    if "|" in label or "///" in label:
        return [part for part in map(str.strip, label.replace("///", "|").split("|")) if part.strip("?-")]
    if "(" not in label and "ENS" not in label:
        return []
    found = _BRACKETED.fullmatch(label) or _ENSEMBL_FIRST.fullmatch(label) or _ENSEMBL_LAST.fullmatch(label)
    return list(found.groups()) if found else []


def _unversioned(label: str) -> str:
    if label.endswith(".0") and label[:-2].isdigit():  # an id that has been a float
        return label[:-2]
    return found[1] if "." in label and (found := _VERSIONED.fullmatch(label)) else label


def _folded(label: str) -> str:
    return unicodedata.normalize("NFC", _unversioned(label)).casefold()


def _dotted(label: str) -> str:
    """As R spells a column's name."""
    return label.replace("-", ".")


def _keys(spelling: Callable[[str], str], split: bool, most: int | None = None) -> Callable[[str], list[str]]:
    return lambda label: [spelling(part) for part in ([label, *_parts(label)[:most]] if split else [label])]


# From the strictest to the loosest: how each way is called, and the keys of a listed name and of a label.
# Later parts of a listed name may be no names at all, as in ENST...|ENSG...|...|protein_coding.
_WAYS = {
    "exact": (_keys(str, False), _keys(str, False)),
    "version": (_keys(_unversioned, False), _keys(_unversioned, False)),
    "part": (_keys(_unversioned, True, 2), _keys(_unversioned, True)),
    "punctuation": (_keys(_dotted, False), _keys(_dotted, False)),
    "case": (_keys(_folded, True, 2), _keys(_folded, True)),
}


@dataclass(frozen=True)
class Match:
    way: str
    rows: list[int]


def match(names: Iterable[str], labels: Sequence[str]) -> dict[str, Match]:
    """Each name that is found, by the strictest way that finds it.

    Letter case tells some genes apart, such as the fly's dl and Dl. So it is ignored only for a name that
    then has one row, which no stricter way has given to another name.
    """
    found: dict[str, Match] = {}
    left = list(dict.fromkeys(names))
    for way, (keys_of_name, keys_of_label) in _WAYS.items():
        if not left:
            break
        index = defaultdict[str, list[int]](list)
        for row, label in enumerate(labels):
            for key in set(keys_of_label(label)):
                index[key].append(row)
        taken = {row for each in found.values() for row in each.rows}
        for name in left:
            rows = next((index[key] for key in keys_of_name(name) if key in index), None)
            if rows and (way != "case" or (len({labels[row] for row in rows}) == 1 and rows[0] not in taken)):
                found[name] = Match(way, rows)
        left = [name for name in left if name not in found]
    return found
