"""The kernels' twin in NumPy. V is cut into slabs that stay in the cache, and threads share them."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from clnet import ops
from clnet_nmf.backend import (
    FLOOR,
    Array,
    Model,
    Sums,
    Values,
    axes_of,
    errors_against_zeros,
    is_dense,
    with_data,
)
from clnet_nmf.updates import Partitions, column_sums, moments_of, normalised, update

_SLAB_CELLS = 1 << 17
_MOST_JOBS = 32
_BATCH_BYTES = 1 << 28
_SLIVERS = {4: 2.0**-64, 8: 2.0**-400}  # see GUARD in nmf.cl
_Answer = TypeVar("_Answer")


class NumpyBackend:
    """Threads share the slabs of a large V, and the runs of a small one."""

    def __init__(self, values: Values, model: Model, along_genes: bool | None = None) -> None:
        self.model, self.shape, self.dtype, self.dense = model, values.shape, values.dtype, is_dense(values)
        self.libraries = ThreadpoolController()
        self.along_genes = axes_of(values, along_genes)[0]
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
        self._partitions = Partitions(*h.shape[:2])
        self._slopes = np.zeros(len(w))

    def activate(self, runs: NDArray[np.intp]) -> None:
        self._runs = runs

    def advance(self, iterations: int, floor: bool) -> None:
        self._each_run(partial(self._advance, iterations, floor))

    def partition_changed(self) -> NDArray[np.bool_]:
        return self._partitions.changed(self._runs, self._h[self._runs].argmax(axis=2))

    def slope(self) -> NDArray[np.float64]:
        return self._slopes[self._runs]

    def errors(self) -> NDArray[np.float64]:
        return np.array(self._each_run(self._errors)).T

    def factors(self) -> tuple[Array, Array]:
        return self._w, self._h

    def replace(self, long: Array | None = None, short: Array | None = None) -> None:
        for own, new in ((self._long, long), (self._short, short)):
            if new is not None:
                own[...] = new

    def sweep(self, moving: bool, summing: bool) -> Sums | None:
        runs, _, rank = self._short.shape
        shape = (runs, rank, rank) if self._model.method == "frobenius" else (runs, rank)
        sums = Sums(np.zeros(shape, self._short.dtype), np.zeros_like(self._short))

        def work(run: int) -> None:
            if moving:
                self._slopes[run] = self._inner(self._long[run], self._short[run])
            if summing:
                sums.moments[run], sums.gains[run] = self._outer_sums(self._long[run], self._short[run])

        self._each_run(work)
        return sums if summing else None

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
                w[...] = normalised(w, column_sums(w))
        for factor in [self._h[run], w][:moving] if floor else []:
            np.maximum(factor, FLOOR, out=factor)

    def _inner(self, long: Array, short: Array) -> float:
        fixed, sums = self._model.smoothed(short), np.empty_like(long)

        def work(span: slice, slab: Values) -> int:
            sums[span] = self._weights(slab, long[span], fixed) @ fixed
            return 0

        self._over_slabs(work)
        return update(long, Sums(moments_of(fixed, self._model), sums), self._model)

    def _outer(self, long: Array, short: Array) -> float:
        return update(short, self._outer_sums(long, short), self._model)

    def _outer_sums(self, long: Array, short: Array) -> Sums:
        fixed = self._model.smoothed(long)
        sums = self._over_slabs(lambda span, slab: self._weights(slab, fixed[span], short).T @ fixed[span])
        return Sums(moments_of(fixed, self._model), sums)

    def _weights(self, slab: Values, long: Array, short: Array) -> Values:
        """What the fixed factor is summed against: V for least squares, or else V / WH."""
        if self._model.method == "frobenius":
            return slab
        cells, fit = _cells_and_fit(slab, long, short)
        np.divide(cells, fit, out=fit)
        return fit if is_dense(slab) else with_data(slab, fit)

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
