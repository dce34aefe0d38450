"""Words that stand for a direction or for yes and no, in cells and in names."""

import re
from collections.abc import Sequence

TRUTH = dict.fromkeys(["true", "yes", "y", "t", "wahr"], 1.0)
TRUTH |= dict.fromkeys(["false", "no", "n", "f", "falsch"], 0.0)
_ENDS = "(ion|es|e|ed|s|or|ing|ory)?"
_UP = rf"\+|--?>|up|pos|positive|(up.?regulat|activat|stimulat|induct?|increas){_ENDS}|promotes|enhances"
_DOWN = (
    rf"-|--?\||down|dn|neg|negative|(down.?regulat|(in|de)activat|repress|inhibit|suppress|decreas){_ENDS}"
)
_NEITHER = r"\+/?-|\?|unknown|dual|both|n\.?s\.?|no|not|(not|non).?sig.*|no.?change|stable|unchanged"
_WORD = re.compile(
    rf"((transcriptional|direct|sig)[ _])?((?P<up>{_UP})|(?P<down>{_DOWN})|{_NEITHER})"
    r"([ _](activity|quantity|expression|regulation|genes).*)?"
)
# These tell a direction even alone. "Inhibitory" or "stimulated" may describe a cell.
_PLAIN = re.compile(r"\+|(up|down).*|(activat|repress|inhibit)(ion|es|s)|activator|repressor", re.IGNORECASE)
_ENDING = re.compile(r"(?:(.*?)[_.\- ])?(up|dn|down)(?:[_.\- ]?regulated)?(?:[_.\- ]?genes)?", re.IGNORECASE)


def sign_of(cell: str) -> float | None:
    """Return 1 for a word such as "activation", -1 for "down", 0 for "unknown" or both, and else None."""
    found = [_WORD.fullmatch(word.strip()) for word in cell.lower().split(";")]
    signs = {1.0 if word["up"] else -1.0 if word["down"] else 0.0 for word in found if word}
    if not all(found):
        return None
    return signs.pop() if len(signs) == 1 else 0.0


def tell_directions(cells: Sequence[str]) -> bool:
    """Tell whether a column's cells are mostly such words. A dash with no plus beside it is a blank."""
    signs = {cell: sign_of(cell) for cell in set(cells) if cell != "-" or "+" in cells}
    known = [cell for cell in cells if signs.get(cell) is not None]
    plain = any(sign and _PLAIN.fullmatch(cell) for cell, sign in signs.items())
    return 2 * len(known) >= sum(cell in signs for cell in cells) and (plain or {1, -1} <= {*signs.values()})


def direction(name: str) -> tuple[str, int]:
    """Split off an ending such as _UP or _downregulated. Return the rest, and the ending's sign or 0."""
    found = _ENDING.fullmatch(name)
    return (found[1] or "", 1 if found[2].lower() == "up" else -1) if found else (name, 0)
