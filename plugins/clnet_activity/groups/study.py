"""From the samples' annotations to the contrasts that can be tested, and the replicates that they rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, ops
from clnet_activity.groups.linear_model import Design

LEAST_REPLICATES = 3
REST = "the rest"
_MOST_GROUPS = 1000
_FEW_CELLS, _MANY_CELLS = 10, 50  # in a pool; and in the median one


@dataclass(frozen=True)
class Grouping:
    """The options that name the groups, the control, the batches and the donors."""

    group_by: str
    control: str | None
    batch: str | None
    pool_by: str | None


class Contrast(NamedTuple):
    """A ``group`` against the ``others``, by their numbers. With too few replicates it is not ``tested``."""

    name: str
    versus: str
    group: int
    others: NDArray[np.intp]
    tested: bool

    @property
    def title(self) -> str:
        return f"{self.name} vs {self.versus}"


@dataclass(frozen=True)
class Study:
    """The units of the tests, which are samples or pools of them, and the contrasts between their groups.

    ``unit_of`` has each sample's unit, or -1 if it is in no group. ``blocks`` says what the design's blocks
    are, and is empty if there is only one.
    """

    grouping: Grouping
    group_names: list[str]
    unit_of: NDArray[np.intp]
    unit_names: list[str]
    design: Design
    blocks: str
    contrasts: list[Contrast]

    @property
    def sample_groups(self) -> list[str]:
        """Each sample's group, or "" if it has none."""
        return [
            self.group_names[self.design.groups[unit]] if unit >= 0 else "" for unit in self.unit_of.tolist()
        ]

    @property
    def noun(self) -> str:
        """What a unit is called."""
        return "pool" if self.grouping.pool_by else "sample"


def study_of(data: Matrix, grouping: Grouping, context: Context) -> Study:
    """Read the design. Contrasts that cannot be tested get a warning, and a design without any an error."""
    group_names, group_of = _groups(data, grouping, context)
    kept = np.flatnonzero(group_of >= 0)
    batch_of = _required_column(data, grouping.batch, "--batch", kept)[1]
    blocks = grouping.batch or ""
    if grouping.pool_by is None:
        units, groups, block_of = np.arange(len(kept)), group_of[kept], batch_of
        unit_names = [data.samples[sample] for sample in kept.tolist()]
    else:
        donor_names, donor_of = _required_column(data, grouping.pool_by, "--pool-by", kept)
        pools, units = np.unique(donor_of * len(group_names) + group_of[kept], return_inverse=True)
        donors, groups = np.divmod(pools, len(group_names))
        unit_names = [f"{donor_names[d]} in {group_names[g]}" for d, g in zip(donors, groups, strict=True)]
        block_of = _batches_of_pools(units, batch_of)
        if 2 * np.count_nonzero(np.bincount(donors) > 1) > len(donor_names):  # most donors are paired
            block_of = block_of * len(donor_names) + donors
            blocks = " and ".join(filter(None, [grouping.pool_by, blocks]))
        _check_pools(data, np.bincount(units), unit_names, context)
    unit_of = np.full(len(data.samples), -1)
    unit_of[kept] = units
    design = Design(groups, block_of, len(group_names))
    study = Study(
        grouping, group_names, unit_of, unit_names, design, blocks if design.blocks.any() else "", []
    )
    study.contrasts.extend(_contrasts(study, data, context))
    return study


def _coded(texts: Sequence[str]) -> tuple[list[str], NDArray[np.intp]]:
    """Return the distinct texts in order, with 2 before 10, and each text's number. An empty one has -1."""
    names = sorted(set(texts) - {""}, key=lambda name: (len(name) if name.isdigit() else np.inf, name))
    numbers = {name: number for number, name in enumerate(names)} | {"": -1}
    return names, np.array([numbers[text] for text in texts], np.intp)


def _groups(data: Matrix, grouping: Grouping, context: Context) -> tuple[list[str], NDArray[np.intp]]:
    names, group_of = _coded(ops.annotation_of(data, grouping.group_by, "--group-by"))
    option = f"{data.source}: --group-by {grouping.group_by}"
    if len(names) < 2:
        found = f"only the value {names[0]!r}" if names else "no values"
        raise InputError(f"{option} has {found}, so there is nothing to compare. Name another column.")
    is_mostly_single = len(names) > 4 and np.median(np.bincount(group_of[group_of >= 0])) < 2
    if is_mostly_single or len(names) > _MOST_GROUPS:
        raise InputError(
            f"{option} has {len(names):,} values for {len(group_of):,} samples ({ops.examples(names, 3)}). "
            "Name a column in which many samples share each value, or keep some groups with --where."
        )
    if grouping.control is not None and grouping.control not in names:
        raise InputError(
            f"{option} has no value {grouping.control!r}, which --control names. Choose among: "
            f"{ops.nearest_first(grouping.control, names)}."
        )
    if unknown := [data.samples[sample] for sample in np.flatnonzero(group_of < 0)]:
        context.warn(
            f"{option} has no value for some samples ({len(unknown):,}): {ops.examples(unknown)}. They are "
            "scored, and left out of the tests."
        )
    return names, group_of


