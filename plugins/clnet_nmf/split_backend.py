"""The back end for one factorisation on several devices. ``backend`` explains the terms.

Each device holds a part of V and its rows of the long factor, which it updates by itself. For the short
factor the parts send their sums to the leader, which adds them in a fixed order, updates the factor, and
sends it out with the next call.

So if the short factor is k by m, an iteration sends k * m numbers to each device for each restart, and gets k
* m + k back, or k * m + k^2 for least squares. That does not grow with the long side. With more genes than
samples, nsNMF sends the short factor twice, and so does KL in the iteration after a stop test. A stop test
adds one or two round trips.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from clnet import Context, Crew
from clnet_nmf.arrays import Array, Doubles, Indices, Mask, Values, is_dense
from clnet_nmf.backend import FLOOR, Model, PartBatch, Sums, axes_of
from clnet_nmf.numpy_backend import Partitions, column_sums, normalised, update

_SHARE_FOR_V = 0.65  # of a device's budget; the runs take the rest
_ALIKE = 1.1  # the ratio of budgets up to which devices count as equally fast


def should_split(values: Values, runs: int, budgets: Sequence[int | None]) -> bool:
    """Tell whether V would be streamed, or devices that are alike have only one run between them."""
    rooms = [budget or np.inf for budget in budgets]
    size = values.nbytes if is_dense(values) else 2 * values.nnz * (4 + values.dtype.itemsize)
    return bool(size > _SHARE_FOR_V * min(rooms) or (runs == 1 and max(rooms) <= _ALIKE * min(rooms)))


def spans_of(values: Values, budgets: Sequence[int | None]) -> list[slice]:
    """Cut V's longer axis, so that each device gets entries in proportion to its memory, and some item."""
    along_genes, long, _ = axes_of(values)
    parts = len(budgets)
    entries = np.ones(long) if is_dense(values) else values.count_nonzero(axis=1 if along_genes else 0)
    shares = np.cumsum([0, *(budget or 1 for budget in budgets)], dtype=np.float64)
    before = np.concatenate([[0], np.cumsum(entries)])
    edges = np.searchsorted(before, shares / shares[-1] * before[-1])
    spare = np.clip(edges - np.arange(parts + 1), 0, long - parts)
    edges = np.maximum.accumulate(spare) + np.arange(parts + 1)
    return [slice(*ends) for ends in pairwise([*edges[:-1].tolist(), long])]


class _Part:
    """A device's worker. Every call that reads the short factor brings it along."""

    _batch: PartBatch

    def __init__(self, opener: Callable[..., Any], part: Values, along_genes: bool, context: Context) -> None:
        self._backend = opener(part, context, along_genes)
        self._along_genes = along_genes

    def capacity(self, rank: int) -> int:
        return int(self._backend.capacity(rank))

    def close(self) -> None:
        vars(self).pop("_batch", None)
        del self._backend

    def begin(self, long: Array, short: Array) -> None:
        vars(self).pop("_batch", None)  # the next one needs its room on the device
        w, h = (long, short) if self._along_genes else (short, long)
        self._batch = self._backend.batch(w, h)

    def activate(self, runs: Indices) -> None:
        self._batch.activate(runs)

    def hold_out(self, held: Mask) -> None:
        self._batch.hold_out(held)

    def sweep(self, short: Array, inner: bool, outer: bool) -> Sums | None:
        self._batch.replace(short=short)
        return self._batch.sweep(inner, outer)

    def errors(self, short: Array) -> Doubles:
        self._batch.replace(short=short)
        return self._batch.errors()

    def floor(self) -> None:
        self._batch.advance(0, floor=True)

    def gradient(self) -> Doubles:
        return self._batch.gradient()

    def long(self) -> Array:
        w, h = self._batch.factors()
        return w if self._along_genes else h

    def labels(self) -> Any:
        return self.long().argmax(axis=2).astype(np.int32)

    def totals(self) -> Array:
        return column_sums(self.long())

    def normalise(self, runs: Indices, totals: Array) -> None:
        long = self.long().copy()
        long[runs] = normalised(long[runs], totals[runs])
        self._batch.replace(long=long)


