"""The null model: the MI of independent genes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_aracne.backend import Backend

_KEYS_AT_ONCE = 1 << 17
_ROWS, _COLUMNS = 400, 2500  # a million pairs
NULL_GENES = _ROWS + _COLUMNS


class NullSampler:
    """Puts random permutations through the same back end, and the same resample, as the data.

    The permutations do not depend on the run's seed: a threshold belongs to the estimator and the resample.
    """

    def __init__(self, samples: int, make_backend: Callable[[NDArray[np.uint32], int], Backend]) -> None:
        order = np.empty((NULL_GENES, samples), np.uint32)

        def permute(genes: slice) -> None:
            names = [f"null:{gene}" for gene in range(genes.start, genes.stop)]
            order[genes] = np.argsort(ops.random_keys(0, names, samples))

        list(ops.thread_map(permute, ops.slices(NULL_GENES, _KEYS_AT_ONCE // samples)))
        self._backend = make_backend(order, _ROWS)
        self._without_repeats: dict[int, ops.Null] = {}

    def null_for(self, copies: NDArray[np.intp]) -> ops.Null:
        if copies.max() > 1:  # repeats look like dependence, by an amount that each bootstrap has of its own
            return self._draw(copies)
        drawn = int(copies.sum())
        if drawn not in self._without_repeats:
            self._without_repeats[drawn] = self._draw((np.arange(len(copies)) < drawn).astype(np.intp))
        return self._without_repeats[drawn]

    def _draw(self, copies: NDArray[np.intp]) -> ops.Null:
        self._backend.rank(copies)
        self._backend.estimate()
        blocks = [mi[:, max(0, _ROWS - first) :].ravel() for first, mi in self._backend.tiles("mi")]
        return ops.Null(np.concatenate(blocks))
