"""Cross-validation on the pages of ``nmf`` and ``programs``. A result without it gets nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clnet import Report, Result, Table, plots
from clnet_nmf.ranks import Advice, advise
from clnet_nmf.validation.verdict import STANDARD_ERRORS, in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HELDOUT_MEANINGS = {
    "heldout_error": "The squared error in predicting held-out values, as a share of one factor's.",
    "heldout_se": "The standard error of its excess over the lowest.",
}


def recommendation(result: Result, survey: Table | None, ranks: Sequence[int]) -> Advice | None:
    """Return the rank that cross-validation recommends, if it is among the ``ranks`` that can be drawn."""
    rank = result.record["findings"].get("recommended_k")
    reason = f"the lowest rank whose held-out error was within {STANDARD_ERRORS} standard errors of the least"
    return advise(survey, int(rank) if rank in ranks else None, reason)


def on_validation(result: Result, survey: Table | None, drawn: int) -> str:
    """Return the verdict for the page's lead, after a space."""
    findings = result.record["findings"]
    if "folds" not in findings:
        return ""
    ranks = survey["k"].tolist() if survey else [drawn]
    recommended = findings.get("recommended_k", drawn)
    too_soon = " The survey ended too soon to choose." if len(ranks) > 1 and recommended == max(ranks) else ""
    return f"{too_soon} {in_words(ranks, recommended, findings.get('depth_share'))}"


def add_validation(result: Result, survey: Table | None, page: Report) -> None:
    """Add the method, and for a ``survey`` of several ranks the curve of their held-out errors."""
    findings = result.record["findings"]
    if "folds" not in findings:
        return
    page.methods(
        "For cross-validation, genes and samples were scaled to a like variance, and the samples were split "
        f"into {findings['folds']} folds. Factors were fitted by least squares without each fold, and each "
        "of its values was predicted from the sample's other genes."
    )
    if not survey or len(survey["k"]) < 2:
        return
    ranks, errors, recommended = survey["k"], survey["heldout_error"], findings["recommended_k"]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        margins = STANDARD_ERRORS * survey["heldout_se"]
        axes.errorbar(ranks, errors, margins, fmt="o-", color=plots.DOWN, markersize=4, linewidth=1)
        axes.axhline(min(errors.min(), 1), color=plots.MUTED, linestyle=":", linewidth=0.8)
        if recommended > 1:
            axes.plot(recommended, errors[ranks == recommended], "o", color=plots.UP, zorder=3)
        axes.set(xlabel="k", ylabel="Held-out error (one factor: 1)")
        axes.locator_params("x", integer=True)
        axes.ticklabel_format(axis="y", useOffset=False)

    caption = (
        "Lower is better, and 1 is the error of one factor. The dotted line is the least of all. A bar is "
        f"{STANDARD_ERRORS} standard errors of the excess over it, and the lowest k that reaches the line is "
        "recommended, unless one factor does too."
    )
    page.figure("heldout_error", "Cross-validation", caption, draw, height=2.6, width=4.5)
