"""What is known of each profile: the matrix's annotations, a joined table, and the fields of names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from clnet import Annotations, Context, InputError, Matrix, ops

SSCMAP = "sscMap folder"
_SIGNATURE_SEARCH = "signatureSearch HDF5"
_TREATMENT, _CELL = ("cmap_name", "pert_iname"), ("cell_iname", "cell_id")  # in LINCS
_FIELDS = {SSCMAP: ("drug", "dose", "cell", "instance"), _SIGNATURE_SEARCH: ("drug", "cell", "type")}


class ProfileFacts:
    """Columns of text by title, with "" for no value. The column ``profile`` is the name."""

    def __init__(
        self, data: Matrix, table: Annotations | None, separator: str | None, context: Context
    ) -> None:
        self._data, self._context, self._given_separator = data, context, separator
        self._columns = ops.annotation_texts(data.sample_annotations)
        if table:
            self._columns |= table.of_samples(data, context)
        self._columns.setdefault("profile", data.samples)
        self._has_fields = data.format in _FIELDS or separator is not None

    def titles(self, given: Iterable[str]) -> list[str]:
        """An option may list several titles, with commas between."""
        each = ([text] if text in self._columns else text.split(",") for text in given)
        return list(dict.fromkeys(title.strip() for titles in each for title in titles))

    def column(self, title: str, flag: str) -> Sequence[str]:
        if title not in self._columns and title not in self._fields:
            titles = ops.nearest_first(title, [*self._columns, *self._fields], 40)
            raise InputError(
                f"{flag} names {title!r}, which is no annotation of the profiles in {self._data.source}. "
                f"They have: {titles}. Join more with --annotations, or cut the names up with "
                "--name-separator."
            )
        return self._columns[title] if title in self._columns else self._fields[title]

    @cached_property
    def separator(self) -> str:
        """That of the fields of a name."""
        if self._given_separator:
            return self._given_separator
        if self._data.format == _SIGNATURE_SEARCH:
            return "__"
        return "--" if self._has_fields and all(name.count("--") > 1 for name in self._data.samples) else "_"

    @property
    def usual_groups(self) -> list[str]:
        return list(_FIELDS[SSCMAP][:3]) if self._data.format == SSCMAP else []

    @property
    def usual_normalising(self) -> list[str]:
        """The Broad's groups are a cell line and a kind of treatment."""
        named = ["cell", "type"] if self._data.format == _SIGNATURE_SEARCH else []
        return self._first_of(*_CELL) + self._first_of("pert_type") or named

    @property
    def usually_shown(self) -> list[str]:
        return self._first_of(*_TREATMENT) + self._first_of(*_CELL)

    def _first_of(self, *titles: str) -> list[str]:
        return [title for title in titles if title in self._columns][:1]

    @cached_property
    def _fields(self) -> dict[str, Sequence[str]]:
        """By number from 0, and by their usual titles."""
        if not self._has_fields:
            return {}
        names, titles = self._data.samples, _FIELDS.get(self._data.format, _FIELDS[SSCMAP])
        rows = [name.split(self.separator) for name in names]
        widths = Counter(map(len, rows))
        usual = widths.most_common(1)[0][0]
        if odd := [name for name, row in zip(names, rows, strict=True) if len(row) != usual]:
            self._context.warn(
                f"{self._data.source}: {self.separator!r} cuts most names into {usual} fields, but not "
                f"{ops.examples(odd, 3)}. Check their sets, or give another --name-separator."
            )
        count = max(*widths, len(titles))
        fields = [[row[place] if place < len(row) else "" for row in rows] for place in range(count)]
        return dict(zip([*titles, *map(str, range(count))], [*fields[: len(titles)], *fields], strict=True))