def _required_column(
    data: Matrix, name: str | None, flag: str, kept: NDArray[np.intp]
) -> tuple[list[str], NDArray[np.intp]]:
    """Return an annotation that each of the ``kept`` samples must have. Without a name, all are alike."""
    if name is None:
        return [""], np.zeros(len(kept), np.intp)
    column = ops.annotation_of(data, name, flag)
    names, codes = _coded([column[sample] for sample in kept.tolist()])
    if unknown := [data.samples[sample] for sample in kept[codes < 0]]:
        raise InputError(
            f"{data.source}: {flag} {name} has no value for some samples ({len(unknown):,}): "
            f"{ops.examples(unknown)}. Give each one, or leave them out with --where '{name}!='."
        )
    return names, codes


def _batches_of_pools(pool_of: NDArray[np.intp], batch_of: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the pools' batches. Pools that are spread over several share one if those are the same."""
    is_in = np.zeros((pool_of.max() + 1, batch_of.max() + 1), bool)
    is_in[pool_of, batch_of] = True
    return np.unique(is_in, axis=0, return_inverse=True)[1].ravel()


def _check_pools(data: Matrix, sizes: NDArray[np.intp], names: list[str], context: Context) -> None:
    small = [f"{names[pool]} ({sizes[pool]})" for pool in np.flatnonzero(sizes < _FEW_CELLS)]
    if small and np.median(sizes) >= _MANY_CELLS:
        context.warn(
            f"{data.source}: some pools have fewer than {_FEW_CELLS} cells, and weigh as much as the "
            f"others: {ops.examples(small)}. Consider leaving them out with --where."
        )


def _contrasts(study: Study, data: Matrix, context: Context) -> list[Contrast]:
    grouping, names, design = study.grouping, study.group_names, study.design
    numbers = np.arange(len(names))
    contrasts, apart = [], []
    for group, name in enumerate(names):
        if name == grouping.control:
            continue
        wanted = numbers != group if grouping.control is None else numbers == names.index(grouping.control)
        others = np.flatnonzero(wanted & (design.component == design.component[group]))
        if not len(others):
            apart.append(name)
            continue
        is_partial = len(others) < wanted.sum()
        versus = ops.examples(names[other] for other in others) if is_partial else grouping.control or REST
        replicates = min(design.sizes[group], design.sizes[others].sum())
        contrasts.append(
            Contrast(name, versus, group, others, replicates >= LEAST_REPLICATES and design.df > 0)
        )
    if apart:
        cause = (
            f"{data.source}: no value of {study.blocks} has both {ops.examples(apart)} and "
            f"{grouping.control or 'another group'}, so a difference in {grouping.group_by} cannot be told "
            f"from one in {study.blocks}."
        )
        if not contrasts:
            raise InputError(f"{cause} {_remedy_for_confounding(study)}")
        context.warn(f"{cause} The tables leave out {ops.examples(apart)}.")
    _warn_of_untested(study, [each for each in contrasts if not each.tested], data, context)
    return contrasts


def _remedy_for_confounding(study: Study) -> str:
    if study.grouping.batch is None:
        return "Keep only the groups to compare, with --where."
    return (
        "The batch is the same as the group. Name another column, or leave out --batch if you accept that "
        "any difference may be the batch's."
    )


def _warn_of_untested(study: Study, untested: list[Contrast], data: Matrix, context: Context) -> None:
    if not untested:
        return
    sizes = study.design.sizes
    listed = (f"{each.title} ({sizes[each.group]} and {sizes[each.others].sum()})" for each in untested)
    need = f"{LEAST_REPLICATES} {study.noun}s on each side"
    if study.design.df < 1 and study.blocks:
        need += f", and more that share a value of {study.blocks}"
    context.warn(
        f"{data.source}: a test takes at least {need}. These contrasts have only their differences, and no "
        f"z, p-values, enrichment or leading edges: {ops.examples(listed)}."
    )
