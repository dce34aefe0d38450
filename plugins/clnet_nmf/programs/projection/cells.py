"""Passes over the new cells, which are read a block at a time and never held all at once.

A cell's TPM is taken over the genes that the programs know.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from clnet import Context, InputError, Matrix, ops
from clnet_nmf.arrays import THREADS, Doubles, Indices, Mask, Moments, Values
from clnet_nmf.programs.counts import MILLION, moments_of, power_sums
from clnet_nmf.programs.inputs import refuse_negative
from clnet_nmf.programs.usage import UsageFit

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Usages:
    """The cells' usages on the ``shared`` spectra, and on the ``own`` of their batch, if it has any.

    The ``gains`` are how much more of each cell its own explain. ``filled`` cells have a count to fit.
    """

    shared: Doubles
    own: Doubles
    gains: Doubles
    filled: Mask


class NewCells:
    """Counts to project. A cell's TPM is its share of the rows that are ``known`` to the programs."""

    def __init__(self, data: Matrix, known: Indices, clip: bool, context: Context) -> None:
        self._data, self._clip, self._context = data, clip, context
        self._known = np.bincount(known, minlength=len(data.genes)).astype(np.float64)

    def moments(self, rows: Indices, fitted: Indices | None) -> tuple[Moments, Moments, int]:
        """Return these rows' moments as counts and as TPM, and the number of cells.

        Only cells with a count in the ``fitted`` among the rows, or else in any, take part.
        """

        def work(_: slice, counts: Values, to_tpm: Doubles) -> tuple[Doubles, int]:
            filled = np.flatnonzero((counts if fitted is None else counts[fitted]).sum(axis=0))
            return power_sums(counts[:, filled], to_tpm[filled]), len(filled)

        sums, cells = np.zeros((4, len(rows))), 0
        for own_sums, own_cells in self._map("Scaling genes", rows, work):
            sums, cells = sums + own_sums, cells + own_cells
        self._check_any(cells)
        return *moments_of(sums, cells), cells

    def usages(self, rows: Indices, shared: UsageFit, own: Sequence[UsageFit], batches: Indices) -> Usages:
        """Fit each cell on the ``shared`` spectra, and on the ``own`` of its batch unless that is -1."""
        shape = len(batches), shared.basis.shape[1]
        found = Usages(np.zeros(shape), np.zeros(shape), np.zeros(len(batches)), np.zeros(len(batches), bool))

        def work(span: slice, counts: Values, to_tpm: Doubles) -> None:
            found.filled[span] = to_tpm > 0
            found.shared[span], explained = shared.usage(counts, to_tpm)
            for batch in np.setdiff1d(batches[span], [-1]):
                cells = np.flatnonzero(batches[span] == batch)
                found.own[span][cells], better = own[batch].usage(counts[:, cells], to_tpm[cells])
                found.gains[span][cells] = better - explained[cells]

        for _ in self._map("Projecting", rows, work):
            pass
        self._check_any(int(found.filled.sum()))
        return found

    def _map(
        self, doing: str, rows: Indices, work: Callable[[slice, Values, Doubles], _Answer]
    ) -> Iterator[_Answer]:
        """Yield ``work(cells, counts, to_tpm)`` for each block. A cell without a count in the rows has 0."""

        def on_block(item: tuple[slice, Values]) -> tuple[int, _Answer]:
            span, block = item
            if block.data.min(initial=0) < 0:
                if not self._clip:
                    refuse_negative(self._data, span, block)
                np.maximum(block.data, 0, out=block.data)
            counts = block[rows].astype(np.float64)
            filled = counts.T @ np.ones(len(rows)) > 0
            to_tpm = np.divide(MILLION, block.T @ self._known, out=np.zeros(len(filled)), where=filled)
            return len(filled), work(span, counts, to_tpm)

        with self._context.track(doing, len(self._data.samples)) as advance, ops.one_blas_thread():
            for cells, answer in ops.thread_map(on_block, self._data.sparse_blocks(), THREADS, ahead=1):
                advance(cells)
                yield answer

    def _check_any(self, cells: int) -> None:
        if not cells:
            raise InputError(
                f"{self._data.source}: no cell has a count of the programs' genes. Check the file."
            )
