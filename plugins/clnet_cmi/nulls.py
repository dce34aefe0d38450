"""The null model of modulation: an edge's contrast between random disjoint subsets of the samples.

That keeps the edge and drops only the modulator. Edges of like MI share a bin, and pool their draws.

The random splits, up to 20,000, are sorted on the host, which is the main cost at tens of thousands of
samples.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from clnet import Context, ops
from clnet_cmi.backend import Backend, Subsets, blocks, contrast, mi_of
from clnet_cmi.genes import Genes

LEAST_DRAWS, _MOST_DRAWS = 20_000, 400_000  # for each bin; between them, a quarter of its triplets
_LEAST_SPLITS = 200
_BINS = 48
_KEYS_AT_ONCE = 1 << 18


class Nulls:
    """The null of each bin of edges, drawn on the back end."""

    def __init__(self, backend: Backend, genes: Genes, context: Context) -> None:
        # Half octaves of 1 + the information that a subset holds.
        bounds = (np.sqrt(2.0 ** np.arange(1, _BINS)) - 1) / genes.tail / ops.Estimator.UNIT
        mi = mi_of(backend, genes.order, genes.edges)
        self._bin = np.empty(len(mi), np.uint8)
        for chunk in ops.slices(len(mi), 1 << 20):
            self._bin[chunk] = np.searchsorted(bounds, mi[chunk])
        chosen = {
            int(number): _choose(np.flatnonzero(self._bin == number), len(genes.modulators), context.seed)
            for number in np.flatnonzero(np.bincount(self._bin))
        }
        draws = _draw(backend, genes, chosen, context)
        self._genes = genes
        self._keys = ops.random_keys(context.seed, [f"lot:{name}" for name in genes.names], 3)
        self._nulls = {number: ops.Null(each) for number, each in draws.items()}

    def floors(self, pvalue: float, edges: slice) -> NDArray[np.int32]:
        """Return, for each edge, the least contrast whose p-value can be at most this."""
        by_bin = np.zeros(_BINS, np.int32)
        by_bin[list(self._nulls)] = [null.threshold(pvalue) - 1 for null in self._nulls.values()]
        return by_bin[self._bin[edges]]

    def pvalues(
        self, modulator: NDArray[np.intp], edge: NDArray[np.intp], contrasts: NDArray[np.int32]
    ) -> NDArray[np.float64]:
        """Return the p-value of each triplet's contrast.

        A weak edge's contrast takes few values, and to count every draw that ties with it would make the
        p-value too large. So a random share of them counts, drawn from the seed and the three genes' names.
        """
        regulator, target = self._genes.edges.take(edge, axis=1)
        keys = self._keys
        shares = (keys[self._genes.modulators[modulator], 0] ^ keys[regulator, 1] ^ keys[target, 2]) / 2.0**64
        pvalues = np.empty(len(edge))
        bins = self._bin[edge]
        for number in np.flatnonzero(np.bincount(bins)).tolist():
            inside = np.flatnonzero(bins == number)
            null = self._nulls[number]
            distinct, which = np.unique(contrasts[inside], return_inverse=True)
            reached, passed = null.pvalue(distinct)[which], null.pvalue(distinct + 1)[which]
            pvalues[inside] = passed + shares[inside] * (reached - passed)
        return pvalues


def _choose(edges: NDArray[np.intp], modulators: int, seed: int) -> tuple[NDArray[np.intp], int]:
    """Return the edges that stand for a bin, and how many splits each is tried on."""
    draws = min(max(len(edges) * modulators // 4, LEAST_DRAWS), _MOST_DRAWS)
    if len(edges) > (most := draws // _LEAST_SPLITS):
        edges = np.sort(edges[ops.random_keys(seed, ["null edges"], most)[0] % len(edges)])
    return edges, -(-draws // len(edges))


def _draw(
    backend: Backend, genes: Genes, chosen: dict[int, tuple[NDArray[np.intp], int]], context: Context
) -> dict[int, NDArray[np.int32]]:
    """Draw each bin's contrasts. All go through one series of splits, until each has had enough."""
    draws: dict[int, list[NDArray[np.int32]]] = {number: [] for number in chosen}
    total = sum(len(edges) * splits for edges, splits in chosen.values())
    with context.track("Drawing the null", total) as advance:
        for start, stop in pairwise(sorted({0, *(splits for _, splits in chosen.values())})):
            wanting = {number: edges for number, (edges, splits) in chosen.items() if splits >= stop}
            edges = genes.edges[:, np.concatenate(list(wanting.values()))]
            found = np.empty((stop - start, edges.shape[1]), np.int32)
            for chunk, block in blocks(backend, genes.order, edges, genes.tail):
                for batch in ops.slices(len(found), block.batch):
                    mi = block.mi(_random_splits(range(start, stop)[batch], genes, context.seed))
                    found[batch, chunk] = contrast(mi[0::2], mi[1::2])
                    advance(mi.size // 2)
            shares = np.split(found, np.cumsum(list(map(len, wanting.values())))[:-1], axis=1)
            for number, share in zip(wanting, shares, strict=True):
                draws[number].append(share.ravel())
    return {number: np.concatenate(shares) for number, shares in draws.items()}


def _random_splits(numbers: range, genes: Genes, seed: int) -> Subsets:
    def splits(chunk: slice) -> Subsets:
        keys = ops.random_keys(seed, [f"split:{number}" for number in numbers[chunk]], genes.samples)
        rising = np.sort(keys)  # several times quicker than argsort, and the keys are distinct
        inside = np.stack([keys < rising[:, genes.tail, None], keys >= rising[:, -genes.tail, None]], axis=1)
        return (np.flatnonzero(inside) % genes.samples).astype(np.uint32).reshape(-1, genes.tail)

    batches = ops.slices(len(numbers), _KEYS_AT_ONCE // genes.samples)
    return np.concatenate(list(ops.thread_map(splits, batches)))