class SplitBackend:
    """V over all of the run's devices. ``opener(part, context, along_genes)`` gives a device's back end."""

    def __init__(self, opener: Callable[..., Any], values: Values, model: Model, context: Context) -> None:
        self.model = model
        self.along_genes, _, _ = axes_of(values)
        self.spans = spans_of(values, context.budgets)
        parts = [values[span] if self.along_genes else values[:, span] for span in self.spans]
        self.crew: Crew[_Part] = context.crew(
            [partial(_Part, opener, part, self.along_genes) for part in parts]
        )

    def capacity(self, rank: int) -> int:
        return min(self.crew.each(partial(_Part.capacity, rank=rank)))

    def batch(self, w: Array, h: Array) -> "SplitBatch":
        return SplitBatch(self, w, h)

    def close(self) -> None:
        """Free the parts' memory on the devices."""
        self.crew.each(_Part.close)


class SplitBatch:
    """The leader's side of a ``backend.Batch``. It holds the short factor."""

    def __init__(self, backend: SplitBackend, w: Array, h: Array) -> None:
        self._each, self._model, self._along_genes = backend.crew.each, backend.model, backend.along_genes
        long, self._short = (w, h.copy()) if self._along_genes else (h, w.copy())
        self._each([partial(_Part.begin, long=long[:, span], short=self._short) for span in backend.spans])
        self._spans, self._runs = backend.spans, np.arange(len(w))
        self._held: Mask | None = None  # if H is the short factor
        self._gradients = np.zeros(len(w))
        self._partitions = Partitions(*h.shape[:2])
        self._sums: list[Sums] = []  # the parts' sums for the present factors, if the last sweep gave them

    def activate(self, runs: Indices) -> None:
        self._runs = runs
        self._each(partial(_Part.activate, runs=runs))

    def hold_out(self, held: Mask) -> None:
        if self._along_genes:
            self._held = held
        else:
            self._each([partial(_Part.hold_out, held=held[:, span]) for span in self._spans])

    def advance(self, iterations: int, floor: bool) -> None:
        updates_w = not self._model.fixed_w
        normalises = updates_w and self._model.method == "nsnmf"
        for left in reversed(range(iterations)):
            if self._along_genes:
                self._update(self._sums or self._sweep(inner=False, outer=True))
                then_changed = normalises or (floor and left == 0)  # so sums for the next would be stale
                self._sums = self._sweep(inner=True, outer=not then_changed) if updates_w else []
            elif sums := self._sweep(inner=True, outer=updates_w):
                self._update(sums)
            if normalises:
                self._normalise()
        if floor:
            self._each(_Part.floor)
            if self._along_genes or updates_w:
                self._short[self._runs] = np.maximum(self._short[self._runs], FLOOR)

    def partition_changed(self) -> Mask:
        labels = self._short.argmax(axis=2) if self._along_genes else np.hstack(self._each(_Part.labels))
        return self._partitions.update(self._runs, labels[self._runs])

    def gradient(self) -> Doubles:
        return np.asarray(self._gradients[self._runs] + sum(self._each(_Part.gradient)))

    def errors(self) -> Doubles:
        return np.asarray(sum(self._each(partial(_Part.errors, short=self._short))))

    def factors(self) -> tuple[Array, Array]:
        long = np.concatenate(self._each(_Part.long), axis=1)
        return (long, self._short) if self._along_genes else (self._short, long)

    def w(self) -> Array:
        return np.concatenate(self._each(_Part.long), axis=1) if self._along_genes else self._short

    def _sweep(self, inner: bool, outer: bool) -> list[Sums]:
        answers = self._each(partial(_Part.sweep, short=self._short, inner=inner, outer=outer))
        return [sums for sums in answers if sums]

    def _update(self, sums: list[Sums]) -> None:
        with np.errstate(all="ignore"):  # a run that overflows is found by its errors
            for run in self._runs:
                moments = np.sum([each.moments[run] for each in sums], axis=0)
                products = np.sum([each.products[run] for each in sums], axis=0)
                self._gradients[run] = update(self._short[run], Sums(moments, products), self._model)
        if self._held is not None:
            self._short[self._held] = 0

    def _normalise(self) -> None:
        if self._along_genes:
            totals = np.sum(self._each(_Part.totals), axis=0)
            self._each(partial(_Part.normalise, runs=self._runs, totals=totals))
        else:
            w = self._short[self._runs]
            self._short[self._runs] = normalised(w, column_sums(w))
