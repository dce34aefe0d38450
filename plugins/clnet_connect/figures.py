"""The figures of one query's connections. ``sets`` are its rows of ``connections.tsv``."""

import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clnet import Table, plots
from clnet_connect.backend import Array
from clnet_connect.inputs.sets import LONGEST_LABEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NAMED, _VECTOR_POINTS = 5, 1500
_LINE = 0.055  # a name's share of the height
_ROLES = "Mimics", "Reversers"


class Ends(NamedTuple):
    """Some of a query's sets, each table from the strongest."""

    mimics: Table
    reversers: Table


def draw_z_by_score(sets: Table, hits: Ends, score: str, figure: "Figure") -> None:
    """Draw z against the score, whose label is ``score``, and name the best significant sets."""
    axes = figure.subplots()
    x, y = sets["score"], sets["z"]
    _dots_by_call(axes, sets, x, y, "Background")
    axes.axhline(0, color=plots.MUTED, linewidth=0.6, zorder=0)
    width, height = 1.9 * np.abs(x).max() or 1, 1.35 * max(np.abs(y).max(), 3)
    axes.set(xlim=(-width, width), ylim=(-height, height), xlabel=score, ylabel="z")
    _name_points(axes, sets, hits.mimics, x, y, side=1)
    _name_points(axes, sets, hits.reversers, x, y, side=-1, falling=True)
    figure.legend(loc="outside upper center", ncols=3)


def draw_volcano(sets: Table, hits: Ends, threshold: float, floor: float | None, figure: "Figure") -> None:
    """Draw p against z under sscMap's null, with its threshold and the least p that its draws can give."""
    axes = figure.subplots()
    x, y = sets["z"], -sets["log10_pvalue"]
    _dots_by_call(axes, sets, x, y, "Not significant")
    label = f"p = 1/{1 / threshold:,.0f}"
    axes.axhline(-np.log10(threshold), color=plots.INK, linestyle="--", linewidth=0.8, label=label)
    if floor:
        axes.axhline(-np.log10(floor), color=plots.MUTED, linestyle=":", label=f"p ≤ {floor:.2g} (the floor)")
    width = 1.9 * max(np.abs(x).max(), 3)  # the names stand outside the points
    axes.set(xlim=(-width, width), ylim=(0, 1.1 * max(y.max(), -2 * np.log10(threshold), 1)))
    axes.set(xlabel="z", ylabel="\N{MINUS SIGN}log₁₀ p")
    _name_points(axes, sets, hits.mimics, x, y, side=1)
    _name_points(axes, sets, hits.reversers, x, y, side=-1)
    figure.legend(loc="outside upper center", ncols=5)


