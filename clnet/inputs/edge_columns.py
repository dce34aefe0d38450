"""Which columns of a table of edges are what, by the names that programs give them, or else by content.

In a table without modes, fractions of both signs under an unknown title are an error, since they may be
modes.
"""

import re

from clnet.data.symbols import SYMBOL_SUFFIX
from clnet.read.log import Correction
from clnet.read.table.cells import is_number
from clnet.read.table.outline import Hints
from clnet.read.table.text_table import TextTable
from clnet.read.vocabulary import ID, bare
from clnet.util.wording import examples

REGULATOR = "regulator|tf|transcriptionfactor"
_SUFFIXES = "genesymbol", "symbol", "genename", "name", "", "s", "gene", "values", "geneid", "id"
_OWNERS = f"{REGULATOR}|regulatory|from|set|geneset|gs|regulon|term|pathway|module"
# The bare column names for each role, the most telling first. A value is a weight whose sign may be the mode.
_NAMES = {
    "regulator": [stem + suffix for stem in _OWNERS.split("|") for suffix in _SUFFIXES],
    "source": [f"source{suffix}" for suffix in _SUFFIXES],
    "target": [*(stem + end for stem in ("target", "to", "gene") for end in _SUFFIXES), "symbol", "name"],
    "mode": [
        *("mor", "moa", "tfmode", "mode", "modeofregulation", "sign", "effect", "regulation", "direction"),
        *("rho", "sccvalues", "spearman", "spearcor", "pearson", "correlation", "cor"),
    ],
    "weight": ["likelihood", "mi", "mivalues", "importance"],
    "value": ["weight", "score", "value", "coefmean", "coef", "coefficient"],
    "up": ["consensusstimulation", "isstimulation", "stimulation", "activation"],
    "down": ["consensusinhibition", "isinhibition", "inhibition", "repression"],
}
_OWN_ENDS = "regulator", "target"
_UNNAMED = r"([vx]?\d+)?"
_PAIRED = r"(gene|node|protein|interactor)[12ab]"
EDGE_HINTS = Hints("|".join([_PAIRED, r"[vx]\d", *(name for names in _NAMES.values() for name in names)]))
_MOST_WORDS = 100  # in a column of modes
# 1 or 0 in any spelling. One that is no number, such as (1), is then refused and not passed over.
_UNIT = re.compile(r"\W?[01]([.,]0*)?([eE][-+]?0+)?\W?")
_NEGATIVE = re.compile(r"^[-\N{MINUS SIGN}(]|-$")


def find_ends(table: TextTable, source: str = "regulator", target: str = "target") -> tuple[int, int]:
    """Return the columns of the regulators and the targets, which messages call ``source`` and ``target``."""
    if symbol_columns(table):
        return table.bare_names.index(_OWN_ENDS[0]), table.bare_names.index(_OWN_ENDS[1])
    first, second = _named(table, "regulator"), _named(table, "target")
    # A source is where an edge starts if there is a target, and else may be the database that it is from.
    prefers_source = second in table.find("target.*") and first not in table.find(f"({REGULATOR}).*")
    if (first is None or prefers_source) and _named(table, "source") is not None:
        first = _named(table, "source")
    if first is not None and second is not None:
        return first, second

    remedy = f"Give the table a header with the titles {source} and {target}."
    if len(table.columns) < 2:
        table.log.fail(f"it takes two columns, and this has one. {remedy}")
    ends = [column for column in table.columns if column in (first, second) or _may_hold_genes(table, column)]
    if table.has_header and len(ends) > 2:  # leave out a column with one value, such as a database's name
        ends = [c for c in ends if c in (first, second) or len(table.distinct(c)) > 1]
    elif not table.has_header and (len(table.columns) <= 3 or _holds_signs(table, 2)):
        ends = [0, 2] if 2 in ends and _holds_signs(table, 1) else [0, 1]
    if len(ends) != 2:
        cells = table.header if table.has_header else [table.cells(c)[0] for c in table.columns[:9]]
        table.log.fail(f"it is not clear what its columns are ({examples(filter(None, cells))}). {remedy}")
    first, second = ends[::-1] if first == ends[1] or second == ends[0] else ends
    if table.has_header and len(table.distinct(first)) > 2 * len(table.distinct(second)):
        table.log.fail(f"it is not clear which of {table.describe(*ends)} is the {source}. {remedy}")
    say = table.log.warn if table.has_header else table.log.note
    taken = f"the {source} is taken from {table.describe(first)}"
    say("chose columns", f"{taken}, the {target} from {table.describe(second)}.")
    return first, second


