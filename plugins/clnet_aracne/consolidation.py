"""From the votes of all resamples to the network: the edges that recur more often than chance allows.

The usual test, Poisson with Bonferroni's correction, takes the mean support of all pairs for that of chance.
That holds only if few pairs are edges. With few regulators, or without DPI, real edges can raise the mean
until they fail the test themselves. Such a run is "crowded", and has a rule of its own.

That rule is ``_crowded_rule``. An edge whose MI on all samples passes always stays if there is no DPI, or if
no other regulator passes for its target and that target is no regulator. Any other stays if it passes the
usual test, or if most resamples hold it. The rule is used only if all of these hold:

- A resample holds at least 5% of the pairs, and there are three resamples or more.
- The usual test would lose over a tenth of these edges, and more than the square root of those it keeps.
- That test asks for more than a bare majority, or half of the significant pairs would always stay.
"""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, Table, networks, ops
from clnet_aracne.backend import Backend, tested_pairs
from clnet_aracne.cost import RunSize
from clnet_aracne.resampler import Method, Tally
from clnet_aracne.significance import least_relevant, qvalues

if TYPE_CHECKING:
    from clnet import Engine

ALPHA = 0.05
_USUAL_RESAMPLES, _FEWEST_FOR_A_MAJORITY = 100, 3
_CROWDED = 0.05  # the share of the pairs in a resample
_MOST_LOST = 0.1  # the share of the edges; among few, a count's own noise is more
_PAIRS_AT_ONCE = 1 << 19


class Totals:
    """The sum of all tallies: ``votes`` and ``scores`` as regulators by genes, and the votes ``cast``."""

    def __init__(self, run_size: RunSize, resamples: int) -> None:
        self.resamples = resamples
        self.votes = np.zeros((run_size.regulators, run_size.genes), np.uint16)
        self.scores = np.zeros(run_size.scores_shape, np.int64)
        self.cast = 0
        self.pairs_by_votes = np.zeros(resamples + 1, np.int64)  # its entry for 0 votes means nothing

    def add(self, tally: Tally) -> None:
        before = self.votes.take(tally.pairs)
        self.votes.ravel()[tally.pairs] = after = before + tally.votes
        self.pairs_by_votes += np.bincount(after, minlength=self.resamples + 1)
        self.pairs_by_votes -= np.bincount(before, minlength=self.resamples + 1)
        self.cast += int(tally.votes.sum(dtype=np.uint64))
        self.scores += tally.scores


class Consolidation(NamedTuple):
    """Which pairs have the votes that an edge needs, and by what rule. Support is votes over resamples.

    ``least_votes`` is what the rule asks, as the summary and the page state it. Without resampling it is 1.
    Under "poisson" it is the test's cut. Under "crowded" only edges that DPI could remove need it, and it is
    0 if there can be none.
    """

    rule: Literal["none", "poisson", "crowded"]
    supported: NDArray[np.bool_]  # regulators by genes
    least_votes: int
    pvalues: NDArray[np.float64]  # for each number of votes, from 0 on


def consolidate(totals: Totals, backend: Backend, threshold: int, method: Method) -> Consolidation:
    """Choose the rule for support, and apply it. The back end holds the MI of all samples."""
    if not method.is_resampled:
        return Consolidation("none", totals.votes > 0, 1, np.ones(2))
    pairs = tested_pairs(backend)
    least = least_votes(totals.cast, pairs, totals.resamples)
    pvalues = support_pvalues(totals.cast, pairs, totals.resamples)
    poisson = Consolidation("poisson", totals.votes >= least, least, pvalues)
    if _is_crowded(totals.cast, pairs, totals.resamples):
        return _crowded_rule(poisson, totals, backend, threshold, uses_dpi=method.dpi_factor is not None)
    return poisson


