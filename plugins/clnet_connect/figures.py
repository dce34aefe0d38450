"""The figures of one query's connections."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Columns = Mapping[str, NDArray[Any]]
Ends = tuple[Columns, Columns]
"""The best mimics and the best reversers, each from the strongest."""

_NAMED, _VECTOR_POINTS = 5, 1500
_WAYS = ("Mimics", plots.UP), ("Reversers", plots.DOWN)


def draw_significance(sets: Columns, ends: Ends, threshold: float, figure: "Figure") -> None:
    axes, z, height = figure.subplots(), sets["z"], -sets["log10_pvalue"]
    passing = sets["significant"]
    kinds = (
        (~passing, "Not significant", plots.MUTED),
        *((passing & (sign * z > 0), *way) for sign, way in zip((1, -1), _WAYS, strict=True)),
    )
    for own, name, colour in kinds:
        _dots(axes, z[own], height[own], color=colour, label=f"{name} ({own.sum():,})")
    axes.axhline(
        -np.log10(threshold),
        color=plots.INK,
        linestyle="--",
        linewidth=0.8,
        label=f"p = 1/{1 / threshold:,.0f}",
    )
    reach = 1.08 * max(np.abs(z).max(), 3)
    axes.set(xlim=(-reach, reach), ylim=(0, 1.1 * max(height.max(), -2 * np.log10(threshold), 1)))
    axes.set(xlabel="z", ylabel="\N{MINUS SIGN}log₁₀ p")
    _name_ends(axes, sets["set"], z, height, ends, sides=(1, -1))
    figure.legend(loc="outside upper center", ncols=4)


def draw_scores(sets: Columns, ends: Ends, score: str, figure: "Figure") -> None:
    axes, scores, places = figure.subplots(), sets["score"], np.arange(1, len(sets["score"]) + 1)
    for own, colour in ((scores == 0, plots.MUTED), (scores > 0, plots.UP), (scores < 0, plots.DOWN)):
        _dots(axes, places[own], scores[own], color=colour)
    reach = 1.08 * np.abs(scores).max() or 1
    axes.set(xlabel="Sets, from the best mimic to the best reverser", ylabel=score, ylim=(-reach, reach))
    axes.locator_params("x", integer=True)
    _name_ends(axes, sets["set"], places, scores, ends, sides=(-1, 1), foot=True)


def draw_ends(ends: Ends, score: str, most: int, figure: "Figure") -> None:
    reach = 1.05 * max(np.abs(end["score"]).max(initial=0) for end in ends) or 1
    rows = min(most, max(len(end["score"]) for end in ends))
    for axes, end, (name, _), sign in zip(figure.subplots(1, 2), ends, _WAYS, (1, -1), strict=True):
        plots.bars(axes, end["name"][:most], end["score"][:most], signed=True)
        axes.set(title=name if len(end["score"]) else f"No {name.lower()}", xlabel=score)
        axes.set(xlim=(0, sign * reach), ylim=(rows - 0.4, -0.6))


def draw_walks(walks: Columns, ends: Ends, genes: int, figure: "Figure") -> None:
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


def _dots(axes: "Axes", x: NDArray[Any], y: NDArray[Any], **style: Any) -> None:
    axes.plot(x, y, "o", markersize=3.5, markeredgewidth=0, rasterized=len(x) > _VECTOR_POINTS, **style)


def _name_ends(
    axes: "Axes",
    sets: NDArray[Any],
    x: NDArray[Any],
    y: NDArray[Any],
    ends: Ends,
    sides: tuple[int, int],
    foot: bool = False,
) -> None:
    """The names stand in two lists in the empty middle, each with a line to its point."""
    for end, side, low in zip(ends, sides, (False, foot), strict=True):
        places = [int(np.argmax(sets == name)) for name in end["set"][:_NAMED]]
        named = sorted(zip(places, end["name"], strict=False), key=lambda each: -abs(y[each[0]]))
        for line, (at, name) in enumerate(named):
            height = 0.04 + 0.07 * line
            axes.annotate(
                plots.label(name, 26),
                (x[at], y[at]),
                (0.5 + side * (0.1 if foot else 0.02), height if low else 1 - height),
                textcoords="axes fraction",
                horizontalalignment="left" if side > 0 else "right",
                verticalalignment="center",
                fontsize=7,
                arrowprops={
                    "arrowstyle": "-",
                    "color": plots.MUTED,
                    "linewidth": 0.5,
                    "relpos": (side > 0, 0.5),
                },
            )
