"""What a score's run hands to the tables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import ops

THREADS = 8
_TURN_CELLS = 1 << 17


@dataclass
class Scores:
    """Columns by title, each an array by query and set, or by query and profile. Both have a ``score``.

    A column that has ``labels`` holds their positions.

    ``flat`` marks the sets that no query can tell from chance. ``background`` counts the sets behind the
    reference null, and is None under sscMap's.
    """

    of_sets: dict[str, NDArray[Any]]
    of_profiles: dict[str, NDArray[Any]]
    labels: dict[str, tuple[str, ...] | NDArray[Any]] = field(default_factory=dict)
    flat: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    background: int | None = None

    @property
    def order_by(self) -> str:
        """The column that a query's rows follow."""
        return "score" if self.background is None else "z"

    def row(self, title: str, query: int) -> NDArray[Any]:
        """Return one query's values of a column of the sets."""
        cells = self.of_sets[title][query]
        return np.asarray(np.take(self.labels[title], cells) if title in self.labels else cells)


def turns(rows: int, width: int) -> list[slice]:
    """Runs of rows that are worth a thread's while."""
    return ops.slices(rows, _TURN_CELLS // width)
