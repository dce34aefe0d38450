"""A signature as its file lists it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clnet import Sheet


@dataclass
class Listed:
    """A weight has its gene's direction, and a size that grows with its importance.

    ``place`` says where the gene at a position is written. ``weighted`` says that the file gave the weights,
    which else come from the order of its genes. ``most`` is how many genes may be taken each way. ``sign`` is
    that of a list without a partner.
    """

    name: str
    source: str
    genes: list[str]
    weights: NDArray[np.float64]
    place: Callable[[int], str]
    weighted: bool = False
    most: float = math.inf
    sign: int = 0

    @classmethod
    def of(
        cls, name: str, sheet: Sheet, rows: Sequence[int], genes: list[str], weights: ArrayLike, **more: Any
    ) -> "Listed":
        return cls(
            name,
            sheet.source,
            genes,
            np.asarray(weights, np.float64),
            lambda at: sheet.place(rows[at]),
            **more,
        )

    def joined(self, other: "Listed") -> "Listed":
        def place(at: int) -> str:
            return self.place(at) if at < len(self.genes) else other.place(at - len(self.genes))

        source = " and ".join(dict.fromkeys([self.source, other.source]))
        genes, weights = self.genes + other.genes, np.append(self.weights, other.weights)
        return Listed(self.name, source, genes, weights, place, most=min(self.most, other.most))


def goes_both_ways(weights: NDArray[np.float64]) -> bool:
    return bool((weights < 0).any() and (weights > 0).any())
