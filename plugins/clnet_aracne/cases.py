"""The jobs with which ``clnet check`` compares a device with NumPy.

That on counts also runs the kernels that every network method prepares its data with.
"""

import numpy as np
from numpy.typing import NDArray

from clnet import Case, Context, Engine, Matrix, Table, ops
from clnet_aracne.backend import Backend, dpi_factor
from clnet_aracne.counting import MANY_SAMPLES, kind_of
from clnet_aracne.numpy_backend import NumpyBackend
from clnet_aracne.opencl_backend import OpenCLBackend

_THRESHOLD = round(0.01 / ops.Estimator.UNIT)


def cases(engine: Engine) -> dict[str, Case]:
    """Return the cases by title. The last two skip the null model, whose million pairs NumPy is slow at."""
    with ops.importing():
        from scipy.sparse import csc_array

    values = _dependent(150, 140)
    options = {"regulators": list(map(str, range(40))), "ranking": True}
    random = np.random.default_rng(1)
    counts = random.poisson(np.exp(values / 2 - 1) * random.uniform(0.2, 3, values.shape[1]))
    batches = {"annotations": ["a", "b"] * (values.shape[1] // 2), "batch": "class", "normalise": True}
    batches["resampling"] = "none"
    many_samples = Matrix(_dependent(24, MANY_SAMPLES[kind_of(engine)] * 3 // 2 + 1))
    return {
        "tied values": Case(data=values.round(1).astype(np.float32), options=options | {"resamples": 6}),
        "counts in batches": Case(data=csc_array(counts.astype(np.float32)), options=options | batches),
        "many samples": Case(data=many_samples, function=_one_resample),
        "in tiles": Case(data=Matrix(_dependent(160, 600)), function=_one_resample, device_memory=0.5),
    }


def _dependent(genes: int, samples: int) -> NDArray[np.float64]:
    """Simulate genes that share four factors."""
    random = np.random.default_rng(0)
    shared = random.standard_normal((genes, 4)) @ random.standard_normal((4, samples))
    return shared + random.standard_normal(shared.shape)


def _one_resample(data: Matrix, context: Context) -> dict[str, Table]:
    """Estimate MI and prune, with half of the genes as regulators."""
    order, regulators = np.argsort(data.values).astype(np.uint32), len(data.genes) // 2
    backend: Backend = context.choose_backend(OpenCLBackend, NumpyBackend, order, regulators, "aracne-ap")
    backend.rank(np.arange(order.shape[1]) % 3)
    backend.estimate()
    backend.vote(_THRESHOLD, dpi_factor(0))
    mi = np.hstack([block.copy() for _, block in backend.tiles("mi")])
    votes = np.hstack([block.copy() for _, block in backend.tiles("votes")])
    return {"pairs": {"mi": mi.ravel(), "votes": votes.ravel()}}
