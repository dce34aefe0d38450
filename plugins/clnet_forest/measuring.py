"""The one pass over the prepared matrix: each gene's vector, and what each pair of genes shows by itself.

Adjusted values are dense and dear to make. So a block of genes at a time is compared with all the regulators,
and only its vectors are kept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from clnet import networks, ops
from clnet_forest.dependence import DependenceTest
from clnet_forest.vectors import standardised, whole_vectors

BLOCK_CELLS = 1 << 25
_THREADS = 16


@dataclass(frozen=True)
class Measured:
    """What the pass found. Matrices of pairs are genes by regulators, here and in the other modules.

    ``codes`` are the regulators' ranks in 8 bits. ``rho`` is Spearman's correlation, and ``explained`` is the
    R squared of the ``test``.
    """

    codes: NDArray[np.uint8]
    rho: NDArray[np.float32]
    explained: NDArray[np.float32]
    test: DependenceTest


@dataclass(frozen=True)
class _Ranked:
    """Some genes' ``centred_ranks`` with their sums of squares, and their terms for the test of dependence."""

    ranks: NDArray[np.float64]
    squares: NDArray[np.float64]
    terms: NDArray[np.float32]


def measure(
    genes: networks.Genes, seed: int, vectors: NDArray[np.int16], advance: Callable[[float], None]
) -> Measured:
    """Make the pass, which fills ``vectors`` with the genes' ``whole_vectors``. ``advance`` counts genes."""
    count, regulators, samples = len(genes.names), genes.regulators, len(genes.expression.strata)
    found = Measured(
        np.empty((regulators, samples), np.uint8),
        np.empty((count, regulators), np.float32),
        np.empty((count, regulators), np.float32),
        DependenceTest(genes.expression.strata),
    )
    # Indexed by a centred rank, which is negative for the lower half.
    normal_scores = np.roll(
        [NormalDist().inv_cdf(n / (2 * samples)) for n in range(1, 2 * samples)], 1 - samples
    )

    def rank(block: slice, are_regulators: bool) -> _Ranked:
        size = block.stop - block.start
        terms = np.empty((2 if are_regulators else 1, size, samples), np.float32)
        ranked = _Ranked(np.empty((size, samples)), np.empty(size), terms)

        def rank_part(part: slice) -> None:
            own = slice(block.start + part.start, block.start + part.stop)
            values = genes.expression.adjusted(genes.rows[own])
            order = ops.sorted_order(values, genes.names[own].tolist(), seed)
            ranks = ops.centred_ranks(values, order)
            # Halfway to normal scores: an outlier, which may be a perturbation, counts but does not rule.
            vectors[own] = whole_vectors(standardised(values) + standardised(normal_scores[ranks]))
            if are_regulators:
                found.codes[own] = (ranks + samples - 1) * 128 // samples
            ranked.ranks[part] = ranks
            ranked.squares[part] = np.square(ranked.ranks[part]).sum(axis=1)
            terms[:, part] = found.test.terms(order, curves=are_regulators)

        ops.for_each(rank_part, ops.row_blocks(size, samples), _THREADS)
        return ranked

    of_regulators = rank(slice(0, regulators), are_regulators=True)
    at_once = max(1, BLOCK_CELLS // max(samples, 4 * regulators))
    for block in ops.slices(regulators, at_once):
        own = _Ranked(of_regulators.ranks[block], of_regulators.squares[block], of_regulators.terms[:, block])
        _compare(own, of_regulators, block, found)
        advance(block.stop - block.start)
    for start in range(regulators, count, at_once):
        block = slice(start, min(start + at_once, count))
        _compare(rank(block, are_regulators=False), of_regulators, block, found)
        advance(block.stop - block.start)
    return found


def _compare(targets: _Ranked, regulators: _Ranked, block: slice, found: Measured) -> None:
    """Fill a block of the matrices of pairs. Float64 holds the products of ranks exactly."""
    products = targets.ranks @ regulators.ranks.T
    trends, curves = (targets.terms[0] @ term.T for term in regulators.terms)

    def scale(rows: slice) -> None:
        found.rho[block][rows] = products[rows] / np.sqrt(targets.squares[rows, None] * regulators.squares)
        found.explained[block][rows] = found.test.explained(trends[rows], curves[rows])

    ops.for_each(scale, ops.row_blocks(*products.shape))
