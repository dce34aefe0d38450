"""The p-value of each class in one direction, from the sets' z. A class must pass two tests.

Each perturbagen first gets one p-value, by Simes's rule over its sets. That holds for doses that resemble
each other, and an inactive dose costs little.

1. Rank: its members lead the perturbagens further than members drawn at random would. Alone this calls
   classes for meaningless signatures, since drugs of one class move together and strong ones move furthest.
2. Connection: at least two members connect under the reference null (Benjamini and Heller 2008). Members that
   copy each other are no more evidence than one. Alone this calls any class that has two hits by luck.

Neither counts a class's best member on its own, so one drug never makes a class significant.

For the first test, ties take their worst rank. For each j from 2 to a class's k members, the hypergeometric
tail gives the chance that j of k random perturbagens rank as high as the class's jth. ``rank_pvalue`` is k -
1 times the least tail, after robust rank aggregation (Kolde et al. 2012). ``connection_pvalue`` is Simes's
combination of the members' p-values without the smallest. ``bench/connect_classes.py`` tries each test alone.

Both directions are tested, since a target can be enriched both ways, by its agonists and its antagonists.
"""

from typing import NamedTuple

import numpy as np

from clnet import Coded, ops
from clnet_connect.backend import Array, Floats, Indices
from clnet_connect.classes.membership import Classes

_NEGLIGIBLE = 1e-17  # a term's share of a sum


class Evidence(NamedTuple):
    """What one query says of the classes in one direction."""

    rank_pvalues: Floats
    connection_pvalues: Floats
    members: Indices  # the perturbagens, class by class, each class from its strongest
    member_pvalues: Floats


class Groups:
    """The layout of an array that holds groups of these ``sizes``, one after another."""

    def __init__(self, sizes: Indices) -> None:
        self.starts = np.cumsum(sizes) - sizes
        self.size = sizes.repeat(sizes)  # of each item's group
        self.place = np.arange(len(self.size)) - self.starts.repeat(sizes) + 1  # in its group, from 1
        self._keys = np.arange(len(sizes), dtype=np.int64).repeat(sizes) << 32

    def sort(self, codes: Array) -> Indices:
        """Sort whole numbers from 0 to 2^32 within each group."""
        keys = self._keys | codes
        keys.sort()
        keys &= 0xFFFFFFFF
        return np.asarray(keys)

    def least(self, values: Floats) -> Floats:
        """Return each group's least value, or 1 if that is less."""
        return np.asarray(np.minimum.reduceat(values, self.starts).clip(np.finfo(np.float64).tiny, 1))


class ClassTest:
    """Tests the classes for any query. ``z`` has rising values, and codes by query and set."""

    def __init__(self, classes: Classes, z: Coded) -> None:
        with ops.importing():
            from scipy.special import gammaln, ndtr

        of_set = classes.perturbagens.of_set
        kept = np.flatnonzero(classes.ranked[of_set])
        self._sets = kept[np.argsort(of_set[kept], kind="stable")]
        self._perturbagens = np.flatnonzero(classes.ranked)
        self._members = np.searchsorted(self._perturbagens, classes.members)
        self._by_perturbagen = sets = Groups(np.bincount(of_set)[classes.ranked])
        self._by_class = Groups(classes.sizes)
        self._codes, levels = z.codes, np.asarray(z.values)
        # For mimics and for reversers: each z's tail, and Simes's factors for sets in the order of z.
        self._sides = [
            (ndtr(-levels), sets.size / (sets.size + 1 - sets.place)),
            (ndtr(levels), sets.size / sets.place),
        ]
        self._log_factorials = gammaln(np.arange(len(self._perturbagens) + 1) + 1)

    def test(self, query: int) -> list[Evidence]:
        """Return the evidence among one query's mimics, and among its reversers."""
        rising = self._by_perturbagen.sort(self._codes[query].take(self._sets))
        combined = (
            self._by_perturbagen.least(tails.take(rising) * factors) for tails, factors in self._sides
        )
        return list(map(self._evidence, combined))

    def _evidence(self, pvalues: Floats) -> Evidence:
        """Test the classes, given each perturbagen's p-value."""
        groups = self._by_class
        order = np.argsort(pvalues, kind="stable")
        positions = np.empty(len(order), np.intp)
        positions[order] = np.arange(len(order))
        members = order[groups.sort(positions[self._members])]
        own = pvalues[members]
        connection = np.where(groups.place > 1, own * (groups.size - 1) / np.maximum(groups.place - 1, 1), 1)

        ranks = np.searchsorted(pvalues[order], own, "right")  # ties all take their worst rank
        # With no more members than expected the tail is over a half, which Bonferroni's factor makes 1.
        ahead = np.flatnonzero((groups.place > 1) & (groups.place * len(order) > groups.size * ranks))
        tails = np.ones(len(members))
        tails[ahead] = self._hypergeometric_tails(groups.place[ahead], groups.size[ahead], ranks[ahead])
        rank = groups.least(tails * (groups.size - 1))
        return Evidence(rank, groups.least(connection), self._perturbagens[members], own)

    def _hypergeometric_tails(self, found: Indices, sizes: Indices, ranks: Indices) -> Floats:
        """Find the chance that a random class of each size has at least so many members up to each rank.

        The terms are summed here because SciPy's ``hypergeom.sf`` is far too slow among so many perturbagens.
        """
        total, logs = len(self._perturbagens), self._log_factorials

        def log_choose(n: Indices | int, k: Indices) -> Floats:
            return np.asarray(logs[n] - logs[k] - logs[n - k])

        first = log_choose(ranks, found) + log_choose(total - ranks, sizes - found) - log_choose(total, sizes)
        sums = np.ones(len(found))  # in units of the first term
        terms: Array = sums.copy()
        open_sums: Array = np.arange(len(found))
        while len(open_sums):
            terms *= (sizes - found) * (ranks - found) / ((found + 1) * (total - ranks - sizes + found + 1))
            sums[open_sums] += terms
            going = terms > _NEGLIGIBLE
            open_sums, terms = open_sums[going], terms[going]
            found, sizes, ranks = found[going] + 1, sizes[going], ranks[going]
        return np.asarray(np.exp(first) * sums)
