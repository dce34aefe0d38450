"""The reference null's z, p and q, from the sets' totals. A set must pass two tests.

1. Against random genes. They are drawn without replacement and keep the query's own weights and signs, so a
   profile in which most genes rise does not favour a query in which most genes rise.
2. Against the background. A real signature's genes move together, so its z spreads over unrelated treatments
   further than that of random genes. That spread is measured, as an empirical null (Efron 2004).

The spread is 1.4826 times the median absolute deviation, and at least 1. The tails are Student's, with a
degree of freedom for every 2.72 sets, since few sets measure the spread badly. Sets beyond a normal deviate
of 3 are set aside, in up to five rounds. With fewer than 10 sets in the background, only the first z is
given. z is rounded to three decimals, and p goes down to 2.2e-308.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, ops
from clnet_connect.backend import Array, Floats, Indices, Ints, Mask
from clnet_connect.query import Query
from clnet_connect.reference_null.background import Design, responsive

FDR = 0.05
LEAST_SETS = 10  # of the background, for a test
_FLAT = 1e-8  # a variance below this share of the largest term's square is rounding
_LEAST_JUMP = 1e-3
_STEPS = 1000  # z is rounded to thousandths, so that p and q are found and written once for many sets
_FARTHEST = 38  # the z whose tail is too small for a float
_MAD_TO_DEVIATION = 1.4826
_SETS_PER_DEGREE = 2.72  # the MAD of so many sets is as steady as a standard deviation with one more value
_OUTLYING, _ROUNDS = 3, 5
_SETS_PER_THREAD = 1 << 14  # with fewer, the threads wait for the interpreter's lock


class Totals(NamedTuple):
    """All that the null needs of some sets, whatever the score."""

    strengths: Ints  # by query and set, with the background's control queries after the run's
    power_sums: Ints  # by set, from Terms.power_sums


class RandomGenes:
    """The moments of one random gene's term in each set, from the sets' ``Terms.power_sums``."""

    def __init__(self, power_sums: Ints, genes: int) -> None:
        mean, second, third, fourth = power_sums[:, 1:].T / (genes * 2.0**31)
        unit = np.ldexp(1.0, 31 - power_sums[:, 0].astype(np.int32))
        variance = second - mean**2
        self.flat = variance < _FLAT
        variance[self.flat] = np.inf
        fourth -= mean * (4 * third - mean * (6 * second - 3 * mean**2))
        third -= mean * (3 * second - 2 * mean**2)
        self._genes = genes
        self._mean, self._deviation = mean * unit, np.sqrt(variance) * unit
        self._skew = third / variance / np.sqrt(variance)
        self._kurtosis = np.maximum(fourth / variance**2 - 3, 0)

    def deviation(self, query: Query) -> Floats:
        """Return the standard deviation of the query's strength with random genes, in each set."""
        return np.where(self.flat, 0, self._deviation) * self._centred_norm(query)

    def z(self, query: Query, strengths: Ints) -> Floats:
        """Give each set's strength the normal deviate that has its tail. That is 0 in a flat set."""
        weights = query.weights.astype(np.float64)
        z = strengths - self._mean * weights.sum()
        z /= self._deviation * (self._centred_norm(query) or np.inf)
        skew = self._skew * (np.sum(weights**3) / query.sum_of_squares**1.5)
        kurtosis = self._kurtosis * (np.sum(weights**4) / query.sum_of_squares**2)
        return _normal_deviate(z, skew, np.sqrt(kurtosis, out=kurtosis))

    def _centred_norm(self, query: Query) -> float:
        centred = query.sum_of_squares - float(query.weights.sum()) ** 2 / self._genes
        return float(np.sqrt(max(centred, 0) * self._genes / max(self._genes - 1, 1)))


