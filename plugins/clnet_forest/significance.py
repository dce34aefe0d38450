"""Which pairs are edges: the null of shuffled targets, p-values and q-values.

A pair's evidence is the trees' importance plus the squared coefficient, each in standard deviations of the
null. Unlike the score it is not scaled by target, which would hide how well the target is predicted at all.
Nor is it pooled with other genes. A pair's p-value is the larger of its evidence's and ``DependenceTest``'s.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import Table, ops
from clnet_forest.measuring import Measured
from clnet_forest.scores import Pairs, deviation, weighted_sum

LEAST_DRAWS, _MOST_DRAWS = 10_000, 1_000_000
_SHARE_OF_GENES = 0.25
_UNITS = 1024  # in a standard deviation, since ops.Null takes whole numbers
_STEPS_IN_A_DOUBLING = 8  # of the figure's data


def shuffled_count(genes: int, regulators: int) -> int:
    """Return how many shuffled targets make the null. Each gives a draw for every regulator."""
    return math.ceil(min(max(genes * _SHARE_OF_GENES, LEAST_DRAWS / regulators), _MOST_DRAWS / regulators))


def shuffle_targets(
    values: NDArray[np.int16], strata: NDArray[np.intp], seed: int, out: NDArray[np.int16]
) -> None:
    """Fill ``out`` with genes in a random order, each shuffled within the strata of batch and depth."""
    (drawn,) = ops.random_permutations(seed, ["null:genes"], len(values))
    places = np.argsort(strata, kind="stable")

    def shuffle(block: slice) -> None:
        numbers = np.arange(block.start, block.stop)
        order = ops.random_permutations(seed, [f"null:{number}" for number in numbers], len(strata))
        order = np.take_along_axis(order, np.argsort(strata[order], axis=1, kind="stable"), axis=1)
        out[block, places] = np.take_along_axis(values[drawn[numbers % len(drawn)]], order, axis=1)

    ops.for_each(shuffle, ops.row_blocks(*out.shape))


@dataclass(frozen=True)
class Edges:
    """The significant pairs, with the ``evidence`` of each."""

    target: NDArray[np.intp]
    regulator: NDArray[np.intp]
    evidence: NDArray[np.int32]
    pvalue: NDArray[np.float64]
    qvalue: NDArray[np.float64]


class Evidence:
    """The evidence of all pairs, from the ``parts`` of the real targets and of the ``shuffled`` ones."""

    def __init__(self, parts: list[Pairs], shuffled: list[Pairs]) -> None:
        self._parts = parts
        self._units = [deviation(part) / _UNITS for part in shuffled]
        self._draws = _whole(weighted_sum(shuffled, self._units, slice(None))).ravel()
        self._null = ops.Null(self._draws)
        genes, regulators = parts[0].shape
        self._blocks = ops.row_blocks(genes, regulators)
        self.tests = regulators * (genes - 1)

    def edges(self, measured: Measured, fdr: float) -> Edges:
        """Return the pairs whose q-value is at most ``fdr``."""
        least_evidence, least_explained = self._null.threshold(fdr), measured.test.threshold(fdr)

        def candidates(rows: slice) -> tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.float64]]:
            evidence, explained = self._of(rows), measured.explained[rows]
            pairs = np.flatnonzero((evidence >= least_evidence) & (explained >= least_explained))
            evidence = evidence.take(pairs)
            pvalue = np.maximum(self._null.pvalue(evidence), measured.test.pvalues(explained.take(pairs)))
            return pairs + rows.start * explained.shape[1], evidence, np.maximum(pvalue, ops.Null.SMALLEST_P)

        pairs, evidence, pvalue = map(
            np.concatenate, zip(*ops.thread_map(candidates, self._blocks), strict=True)
        )
        qvalue = ops.qvalues(pvalue, tests=self.tests)
        kept = qvalue <= fdr
        target, regulator = np.divmod(pairs[kept], measured.explained.shape[1])
        return Edges(target, regulator, evidence[kept], pvalue[kept], qvalue[kept])

    def counts(self, edges: Edges) -> Table:
        """Count the pairs that reach each of rising steps of evidence: as found, by chance, and as edges."""
        steps = np.rint(_UNITS * 2 ** np.arange(0, 20, 1 / _STEPS_IN_A_DOUBLING)).astype(np.int32)

        def reaching(evidence: NDArray[np.int32]) -> NDArray[np.intp]:
            large = np.sort(evidence[evidence >= steps[0]])
            return np.asarray(len(large) - np.searchsorted(large, steps))

        pairs = np.sum(list(ops.thread_map(lambda rows: reaching(self._of(rows)), self._blocks)), axis=0)
        by_chance = reaching(self._draws) * (self.tests / len(self._draws))
        shown = slice(max(2, np.count_nonzero(pairs + by_chance) + 1))
        columns = {
            "evidence": steps / _UNITS,
            "pairs": pairs,
            "by_chance": by_chance,
            "edges": reaching(edges.evidence),
        }
        return {name: column[shown] for name, column in columns.items()}

    def _of(self, rows: slice) -> NDArray[np.int32]:
        """Return some targets' evidence. A regulator's for itself is -1, which is below every threshold."""
        evidence = _whole(weighted_sum(self._parts, self._units, rows))
        np.fill_diagonal(evidence[:, rows.start :], -1)
        return evidence


def _whole(evidence: Pairs) -> NDArray[np.int32]:
    return np.minimum(evidence, 1 << 30).astype(np.int32)
