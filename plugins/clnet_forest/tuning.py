"""The job that ``clnet tune`` times: some targets' trees, at a cohort's size."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from clnet import Engine
from clnet_forest.backend import NO_REGULATOR, Targets, lay_out
from clnet_forest.opencl_backend import OpenCLBackend
from clnet_forest.vectors import standardised, whole_vectors

_REGULATORS, _SAMPLES, _TREES = 1600, 550, 256


def jobs(engine: Engine) -> dict[str, Callable[[], list[NDArray[np.int64]]]]:
    """Return the job, on random values and in a size that keeps this device busy."""
    random = np.random.default_rng(0)
    count = engine.device.compute_units * (4 if engine.device.kind == "cpu" else 16)
    forest = lay_out(random.integers(256, size=(_REGULATORS, _SAMPLES), dtype=np.uint8), _TREES, seed=0)
    targets = Targets(
        whole_vectors(standardised(random.standard_normal((count, _SAMPLES)))),
        random.integers(1 << 32, size=count, dtype=np.uint32),
        np.full(count, NO_REGULATOR, np.int32),
    )
    return {"trees": lambda: [OpenCLBackend(engine, forest).importances(targets, lambda share: None)]}
