"""Removing depth and batches on a device, with ``residuals.cl`` and ``strata.cl``."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clnet.data.storage import is_sparse
from clnet.ops.device_ranks import DeviceRanks, Groups, Scratch, rows_at_once
from clnet.ops.preparation.device_counts import DeviceCounts
from clnet.ops.preparation.expression import Expression
from clnet.ops.strata import WHOLE_SHARE
from clnet.util.threads import shifted, slices

if TYPE_CHECKING:
    from clnet.engine.core import Engine
    from clnet.engine.memory import Buffer

_SPAN = 512  # vectors in a task
_CPU_LANES, _GPU_LANES = 16, 4
_CELLS_AT_ONCE = 1 << 18  # that a core reads from the host's matrix


class DeviceExpression:
    """The twin of an ``Expression`` on a device. Sparse counts go there as they are.

    They stay as long as this object, if there is room. An answer is a buffer with the same bytes as on the
    host, and lasts until the next call.

    Parameters
    ----------
    engine, expression
        The device, and the prepared matrix.

    Attributes
    ----------
    ranks
        A ``DeviceRanks`` for the answers.
    genes_at_once
        How many genes the device has room to adjust and sort in one call.
    """

    def __init__(self, engine: "Engine", expression: Expression) -> None:
        self._engine, self._expression, self._scratch = engine, expression, Scratch(engine)
        self._samples = samples = len(expression.matrix.samples)
        self.ranks = DeviceRanks(engine)
        # The values and their keys; their draws, buckets and order; and what adjusting adds.
        padded, batches = samples + 8 * (int(expression.strata.max()) + 1), int(expression.batches.max()) + 1
        wide = [expression.key_type.itemsize * padded] * 2 + [8 * padded]
        narrow = [4 * padded] * (5 if expression.is_adjusted else 1)
        self.genes_at_once = rows_at_once(engine, *wide, *narrow, 4 * padded + 16 * batches)

    def adjusted(self, genes: ArrayLike) -> "Buffer":
        """Return genes by samples, as ``Expression.adjusted`` does.

        If ``is_adjusted``, they are int32, in units of ``Expression.UNIT``. Otherwise they are floats.

        Parameters
        ----------
        genes
            Their indices in ``matrix``.
        """
        expression, rows = self._expression, self._rows_of(genes)
        if expression.is_depth_removed and not expression.has_counts:
            values = self._from_host(len(rows), self._samples, lambda part: expression.noisy(rows[part]))
        else:
            values = self._dense(rows, slice(0, self._samples), by_gene=True)
        if expression.has_counts:
            values = self._levels(values, rows, slice(0, self._samples), by_gene=True)
        return self._quantiles(values, rows) if expression.is_adjusted else values

    def residual_levels(self, samples: slice, genes: ArrayLike) -> "Buffer":
        """Return two layers of samples by genes, as ``Expression.residual_levels`` does.

        Parameters
        ----------
        samples, genes
            A range of the samples of ``matrix``, and indices of its genes. The call takes 12 bytes for each
            pair of them, and up to 16 more if there are batches.
        """
        if not self._expression.has_counts:
            raise ValueError("only counts have residuals: see has_counts")
        rows, samples = self._rows_of(genes), self._range_of(samples)
        return self._levels(self._dense(rows, samples, by_gene=False), rows, samples, by_gene=False)

    def sparse_profiles(self, samples: slice, genes: ArrayLike) -> "Buffer | None":
        """Return one layer of samples by genes of ``matrix``, if that is sparse and in float32. Else None.

        Parameters
        ----------
        samples, genes
            A range of the samples, and indices of distinct genes.
        """
        rows, samples = self._rows_of(genes), self._range_of(samples)
        if not self._counts or np.bincount(rows).max() > 1:
            return None
        layer = self._scratch("values", (1, samples.stop - samples.start, len(rows)), np.float32)
        self._counts.fill(layer, rows, samples, by_gene=False)
        return layer

    def _range_of(self, samples: slice) -> slice:
        samples = slice(*samples.indices(self._samples))
        if samples.step != 1 or samples.start >= samples.stop:
            raise ValueError("give a slice of one or more neighbouring samples")
        return samples

    def _rows_of(self, genes: ArrayLike) -> NDArray[np.intp]:
        """Return checked indices, none of them negative, so that no kernel reads beyond its arrays."""
        rows = np.arange(len(self._expression.matrix.genes))[np.asarray(genes, np.intp)]
        if rows.ndim != 1 or not len(rows):
            raise ValueError("give a list of one or more genes")
        return rows

    def _dense(self, rows: NDArray[np.intp], samples: slice, by_gene: bool) -> "Buffer":
        """Return a block of the matrix. One ``by_gene`` has all the samples."""
        expression, columns = self._expression, np.arange(samples.start, samples.stop)
        shape = (len(rows), len(columns)) if by_gene else (len(columns), len(rows))
        # A block of genes needs every sample's counts, which are too many to send again each time.
        if self._counts and (self._counts.is_kept or not by_gene) and np.bincount(rows).max() == 1:
            dense = self._scratch("values", shape, np.float32)
            self._counts.fill(dense, rows, samples, by_gene)
            return dense
        if by_gene:
            return self._from_host(*shape, lambda part: expression.stored_rows(rows[part]))
        return self._from_host(*shape, lambda part: expression.matrix.profiles(columns[part], rows))

    def _from_host(self, rows: int, columns: int, read: Callable[[slice], NDArray[Any]]) -> "Buffer":
        """Upload what ``read`` gives for each slice of the rows."""

        def fill(part: slice, out: NDArray[Any]) -> None:
            for own in slices(len(out), _CELLS_AT_ONCE // columns):
                out[own] = read(shifted(own, part.start))

        values = self._scratch("values", (rows, columns), self._expression.key_type)
        values.write_rows(columns, fill)
        return values

    def _levels(self, counts: "Buffer", rows: NDArray[np.intp], samples: slice, by_gene: bool) -> "Buffer":
        """Return the counts' levels. Those by sample are mirrored too."""
        engine, (height, width) = self._engine, counts.shape
        lanes = _CPU_LANES if engine.device.kind == "cpu" else _GPU_LANES
        kernels = engine.build("clnet_kernels", "residuals.cl", BY_GENE=by_gene, LANES=lanes)
        levels = self._scratch("levels", counts.shape if by_gene else (2, *counts.shape), np.int32)
        tasks = height * math.ceil(width / (lanes * _SPAN))
        kernels["residual_levels"](
            tasks, counts, height, width, *self._model_for(rows, samples), levels, _SPAN
        )
        return levels

    def _quantiles(self, values: "Buffer", rows: NDArray[np.intp]) -> "Buffer":
        """Return what ``Strata.quantiles`` does for the order of these values."""
        engine, expression, strata = self._engine, self._expression, self._expression.stratification
        kernels = engine.build("clnet_kernels", "strata.cl")
        ties, (of_batches, of_strata, steps) = expression.tie_starts[rows], self._strata
        in_batch = in_stratum = self._scratch("in stratum", values.shape, np.uint32)
        self.ranks.place_in_groups(values, of_strata, ties, in_stratum)
        shares = np.full(len(rows), WHOLE_SHARE, np.int32)
        if strata.is_partial:
            in_batch = self._scratch("in batch", values.shape, np.uint32)
            self.ranks.place_in_groups(values, of_batches, ties, in_batch)
            lanes = kernels["sum_gaps"].work_group_size
            sums = self._scratch("gaps", (len(rows), lanes), np.int64)
            kernels["sum_gaps"](len(rows), in_batch, in_stratum, steps, self._samples, lanes, sums)
            shares = strata.shares_to_move(sums.read().sum(axis=1))
        of_genes = engine.upload(shares), engine.upload(expression.spread_starts[rows])
        quantiles = self._scratch("quantiles", values.shape, np.int32)
        kernels["blend_quantiles"](
            len(rows), in_batch, in_stratum, steps, self._samples, *of_genes, quantiles
        )
        return quantiles

    @cached_property
    def _counts(self) -> DeviceCounts | None:
        """The matrix on the device, if it is sparse and float32 will do. ``prepare`` may have sent it."""
        expression, sums = self._expression, self._expression.sums
        if isinstance(sums, DeviceCounts) and sums.engine is self._engine:
            return sums.handed_over()
        if is_sparse(expression.matrix.storage) and expression.key_type == np.float32:
            return DeviceCounts(self._engine, expression.matrix)
        return None

    def _model_for(self, rows: NDArray[np.intp], samples: slice) -> list["Buffer | int"]:
        """Return the kernel's arguments for a block. Of a large model, only the block's part is sent."""
        engine, model = self._engine, self._expression.model
        if model.fit.nbytes <= min(engine.budget // 8, engine.max_buffer):
            return [engine.upload(rows.astype(np.uint32)), samples.start, *self._model, len(model.starts)]
        batches = np.zeros_like(model.batches)
        used, batches[samples] = np.unique(model.batches[samples], return_inverse=True)
        arrays = model.starts[rows], model.fit[used[:, None], rows], batches, model.size_factors
        own = [engine.upload(each) for each in arrays]
        return [engine.upload(np.arange(len(rows), dtype=np.uint32)), samples.start, *own, len(rows)]

    @cached_property
    def _model(self) -> list["Buffer"]:
        model = self._expression.model
        arrays = model.starts, model.fit, model.batches, model.size_factors
        return [self._engine.upload(each) for each in arrays]

    @cached_property
    def _strata(self) -> tuple[Groups, Groups, "Buffer"]:
        engine, expression = self._engine, self._expression
        steps = engine.upload(expression.stratification.steps)
        return Groups(engine, expression.batches), Groups(engine, expression.strata), steps
