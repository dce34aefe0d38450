"""The three adaptive-partitioning estimators, as tables that one kernel reads.

A side of a cell is a node of a binary heap: 1 is the whole range, and 2i and 2i + 1 are the halves of i.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Estimator = Literal["aracne-ap", "aracne3", "gpu-aracne"]

SUM_BITS = 56  # MI is summed in 64-bit integers, in units of 2^-56 nats
MI_BITS = 26  # and kept in 32-bit integers, in units of 2^-26 nats
MI_UNIT = 2.0**-MI_BITS
SELF = -1  # stands for a gene's MI with itself, and is below every threshold
MAX_LEVELS = 20
MAX_SAMPLES = 2_000_000  # these need no more than MAX_LEVELS halvings

_MIN_COUNT = {"aracne-ap": 3, "aracne3": 4, "gpu-aracne": 8}


@dataclass(frozen=True)
class Tables:
    """An estimator, for one number of samples."""

    samples: int
    levels: int
    code_of_rank: NDArray[np.uint32]  # the path from the root to each rank, lowest rank first
    margins: NDArray[np.uint32]  # how many samples each quarter of the range holds
    entropy: NDArray[np.int64]  # by count k: k ln k / n
    narrowing: NDArray[np.int64]  # by node: ln(parent's width / own width) / n
    min_count: int  # a cell with fewer samples is never cut
    cut_on_equal: bool  # whether a chi-square of exactly 7.815 cuts


@lru_cache(maxsize=4)
def tables_for(estimator: Estimator, samples: int) -> Tables:
    # A cell is cut only if one of its children holds three samples, so halving ends at sides of two.
    levels = 2
    while np.bincount(codes := _codes(estimator, samples, levels)).max() > 2:
        levels += 1
    counts = [np.bincount(codes >> (levels - depth), minlength=1 << depth) for depth in range(levels + 1)]
    widths = [0, *np.concatenate(counts).tolist()]
    ratios = [1.0, 1.0] + [
        2.0 if estimator == "aracne3" else widths[node // 2] / widths[node] if widths[node] else 1.0
        for node in range(2, len(widths))
    ]

    def fixed_point(values: list[float]) -> NDArray[np.int64]:
        return np.array([round(value * 2**SUM_BITS / samples) for value in values], np.int64)

    return Tables(
        samples=samples,
        levels=levels,
        code_of_rank=codes.astype(np.uint32),
        margins=counts[2].astype(np.uint32),
        entropy=fixed_point([k * math.log(max(k, 1)) for k in range(samples + 1)]),
        narrowing=fixed_point([math.log(ratio) for ratio in ratios]),
        min_count=_MIN_COUNT[estimator],
        cut_on_equal=estimator == "gpu-aracne",
    )


def _codes(estimator: Estimator, samples: int, levels: int) -> NDArray[np.int64]:
    ranks = np.arange(1, samples + 1, dtype=np.int64)
    if estimator == "aracne3":  # halves the unit interval, where rank r lies at r / (n + 1)
        return (ranks << levels) // (samples + 1)
    places = samples + 1 - ranks  # the others halve (0, n], where the largest value lies at 1
    low, high, codes = np.zeros_like(ranks), np.full_like(ranks, samples), np.zeros_like(ranks)
    for _ in range(levels):
        middle = (low + high + (estimator == "gpu-aracne")) // 2
        upper = places > middle
        low, high, codes = np.where(upper, middle, low), np.where(upper, high, middle), 2 * codes + upper
    return codes
