"""The figures of one query's connections."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import Table, plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Ends = tuple[Table, Table]
"""The best mimics and the best reversers, each from the strongest."""

_NAMED, _VECTOR_POINTS = 5, 1500
_LINE = 0.055  # of the height
_WAYS = ("Mimics", plots.UP), ("Reversers", plots.DOWN)


def draw_calls(sets: Table, hits: Ends, score: str, figure: "Figure") -> None:
    """Draw z against the score, under the reference null, and name the best significant sets."""
    axes, scores, z = figure.subplots(), sets["score"], sets["z"]
    _dots_by_call(axes, sets, scores, z, "Background")
    axes.axhline(0, color=plots.MUTED, linewidth=0.6, zorder=0)
    width, height = 1.9 * np.abs(scores).max() or 1, 1.35 * max(np.abs(z).max(), 3)
    axes.set(xlim=(-width, width), ylim=(-height, height), xlabel=score, ylabel="z")
    for end, outwards in zip(hits, (1, -1), strict=True):
        _name_points(axes, _points(sets, end, scores, z), outwards, falling=outwards < 0)
    figure.legend(loc="outside upper center", ncols=3)


def draw_significance(sets: Table, ends: Ends, threshold: float, figure: "Figure") -> None:
    """Draw p against z under sscMap's null, with its threshold."""
    axes, z, height = figure.subplots(), sets["z"], -sets["log10_pvalue"]
    _dots_by_call(axes, sets, z, height, "Not significant")
    axes.axhline(
        -np.log10(threshold),
        color=plots.INK,
        linestyle="--",
        linewidth=0.8,
        label=f"p = 1/{1 / threshold:,.0f}",
    )
    reach = 1.9 * max(np.abs(z).max(), 3)  # the names stand outside the points
    axes.set(xlim=(-reach, reach), ylim=(0, 1.1 * max(height.max(), -2 * np.log10(threshold), 1)))
    axes.set(xlabel="z", ylabel="\N{MINUS SIGN}log₁₀ p")
    for end, outwards in zip(ends, (1, -1), strict=True):
        _name_points(axes, _points(sets, end, z, height), outwards)
    figure.legend(loc="outside upper center", ncols=4)


