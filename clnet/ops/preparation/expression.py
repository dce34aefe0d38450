"""Expression values from which depth and batches are removed as they are asked for, a block at a time."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clnet.data.matrix import Matrix
from clnet.data.storage import OnDisk, is_sparse, with_entries
from clnet.ops.preparation.fit import fit_genes
from clnet.ops.preparation.forms import BLOCK_CELLS, Floats
from clnet.ops.preparation.residuals import CountModel, Levels, quantiles_of
from clnet.ops.preparation.size_factors import Depths
from clnet.ops.preparation.sums import CountSums
from clnet.ops.ranks import sorted_order
from clnet.ops.strata import FRACTION_BITS, QUANTILE_BITS, Strata
from clnet.ops.streams import leading_bits, stream_starts, tie_starts, uniform_draws
from clnet.util.locks import ProcessLock
from clnet.util.threads import slices, thread_map

_FIRST_SAMPLES = 100
_COPYING = ProcessLock()  # so that threads do not each make the copy by gene


class Expression:
    """A matrix that is ready for analysis. Get one from ``clnet.prepare``.

    Attributes
    ----------
    matrix
        What is analysed. It may be another layer than was read, so look genes up in it.
    has_counts, is_depth_removed, is_adjusted
        Whether ``matrix`` holds whole counts; whether depth is removed; whether depth or batches are.
    batches, strata
        Each sample's batch, and its group of like depth within the batch, numbered from 0.
    size_factors
        Each sample's depth over the median one, if depth is removed, and otherwise None.
    needs_centring
        Whether a score of each sample should be centred within the strata, since there are no
        ``residuals``, or those of amplified reads fit too badly.
    UNIT
        The step of ``adjusted`` quantiles.
    """

    UNIT = 2.0**-QUANTILE_BITS

    def __init__(
        self,
        matrix: Matrix,
        batches: NDArray[np.intp],
        seed: int,
        depths: Depths | None = None,
        sums: CountSums | None = None,
    ) -> None:
        self.matrix = matrix
        self.batches = batches
        self.has_counts = sums is not None
        self.is_depth_removed = depths is not None
        self.is_adjusted = self.is_depth_removed or bool(batches.any())
        self.needs_centring = depths is not None and (depths.amplified or not self.has_counts)
        self.size_factors = depths.size_factors if depths else None
        self._seed = seed

        # What DeviceExpression reads too. The sums may hold the counts on a device.
        self.sums = sums
        self.stratification = Strata(batches, self.size_factors, not self.has_counts)
        self.strata = self.stratification.of_sample
        is_narrow = not depths and getattr(matrix.storage, "dtype", None) == np.float32
        self.key_type = np.dtype(np.float32 if self.has_counts or is_narrow else np.float64)  # what is sorted
        if depths:
            self._draw_starts = stream_starts(seed, [f"residual:{gene}" for gene in matrix.genes])
        if depths and sums:
            fit = fit_genes(sums, depths.size_factors, batches)
            self.model = CountModel(fit, depths.size_factors, batches, self._draw_starts)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the copies by gene and on a device, which another rank makes if it needs them."""
        return {name: value for name, value in vars(self).items() if name != "_by_gene"} | {"sums": None}

    @property
    def nbytes(self) -> int:
        """The memory that the matrix takes on the host, with any copy that gives its genes quickly."""
        stored = self.matrix.storage
        if is_sparse(stored):
            return 2 * int(stored.data.nbytes + stored.indices.nbytes)
        return 8 * math.prod(stored.shape) if isinstance(stored, OnDisk) else int(stored.nbytes)

    def varying(self) -> NDArray[np.bool_]:
        """Mark the genes that are not constant. Of counts, those are the genes with any."""
        if self.has_counts:
            return np.asarray(self.model.fit[:, :, 0].any(axis=0))
        by_gene = self._by_gene

        def vary(block: Any) -> NDArray[np.bool_]:
            return np.asarray(_dense(block.max(axis=1)) != _dense(block.min(axis=1)))

        varies = vary(by_gene[:, :_FIRST_SAMPLES])  # which settle most genes
        others = np.flatnonzero(~varies)
        blocks = [others[part] for part in slices(len(others), BLOCK_CELLS // by_gene.shape[1])]
        for rows, own in zip(blocks, thread_map(lambda rows: vary(by_gene[rows]), blocks), strict=True):
            varies[rows] = own
        return varies

    def observed(self, genes: ArrayLike) -> Floats:
        """Return a dense row of ``matrix`` for each of some genes. Any thread may ask.

        Parameters
        ----------
        genes
            Their indices in ``matrix``.
        """
        return np.ascontiguousarray(self.stored_rows(genes), np.float64)

    def adjusted(self, genes: ArrayLike, observed: Floats | None = None) -> Floats:
        """Return a row for each of some genes, in which neither depth nor batch decides the samples' order.

        If ``is_adjusted``, the values are quantiles from 0 to 1, in steps of ``UNIT``, that hardly ever tie.
        A row depends on the seed and the gene's name, and not on the other genes that are asked for.

        Parameters
        ----------
        genes, observed
            Their indices in ``matrix``, and what ``observed(genes)`` returns, if that is at hand.
        """
        rows = np.asarray(genes, np.intp)
        values: NDArray[Any] = self.observed(rows) if observed is None else observed
        if not self.is_adjusted:
            return values
        samples = np.arange(values.shape[1])
        if self.has_counts:
            values = self.model.levels(values, rows[:, None], samples, mirrored=False)[0]
        elif self.is_depth_removed:
            values = self.noisy(rows, values)
        order = sorted_order(values, [self.matrix.genes[row] for row in rows], self._seed)
        fractions = leading_bits(self.spread_starts[rows, None], samples, FRACTION_BITS)
        return np.asarray(self.stratification.quantiles(order, fractions) * self.UNIT)

    def residuals(self, samples: ArrayLike, genes: ArrayLike, counts: NDArray[Any] | None = None) -> Floats:
        """Return quantile residuals, if ``has_counts``, as two arrays of samples by genes.

        A residual is a count's quantile among those expected at its depth and in its batch, and is partly
        drawn at random. The second array has the mirror image of the first one's draws, so most of the noise
        cancels in the mean of a score over both.

        Parameters
        ----------
        samples, genes
            Their indices in ``matrix``, the samples' in rising order.
        counts
            What ``matrix.profiles(samples, genes)`` returns, if that is at hand.
        """
        return quantiles_of(self.residual_levels(samples, genes, counts))

    def residual_levels(
        self, samples: ArrayLike, genes: ArrayLike, counts: NDArray[Any] | None = None
    ) -> Levels:
        """Return whole numbers that rise with the ``residuals``, and tell apart those that round to 1.

        Rank these, rather than the residuals.

        Parameters
        ----------
        samples, genes, counts
            As for ``residuals``.
        """
        if not self.has_counts:
            raise ValueError("only counts have residuals: see has_counts")
        columns, rows = np.asarray(samples, np.intp), np.asarray(genes, np.intp)
        counts = self.matrix.profiles(columns, rows) if counts is None else counts
        return self.model.levels(counts, rows, columns[:, None], mirrored=True)

    def stored_rows(self, genes: ArrayLike) -> NDArray[Any]:
        """Return dense rows in the type in which they are held. Not public."""
        with _COPYING.held():
            by_gene = self._by_gene
        return _dense(by_gene[np.asarray(genes, np.intp)])

    def noisy(self, rows: NDArray[np.intp], observed: Floats | None = None) -> Floats:
        """Return rows with noise, since depth still orders values that stand for one count. Not public."""
        values = self.observed(rows) if observed is None else observed
        draws = uniform_draws(self._draw_starts[rows, None], np.arange(values.shape[1]))
        return np.asarray(values + draws * values.std(axis=1, keepdims=True))

    @cached_property
    def tie_starts(self) -> NDArray[np.uint64]:
        """The start of each gene's stream that breaks its ties. Not public."""
        return tie_starts(self._seed, self.matrix.genes)

    @cached_property
    def spread_starts(self) -> NDArray[np.uint64]:
        """The start of each gene's stream that spreads its quantiles. Not public."""
        return stream_starts(self._seed, [f"spread:{gene}" for gene in self.matrix.genes])

    @cached_property
    def _by_gene(self) -> Any:
        """The matrix in a layout that gives rows quickly. Sparse values stay sparse."""
        stored = self.matrix.storage
        if not is_sparse(stored):
            return self.matrix.values if isinstance(stored, OnDisk) else stored
        if self.has_counts:  # float32 is exact up to 16 million, and saves a third of the copy
            stored = with_entries(stored, stored.data.astype(np.float32, copy=False))
        return stored.tocsr()


def _dense(values: Any) -> NDArray[Any]:
    return np.asarray(values.toarray() if is_sparse(values) else values)
