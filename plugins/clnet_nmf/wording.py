"""Small helpers for messages."""

from collections.abc import Sequence


def listing(names: Sequence[str], limit: int = 5) -> str:
    """A count and the first few names, as in "(12): a, b and 10 more"."""
    shown = ", ".join(name if len(name) <= 60 else name[:60] + "..." for name in names[:limit])
    return f"({len(names):,}): {shown}" + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
