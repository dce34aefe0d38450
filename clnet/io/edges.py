"""A table of edges, in the layouts of the programs and databases that write one."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from clnet.errors import InputError, examples, shorten
from clnet.io.listfile import with_corner
from clnet.io.log import Log
from clnet.io.sheet import Sheet
from clnet.io.table.cells import is_number
from clnet.io.table.fields import trimmed
from clnet.io.vocabulary import bare

Floats = NDArray[np.float64]

# The titles for each role, the most telling first. A value is a weight that may carry the mode as its sign.
_TITLES = {
    "regulator": "sourcegenesymbol sourcesymbol regulator regulatorvalues regulators tf tfs "
    "transcriptionfactor regulatorygene source from set",
    "target": "targetgenesymbol targetsymbol target targetvalues targets targetgene to gene genesymbol name",
    "mode": "mor tfmode mode modeofregulation sign effect regulation direction rho sccvalues spearman",
    "weight": "likelihood mi mivalues importance",
    "value": "weight score value",
    "up": "isstimulation",
    "down": "isinhibition",
}
_WORDS = {
    1.0: "+ up positive activation activates activate activator stimulation",
    -1.0: "- down negative repression represses repress repressor inhibition inhibits",
    0.0: "+- ? unknown dual both",
}
_MODES = {word: mode for mode, words in _WORDS.items() for word in words.split()}
_LOOKED_AT = 100
_TRUTH = {"true": 1.0, "false": 0.0}
_REMEDY = (
    "Give the table a header with the titles regulator and target, and if it has them mor and likelihood."
)


class Edges(NamedTuple):
    names: tuple[str, ...]
    regulator: NDArray[np.intp]
    target: NDArray[np.intp]
    mode: Floats | None
    weight: Floats | None


class _Table(NamedTuple):
    """Cells by role. ``rows`` are their places in the sheet."""

    cells: dict[str, Sequence[str]]
    rows: Sequence[int]
    titles: dict[str, str]


def read_edges(sheet: Sheet, log: Log) -> Edges:
    ending = sheet.name.lower().rpartition(".")[2]
    table = _by_lines(sheet, ending) if ending in ("gmt", "sif", "adj") else _by_columns(sheet, log)
    if not table.rows:
        log.fail("there are no edges in it. Check the step that wrote it.")

    def fail(role: str, edge: int, wanted: str) -> NoReturn:
        title, cell = table.titles.get(role, f"the {role}"), shorten(table.cells[role][edge])
        raise InputError(f"{sheet.place(table.rows[edge])}: {title} is {cell!r}. It must be {wanted}.")

    def numbers(role: str, words: dict[str, float], wanted: str) -> Floats | None:
        if role not in table.cells:
            return None
        values = _parsed(table.cells[role], words)
        wrong = ~np.isfinite(values) | ((values < 0) & (role == "weight"))
        if wrong.any():
            fail(role, int(wrong.argmax()), wanted)
        return values

    for role in ("regulator", "target"):
        if "" in table.cells[role]:
            fail(role, table.cells[role].index(""), "a gene's name")
    mode = numbers("mode", _MODES, "a number from -1 to 1, or activation, repression or unknown")
    weight = numbers("weight", {}, "a number that is not negative")
    up, down = (numbers(role, _TRUTH, "True or False") for role in ("up", "down"))
    if mode is None and up is not None and down is not None:
        mode = up - down
    if weight is None and (value := numbers("value", _MODES, "a number")) is not None:
        signed = (value < 0).any() or np.isin(value, (0, 1)).all()
        mode, weight = np.sign(value) if mode is None and signed else mode, np.abs(value)
        if not np.isin(value, (-1, 0, 1)).all() and mode is not None:
            log.note("signed weights", "the weights count by their size, and the modes by their sign.")
        elif not any(map(is_number, set(table.cells["value"]))):  # they are modes, in words
            mode, weight = value, None
    if mode is not None and (beyond := np.abs(mode) > 1).any():
        if weight is not None:
            fail("mode", int(beyond.argmax()), "from -1 to 1")
        mode, weight = np.sign(mode), np.abs(mode)
        log.note("signed weights", "the modes go beyond 1, so their size is taken as a weight.")
    return _merged(table.cells["regulator"], table.cells["target"], mode, weight, log)


def _parsed(cells: Sequence[str], words: dict[str, float]) -> Floats:
    """NaN stands for a cell that is neither a number nor one of the words."""

    def parse(cell: str) -> float:
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            return words.get(cell.lower(), np.nan)

    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return np.array(list(map(parse, cells)))


def _by_columns(sheet: Sheet, log: Log) -> _Table:
    rows = with_corner(sheet.rows)
    if not rows:
        return _Table({}, [], {})
    titles = list(map(bare, rows[0]))
    found = {role: [titles.index(t) for t in names.split() if t in titles] for role, names in _TITLES.items()}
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
    named = {role: rows[0][at] if first else f"column {at + 1}" for role, at in columns.items()}
    if len(trimmed(rows[0])) - (not rows[0][0]) > len(columns):
        log.note("chose columns", f"the edges are read from {', '.join(named.values())}.")
    cells: dict[str, Sequence[str]] = {
        role: [row[at] for row in rows[first:]] for role, at in columns.items()
    }
    return _Table(cells, range(first, len(rows)), named)


def _by_position(rows: list[list[str]], titled: dict[str, int], log: Log) -> tuple[dict[str, int], int]:
    """The columns of a table whose titles, if any, do not name both ends, and the row of its first edge."""
    start = int(not rows[0][0])  # after the rows' numbers
    width = max(len(trimmed(row)) for row in rows[:_LOOKED_AT])
    top, last = (rows[0] + [""] * width)[start:width], trimmed(rows[-1][start:])
    if len(top) < 2:
        log.fail(f"an edge takes two columns, and this has one. {_REMEDY}")
    # A word above the numbers is a title, unless the cells beside it are genes: then it is a bad number.
    worded = len(top) > 2 and any(map(is_number, last[2:3])) and not is_number(top[2])
    header = bool(start or titled) or (worded and not any({*top[:2]}.intersection(row) for row in rows[1:]))
    if len(top) == 3 and all(row[1].lower() in _MODES for row in rows[:_LOOKED_AT] if len(row) > 1):
        return {"regulator": 0, "mode": 1, "target": 2}, 0
    if len(top) > 3 and (header or last[2:3] == [] or last[2].lower() not in _MODES):
        log.fail(f"it is not clear what its columns are ({examples(top)}). {_REMEDY}")
    columns = {"regulator": start, "target": start + 1}
    if any(columns.get(role, start + 2) != at for role, at in titled.items()):
        log.fail(f"it is not clear which of its columns ({examples(top)}) is the regulator. {_REMEDY}")
    if len(top) > 2:
        columns[next((role for role in ("mode", "weight") if role in titled), "value")] = start + 2
    (log.warn if header else log.note)(
        "chose columns", "the first column is taken as the regulator, and the second as the target."
    )
    return columns, int(header)


def _by_lines(sheet: Sheet, ending: str) -> _Table:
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
    elif ending == "sif" and any(relation.lower() in _MODES for relation in set(third)):
        cells["mode"] = [relation if relation.lower() in _MODES else "unknown" for relation in third]
    return _Table(cells, rows, {})


def _merged(
    regulators: Sequence[str], targets: Sequence[str], mode: Floats | None, weight: Floats | None, log: Log
) -> Edges:
    """In order of name. An edge that is listed several times gets its mean mode and weight."""
    names = tuple(sorted({*regulators, *targets}))
    place = {name: at for at, name in enumerate(names)}
    first, second = (np.fromiter(map(place.__getitem__, side), np.int64) for side in (regulators, targets))
    pairs, pair_of, counts = np.unique(first * len(names) + second, return_inverse=True, return_counts=True)
    regulator, target = np.divmod(pairs, len(names))
    if repeated := [f"{names[regulator[at]]} to {names[target[at]]}" for at in np.flatnonzero(counts > 1)]:
        message = f"some edges are listed more than once ({len(repeated):,}): {examples(repeated, 3)}."
        log.warn("merged edges", f"{message} Each counts once, with its mean mode and weight.", repeated)
    mode, weight = (None if each is None else np.bincount(pair_of, each) / counts for each in (mode, weight))
    return Edges(names, regulator, target, mode, weight)
