"""The ranks on the pages of ``nmf`` and ``programs``: which is advised, and the switch between them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clnet import Report, Result, Table, ops

_MOST_VIEWS = 30


class Advice(NamedTuple):
    """The rank that a survey favours."""

    rank: int
    reason: str  # follows "k = 3 was"
    is_at_the_end: bool  # no higher rank was surveyed, so the survey cannot tell that this one is best


def folders_of(result: Result) -> dict[int, str]:
    """Return the ranks of a survey that have a result, each with the folder of its tables."""
    found = (re.fullmatch(r"(k(\d+)/)(H|usage)", name) for name in result)
    return {int(each[2]): each[1] for each in found if each}


def most_stable(survey: Table, measure: str, ranks: Sequence[int], within: float) -> int | None:
    """Return the highest of the ``ranks`` whose ``measure`` is ``within`` so much of the best, or None."""
    values = np.where(
        np.isin(survey["k"], ranks), np.ma.filled(survey[measure].astype(float), -np.inf), -np.inf
    )
    return int(survey["k"][values >= values.max() - within].max()) if values.max() > -np.inf else None


def advise(survey: Table | None, rank: int | None, reason: str) -> Advice | None:
    """Return the advice to take a ``rank``, if there is one and the survey had others to choose from."""
    if not survey or rank is None or len(survey["k"]) < 2:
        return None
    return Advice(rank, reason, rank == survey["k"].max())


def on_stability(measure: str, rank: int, advice: Advice | None) -> str:
    """Return, after a space, how the ``rank`` that is shown relates to the one advised by its stability."""
    if advice is None:
        return " Without a consensus, nothing here says which k is stable."
    if advice.is_at_the_end:
        return (
            f" The survey ended too soon to choose: its highest k, {advice.rank}, still has nearly the best "
            f"{measure}. Survey higher ranks too."
        )
    which = "This" if rank == advice.rank else f"k = {advice.rank}"
    return f" {which} is the highest k with nearly the best {measure}."


def choose_rank(ranks: Sequence[int], advice: Advice | None, page: Report) -> int:
    """Return the rank with which the page opens: that of ``--focus``, or the advised one, or the lowest."""
    return int(page.choose("rank", list(map(str, ranks)), str(advice.rank if advice else min(ranks))))


def add_ranks(
    ranks: Sequence[int], first: int, advice: Advice | None, fill: Callable[[int, Report], None], page: Report
) -> None:
    """Let ``fill`` add each rank's view, and say in the methods which rank that is and why."""
    by_name = {f"k = {rank}": rank for rank in sorted(ranks)}

    def view(name: str, page: Report) -> None:
        fill(by_name[name], page)
        if len(ranks) > 1:
            page.methods(_on_the_choice(by_name[name], advice))

    page.switch("Rank", list(by_name), f"k = {first}", view, most=_MOST_VIEWS)


def in_words(ranks: Sequence[int]) -> str:
    """Return ranks for the methods, such as "k = 2 to 10"."""
    rising = sorted(ranks)
    if len(rising) > 2 and rising[-1] - rising[0] == len(rising) - 1:
        return f"k = {rising[0]} to {rising[-1]}"
    return f"k = {ops.joined(map(str, rising))}"


def _on_the_choice(rank: int, advice: Advice | None) -> str:
    text = f"Results are reported for k = {rank}"
    if advice is None:
        return f"{text}; the survey favoured no rank."
    text += (
        f", {advice.reason}." if rank == advice.rank else f", although k = {advice.rank} was {advice.reason}."
    )
    if advice.is_at_the_end:
        text += f" No rank above {advice.rank} was surveyed, so a higher one may be better."
    return text
