"""From expression to each sample's ranks of its genes. The matrix is read a block of samples at a time."""

from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, ops

Method = Literal["scale", "none"]
Floats = NDArray[np.float64]

_LEAST_TO_SCALE = 3
_MOST_TO_CORRELATE = 3000
_BLOCK_CELLS = 1 << 24
_TURN_CELLS = 1 << 17  # that a thread takes at once
_THREADS = 16
_Z_STEPS = 2.0**34  # z-scores that differ by less are ties but for rounding, as is common among counts


class Signature:
    """Of the matrix's ``rows`` that it is given, ``usable`` marks those that can be ranked."""

    def __init__(
        self, data: Matrix, rows: NDArray[np.intp], method: Method, normalise: bool, context: Context
    ) -> None:
        self._data, self._rows, self.block = data, rows, _runs(data)[0].stop
        self._depths = _depths(data) if normalise else None
        self._scale: tuple[Floats, Floats] | None = None
        self.usable = np.zeros(len(data.genes), bool)
        self.usable[rows] = True
        if method == "scale":
            self._fit_scale(context)

    def values(self, run: slice) -> NDArray[np.floating]:
        """A row for each of these samples, which should be no more than ``block``."""
        return self._data.profiles(np.arange(run.start, run.stop), self._rows)

    def ranks(
        self, run: slice, block: NDArray[np.floating], rows: NDArray[np.intp]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Each sample's centred ranks of these usable rows, and its largest by size."""
        columns = np.searchsorted(self._rows, rows)
        scale = self._scale and [each[columns] for each in self._scale]
        ranks = np.empty((len(block), len(columns)), np.int32)

        def rank(turn: slice) -> NDArray[np.int32]:
            values = self._values(run, block, turn)
            values = values if len(rows) == len(self._rows) else values.take(columns, axis=1)
            if scale:
                values -= scale[0]
                values *= scale[1]
                np.rint(values, out=values)
            ranks[turn] = ops.centred_ranks(values)
            return np.asarray(np.abs(ranks[turn]).max(axis=1))

        return ranks, np.concatenate(list(ops.thread_map(rank, _turns(block), _THREADS)))

    def spearman(self, first: NDArray[np.intp], second: NDArray[np.intp]) -> Floats:
        """The correlation of pairs of rows, across evenly spaced samples if there are many."""
        rows, pairs = np.unique([first, second], return_inverse=True)
        run = slice(None, None, -(-len(self._data.samples) // _MOST_TO_CORRELATE))
        block = self._data.profiles(np.arange(len(self._data.samples))[run], rows)
        values = np.ascontiguousarray(self._values(run, block, slice(None)).T)
        ranks = ops.centred_ranks(values)
        return ops.correlations(ranks, pairs[0], ranks, pairs[1])

    def _values(self, run: slice, block: NDArray[np.floating], turn: slice) -> Floats:
        if self._depths is None:
            return block[turn].astype(np.float64)
        return np.asarray(np.log1p(block[turn] / self._depths[run][turn, None]))

    def _fit_scale(self, context: Context) -> None:
        data, samples = self._data, len(self._data.samples)
        if samples < _LEAST_TO_SCALE:
            raise InputError(
                f"{data.source}: --signature scale compares each sample with the others, and needs at least "
                f"{_LEAST_TO_SCALE}, not {samples}. If the columns are signatures already, such as t "
                "statistics or fold changes, use --signature none."
            )
        # Sums about the first sample lose no digits to a large mean, and are exactly 0 for a constant gene.
        sums, origin = np.zeros((2, len(self._rows))), np.empty(0)
        for run in _runs(data):
            block = self.values(run)
            if not run.start:
                origin = self._values(run, block, slice(1))[0]
                self._warn_of_counts(block, context)
            moments = partial(self._moments, origin, run, block)
            sums += sum(ops.thread_map(moments, ops.slices(len(block), 32), _THREADS))
        if not np.isfinite(sums).all():
            gene = data.genes[self._rows[np.isfinite(sums).all(axis=0).argmin()]]
            raise InputError(
                f"{data.source}: the values of gene {gene} are too large to scale. Take their logarithms."
            )
        spread = np.sqrt(np.maximum(sums[1] - sums[0] ** 2 / samples, 0) / (samples - 1))
        self._scale = origin + sums[0] / samples, _Z_STEPS / np.where(spread > 0, spread, 1)
        if len(constant := self._rows[spread == 0]):
            self.usable[constant] = False
            context.warn(
                f"{data.source}: constant genes cannot be scaled, and are set aside ({len(constant):,}): "
                f"{ops.examples(data.genes[row] for row in constant)}."
            )

    def _moments(self, origin: Floats, run: slice, block: NDArray[np.floating], turn: slice) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._values(run, block, turn) - origin
            return np.stack([values.sum(axis=0), (values * values).sum(axis=0)])

    def _warn_of_counts(self, block: NDArray[np.floating], context: Context) -> None:
        some = block[:100]
        if self._depths is None and some.min() == 0 and (some == np.rint(some)).all():
            context.warn(
                f"{self._data.source}: these look like raw counts, in which a deeper sample seems to express "
                "every gene more. Use --normalise, or give normalised values."
            )


def _runs(data: Matrix) -> list[slice]:
    return ops.slices(len(data.samples), _BLOCK_CELLS // len(data.genes))


def _turns(block: NDArray[np.floating]) -> list[slice]:
    return ops.slices(len(block), _TURN_CELLS // block.shape[1])


def _least_and_sums(samples: NDArray[np.floating]) -> tuple[float, Floats]:
    return float(samples.min()), samples.sum(axis=1, dtype=np.float64)


def _depths(data: Matrix) -> Floats:
    """Each sample's total over the median total."""
    totals = np.empty(len(data.samples))
    for run in _runs(data):
        block = data.profiles(np.arange(run.start, run.stop))
        lowest, sums = zip(
            *ops.thread_map(_least_and_sums, (block[turn] for turn in _turns(block)), _THREADS), strict=True
        )
        if min(lowest) < 0:
            sample, gene = np.unravel_index(block.argmin(), block.shape)
            raise InputError(
                f"{data.source}: gene {data.genes[gene]}, sample {data.samples[run.start + sample]} is "
                f"{block[sample, gene]:g}, and --normalise needs counts. Leave it out for normalised values."
            )
        totals[run] = np.concatenate(sums)
    if len(empty := np.flatnonzero(totals == 0)):
        raise InputError(
            f"{data.source}: samples without a count cannot be normalised ({len(empty):,}): "
            f"{ops.examples(data.samples[at] for at in empty)}. Remove them; of 10x's matrices, take the "
            "filtered."
        )
    return np.asarray(totals / np.median(totals))
