"""The principal components in which cells truly differ, and a mirror of them that holds only their noise.

A gene's level is its count over the cell's depth, in ``LEVEL_STEPS`` to the gene's standard deviation. The
components come from a sample of the cells, and only those that stand out from independent genes are kept.

A cell's mirrored scores count about half of the genes negatively, so that what genes share cancels. Noise
that is independent between genes is the same in the scores and in their mirrors, whatever its distribution.

The components come from LAPACK, and are rounded to 12 bits. Another LAPACK changes a result only if a loading
lies within its error of halfway.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_metacells.backend import (
    HIGHEST_LEVEL,
    MOST_GENES,
    MOST_WIDTH,
    WEIGHT_BITS,
    WIDTH_STEP,
    Indices,
    Projection,
    places_within,
)
from clnet_metacells.counts import Survey

LEVEL_STEPS = 32
MARGIN = 1.1  # by which a component's variance must pass the largest that independent genes give
_OUTLYING = 10  # standard deviations above the mean, at which a level is cut off
_FEWEST_CELLS, _RAREST = 3, 1000  # a chosen gene is counted in so many cells, and in one of so many
_RUN = 16  # cells of a group that are contrasted with each other
_OUTLYING_DEPTH = 4.5  # median absolute deviations of log depth, or three standard ones
_TWO_CLASSES = 0.72  # a cut explains 0.64 of a normal distribution's variance
_CELLS_AT_ONCE = 1024

Doubles = NDArray[np.float64]


class Components(NamedTuple):
    """The chosen genes, the leading components' variances over that of noise, and how many are kept."""

    genes: int
    strengths: Doubles
    kept: int
    projection: Projection | None  # to the scores and then their mirrors, each padded to a point's width


def find_components(
    survey: Survey, all_factors: NDArray[np.float32], groups: Indices, seed: int
) -> Components:
    """Find the components in which the sampled cells differ within their ``groups``."""
    factors = all_factors[survey.sampled]
    genes = _variable_genes(survey.counts, factors)
    if len(genes) < 2:
        return Components(len(genes), np.empty(0), 0, None)
    levels, scales = _levels(survey.counts, factors, genes)
    (keys,) = ops.random_keys(seed, ["contrasts"], len(levels))
    order = np.lexsort((keys, _matching_depths(factors, keys), groups[survey.sampled]))
    contrasts = _contrasts(levels, order, np.bincount(groups[survey.sampled]))
    with ops.one_blas_thread():
        real, independent = ops.thread_map(partial(_scatter, contrasts), (None, seed))
    strengths, vectors = _leading(real, independent)
    if not (kept := int(np.count_nonzero(strengths > MARGIN))):
        return Components(len(genes), strengths, 0, None)

    width = WIDTH_STEP * math.ceil((kept + 1) / WIDTH_STEP)
    padded = np.zeros((len(genes), width), np.int16)
    padded[:, :kept] = np.rint(vectors[:, :kept] * 2**WEIGHT_BITS)
    loadings = np.hstack([padded, padded * mirror_signs(padded)[:, None]])
    places = np.full(survey.counts.shape[0], -1, np.int32)
    places[genes] = np.arange(len(genes))
    centre = levels.sum(axis=0, dtype=np.int64) @ loadings // len(levels)
    return Components(
        len(genes), strengths, kept, Projection(places, scales, loadings, centre.astype(np.int32))
    )


def mirror_signs(loadings: NDArray[np.int16]) -> NDArray[np.int16]:
    """Give each gene a sign, so that what the genes share cancels in the scores and their own noise stays.

    From the weightiest gene on, each takes the sign that better cancels what the earlier ones have left.
    """
    rows = loadings.astype(np.int64)
    left, signs = np.zeros((rows.shape[1],) * 2, np.int64), np.empty(len(rows), np.int16)
    for gene in np.argsort(-np.square(rows).sum(axis=1), kind="stable"):
        signs[gene] = -1 if rows[gene] @ left @ rows[gene] > 0 else 1
        left += signs[gene] * np.outer(rows[gene], rows[gene])
    return signs


def _variable_genes(counts: Any, factors: NDArray[np.float32]) -> Indices:
    """Choose the genes that vary most beyond counting noise, by their Pearson residuals."""
    genes, cells = counts.shape

    def sums(part: slice) -> Doubles:
        block = counts[:, part]
        values = block.data.astype(np.float64)
        weights = values > 0, values, values**2 * factors[part].repeat(np.diff(block.indptr))
        return np.array([np.bincount(block.indices, each, genes) for each in weights])

    seen, totals, squares = sum(ops.thread_map(sums, ops.slices(cells, _CELLS_AT_ONCE)), np.zeros((3, genes)))
    eligible = np.flatnonzero(seen >= max(_FEWEST_CELLS, cells / _RAREST))
    means = totals[eligible] / (1 / factors.astype(np.float64)).sum()
    dispersions = squares[eligible] / means - totals[eligible]
    return np.sort(eligible[np.argsort(-dispersions, kind="stable")[:MOST_GENES]])


