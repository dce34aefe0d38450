"""The profiles that a run uses, and the sets that they form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Matrix, ops
from clnet_connect.facts import ProfileFacts
from clnet_connect.wording import counted


@dataclass(frozen=True)
class Panel:
    """``columns`` are the profiles' rising positions in the matrix; the other sequences follow them.

    Sets are numbered in the order of their first profiles, and are made by the annotations ``grouped_by``.
    ``shown`` are annotations for the tables. ``conditions`` are those that chose the profiles, by column.
    """

    columns: NDArray[np.intp]
    profiles: Sequence[str]
    set_of: NDArray[np.intp]
    sets: Sequence[str]
    grouped_by: list[str]
    shown: dict[str, Sequence[str]] = field(default_factory=dict)
    conditions: dict[str, list[str]] = field(default_factory=dict)

    @property
    def grouped(self) -> bool:
        return bool(self.grouped_by)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.set_of)

    @cached_property
    def members(self) -> NDArray[np.intp]:
        """The profiles, set by set."""
        return np.argsort(self.set_of, kind="stable")

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Where each set begins in ``members``."""
        return np.cumsum(self.sizes) - self.sizes

    def name_of(self, number: int) -> str:
        """For people. A LINCS id says little, and its annotations more."""
        shown = [] if self.grouped else [column[number] for column in self.shown.values() if column[number]]
        return " ".join(shown[:2]) or self.sets[number]

    def within(self, sets: slice) -> NDArray[np.intp]:
        """The profiles of these sets, rising."""
        return np.flatnonzero((self.set_of >= sets.start) & (self.set_of < sets.stop))


def choose_panel(
    data: Matrix,
    facts: ProfileFacts,
    where: list[str] | None,
    group_by: list[str] | None,
    show: list[str] | None,
    context: Context,
) -> Panel:
    conditions: dict[str, list[str]] = {}
    in_turn = iter(where or [])

    def column_of(title: str) -> Sequence[str]:
        conditions.setdefault(title, []).append(next(in_turn))
        return facts.column(title, "--where")

    columns = ops.meeting(where or [], column_of, len(data.samples), "profile")
    if where:
        context.note(f"--where keeps {len(columns):,} of {counted(len(data.samples), 'profile')}.")
    titles = _unless_none(facts, group_by, facts.usual_groups)
    usual = facts.usually_shown + (titles if group_by and len(titles) > 1 else [])
    shown = {
        title: _kept(facts.column(title, "--show"), columns) for title in _unless_none(facts, show, usual)
    }
    profiles = _kept(data.samples, columns)
    if not titles:
        return Panel(columns, profiles, np.arange(len(columns)), profiles, [], shown, conditions)

    keys = list(zip(*(_kept(facts.column(title, "--group-by"), columns) for title in titles), strict=True))
    if alone := [name for name, key in zip(profiles, keys, strict=True) if not any(key)]:
        context.warn(
            f"{data.source}: some profiles have no {' or '.join(titles)} ({len(alone):,}), so each is a set "
            f"of its own: {ops.examples(alone, 3)}."
        )
    known = sum(map(any, zip(*keys, strict=True)))
    if partly := [name for name, key in zip(profiles, keys, strict=True) if 0 < sum(map(bool, key)) < known]:
        context.warn(
            f"{data.source}: some profiles lack a part of {', '.join(titles)} ({len(partly):,}), and those "
            f"that agree in the rest form a set: {ops.examples(partly, 3)}."
        )
    set_of = sets_of(keys)
    firsts = np.unique(set_of, return_index=True)[1].tolist()
    names = [
        facts.separator.join(cell or "NA" for cell in keys[p]) if any(keys[p]) else profiles[p]
        for p in firsts
    ]
    return Panel(columns, profiles, set_of, names, titles, shown, conditions)


def sets_of(keys: Iterable[tuple[str, ...]]) -> NDArray[np.intp]:
    """Number each profile's set, from its annotations. A profile that has none is a set of its own."""
    return _numbered([key if any(key) else place for place, key in enumerate(keys)])


def normalising_groups(
    facts: ProfileFacts, panel: Panel, given: list[str] | None
) -> tuple[list[str], NDArray[np.intp]]:
    """The titles, and each profile's group."""
    titles = _unless_none(facts, given, facts.usual_normalising)
    if not titles:
        return titles, np.zeros(len(panel.columns), np.intp)
    columns = [_kept(facts.column(title, "--ncs-by"), panel.columns) for title in titles]
    return titles, _numbered(list(zip(*columns, strict=True)))


def _unless_none(facts: ProfileFacts, given: list[str] | None, usual: list[str]) -> list[str]:
    return usual if not given else [] if given == ["none"] else facts.titles(given)


def _kept(column: Sequence[str], columns: NDArray[np.intp]) -> Sequence[str]:
    return column if len(column) == len(columns) else [column[place] for place in columns.tolist()]


def _numbered(keys: Sequence[object]) -> NDArray[np.intp]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
