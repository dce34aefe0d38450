"""The kernels' twin in NumPy. V is cut into slabs that stay in the cache, and threads share them."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from clnet import ops
from clnet_nmf.backend import FLOOR, Array, Model, Values, errors_against_zeros, is_dense, with_data

_SLAB_CELLS = 1 << 17
_MOST_JOBS = 32
_BATCH_BYTES = 1 << 28
_SLIVERS = {4: 2.0**-64, 8: 2.0**-400}  # see GUARD in nmf.cl
_Answer = TypeVar("_Answer")


class NumpyBackend:
    """Threads share the slabs of a large V, and the runs of a small one."""

    def __init__(self, values: Values, model: Model) -> None:
        self.model, self.shape, self.dtype, self.dense = model, values.shape, values.dtype, is_dense(values)
        self.libraries = ThreadpoolController()
        self.along_genes = values.shape[0] >= values.shape[1]
        rows = values if self.along_genes else values.T
        rows = rows if self.dense else rows.tocsr()
        count = rows.shape[0]
        before = np.arange(count) * rows.shape[1] if self.dense else rows.indptr[:-1]
        edges = [0, *(np.flatnonzero(np.diff(before // _SLAB_CELLS)) + 1).tolist(), count]
        slabs = [(slice(first, end), rows[first:end]) for first, end in pairwise(edges)]
        if self.dense:
            slabs = [(span, np.ascontiguousarray(slab)) for span, slab in slabs]
        size = max(8, -(-len(slabs) // _MOST_JOBS))
        self.jobs = [slabs[first : first + size] for first in range(0, len(slabs), size)]

    def capacity(self, rank: int) -> int:
        return max(1, int(_BATCH_BYTES // (sum(self.shape) * rank * self.dtype.itemsize)))

    def batch(self, w: Array, h: Array) -> "NumpyBatch":
        return NumpyBatch(self, w, h)


class NumpyBatch:
    def __init__(self, backend: NumpyBackend, w: Array, h: Array) -> None:
        self._backend, self._model, self._w, self._h = backend, backend.model, w.copy(), h.copy()
        self._long, self._short = (self._w, self._h) if backend.along_genes else (self._h, self._w)
        self._runs = np.arange(len(w))
        self._clusters = np.zeros(h.shape[:2], np.intp)
        self._slopes = np.zeros(len(w))

    def activate(self, runs: NDArray[np.intp]) -> None:
        self._runs = runs

    def advance(self, iterations: int, floor: bool) -> None:
        self._each_run(partial(self._advance, iterations, floor))

    def partition_changed(self) -> NDArray[np.bool_]:
        changed = []
        for run in self._runs:
            _, firsts, labels = np.unique(self._h[run].argmax(axis=1), return_index=True, return_inverse=True)
            changed.append((firsts[labels] != self._clusters[run]).any())
            self._clusters[run] = firsts[labels]
        return np.array(changed)

    def slope(self) -> NDArray[np.float64]:
        return self._slopes[self._runs]

    def errors(self) -> NDArray[np.float64]:
        return np.array(self._each_run(self._errors)).T

    def factors(self) -> tuple[Array, Array]:
        return self._w, self._h

    def _each_run(self, work: Callable[[int], _Answer]) -> list[_Answer]:
        runs = self._runs.tolist()
        with self._backend.libraries.limit(limits=1, user_api="blas"):  # its threads would fight with ours
            return _mapped(work, runs, threads=len(runs) > 1 and len(self._backend.jobs) == 1)

    def _over_slabs(self, work: Callable[[slice, Values], Any]) -> Any:
        """The sum of the answers, in an order that does not depend on the number of cores."""
        jobs = self._backend.jobs
        return sum(_mapped(lambda job: sum(work(*slab) for slab in job), jobs, threads=len(jobs) > 1))

    def _advance(self, iterations: int, floor: bool, run: int) -> None:
        halves = [self._outer, self._inner] if self._backend.along_genes else [self._inner, self._outer]
        moving = 1 if self._model.fixed_w else 2
        w = self._w[run]
        for _ in range(iterations):
            self._slopes[run] = sum(half(self._long[run], self._short[run]) for half in halves[:moving])
            if self._model.method == "nsnmf" and not self._model.fixed_w:
                np.maximum(w / _column_sums(w), np.finfo(w.dtype).tiny, out=w)
        for factor in [self._h[run], w][:moving] if floor else []:
            np.maximum(factor, FLOOR, out=factor)

    def _inner(self, long: Array, short: Array) -> float:
        fixed, sums = self._model.smoothed(short), np.empty_like(long)

        def work(span: slice, slab: Values) -> int:
            sums[span] = self._weights(slab, long[span], fixed) @ fixed
            return 0

        self._over_slabs(work)
        return self._update(long, fixed, sums)

    def _outer(self, long: Array, short: Array) -> float:
        fixed = self._model.smoothed(long)
        sums = self._over_slabs(lambda span, slab: self._weights(slab, fixed[span], short).T @ fixed[span])
        return self._update(short, fixed, sums)

    def _weights(self, slab: Values, long: Array, short: Array) -> Values:
        """What the fixed factor is summed against: V for least squares, or else V / WH."""
        if self._model.method == "frobenius":
            return slab
        cells, fit = _cells_and_fit(slab, long, short)
        np.divide(cells, fit, out=fit)
        return fit if is_dense(slab) else with_data(slab, fit)

    def _update(self, own: Array, fixed: Array, sums: Array) -> float:
        """Returns the slope, for least squares."""
        tiny = np.finfo(own.dtype).tiny
        if self._model.method != "frobenius":
            own *= sums / np.maximum(_column_sums(fixed), tiny)
            np.maximum(own, tiny, out=own)
            return 0.0
        gram, rows, slope = fixed.T @ fixed, own.T.copy(), 0.0
        for a, row in enumerate(rows):
            gradient = gram[a] @ rows - sums[:, a]
            slope += float(np.abs(np.where(row > 0, gradient, np.minimum(gradient, 0))).sum())
            if gram[a, a] >= tiny:
                np.maximum(row - gradient / gram[a, a], 0, out=row)
        own[...] = rows.T
        return slope

    def _errors(self, run: int) -> NDArray[np.float64]:
        long, short = self._long[run], self._model.smoothed(self._short[run])

        def work(span: slice, slab: Values) -> NDArray[np.float64]:
            cells, fit = _cells_and_fit(slab, long[span], short)
            logs = cells * np.log(np.maximum(cells / fit, np.finfo(fit.dtype).tiny))
            if is_dense(slab):
                terms = logs + (fit - cells), np.square(fit - cells)
            else:
                terms = logs - cells, cells * (cells - 2 * fit)
            return np.array([each.sum(dtype=np.float64) for each in terms])

        errors: NDArray[np.float64] = self._over_slabs(work)
        return (
            errors
            if self._backend.dense
            else errors + errors_against_zeros(long, self._short[run], self._model)
        )


def _column_sums(factor: Array) -> Array:
    """Summed in float64. For a narrow array a product is much faster than ``sum``."""
    return np.asarray(np.ones(len(factor)) @ factor, factor.dtype)


def _cells_and_fit(slab: Values, long: Array, short: Array) -> tuple[Array, Array]:
    """V and the guarded WH, at the cells that are stored."""
    if is_dense(slab):
        cells, fit = slab, long @ short.T
    else:
        cells = slab.data
        fit = np.einsum(
            "ij,ij->i", long.repeat(np.diff(slab.indptr), axis=0), short.take(slab.indices, axis=0)
        )
    if fit.min(initial=1) < 2.0**-23:  # above that, the guard is as good as lost in the rounding
        fit += cells * _SLIVERS[fit.itemsize] + np.finfo(fit.dtype).tiny
    return cells, fit


def _mapped(work: Callable[[Any], _Answer], items: Iterable[Any], threads: bool) -> list[_Answer]:
    """A run that overflows is found by its errors, and needs no warning from NumPy."""

    def quietly(item: Any) -> _Answer:
        with np.errstate(all="ignore"):
            return work(item)

    return list(ops.thread_map(quietly, items) if threads else map(quietly, items))
