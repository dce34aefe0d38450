"""The groups within which NCS is normalised, and the profiles that give them their means."""

from collections.abc import Sequence

import numpy as np

from clnet import Context, InputError, ops
from clnet_connect.backend import Mask
from clnet_connect.inputs.sets import CELL, SIGNATURE_SEARCH, ProfileAnnotations, ProfileSets, factorise
from clnet_connect.ncs import NcsGroups

_WORDS = dict.fromkeys(["true", "t", "yes", "y"], "1") | dict.fromkeys(["false", "f", "no", "n", ""], "0")


def ncs_groups(
    annotations: ProfileAnnotations,
    sets: ProfileSets,
    ncs_by: list[str] | None,
    ncs_among: str | None,
    context: Context,
) -> NcsGroups:
    """Group and mark the profiles. The Broad's groups are a cell line and a kind of treatment."""
    usual = annotations.first_of(*CELL) + annotations.first_of("pert_type")
    if not usual and annotations.data.format == SIGNATURE_SEARCH:
        usual = ["cell", "type"]
    if by := annotations.named_by(ncs_by, usual):
        numbers = factorise(annotations.keys(by, "--ncs-by", sets.columns))
        count = ops.plural(numbers.max() + 1, "group")
        context.summarise(f"NCS is normalised within each {' and '.join(by)} ({count}).")
    else:
        numbers = np.zeros(len(sets.columns), np.intp)
        context.summarise("NCS is normalised within all the profiles.")

    column = next(iter(annotations.first_of("is_ncs_sig")), "none") if ncs_among is None else ncs_among
    if column == "none":
        return NcsGroups(numbers, np.ones(len(numbers), bool))
    is_marked = _above_zero(annotations.column(column, "--ncs-among", sets.columns), column, annotations)
    marked = int(is_marked.sum())
    line = f"NCS takes its means over the profiles with {column} above 0: {marked:,} of {len(numbers):,}."
    if without := int(np.count_nonzero(np.bincount(numbers, is_marked) == 0)):
        line += f" In {ops.plural(without, 'group')} there is none, so all the profiles count there."
    context.summarise(line, ncs_among=column, ncs_profiles=marked)
    context.depends_on(f"the means of NCS over the profiles with {column} above 0")
    return NcsGroups(numbers, is_marked)


def _above_zero(cells: Sequence[str], column: str, annotations: ProfileAnnotations) -> Mask:
    """Read a flag that is written as numbers or as words. A cell without a value is not above 0."""
    is_above = {}
    for cell in dict.fromkeys(cells):
        try:
            is_above[cell] = float(_WORDS.get(cell.strip().lower(), cell).replace(",", ".")) > 0
        except ValueError:
            raise InputError(
                f"The annotation {column} of the profiles in {annotations.data.source} has the value "
                f"{cell!r}. It marks those that give NCS its means, so write 1 or 0, or true or false. To "
                "take the means over all the profiles, add --ncs-among none."
            ) from None
    return np.fromiter(map(is_above.__getitem__, cells), bool, len(cells))
