"""Every triplet passes through the back end once, and only those with the smallest p-values are held."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_cmi.backend import Backend, blocks, contrast, splits_of
from clnet_cmi.candidates import Candidates
from clnet_cmi.genes import Genes
from clnet_cmi.nulls import Nulls

# The modulator and the edge are places in the lists of ``Genes``. ``delta`` is in ``Estimator.UNIT``.
HIT = np.dtype([("modulator", "i4"), ("edge", "i8"), ("delta", "i4"), ("pvalue", "f8")])
Hits = NDArray[np.void]


class Best:
    """The ``most`` triplets with the smallest p-values up to ``cutoff``, which falls as it fills.

    Ties go by modulator and edge, so the order in which triplets arrive changes nothing.
    """

    def __init__(self, most: int, cutoff: float, edges: int) -> None:
        self.cutoff, self._most, self._edges = cutoff, most, edges
        self._held = [np.empty(0, HIT)]

    def add(self, hits: Hits) -> None:
        self._held.append(hits[hits["pvalue"] <= self.cutoff])
        if sum(map(len, self._held)) >= 2 * self._most:
            self._prune()

    def hits(self) -> Hits:
        """The best first."""
        self._prune()
        hits = self._held[0]
        hits = hits[np.argsort(self._numbers(hits))]
        return hits[np.argsort(hits["pvalue"], kind="stable")]

    def _numbers(self, hits: Hits) -> NDArray[np.int64]:
        return np.asarray(hits["modulator"].astype(np.int64) * self._edges + hits["edge"])

    def _prune(self) -> None:
        hits = np.concatenate(self._held)
        if len(hits) > self._most:
            self.cutoff = float(np.partition(hits["pvalue"], self._most - 1)[self._most - 1])
            better, tied = hits[hits["pvalue"] < self.cutoff], hits[hits["pvalue"] == self.cutoff]
            hits = np.concatenate([better, tied[np.argsort(self._numbers(tied))[: self._most - len(better)]]])
        self._held = [hits]


def scan(
    backend: Backend,
    genes: Genes,
    candidates: Candidates,
    nulls: Nulls,
    best: Best,
    advance: Callable[[float], None],
) -> None:
    """``advance`` is told what share of the work each step was."""
    modulators = np.flatnonzero(candidates.tested)
    for run, block in blocks(backend, genes.order, genes.edges, genes.tail):
        cutoff, floors = -1.0, np.empty(0, np.int32)
        for batch in ops.slices(len(modulators), block.batch):
            if cutoff != best.cutoff:
                cutoff, floors = best.cutoff, nulls.floors(best.cutoff, run)
            some = modulators[batch]
            found = block.sift(splits_of(genes.order[genes.modulators[some]], genes.tail), floors)
            modulator, edge = some[found[:, 0]], found[:, 1].astype(np.intp) + run.start
            if len(tested := np.flatnonzero(candidates.is_tested(modulator, edge))):
                hits, (low, high) = np.empty(len(tested), HIT), found[tested, 2:].T
                hits["modulator"], hits["edge"], hits["delta"] = modulator[tested], edge[tested], high - low
                hits["pvalue"] = nulls.pvalues(modulator[tested], edge[tested], contrast(low, high))
                best.add(hits)
            advance(len(some) * len(floors) / (len(modulators) * genes.edges.shape[1]))
