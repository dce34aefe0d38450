"""The signs that depth leaves in values, which have a row for each sample."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.ops.preparation.forms import (
    BASES,
    FEWEST_GENES,
    Floats,
    Form,
    some_samples,
)

_GENES_LOOKED_AT = 1000
_LEAST_DEPTH_SPREAD = 0.05  # the standard deviation of log depth

_CLEAR_DEPTH_SPREAD = 0.15  # which is more than normalising to a total leaves in the usual gene


def well_expressed(values: NDArray[Any], form: Form) -> Floats:
    """The counts of genes that have several in a sample, or else the most. Of many, an even spread."""
    means = values.mean(axis=0, dtype=np.float64)
    falling = np.argsort(-means, kind="stable")
    enough = max(int(np.count_nonzero(form.unlogged(means - form.zero) > 5)), FEWEST_GENES)
    chosen = falling[: enough : -(-enough // _GENES_LOOKED_AT)]
    return form.unlogged(np.subtract(values[:, chosen], form.zero, dtype=np.float64))


def spread_of_slopes(counts: Floats) -> float | None:
    """If nearly all genes rise and fall together between samples, return how unequally; else None.

    Depth multiplies every gene alike, so that all have the slope 1 on their median. Biology leaves many genes
    out, and moves the others by different amounts. The answer is the slopes' standard deviation, less chance.
    """
    logs, shared = _centred_logs(counts)
    if len(shared) < 3 or shared.std() < _LEAST_DEPTH_SPREAD:
        return None
    squares, own = np.square(shared).sum(), np.square(logs).sum(axis=0)
    slopes = (logs * shared[:, None]).sum(axis=0) / squares
    correlations = slopes * np.sqrt(squares / np.maximum(own, 1e-300))
    contrary = 0.1 if len(shared) > 30 else 0.2  # among a few samples, more go the other way by chance
    if np.quantile(correlations, contrary) <= 0 or np.median(correlations) < 0.25:
        return None
    low, high = np.quantile(slopes, [0.16, 0.84])
    by_chance = np.median((own / squares - slopes**2) / (len(shared) - 2))
    return math.sqrt(max(((high - low) / 2) ** 2 - by_chance, 0))


def rise_together(counts: Floats) -> bool:
    """Whether a few genes correlate beyond chance, and the usual pair of them does so too.

    Depth joins every gene to every other. Programs join only their own, and leave the other pairs near 0.
    """
    logs = np.log1p(counts[:, (counts.mean(axis=0) > 0.1) & (np.ptp(counts, axis=0) > 0)])
    samples, genes = logs.shape
    if samples < 3 or genes < 2:
        return False
    pairs = np.corrcoef(logs.T)[np.triu_indices(genes, 1)]
    by_chance = math.sqrt(1 / (samples - 1) / len(pairs))  # the standard error of their mean
    return bool(pairs.mean() > 4 * by_chance and np.median(pairs) > pairs.mean() / 2)


def all_levels_shift(counts: Floats) -> bool:
    """Whether samples differ clearly, and by the same factor in each quarter of the ``well_expressed`` genes.

    Among a few samples, a single gene's slope is mostly chance. The median of hundreds is not.
    """
    logs, shared = _centred_logs(counts)
    quarters = np.array([np.median(part, axis=1) for part in np.array_split(logs, 4, axis=1)])
    unequal = (quarters - shared).std(axis=1).mean()
    return bool(shared.std() > max(_CLEAR_DEPTH_SPREAD, 2 * unequal))


def medians_vary(counts: Floats) -> bool:
    """Whether the usual gene is higher in some samples than in others."""
    return bool(_centred_logs(counts)[1].std() >= _LEAST_DEPTH_SPREAD)


def _centred_logs(counts: Floats) -> tuple[Floats, Floats]:
    """Each gene's logarithms about their mean, and each sample's median of those."""
    logs = np.log(counts + 0.5)
    logs -= logs.mean(axis=0)
    shared = np.median(logs, axis=1)
    return logs, shared - shared.mean()


def totals_vary(values: NDArray[Any], form: Form) -> bool:
    """Whether the samples' totals differ, whichever base a logarithm may have. Those of TPM do not."""
    forms = [replace(form, base=base) for base in BASES] if form.base else [form]
    return all(np.log(_totals(values, each) + 1).std() > _LEAST_DEPTH_SPREAD for each in forms)


def totals_follow_detection(values: NDArray[Any], form: Form) -> bool:
    """Whether a cell in which more genes are seen has a larger total, as it has before normalising."""
    detected = np.log(np.count_nonzero(values > form.zero, axis=1) + 1)
    totals = np.log(_totals(values, form) + 1)
    detected -= detected.mean()
    return bool((detected * totals).sum() > 0.9 * np.square(detected).sum())


def _totals(values: NDArray[Any], form: Form) -> Floats:
    return np.array([form.unlogged(np.subtract(row, form.zero, dtype=np.float64)).sum() for row in values])


def depth_decides_zeros(detected: NDArray[np.bool_]) -> bool:
    """Whether there are as many zeros as in single cells, and far more in some samples than in others."""
    genes, shares = detected.sum(axis=1), detected.mean(axis=0)
    beyond_chance = genes.var() > 3 * (shares * (1 - shares)).sum()
    return bool(beyond_chance and (shares.mean() < 0.4 or genes.std() > 0.15 * genes.mean()))


def are_scaled_cells(values: NDArray[Any]) -> bool:
    """Whether values of both signs still show the zeros of single cells.

    After scaling, a gene's zeros all have its lowest value, or one value in each batch that was scaled apart.
    As residuals they depend on depth alone, so two cells of like depth have nearly the same value for every
    gene that neither expresses.
    """
    detected = values > values.min(axis=0)
    has_floor = detected.mean() < 0.9 - 1 / len(values)
    if has_floor and depth_decides_zeros(detected):
        return True
    if np.count_nonzero(values < values.mean(axis=0, dtype=np.float64)) <= 0.53 * values.size:
        return False
    recurs, below = _recurring(values), values < 0
    if (recurs & below).mean() > 0.25 and recurs[~below].mean() < 0.2:
        return depth_decides_zeros(~recurs)
    if has_floor or min(values.shape) < 30 or len(np.unique(some_samples(values))) < 100:
        return False
    near = 0.02 * values.std(axis=0, dtype=np.float64)
    shares = [
        np.sort((np.abs(values - cell) < near).mean(axis=1))[-2] for cell in values[:: len(values) // 9]
    ]
    return bool(np.median(shares) > 0.2)


def _recurring(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the values that their gene also has in another sample."""
    order = np.argsort(values, axis=0)
    repeats = np.pad(np.diff(np.take_along_axis(values, order, axis=0), axis=0) == 0, ((1, 1), (0, 0)))
    recurs = np.empty(values.shape, bool)
    np.put_along_axis(recurs, order, repeats[:-1] | repeats[1:], axis=0)
    return recurs
