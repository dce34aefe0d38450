"""From a null model to an MI threshold and q-values, over all tested pairs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, ops
from clnet_aracne.backend import Backend, tested_pairs

DEFAULT_FDR = 0.05
_VALUES_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Rule:
    """How the threshold is chosen. At most one of the three is given."""

    fdr: float | None = None
    p_value: float | None = None
    mi_threshold: float | None = None

    def __post_init__(self) -> None:
        given = ["--" + name.replace("_", "-") for name, value in vars(self).items() if value is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the threshold. Give only one of them.")

    def __str__(self) -> str:
        if self.mi_threshold is not None:
            return "as given"
        return f"FDR {self.fdr or DEFAULT_FDR:g}" if self.p_value is None else f"p = {self.p_value:g}"

    def threshold(self, backend: Backend, null: Callable[[], ops.Null]) -> int:
        """The least MI that passes, for the MIs that the back end holds. A given one draws no null."""
        if self.mi_threshold is not None:
            return math.ceil(min(self.mi_threshold / ops.Estimator.UNIT, ops.Null.UNREACHABLE))
        if self.p_value is not None:
            return null().threshold(self.p_value)
        return fdr_threshold(backend, null(), self.fdr or DEFAULT_FDR)


def fdr_threshold(backend: Backend, null: ops.Null, fdr: float) -> int:
    """Benjamini-Hochberg, exactly: the least T with p(T) <= fdr * max(pairs at or above T, 1) / pairs.

    No MI leaves the device. A histogram shows which bins could hold T, and finer ones look inside those.
    """
    pairs = tested_pairs(backend)

    def search(low: int, width: int) -> int | None:
        shift = max(0, (width - 1) // backend.bins).bit_length()
        reaching = np.cumsum(backend.histogram(low, shift)[::-1])[:0:-1]
        starts = low + (np.arange(backend.bins) << shift)
        hopeful = null.pvalue(starts + (1 << shift) - 1) * pairs <= fdr * np.maximum(reaching, 1)
        for start in starts[hopeful & (starts < ops.Null.UNREACHABLE)].tolist():
            if (found := search(start, 1 << shift) if shift else start) is not None:
                return int(found)
        return None

    low, lone_edge = null.threshold(fdr), null.threshold(fdr / pairs)
    found = search(low, lone_edge - low)
    return lone_edge if found is None else found


def least_relevant(backend: Backend, null: ops.Null, threshold: int) -> int:
    """No MI below this can lower the q-value of one that reaches the threshold."""
    # A q-value is never below its p-value, and none of those exceeds the threshold's own ratio.
    reaching = max(1, int(backend.histogram(threshold, 0).sum()))
    return min(threshold, null.threshold(float(null.pvalue(threshold)) * tested_pairs(backend) / reaching))


def qvalues(
    relevant: NDArray[np.int32], pairs: int, null: ops.Null, mi: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Benjamini-Hochberg q-values of ``mi``, which are among the ``relevant`` MIs. Those get sorted."""
    relevant.sort()
    listing = np.argsort(mi)
    places = np.searchsorted(relevant, mi[listing])

    def least_ratios(run: slice) -> tuple[NDArray[np.float64], float]:
        reaching = len(relevant) - np.arange(run.start, run.stop)
        least = np.minimum.accumulate(null.pvalue(relevant[run]) * pairs / reaching)
        return least[places[slice(*np.searchsorted(places, (run.start, run.stop)))] - run.start], least[-1]

    q, done, before = np.empty(len(mi)), 0, 1.0
    for own, last in ops.thread_map(least_ratios, ops.slices(len(relevant), _VALUES_AT_ONCE)):
        q[listing[done : done + len(own)]] = np.minimum(own, before)
        done, before = done + len(own), min(before, last)
    return q
