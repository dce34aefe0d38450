"""What the pages of ``nmf`` and ``programs`` share.

``figure_data/convergence.tsv`` has ``k``, ``run``, ``iteration`` and ``objective``, after 1, 2, 4 and so on
iterations and at the end, for the first 100 runs and the best. Where the gradient ends a run, ``gradient``,
as a share of the first, replaces the objective.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import Grid, Report, Result, Table, plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Groups = dict[str, dict[str, str]]
NAMED_GENES = 54  # that fit side by side
_BEST_AT_1 = {"cophenetic", "dispersion", "silhouette"}


def groups_of(labels: NDArray[Any], groups: NDArray[Any]) -> dict[str, str]:
    """Return each label's group, for a heat map's strip. Labels without one are left out."""
    pairs = zip(labels.tolist(), groups.tolist(), strict=True)
    return {label: str(group) for label, group in pairs if group is not None}


def shares(values: NDArray[Any], axis: int) -> NDArray[np.float64]:
    """Scale the values to sum to 1 along an axis, without overflow. All zeros stay so."""
    scaled = values / (np.abs(values).max(initial=0) or 1)
    totals = scaled.sum(axis=axis, keepdims=True, dtype=np.float64)
    return np.asarray(scaled / np.where(totals > 0, totals, 1))


def by_largest_row(usage: Grid, groups: Groups) -> Grid:
    """Sort the columns by their largest row, then by their known class, then by how far that row leads."""
    values = usage.values
    classes = [np.array([group.get(name, "") for name in usage.columns]) for group in groups.values()]
    order = np.lexsort((-values.max(axis=0), *classes, values.argmax(axis=0), ~values.any(axis=0)))
    return Grid(values[:, order], usage.rows, [usage.columns[at] for at in order], usage.corner)


def add_heat_map(
    page: Report, name: str, title: str, caption: str, grid: Grid, scale: str, columns: str, groups: Groups
) -> None:
    """Add ``plots.heat_map`` of a grid to the page, as high as its labels and legend need."""
    signed = bool((grid.values < 0).any())
    draw = partial(plots.heat_map, grids=grid, scale=scale, columns=columns, groups=groups, signed=signed)
    names = 0.06 * min(max(map(len, grid.columns)), 30) if len(grid.columns) < 70 else 0
    legend = sum(0.25 + 0.05 * min(len(set(group.values())), 13) for group in groups.values())
    height = 0.5 + names + legend + min(max(1.3, 0.16 * len(grid.rows)), 7)
    page.figure(name, title, caption, draw, height=height)


def add_curves(page: Report, caption: str, survey: Table, titles: Mapping[str, str], drawn: int) -> None:
    """Add a panel for each column in ``titles``, with any baseline, and a line at the ``drawn`` rank."""
    known = {name for name in survey if np.ma.count(survey[name])}
    shown = [name for name in titles if name in known]
    across = 2 if len(shown) == 4 else min(len(shown), 3)
    down = math.ceil(len(shown) / across)

    def draw(figure: "Figure") -> None:
        panels, ranks = figure.subplots(down, across, squeeze=False), survey["k"]
        for axes, name in zip(panels.flat, shown, strict=False):
            axes.axvline(drawn, color=plots.MUTED, linestyle="--", linewidth=0.8)
            axes.plot(ranks, survey[name], "o-", color=plots.DOWN)
            for baseline, label in ((f"shuffled_{name}", "Shuffled"), (f"{name}_by_chance", "By chance")):
                if baseline in known:
                    axes.plot(ranks, survey[baseline], "s:", color=plots.MUTED, markersize=3, label=label)
                    axes.legend(loc="best")
            if name in _BEST_AT_1:  # else a fall to 0.9997 would fill the panel
                axes.update_datalim([(drawn, 0.9), (drawn, 1)])
            axes.set(xlabel="k", title=titles[name])
            axes.locator_params("x", integer=True)
            axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 8))
        for axes in panels.flat[len(shown) :]:
            axes.set_axis_off()

    caption += f" The dashed line is k = {drawn}, with which this page opens."
    page.figure("survey", "Choosing k", caption, draw, height=1.9 * down + 0.2)


def add_convergence(page: Report, result: Result, rank: int, runs: Table) -> None:
    """Add the course of one rank's ``runs``, and if there are several, where each ended."""
    traces = result.columns("figure_data/convergence")
    traces = {name: column[traces["k"] == rank] for name, column in traces.items()}
    best = int(runs["run"][runs["objective"].argmin()])
    others = [traces["run"] == run for run in dict.fromkeys(traces["run"].tolist()) if run != best]
    caption = f"At k = {rank}, {'each run' if others else 'the run'} after 1, 2, 4 and so on iterations."
    if "gradient" in traces:
        measure, label = traces["gradient"], "Gradient, as a share of the first"
        caption += " A run ends when its gradient is small."
    else:
        frobenius = result.record["findings"]["method"] == "frobenius"
        measure, label = traces["objective"], "Half the squared error" if frobenius else "KL divergence"
        caption += " A curve that ends flat has settled."
    if cut := np.count_nonzero(runs["stop"] == "limit"):
        limit = result.record["options"]["iterations"]
        caption += f" {cut:,} of {len(runs['run']):,} ended at the limit of {limit:,} iterations."

    def draw(figure: "Figure") -> None:
        (panels,) = figure.subplots(1, 2 if others else 1, squeeze=False)
        course, iteration = panels[0], traces["iteration"]
        if others:  # as one line with gaps
            x, y = (np.concatenate([[*each[own], np.nan] for own in others]) for each in (iteration, measure))
            course.plot(x, y, color=plots.MUTED, linewidth=0.6, label="Other runs")
        own = traces["run"] == best
        course.plot(iteration[own], measure[own], "o-", color=plots.UP, markersize=3, label="Best run")
        course.set(xscale="log", xlabel="Iteration", ylabel=label)
        if "gradient" in traces and (measure > 0).any():
            course.set_yscale("log")
        if others:
            ends, least = panels[1], runs["objective"].min()
            excess = 100 * (runs["objective"] - least) / (least or 1)
            ends.plot(runs["iterations"], excess, "o", color=plots.DOWN, alpha=0.6, markeredgewidth=0)
            ends.set(xlabel="Iterations at the end", ylabel="Error above the best (%)")
            ends.locator_params("x", integer=True, nbins=6)
            course.legend(loc="upper right")

    page.figure("convergence", "Convergence", caption, draw, height=2.5, width=7 if others else 4.5)
