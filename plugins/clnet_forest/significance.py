"""Which pairs are edges: the null of shuffled targets, p-values and q-values.

A pair's evidence is its trees' importance or its squared coefficient, whichever lies further out in its null.
Unlike the score it is not scaled by target, which would hide how well the target is predicted at all. Nor is
it pooled with other genes. A pair's p-value is the larger of its evidence's and ``DependenceTest``'s.

Taking the stronger credit lets the trees keep an edge whose credit the regression has spread over many
similar regulators. Shuffling the targets keeps the regulators' own correlations in the null. A tenth of the
genes are shuffled, or as many as give from 10,000 to a million pairs.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Table, ops
from clnet_forest.dependence import grouped_by_stratum
from clnet_forest.measuring import Measured
from clnet_forest.scores import Pairs

_LEAST_DRAWS, _MOST_DRAWS = 10_000, 1_000_000
_SHARE_OF_GENES = 0.1
_MOST_KURTOSIS = 10  # which a gene has if it is expressed in a tenth of the samples
_TAIL = 0.01
_UNITS = 1024  # in 1 of evidence, since ops.Null takes whole numbers
_STEPS = np.rint(_UNITS * 2 ** np.arange(0, 20, 1 / 8)).astype(np.int32)  # of the figure's data


def shuffled_count(genes: int, regulators: int) -> int:
    """Return how many shuffled targets make the null. Each gives a draw for every regulator."""
    return math.ceil(min(max(genes * _SHARE_OF_GENES, _LEAST_DRAWS / regulators), _MOST_DRAWS / regulators))


def usual_genes(kurtosis: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the genes whose variance does not lie in just a few samples. They are at least half of all.

    Only these make the null. The others meet by chance in one sample, and those few pairs would set the
    threshold for all. The test of dependence keeps such pairs out of the network.
    """
    return np.flatnonzero(kurtosis <= max(_MOST_KURTOSIS, np.median(kurtosis)))


def shuffle_targets(
    values: NDArray[np.int16],
    genes: NDArray[np.intp],
    strata: NDArray[np.intp],
    seed: int,
    out: NDArray[np.int16],
) -> None:
    """Fill ``out`` with these genes in a random order, each shuffled within the strata of batch and depth."""
    drawn = genes[ops.random_permutations(seed, ["null:genes"], len(genes))[0]]
    places = np.argsort(strata, kind="stable")

    def shuffle(block: slice) -> None:
        numbers = np.arange(block.start, block.stop)
        order = ops.random_permutations(seed, [f"null:{number}" for number in numbers], len(strata))
        order = grouped_by_stratum(order, strata)
        out[block, places] = np.take_along_axis(values[drawn[numbers % len(drawn)]], order, axis=1)

    ops.for_each(shuffle, ops.row_blocks(*out.shape))


@dataclass(frozen=True)
class Edges:
    """The significant pairs, with the ``evidence`` of each, and how many of all pairs reach each step."""

    target: NDArray[np.intp]
    regulator: NDArray[np.intp]
    evidence: NDArray[np.int32]
    pvalue: NDArray[np.float64]
    qvalue: NDArray[np.float64]
    all_reaching: NDArray[np.intp]


class Evidence:
    """The evidence of all pairs, from the ``parts`` of the real targets and of the ``shuffled`` ones.

    Each part is on the scale of its null's tail, so that chance reaches an evidence of x about once in e^x.
    """

    def __init__(self, parts: list[Pairs], shuffled: list[Pairs]) -> None:
        self._parts = parts
        self._tails = [_tail_of(part) for part in shuffled]
        self._draws = self._strongest(shuffled).ravel()
        self._null = ops.Null(self._draws)
        genes, regulators = parts[0].shape
        self._blocks = ops.row_blocks(genes, regulators)
        self.tests = regulators * (genes - 1)

    def edges(self, measured: Measured, fdr: float) -> Edges:
        """Return the pairs whose q-value is at most ``fdr``."""
        least_evidence, least_explained = self._null.threshold(fdr), measured.test.threshold(fdr)

        def candidates(rows: slice) -> tuple[NDArray[Any], ...]:
            evidence, explained = self._of(rows), measured.explained[rows]
            pairs = np.flatnonzero((evidence >= least_evidence) & (explained >= least_explained))
            evidence, reaching = evidence.take(pairs), _reaching(evidence)[None]
            pvalue = np.maximum(self._null.pvalue(evidence), measured.test.pvalues(explained.take(pairs)))
            pairs += rows.start * explained.shape[1]
            return pairs, evidence, np.maximum(pvalue, ops.Null.SMALLEST_P), reaching

        pairs, evidence, pvalue, reaching = map(
            np.concatenate, zip(*ops.thread_map(candidates, self._blocks), strict=True)
        )
        qvalue = ops.qvalues(pvalue, tests=self.tests)
        kept = qvalue <= fdr
        target, regulator = np.divmod(pairs[kept], measured.explained.shape[1])
        return Edges(target, regulator, evidence[kept], pvalue[kept], qvalue[kept], reaching.sum(axis=0))

    def counts(self, edges: Edges) -> Table:
        """Count the pairs that reach each of rising steps of evidence: as found, by chance, and as edges."""
        pairs, by_chance = edges.all_reaching, _reaching(self._draws) * (self.tests / len(self._draws))
        shown = slice(max(2, np.count_nonzero(pairs + by_chance) + 1))
        columns = {
            "evidence": _STEPS / _UNITS,
            "pairs": pairs,
            "by_chance": by_chance,
            "edges": _reaching(edges.evidence),
        }
        return {name: column[shown] for name, column in columns.items()}

    def _of(self, rows: slice) -> NDArray[np.int32]:
        """Return some targets' evidence. A regulator's for itself is -1, which is below every threshold."""
        evidence = self._strongest([part[rows] for part in self._parts])
        np.fill_diagonal(evidence[:, rows.start :], -1)
        return evidence

    def _strongest(self, parts: list[Pairs]) -> NDArray[np.int32]:
        scaled = (
            (part - start) * (_UNITS / scale) for part, (start, scale) in zip(parts, self._tails, strict=True)
        )
        return np.asarray((reduce(np.maximum, scaled) - _UNITS * math.log(_TAIL)).clip(0, 1 << 30), np.int32)


def _reaching(evidence: NDArray[np.int32]) -> NDArray[np.intp]:
    """Count the values that reach each step."""
    return np.asarray(evidence.size - np.searchsorted(np.sort(evidence, axis=None), _STEPS))


def _tail_of(draws: Pairs) -> tuple[float, float]:
    """Return where the draws' tail starts, and its mean beyond that."""
    tail = np.sort(draws, axis=None)[-math.ceil(draws.size * _TAIL) :].astype(np.float64)
    return float(tail[0]), float(tail.mean() - tail[0]) or 1.0
