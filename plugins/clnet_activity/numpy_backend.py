"""The NumPy back end, with the twins of ``activity.cl``, ``activity_ulm.cl`` and ``activity_groups.cl``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_activity.backend import (
    HALF_LEVEL,
    SCORE_BITS,
    STEP_BITS,
    UNIT_BITS,
    Weights,
    signature_bits,
    tail_quantiles,
)
from clnet_activity.methods import t_values, weights_of
from clnet_activity.regulons import Method, Regulons
from clnet_activity.signature import BLOCK_CELLS, Floats, Signature

_SAMPLES_AT_ONCE = 16


class NumpyBackend:
    """Ranks a block of at most ``most_samples``, and then sums the ranks' scores over a network's edges."""

    def __init__(self, signature: Signature, networks: list[Regulons], method: Method) -> None:
        self._signature, self._networks, self._is_linear = signature, networks, method == "ulm"
        self._weights = [weights_of(each, method) for each in networks]
        self._enrichments = list(map(Enrichment, self._weights))
        self.most_samples = signature.block_size

    def load(self, samples: slice, network: int) -> None:
        """Rank these samples' signatures among the genes of the network with this number.

        ULM takes them as whole numbers instead.
        """
        rows = self._networks[network].rows
        if self._is_linear:
            self._genes, self._moments = whole_signatures(
                self._signature.narrow_layers(samples, rows, np.empty)
            )
        else:
            layers = self._signature.layers(samples, rows, np.empty)
            self._genes = ops.centred_ranks(layers.reshape(-1, layers.shape[2])).reshape(layers.shape)

    def score(self, network: int) -> Floats:
        """Return the regulators' scores in the samples that were last loaded."""
        sums = self._enrichments[network].activity(self._genes)
        return t_values(sums, self._moments, self._weights[network]) if self._is_linear else sums


class NumpyGroups:
    """Scores groups of samples by aREA, with the sums of their ``values`` for a signature.

    ``values`` is genes by samples, and no gene's sizes add up to more than int32 holds.
    """

    def __init__(self, values: NDArray[np.int32], weights: Weights) -> None:
        self._values = values.T.astype(np.float64)  # in which BLAS sums whole numbers exactly
        self._enrichment = Enrichment(weights)
        self.most_groups = max(1, BLOCK_CELLS // max(values.shape))

    def score(self, members: NDArray[np.bool_]) -> Floats:
        """Return regulators by groups. ``members`` marks the samples of at most ``most_groups``."""
        sums = (members.astype(np.float64) @ self._values).astype(np.int32)
        return self._enrichment.activity(ops.centred_ranks(sums)[None])


class Enrichment:
    """The enrichment of one set of weights in any samples, by SciPy's sparse matrices."""

    def __init__(self, weights: Weights) -> None:
        with ops.importing():
            from scipy.sparse import csr_array

        shape = len(weights.starts) - 1, weights.genes
        self._table = None if weights.table is None else weights.table.astype(np.int64)
        self._directed, self._undirected = (
            csr_array((values, weights.targets, weights.starts), shape, dtype=np.int64, copy=True)
            for values in weights.values.T
        )
        self._undirected.eliminate_zeros()

    def activity(self, ranks: NDArray[np.int32]) -> Floats:
        """Return regulators by samples, averaged over the draws.

        ``ranks`` are ``ops.centred_ranks``, as draws by samples by genes. For weights without a table, they
        are scores.
        """
        draws, samples, genes = ranks.shape

        def of_draw(own: NDArray[np.int32]) -> NDArray[np.int64]:
            centred = np.ascontiguousarray(own.T, np.int64)
            if self._table is None:
                return np.asarray(self._directed @ centred)
            directed = self._directed @ self._table.take(genes + 1 + centred)
            sizes = np.abs(centred)
            one_tailed = self._table.take(genes + 1 - sizes.max(axis=0) + 2 * sizes)
            undirected = np.maximum(self._undirected @ one_tailed, 0)
            return np.asarray(directed + np.where(directed < 0, -undirected, undirected))

        def enrich(part: slice) -> Floats:
            return np.asarray(sum(map(of_draw, ranks[:, part])) * (2.0**-UNIT_BITS / draws))

        return np.hstack(list(ops.thread_map(enrich, ops.slices(samples, _SAMPLES_AT_ONCE), most=16)))


def whole_signatures(layers: NDArray[Any]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Return one layer of whole numbers, and each sample's sum and sum of squares.

    ``layers`` is one of float32, or two of residuals' levels.
    """
    _, samples, genes = layers.shape
    whole, moments = np.empty((1, samples, genes), np.int32), np.empty((samples, 2), np.int64)
    bits = signature_bits(genes)

    def convert(part: slice) -> None:
        if layers.dtype == np.int32:
            own = _normal_scores(layers[:, part]).sum(axis=0) >> (SCORE_BITS - bits)
        else:
            own = _spread_over_bits(layers[0, part], bits)
        whole[0, part] = own
        moments[part] = np.stack([own.sum(axis=1), np.einsum("ij,ij->i", own, own)], axis=1)

    ops.for_each(convert, ops.row_blocks(samples, genes), most=16)
    return whole, moments


def _normal_scores(levels: NDArray[np.int32]) -> NDArray[np.int64]:
    table, tails = tail_quantiles(), np.minimum(levels, 2 * HALF_LEVEL - levels)
    before, after = table.take(tails >> STEP_BITS), table[1:].take(tails >> STEP_BITS)
    sizes = before - ((before - after) * (tails & (1 << STEP_BITS) - 1) >> STEP_BITS)
    return np.where(levels < HALF_LEVEL, -sizes, sizes).astype(np.int64)


def _spread_over_bits(values: NDArray[np.float32], bits: int) -> NDArray[np.int64]:
    """Round each row about the middle of its range, times the largest power of 2 that fits the bits."""
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    middle = low * 0.5 + high * 0.5
    exponent = np.maximum(high - middle, middle - low).view(np.int32) >> 23 & 0xFF
    scale = (np.minimum(bits + 253 - exponent, 127 + 64) << 23).view(np.float32)
    return np.asarray(np.rint((values - middle) * scale), np.int64)
