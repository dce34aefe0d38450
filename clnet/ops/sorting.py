"""Sorting and ranking each gene's samples, on a device if there are many values. The bytes are the same."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet.ops.device_ranks import DeviceRanks, pays_off, rows_at_once
from clnet.ops.preparation.device_expression import DeviceExpression
from clnet.ops.preparation.expression import Expression
from clnet.ops.ranks import centred_ranks, sorted_order
from clnet.ops.streams import random_permutations, stream_starts
from clnet.util.threads import for_each, row_blocks, shifted, slices

if TYPE_CHECKING:
    from clnet.engine.core import Engine
    from clnet.engine.memory import Buffer

Order = NDArray[np.uint32]

_THREADS = 16


class GeneSorter:
    """Adjusts and sorts genes a few at a time, for a method that has no room for all their values.

    Parameters
    ----------
    expression, rows, seed, engine
        As for ``sort_genes``.
    """

    def __init__(
        self, expression: Expression, rows: Sequence[int], seed: int, engine: "Engine | None" = None
    ) -> None:
        self._expression, self._rows, self._seed = expression, np.asarray(rows, np.intp), seed
        self._samples = len(expression.matrix.samples)
        self._device: DeviceExpression | None = None
        if engine and pays_off(len(rows) * self._samples):
            self._device = DeviceExpression(engine, expression)

    def for_each(
        self, work: Callable[[slice, Order, NDArray[np.float64]], object], genes: slice | None = None
    ) -> None:
        """Call ``work(part, order, values)`` for slices of the rows, on several cores, and wait for them all.

        Parameters
        ----------
        work
            It gets those genes' ``sorted_order`` and ``Expression.adjusted``.
        genes
            A slice of the rows. The default is all.
        """
        first, stop, _ = (genes or slice(None)).indices(len(self._rows))
        unit = Expression.UNIT if self._expression.is_adjusted else 1.0

        def on_host(part: slice) -> None:
            values = self._expression.adjusted(self._rows[part])
            work(part, sorted_order(values, self._names(part), self._seed), values)

        def from_device(start: int, order: Order, values: NDArray[Any], part: slice) -> None:
            work(shifted(part, start), order[part], np.multiply(values[part], unit, dtype=np.float64))

        if self._device is None:
            parts = [shifted(part, first) for part in row_blocks(stop - first, self._samples)]
            for_each(on_host, parts, _THREADS)
            return
        for block, order, values in self._on_device(self._device, first, stop):
            call = partial(from_device, block.start, order.read(), values.read())
            for_each(call, row_blocks(*order.shape), _THREADS)

    def fill(self, order: Order) -> None:
        """Write the ``sorted_order`` of all the rows.

        Parameters
        ----------
        order
            A contiguous array of the rows by samples.
        """
        if self._device is None:
            self.for_each(lambda part, own, _: np.copyto(order[part], own))
            return
        for block, own, _ in self._on_device(self._device, 0, len(self._rows)):
            own.read(out=order[block])

    def _names(self, genes: slice) -> list[str]:
        return [self._expression.matrix.genes[row] for row in self._rows[genes].tolist()]

    def _on_device(
        self, device: DeviceExpression, first: int, stop: int
    ) -> Iterator[tuple[slice, "Buffer", "Buffer"]]:
        """Yield each block of these genes, with its order and its values."""
        for part in slices(stop - first, device.genes_at_once):
            block = shifted(part, first)
            values = device.adjusted(self._rows[block])
            yield block, device.ranks.sorted_order(values, self._names(block), self._seed), values


def sort_genes(
    expression: Expression,
    rows: Sequence[int],
    seed: int,
    out: Order | None = None,
    engine: "Engine | None" = None,
) -> Order:
    """Return the ``sorted_order`` of these genes' adjusted values. A sparse matrix is never dense as a whole.

    Parameters
    ----------
    expression, rows, seed
        The prepared matrix, the positions of some of its genes, and the seed that breaks ties.
    out
        A contiguous array of ``rows`` by samples to fill, in place of a new one.
    engine
        A device, such as ``context.engine``, to do the work if there are at least 2²⁴ values.
    """
    order = np.empty((len(rows), len(expression.matrix.samples)), np.uint32) if out is None else out
    GeneSorter(expression, rows, seed, engine).fill(order)
    return order


def gene_ranks(expression: Expression, rows: Sequence[int], order: Order) -> NDArray[np.int32]:
    """Return the ``centred_ranks`` of these genes' adjusted values, from which Spearman's rho follows.

    Parameters
    ----------
    expression, rows, order
        What ``sort_genes`` was given and returned. Adjusted values hardly ever tie, so their order says all.
    """
    ranks = np.empty(order.shape, np.int32)
    samples = order.shape[1]
    untied = np.arange(1 - samples, samples, 2, dtype=np.int32)

    def rank(block: slice) -> None:
        if expression.is_adjusted:
            np.put_along_axis(ranks[block], order[block], untied, axis=1)
        else:
            ranks[block] = centred_ranks(expression.observed(rows[block]), order[block])

    for_each(rank, row_blocks(*order.shape), _THREADS)
    return ranks


def null_order(genes: int, samples: int, engine: "Engine | None" = None) -> Order:
    """Return the ``sorted_order`` of independent genes, from which to draw a permutation null.

    It takes no seed: like a table of thresholds, such a null belongs to the statistic and not to the run.

    Parameters
    ----------
    genes, samples
        The shape of the answer.
    engine
        As for ``sort_genes``.
    """
    order, names = np.empty((genes, samples), np.uint32), [f"null:{gene}" for gene in range(genes)]

    def permute(block: slice) -> None:
        order[block] = random_permutations(0, names[block], samples)

    if engine is None or not pays_off(order.size):
        for_each(permute, row_blocks(genes, samples))
        return order
    ranks = DeviceRanks(engine)
    for block in slices(genes, rows_at_once(engine, 8 * samples + 64, *[4 * samples + 32] * 4)):
        all_tied = engine.zeros(order[block].shape, np.float32)
        ranks.order_by_streams(all_tied, stream_starts(0, names[block])).read(out=order[block])
    return order
