"""Where a run starts. Starts are made on the host, so neither the device nor the batch changes them.

A random start depends on the seed, the rank and the run's number alone. It is uniform, or for least squares
|normal| * sqrt(mean of V / k). ``nndsvd`` is not random, so it makes one run. ``nndsvda`` fills its zeros
with the mean of V; KL and nsNMF always do so, since they cannot leave a zero.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from statistics import NormalDist
from typing import Any, Literal, TypeAlias

import numpy as np

from clnet import ops
from clnet_nmf.arrays import Array, Values, is_dense
from clnet_nmf.backend import Model
from clnet_nmf.preparation import Prepared

Init = Literal["random", "nndsvd", "nndsvda"]
Start: TypeAlias = Callable[[int, int], tuple[Array, Array]]  # gives W and H for a rank and a run's number
DENSE_SVD_SIDE = 512  # up to this side, the Gram matrix is decomposed; beyond it, ARPACK is used
_FAINT = 1e-12


def choose_start(init: Init, w: Array | None, h: Array | None, v: Prepared, model: Model, seed: int) -> Start:
    """Return the start that the options of ``nmf`` ask for. ``w`` and ``h`` are the user's, if any.

    A start for several runs is sent to the workers, so it is a ``partial``, which can be pickled.
    """
    if init != "random":  # a multiplicative update cannot leave zero
        filling = 0 if model.frobenius and init == "nndsvd" else v.mean
        return lambda rank, run: nndsvd(v.values, rank, filling)
    if model.fixed_w and w is not None:  # the problem is convex, so an even start will do
        means = w.mean(axis=0)  # each factor gets an equal share of V, whatever its scale in W
        means = np.where(means > _FAINT * means.max(), means, means.max())
        h = np.tile(v.mean / len(means) / means, (len(v.columns), 1))
    if model.frobenius:
        return partial(_partly_given, partial(half_normal_start, seed, v.values.shape, v.mean), w, h)
    return partial(_partly_given, partial(uniform_start, seed, v.values.shape), w, h)


def uniform_start(seed: int, shape: tuple[int, int], rank: int, run: int) -> tuple[Array, Array]:
    """Draw W and H as NMF-mGPU does: uniform on (0, 1]. The numbers are exact in float32."""
    steps = (_random_bits(seed, rank, run, sum(shape) * rank, "<u4") >> 8) + 1
    drawn = (steps.astype(np.float32) * np.float32(2.0**-24)).reshape(-1, rank)
    return drawn[: shape[0]], drawn[shape[0] :]


def half_normal_start(
    seed: int, shape: tuple[int, int], mean: float, rank: int, run: int
) -> tuple[Array, Array]:
    """Draw W and H as scikit-learn and cNMF do, for V of this ``mean``. There are 65,536 possible values."""
    scaled = (_half_normal_quantiles() * np.sqrt(mean / rank)).astype(np.float32)
    drawn = scaled.take(_random_bits(seed, rank, run, sum(shape) * rank, "<u2")).reshape(-1, rank)
    return drawn[: shape[0]], drawn[shape[0] :]


def nndsvd(values: Values, rank: int, filling: float) -> tuple[Array, Array]:
    """Return the start of Boutsidis and Gallopoulos (2008), with the ``filling`` in place of its zeros."""
    w, h = np.zeros((values.shape[0], rank)), np.zeros((values.shape[1], rank))
    for a, (u, sigma, v) in enumerate(zip(*singular_triplets(values, rank), strict=True)):
        pairs = [(np.maximum(sign * u, 0), np.maximum(sign * v, 0)) for sign in (1, -1)]
        x, y = max(pairs, key=lambda pair: float(np.linalg.norm(pair[0]) * np.linalg.norm(pair[1])))
        if weight := np.sqrt(sigma * np.linalg.norm(x) * np.linalg.norm(y)):
            w[:, a], h[:, a] = weight * x / np.linalg.norm(x), weight * y / np.linalg.norm(y)
    return np.where(w < 1e-6, filling, w), np.where(h < 1e-6, filling, h)


def singular_triplets(values: Values, rank: int) -> tuple[Array, Array, Array]:
    """Return the left vectors, singular values and right vectors: the largest first, and vectors in rows."""
    with ops.importing():
        from scipy.sparse.linalg import svds

    tall = values.shape[0] >= values.shape[1]
    matrix = (values if tall else values.T).astype(np.float64, copy=False)
    short = matrix.shape[1]
    if short <= max(DENSE_SVD_SIDE, 2 * rank + 1):
        gram = matrix.T @ matrix
        right = np.linalg.eigh(gram if is_dense(gram) else gram.toarray()).eigenvectors[:, -rank:].T
    else:
        guess, _ = uniform_start(0, (short, 0), 1, 0)
        _, _, right = svds(matrix, rank, v0=guess.ravel().astype(np.float64))
    left = (matrix @ right.T).T
    sigma = np.linalg.norm(left, axis=1)
    order = np.argsort(-sigma, kind="stable")
    left /= np.where(sigma > 0, sigma, 1)[:, None]
    return (left[order], sigma[order], right[order]) if tall else (right[order], sigma[order], left[order])


def _partly_given(draw: Start, w: Array | None, h: Array | None, rank: int, run: int) -> tuple[Array, Array]:
    drawn_w, drawn_h = draw(rank, run)
    return drawn_w if w is None else w, drawn_h if h is None else h


def _random_bits(seed: int, rank: int, run: int, count: int, kind: str) -> Any:
    """Return random unsigned numbers of a little-endian ``kind``."""
    (keys,) = ops.random_keys(seed, [f"nmf:{rank}:{run}"], math.ceil(count * np.dtype(kind).itemsize / 8))
    return np.asarray(keys, "<u8").view(kind)[:count]


@cache
def _half_normal_quantiles() -> Array:
    return np.array(list(map(NormalDist().inv_cdf, np.linspace(0.5, 1, 2**17 + 1)[1::2].tolist())))
