"""What the page of ``nmf`` says first: the clusters, how they compare with chance, and which rank to take.

A result of clnet 0.1.0 has no baselines, so each is told only where it is present.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clnet import Table
from clnet_nmf import figures

_AS_STABLE, _FIRM = 0.01, 0.8
Row = Mapping[str, Any]


def row_of(survey: Table, rank: int) -> Row:
    return {title: column[survey["k"] == rank].tolist()[0] for title, column in survey.items()}


def beating(survey: Table | None) -> list[int] | None:
    """Return the ranks that beat shuffled data, or None if no data was shuffled."""
    if not survey or "beats_shuffled" not in survey:
        return None
    return [int(rank) for rank in survey["k"][survey["beats_shuffled"].astype(bool)]]


def advised_rank(survey: Table | None, ranks: Sequence[int]) -> int | None:
    """Return the highest of the most stable ranks, among those that beat any shuffled data."""
    better = beating(survey)
    candidates = ranks if better is None else better
    return figures.most_stable(survey, "cophenetic", candidates, _AS_STABLE) if survey else None


def lead(rank: int, clusters: Table, survey: Table | None, row: Row, advised: int | None) -> str:
    """``row`` has the measures of the ``rank`` that is drawn."""
    better, several = beating(survey), survey is not None and len(survey["k"]) > 1
    told = _clusters(rank, clusters, row, "best run" if survey else "run") + _fit(row)
    if better == []:
        which = "No rank beats" if several else f"k = {rank} does not beat"
        return f"{which} shuffled data, so these clusters may be noise. {told}"
    if several and (better is None or advised):
        among = " among those that beat shuffled data" * bool(better)
        told += figures.why_drawn(f"cophenetic correlation{among}", rank, advised)
    if better and rank not in better:
        return f"{told} k = {rank} does not beat shuffled data, so these clusters may be noise."
    return told + " It beats shuffled data." * (bool(better) and not several) + _doubt(row)


def advice(survey: Table, advised: int | None) -> str:
    """The caption of the survey's curves."""
    better, fit = beating(survey), "The fit always gains with k, so it cannot choose."
    if better is None:
        return "Choose a k after which the restarts' agreement falls. " * bool(advised) + fit
    grey = "Grey is the same data with each gene shuffled among the samples."
    if not better:
        return f"{grey} No rank beats it, so the survey supports no choice of k."
    ranks = ", ".join(map(str, better))
    return f"{grey} Of the ranks that beat it ({ranks}), choose one after which the agreement falls. {fit}"


def _clusters(rank: int, clusters: Table, row: Row, run: str) -> str:
    """Of the best run, whose H is drawn."""
    sizes = np.unique(np.ma.compressed(clusters["cluster"]), return_counts=True)[1]
    *first, last = [f"{size:,}" for size in sorted(sizes.tolist(), reverse=True)]
    groups = f"{len(sizes)} clusters" + (f" (of {', '.join(first)} and {last})" if len(sizes) <= 8 else "")
    told = f"At k = {rank} the {run} puts the {sizes.sum():,} samples in {groups if first else 'one cluster'}"
    if known := row.get("classified"):
        right = known - row["misclassified_best_run"]
        told += f", where {right:,} of {known:,} have their cluster's commonest known class"
        if (chance := row.get("misclassified_best_run_by_chance")) is not None:
            told += f" ({known - chance:,.1f} would by chance)"
    return f"{told}."


def _fit(row: Row) -> str:
    if (beyond := row.get("explained_beyond_means")) is None:
        return ""
    if beyond <= 0:
        return " Its squared error is no less than that of the genes' means alone."
    return f" It explains {beyond:.0%} of the variance beyond the genes' means."


def _doubt(row: Row) -> str:
    """Restarts can disagree even at a high cophenetic correlation."""
    if (dispersion := row.get("dispersion")) is None or dispersion >= _FIRM:
        return ""
    outcome = (
        "some samples' clusters are uncertain" if row.get("beats_shuffled") else "these clusters may be noise"
    )
    return f" The restarts often disagree (dispersion {dispersion:.2f}), so {outcome}."
