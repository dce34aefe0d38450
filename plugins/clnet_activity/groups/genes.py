"""The genes' own tests. Counts become logs for them, and the cells of a pool are summed first.

Counts become log2((count + 1/2) / size factor), for the genes that have enough of them. Other values are
tested as given, or as log2(value + 1) if over a thousandth of them are above 40 and few are negative. Where
the logs are taken here, the prior follows a gene's level (limma-trend). Cells without donors are dealt at
random into pools of one depth, 6 on the smaller side, for these tests and the permutations.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, Matrix, ops
from clnet_activity.groups.linear_model import Design, Prior, membership
from clnet_activity.groups.model import Model
from clnet_activity.groups.study import Contrast, Study
from clnet_activity.signature import Floats, spaced_profiles

_LEAST_COUNT = 10  # at the median depth, in as many units as the smallest group has
_ENOUGH_RATIOS = 1000  # genes, for their median to measure depth
_MOST_LOG = 40  # of all but a thousandth of the values, if they are logs
_LEAST_CELLS, _MOST_IN_A_CELL = 40, 100_000  # fewer samples, or deeper ones, are taken for bulk
_POOLS, _MOST_POOLS = 6, 300  # of the smaller side of a contrast of cells, and of the larger


class Levels(NamedTuple):
    """The ``model`` of the logs of the genes in ``rows`` of the matrix."""

    rows: NDArray[np.intp]
    model: Model


class Genes:
    """Gives the levels on which each contrast is tested. ``scale`` says what those are."""

    def __init__(self, expression: Expression, study: Study, context: Context) -> None:
        self._expression, self._study, self._context = expression, study, context
        some = spaced_profiles(expression.matrix)
        is_shallow = 2 * np.count_nonzero(some) < some.size and np.median(some.sum(axis=1)) < _MOST_IN_A_CELL
        is_many = len(expression.matrix.samples) >= _LEAST_CELLS
        self.are_cells = is_many and bool(expression.needs_centring or (expression.has_counts and is_shallow))
        self.are_lone_cells = self.are_cells and not study.grouping.pool_by
        self._is_unlogged = bool((some < 0).mean() < 0.1 and (some > _MOST_LOG).mean() > 0.001)
        self.scale = "log2(value + 1)" if self._is_unlogged else "the values as given"
        if expression.has_counts:
            self.scale = "log2 counts at one depth"

    def levels_for(self, contrast: Contrast) -> tuple[Levels, Contrast] | None:
        """Return the levels, with the contrast in terms of their design. None means that no gene is left."""
        if self.are_lone_cells:
            pool_of, design = self._random_pools(contrast)
            if design is None or design.component[0] != design.component[1]:
                return None
            levels = self._levels(pool_of, design)
            is_tested = contrast.tested and design.df > 0
            contrast = contrast._replace(group=0, others=np.array([1]), tested=is_tested)
        else:
            levels = self._of_units
        if not len(levels.rows):
            return None
        return levels._replace(model=levels.model.for_contrast(contrast)), contrast

    @cached_property
    def _of_units(self) -> Levels:
        return self._levels(self._study.unit_of, self._study.design)

    def _random_pools(self, contrast: Contrast) -> tuple[NDArray[np.intp], Design | None]:
        """Deal the cells of each side and block into pools of about one depth, whose groups are 0 and 1.

        The log of a single cell's count is mostly that of 0, and so measures depth.
        """
        design, samples = self._study.design, np.flatnonzero(self._study.unit_of >= 0)
        sides = design.sides(contrast.group, contrast.others)
        shared = np.unique(design.blocks[sides >= 0])
        pool_of = np.full(len(self._study.unit_of), -1)
        if not len(shared):
            return pool_of, None
        factors = self._expression.size_factors
        depths = (
            factors[samples] if factors is not None and self._expression.has_counts else np.ones(len(samples))
        )
        totals = np.bincount(sides[sides >= 0], depths[sides >= 0])
        size = max(totals.min() / max(_POOLS, 2 * len(shared)), np.median(depths))
        (order,) = ops.random_permutations(self._context.seed, ["pools"], len(samples))
        pools: list[tuple[int, int]] = []
        for side in range(2):
            share = min(1, _MOST_POOLS * size / totals[side])  # more would add next to nothing
            for block in shared.tolist():
                cells = order[(sides[order] == side) & (design.blocks[order] == block)]
                cells = cells[: round(share * len(cells))]
                if count := min(round(depths[cells].sum() / size), len(cells)):
                    pool_of[samples[cells]] = len(pools) + np.arange(len(cells)) % count
                    pools += [(side, block)] * count
        if not pools:
            return pool_of, None
        groups, blocks = np.array(pools).T
        return pool_of, Design(groups, blocks, 2)

    def _levels(self, unit_of: NDArray[np.intp], design: Design) -> Levels:
        expression, data, units = self._expression, self._expression.matrix, len(design.groups)
        self._context.require_memory(
            32 * units * len(data.genes),
            f"Testing {len(data.genes):,} genes in {units:,} samples",
            "If they are cells, name their donors with --pool-by.",
        )
        members = membership(unit_of, units)
        if expression.has_counts:
            return _log_counts(_sums(data, members, _as_given), members @ expression.size_factors, design)
        scale = _logs if self._is_unlogged else _as_given
        sums = _sums(data, members, scale)
        if expression.is_depth_removed:  # as for the scores, each stratum of like depth loses its mean
            strata = membership(expression.strata, int(expression.strata.max()) + 1)
            sums -= (members @ strata.T) @ (_sums(data, strata, scale) / strata.sum(axis=1)[:, None])
        sums /= members.sum(axis=1)[:, None]
        rows = np.flatnonzero((sums != sums[0]).any(axis=0))
        values = sums if len(rows) == sums.shape[1] else sums[:, rows]
        has_trend = self._is_unlogged and not expression.is_depth_removed
        return Levels(rows, Model(values, design, _trend_of(values) if has_trend else Prior.of))


def _as_given(values: Floats) -> Floats:
    return values


def _logs(values: Floats) -> Floats:
    return np.asarray(np.log2(np.maximum(values, 0) + 1))


def _trend_of(values: Floats) -> Callable[[Floats, int], Prior]:
    return partial(Prior.of, levels=values.mean(axis=0))


def _sums(data: Matrix, members: Any, scale: Callable[[Floats], Floats]) -> Floats:
    """Return the sums of some sets of samples, by genes, on a ``scale`` that leaves 0 as it is."""
    if (stored := data.sparse) is not None:
        by_sample = type(stored)((scale(stored.data), stored.indices, stored.indptr), stored.shape).T
        parts = ops.slices(members.shape[0], -(-members.shape[0] // 16))
        return np.vstack(list(ops.thread_map(lambda some: (members[some] @ by_sample).toarray(), parts, 16)))
    if members.nnz == members.shape[0] and (np.diff(members.indices) > 0).all():  # each is one sample
        return scale(data.profiles(members.indices).astype(np.float64, copy=False))
    sums, of_sample = np.zeros((members.shape[0], len(data.genes))), members.tocsc()
    for samples, block in data.blocks():
        own = of_sample[:, samples]
        touched = np.unique(own.indices)
        sums[touched] += own[touched] @ scale(np.ascontiguousarray(block.T))
    return sums


def _log_counts(counts: Floats, size_factors: Floats, design: Design) -> Levels:
    """Take the logs of the genes with enough counts, at the median depth.

    Adding a half before scaling leaves the mean log nearly free of depth (as in voom; Law et al. 2014).
    """
    factors = np.where(size_factors > 0, size_factors / np.median(size_factors[size_factors > 0]), 1)[:, None]
    is_counted = np.count_nonzero(counts >= _LEAST_COUNT * factors, axis=0) >= max(design.sizes.min(), 2)
    rows = np.flatnonzero(is_counted)
    logs = np.log2((counts[:, rows] + 0.5) / factors)
    if len(rows) >= _ENOUGH_RATIOS:  # a sum of cells' size factors follows their abundant genes
        logs -= np.median(logs - logs.mean(axis=0), axis=1, keepdims=True)
    return Levels(rows, Model(logs, design, _trend_of(logs)))
