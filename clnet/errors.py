"""The failures that clnet explains to its user, and helpers for their wording."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clnet.result import Result


class ClnetError(Exception):
    """A failure whose message says what happened and what to do. The command exits with 1.

    If a run fails after work that is worth keeping, ``partial`` is a ``Result`` that holds it.
    """

    partial: "Result | None" = None


class InputError(ClnetError, ValueError):
    """A file, matrix or option that cannot be used. The command exits with 2."""


class DeviceError(ClnetError):
    """An OpenCL device is missing, or cannot do what was asked."""


class ClnetWarning(UserWarning):
    """The run goes on, but something was set aside or deserves a look."""


def examples(names: Iterable[str], limit: int = 5) -> str:
    """The first few distinct names and how many more there are, for a message."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - limit:,} more" if len(distinct) > limit else ""
    return ", ".join(shorten(name) for name in distinct[:limit]) + more


def nearest_first(wanted: str, names: Iterable[str], limit: int = 12) -> str:
    """List the choices for a message, with those that were likely meant in front."""
    from difflib import get_close_matches

    distinct = list(dict.fromkeys(names))
    folded = {name.casefold(): name for name in distinct}
    return examples(
        [*(folded[name] for name in get_close_matches(wanted.casefold(), folded)), *distinct], limit
    )


def shorten(text: str, limit: int = 60) -> str:
    """Text from a file, cut to a length that suits a message."""
    return text if len(text) <= limit else text[:limit] + "..."


def printable(text: str) -> str:
    """Names come from files, and a control character in one must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
