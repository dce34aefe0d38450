"""From the cells of a table of edges to each edge's ends, mode and weight."""

import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from clnet.errors import InputError, examples, shorten
from clnet.inputs.edge_layouts import MODES, cells_by_role
from clnet.read.log import Log
from clnet.read.sheet import Sheet
from clnet.read.table.cells import is_number

Floats = NDArray[np.float64]

_SIGNED_NAME = re.compile(r"(.+?)_?\(([+-])\)")  # as pySCENIC names its regulons
_TRUTH = {"true": 1.0, "false": 0.0}


class Edges(NamedTuple):
    names: tuple[str, ...]
    regulator: NDArray[np.intp]
    target: NDArray[np.intp]
    mode: Floats | None
    weight: Floats | None


def read_edges(sheet: Sheet, log: Log) -> Edges:
    table = cells_by_role(sheet, log)
    _move_signs_from_names(table.cells)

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
    mode = numbers("mode", MODES, "a number from -1 to 1, or activation, repression or unknown")
    weight = numbers("weight", {}, "a number that is not negative")
    up, down = (numbers(role, _TRUTH, "True or False") for role in ("up", "down"))
    if mode is None and up is not None and down is not None:
        mode = up - down
    if weight is None and (value := numbers("value", MODES, "a number")) is not None:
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


def _move_signs_from_names(cells: dict[str, Sequence[str]]) -> None:
    if "mode" not in cells and all(map(_SIGNED_NAME.fullmatch, cells["regulator"])):
        cells["mode"] = [name[-2] for name in cells["regulator"]]
        cells["regulator"] = [_SIGNED_NAME.sub(r"\1", name) for name in cells["regulator"]]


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
