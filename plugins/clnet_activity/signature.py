"""From expression to what each sample's genes are ranked by. The matrix is read a block at a time.

All three methods score the same signature. For samples that is each gene's z-score, or for counts its
quantile residual, and constant genes are set aside. Contrasts are taken as they are, and ``--normalise`` then
serves only to estimate the edges' modes.

Scores have no fixed scale. For 40 random regulons of 50 targets, on negative binomial counts of 2,000
independent genes in 500 samples, their standard deviation is 0.99 with 1% zeros, 0.65 with 80% and 0.54 with
90%.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, InputError, Matrix, ops

Scaling = Literal["scale", "none"]
Floats = NDArray[np.float64]
Allocate = Callable[[tuple[int, ...], type], NDArray[Any]]

_LEAST_TO_SCALE = 3
MOST_TO_CORRELATE = 3000
_MOST_TO_JUDGE = 200
BLOCK_CELLS = 1 << 24
_THREADS = 16
_THREADS_FOR_COUNTS = 8  # residuals take many short steps, between which more threads wait for each other
_Z_STEPS = 2.0**34  # z-scores that differ by less are ties but for rounding, as is common among counts


class Signature:
    """What each sample's genes are ranked by, for some ``rows`` of the matrix.

    Counts are compared by their quantile residuals, and other values by their z-scores within each batch.
    ``usable`` marks the genes that can be ranked. Of the others, those in ``network_rows`` get a warning.
    Residuals come from two mirrored ``draws``, whose scores are to be averaged.
    """

    def __init__(
        self,
        expression: Expression,
        rows: NDArray[np.intp],
        network_rows: NDArray[np.intp],
        scaling: Scaling,
        context: Context,
    ) -> None:
        self.expression, self._rows = expression, rows
        self.matrix = data = expression.matrix
        self._scale: tuple[Floats, Floats] | None = None  # means and factors, by batch and gene
        self.compares = scaling == "scale"
        self.is_of_residuals = self.compares and expression.has_counts
        self.draws = 2 if self.is_of_residuals else 1
        self.block_size = min(len(data.samples), max(1, BLOCK_CELLS // len(data.genes)))
        self.usable = np.zeros(len(data.genes), bool)
        self.usable[rows] = True
        if self.compares:
            reason = "For columns that are signatures already, such as t statistics, use --signature none."
            comparing = "Comparing each sample with the others (--signature scale)"
            ops.check_samples(data, context, comparing, least=_LEAST_TO_SCALE, reason=reason)
            self.usable[rows] = expression.varying()[rows] if expression.has_counts else self._fit_scale()
            ops.drop_constant_genes(expression, context, network_rows.tolist(), varies=self.usable)

    def layers(self, block: slice, rows: NDArray[np.intp], allocate: Allocate) -> NDArray[Any]:
        """Return what to rank, as draws by samples by these usable rows, in an array from ``allocate``.

        The samples should be no more than ``block_size``.
        """
        samples = np.arange(block.start, block.stop)
        if not self.compares:
            genes = None if len(rows) == len(self.usable) else rows
            return self.matrix.profiles(samples, genes, allocate)[None]
        values, columns = self.matrix.profiles(samples, rows), np.searchsorted(self._rows, rows)
        layers = allocate((self.draws, *values.shape), np.int32 if self.is_of_residuals else np.float64)

        def compare(part: slice) -> None:
            layers[:, part] = self._compared(values[part], samples[part], columns)

        threads = _THREADS_FOR_COUNTS if self.is_of_residuals else _THREADS
        ops.for_each(compare, ops.row_blocks(*values.shape), threads)
        return layers

    def narrow_layers(self, block: slice, rows: NDArray[np.intp], allocate: Allocate) -> NDArray[Any]:
        """Return the ``layers``, with any floats in float32."""
        layers = self.layers(block, rows, allocate)
        if layers.dtype != np.float64:
            return layers
        narrow = np.empty(layers.shape, np.float32)

        def copy(part: slice) -> None:
            with np.errstate(over="ignore"):
                narrow[0, part] = layers[0, part]
            if np.isinf(narrow[0, part]).any():
                gene = self.matrix.genes[rows[np.isinf(narrow[0, part]).any(axis=0).argmax()]]
                raise _too_large(self.matrix, gene, "fit")

        ops.for_each(copy, ops.row_blocks(*layers.shape[1:]), _THREADS)
        return narrow

    def spearman(self, first: NDArray[np.intp], second: NDArray[np.intp]) -> Floats:
        """Return the correlation of pairs of rows, across evenly spaced samples if there are many."""
        rows, pairs = np.unique([first, second], return_inverse=True)
        samples = np.arange(len(self.matrix.samples))[:: -(-len(self.matrix.samples) // MOST_TO_CORRELATE)]
        values = self.matrix.profiles(samples, rows)
        if self.expression.is_adjusted:
            values = self._compared(values, samples, np.searchsorted(self._rows, rows))[0]
        ranks = ops.centred_ranks(np.ascontiguousarray(values.T, np.float64))
        return ops.correlations(ranks, pairs[0], ranks, pairs[1])

    def centre_on_depth(self, scores: Floats) -> None:
        """Where the signatures keep some depth, centre each regulator among the samples of like depth."""
        strata = self.expression.strata
        if not (self.compares and self.expression.needs_centring):
            return
        for stratum in range(strata.max() + 1):
            samples = np.flatnonzero(strata == stratum)
            scores[:, samples] -= scores[:, samples].mean(axis=1, keepdims=True)

    def _compared(
        self, values: NDArray[np.floating], samples: NDArray[np.intp], columns: NDArray[np.intp]
    ) -> NDArray[Any]:
        """Return these samples' signatures, a layer for each draw. ``columns`` index the ``rows``."""
        if self.expression.has_counts:
            return self.expression.residual_levels(samples, self._rows[columns], values)
        compared = values.astype(np.float64)
        if self._scale:
            means, factors = self._scale
            batches = self.expression.batches[samples] if len(means) > 1 else [0]
            compared -= means[batches].take(columns, axis=1)
            compared *= factors[batches].take(columns, axis=1)
            np.rint(compared, out=compared)
        return compared[None]

    def _fit_scale(self) -> NDArray[np.bool_]:
        """Find each gene's mean and spread in each batch, and mark the genes that vary within any."""
        batches = self.expression.batches
        fits = [self._moments(np.flatnonzero(batches == batch)) for batch in range(batches.max() + 1)]
        means, spreads = np.swapaxes(fits, 0, 1)
        self._scale = means, _Z_STEPS / np.where(spreads > 0, spreads, 1)
        return np.asarray(spreads.any(axis=0))

    def _moments(self, samples: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """Return each gene's mean and standard deviation over these samples."""
        data, count = self.matrix, len(samples)
        # Sums about the first sample lose no digits to a large mean, and are exactly 0 for a constant gene.
        origin = data.profiles(samples[:1], self._rows)[0].astype(np.float64)
        sums = np.zeros((2, len(self._rows)))
        for block in ops.slices(count, self.block_size):
            values = data.profiles(samples[block], self._rows)
            parts = [values[part] for part in ops.slices(len(values), 32)]
            sums += sum(ops.thread_map(partial(_sums_about, origin), parts, _THREADS))
        if not np.isfinite(sums).all():
            gene = data.genes[self._rows[np.isfinite(sums).all(axis=0).argmin()]]
            raise _too_large(data, gene, "scale")
        return origin + sums[0] / count, np.sqrt(np.maximum(sums[1] - sums[0] ** 2 / count, 0) / (count - 1))


def spaced_profiles(data: Matrix) -> NDArray[np.floating]:
    """Return a row for each of enough evenly spaced samples to judge the matrix by."""
    count = min(len(data.samples), _MOST_TO_JUDGE)
    return data.profiles(np.arange(count) * len(data.samples) // count)


def _too_large(data: Matrix, gene: str, verb: str) -> InputError:
    return InputError(
        f"{data.source}: the values of gene {gene} are too large to {verb}. Take their logarithms."
    )


def _sums_about(origin: Floats, values: NDArray[np.floating]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        shifted = values.astype(np.float64) - origin
        return np.stack([shifted.sum(axis=0), (shifted * shifted).sum(axis=0)])
