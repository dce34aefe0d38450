"""The profiles' annotations, and what they decide: which profiles a run uses, and the sets that they form."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from clnet import Annotations, Context, InputError, Matrix, ops
from clnet_connect.backend import Indices
from clnet_connect.inputs.reference import SSCMAP_FORMAT

SIGNATURE_SEARCH = "signatureSearch HDF5"
TREATMENT, CELL = ("cmap_name", "pert_iname"), ("cell_iname", "cell_id")  # in LINCS's releases
DRUG_NAMES = (
    *TREATMENT,
    "pert_name",
    "sm_name",
    "perturbagen",
    "drug",
    "drug_name",
    "compound",
    "compound_name",
)
DRUG_IDS = "pert_id", "drug_id", "compound_id"
LONGEST_LABEL = 32  # that a figure shows whole
_DOSES = "pert_idose", "pert_dose", "dose"
_FIELDS = {SSCMAP_FORMAT: ("drug", "dose", "cell", "instance"), SIGNATURE_SEARCH: ("drug", "cell", "type")}


class ProfileAnnotations:
    """The matrix's annotations, a joined ``table``, and the fields of names that a ``separator`` cuts.

    Each is a column of text, with "" for no value. The column ``profile`` is the name.
    """

    def __init__(
        self, data: Matrix, table: Annotations | None, separator: str | None, context: Context
    ) -> None:
        self.data, self._context, self._given_separator = data, context, separator
        self._columns = ops.annotation_texts(data.sample_annotations)
        if table:
            self._columns |= table.of_samples(data, context)
        self._columns.setdefault("profile", data.samples)
        self._has_fields = data.format in _FIELDS or separator is not None

    def names(self) -> list[str]:
        """Return the names of all the columns."""
        return [*self._columns, *self._fields]

    def named_by(self, option: list[str] | None, default: list[str]) -> list[str]:
        """Return the names of the columns that an option lists, with commas between, or none for "none"."""
        if not option:
            return default
        if option == ["none"]:
            return []
        lists = ([text] if text in self._columns else text.split(",") for text in option)
        return list(dict.fromkeys(name.strip() for names in lists for name in names))

    def column(self, name: str, flag: str, profiles: Indices | None = None) -> Sequence[str]:
        """Return the column that the option ``flag`` names, for some rising ``profiles`` or for all."""
        if name not in self._columns and name not in self._fields:
            names = ops.nearest_first(name, self.names(), 40)
            raise InputError(
                f"{flag} names {name!r}, which is no annotation of the profiles in {self.data.source}. "
                f"They have: {names}. Join more with --annotations, or cut the names up with "
                "--name-separator."
            )
        column = self._columns[name] if name in self._columns else self._fields[name]
        return column if profiles is None else _take(column, profiles)

    def keys(self, names: list[str], flag: str, profiles: Indices | None = None) -> list[tuple[str, ...]]:
        """Return each profile's values in several columns."""
        return list(zip(*(self.column(name, flag, profiles) for name in names), strict=True))

    def first_of(self, *names: str) -> list[str]:
        """Return a list of the first of these columns that there is, if any."""
        return [name for name in names if name in self._columns][:1]

    def first_filled(self, titles: Iterable[str], profiles: Indices) -> list[str]:
        """Return a list of the first column that has one of these titles, however spelled, and any value."""
        titled = {name.casefold().replace(" ", "_").replace(".", "_"): name for name in self.names()}
        present = (titled[title] for title in titles if title in titled)
        return next(([name] for name in present if any(self.column(name, "", profiles))), [])

    @cached_property
    def separator(self) -> str:
        """The text between the fields of a name."""
        if self._given_separator:
            return self._given_separator
        if self.data.format == SIGNATURE_SEARCH:
            return "__"
        return "--" if self._has_fields and all(name.count("--") > 1 for name in self.data.samples) else "_"

    @cached_property
    def _fields(self) -> dict[str, Sequence[str]]:
        """The fields of the names, both by their usual names and by number from 0."""
        if not self._has_fields:
            return {}
        rows = [name.split(self.separator) for name in self.data.samples]
        widths = Counter(map(len, rows))
        usual = widths.most_common(1)[0][0]
        if odd := [name for name, row in zip(self.data.samples, rows, strict=True) if len(row) != usual]:
            self._context.warn(
                f"{self.data.source}: {self.separator!r} cuts most names into {usual} fields, but not "
                f"{ops.examples(odd, 3)}. Check their sets, or give another --name-separator."
            )
        names = _FIELDS.get(self.data.format, _FIELDS[SSCMAP_FORMAT])
        count = max(*widths, len(names))
        fields = [[row[index] if index < len(row) else "" for row in rows] for index in range(count)]
        return dict(zip([*names, *map(str, range(count))], [*fields[: len(names)], *fields], strict=True))


