"""From the samples' annotations to the contrasts that can be tested, and the replicates that they rest on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, ops
from clnet_activity.groups.linear_model import Design, membership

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
    replicates: tuple[int, int]  # on each side
    tested: bool

    @property
    def title(self) -> str:
        return f"{self.name} vs {self.versus}"

    @property
    def with_sizes(self) -> str:
        return f"{self.title} ({self.replicates[0]:,} and {self.replicates[1]:,})"


@dataclass(frozen=True)
class Study:
    """The units of the tests, which are samples or pools of them, and the contrasts between their groups.

    ``unit_of`` has each sample's unit, or -1 if it is in no group. ``blocks`` names the annotations
    that the design allows for, if any.
    """

    grouping: Grouping
    group_names: list[str]
    unit_of: NDArray[np.intp]
    design: Design
    blocks: str
    contrasts: list[Contrast]

    @property
    def units(self) -> int:
        """The number of samples or pools in the tests."""
        return len(self.design.groups)

    @cached_property
    def members(self) -> Any:
        """A sparse matrix of units by samples, with a 1 for each unit's own."""
        return membership(self.unit_of, self.units)

    @property
    def noun(self) -> str:
        """What a unit is called."""
        return "pool" if self.grouping.pool_by else "sample"


def study_of(data: Matrix, grouping: Grouping, context: Context) -> Study:
    """Read the design. Contrasts that cannot be tested get a warning, and a design without any an error."""
    group_names, group_of = _groups(data, grouping, context)
    grouping = replace(grouping, control=_control(data, grouping, group_names))
    kept = np.flatnonzero(group_of >= 0)
    batch_names, batch_of = _required_column(data, grouping.batch, "--batch", kept)
    terms = [grouping.batch] if grouping.batch and len(batch_names) > 1 else []
    if grouping.pool_by is None:
        units = np.arange(len(kept))
        design = Design(group_of[kept], batch_of, len(group_names))
    else:
        donor_names, donor_of = _required_column(data, grouping.pool_by, "--pool-by", kept)
        pools, units = np.unique(donor_of * len(group_names) + group_of[kept], return_inverse=True)
        donors, groups = np.divmod(pools, len(group_names))
        pool_names = [f"{donor_names[d]} in {group_names[g]}" for d, g in zip(donors, groups, strict=True)]
        _check_pools(data, np.bincount(units), pool_names, context)
        is_paired = 2 * np.count_nonzero(np.bincount(donors) > 1) > len(donor_names)
        terms = [grouping.pool_by, *terms] if is_paired else terms
        blocks, covariates = _terms_of_pools(units, batch_of, donors if is_paired else None)
        design = Design(groups, blocks, len(group_names), covariates)
    unit_of = np.full(len(data.samples), -1)
    unit_of[kept] = units
    study = Study(grouping, group_names, unit_of, design, " and ".join(terms), [])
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
    if unknown := [data.samples[sample] for sample in np.flatnonzero(group_of < 0)]:
        context.warn(
            f"{option} has no value for some samples ({len(unknown):,}): {ops.examples(unknown)}. They are "
            "scored, and left out of the tests."
        )
    return names, group_of


def _control(data: Matrix, grouping: Grouping, names: list[str]) -> str | None:
    """Return the control as the groups spell it. A sheet with a gap often has 0.0 for 0."""
    if grouping.control is None or grouping.control in names:
        return grouping.control
    if f"{grouping.control}.0" in names:
        return f"{grouping.control}.0"
    raise InputError(
        f"{data.source}: --group-by {grouping.group_by} has no value {grouping.control!r}, which --control "
        f"names. Choose among: {ops.nearest_first(grouping.control, names)}."
    )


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


def _terms_of_pools(
    pool_of: NDArray[np.intp], batch_of: NDArray[np.intp], donors: NDArray[np.intp] | None
) -> tuple[NDArray[np.intp], Any]:
    """Return the pools' blocks, which are their ``donors`` if those are paired, and any covariates.

    Batches are the blocks if they can be. Otherwise the covariates are each pool's shares in them.
    """
    counts = membership(pool_of, pool_of.max() + 1) @ membership(batch_of, batch_of.max() + 1).T
    if donors is None and counts.nnz == counts.shape[0]:
        return counts.indices, None
    shares = counts.multiply(1 / counts.sum(axis=1)[:, None]).tocsr()
    blocks = np.zeros(counts.shape[0], np.intp) if donors is None else donors
    return blocks, shares if batch_of.any() else None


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
        versus = REST if len(others) == wanted.sum() > 1 else ", ".join(names[other] for other in others)
        replicates = int(design.replicates[group]), int(design.replicates[others].sum())
        is_tested = min(replicates) >= LEAST_REPLICATES and design.df > 0
        contrasts.append(Contrast(name, versus, group, others, replicates, is_tested))
    if apart:
        cause = (
            f"{data.source}: the difference between {ops.examples(apart)} and "
            f"{grouping.control or 'the other groups'} cannot be told from that in {study.blocks}."
        )
        if not contrasts:
            raise InputError(f"{cause} {_remedy_for_confounding(study)}")
        context.warn(f"{cause} The tables leave out {ops.examples(apart)}.")
    if (idle := study.units - design.replicates.sum()) and not apart:
        context.warn(
            f"{data.source}: {idle:,} of the {study.units:,} {study.noun}s share their {study.blocks} "
            "with no other group, and so say nothing of a difference. The sizes of the groups leave them out."
        )
    _warn_of_untested(study, [each for each in contrasts if not each.tested], data, context)
    return contrasts


def _remedy_for_confounding(study: Study) -> str:
    if study.grouping.batch is None:
        return "Keep only the groups to compare, with --where."
    if study.design.covariates is not None:
        return (
            "The pools' batches follow their groups, or are too many for so few pools. Leave out --batch if "
            "every pool has about the same mixture of them."
        )
    return (
        "The batch is the same as the group. Name another column, or leave out --batch if you accept that "
        "any difference may be the batch's."
    )


def _warn_of_untested(study: Study, untested: list[Contrast], data: Matrix, context: Context) -> None:
    if not untested:
        return
    need = f"{LEAST_REPLICATES} {study.noun}s on each side"
    if study.design.df < 1 and study.blocks:
        need += f", and more {study.noun}s than there are groups and values of {study.blocks}"
    context.warn(
        f"{data.source}: a test takes at least {need}. These contrasts have only their differences, and no "
        f"z, p-values, enrichment or leading edges: {ops.examples(each.with_sizes for each in untested)}."
    )
