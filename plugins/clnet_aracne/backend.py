"""What the statistics ask of a back end, and the number formats that both back ends keep to."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from clnet import ops

MAX_BINS = 4096
TOLERANCE_BITS = 20  # DPI compares MI times a whole factor, in units of 2^-20
MOMENT_SHIFT = 8  # bits dropped from MI, so that a sum of squares fits 64 bits
MAX_VOTES = 65535
SELF = -1  # stands for a gene's MI with itself, and is below every threshold

Held = Literal["mi", "votes", "scores"]
Progress = Callable[[float], None]
estimator_for = lru_cache(maxsize=4)(ops.Estimator)


class Backend(Protocol):
    """Holds matrices of regulators by genes. The regulators are the first genes.

    Both back ends give the same integers. Only the number of histogram bins depends on the device.
    """

    regulators: int
    genes: int
    bins: int

    def rank(self, copies: NDArray[np.intp]) -> None:
        """Rank every gene afresh within a resample that holds each sample this many times."""

    def estimate(self, progress: Progress | None = None) -> None:
        """Compute the MI of every pair in that resample. The shares told to ``progress`` add up to 1."""

    def histogram(self, low: int, shift: int) -> NDArray[np.int64]:
        """How many MIs lie in each of the bins of width 2^shift from ``low``, and last how many above."""

    def vote(self, threshold: int, dpi_factor: int | None) -> None:
        """Add a vote to each pair whose MI reaches the threshold and, given a factor, survives DPI."""

    def clear(self) -> None:
        """Forget the votes and the scores."""

    def moments(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """(Sum, sum of squares) of the shifted MIs, for each row and for each column."""

    def add_scores(self, by_row: NDArray[np.float32], by_column: NDArray[np.float32]) -> None:
        """Add each pair's CLR score, given (mean, score units per shifted MI) for its row and column."""

    def tiles(self, held: Held) -> Iterator[tuple[int, NDArray[Any]]]:
        """One of the matrices, as (first column, block of columns). Don't keep or change a block."""


def tested_pairs(backend: Backend) -> int:
    """Ordered pairs: two regulators count in both directions."""
    return backend.regulators * (backend.genes - 1)


def distinct_pairs(regulators: int, genes: int) -> int:
    return regulators * (genes - regulators) + regulators * (regulators - 1) // 2
