"""What a run says of its result."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clnet import Context, ops
from clnet_connect.backend import Floats
from clnet_connect.panel import Panel
from clnet_connect.query import Query
from clnet_connect.reference_null import FDR, LEAST_SETS
from clnet_connect.scores import Scores
from clnet_connect.wording import counted

_TOLD_QUERIES, _TOLD_SETS = 3, 3
_FEW_SETS = 20


def summarise(scores: Scores, queries: Sequence[Query], panel: Panel, context: Context) -> None:
    """Name the first queries' best sets, and say what significant means."""
    for number, query in enumerate(queries[:_TOLD_QUERIES]):
        score, significant = scores.row("score", number), scores.row("significant", number)
        if scores.background is None:
            found = f"{_best_scores(score, panel)} Significant: {counted(int(significant.sum()), 'set')}."
        elif scores.background >= LEAST_SETS:
            found = _calls(scores.row("z", number) * significant, panel)
        else:
            found = _best_scores(score, panel)
        up, kind = int(np.count_nonzero(query.weights > 0)), ", ordered" * query.ordered
        context.summarise(f"{query.name} ({up:,} up, {len(query) - up:,} down{kind}). {found}")
    if len(queries) > _TOLD_QUERIES:
        context.summarise(f"Those are the first {_TOLD_QUERIES} of the {len(queries):,} queries.")
    if scores.background is None:
        _explain_sscmap(len(panel.sets), context)
    else:
        _explain_reference(scores.background, context)
    if names := [panel.sets[at] for at in np.flatnonzero(scores.flat).tolist()]:
        context.warn(
            f"Some sets are flat, with no gene above another ({len(names):,}), so their z is 0: "
            f"{ops.examples(names)}."
        )


def _best_scores(score: Floats, panel: Panel) -> str:
    like, against = (_strongest(score, sign, panel, "") or "none" for sign in (1, -1))
    return f"Most like it: {like}. Most against it: {against}."


def _calls(z: Floats, panel: Panel) -> str:
    """Name the significant sets of each direction. The others' ``z`` is given as 0."""
    sentences = []
    for sign, role in ((1, "mimic"), (-1, "reverser")):
        if count := int(np.count_nonzero(sign * z > 0)):
            more = f" and {count - _TOLD_SETS:,} more" * (count > _TOLD_SETS)
            sentences.append(
                f"{counted(count, f'significant {role}')}: {_strongest(z, sign, panel, 'z ')}{more}."
            )
        else:
            sentences.append(f"No {role} stands clear of the background.")
    return " ".join(sentences)


def _strongest(values: Floats, sign: int, panel: Panel, unit: str) -> str:
    return ", ".join(
        f"{ops.examples([panel.name_of(at)])} ({unit}{values[at]:.3g})"
        for at in _lowest(-sign * values, _TOLD_SETS)
        if sign * values[at] > 0
    )


def _explain_reference(background: int, context: Context) -> None:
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


def _explain_sscmap(sets: int, context: Context) -> None:
    context.summarise(
        f"Significant means p <= 1/{sets:,} under sscMap's null, which takes genes to be independent and "
        "as likely to rise as to fall. Real data is neither, so it calls many unrelated sets: leave out "
        "--null for calls that allow for both."
        + (" Among so few sets that threshold is lax: see qvalue." if sets < _FEW_SETS else ""),
        null="sscmap",
        threshold=1 / sets,
    )


def _lowest(values: Floats, count: int) -> NDArray[np.intp]:
    """The first places of a stable sort."""
    last = min(count, len(values)) - 1
    near = np.flatnonzero(values <= np.partition(values, last)[last])
    return near[np.argsort(values[near], kind="stable")[:count]]
