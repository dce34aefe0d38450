"""The numbers behind the figures of the contrasts.

``contrasts.tsv``
    Each ``group``, what it is ``versus``, the ``replicates`` and ``versus_replicates``, whether it is
    ``tested``, its significant ``regulators`` and its ``tested_genes``.
``targets.tsv``
    For the drawn regulators: ``group``, ``regulator``, and each target's ``mode`` and ``position`` from 0 to
    1.
``activity_by_group.tsv``
    ``regulator``, ``group`` and ``activity``, for up to 150 replicates of each group.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Table
from clnet_activity.groups.comparing import Comparison, Outcome

LISTED_REGULATORS, PLOTTED_REGULATORS = 20, 8
_DRAWABLE_CONTRASTS, _UNITS_OF_A_GROUP, _MOST_UNITS = 50, 150, 3000


def keep_figure_data(comparison: Comparison, context: Context) -> None:
    """Keep the contrasts, and for those with the most findings their leaders' targets and scores."""
    outcomes = comparison.by_findings()
    drawable = outcomes[:_DRAWABLE_CONTRASTS]
    context.add_figure_data("contrasts", lambda: _contrasts(outcomes))
    context.add_figure_data("targets", lambda: _targets(drawable, comparison.regulators))

    study, design = comparison.study, comparison.study.design
    most = max(min(_UNITS_OF_A_GROUP, _MOST_UNITS // len(design.sizes)), 1)
    members = (np.flatnonzero(design.groups == group) for group in range(len(design.sizes)))
    units = np.concatenate([own[:: -(-len(own) // most)] for own in members])
    leaders = np.unique(np.concatenate([_leaders(each, PLOTTED_REGULATORS) for each in drawable]))

    def scores() -> Table:
        given = comparison.scores[:, leaders]
        effects, values = design.split(given)
        values += effects[design.groups]
        for component in np.unique(design.component):  # each keeps its own mean
            own = design.component[design.groups] == component
            values[own] += (given[own] - values[own]).mean(axis=0)
        return {
            "regulator": np.array(comparison.regulators, object)[leaders].repeat(len(units)),
            "group": np.tile(np.array(study.group_names, object)[design.groups[units]], len(leaders)),
            "activity": values[units].T.ravel(),
        }

    context.add_figure_data("activity_by_group", scores)


def from_both_ends(changes: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Choose so many of some ordered changes: the first that go up, and as many that go down if there are."""
    is_up = changes > 0
    places = np.where(is_up, is_up.cumsum(), (~is_up).cumsum())
    chosen = np.argsort(places, kind="stable")[:count]
    return chosen[np.lexsort((np.where(is_up, places, -places)[chosen], ~is_up[chosen]))]


def _leaders(outcome: Outcome, count: int) -> NDArray[np.intp]:
    return outcome.order[from_both_ends(outcome.regulators.difference[outcome.order], count)]


def _contrasts(outcomes: list[Outcome]) -> Table:
    contrasts = [each.contrast for each in outcomes]
    return {
        "group": np.array([each.name for each in contrasts], object),
        "versus": np.array([each.versus for each in contrasts], object),
        "replicates": np.array([each.replicates[0] for each in contrasts]),
        "versus_replicates": np.array([each.replicates[1] for each in contrasts]),
        "tested": np.array([each.tested for each in contrasts]),
        "regulators": np.array([each.hits for each in outcomes]),
        "tested_genes": np.array([len(each.rows) for each in outcomes]),
    }


def _targets(outcomes: list[Outcome], names: list[str]) -> Table:
    groups: list[str] = []
    regulator, position, mode = [np.empty(0, np.intp)], [np.empty(0)], [np.empty(0)]
    for outcome in outcomes:
        if (targets := outcome.targets) is not None:
            own = np.flatnonzero(np.isin(targets.regulator, _leaders(outcome, LISTED_REGULATORS)))
            groups += [outcome.contrast.name] * len(own)
            regulator.append(targets.regulator[own])
            position.append(targets.position[own])
            mode.append(targets.mode[own])
    return {
        "group": np.array(groups, object),
        "regulator": np.array(names, object)[np.concatenate(regulator)],
        "position": np.concatenate(position),
        "mode": np.concatenate(mode),
    }
