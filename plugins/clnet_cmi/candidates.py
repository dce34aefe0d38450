"""Which triplets are tested.

A gene that follows a regulator's expression cuts the regulator's range when it splits the samples, which
changes MI with no modulation at all. So a candidate is tried only on regulators that it does not depend on.
"""

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_cmi.backend import Backend, all_pairs, mi_of
from clnet_cmi.genes import Genes

_NULL_GENES = 320  # on each side, for about 100,000 pairs
_EDGES_AT_ONCE = 1 << 20


class Candidates:
    """``tested`` counts the triplets of each of the genes' modulators, which are named by their place."""

    def __init__(self, backend: Backend, genes: Genes, independence: float) -> None:
        self._genes = genes
        degree = np.bincount(genes.edges[0], minlength=len(genes.names))
        regulators = np.flatnonzero(degree).astype(np.int32)
        self._column = np.cumsum(degree > 0) - 1
        self._allowed = genes.modulators[:, None] != regulators
        self.pairs = int(self._allowed.sum())
        if independence:
            threshold = _null(backend, genes.samples).threshold(independence)
            for run in ops.slices(len(genes.modulators), _EDGES_AT_ONCE // len(regulators)):
                distinct = self._allowed[run].copy()  # a gene with itself is by far the dearest pair
                pairs = all_pairs(regulators, genes.splitters[run]).compress(distinct.ravel(), axis=1)
                self._allowed[run][distinct] = mi_of(backend, genes.order, pairs) < threshold
        self.dependent = self.pairs - int(self._allowed.sum())

        self.tested: NDArray[np.int64] = np.einsum("ij,j->i", self._allowed, degree[regulators])
        place = np.full(len(genes.names), -1)
        place[genes.modulators] = np.arange(len(genes.modulators))
        for run in ops.slices(genes.edges.shape[1], _EDGES_AT_ONCE):  # no gene modulates an edge to itself
            regulator, own = genes.edges[0, run], place[genes.edges[1, run]]
            counted = (own >= 0) & self._allowed[own, self._column[regulator]]
            self.tested -= np.bincount(own[counted], minlength=len(self.tested))

    def is_tested(self, modulator: NDArray[np.intp], edge: NDArray[np.intp]) -> NDArray[np.bool_]:
        regulator, target = self._genes.edges.take(edge, axis=1)
        allowed = self._allowed[modulator, self._column[regulator]]
        return np.asarray(allowed & (self._genes.modulators[modulator] != target))


def _null(backend: Backend, samples: int) -> ops.Null:
    """The MI of independent genes. Like a table of thresholds, it does not depend on the run's seed."""

    def permutations(run: slice) -> NDArray[np.uint32]:
        names = [f"null:{gene}" for gene in range(run.start, run.stop)]
        return np.argsort(ops.random_keys(0, names, samples)).astype(np.uint32)

    first, second = np.arange(2 * _NULL_GENES, dtype=np.int32).reshape(2, -1)
    order = np.concatenate(list(ops.thread_map(permutations, ops.slices(2 * _NULL_GENES, 20))))
    tiles = [all_pairs(first[run], second) for run in ops.slices(_NULL_GENES, backend.most_genes // 2)]
    return ops.Null(mi_of(backend, order, np.hstack(tiles)))