def _normal_deviate(z: Floats, skew: Floats, jump: Floats) -> Floats:
    """Shrink z as far as its heavy tail calls for. ``jump``, the root of its kurtosis, is overwritten.

    A profile that is mostly 0, or has a few huge values, moves a total in rare jumps. So the total is taken
    for a difference of two Poisson counts, with its skew and kurtosis, and the answer is the root of twice
    that distribution's rate function. Without skew or kurtosis it is z itself.
    """
    jump.clip(_LEAST_JUMP, out=jump)
    lean: Floats | float = 0.0  # the rate of the jumps towards z less that of the others, over their sum
    if skew.any():
        np.maximum(jump, np.abs(skew), out=jump)
        lean = np.maximum(skew * np.sign(z), 0) / jump
    net = np.abs(z) * jump + lean
    gross = np.sqrt(net * net + (1 - lean * lean))
    rate = np.log((net + gross) / (1 + lean)) * net - gross + 1
    return np.asarray(np.copysign(np.sqrt(rate.clip(0, out=rate) * 2) / jump, z))


class _Comparison(NamedTuple):
    """Some of the run's sets, the background's sets that they are compared with, and the moments of those."""

    tested: Indices | slice
    background: Indices
    random_genes: RandomGenes


class ReferenceNull:
    """The test of some queries, from the ``totals`` of the run's sets and those ``of_background``.

    Flat and inert sets are no part of the background. If it has too few others, there is a z but no test.
    """

    def __init__(self, queries: Sequence[Query], totals: Totals, of_background: Totals, design: Design):
        genes, classes = design.reference.genes, design.classes
        self._queries, self.totals, self._of_background = queries, totals, of_background
        self._shape = len(queries), len(totals.power_sums)
        self._threads = min(8, -(-len(totals.power_sums) // _SETS_PER_THREAD))
        self._tails = _normal_tails()
        self.random_genes = RandomGenes(totals.power_sums, genes)

        def compare(tested: Indices | slice, sets: Indices) -> _Comparison:
            moments = RandomGenes(of_background.power_sums[sets], genes)
            strengths = of_background.strengths[len(queries) :, sets]
            z = np.reshape(list(map(moments.z, design.controls, strengths)), strengths.shape)
            sets = sets[~moments.flat][responsive(z[:, ~moments.flat])]
            return _Comparison(tested, sets, RandomGenes(of_background.power_sums[sets], genes))

        self._comparisons = [compare(*each) for each in classes] if len(classes) > 1 else []
        if min((len(each.background) for each in self._comparisons), default=0) < LEAST_SETS:
            self._comparisons = [compare(slice(None), np.concatenate([each.background for each in classes]))]
        self.background_sets = sum(len(each.background) for each in self._comparisons)
        self.is_tested = self.background_sets >= LEAST_SETS

    def columns(self, with_log10: bool) -> dict[str, Coded]:
        """Return z, p, its logarithm if asked, q and what is significant, with codes by query and set."""
        steps, q_codes = np.empty(self._shape, np.int32), np.empty(self._shape, np.int32)

        def test(rows: slice) -> list[Floats]:
            distinct = []
            for row in range(rows.start, rows.stop):
                steps[row] = self._z_steps(row)
                qvalues, q_codes[row] = self._qvalues(steps[row])
                distinct.append(qvalues)
            return distinct

        by_query = list(chain(*ops.thread_map(test, ops.row_blocks(*self._shape), self._threads)))
        q = np.concatenate(by_query)
        q_codes += np.cumsum([0, *map(len, by_query[:-1])], dtype=np.int32)[:, None]
        levels = np.arange(int(steps.min()), int(steps.max()) + 1)
        steps -= int(levels[0])
        z = levels / _STEPS

        def if_tested(values: Floats, codes: NDArray[np.int32]) -> Coded:
            return Coded(values if self.is_tested else np.ma.array(values, mask=True), codes)

        columns = {"z": Coded(z, steps), "pvalue": if_tested(self._pvalues(levels), steps)}
        if with_log10:
            with ops.importing():
                from scipy.special import log_ndtr

            log_p = np.minimum(log_ndtr(-np.abs(z)) + math.log(2), 0)
            columns["log10_pvalue"] = if_tested(log_p / math.log(10), steps)
        columns["qvalue"] = if_tested(q, q_codes)
        columns["significant"] = Coded(self.is_tested & (q <= FDR), q_codes)
        return columns

    def calls(self) -> tuple[Mask, Mask]:
        """Mark, by query and set, what is significant, and what of that also has p <= 1 / sets."""
        significant, below_threshold = np.zeros((2, *self._shape), bool)

        def test(rows: slice) -> None:
            for row in range(rows.start, rows.stop):
                steps = self._z_steps(row)
                qvalues, codes = self._qvalues(steps)
                called = np.flatnonzero((qvalues <= FDR).take(codes))
                significant[row, called] = True
                below_threshold[row, called] = self._pvalues(steps[called]) <= 1 / len(steps)

        if self.is_tested:
            ops.for_each(test, ops.row_blocks(*self._shape), self._threads)
        return significant, below_threshold

    def _z_steps(self, row: int) -> NDArray[np.int32]:
        """Find one query's z in thousandths: the weaker of its two, or 0 if they point different ways."""
        query = self._queries[row]
        z = self.random_genes.z(query, self.totals.strengths[row])
        if self.is_tested:
            second_z = np.empty(len(z))
            for tested, sets, random_genes in self._comparisons:
                if self._of_background is self.totals:
                    others = z[sets]
                else:
                    others = random_genes.z(query, self._of_background.strengths[row, sets])
                second_z[tested] = _against_background(z[tested], others)
            z = np.clip(second_z, np.minimum(z, 0), np.maximum(z, 0))
        return np.asarray(np.rint(z * _STEPS), np.int32)

    def _pvalues(self, steps: Array) -> Floats:
        return np.asarray(self._tails.take(np.abs(steps), mode="clip"))

    def _qvalues(self, steps: NDArray[np.int32]) -> tuple[Floats, NDArray[np.int32]]:
        """Find one query's distinct q-values, and each set's index among them."""
        sizes = np.abs(steps, dtype=np.intp)
        counts = np.bincount(sizes)
        present = np.flatnonzero(counts)
        codes = np.empty(len(counts), np.int32)
        q = ops.qvalues(self._pvalues(present), counts[present])
        distinct, codes[present] = np.unique(q, return_inverse=True)
        return distinct, codes.take(sizes, mode="clip")


def _against_background(z: Floats, background: Floats) -> Floats:
    """Standardise z by the background's median and MAD, with the wider tails that a few sets call for.

    The background's outliers are set aside and it is measured again, so that true hits do not widen it.
    """
    rising = kept = np.sort(background)
    for _ in range(_ROUNDS):
        centre = _median(kept)
        spread = max(1, _MAD_TO_DEVIATION * _median(np.sort(np.abs(kept - centre))))
        degrees = len(kept) / _SETS_PER_DEGREE
        # Gaver and Kafadar's (1984) normal deviate for Student's t is factor * sqrt(ln(1 + t^2 / degrees)).
        factor = (degrees - 1) / math.sqrt(degrees - 1.5)
        reach = spread * math.sqrt(degrees * math.expm1((_OUTLYING / factor) ** 2))
        inside = rising[slice(*np.searchsorted(rising, [centre - reach, centre + reach]))]
        if not LEAST_SETS <= len(inside) < len(kept):
            break
        kept = inside
    t = (z - centre) / spread
    return np.copysign(factor * np.sqrt(np.log1p(t * t / degrees)), t)


def _median(rising: Floats) -> float:
    return float(rising[(len(rising) - 1) // 2] + rising[len(rising) // 2]) / 2


@cache
def _normal_tails() -> Floats:
    """Find the two-sided tail at each step of z, until it is too small for a float."""
    tails = [math.erfc(step / _STEPS / math.sqrt(2)) for step in range(_FARTHEST * _STEPS)]
    return np.maximum(tails, np.finfo(np.float64).tiny)
