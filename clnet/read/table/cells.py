"""What one cell holds: a number in some locale's spelling, a missing value, or text."""

import math
import re

from clnet.read.vocabulary import ABSENT

PADDING = " \xa0\ufeff\u200b\x1a"
_NO_TEXT = {"", "na", "nan", "n/a", "null", "<na>", "n.a.", "#n/a", "#nv", "#n/d", "#n/b"}
ABSENT_TEXTS = _NO_TEXT | set(map(str.upper, _NO_TEXT)) | {"NaN", "N/a", "Null", ABSENT}
MISSING = _NO_TEXT | {"-nan", "none", ".", "?", "-", "--"}
_GAPS = " '\u2019\xa0\u202f\u2009"
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)


def _spelling(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}{_GAPS}]\d{{3}})+"
    if group == ",":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # India
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+\u2212]?(?:{digits})(?:[eE][-+]?\d+)?", re.ASCII)


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(_GAPS + group), mark: ".", "\u2212": "-"})
    for mark, group in (".,", ",.")
}


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(SPELLINGS["."].fullmatch(cell) or SPELLINGS[","].fullmatch(cell) or _INFINITE.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_absent(cell: str) -> bool:
    """Tell whether a cell of text is missing. There "None" and "-" are values, and Na is sodium."""
    return cell in ABSENT_TEXTS


def is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def is_whole(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) < 19


def value_of(cell: str, mark: str) -> float | None:
    """NaN for a missing value, and None for what is no number with this decimal mark."""
    cell = cell.strip(PADDING + "\t")
    if SPELLINGS[mark].fullmatch(cell):
        return float(cell.translate(_PLAIN[mark]))
    if is_missing(cell):
        return math.nan
    return float(cell) if _INFINITE.fullmatch(cell) else None
