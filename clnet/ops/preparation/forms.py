"""The forms that expression values take, and how each was made from counts."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FEWEST_GENES = 100  # with fewer, the genes' total says more of their biology than of depth
LARGEST_LOG, LARGEST_COUNT = 30, 1e9
BASES = (2.0, math.e, 10.0)
MANY_ZEROS = 0.4  # as a share of the values


class Kind(StrEnum):
    """What the values are. The text is for messages and ``run.json``."""

    COUNTS = "counts"
    EXPECTED = "expected counts"
    NORMALISED_COUNTS = "normalised counts"
    SPARSE = "normalised single-cell values"
    SCALED = "scaled or residual single-cell values"
    NORMALISED = "normalised values"


@dataclass(frozen=True)
class Form:
    """How the values were made from counts, if they were.

    Logarithms have a ``base``, and are ``log(count + pseudocount)``. ``zero`` is the value that stands for no
    count, unless that is each sample's ``own_floor``. In a ``panel``, the genes are too few or too alike for
    their total to measure depth. It is ``undecided`` if its counts rise and fall together, which depth would
    cause and so would shared biology. ``mostly_zero`` says whether the counts are best held sparse.
    """

    kind: Kind
    base: float | None = None
    pseudocount: float = 1.0
    zero: float = 0.0
    own_floor: bool = False
    panel: bool = False
    undecided: bool = False
    mostly_zero: bool = False

    @property
    def has_counts(self) -> bool:
        """Whether counts can be recovered from the values."""
        return self.kind in (Kind.COUNTS, Kind.EXPECTED, Kind.NORMALISED_COUNTS)

    def __str__(self) -> str:
        return f"logs of {self.kind}" if self.base else str(self.kind)

    def unlogged(self, above_zero: Floats) -> Floats:
        """Undo the logarithm, if any, of values from which ``zero`` has been subtracted."""
        if self.base is None:
            return above_zero
        return np.asarray(np.expm1(above_zero * math.log(self.base)) * self.pseudocount)


AS_GIVEN = Form(Kind.NORMALISED)


def some_samples(values: NDArray[Any]) -> NDArray[Any]:
    """Take at most 40 of the rows, evenly spaced."""
    return values[:: -(-len(values) // 40)]