def draw_scores(sets: Table, ends: Ends, score: str, count: int, figure: "Figure") -> None:
    """The ``sets`` may be only the two ends of all ``count``."""
    axes, scores, places = figure.subplots(), sets["score"], np.arange(1, len(sets["score"]) + 1)
    places[len(places) // 2 :] += count - len(places)
    for own, colour in ((scores == 0, plots.MUTED), (scores > 0, plots.UP), (scores < 0, plots.DOWN)):
        _dots(axes, places[own], scores[own], color=colour)
    reach = 1.6 * np.abs(scores).max() or 1
    axes.set(xlabel="Sets, from the best mimic to the best reverser", ylabel=score, ylim=(-reach, reach))
    axes.locator_params("x", integer=True)
    for end, inwards in zip(ends, (1, -1), strict=True):
        _name_points(axes, _points(sets, end, places, scores), inwards, falling=inwards < 0)


def draw_ends(ends: Ends, column: str, measure: str, most: int, tested: bool, figure: "Figure") -> None:
    """Draw a ``column`` of each end as bars. If the sets are ``tested``, those that fail are grey."""
    reach = 1.05 * max(np.abs(end[column]).max(initial=0) for end in ends) or 1
    rows = min(most, max(len(end[column]) for end in ends))
    for axes, end, (name, _), sign in zip(figure.subplots(1, 2), ends, _WAYS, (1, -1), strict=True):
        plots.bars(axes, end["name"][:most], end[column][:most], signed=True)
        passing = end["significant"] if tested else np.ones(len(end[column]), bool)
        for bar, passes in zip(axes.patches, passing, strict=False):
            if not passes:
                bar.set(color=plots.MUTED, alpha=0.5, linewidth=0)
        title = name if passing.any() else f"No {'significant ' * tested}{name.lower()}"
        axes.set(title=title, xlabel=measure, xlim=(0, sign * reach), ylim=(rows - 0.4, -0.6))


def draw_walks(walks: Table, ends: Ends, genes: int, figure: "Figure") -> None:
    walked = set(walks["set"].tolist())
    lines = [[at for at, name in enumerate(end["set"]) if name in walked] for end in ends]
    rows = [(end, own, way) for end, own, (way, _) in zip(ends, lines, _WAYS, strict=True) if own]
    panels = figure.subplots(len(rows), max(map(len, lines)), squeeze=False, sharex=True, sharey=True)
    keys = {}
    for row, (end, own, way) in zip(panels, rows, strict=True):
        for axes, at in zip(row, own, strict=False):
            for side, colour, rug in (("up", plots.UP, 1.08), ("down", plots.DOWN, -1.08)):
                if (hits := (walks["set"] == end["set"][at]) & (walks["list"] == side)).any():
                    x, after = walks["position"][hits], walks["height"][hits]
                    y = np.column_stack([after - walks["step"][hits], after]).ravel()
                    (line,) = axes.plot([0, *x.repeat(2), genes], [0, *y, 0], color=colour, linewidth=1)
                    axes.plot(x, np.full(len(x), rug), "|", color=colour, markersize=5, markeredgewidth=0.4)
                    keys[f"The signature's {side} genes"] = line
            axes.axhline(0, color=plots.MUTED, linewidth=0.6, zorder=0)
            axes.set(title=f"{plots.label(end['name'][at], 24)} ({end['score'][at]:.2g})", ylim=(-1.18, 1.18))
            axes.locator_params("x", nbins=4, integer=True)
        row[0].set_ylabel(f"{way}: running sum")
        for axes in row[len(own) :]:
            axes.set_axis_off()
    figure.supxlabel("Genes, from the most raised to the most lowered by the treatment", fontsize="medium")
    figure.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=2)


def _dots_by_call(axes: "Axes", sets: Table, x: NDArray[Any], y: NDArray[Any], others: str) -> None:
    passing = sets["significant"]
    kinds = (
        (~passing, others, plots.MUTED),
        *((passing & (sign * sets["z"] > 0), *way) for sign, way in zip((1, -1), _WAYS, strict=True)),
    )
    for own, name, colour in kinds:
        _dots(axes, x[own], y[own], color=colour, label=f"{name} ({own.sum():,})")


def _dots(axes: "Axes", x: NDArray[Any], y: NDArray[Any], **style: Any) -> None:
    axes.plot(x, y, "o", markersize=3.5, markeredgewidth=0, rasterized=len(x) > _VECTOR_POINTS, **style)


def _name_points(
    axes: "Axes", points: list[tuple[float, float, str]], towards: int, falling: bool = False
) -> None:
    """Names stand to one side of their points, and move up (or down) until none covers another."""
    (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
    start, end = (high, low) if falling else (low, high)
    points = sorted(points, key=lambda point: abs(point[1] - start))
    level, edge = 0.0, (max if towards > 0 else min)((x for x, _, _ in points), default=0)
    for number, (x, y, name) in enumerate(points):
        level = min(
            max(level + _LINE, (y - start) / (end - start) + _LINE / 2),
            1 - _LINE * (len(points) - number - 0.5),
        )
        axes.annotate(
            plots.label(name, 24),
            (x, y),
            (edge + towards * 0.04 * (right - left), start + level * (end - start)),
            horizontalalignment="left" if towards > 0 else "right",
            verticalalignment="center",
            fontsize=7,
            arrowprops={
                "arrowstyle": "-",
                "color": plots.MUTED,
                "linewidth": 0.5,
                "relpos": (towards < 0, 0.5),
            },
        )


def _points(sets: Table, end: Table, x: NDArray[Any], y: NDArray[Any]) -> list[tuple[float, float, str]]:
    places = [int(np.argmax(sets["set"] == name)) for name in end["set"][:_NAMED]]
    return [(x[at], y[at], name) for at, name in zip(places, end["name"], strict=False)]
