"""Naming several things in a sentence, and the first of a ranking with its ties."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike


def joined(words: Iterable[str]) -> str:
    """Return "A, B and C".

    Parameters
    ----------
    words
        One or more.
    """
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def leaders(name: Callable[[int], str], merits: ArrayLike, limit: int = 3, form: str = "") -> str:
    """Name the first of a ranking and say which are tied, as in "A (9); B, C and 4 more (tied at 7)".

    Parameters
    ----------
    name
        Gives the name at a place in the ranking, from 0.
    merits
        The ranked values, the best first. They are tied only if they are equal.
    limit
        The most names to give.
    form
        A format for a merit, such as ``"z {:.3g}"``. Without one, no merit is given.
    """
    values = np.asarray(merits)
    named = min(limit, len(values))
    parts, start, has_ties = [], 0, False
    while start < named:
        count = max(1, int(np.count_nonzero(values[start:] == values[start])))
        names = [name(at) for at in range(start, min(start + count, named))]
        remark = form.format(values[start].item())
        if count > 1:
            has_ties = True
            remark = f"tied at {remark}" if form else "tied"
        if count > len(names):
            names.append(f"{count - len(names):,} more")
        parts.append(joined(names) + (f" ({remark})" if remark else ""))
        start += count
    return ("; " if has_ties else ", ").join(parts)
