"""The classes that a run tests, and the perturbagens in each.

A class is ranked among the perturbagens that ``--where`` keeps. Those without a class are left out of that
ranking, provided that 100 with a class remain outside the largest class.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clnet import Context, InputError, ops
from clnet_connect.backend import Indices, Mask
from clnet_connect.classes.cells import split_cells
from clnet_connect.classes.perturbagens import Perturbagens, find_perturbagens
from clnet_connect.inputs.sets import ProfileAnnotations, ProfileSets

ENOUGH_CLASSIFIED = (
    100  # perturbagens outside the largest class; with so many, those of no class are left out
)


@dataclass(frozen=True)
class Classes:
    """The classes that have two members or more, in a ``column`` of the annotations."""

    column: str
    names: list[str]
    sizes: Indices
    members: Indices  # the perturbagens, class by class
    perturbagens: Perturbagens
    ranked: Mask  # the perturbagens that a class is compared with, which include all members
    singles: int  # how many other classes have one member


def read_classes(
    annotations: ProfileAnnotations,
    sets: ProfileSets,
    column: str,
    separator: str | None,
    perturbagen: list[str] | None,
    context: Context,
) -> Classes:
    """Find each perturbagen's classes, from the ``column`` and the options that say how to read it."""
    listed = split_cells(annotations.column(column, "--class-column"), separator)
    if separator is None:
        _note_commas(listed, column, context)
    perturbagens = find_perturbagens(annotations, sets, perturbagen, column, context)
    cells = annotations.column(column, "--class-column", sets.columns)
    members = _members(listed, cells, perturbagens.of_set[sets.set_of], perturbagens, column, context)
    tested = {name: sorted(each) for name, each in members.items() if len(each) > 1}
    if not tested:
        found = f"Each has one: {ops.examples(members, 3)}." if members else "It is empty for all of them."
        raise InputError(
            f"--class-column {column}: no class has two perturbagens among the profiles of "
            f"{annotations.data.source} that are scored. {found} Name a column of mechanisms or targets, and "
            "check --where, --perturbagen and --class-separator."
        )
    sizes = np.array(list(map(len, tested.values())), np.intp)
    # Drugs of known mechanism are more often active than the rest, so they are the fairer comparison.
    ranked = np.isin(np.arange(len(perturbagens.names)), [at for each in members.values() for at in each])
    if ranked.sum() - sizes.max() < ENOUGH_CLASSIFIED:
        ranked[:] = True
    if sizes.min() == len(ranked):
        context.warn(
            f"All the perturbagens that are scored have the same {column}, so no class can stand out among "
            "them. Keep others too, with a wider --where or reference."
        )
    flat = np.concatenate(list(tested.values()))
    return Classes(column, list(tested), sizes, flat, perturbagens, ranked, len(members) - len(tested))


def _note_commas(listed: dict[str, list[str]], column: str, context: Context) -> None:
    """Say which commas were taken to separate classes, and which to be part of a name."""
    if whole := [name for names in listed.values() for name in names if re.search(r"\D,|,\D", name)]:
        context.note(
            f"In {column}, these are each taken for one class: {ops.examples(map(repr, whole), 3)}. If they "
            "are lists, give --class-separator ','."
        )
    if cut := [cell for cell, names in listed.items() if cell.count(",") > "".join(names).count(",")]:
        context.note(
            f"In {column}, these are taken for lists: {ops.examples(map(repr, cut), 3)}. If their commas are "
            "part of a name, give --class-separator none."
        )


def _members(
    listed: dict[str, list[str]],
    cells: Sequence[str],
    of_profile: Indices,
    perturbagens: Perturbagens,
    column: str,
    context: Context,
) -> dict[str, set[int]]:
    """Gather each class's perturbagens. Names that differ only in case are one, spelled as it first is."""
    pairs = [pair for pair in dict.fromkeys(zip(of_profile.tolist(), cells, strict=True)) if listed[pair[1]]]
    if unnamed := [perturbagens.names[at] for at, _ in pairs if perturbagens.unnamed[at]]:
        context.warn(
            f"Some sets have {column} but no {' or '.join(perturbagens.told_by)} ({len(unnamed):,}). They "
            f"may repeat one drug, so they count in no class: {ops.examples(unnamed, 3)}."
        )
    pairs = [(at, cell) for at, cell in pairs if not perturbagens.unnamed[at]]
    versions = Counter(at for at, _ in {(at, frozenset(map(str.casefold, listed[c]))) for at, c in pairs})
    if differing := [perturbagens.names[at] for at in sorted(versions) if versions[at] > 1]:
        context.warn(
            f"The profiles of some perturbagens differ in {column} ({len(differing):,}), so each is in all "
            f"the classes that any of them lists: {ops.examples(differing, 3)}."
        )
    spellings: dict[str, str] = {}
    members: dict[str, set[int]] = {}
    for at, cell in pairs:
        for name in listed[cell]:
            members.setdefault(spellings.setdefault(name.casefold(), name), set()).add(at)
    return members
