"""Where a run starts. Starts are made on the host, so neither the device nor the batch changes them."""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet import Context, ops
from clnet_nmf.backend import Array, Model, Values, is_dense

Start: TypeAlias = Callable[[int, int], tuple[Array, Array]]
"""W and H, from a rank and a run's number."""

_SMALL_SIDE = 512
_FAR_ABOVE = 10


def _bits(seed: int, rank: int, run: int, count: int, kind: str) -> NDArray[Any]:
    """Random unsigned numbers of a little-endian ``kind``."""
    keys = ops.random_keys(seed, [f"nmf:{rank}:{run}"], -(-count * np.dtype(kind).itemsize // 8))
    return np.asarray(keys[0], "<u8").view(kind)[:count]


def _uniform(seed: int, shape: tuple[int, int], rank: int, run: int) -> NDArray[np.float32]:
    """W above H, on (0, 1], and exact in float32."""
    steps = (_bits(seed, rank, run, sum(shape) * rank, "<u4") >> 8) + 1
    return np.asarray(steps.astype(np.float32) * np.float32(2.0**-24)).reshape(-1, rank)


def uniform_start(seed: int, shape: tuple[int, int], rank: int, run: int) -> tuple[Array, Array]:
    """NMF-mGPU's."""
    drawn = _uniform(seed, shape, rank, run)
    return drawn[: shape[0]], drawn[shape[0] :]


def half_normal_start(
    seed: int, shape: tuple[int, int], mean: float, rank: int, run: int
) -> tuple[Array, Array]:
    """scikit-learn's and cNMF's, for least squares. Each entry is one of 65,536 quantiles."""
    scaled = (_quantiles() * np.sqrt(mean / rank)).astype(np.float32)
    drawn = scaled[_bits(seed, rank, run, sum(shape) * rank, "<u2")].reshape(-1, rank)
    return drawn[: shape[0]], drawn[shape[0] :]


@cache
def _quantiles() -> Array:
    return np.array(list(map(NormalDist().inv_cdf, np.linspace(0.5, 1, 2**17 + 1)[1::2].tolist())))


def partly_given(drawn: Start, w: Array | None, h: Array | None, rank: int, run: int) -> tuple[Array, Array]:
    drawn_w, drawn_h = drawn(rank, run)
    return drawn_w if w is None else w, drawn_h if h is None else h


def nndsvd(values: Values, rank: int, filling: float) -> tuple[Array, Array]:
    """Boutsidis and Gallopoulos (2008). Entries that it leaves at zero get the ``filling``."""
    w, h = np.zeros((values.shape[0], rank)), np.zeros((values.shape[1], rank))
    for a, (u, sigma, v) in enumerate(zip(*singular_triplets(values, rank), strict=True)):
        pairs = [(np.maximum(sign * u, 0), np.maximum(sign * v, 0)) for sign in (1, -1)]
        x, y = max(pairs, key=lambda pair: float(np.linalg.norm(pair[0]) * np.linalg.norm(pair[1])))
        if weight := np.sqrt(sigma * np.linalg.norm(x) * np.linalg.norm(y)):
            w[:, a], h[:, a] = weight * x / np.linalg.norm(x), weight * y / np.linalg.norm(y)
    return np.where(w < 1e-6, filling, w), np.where(h < 1e-6, filling, h)


def singular_triplets(values: Values, rank: int) -> tuple[Array, Array, Array]:
    """The largest first, with the vectors in rows."""
    from scipy.sparse.linalg import svds

    tall = values.shape[0] >= values.shape[1]
    matrix = (values if tall else values.T).astype(np.float64, copy=False)
    short = matrix.shape[1]
    if short <= max(_SMALL_SIDE, 2 * rank + 1):
        gram = matrix.T @ matrix
        right = np.linalg.eigh(gram if is_dense(gram) else gram.toarray())[1][:, -rank:].T
    else:
        right = svds(matrix, rank, v0=_uniform(0, (short, 0), 1, 0).ravel().astype(np.float64))[2]
    left = (matrix @ right.T).T
    sigma = np.linalg.norm(left, axis=1)
    order = np.argsort(-sigma, kind="stable")
    left /= np.where(sigma > 0, sigma, 1)[:, None]
    return (left[order], sigma[order], right[order]) if tall else (right[order], sigma[order], left[order])


def for_tolerance(start: Start, mean: float, model: Model, context: Context) -> Start:
    """A tolerance is a share of the error at the start, so a start far above the data would end a run early.

    Multiplicative updates forget the scale of H at once, so there it is set to give WH the data's ``mean``.
    """

    def scaled(rank: int, run: int) -> tuple[Array, Array]:
        w, h = start(rank, run)
        if model.method == "frobenius" and run > 1:
            return w, h
        ratio = float(
            w.mean(axis=0, dtype=np.float64) @ model.smoothed(h.mean(axis=0, dtype=np.float64)) / mean
        )
        if model.method != "frobenius":
            return w, h / (ratio or 1)
        if ratio > _FAR_ABOVE:
            context.warn(
                f"The start's product is {ratio:.3g} times as large as the data, so the tolerance may end "
                "the run too early. Use --stop labels, or another start."
            )
        return w, h

    return scaled
