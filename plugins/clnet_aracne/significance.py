"""The null model, which is the MI of independent genes, and the threshold and q-values that it gives.

P-values are counted down to 0.001. Below that they come from an exponential tail fitted to the top 1% of the
null, but never fall more than three standard errors below the count (``ops.Null``).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, ops
from clnet_aracne.backend import Backend, pairs_reaching, tested_pairs

if TYPE_CHECKING:
    from clnet import Engine

DEFAULT_FDR = 0.05
NULL_REGULATORS, NULL_TARGETS = 400, 2500  # a million pairs
VALUES_AT_ONCE = 1 << 16


class NullSampler:
    """A source of null models: random permutations, put through the same back end and resample as the data.

    The permutations do not depend on the run's seed: a threshold belongs to the estimator and the resample.
    ``make_backend`` takes them, and how many of them are regulators. An ``engine`` sorts them sooner.
    """

    def __init__(
        self,
        samples: int,
        make_backend: Callable[[NDArray[np.uint32], int], Backend],
        engine: "Engine | None" = None,
    ) -> None:
        order = ops.null_order(NULL_REGULATORS + NULL_TARGETS, samples, engine)
        self._backend = make_backend(order, NULL_REGULATORS)
        self._without_repeats: dict[int, ops.Null] = {}

    def null_for(self, copies: NDArray[np.intp]) -> ops.Null:
        """Return the null model of a resample that holds each sample this many times."""
        if copies.max() > 1:  # repeats look like dependence, by an amount that each bootstrap has of its own
            return self._draw(copies)
        drawn = int(copies.sum())
        if drawn not in self._without_repeats:
            self._without_repeats[drawn] = self._draw((np.arange(len(copies)) < drawn).astype(np.intp))
        return self._without_repeats[drawn]

    def _draw(self, copies: NDArray[np.intp]) -> ops.Null:
        self._backend.rank(copies)
        self._backend.estimate()
        mi = np.hstack([tile for _, tile in self._backend.tiles("mi")])
        return ops.Null(mi[:, NULL_REGULATORS:].ravel())


@dataclass(frozen=True)
class ThresholdRule:
    """How the threshold of MI is chosen. At most one of the three is given."""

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
        """Return the least MI that passes, of those in the back end. A given threshold draws no null."""
        if self.mi_threshold is not None:
            return math.ceil(min(self.mi_threshold / ops.Estimator.UNIT, ops.Null.UNREACHABLE))
        if self.p_value is not None:
            return null().threshold(self.p_value)
        return fdr_threshold(backend, null(), self.fdr or DEFAULT_FDR)


def fdr_threshold(backend: Backend, null: ops.Null, fdr: float) -> int:
    """Return the least MI T with p(T) <= fdr * max(pairs at or above T, 1) / pairs: Benjamini-Hochberg's.

    No MI leaves the device. A histogram shows which bins could hold T, and finer ones look inside those.
    """
    pairs = tested_pairs(backend)

    def search(low: int, width: int) -> int | None:
        shift = max(0, (width - 1) // backend.bins).bit_length()
        reaching = pairs_reaching(backend, low, shift)
        starts = low + (np.arange(backend.bins) << shift)
        hopeful = null.pvalue(starts + (1 << shift) - 1) * pairs <= fdr * np.maximum(reaching, 1)
        for start in starts[hopeful & (starts < ops.Null.UNREACHABLE)].tolist():
            if (found := search(start, 1 << shift) if shift else start) is not None:
                return int(found)
        return None

    low = null.threshold(fdr)
    lone_edge = null.threshold(fdr / pairs)  # passes even if no other pair does
    found = search(low, lone_edge - low)
    return lone_edge if found is None else found


def least_relevant(backend: Backend, null: ops.Null, threshold: int) -> int:
    """Return the MI below which no pair can lower the q-value of one that reaches the threshold."""
    # A q-value is never below its p-value, and none of those exceeds the threshold's own ratio.
    reaching = max(1, int(backend.histogram(threshold, 0).sum()))
    return min(threshold, null.threshold(float(null.pvalue(threshold)) * tested_pairs(backend) / reaching))


def qvalues(
    relevant: NDArray[np.int32], pairs: int, null: ops.Null, mi: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Return Benjamini-Hochberg q-values of ``mi``, which are among the ``relevant``. Those get sorted.

    Going by blocks takes a quarter of the time of one pass, and spares 500 MB for ten million values.
    """
    relevant.sort()
    listing = np.argsort(mi)
    places = np.searchsorted(relevant, mi[listing])

    def least_ratios(block: slice) -> tuple[NDArray[np.float64], float]:
        reaching = len(relevant) - np.arange(block.start, block.stop)
        least = np.minimum.accumulate(null.pvalue(relevant[block]) * pairs / reaching)
        inside = slice(*np.searchsorted(places, (block.start, block.stop)))
        return least[places[inside] - block.start], least[-1]

    q, done, before = np.empty(len(mi)), 0, 1.0
    for own, last in ops.thread_map(least_ratios, ops.slices(len(relevant), VALUES_AT_ONCE)):
        q[listing[done : done + len(own)]] = np.minimum(own, before)
        done, before = done + len(own), min(before, last)
    return q
