"""``--where``: choosing profiles by their annotations."""

import math
import operator
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, ops
from clnet_connect.facts import ProfileFacts
from clnet_connect.titles import MISSING
from clnet_connect.wording import nearest_first

_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meeting(conditions: Sequence[str], facts: ProfileFacts, count: int) -> NDArray[np.intp]:
    """The profiles that meet all the conditions. Several ``=`` on one column are alternatives."""
    tests: dict[str, NDArray[np.bool_]] = {}
    for condition in conditions:
        if not (found := _CONDITION.fullmatch(condition)):
            raise InputError(
                f"--where is {condition!r}. Write it as COLUMN=VALUE, as in cell_id=MCF7,A375, or with one "
                "of !=, <, <=, > and >=, in quotes."
            )
        title, sign, value = found.groups()
        column = facts.column(title, "--where")
        wanted = _satisfying(condition, sign, value, column)
        key = title + "=" if sign in ("=", "==") else condition
        tests[key] = tests.get(key, np.False_) | np.fromiter(map(wanted.__contains__, column), bool, count)
    kept = np.flatnonzero(np.logical_and.reduce([np.ones(count, bool), *tests.values()]))
    if not len(kept):
        counts = ", ".join(f"{key.removesuffix('=')} keeps {test.sum():,}" for key, test in tests.items())
        raise InputError(f"No profile meets every --where: of {count:,}, {counts}. Loosen a condition.")
    return kept


def _satisfying(condition: str, sign: str, value: str, column: Sequence[str]) -> set[str]:
    present = dict.fromkeys(column)
    if sign in _COMPARISONS:
        numbers = {cell: _number(cell) for cell in present if cell.lower() not in MISSING}
        if others := [
            text for text, number in {**numbers, value: _number(value)}.items() if math.isnan(number)
        ]:
            raise InputError(
                f"--where {condition} compares numbers, and these are none: "
                f"{ops.examples(map(repr, others), 3)}. List the values to keep after =."
            )
        return {cell for cell, number in numbers.items() if _COMPARISONS[sign](number, _number(value))}
    values = [value] if value in present else [part.strip() for part in value.split(",")]
    cells = set[str]()
    for each in values:
        if not (equal := {each} if each in present else {c for c in present if _number(c) == _number(each)}):
            raise InputError(
                f"--where {condition}: no profile has the value {each!r}. "
                f"Choose among: {nearest_first(each, filter(None, present))}."
            )
        cells |= equal
    return set(present) - cells if sign == "!=" else cells


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
