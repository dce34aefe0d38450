"""One factorisation on several devices.

V is cut along its longer axis. Each part holds its slab of V and its rows of the *long* factor, which it
updates by itself. The *short* factor needs sums over all of V: the parts send theirs to the leader, which
adds them in a fixed order, updates the factor, and sends it out with the next call.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Crew
from clnet_nmf.backend import FLOOR, Array, Model, PartBatch, Sums, Values, axes_of, is_dense
from clnet_nmf.updates import Partitions, column_sums, normalised, update

Opener = Callable[..., Any]
"""Makes a back end from V, a context and ``along_genes``."""

_FOR_V = 0.65  # of a device's budget; the runs take the rest
_ALIKE = 1.1


def is_worthwhile(values: Values, runs: int, budgets: Sequence[int | None]) -> bool:
    """If V would be streamed, or if devices that are alike have only one run between them."""
    rooms = [budget or np.inf for budget in budgets]
    size = values.nbytes if is_dense(values) else 2 * values.nnz * (4 + values.dtype.itemsize)
    return bool(size > _FOR_V * min(rooms) or (runs == 1 and max(rooms) <= _ALIKE * min(rooms)))


def spans_of(values: Values, budgets: Sequence[int | None]) -> list[slice]:
    """Each part gets a share of V's entries as large as its share of the memory, and at least one row."""
    (along_genes, long, _), parts = axes_of(values, None), len(budgets)
    entries = np.ones(long) if is_dense(values) else values.count_nonzero(axis=int(along_genes))
    shares = np.cumsum([0, *(budget or 1 for budget in budgets)], dtype=np.float64)
    before = np.concatenate([[0], np.cumsum(entries)])
    edges = np.searchsorted(before, shares / shares[-1] * before[-1])
    spare = np.clip(edges - np.arange(parts + 1), 0, long - parts)
    edges = np.maximum.accumulate(spare) + np.arange(parts + 1)
    return [slice(*ends) for ends in pairwise([*edges[:-1].tolist(), long])]


class Part:
    """A device's worker. Every call that reads the short factor brings it along."""

    def __init__(self, opener: Opener, slab: Values, along_genes: bool, context: Context) -> None:
        self._backend = opener(slab, context, along_genes)
        self._along_genes = along_genes
        self._batch: PartBatch

    def capacity(self, rank: int) -> int:
        return int(self._backend.capacity(rank))

    def close(self) -> None:
        """Give back the slab's room on the device."""
        vars(self).pop("_batch", None)
        del self._backend

    def begin(self, long: Array, short: Array) -> None:
        vars(self).pop("_batch", None)  # the next one needs its room on the device
        self._batch = self._backend.batch(*((long, short) if self._along_genes else (short, long)))

    def activate(self, runs: NDArray[np.intp]) -> None:
        self._batch.activate(runs)

    def sweep(self, short: Array, moving: bool, summing: bool) -> Sums | None:
        self._batch.replace(short=short)
        return self._batch.sweep(moving, summing)

    def errors(self, short: Array) -> NDArray[np.float64]:
        self._batch.replace(short=short)
        return self._batch.errors()

    def floor(self) -> None:
        self._batch.advance(0, floor=True)

    def slope(self) -> NDArray[np.float64]:
        return self._batch.slope()

    def long(self) -> Array:
        return self._batch.factors()[not self._along_genes]

    def labels(self) -> NDArray[np.int32]:
        return np.asarray(self.long().argmax(axis=2), np.int32)

    def totals(self) -> Array:
        return column_sums(self.long())

    def normalise(self, runs: NDArray[np.intp], totals: Array) -> None:
        long = self.long().copy()
        long[runs] = normalised(long[runs], totals[runs])
        self._batch.replace(long=long)


class SplitBackend:
    def __init__(self, opener: Opener, values: Values, model: Model, context: Context) -> None:
        self.model, self.along_genes = model, axes_of(values, None)[0]
        self.spans = spans_of(values, context.budgets)
        slabs = [values[span] if self.along_genes else values[:, span] for span in self.spans]
        self.parts: Crew[Part] = context.crew(
            [partial(Part, opener, slab, self.along_genes) for slab in slabs]
        )

    def capacity(self, rank: int) -> int:
        return min(self.parts.each(partial(Part.capacity, rank=rank)))

    def batch(self, w: Array, h: Array) -> "SplitBatch":
        return SplitBatch(self, w, h)


class SplitBatch:
    def __init__(self, backend: SplitBackend, w: Array, h: Array) -> None:
        self._each, self._model, self._along_genes = backend.parts.each, backend.model, backend.along_genes
        long, self._short = (w, h.copy()) if self._along_genes else (h, w.copy())
        self._each([partial(Part.begin, long=long[:, span], short=self._short) for span in backend.spans])
        self._runs, self._slopes = np.arange(len(w)), np.zeros(len(w))
        self._partitions = Partitions(*h.shape[:2])
        self._ahead: list[
            Any
        ] = []  # the parts' sums for the present factors, if they came with the last call

    def activate(self, runs: NDArray[np.intp]) -> None:
        self._runs = runs
        self._each(partial(Part.activate, runs=runs))

    def advance(self, iterations: int, floor: bool) -> None:
        moves_w = not self._model.fixed_w
        normalises = moves_w and self._model.method == "nsnmf"
        for left in reversed(range(iterations)):
            if self._along_genes:
                self._update(self._ahead or self._sweep(moving=False, summing=True))
                summing = not normalises and not (floor and not left)
                found = self._sweep(moving=True, summing=summing) if moves_w else []
                self._ahead = found if summing else []
            elif (found := self._sweep(moving=True, summing=moves_w)) and moves_w:
                self._update(found)
            if normalises:
                self._normalise()
        if floor:
            self._each(Part.floor)
            if self._along_genes or moves_w:
                self._short[self._runs] = np.maximum(self._short[self._runs], FLOOR)

    def partition_changed(self) -> NDArray[np.bool_]:
        labels = self._short.argmax(axis=2) if self._along_genes else np.hstack(self._each(Part.labels))
        return self._partitions.changed(self._runs, labels[self._runs])

    def slope(self) -> NDArray[np.float64]:
        return np.asarray(self._slopes[self._runs] + sum(self._each(Part.slope)))

    def errors(self) -> NDArray[np.float64]:
        return np.asarray(sum(self._each(partial(Part.errors, short=self._short))))

    def factors(self) -> tuple[Array, Array]:
        long = np.concatenate(self._each(Part.long), axis=1)
        return (long, self._short) if self._along_genes else (self._short, long)

    def _sweep(self, moving: bool, summing: bool) -> list[Any]:
        return self._each(partial(Part.sweep, short=self._short, moving=moving, summing=summing))

    def _update(self, found: list[Sums]) -> None:
        with np.errstate(all="ignore"):  # a run that overflows is found by its errors
            for run in self._runs:
                moments, gains = (np.sum([each[place][run] for each in found], axis=0) for place in range(2))
                self._slopes[run] = update(self._short[run], Sums(moments, gains), self._model)

    def _normalise(self) -> None:
        if self._along_genes:
            self._each(
                partial(Part.normalise, runs=self._runs, totals=np.sum(self._each(Part.totals), axis=0))
            )
        else:
            w = self._short[self._runs]
            self._short[self._runs] = normalised(w, column_sums(w))