def _levels(
    counts: Any, factors: NDArray[np.float32], genes: Indices
) -> tuple[NDArray[np.int16], NDArray[np.float32]]:
    """Return the levels, as cells by genes, and each gene's scale and highest level."""
    parts = ops.slices(len(factors), _CELLS_AT_ONCE)

    def normalised(part: slice) -> NDArray[np.float32]:
        return np.asarray(counts[:, part][genes].T.toarray().astype(np.float32) * factors[part, None])

    def moments(block: NDArray[np.float32]) -> Doubles:
        return np.array([block.sum(axis=0, dtype=np.float64), np.square(block, dtype=np.float64).sum(axis=0)])

    blocks = list(ops.thread_map(normalised, parts))
    means, squares = np.sum(list(ops.thread_map(moments, blocks)), axis=0) / len(factors)
    # A deeply counted gene may hardly vary. Its unit is then widened, so that its levels stay in range.
    deviations = np.sqrt(np.maximum(squares - means**2, np.square(2 * means * LEVEL_STEPS / HIGHEST_LEVEL)))
    scales = LEVEL_STEPS * np.stack([1 / deviations, means / deviations + _OUTLYING], axis=1).astype(
        np.float32
    )
    levels = ops.thread_map(
        lambda block: np.minimum(block * scales[:, 0], scales[:, 1]).astype(np.int16), blocks
    )
    return np.concatenate(list(levels)), scales


def _contrasts(levels: NDArray[np.int16], order: Indices, sizes: Indices) -> NDArray[np.int16]:
    """Return uncorrelated differences between cells of one group: each against those before it in its run.

    ``order`` lists the cells by group and depth. Residuals about a small group's mean would be correlated.
    """
    places = places_within(sizes) % _RUN
    rows = np.flatnonzero(places == 0)
    earlier = levels[order[rows]].astype(np.int32)
    contrasts = []
    for place in range(1, _RUN):
        goes_on = places[(rows + 1) % len(places)] == place
        rows, earlier = rows[goes_on] + 1, earlier[goes_on]
        own = levels[order[rows]].astype(np.int32)
        contrasts.append(np.rint((earlier - place * own) / math.sqrt(place * (place + 1))).astype(np.int16))
        earlier += own
    return np.concatenate(contrasts)


def _matching_depths(factors: NDArray[np.float32], keys: NDArray[np.uint64]) -> NDArray[np.float32]:
    """Return the factor by which each cell is matched with others, so that depth alone makes no component.

    A type of unlike depth must still meet other types. So a cell whose depth is outlying takes the factor of
    a random cell, and so do all if the depths fall into two classes.
    """
    logs = np.log(factors, dtype=np.float64)
    gaps = np.abs(logs - np.median(logs))
    has_classes = gaps.any() and _share_between_classes(logs) > _TWO_CLASSES
    return np.where(
        has_classes | (gaps > _OUTLYING_DEPTH * np.median(gaps)), factors[np.argsort(keys)], factors
    )


def _share_between_classes(values: Doubles) -> float:
    """Return the share of their variance that the best cut of some values explains."""
    centred, below = np.sort(values - values.mean()), np.arange(1, len(values))
    return float((centred.cumsum()[:-1] ** 2 / (below * below[::-1])).max() / centred.var())


def _scatter(contrasts: NDArray[np.int16], seed: int | None) -> Doubles:
    """Return the genes' sums of products. With a ``seed``, each value first gets a random sign.

    The signs make the genes independent, and leave each cell and each gene as noisy as it was.
    Sums of whole numbers are exact in float64, so they do not depend on the BLAS.
    """

    def products(part: slice) -> Doubles:
        values = contrasts[part].astype(np.float64)
        if seed is not None:
            keys = ops.random_keys(seed, [f"signs:{part.start}"], math.ceil(values.size / 64))
            bits = np.unpackbits(keys.astype("<u8").view(np.uint8), count=values.size)
            values *= 1 - 2 * bits.view(np.int8).reshape(values.shape)
        return values.T @ values

    total = np.zeros((contrasts.shape[1],) * 2)
    for own in ops.thread_map(products, ops.slices(len(contrasts), 2 * _CELLS_AT_ONCE)):
        total += own
    return total


def _leading(real: Doubles, independent: Doubles) -> tuple[Doubles, Doubles]:
    """Return the largest eigenvalues of the real scatter, over the largest of the other, and their vectors.

    A vector is a column, whose largest entry is positive.
    """
    with ops.importing():
        from scipy.linalg import eigh

    wanted = max(len(real) - MOST_WIDTH + 1, 0), len(real) - 1
    # NumPy's solver goes first, since only it lets another thread run meanwhile.
    solvers: list[Callable[[], Any]] = [
        partial(np.linalg.eigvalsh, independent),
        partial(eigh, real, subset_by_index=wanted),
    ]
    with ops.one_blas_thread():
        noise, (values, vectors) = ops.thread_map(operator.call, solvers)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    return values[::-1] / max(noise[-1], 1), vectors[:, ::-1]
