"""The reference null: a set is significant if it stands clear both of random genes and of the other sets.

A real signature's genes move together, so its z spreads over unrelated treatments further than that of
random genes. That spread is measured on the background, as an empirical null (Efron 2004).
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_connect.backend import Floats
from clnet_connect.background import Background
from clnet_connect.probes import responsive
from clnet_connect.query import Query
from clnet_connect.random_genes import RandomGenes
from clnet_connect.scores import THREADS, Scores, turns
from clnet_connect.totals import Totals

FDR = 0.05
LEAST_SETS = 10
_STEPS = 1000  # z is rounded to thousandths, so that p and q are found and spelled once for many sets
_FARTHEST = 38  # the z whose tail is too small for a float
_MAD_TO_DEVIATION = 1.4826
_SETS_PER_DEGREE = 2.72  # the MAD of so many sets is as steady as a standard deviation with one more value
_OUTLYING, _ROUNDS = 3, 5
_SETS_PER_THREAD = 1 << 14  # with fewer, the threads wait for the interpreter's lock


class Calls(NamedTuple):
    """By query and set: what is ``significant``, and what of that is ``firm``, with p <= 1 / sets."""

    significant: NDArray[np.bool_]
    firm: NDArray[np.bool_]


class _Class(NamedTuple):
    """Some of the run's sets, the background's sets that they are compared with, and the moments of those."""

    tested: NDArray[np.intp] | slice
    background: NDArray[np.intp]
    random_genes: RandomGenes


class ReferenceNull:
    """The test of some queries, from the ``own`` totals of the run's sets and the background's ``others``.

    Flat and inert sets are no part of the background. If it has too few others, there is a z but no test.
    """

    def __init__(
        self, queries: Sequence[Query], own: Totals, others: Totals, background: Background, genes: int
    ) -> None:
        self._queries, self._own, self._others, self._tails = queries, own, others, _normal_tails()
        self.random_genes = RandomGenes(own.powers, genes)
        self._threads = min(THREADS, -(-len(own.powers) // _SETS_PER_THREAD))

        chosen = partial(_choose_class, others, background.probes, genes)
        classes = [chosen(*each) for each in background.classes] if len(background.classes) > 1 else []
        if min((len(each.background) for each in classes), default=0) < LEAST_SETS:
            classes = [chosen(slice(None), np.concatenate([sets for _, sets in background.classes]))]
        self._classes, self._usable = classes, sum(len(each.background) for each in classes)
        self.is_tested = self._usable >= LEAST_SETS

    def add_columns(self, scores: Scores, logarithm: bool) -> None:
        """Give the scores z, which orders their rows, p, its ``logarithm`` if asked, q and the calls."""
        shape = len(self._queries), len(self._own.powers)
        steps, places = np.empty(shape, np.int32), np.empty(shape, np.int32)

        def test(rows: slice) -> list[Floats]:
            tables = []
            for row in range(rows.start, rows.stop):
                steps[row] = self._steps(row)
                table, places[row] = self._qvalues(steps[row])
                tables.append(table)
            return tables

        tables = [table for run in ops.thread_map(test, turns(*shape), self._threads) for table in run]
        places += np.cumsum([0, *map(len, tables[:-1])], dtype=np.int32)[:, None]
        lowest, highest = int(steps.min()), int(steps.max())
        steps -= lowest
        z = np.arange(lowest, highest + 1) / _STEPS
        tests = {"pvalue": (steps, self._pvalues(np.arange(lowest, highest + 1)))}
        if logarithm:
            from scipy.special import log_ndtr

            tests["log10_pvalue"] = steps, np.minimum(log_ndtr(-np.abs(z)) + math.log(2), 0) / math.log(10)
        tests["qvalue"] = places, (q := np.concatenate(tables))
        scores.flat, scores.background = self.random_genes.flat, self._usable
        scores.of_sets["z"], scores.labels["z"] = steps, z
        for title, (codes, values) in tests.items():
            scores.of_sets[title] = codes
            scores.labels[title] = values if self.is_tested else np.ma.array(values, mask=True)
        scores.of_sets["significant"], scores.labels["significant"] = places, self.is_tested & (q <= FDR)

    def calls(self) -> Calls:
        calls = Calls(*np.zeros((2, len(self._queries), len(self._own.powers)), bool))

        def test(rows: slice) -> None:
            for row in range(rows.start, rows.stop):
                table, places = self._qvalues(steps := self._steps(row))
                called = np.flatnonzero((table <= FDR).take(places))
                calls.significant[row, called] = True
                calls.firm[row, called] = self._pvalues(steps[called]) <= 1 / len(steps)

        if self.is_tested:
            list(ops.thread_map(test, turns(len(self._queries), calls.firm.shape[1]), self._threads))
        return calls

    def _steps(self, row: int) -> NDArray[np.int32]:
        """Find one query's z in thousandths: the weaker of its two, or 0 if they point different ways."""
        query = self._queries[row]
        z = self.random_genes.z(query, self._own.strengths[row])
        if self.is_tested:
            clear, is_own = np.empty(len(z)), self._others is self._own
            for tested, sets, random_genes in self._classes:
                others = z[sets] if is_own else random_genes.z(query, self._others.strengths[row, sets])
                clear[tested] = _against(z[tested], others)
            z = np.clip(clear, np.minimum(z, 0), np.maximum(z, 0))
        return np.asarray(np.rint(z * _STEPS), np.int32)

    def _pvalues(self, steps: NDArray[Any]) -> Floats:
        return np.asarray(self._tails.take(np.abs(steps), mode="clip"))

    def _qvalues(self, steps: NDArray[np.int32]) -> tuple[Floats, NDArray[np.int32]]:
        """Find one query's distinct q-values, and each set's place among them."""
        counts = np.bincount(sizes := np.abs(steps, dtype=np.intp))
        present, places = np.flatnonzero(counts), np.empty(len(counts), np.int32)
        q = ops.qvalues(self._pvalues(present), counts[present])
        table, places[present] = np.unique(q, return_inverse=True)
        return table, places.take(sizes, mode="clip")


