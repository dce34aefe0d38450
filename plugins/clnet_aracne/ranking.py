"""A score for every pair: the mean over resamples of its CLR score (Faith et al. 2007)."""

import numpy as np
from numpy.typing import NDArray

from clnet import Table
from clnet_aracne.backend import Backend
from clnet_aracne.genes import Genes

_UNITS_PER_Z = 2**14


def add_scores(backend: Backend) -> None:
    """Add the scores of the MIs that the back end holds."""
    by_row, by_column = backend.moments()
    column_lengths = backend.regulators - (np.arange(backend.genes) < backend.regulators)
    backend.add_scores(
        _standardiser(by_row, np.array(backend.genes - 1)), _standardiser(by_column, column_lengths)
    )


def _standardiser(moments: NDArray[np.uint64], lengths: NDArray[np.int64]) -> NDArray[np.float32]:
    mean, mean_square = moments.T / np.maximum(lengths, 1)
    deviation = np.sqrt(np.maximum(mean_square - mean * mean, 0))
    scale = np.divide(_UNITS_PER_Z, deviation, out=np.zeros_like(deviation), where=deviation >= 1)
    return np.stack([mean, scale], axis=1).astype(np.float32)


def ranking_table(scores: NDArray[np.int64], genes: Genes, resamples: int) -> Table:
    """All tested pairs, best first. It uses up the ``scores``."""
    negated = np.negative(scores, out=scores)
    np.fill_diagonal(negated, 1)  # a gene with itself sorts last, and is cut off
    best = np.argsort(negated, axis=None, kind="stable")[: -genes.regulators]
    return {
        "regulator": genes.names[best // len(genes.names)],
        "target": genes.names[best % len(genes.names)],
        "score": -negated.take(best) / (_UNITS_PER_Z * resamples),
    }
