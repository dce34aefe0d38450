"""Which columns of a table of edges are what, by the titles of programs and databases, or by content."""

import re

from clnet.errors import examples
from clnet.read.table.outline import Hints
from clnet.read.table.signs import sign_of
from clnet.read.table.text_table import TextTable
from clnet.read.table.titles import ID

_SUFFIXES = "genesymbol", "symbol", "genename", "name", "", "s", "gene", "values", "geneid", "id"
_SOURCES = (
    "regulator tf transcriptionfactor regulatory source from set geneset gs regulon term pathway module"
)
# The titles for each role, the most telling first. A value is a weight that may carry the mode as its sign.
_TITLES = {
    "regulator": [stem + suffix for stem in _SOURCES.split() for suffix in _SUFFIXES],
    "target": [*(stem + end for stem in ("target", "to", "gene") for end in _SUFFIXES), "symbol", "name"],
    "mode": [
        *("mor", "moa", "tfmode", "mode", "modeofregulation", "sign", "effect", "regulation", "direction"),
        *("rho", "sccvalues", "spearman", "spearcor", "correlation", "cor"),
    ],
    "weight": ["likelihood", "mi", "mivalues", "importance"],
    "value": ["weight", "score", "value", "coefmean", "coef", "coefficient"],
    "up": ["consensusstimulation", "isstimulation"],
    "down": ["consensusinhibition", "isinhibition"],
}
_UNTITLED = r"([vx]?\d+)?"
_PAIRED = r"(gene|node|protein|interactor)[12ab]"
END_HINTS = Hints("|".join([_PAIRED, r"[vx]\d", *(title for titles in _TITLES.values() for title in titles)]))
_MOST_WORDS = 50  # in a column of modes


def _titled(table: TextTable, role: str) -> int | None:
    return next((table.titles.index(title) for title in _TITLES[role] if title in table.titles), None)


def find_ends(table: TextTable, source: str = "regulator", target: str = "target") -> tuple[int, int]:
    """Return the columns of the regulators and the targets, which messages call by the given words."""
    first, second = _titled(table, "regulator"), _titled(table, "target")
    if first is not None and second is not None:
        return first, second
    remedy = f"Give the table a header with the titles {source} and {target}."
    if len(table.columns) < 2:
        table.log.fail(f"it takes two columns, and this has one. {remedy}")
    names = [column for column in table.columns if column in (first, second) or _may_name(table, column)]
    if len(names) > 2:  # leave out a column with one value, such as a database's name
        names = (
            [c for c in names if c in (first, second) or len(table.distinct(c)) > 1]
            if table.has_header
            else names
        )
    if not table.has_header and (len(table.columns) <= 3 or sign_of(table.cells(2)[-1]) is not None):
        names = names[:2]
    if len(names) != 2:
        cells = table.header if table.has_header else [table.cells(c)[0] for c in table.columns[:9]]
        table.log.fail(f"it is not clear what its columns are ({examples(filter(None, cells))}). {remedy}")
    if first == names[1] or second == names[0]:
        names.reverse()
    sources, targets = (len(table.distinct(column)) for column in names)
    if table.has_header and sources > 2 * targets:  # regulators are the fewer
        table.log.fail(
            f"it is not clear which of its columns ({table.named(*names)}) is the {source}. {remedy}"
        )
    message = (
        f"{table.named(names[0])} is taken as the {source}, and {table.named(names[1])} as the {target}."
    )
    (table.log.warn if table.has_header else table.log.note)("chose columns", message)
    return names[0], names[1]


def _may_name(table: TextTable, column: int) -> bool:
    """Whole numbers are ids only under such a title, or in the first places of a table without titles."""
    if table.may_count_rows(column) or not table.codes(column).any():
        return False
    ids = column in table.find(f"{ID}|{_PAIRED}") or (column in table.find(_UNTITLED) and column < 3)
    whole = ids and table.holds_whole_numbers(column) and set(table.distinct(column)) - {"0", "1"}
    return bool(whole) or not (table.holds_values(column) or _holds_signs(table, column))


def _holds_signs(table: TextTable, column: int) -> bool:
    """Tell whether a column holds 1 and -1, or words such as activation, whatever its title."""
    if len(words := table.distinct(column)) > _MOST_WORDS or column in table.find(".*strand"):
        return False
    if table.holds_negatives(column):
        return all(re.fullmatch(r"\D?[01]([.,]0*)?|\D*", word) for word in words)
    return (any(sign_of(word) for word in words) and set(words) - {"", "-"} != set()) or words == ["-"]


def find_figures(table: TextTable, ends: tuple[int, int]) -> dict[str, int]:
    """Return the columns of the edges' mode, weight or value, or of their flags for up and down."""
    roles = ("mode", "weight", "value", "up", "down")
    found = {role: column for role in roles if (column := _titled(table, role)) not in (None, *ends)}
    columns = {
        role: at
        for role, at in found.items()
        if at is not None and not (role == "value" and "weight" in found)
    }
    rest = [column for column in table.columns if column not in (*ends, *columns.values())]
    if (
        len(rest) == 1 + table.may_count_rows(0)
        and rest[-1] > max(ends)
        and rest[-1] in table.find(_UNTITLED)
    ):
        columns.setdefault("value", rest.pop())  # under any other title it may be a p-value
    if {"mode", "down"} & columns.keys() or ("value" in columns and table.holds_negatives(columns["value"])):
        return columns
    if signs := [column for column in rest if _holds_signs(table, column)]:
        if len({table.values(column, words=True).tobytes() for column in signs}) > 1:
            table.fail(
                f"several columns could hold the modes ({table.named(*signs)}). Title the right one mor."
            )
        table.log.note("chose modes", f"the modes are read from {table.named(signs[0])}.")
        return columns | {"mode": signs[0]}
    for column in filter(table.holds_negatives, rest):
        if (table.values(column) > 0).any() and (table.values(column) % 1 > 0).any():
            table.fail(
                f"{table.named(column)} has both signs, and may tell activation from repression. If it does, "
                "title it weight, or mor if it is a correlation. If not, remove it."
            )
    return columns
