"""The exact test of a set's overlap with a factor's top genes, among genes of like level and spread.

If the top genes were drawn at random within each stratum, the overlap would be a sum of hypergeometric
counts. Its upper tail is the one-sided exact test of Mantel and Haenszel, and with one stratum Fisher's.
"""

import math
from typing import NamedTuple

import numpy as np

from clnet import ops
from clnet_nmf.arrays import Doubles, Indices, Mask, Values

_LEVELS, _SPREADS = 5, 4  # even parts, if there are genes enough
_LEAST_STRATUM = 25  # genes; in fewer, a set would be compared mostly with itself
_SMALLEST_P = float(np.finfo(np.float64).tiny)


class Overlaps(NamedTuple):
    """For each set, how many top genes it has, how many it would have by chance, and the p-value."""

    counts: Indices
    expected: Doubles
    pvalues: Doubles


def stratify(level: Doubles, spread: Doubles, fitted: Mask) -> Indices:
    """Number each gene's stratum: split the genes by level, and each of those parts by spread.

    Genes that were ``fitted`` have shaped the factors even in noise, so they share no stratum with others.
    """
    strata = []
    for genes in (np.flatnonzero(fitted), np.flatnonzero(~fitted)):
        room = max(1, len(genes) // _LEAST_STRATUM)
        spreads = min(_SPREADS, math.isqrt(room))
        for alike in _split_by(level, genes, min(_LEVELS, room // spreads), _LEAST_STRATUM * spreads):
            strata += _split_by(spread, alike, spreads, _LEAST_STRATUM)
    numbers = np.empty(len(level), np.intp)
    for number, genes in enumerate(filter(len, strata)):
        numbers[genes] = number
    return numbers


class OverlapTest:
    """Tests the sets in the rows of ``members`` against any choice of top genes."""

    def __init__(self, members: Values, strata: Indices) -> None:
        self._members, self._strata = members.tocsc(), strata
        self._sizes = np.bincount(strata)
        # A row for each stratum, with the number of its genes in each set.
        self._in_strata = np.array([members @ (strata == each) for each in range(len(self._sizes))])

    def __call__(self, top: Indices) -> Overlaps:
        """Compare each set with these genes."""
        counts = self._members[:, top].sum(axis=1)
        drawn = np.bincount(self._strata[top], minlength=len(self._sizes))
        laws = {
            each: _hypergeometric(self._sizes[each], drawn[each], self._in_strata[each].max())
            for each in np.flatnonzero(drawn)
        }
        pvalues = np.ones(len(counts))
        # The work grows with the overlap, so sets are taken in groups of overlaps up to 1, 2, 4 and so on.
        bound = 1
        while bound // 2 < counts.max():
            sets = np.flatnonzero((bound // 2 < counts) & (counts <= bound))
            tails = np.zeros((bound, len(sets)))
            for stratum, law in laws.items():
                tails = _add_stratum(tails, law, self._in_strata[stratum, sets])
            pvalues[sets] = tails[counts[sets] - 1, np.arange(len(sets))]
            bound *= 2
        expected = ((drawn / self._sizes)[:, None] * self._in_strata).sum(axis=0)
        return Overlaps(counts, expected, np.clip(pvalues, _SMALLEST_P, 1))


class _Law(NamedTuple):
    """The chances of ``exactly`` and of ``at_least`` each overlap (rows), by the size of a set (columns)."""

    exactly: Doubles
    at_least: Doubles


def _split_by(values: Doubles, genes: Indices, count: int, least: int) -> list[Indices]:
    """Split genes into even parts by their values, and keep halving the highest, down to ``least`` genes.

    Levels and spreads have long tails, and the few genes at the end of those steer the factors of noise.
    """
    parts = np.array_split(genes[np.argsort(values[genes], kind="stable")], count)
    while len(parts[-1]) >= 2 * least:
        parts += np.array_split(parts.pop(), 2)
    return parts


def _hypergeometric(genes: int, drawn: int, largest_set: int) -> _Law:
    """Tabulate the overlap of so many ``drawn`` of a stratum's ``genes`` with sets of each size."""
    with ops.importing():
        from scipy.special import gammaln

    def log_choose(n: Indices | int, k: Indices | int) -> Doubles:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))  # -inf unless 0 <= k <= n

    overlap, size = np.arange(drawn + 1)[:, None], np.arange(largest_set + 1)
    ways = log_choose(size, overlap) + log_choose(genes - size, drawn - overlap)
    exactly = np.exp(ways - log_choose(genes, drawn))
    return _Law(exactly, exactly[::-1].cumsum(axis=0)[::-1])


def _add_stratum(tails: Doubles, law: _Law, sizes: Indices) -> Doubles:
    """Update each set's chances of at least 1, 2 and so on top genes (rows) with one more stratum.

    Every term is positive, so the smallest p-values keep their digits.
    """
    updated = np.zeros_like(tails)
    alone = law.at_least[1 : len(tails) + 1, sizes]
    updated[: len(alone)] = alone
    for overlap, chance in enumerate(law.exactly[: len(tails), sizes]):
        updated[overlap:] += chance * tails[: len(tails) - overlap]
    return updated
