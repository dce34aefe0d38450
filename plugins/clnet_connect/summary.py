"""What a run says of its result, and of settings that weaken it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clnet import Context, ops
from clnet_connect.backend import Floats
from clnet_connect.nulls import EXACT, SHORT, Rule
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.scores import Scores
from clnet_connect.wording import counted

_TOLD_QUERIES, _TOLD_SETS = 3, 3
_FEW_SETS, _SLOW_SETS = 20, 1000


def foresee(queries: Sequence[Query], rule: Rule, context: Context) -> None:
    if rule.null == "monte-carlo" and rule.draws + 1 < rule.sets:
        context.warn(
            f"With {counted(rule.draws, 'draw')} no p-value can reach the threshold of 1/{rule.sets:,}. "
            "Raise --draws, or use --null auto."
        )
    short = any(1 < len(query) < SHORT for query in queries)
    if rule.sets > _SLOW_SETS and (rule.null == "exact" or (rule.null == "auto" and short)):
        context.note(
            "The exact null takes a convolution for each set, and so some time. --null saddlepoint is at "
            "once, and within 10% on continuous data."
        )


def summarise(
    scores: Scores, queries: Sequence[Query], panel: Panel, rule: Rule | None, context: Context
) -> None:
    score, significant = scores.of_sets["score"], scores.of_sets.get("significant")
    for number, query in enumerate(queries[:_TOLD_QUERIES]):
        up, ends = int(np.count_nonzero(query.weights > 0)), []
        for sign, role in ((1, "Most like it"), (-1, "Most against it")):
            best = _lowest(-sign * score[number], _TOLD_SETS)
            named = [
                f"{ops.examples([panel.name_of(at)])} ({score[number, at]:.3g})"
                for at in best
                if sign * score[number, at] > 0
            ]
            ends.append(f"{role}: {', '.join(named) or 'none'}.")
        count = (
            [] if significant is None else [f"Significant: {counted(int(significant[number].sum()), 'set')}."]
        )
        kind = ", ordered" if rule and query.ordered else ""
        context.summarise(
            " ".join([f"{query.name} ({up:,} up, {len(query) - up:,} down{kind}).", *ends, *count])
        )
    if len(queries) > _TOLD_QUERIES:
        context.summarise(f"Those are the first {_TOLD_QUERIES} of the {len(queries):,} queries.")
    if not rule:
        return
    context.summarise(
        f"Significant means p <= 1/{rule.sets:,}, where one false connection is expected. The null takes "
        "genes to be independent, so for co-regulated genes p is too small: rank by score or z."
        + (" Among so few sets that threshold is lax: see qvalue." if rule.sets < _FEW_SETS else ""),
        threshold=1 / rule.sets,
    )
    if flat := [panel.sets[at] for at in np.flatnonzero(scores.of_sets["sigma"][0] == 0).tolist()]:
        context.warn(
            f"In some sets every gene's rank is 0 ({len(flat):,}), so z is 0 and p is 1: "
            f"{ops.examples(flat)}."
        )
    short = [number for number, query in enumerate(queries) if len(query) < SHORT]
    if rule.null == "auto" and (
        count_large := np.count_nonzero((scores.of_sets["method"][short] != EXACT).any(axis=0))
    ):
        context.note(
            f"The exact null is too long for {counted(int(count_large), 'set')}, so there the saddlepoint is "
            "used."
        )


def _lowest(values: Floats, count: int) -> NDArray[np.intp]:
    """The first places of a stable sort."""
    last = min(count, len(values)) - 1
    near = np.flatnonzero(values <= np.partition(values, last)[last])
    return near[np.argsort(values[near], kind="stable")[:count]]
