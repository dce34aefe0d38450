"""The OpenCL back end. The weights stay on the device, and a block of samples is ranked and summed there."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_activity.backend import (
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

if TYPE_CHECKING:
    from clnet import Buffer, Engine, Kernel

_LINE = 16  # scores that lie side by side, so that an edge reads one cache line
_BUNDLE = 8  # genes, and groups, that a work-item sums at once


class OpenCLBackend:
    """The twin of ``NumpyBackend``. Z-scores are made on the host, and residuals on the device."""

    def __init__(
        self, engine: "Engine", signature: Signature, networks: list[Regulons], method: Method
    ) -> None:
        self._engine, self._signature, self._networks = engine, signature, networks
        self._whole = WholeSignatures(engine) if method == "ulm" else None
        self._weights = [weights_of(each, method) for each in networks]
        draws = 1 if self._whole else signature.draws
        self._enrichments = [Enrichment(engine, each, draws) for each in self._weights]
        self._expression = ops.DeviceExpression(engine, signature.expression)
        genes = max(len(each.rows) for each in networks)
        regulators = max(len(each.regulators) for each in networks)
        # A sample's counts; its signatures, their keys, ranks and scores; and its activities.
        sizes: tuple[int, ...] = 4 * genes, *[8 * (genes + 8)] * 3, 16 * genes, 8 * regulators
        sizes += (16 * genes,) if signature.expression.batches.any() else ()  # its batch's fit
        self.most_samples = min(signature.block_size, engine.tile_length(*sizes))
        self._staging: NDArray[Any] = np.empty(0)
        self._layers = self._genes = engine.empty(0, np.int32)

    def load(self, samples: slice, network: int) -> None:
        signature, rows = self._signature, self._networks[network].rows
        if signature.is_of_residuals:
            self._layers = self._expression.residual_levels(samples, rows)
        elif not signature.compares and (given := self._expression.sparse_profiles(samples, rows)):
            self._layers = given
        else:
            layers_of = signature.narrow_layers if self._whole else signature.layers
            staging = layers_of(samples, rows, self._host_array)
            if (self._layers.shape, self._layers.dtype) != (staging.shape, staging.dtype):
                self._layers = self._engine.empty(staging.shape, staging.dtype)
            self._layers.write(staging)
        if self._whole:
            self._genes, self._moments = self._whole.of(self._layers)
        else:
            self._genes = self._expression.ranks.centred_ranks(self._layers)

    def score(self, network: int) -> Floats:
        sums = self._enrichments[network].activity(self._genes)
        return t_values(sums, self._moments, self._weights[network]) if self._whole else sums

    def _host_array(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if self._staging.size < size:
            self._staging = self._engine.host_array((size,), np.uint8)
        return np.asarray(self._staging[:size].view(dtype).reshape(shape))


class OpenCLGroups:
    """The twin of ``NumpyGroups``. It runs ``activity_groups.cl``, and the values stay on the device."""

    def __init__(self, engine: "Engine", values: NDArray[np.int32], weights: Weights) -> None:
        self._engine, (self._genes, self._samples) = engine, values.shape
        self._kernel = engine.build("clnet_kernels", "activity_groups.cl")["group_sums"]
        self._values = engine.upload(_in_bundles(values))
        self._ranks, self._enrichment = ops.DeviceRanks(engine), Enrichment(engine, weights, draws=1)
        # A group's members; its sums, their keys, ranks and scores; and its activities.
        sizes = 4 * self._samples, *[4 * (self._genes + 8)] * 3, 8 * self._genes, 8 * len(weights.starts)
        self.most_groups = min(max(1, BLOCK_CELLS // max(values.shape)), engine.tile_length(*sizes))
        self._sums = engine.empty(0, np.int32)

    def score(self, members: NDArray[np.bool_]) -> Floats:
        groups, genes = len(members), self._genes
        if self._sums.shape != (1, groups, genes):
            self._sums = self._engine.empty((1, groups, genes), np.int32)
        masks = self._engine.upload(_in_bundles(-members.astype(np.int32)))
        items = math.ceil(groups / _BUNDLE) * math.ceil(genes / _BUNDLE)
        _launch(self._kernel, items, 32, self._values, masks, self._samples, genes, groups, self._sums)
        return self._enrichment.activity(self._ranks.centred_ranks(self._sums))


class WholeSignatures:
    """The twin of ``numpy_backend.whole_signatures``. It runs ``activity_ulm.cl``."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._table = engine, engine.upload(tail_quantiles())
        self._whole = self._moments = engine.empty(0, np.int32)

    def of(self, layers: "Buffer") -> tuple["Buffer", NDArray[np.int64]]:
        engine, (_, samples, genes) = self._engine, layers.shape
        if self._whole.shape != (1, samples, genes):
            self._whole = engine.empty((1, samples, genes), np.int32)
            self._moments = engine.empty((samples, 2), np.int64)
        macros = {"BITS": signature_bits(genes), "MOST_BITS": SCORE_BITS, "STEP_BITS": STEP_BITS}
        kernels = engine.build(
            "clnet_kernels", "activity_ulm.cl", RESIDUALS=layers.dtype == np.int32, **macros
        )
        kernels["whole_signatures"](samples, layers, samples, genes, self._table, self._whole, self._moments)
        return self._whole, self._moments.read()