def symbol_columns(table: TextTable) -> dict[int, int]:
    """Map each end's column to that of its symbols, if those only label its ids, as in clnet's own tables.

    There they stand side by side, and may have gaps. In other programs' tables they are the better names.
    """
    names = table.bare_names
    if not set(_OWN_ENDS) <= set(names):
        return {}
    titles = {names.index(end): bare(end + SYMBOL_SUFFIX) for end in _OWN_ENDS}
    columns = {end: names.index(title) for end, title in titles.items() if title in names}
    side_by_side = len(columns) == 2 and max(columns.values()) - min(columns.values()) == 1
    has_gaps = any(not table.codes(column).all() for column in columns.values())
    return columns if side_by_side or has_gaps else {}


def find_attributes(table: TextTable, ends: tuple[int, int]) -> dict[str, int]:
    """Return the columns, by role, of any "mode", "weight" or "value", and of "up" and "down" flags."""
    named = {role: _named(table, role) for role in ("mode", "weight", "value", "up", "down")}
    columns = {role: column for role, column in named.items() if column is not None and column not in ends}
    if "weight" in columns:
        columns.pop("value", None)
    used = *ends, *symbol_columns(table).values(), *columns.values()
    rest = [c for c in table.columns if c not in used and not table.may_count_rows(c)]
    if len(rest) == 1 and rest[0] > max(ends) and rest[0] in table.find(_UNNAMED):
        columns.setdefault("value", rest.pop())  # under any other name it may be a p-value
    if "value" in columns and "mode" not in columns and table.holds_directions(columns["value"]):
        columns["mode"] = columns.pop("value")
    has_modes = "mode" in columns and len(table.distinct(columns["mode"])) > 1
    if has_modes or "down" in columns or ("value" in columns and table.holds_negatives(columns["value"])):
        return columns

    # No named column tells activation from repression, but another may.
    if signs := [column for column in rest if _holds_signs(table, column)]:
        if len({table.values(column, words=True).tobytes() for column in signs}) > 1:
            table.fail(f"several columns could be modes ({table.describe(*signs)}). Title the right one mor.")
        table.log.note(Correction.CHOSE_MODES, f"the modes are read from {table.describe(signs[0])}.")
        return columns | {"mode": signs[0]}
    for column in filter(table.holds_negatives, rest if "mode" not in columns else []):
        if (table.values(column) > 0).any() and (table.values(column) % 1 > 0).any():
            table.fail(
                f"{table.describe(column)} has both signs, and may tell activation from repression. If it "
                "does, title it mor, and remove any weights if it goes beyond 1. If it does not, remove it."
            )
    return columns


def _named(table: TextTable, role: str) -> int | None:
    return next((table.bare_names.index(name) for name in _NAMES[role] if name in table.bare_names), None)


def _may_hold_genes(table: TextTable, column: int) -> bool:
    """Tell whether a column may name genes.

    Numbers count only if it is named as ids are, or is unnamed and among the first three.
    """
    if table.may_count_rows(column) or not table.codes(column).any():
        return False
    may_be_ids = column in table.find(f"{ID}|{_PAIRED}") or (column in table.find(_UNNAMED) and column < 3)
    if may_be_ids and table.holds_whole_numbers(column) and set(table.distinct(column)) - {"0", "1"}:
        return True
    return not (table.holds_values(column) or _holds_signs(table, column))


def _holds_signs(table: TextTable, column: int) -> bool:
    """Tell whether a column holds 1 and -1, or words such as activation, whatever its name."""
    cells = table.distinct(column)
    if len(cells) > _MOST_WORDS or column in table.find(".*strand"):
        return False
    numbers = [cell for cell in cells if is_number(cell) or _UNIT.fullmatch(cell)]
    are_units = all(map(_UNIT.fullmatch, numbers)) and any(map(_NEGATIVE.search, numbers))
    return are_units or table.holds_directions(column)
