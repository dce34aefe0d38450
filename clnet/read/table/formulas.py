"""Keeping labels text in a spreadsheet, which would run one such as =A1 or -Dox as a formula.

The guard is an apostrophe in front. Reading takes it off again, so a label that looks guarded gets another.
"""

import re

_GUARDED = r"'+[=+\-@]"
_SIGNED = r"[+\-](?!\d*\.?\d*$)"  # -1 is a number, and a lone sign is text
# Programs read TSV more often than people do, so there a sign counts only before what can call a function.
_IN_CSV = re.compile(rf"{_GUARDED}|[=@]|{_SIGNED}")
_IN_TSV = re.compile(rf"{_GUARDED}|[=@]|[+\-].*[(|!]", re.DOTALL)
_HAS_GUARD = re.compile(_GUARDED)


def guarded(label: str, separator: str) -> str:
    """Return a label as a file with this separator must spell it."""
    return f"'{label}" if (_IN_TSV if separator == "\t" else _IN_CSV).match(label) else label


def unguarded(cell: str) -> str:
    """Return the label that a cell spells."""
    return cell[1:] if cell[:1] == "'" and _HAS_GUARD.match(cell) else cell
