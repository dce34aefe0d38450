"""Small helpers for messages."""

from collections.abc import Sequence

from clnet import ops


def listing(names: Sequence[str], limit: int = 5) -> str:
    """A count and the first few names, as in "(12): a, b and 10 more"."""
    return f"({len(names):,}): {ops.examples(names, limit)}"