def _choose_class(
    totals: Totals,
    probes: Sequence[Query],
    genes: int,
    tested: NDArray[np.intp] | slice,
    sets: NDArray[np.intp],
) -> _Class:
    """Pair the ``tested`` sets with those of the background's ``sets`` that are neither flat nor inert."""
    moments = RandomGenes(totals.powers[sets], genes)
    of_probes = totals.strengths[len(totals.strengths) - len(probes) :, sets]
    z = np.reshape(list(map(moments.z, probes, of_probes)), of_probes.shape)
    sets = sets[~moments.flat][responsive(z[:, ~moments.flat])]
    return _Class(tested, sets, RandomGenes(totals.powers[sets], genes))


def _against(z: Floats, background: Floats) -> Floats:
    """Standardise z by the background's median and MAD, with the wider tails that a few sets call for.

    The background's outliers are set aside and it is measured again, so that true hits do not widen it.
    """
    rising = kept = np.sort(background)
    for _ in range(_ROUNDS):
        centre, degrees = _middle(kept), len(kept) / _SETS_PER_DEGREE
        spread = max(1, _MAD_TO_DEVIATION * _middle(np.sort(np.abs(kept - centre))))
        # Gaver and Kafadar's (1984) normal deviate for Student's t is factor * sqrt(ln(1 + t^2 / degrees)).
        factor = (degrees - 1) / math.sqrt(degrees - 1.5)
        reach = spread * math.sqrt(degrees * math.expm1((_OUTLYING / factor) ** 2))
        inside = rising[slice(*np.searchsorted(rising, [centre - reach, centre + reach]))]
        if not LEAST_SETS <= len(inside) < len(kept):
            break
        kept = inside
    t = (z - centre) / spread
    return np.copysign(factor * np.sqrt(np.log1p(t * t / degrees)), t)


def _middle(rising: Floats) -> float:
    return float(rising[(len(rising) - 1) // 2] + rising[len(rising) // 2]) / 2


@cache
def _normal_tails() -> Floats:
    """Find the two-sided tail at each step of z, until it is too small for a float."""
    tails = [math.erfc(step / _STEPS / math.sqrt(2)) for step in range(_FARTHEST * _STEPS)]
    return np.maximum(tails, np.finfo(np.float64).tiny)
