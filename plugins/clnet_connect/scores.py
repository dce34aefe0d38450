"""What a score's run hands to the tables."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from clnet import ops

THREADS = 16
_TURN_CELLS = 1 << 17


@dataclass
class Scores:
    """Columns by title, each an array by query and set, or by query and profile. Both have a ``score``.

    A column that has ``labels`` holds their positions.
    """

    of_sets: dict[str, NDArray[Any]]
    of_profiles: dict[str, NDArray[Any]]
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)


def turns(rows: int, width: int) -> list[slice]:
    """Runs of rows that are worth a thread's while."""
    return ops.slices(rows, _TURN_CELLS // width)
