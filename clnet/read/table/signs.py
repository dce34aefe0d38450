"""Words that stand for a direction or for yes and no, in cells and in names."""

import re

TRUTH = dict.fromkeys(["true", "yes", "y", "t", "wahr"], 1.0)
TRUTH |= dict.fromkeys(["false", "no", "n", "f", "falsch"], 0.0)
_SYMBOLS = {
    "+": 1.0,
    "->": 1.0,
    "-->": 1.0,
    "-": -1.0,
    "-|": -1.0,
    "--|": -1.0,
    "+-": 0.0,
    "+/-": 0.0,
    "?": 0.0,
}
_UP = r"up(?![a-z\d])|upreg|(?<![a-z])activat|stimulat|induc|promotes|enhances|increas|positive"
_DOWN = r"(down|dn)(?![a-z\d])|downreg|(in|de)activat|repress|inhibit|suppress|decreas|negative"
_NEITHER = r"unknown|dual|both|n\.?s\.?|no|not|(not|non).?sig.*|no.?change|stable|unchanged"
_WORD = re.compile(f"(?:{_UP}|{_DOWN}).*|{_NEITHER}")
_ENDING = re.compile(r"(?:(.*?)[_.\- ])?(up|dn|down)(?:[_.\- ]?regulated)?(?:[_.\- ]?genes)?", re.IGNORECASE)


def sign_of(cell: str) -> float | None:
    """Return 1 for a word such as "activation", -1 for "down", 0 for "unknown" or both, and else None."""
    word = cell.lower()
    if not _WORD.fullmatch(word):
        return _SYMBOLS.get(word)
    up, down = (re.search(rf"(?<![a-z])(?:{stems})", word) for stems in (_UP, _DOWN))
    return 0.0 if bool(up) == bool(down) else 1.0 if up else -1.0


def direction(name: str) -> tuple[str, int]:
    """Split off an ending such as _UP or _downregulated. Return the rest, and the ending's sign or 0."""
    found = _ENDING.fullmatch(name)
    return (found[1] or "", 1 if found[2].lower() == "up" else -1) if found else (name, 0)
