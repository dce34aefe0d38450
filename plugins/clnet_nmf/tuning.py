"""The jobs that ``clnet tune`` times: a few iterations on dense and on sparse data."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from clnet import Engine, ops
from clnet_nmf.arrays import Array, Values
from clnet_nmf.backend import Model
from clnet_nmf.opencl_backend import OpenCLBackend

Jobs = dict[str, Callable[[], Iterator[Array]]]
_ITERATIONS = 4
_SAMPLES = 2000


def nmf_jobs(engine: Engine) -> Jobs:
    """Return KL iterations on a dense matrix."""
    v = _simulate(engine)
    jobs: Jobs = {"restarts": partial(_iterate, engine, v, Model(), 10, 2)}
    if engine.device.kind != "cpu":  # a lone run may have a kernel of its own
        jobs["one run"] = partial(_iterate, engine, v, Model(), 4, 1)
    if engine.device.has_matrix_units:
        jobs["high rank"] = partial(_iterate, engine, v, Model(), 50, 1)
    return jobs


def programs_jobs(engine: Engine) -> Jobs:
    """Return least-squares iterations on a matrix too sparse for a dense product, and on a dense one."""
    with ops.importing():
        from scipy.sparse import csr_array

    v = _simulate(engine)
    fill = 0.15 if engine.device.kind == "cpu" else 0.02
    forms = {"sparse counts": csr_array(v * (v < fill)), "dense counts": v}
    return {name: partial(_iterate, engine, form, Model("frobenius"), 20, 4) for name, form in forms.items()}


def _simulate(engine: Engine) -> Array:
    genes = min(max(2000, 200 * engine.device.compute_units), 10_000)
    return np.random.default_rng(0).random((genes, _SAMPLES), np.float32)


def _iterate(engine: Engine, v: Values, model: Model, rank: int, runs: int) -> Iterator[Array]:
    random = np.random.default_rng(1)
    starts = (1 - random.random((runs, side, rank), np.float32) for side in v.shape)
    batch = OpenCLBackend(engine, v, model, [rank], runs).batch(*starts)
    batch.advance(_ITERATIONS, floor=False)
    yield from batch.factors()
