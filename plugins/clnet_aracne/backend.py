"""What the statistics ask of a back end, and the number formats that both back ends keep to.

MI is estimated by adaptive partitioning (``ops.Estimator``). The square of ranks is cut into four, and so is
any cell whose four counts give a chi-square above 7.815. MI is the sum over uncut cells of p ln(p / area).
The estimators differ only in what they halve, and in the fewest samples that a cell must have to be cut:

- aracne-ap halves the ranks, and the larger half has the lower values. It cuts cells of 3.
- aracne3 halves the unit interval, with rank r at r / (n + 1). It cuts cells of 4.
- gpu-aracne halves the ranks, and the larger half has the higher values. It cuts cells of 8.

DPI removes an edge if its MI is below 1 - tolerance times that of the next weakest in a triangle of two
regulators and any gene. All edges are judged before any is removed.
"""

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

Name = Literal["mi", "votes", "scores"]  # of a back end's matrices
Progress = Callable[[float], None]
estimator_for = lru_cache(maxsize=4)(ops.Estimator)


class Backend(Protocol):
    """The MI, votes and scores on one device, as regulators by genes. The regulators are the first genes.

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
        """Count the MIs in each of the bins of width 2^shift from ``low``, and last those above."""

    def vote(self, threshold: int, dpi_factor: int | None) -> None:
        """Add a vote to each pair whose MI reaches the threshold and, given a factor, survives DPI."""

    def clear(self) -> None:
        """Forget the votes and the scores."""

    def moments(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """Return (sum, sum of squares) of the shifted MIs, for each row and for each column."""

    def add_scores(self, by_row: NDArray[np.float32], by_column: NDArray[np.float32]) -> None:
        """Add each pair's CLR score, given (mean, score units per shifted MI) for its row and column."""

    def tiles(self, name: Name) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Yield one of the matrices as (columns, their values). Don't keep or change the values."""


def tested_pairs(backend: Backend) -> int:
    """Count the pairs of a regulator and another gene. Two regulators count in both directions."""
    return backend.regulators * (backend.genes - 1)


def pairs_reaching(backend: Backend, low: int, shift: int) -> NDArray[np.int64]:
    """Count the MIs at or above the start of each bin of that ``histogram``."""
    return np.cumsum(backend.histogram(low, shift)[::-1])[:0:-1]


def dpi_factor(tolerance: float) -> int:
    """Return the factor by which an edge's MI is raised before DPI compares it with the other two."""
    return round((1 << TOLERANCE_BITS) / (1 - tolerance))