class Enrichment:
    """The twin of ``numpy_backend.Enrichment``, for ranks from so many ``draws``. It runs ``activity.cl``."""

    def __init__(self, engine: "Engine", weights: Weights, draws: int) -> None:
        self._engine, self._is_undirected = engine, weights.is_undirected
        macros = {"UNDIRECTED": self._is_undirected, "RANKED": weights.table is not None, "DRAWS": draws}
        self._kernels = engine.build("clnet_kernels", "activity.cl", UNIT_BITS=UNIT_BITS, **macros)
        self._bundle = _LINE // (2 * draws) if self._is_undirected else _LINE
        self._regulators = len(weights.starts) - 1
        self._table = engine.upload(np.zeros(1, np.int32) if weights.table is None else weights.table)
        self._weights = [engine.upload(each) for each in (weights.starts, weights.targets, weights.values)]
        self._buffers: list[Buffer] = []

    def activity(self, ranks: "Buffer") -> Floats:
        engine, regulators, (draws, samples, genes) = self._engine, self._regulators, ranks.shape
        bundles = math.ceil(samples / self._bundle)
        if not self._buffers or self._buffers[0].shape != (draws, samples):
            self._buffers = [
                engine.empty((draws, samples), np.int32),
                engine.empty((bundles, genes, _LINE), np.int32),
                engine.empty((regulators, samples), np.uint64),
            ]
        furthest, scores, activity = self._buffers
        if self._is_undirected:
            self._kernels["furthest_ranks"](furthest.size, ranks, genes, furthest)
        look_up, enrich = self._kernels["gene_scores"], self._kernels["enrich"]
        _launch(look_up, bundles * genes, 2048, ranks, furthest, samples, genes, self._table, scores)
        _launch(
            enrich, bundles * regulators, 128, scores, samples, genes, regulators, *self._weights, activity
        )
        return activity.read().view(np.float64)


def _launch(kernel: "Kernel", items: int, least_span: int, *arguments: "Buffer | int") -> None:
    """Run a kernel whose last argument, ``span``, is the number of items in a task."""
    span = max(kernel.work_group_size, least_span)
    kernel(math.ceil(items / span), *arguments, span)


def _in_bundles(rows: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return bundles by columns by a bundle's rows. The last bundle is filled up with zeros."""
    padded = np.pad(rows, ((0, -len(rows) % _BUNDLE), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, _BUNDLE, rows.shape[1]).swapaxes(1, 2))
