"""What the pages of ``nmf`` and ``programs`` share."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import Grid, Report, Result, Table, plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Groups = dict[str, dict[str, str]]
NAMED_GENES = 54  # that fit side by side
_BEST_AT_1 = {"cophenetic", "dispersion", "silhouette", "purity"}


def folders_of(result: Result) -> dict[int, str]:
    """The ranks of a survey that have a result, and where its tables are."""
    found = (re.fullmatch(r"(k(\d+)/)(H|usage)", name) for name in result)
    return {int(each[2]): each[1] for each in found if each}


def most_stable(survey: Table, measure: str, ranks: Sequence[int], within: float) -> int | None:
    """The highest rank whose restarts agree about as well as any."""
    values = np.where(np.isin(survey["k"], ranks), np.ma.filled(survey[measure].astype(float), -9), -9)
    return int(survey["k"][values >= values.max() - within].max()) if values.max() > -9 else None


def why_drawn(measure: str, rank: int, stable: int | None) -> str:
    if stable is None:
        return " Without a consensus, nothing here says which k is stable."
    return (
        f" {'This' if rank == stable else f'k = {stable}'} is the highest k with nearly the best {measure}."
    )


def choose_rank(ranks: Sequence[int], default: int, page: Report) -> int:
    return int(page.choose("rank", list(map(str, ranks)), str(default)))


def groups_of(labels: NDArray[Any], groups: NDArray[Any]) -> dict[str, str]:
    pairs = zip(labels.tolist(), groups.tolist(), strict=True)
    return {label: str(group) for label, group in pairs if group is not None}


def shares(values: NDArray[Any], axis: int) -> NDArray[np.float64]:
    scaled = values / (np.abs(values).max(initial=0) or 1)
    totals = scaled.sum(axis=axis, keepdims=True, dtype=np.float64)
    return np.asarray(scaled / np.where(totals > 0, totals, 1))


def by_leader(usage: Grid, groups: Groups) -> Grid:
    """Columns go by their largest row, then by their known class, then by how far that row leads."""
    values = usage.values
    classes = [np.array([group.get(name, "") for name in usage.columns]) for group in groups.values()]
    order = np.lexsort((-values.max(axis=0), *classes, values.argmax(axis=0), ~values.any(axis=0)))
    return Grid(values[:, order], usage.rows, [usage.columns[at] for at in order], usage.corner)


def add_heat_map(
    page: Report, name: str, title: str, caption: str, grid: Grid, scale: str, columns: str, groups: Groups
) -> None:
    draw = partial(plots.heat_map, grids=grid, scale=scale, columns=columns, groups=groups)
    signed = bool((grid.values < 0).any())
    names = 0.06 * min(max(map(len, grid.columns)), 30) * (len(grid.columns) < 70)
    legend = sum(0.25 + 0.05 * min(len(set(group.values())), 13) for group in groups.values())
    height = 0.5 + names + legend + min(max(1.3, 0.16 * len(grid.rows)), 7)
    page.figure(name, title, caption, partial(draw, signed=signed), height=height)


def add_curves(page: Report, caption: str, survey: Table, titles: Mapping[str, str], drawn: int) -> None:
    """Draw a panel for each of the ``titles`` that the survey has, with its baseline if it has that too."""
    shown = {title: name for title, name in titles.items() if title in survey and np.ma.count(survey[title])}

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(-(-len(shown) // across), across, squeeze=False)
        for axes, (title, name) in zip(panels.flat, shown.items(), strict=False):
            axes.axvline(drawn, color=plots.MUTED, linestyle="--", linewidth=0.8)
            axes.plot(survey["k"], survey[title], "o-", color=plots.DOWN)
            for baseline, label in ((f"shuffled_{title}", "Shuffled"), (f"{title}_by_chance", "By chance")):
                if baseline in survey and np.ma.count(survey[baseline]):
                    axes.plot(
                        survey["k"], survey[baseline], "s:", color=plots.MUTED, markersize=3, label=label
                    )
                    axes.legend(loc="best")
            if title in _BEST_AT_1:  # else a fall to 0.9997 would fill the panel
                axes.update_datalim([(drawn, 0.9), (drawn, 1)])
            axes.set(xlabel="k", title=name)
            axes.locator_params("x", integer=True)
            axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 8))
        for axes in panels.flat[len(shown) :]:
            axes.set_axis_off()

    across = len(shown) if len(shown) < 4 else 2 if len(shown) == 4 else 3
    caption += (
        f" The dashed line is k = {drawn}, which is drawn below. For another, run: clnet report DIR --focus K"
    )
    page.figure("survey", "Choosing k", caption, draw, height=1.9 * -(-len(shown) // across) + 0.2)


def add_convergence(page: Report, result: Result, rank: int, runs: Table) -> None:
    traces = result.columns("figure_data/convergence")
    traces = {title: column[traces["k"] == rank] for title, column in traces.items()}
    best, options = int(runs["run"][runs["objective"].argmin()]), result.record["options"]
    numbers, cut = list(dict.fromkeys(traces["run"].tolist())), int((runs["stop"] == "limit").sum())
    if "gradient" in traces:
        measure, name = traces["gradient"], "Gradient, as a share of the first"
    else:
        frobenius = result.record["findings"]["method"] == "frobenius"
        measure, name = traces["objective"], "Half the squared error" if frobenius else "KL divergence"

    def draw(figure: "Figure") -> None:
        course, *ends = figure.subplots(1, 1 + (len(numbers) > 1), squeeze=False)[0]
        others = [traces["run"] == run for run in numbers if run != best]
        if others:
            x, y = (
                np.concatenate([[*each[own], np.nan] for own in others])
                for each in (traces["iteration"], measure)
            )
            course.plot(x, y, color=plots.MUTED, linewidth=0.6, label="Other runs")
        own = traces["run"] == best
        course.plot(
            traces["iteration"][own], measure[own], "o-", color=plots.UP, markersize=3, label="Best run"
        )
        course.set(xscale="log", xlabel="Iteration", ylabel=name)
        if "gradient" in traces and (measure > 0).any():
            course.set_yscale("log")
        for axes in ends:
            least = runs["objective"].min()
            excess = 100 * (runs["objective"] - least) / (least or 1)
            axes.plot(runs["iterations"], excess, "o", color=plots.DOWN, alpha=0.6, markeredgewidth=0)
            axes.set(xlabel="Iterations at the end", ylabel="Error above the best (%)")
            axes.locator_params("x", integer=True, nbins=6)
            course.legend(loc="upper right")

    limit = f" {cut:,} of {len(runs['run']):,} ended at the limit of {options['iterations']:,} iterations."
    page.figure(
        "convergence",
        "Convergence",
        f"At k = {rank}, {'each run' if len(numbers) > 1 else 'the run'} after 1, 2, 4 and so on iterations. "
        + (
            "A run ends when its gradient is small."
            if "gradient" in traces
            else "A curve that ends flat has settled."
        )
        + limit * bool(cut),
        draw,
        height=2.5,
        width=7 if len(numbers) > 1 else 4.5,
    )
