"""Which cells of a table of edges are what, in the layouts of the programs and databases that write one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from clnet.errors import InputError, examples
from clnet.inputs.listfile import with_corner
from clnet.read.log import Log
from clnet.read.sheet import Sheet
from clnet.read.table.cells import is_number
from clnet.read.table.fields import trimmed
from clnet.read.vocabulary import bare

_SUFFIXES = "genesymbol", "symbol", "genename", "name", "", "s", "gene", "values", "geneid", "id"
# The titles for each role, the most telling first. A value is a weight that may carry the mode as its sign.
_TITLES = {
    "regulator": [
        stem + suffix
        for stem in ("regulator", "tf", "transcriptionfactor", "regulatory", "source", "from", "set")
        for suffix in _SUFFIXES
    ],
    "target": [*(stem + suffix for stem in ("target", "to", "gene") for suffix in _SUFFIXES), "name"],
    "mode": [
        *("mor", "moa", "tfmode", "mode", "modeofregulation", "sign", "effect", "regulation", "direction"),
        *("rho", "sccvalues", "spearman", "spearcor", "correlation", "cor"),
    ],
    "weight": ["likelihood", "mi", "mivalues", "importance"],
    "value": ["weight", "score", "value", "coefmean", "coef", "coefficient"],
    "up": ["consensusstimulation", "isstimulation"],
    "down": ["consensusinhibition", "isinhibition"],
}
_WORDS = {
    1.0: "+ up positive activation activates activate activator stimulation",
    -1.0: "- down negative repression represses repress repressor inhibition inhibits",
    0.0: "+- ? unknown dual both",
}
MODES = {word: mode for mode, words in _WORDS.items() for word in words.split()}
_LOOKED_AT = 100
_REMEDY = (
    "Give the table a header with the titles regulator and target, and if it has them mor and likelihood."
)


class Cells(NamedTuple):
    """Cells by role. ``rows`` are their places in the sheet."""

    cells: dict[str, Sequence[str]]
    rows: Sequence[int]
    titles: dict[str, str]


def cells_by_role(sheet: Sheet, log: Log) -> Cells:
    ending = sheet.name.lower().rpartition(".")[2]
    table = _by_lines(sheet, ending) if ending in ("gmt", "sif", "adj") else _by_columns(sheet, log)
    if not table.rows:
        log.fail("there are no edges in it. Check the step that wrote it.")
    return table


def _by_columns(sheet: Sheet, log: Log) -> Cells:
    rows = with_corner(sheet.rows)
    if not rows:
        return Cells({}, [], {})
    if any("TargetGenes" in row for row in rows[:3]):
        log.fail("this is pySCENIC's table of motifs. Have pyscenic ctx write its regulons to a .gmt file.")
    numbered = rows[0][0] and any(map(is_number, rows[0][2:3]))  # then SET, TF or RHO is a gene
    titles = [] if numbered else list(map(bare, rows[0]))
    found = {role: [titles.index(t) for t in names if t in titles] for role, names in _TITLES.items()}
    columns = {role: places[0] for role, places in found.items() if places}
    first = 1
    if not {"regulator", "target"} <= columns.keys():
        columns, first = _by_position(rows, columns, log)
    elif "weight" in columns:
        columns.pop("value", None)
    width = max(columns.values()) + 1
    for number, row in enumerate(rows):
        if len(row) < width or (len(row) > len(rows[0]) and any(row[len(rows[0]) :])):
            raise InputError(
                f"{sheet.place(number)}: this row has {len(row)} cells, and the first has {len(rows[0])}. "
                "Give one edge to a row, with every cell filled."
            )
    if not {"mode", "up"} & columns.keys():
        columns |= _worded_modes(rows[first:], set(range(len(rows[0]))) - {*columns.values()})
    named = {role: rows[0][at] if first else f"column {at + 1}" for role, at in columns.items()}
    if len(trimmed(rows[0])) - (not rows[0][0]) > len(columns):
        log.note("chose columns", f"the edges are read from {', '.join(named.values())}.")
    cells: dict[str, Sequence[str]] = {
        role: [row[at] for row in rows[first:]] for role, at in columns.items()
    }
    return Cells(cells, range(first, len(rows)), named)


def _worded_modes(rows: list[list[str]], unused: set[int]) -> dict[str, int]:
    """A column of words such as activation and repression holds the modes, whatever its title."""
    for at in sorted(unused):
        if all(len(row) > at and row[at].lower() in MODES for row in rows):
            return {"mode": at}
    return {}


def _by_position(rows: list[list[str]], titled: dict[str, int], log: Log) -> tuple[dict[str, int], int]:
    """The columns of a table whose titles, if any, do not name both ends, and the row of its first edge."""
    start = int(not rows[0][0])  # after the rows' numbers
    width = max(len(trimmed(row)) for row in rows[:_LOOKED_AT])
    top, last = (rows[0] + [""] * width)[start:width], trimmed(rows[-1][start:])
    if len(top) < 2:
        log.fail(f"an edge takes two columns, and this has one. {_REMEDY}")
    if not start and any({*top[:2]}.intersection(row) for row in rows[1:]):  # only genes come again
        header, titled = False, {}
    else:
        header = bool(start or titled) or (
            len(top) > 2 and any(map(is_number, last[2:3])) and not is_number(top[2])
        )
    if len(top) == 3 and all(row[1].lower() in MODES for row in rows[:_LOOKED_AT] if len(row) > 1):
        return {"regulator": 0, "mode": 1, "target": 2}, 0
    if len(top) > 3 and (header or last[2:3] == [] or last[2].lower() not in MODES):
        log.fail(f"it is not clear what its columns are ({examples(top)}). {_REMEDY}")
    columns = {"regulator": start, "target": start + 1}
    if any(columns.get(role, start + 2) != at for role, at in titled.items()):
        log.fail(f"it is not clear which of its columns ({examples(top)}) is the regulator. {_REMEDY}")
    if roles := [role for role in ("mode", "weight", "value") if role in titled]:
        columns[roles[0]] = start + 2
    elif len(top) > 2 and (not header or re.fullmatch(r"[VX]?\d+", top[2])):
        columns["value"] = start + 2  # under any other title it may be a p-value
    (log.warn if header else log.note)(
        "chose columns", "the first column is taken as the regulator, and the second as the target."
    )
    return columns, int(header)


def _by_lines(sheet: Sheet, ending: str) -> Cells:
    """A line is a regulator and its targets: after a description (GMT) or a relation (SIF), or each with its
    MI (ARACNe's adj)."""
    edges: list[tuple[int, str, str, str]] = []
    for number, row in enumerate(map(trimmed, sheet.rows)):
        if ending != "adj":
            edges += [(number, row[0], target, row[1]) for target in row[2:] if target]
        elif not row[0].startswith(">"):
            edges += [(number, row[0], *pair) for pair in zip(row[1::2], [*row[2::2], ""], strict=False)]
    rows, regulators, targets, third = zip(*edges, strict=True) if edges else [()] * 4
    cells: dict[str, Sequence[str]] = {"regulator": regulators, "target": targets}
    if ending == "adj":
        cells["weight"] = third
    elif ending == "sif" and any(relation.lower() in MODES for relation in set(third)):
        cells["mode"] = [relation if relation.lower() in MODES else "unknown" for relation in third]
    return Cells(cells, rows, {})