def _crowded_rule(
    poisson: Consolidation, totals: Totals, backend: Backend, threshold: int, uses_dpi: bool
) -> Consolidation:
    """Apply the rule for a crowded run, unless it gains little over the ``poisson`` test.

    The threshold on all samples limits the edges that are due to chance. Votes then only settle whether an
    edge is indirect: it needs at most a majority, and none if DPI has no triangle to judge it in.
    """
    needed = min(poisson.least_votes, totals.resamples // 2 + 1)
    significant = np.hstack([mi >= threshold for _, mi in backend.tiles("mi")])
    in_no_triangle = significant
    if uses_dpi:
        in_no_triangle = significant & (significant.sum(axis=0) == 1)  # its target has no other regulator
        in_no_triangle[:, : backend.regulators] = False  # but a regulator's own targets can close one
    edges = in_no_triangle | (significant & (totals.votes >= needed))

    edge_count = np.count_nonzero(edges)
    poisson_count = np.count_nonzero(significant & poisson.supported)
    if edge_count - poisson_count <= max(_MOST_LOST * edge_count, math.sqrt(poisson_count)):
        return poisson
    # The rules also agree if they ask for the same votes, and most edges have to get them.
    few_are_exempt = 2 * np.count_nonzero(in_no_triangle) < np.count_nonzero(significant)
    if needed == poisson.least_votes and few_are_exempt:
        return poisson
    has_triangles = uses_dpi and backend.regulators > 1
    return Consolidation("crowded", edges, needed if has_triangles else 0, poisson.pvalues)


def support_pvalues(cast: int, pairs: int, resamples: int) -> NDArray[np.float64]:
    """Return pairs * P(X >= c), at most 1, for c = 0 to ``resamples``. X is Poisson(cast / pairs).

    ``cast`` is the votes of all pairs together.
    """
    if not cast:
        return np.array([1.0] + [ops.Null.SMALLEST_P] * resamples)
    mean = cast / pairs
    counts = np.arange(resamples + 20 * math.isqrt(resamples) + 100)  # what lies beyond is below rounding
    log_mass = counts * math.log(mean) - mean - np.array([math.lgamma(c + 1) for c in range(len(counts))])
    log_tail = np.logaddexp.accumulate(log_mass[::-1])[::-1][: resamples + 1]
    return np.asarray(np.clip(np.exp(log_tail + math.log(pairs)), ops.Null.SMALLEST_P, 1))


def least_votes(cast: int, pairs: int, resamples: int) -> int:
    """Return how many votes pass the Poisson test, which in a crowded run may be more than the resamples.

    In any other run that is an error, since more resamples would do.
    """
    passing = np.flatnonzero(support_pvalues(cast, pairs, resamples) < ALPHA)
    if len(passing):
        return int(passing[0])
    if _is_crowded(cast, pairs, resamples):
        return resamples + 1
    for enough in range(min(resamples + 1, _USUAL_RESAMPLES), _USUAL_RESAMPLES + 1):
        cast_then = cast * enough // resamples
        if _is_crowded(cast_then, pairs, enough) or support_pvalues(cast_then, pairs, enough)[-1] < ALPHA:
            break
    share = cast / (pairs * resamples)
    raise InputError(
        f"--resamples {resamples} is too few: each holds {100 * share:.3g}% of the {pairs:,} pairs, so even "
        f"an edge found in every one could be chance. Use --resamples {enough} at the very least "
        f"({_USUAL_RESAMPLES} is usual) or --resampling none."
    )


def _is_crowded(cast: int, pairs: int, resamples: int) -> bool:
    """Say whether resamples hold so many of the pairs that real edges, and not chance, may set the mean."""
    return resamples >= _FEWEST_FOR_A_MAJORITY and cast >= _CROWDED * pairs * resamples


def build_network(
    genes: networks.Genes,
    order: NDArray[np.uint32],
    totals: Totals,
    consolidation: Consolidation,
    backend: Backend,
    null: ops.Null,
    threshold: int,
    engine: "Engine | None",
) -> Table:
    """Return ``network.tsv``: the supported pairs whose MI, as in the back end, reaches the threshold."""
    floor = least_relevant(backend, null, threshold)

    def sift(columns: slice, tile: NDArray[np.int32], rows: slice) -> tuple[NDArray[Any], ...]:
        """Return a block's edges, their MI, and all MIs that bear on their q-values."""
        mi = tile[rows]
        found = np.flatnonzero(consolidation.supported[rows, columns] & (mi >= threshold))
        row, column = np.divmod(found, mi.shape[1])
        return rows.start + row, columns.start + column, mi.take(found), mi.compress((mi >= floor).ravel())

    parts: list[tuple[NDArray[Any], ...]] = []
    for columns, tile in backend.tiles("mi"):
        blocks = ops.slices(len(tile), _PAIRS_AT_ONCE // tile.shape[1])
        parts += ops.thread_map(partial(sift, columns, tile), blocks)
    regulator, target, mi, relevant = map(np.concatenate, zip(*parts, strict=True))
    del parts, tile
    votes = totals.votes[regulator, target]
    values = {
        "mi": mi * ops.Estimator.UNIT,
        "pvalue": null.pvalue(mi),
        "qvalue": qvalues(relevant, tested_pairs(backend), null, mi),
        "support": votes / totals.resamples,
        "support_pvalue": consolidation.pvalues[votes],
    }
    return networks.network_table(genes, regulator, target, values, score="mi", order=order, engine=engine)
