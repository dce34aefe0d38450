"""Small helpers for messages."""

from collections.abc import Iterable
from difflib import get_close_matches

from clnet import ops


def nearest_first(wanted: str, names: Iterable[str], limit: int = 12) -> str:
    """The choices, with those that were likely meant in front."""
    distinct = list(dict.fromkeys(names))
    folded = {name.casefold(): name for name in distinct}
    return ops.examples(
        [*(folded[name] for name in get_close_matches(wanted.casefold(), folded)), *distinct], limit
    )


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
