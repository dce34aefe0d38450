"""Which sets are doses, cell lines or replicates of one perturbagen, and so count once in a class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clnet import Context, InputError, ops
from clnet_connect.backend import Indices, Mask
from clnet_connect.inputs.sets import DRUG_IDS, DRUG_NAMES, ProfileAnnotations, ProfileSets, factorise


class Perturbagens(NamedTuple):
    """The run's perturbagens, in the order of their first sets."""

    names: Sequence[str]
    of_set: Indices
    unnamed: Mask  # those that are a set whose columns are empty, and so may repeat another
    told_by: list[str]  # the annotations that tell them apart; with none, each set is one


def find_perturbagens(
    annotations: ProfileAnnotations,
    sets: ProfileSets,
    option: list[str] | None,
    column: str,
    context: Context,
) -> Perturbagens:
    """Join the sets by the columns of ``--perturbagen``, or else by the usual one. ``column`` has classes."""
    by = annotations.named_by(option, []) if option else _usual_column(annotations, sets, column, context)
    if not by:
        return Perturbagens(sets.names, np.arange(len(sets)), np.zeros(len(sets), bool), [])
    columns = [annotations.column(name, "--perturbagen", sets.columns) for name in by]
    cells = columns[0] if len(by) == 1 else [" ".join(key).strip() for key in zip(*columns, strict=True)]
    folded = {cell: cell.casefold() for cell in set(cells)}
    codes = factorise(map(folded.__getitem__, cells))
    firsts = sets.members[sets.starts]
    if len(mixed := np.flatnonzero(codes != codes[firsts][sets.set_of])):
        at = sets.set_of[mixed[0]]
        raise InputError(
            f"The set {sets.names[at]} joins profiles of several perturbagens ({' and '.join(by)}: "
            f"{cells[firsts[at]] or 'NA'}, {cells[mixed[0]] or 'NA'}), and --class-column counts each "
            f"apart. Add {','.join(by)} to --group-by, or name another column with --perturbagen."
        )
    unnamed = np.array([not cells[at] for at in firsts.tolist()])
    of_set = factorise(np.where(unnamed, ~np.arange(len(sets)), codes[firsts]).tolist())
    first_sets = np.unique(of_set, return_index=True)[1]
    names = [cells[firsts[at]] or sets.names[at] for at in first_sets.tolist()]
    return Perturbagens(names, of_set, unnamed[first_sets], by)


def _usual_column(
    annotations: ProfileAnnotations, sets: ProfileSets, column: str, context: Context
) -> list[str]:
    """Find the column by its title. Without one each set counts, unless some column suggests repeats."""
    # Names come before ids, since one drug's salts and batches have ids of their own.
    if usual := annotations.first_filled((*DRUG_NAMES, *DRUG_IDS), sets.columns):
        return usual
    firsts = sets.columns[sets.members[sets.starts]]

    def of_sets(name: str) -> Sequence[str]:
        return annotations.column(name, "--class-column", firsts)

    others = [name for name in annotations.names() if name != column]
    if likely := [name for name in others if _repeats_within(of_sets(name), of_sets(column))]:
        raise InputError(
            f"--class-column counts each perturbagen once, and no annotation of {annotations.data.source} "
            f"has a title such as pert_iname or drug. It may be {ops.examples(likely)}: name it with "
            "--perturbagen, or give --perturbagen none if each set is a different one."
        )
    if len(sets.grouped_by) != 1:
        context.warn(
            f"No annotation names the perturbagens, so each set is one: {ops.examples(sets.names, 3)}. "
            "If some are doses or replicates of one drug, classes are called too easily: name the drugs' "
            "column with --perturbagen, or cut the names up with --name-separator. If all differ, give "
            "--perturbagen none."
        )
    return []


def _repeats_within(cells: Sequence[str], classes: Sequence[str]) -> bool:
    """Tell whether a column could name drugs: its values repeat within a class, and never across two."""
    pairs = [pair for pair in zip(cells, classes, strict=True) if all(pair)]
    values = {cell for cell, _ in pairs}
    everywhere = {pair for pair in zip(cells, classes, strict=True) if pair[0] in values}
    return len(everywhere) == len(values) < len(pairs)