@dataclass(frozen=True)
class ProfileSets:
    """Some profiles of the reference, in sets that are numbered in the order of their first profiles."""

    columns: Indices  # the profiles' rising positions in the matrix
    profiles: Sequence[str]  # their names
    set_of: Indices  # each one's set
    names: Sequence[str]  # those of the sets
    grouped_by: list[str]  # the annotations that make a set; with none, each profile is a set
    shown: dict[str, Sequence[str]] = field(default_factory=dict)  # annotations for the tables
    conditions: dict[str, list[str]] = field(default_factory=dict)  # those of --where, by annotation
    naming: list[Sequence[str]] = field(default_factory=list)  # the profiles' drugs, and what sets them apart

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.set_of)

    @cached_property
    def members(self) -> Indices:
        """The profiles, set by set."""
        return np.argsort(self.set_of, kind="stable")

    @cached_property
    def starts(self) -> Indices:
        """Where each set begins in ``members``."""
        return np.cumsum(self.sizes) - self.sizes

    def label(self, number: int) -> str:
        """Return a set's name for people, which starts with its drug's if that is known."""
        members = self.members[self.starts[number] :][: self.sizes[number]].tolist()
        values = [{cells[member] for member in members} for cells in self.naming]
        common = [own.pop() if len(own) == 1 else "" for own in values]
        if common and common[0]:
            name = self.names[number]  # such as drug_7, which says more than the drug alone
            is_enough = not any(common[1:]) and name.startswith(common[0]) and len(name) <= LONGEST_LABEL
            return name if is_enough else " ".join(filter(None, common))
        shown = [] if self.grouped_by else [cells[number] for cells in self.shown.values() if cells[number]]
        return " ".join(shown[:2]) or self.names[number]

    def members_of(self, sets: slice) -> Indices:
        """Return the profiles of these sets, rising."""
        return np.flatnonzero((self.set_of >= sets.start) & (self.set_of < sets.stop))


def choose_sets(
    annotations: ProfileAnnotations,
    where: list[str] | None,
    group_by: list[str] | None,
    show: list[str] | None,
    perturbagen: list[str] | None,
    context: Context,
) -> ProfileSets:
    """Keep the profiles that meet ``--where``, and group them by ``--group-by``."""
    data = annotations.data
    conditions: dict[str, list[str]] = {}
    unparsed = iter(where or [])

    def column_of(name: str) -> Sequence[str]:  # it is called once for each condition, in order
        conditions.setdefault(name, []).append(next(unparsed))
        return annotations.column(name, "--where")

    columns = ops.meeting(where or [], column_of, len(data.samples), "profile")
    if where:
        context.note(f"--where keeps {len(columns):,} of {ops.plural(len(data.samples), 'profile')}.")
    profiles = _take(data.samples, columns)
    by = annotations.named_by(group_by, ["drug", "dose", "cell"] if data.format == SSCMAP_FORMAT else [])
    usual = annotations.first_of(*TREATMENT) + annotations.first_of(*CELL)
    if group_by and len(by) > 1:
        usual += by
    shown = {name: annotations.column(name, "--show", columns) for name in annotations.named_by(show, usual)}
    naming = _naming(annotations, perturbagen, by, columns)
    if not by:
        return ProfileSets(
            columns, profiles, np.arange(len(columns)), profiles, [], shown, conditions, naming
        )

    keys = annotations.keys(by, "--group-by", columns)
    filled = [len(key) - key.count("") for key in keys]
    if alone := [name for name, count in zip(profiles, filled, strict=True) if not count]:
        context.warn(
            f"{data.source}: some profiles have no {' or '.join(by)} ({len(alone):,}), so each is a set "
            f"of its own: {ops.examples(alone, 3)}."
        )
    known = sum(map(any, zip(*keys, strict=True)))  # the columns that are not empty throughout
    if partly := [name for name, count in zip(profiles, filled, strict=True) if 0 < count < known]:
        context.warn(
            f"{data.source}: some profiles lack a part of {', '.join(by)} ({len(partly):,}), and those "
            f"that agree in the rest form a set: {ops.examples(partly, 3)}."
        )
    set_of = number_sets(keys)
    names = [
        annotations.separator.join(cell or "NA" for cell in keys[at]) if any(keys[at]) else profiles[at]
        for at in np.unique(set_of, return_index=True)[1].tolist()
    ]
    return ProfileSets(columns, profiles, set_of, names, by, shown, conditions, naming)


def _naming(
    annotations: ProfileAnnotations, perturbagen: list[str] | None, by: list[str], profiles: Indices
) -> list[Sequence[str]]:
    """Return the columns that name a set for people: the drug, and then what else makes the set."""
    drug = annotations.first_filled(DRUG_NAMES, profiles) or annotations.named_by(perturbagen, [])[:1]
    if not drug:
        return []
    others = by or annotations.first_filled(_DOSES, profiles) + annotations.first_filled(
        (*CELL, "cell"), profiles
    )
    rest = (
        annotations.column(name, "--group-by", profiles) for name in others if name not in (*drug, *DRUG_IDS)
    )
    return [annotations.column(drug[0], "--perturbagen", profiles), *rest]


def number_sets(keys: Iterable[tuple[str, ...]]) -> Indices:
    """Number each profile's set, from its annotations. A profile that has none is a set of its own."""
    return factorise([key if any(key) else index for index, key in enumerate(keys)])


def _take(column: Sequence[str], indices: Indices) -> Sequence[str]:
    return column if len(column) == len(indices) else [column[index] for index in indices.tolist()]


def factorise(keys: Iterable[object]) -> Indices:
    """Number the distinct keys in the order in which they first appear."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
