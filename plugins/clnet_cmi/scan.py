"""Every triplet passes through the back end once, and only those with the smallest p-values are held."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_cmi.backend import blocks, contrast, open_backend, splits_of
from clnet_cmi.candidates import Candidates
from clnet_cmi.genes import Genes
from clnet_cmi.nulls import Nulls

# The modulator and the edge are places in the lists of ``Genes``. ``delta`` is in ``Estimator.UNIT``.
HIT = np.dtype([("modulator", "i4"), ("edge", "i8"), ("delta", "i4"), ("pvalue", "f8")])
Hits = NDArray[np.void]
_EDGES_OF_AN_ITEM = 1 << 20  # checkpoints number their items by it
_LEAST_TRIPLETS = 1 << 22


class Best:
    """The ``most`` triplets with the smallest p-values up to ``cutoff``, which falls as it fills.

    Ties go by modulator and edge, so the order in which triplets arrive changes nothing.
    """

    def __init__(self, most: int, cutoff: float, edges: int) -> None:
        self.cutoff, self._most, self._edges = cutoff, most, edges
        self._held = [np.empty(0, HIT)]

    def add(self, hits: Hits) -> None:
        self._held.append(hits.compress(hits["pvalue"] <= self.cutoff))
        if sum(map(len, self._held)) >= 2 * self._most:
            self.pruned()

    def hits(self) -> Hits:
        """The best first."""
        hits = self.pruned()
        hits = hits.take(np.argsort(self._numbers(hits)))
        return hits.take(np.argsort(hits["pvalue"], kind="stable"))

    def _numbers(self, hits: Hits) -> NDArray[np.int64]:
        return np.asarray(hits["modulator"].astype(np.int64) * self._edges + hits["edge"])

    def pruned(self) -> Hits:
        hits = _joined(self._held)
        if len(hits) > self._most:
            self.cutoff = float(np.partition(hits["pvalue"], self._most - 1)[self._most - 1])
            better, tied = hits.compress(hits["pvalue"] < self.cutoff), hits[hits["pvalue"] == self.cutoff]
            hits = _joined([better, tied[np.argsort(self._numbers(tied))[: self._most - len(better)]]])
        self._held = [hits]
        return hits


def _joined(parts: list[Hits]) -> Hits:
    """As bytes, since NumPy would copy them field by field. So would indexing, but not ``take``."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(HIT)


class Scanner:
    """One device's worker. An item is a modulator with one run of the edges."""

    def __init__(
        self, genes: Genes, candidates: Candidates, nulls: Nulls, best: Best, context: Context
    ) -> None:
        self._genes, self._candidates, self._nulls, self._best = genes, candidates, nulls, deepcopy(best)
        self._backend, self._context = open_backend(context, genes.samples), context
        self._modulators = np.flatnonzero(candidates.tested)
        self._runs = ops.slices(genes.edges.shape[1], _EDGES_OF_AN_ITEM)
        self.items = len(self._runs) * len(self._modulators)

    def scan(self, piece: Piece) -> tuple[Hits]:
        """The piece's hits, less those that this worker has seen enough better ones than."""
        count, (start, stop) = len(self._modulators), (piece.items.start, piece.items.stop)
        with self._context.stage("scan"):
            for number in range(start // count, -(-stop // count)):
                modulators = self._modulators[max(0, start - number * count) : stop - number * count]
                self._scan(self._runs[number], modulators, piece.advance)
            hits = self._best.pruned()
            items = hits["edge"] // _EDGES_OF_AN_ITEM * count + np.searchsorted(
                self._modulators, hits["modulator"]
            )
            return (hits.compress((items >= start) & (items < stop)),)

    def _scan(self, edges: slice, modulators: NDArray[np.intp], advance: Callable[[float], None]) -> None:
        genes, nulls, best = self._genes, self._nulls, self._best
        for part, block in blocks(self._backend, genes.order, genes.edges[:, edges], genes.tail):
            run = slice(edges.start + part.start, edges.start + part.stop)
            cutoff, floors = -1.0, np.empty(0, np.int32)
            for batch in ops.slices(len(modulators), block.batch):
                if cutoff != best.cutoff:
                    cutoff, floors = best.cutoff, nulls.floors(best.cutoff, run)
                some = modulators[batch]
                found = block.sift(splits_of(genes.order[genes.splitters[some]], genes.tail), floors)
                modulator, edge = some[found[:, 0]], found[:, 1].astype(np.intp) + run.start
                if len(tested := np.flatnonzero(self._candidates.is_tested(modulator, edge))):
                    hits, (low, high) = np.empty(len(tested), HIT), found[tested, 2:].T
                    hits["modulator"], hits["edge"], hits["delta"] = (
                        modulator[tested],
                        edge[tested],
                        high - low,
                    )
                    hits["pvalue"] = nulls.pvalues(modulator[tested], edge[tested], contrast(low, high))
                    best.add(hits)
                advance(len(some) * len(floors) / (edges.stop - edges.start))


def scan(genes: Genes, candidates: Candidates, nulls: Nulls, best: Best, context: Context) -> None:
    crew = context.crew(partial(Scanner, genes, candidates, nulls, best))
    items = crew.first.items
    least = min(-(-items // 16), -(-_LEAST_TRIPLETS // min(genes.edges.shape[1], _EDGES_OF_AN_ITEM)))
    with context.track("Testing triplets", items) as advance:
        for _, (hits,) in crew.share("triplets", Scanner.scan, items, advance, least=least):
            best.add(hits)
