"""The numbers that a run saves for the page of the regulators' activity.

``leaders.tsv``
    The heat map's values, the most variable ``regulator`` first.
``regulators.tsv``
    Each ``regulator``, its ``sd``, and its ``highest`` and ``lowest`` values, with their samples in
    ``highest_in`` and ``lowest_in``.
``samples.tsv``
    If the samples fall into groups: each ``sample`` that the page shows, and the annotations that group them.
``browsed.tsv``
    If ``activity.tsv`` is too large for a page: every regulator in evenly spaced samples.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Grid, Matrix, ops

BROWSED_VALUES = 2_000_000  # which take about 6 MB of a page
_DRAWN_REGULATORS, _DRAWN_SAMPLES = 40, 800
_BROWSED_SAMPLES = 20_000  # whose names take room too
_MOST_GROUPINGS, _MOST_GROUPS = 3, 30
_SAMPLES_TRIED_FIRST = 1000

Groupings = Mapping[str, Sequence[str]]


def browsed_samples(regulators: int, samples: int) -> int:
    """Return the number of samples for which the page has room."""
    return max(1, min(samples, _BROWSED_SAMPLES, BROWSED_VALUES // regulators))


def groupings_of(data: Matrix, named: Sequence[str | None]) -> Groupings:
    """Return the annotations that options have ``named``, or else the first that group the samples."""
    if titles := [title for title in named if title and title != "sample"]:
        return {title: ops.annotation_of(data, title, "--group-by") for title in titles}
    found: dict[str, Sequence[str]] = {}
    for title, values in data.sample_annotations.items():
        if len(found) == _MOST_GROUPINGS or values.dtype.kind == "f" or title == "sample":
            continue
        # The first samples rule out most annotations, so a million cells' counts need not be spelled.
        if _count_groups(ops.annotation_texts({title: values[:_SAMPLES_TRIED_FIRST]})[title]) <= _MOST_GROUPS:
            labels = ops.annotation_of(data, title, "--group-by")
            if 1 < _count_groups(labels) <= min(_MOST_GROUPS, len(labels) // 2):
                found[title] = labels
    return found


def _count_groups(labels: Sequence[str]) -> int:
    return len({*labels} - {""})


def keep_figure_data(
    scores: Grid,
    spreads: NDArray[np.float64],
    extremes: NDArray[np.intp],
    order: NDArray[np.intp],
    groupings: Groupings,
    context: Context,
) -> None:
    """Keep the tables above. ``extremes`` has each regulator's highest sample, and its lowest.

    ``order`` has the leading regulators first.
    """
    values = scores.values
    names, samples = np.array(scores.rows, object), np.array(scores.columns, object)

    def part(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Grid:
        return Grid(
            values[np.ix_(rows, columns)], names[rows].tolist(), samples[columns].tolist(), "regulator"
        )

    drawn, browsed = (
        _spaced(len(samples), most) for most in (_DRAWN_SAMPLES, browsed_samples(*values.shape))
    )
    context.add_figure_data("leaders", lambda: part(order[:_DRAWN_REGULATORS], drawn))
    if len(browsed) < len(samples):
        context.add_figure_data("browsed", lambda: part(np.arange(len(names)), browsed))
    if groupings:
        shown = np.union1d(drawn, browsed)
        groups = {title: np.array(labels, object)[shown] for title, labels in groupings.items()}
        context.add_figure_data("samples", lambda: {"sample": samples[shown], **groups})
    table = {"regulator": names[order], "sd": spreads[order]}
    for name, extreme in zip(("highest", "lowest"), extremes, strict=True):
        table |= {name: values[order, extreme[order]], f"{name}_in": samples[extreme[order]]}
    context.add_figure_data("regulators", lambda: table)


def _spaced(count: int, most: int) -> NDArray[np.intp]:
    kept = min(count, most)
    return np.arange(kept) * count // kept
