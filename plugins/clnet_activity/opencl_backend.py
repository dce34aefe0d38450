"""The OpenCL back end. The weights stay on the device, and the samples' ranks pass through."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_activity.backend import Weights, quantiles

if TYPE_CHECKING:
    from clnet import Buffer, Engine

_BUNDLE = 8  # samples


class OpenCLBackend:
    def __init__(self, engine: "Engine", weights: Weights) -> None:
        self._engine, self._kernels = engine, engine.build("clnet_kernels", "activity.cl")
        self._genes, self._regulators = genes, regulators = weights.genes, len(weights.starts) - 1
        self._quantiles = engine.upload(quantiles(genes))
        self._weights = [engine.upload(each) for each in (weights.starts, weights.targets, weights.values)]
        self._most = _BUNDLE * engine.tile_length(
            *(_BUNDLE * size for size in (4 * genes, 8 * genes, 8 * regulators))
        )
        self._held: list[Buffer] = []

    def activity(self, ranks: NDArray[np.int32], furthest: NDArray[np.int32]) -> NDArray[np.int64]:
        return np.hstack(
            [self._enrich(ranks[run], furthest[run]) for run in ops.slices(len(ranks), self._most)]
        )

    def _enrich(self, ranks: NDArray[np.int32], furthest: NDArray[np.int32]) -> NDArray[np.int64]:
        engine, genes, regulators = self._engine, self._genes, self._regulators
        bundles = -(-len(ranks) // _BUNDLE)
        if not self._held or self._held[0].shape != ranks.shape:
            self._held = [
                engine.empty(ranks.shape, np.int32),
                engine.empty((bundles, genes, 2, _BUNDLE), np.int32),
                engine.empty((bundles, regulators, _BUNDLE), np.int64),
            ]
        sent, scores, activity = self._held
        sent.write(ranks)
        arguments = sent, engine.upload(furthest), len(ranks), genes, self._quantiles, scores
        self._launch("normal_scores", bundles * genes, 2048, *arguments)
        self._launch(
            "enrich", bundles * regulators, 128, scores, bundles, genes, regulators, *self._weights, activity
        )
        return activity.read().swapaxes(0, 1).reshape(regulators, -1)[:, : len(ranks)]

    def _launch(self, name: str, items: int, least_span: int, *arguments: "Buffer | int") -> None:
        span = max(self._kernels[name].work_group_size, least_span)
        self._kernels[name](-(-items // span), *arguments, span)
