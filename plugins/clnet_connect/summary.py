"""What a run says of its result: the first queries' best sets, and what significant means."""

from collections.abc import Sequence

import numpy as np

from clnet import Context, ops
from clnet_connect.backend import Floats
from clnet_connect.inputs.sets import ProfileSets
from clnet_connect.query import Query
from clnet_connect.reference_null.pvalues import FDR, LEAST_SETS
from clnet_connect.tables import Scores, values_at

NAMED_QUERIES, _NAMED_SETS = 3, 3
_FEW_SETS = 20


def summarise(scores: Scores, queries: Sequence[Query], sets: ProfileSets, context: Context) -> None:
    """Add the result's lines to the run's summary, and warn of flat sets."""
    for row, query in enumerate(queries[:NAMED_QUERIES]):
        up, down = len(query.gene_list(1)), len(query.gene_list(-1))
        kind = ", ordered" if query.ordered else ""
        context.summarise(f"{query.name} ({up:,} up, {down:,} down{kind}). {_finding(scores, row, sets)}")
    if len(queries) > NAMED_QUERIES:
        context.summarise(f"Those are the first {NAMED_QUERIES} of the {len(queries):,} queries.")
    if scores.background_sets is None:
        _explain_sscmap_null(len(sets), context)
    else:
        _explain_reference_null(scores.background_sets, context)
    if names := [sets.names[at] for at in np.flatnonzero(scores.flat).tolist()]:
        context.warn(
            f"Some sets are flat, with no gene above another ({len(names):,}), so their z is 0: "
            f"{ops.examples(names)}."
        )


def _finding(scores: Scores, row: int, sets: ProfileSets) -> str:
    """Name one query's significant sets under the reference null's test, and else its best scores."""
    significant = values_at(scores.of_sets["significant"], row)
    if not scores.is_tested_by_reference:
        like, against = (_strongest(scores.of_sets["score"][row], sign, sets) or "none" for sign in (1, -1))
        best = f"Most like it: {like}. Most against it: {against}."
        count = ops.plural(int(significant.sum()), "set")
        return f"{best} Significant: {count}." if scores.background_sets is None else best
    z = np.where(significant, values_at(scores.of_sets["z"], row), 0)
    sentences = []
    for sign, role in ((1, "mimic"), (-1, "reverser")):
        if hits := int(np.count_nonzero(sign * z > 0)):
            first = ", led by" if hits > _NAMED_SETS else ":"
            count = ops.plural(hits, f"significant {role}")
            sentences.append(f"{count}{first} {_strongest(z, sign, sets, 'z ')}.")
        else:
            sentences.append(f"No {role} stands clear of the background.")
    return " ".join(sentences)


def _strongest(values: Floats, sign: int, sets: ProfileSets, measure: str = "") -> str:
    """List the sets with the strongest values of one sign, and any ties, without sorting them all."""
    keys, last = -sign * values, min(_NAMED_SETS, len(values)) - 1
    near = np.flatnonzero((keys <= np.partition(keys, last)[last]) & (keys < 0))
    best = near[np.argsort(keys[near], kind="stable")]
    return ops.leaders(
        lambda at: ops.examples([sets.label(best[at])]), values[best], _NAMED_SETS, measure + "{:.3g}"
    )


def _explain_reference_null(background: int, context: Context) -> None:
    if background >= LEAST_SETS:
        line = (
            f"Significant means a false discovery rate of {FDR}, both against random genes and against a "
            f"background of {background:,} sets of the reference."
        )
    else:
        line = (
            f"The reference is too small for a test, so nothing is called significant. It takes "
            f"{LEAST_SETS} sets that are not flat to measure the background, and it has {background:,}. Add "
            "profiles of other treatments."
        )
    context.summarise(line, null="reference", background_sets=background, fdr=FDR)


def _explain_sscmap_null(sets: int, context: Context) -> None:
    line = (
        f"Significant means p <= 1/{sets:,} under sscMap's null, which takes genes to be independent and "
        "as likely to rise as to fall. Real data is neither, so it calls many unrelated sets: leave out "
        "--null for calls that allow for both."
    )
    if sets < _FEW_SETS:
        line += " Among so few sets that threshold is lax: see qvalue."
    context.summarise(line, null="sscmap", threshold=1 / sets)
