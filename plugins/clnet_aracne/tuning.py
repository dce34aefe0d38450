"""The jobs that ``clnet tune`` times: one resample, of few samples and of many."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Engine, ops
from clnet_aracne.backend import TOLERANCE_BITS
from clnet_aracne.counting import MANY_SAMPLES, kind_of
from clnet_aracne.opencl_backend import OpenCLBackend

_FACTORS = 40
_THRESHOLD = round(0.01 / ops.Estimator.UNIT)


def jobs(engine: Engine) -> dict[str, Callable[[], Iterator[NDArray[Any]]]]:
    on_cpu, units = engine.device.kind == "cpu", engine.device.compute_units
    regulators = min(max(64, 16 * units if on_cpu else 8 * units), 1024)
    many = _cohort(48 if on_cpu else 400, MANY_SAMPLES[kind_of(engine)])
    return {
        "550 samples": partial(_resample, engine, _cohort(4000 if on_cpu else 8000, 550), regulators),
        "many samples": partial(_resample, engine, many, len(many) // 2),
    }


def _cohort(genes: int, samples: int) -> NDArray[np.uint32]:
    """The estimator works hardest on dependent genes, so these share some factors."""
    random = np.random.default_rng(0)
    weights = random.standard_normal((genes, _FACTORS)) / np.arange(1, _FACTORS + 1) ** 0.6
    values = weights @ random.standard_normal((_FACTORS, samples))
    return np.argsort(values + 1.5 * random.standard_normal(values.shape)).astype(np.uint32)


def _resample(engine: Engine, order: NDArray[np.uint32], regulators: int) -> Iterator[NDArray[Any]]:
    backend = OpenCLBackend(engine, order, regulators, "aracne-ap")
    backend.rank((np.arange(order.shape[1]) % 3 > 0).astype(np.intp))
    backend.estimate()
    yield backend.histogram(_THRESHOLD // 2, 8)
    backend.vote(_THRESHOLD, 1 << TOLERANCE_BITS)
    yield from (block for _, block in backend.tiles("mi"))
    yield from (block for _, block in backend.tiles("votes"))
