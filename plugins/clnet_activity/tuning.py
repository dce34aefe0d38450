"""The job that ``clnet tune`` times: ranking a block of samples, and their activities."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from clnet import Engine, ops
from clnet_activity.backend import Weights, quantiles
from clnet_activity.opencl_backend import Enrichment

_GENES, _SAMPLES, _REGULATORS, _TARGETS = 15_001, 256, 1500, 200


def jobs(engine: Engine) -> dict[str, Callable[[], list[NDArray[np.float64]]]]:
    """Return the job, on random regulons and signatures."""
    random = np.random.default_rng(0)
    weights = Weights(
        _GENES,
        np.arange(0, _REGULATORS * _TARGETS + 1, _TARGETS, dtype=np.int32),
        np.sort(random.integers(_GENES, size=(_REGULATORS, _TARGETS), dtype=np.int32)).ravel(),
        random.integers(-(1 << 20), 1 << 20, (_REGULATORS * _TARGETS, 2), np.int32),
        quantiles(_GENES),
    )
    signatures = random.standard_normal((1, _SAMPLES, _GENES), np.float32)

    def score() -> list[NDArray[np.float64]]:
        ranks = ops.DeviceRanks(engine).centred_ranks(engine.upload(signatures))
        return [Enrichment(engine, weights, draws=1).activity(ranks)]

    return {"samples": score}