def draw_scores(sets: Table, best: Ends, score: str, count: int, figure: "Figure") -> None:
    """Draw the scores in order. The ``sets`` may be only the two ends of all ``count``."""
    axes = figure.subplots()
    x, y = np.arange(1, len(sets["score"]) + 1), sets["score"]
    x[len(x) // 2 :] += count - len(x)
    for chosen, colour in ((y == 0, plots.MUTED), (y > 0, plots.UP), (y < 0, plots.DOWN)):
        _dots(axes, x[chosen], y[chosen], color=colour)
    height = 1.6 * np.abs(y).max() or 1
    axes.set(xlabel="Sets, from the best mimic to the best reverser", ylabel=score, ylim=(-height, height))
    axes.locator_params("x", integer=True)
    _name_points(axes, sets, best.mimics, x, y, side=1)
    _name_points(axes, sets, best.reversers, x, y, side=-1, falling=True)


def draw_bars(best: Ends, column: str, label: str, bars: int, tested: bool, figure: "Figure") -> None:
    """Draw a ``column`` of each end's first sets. If they are ``tested``, those that fail are grey."""
    width = 1.05 * max(np.abs(end[column]).max(initial=0) for end in best) or 1
    for axes, end, role, sign in zip(figure.subplots(1, 2), best, _ROLES, (1, -1), strict=True):
        labels = _labels(end, bars)
        plots.bars(axes, labels, end[column][:bars], signed=True)
        axes.set_yticks(range(len(labels)), labels)
        passing = end["significant"] if tested else np.ones(len(end[column]), bool)
        for bar, passes in zip(axes.patches, passing, strict=False):
            if not passes:
                bar.set(color=plots.MUTED, alpha=0.5, linewidth=0)
        none = f"No significant {role.lower()}" if tested else f"No {role.lower()}"
        axes.set(title=role if passing.any() else none, xlabel=label)
        axes.set(xlim=(0, sign * width), ylim=(bars - 0.4, -0.6))


def draw_curves(walks: Table, ends: Ends, genes: int, figure: "Figure") -> None:
    """Draw the enrichment curves of the sets that are in ``walks``, with a row of panels for each end."""
    walked = set(walks["set"].tolist())
    drawn = [[at for at, name in enumerate(end["set"]) if name in walked] for end in ends]
    rows = [(role, end, indices) for role, end, indices in zip(_ROLES, ends, drawn, strict=True) if indices]
    grid = figure.subplots(len(rows), max(map(len, drawn)), squeeze=False, sharex=True, sharey=True)
    legend = {}
    for panels, (role, end, indices) in zip(grid, rows, strict=True):
        for axes, at in zip(panels, indices, strict=False):
            for side, colour, rug in (("up", plots.UP, 1.08), ("down", plots.DOWN, -1.08)):
                if (listed := (walks["set"] == end["set"][at]) & (walks["list"] == side)).any():
                    x, after = walks["position"][listed], walks["height"][listed]
                    y = np.column_stack([after - walks["step"][listed], after]).ravel()
                    (line,) = axes.plot([0, *x.repeat(2), genes], [0, *y, 0], color=colour, linewidth=1)
                    axes.plot(x, np.full(len(x), rug), "|", color=colour, markersize=5, markeredgewidth=0.4)
                    legend[f"The signature's {side} genes"] = line
            axes.axhline(0, color=plots.MUTED, linewidth=0.6, zorder=0)
            axes.set(title=f"{_labels(end, at + 1)[at]}\n(score {end['score'][at]:.2g})", ylim=(-1.18, 1.18))
            axes.locator_params("x", nbins=4, integer=True)
        panels[0].set_ylabel(f"{role}: running sum")
        for axes in panels[len(indices) :]:
            axes.set_axis_off()
    figure.supxlabel("Genes, from the most raised to the most lowered by the treatment", fontsize="medium")
    figure.legend(list(legend.values()), list(legend), loc="outside upper center", ncols=2)


def _labels(sets: Table, count: int) -> list[str]:
    """Return short names for the first sets. A name that starts with its drug's loses its last words."""
    labels = []
    for key, name in zip(sets["set"][:count], sets["name"][:count], strict=True):
        words = (
            name
            if name == key
            else textwrap.wrap(name, LONGEST_LABEL, break_long_words=False, break_on_hyphens=False)[0]
        )
        labels.append(plots.label(words, LONGEST_LABEL + 8))
    return labels


def _dots_by_call(axes: "Axes", sets: Table, x: Array, y: Array, others: str) -> None:
    called, z = sets["significant"], sets["z"]
    kinds = ~called, called & (z > 0), called & (z < 0)
    colours = plots.MUTED, plots.UP, plots.DOWN
    for chosen, name, colour in zip(kinds, (others, *_ROLES), colours, strict=True):
        _dots(axes, x[chosen], y[chosen], color=colour, label=f"{name} ({chosen.sum():,})")


def _dots(axes: "Axes", x: Array, y: Array, **style: Any) -> None:
    axes.plot(x, y, "o", markersize=3.5, markeredgewidth=0, rasterized=len(x) > _VECTOR_POINTS, **style)


def _name_points(
    axes: "Axes", sets: Table, named: Table, x: Array, y: Array, side: int, falling: bool = False
) -> None:
    """Name the first sets of ``named``, to their right or (-1) left, moving up or down until none overlap."""
    (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
    start, end = (high, low) if falling else (low, high)
    rows = [int(np.argmax(sets["set"] == each)) for each in named["set"][:_NAMED]]
    points = sorted(
        zip(rows, _labels(named, _NAMED), strict=True), key=lambda point: abs(y[point[0]] - start)
    )
    edge = (max if side > 0 else min)(x[rows], default=0)
    arrow = {"arrowstyle": "-", "color": plots.MUTED, "linewidth": 0.5, "relpos": (0 if side > 0 else 1, 0.5)}
    level = 0.0
    for number, (row, name) in enumerate(points):
        level = max(level + _LINE, (y[row] - start) / (end - start) + _LINE / 2)
        level = min(level, 1 - _LINE * (len(points) - number - 0.5))  # leave room for the rest
        axes.annotate(
            name,
            (x[row], y[row]),
            (edge + side * 0.04 * (right - left), start + level * (end - start)),
            horizontalalignment="left" if side > 0 else "right",
            verticalalignment="center",
            fontsize=7,
            arrowprops=arrow,
        )
