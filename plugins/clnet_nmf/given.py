"""Factors that the user gives, as a start, matched to the data by label."""

import numpy as np
from numpy.typing import NDArray

from clnet import InputError, Matrix
from clnet_nmf.wording import listing

_LARGEST = 2.0**60


def start_factor(
    given: Matrix, labels: tuple[str, ...], places: NDArray[np.intp], axis: str, exponent: int = 0
) -> NDArray[np.float64]:
    """A row for each of the ``places`` among the data's genes or samples, times 2 to the ``exponent``.

    H may lie either way, since NMF-mGPU's native form has it transposed.
    """
    ways = [(given.genes, given.values), (given.samples, given.values.T)]
    ways = ways[:1] if axis == "gene" else ways[::-1]
    wanted = [labels[place] for place in places]
    for names, values in ways:
        if names == labels or (len(names) == len(labels) and (unnamed(names) or unnamed(labels))):
            return checked(given, values[places], exponent)
        rows = {name: row for row, name in enumerate(names)}
        if not unnamed(names) and all(name in rows for name in wanted):
            return checked(given, values[[rows[name] for name in wanted]], exponent)
    known = set(ways[0][0])
    absent = [name for name in wanted if name not in known]
    problem = (
        f"it lacks some of the data's {axis}s {listing(absent)}" if absent else f"its {axis}s have no names"
    )
    raise InputError(
        f"{given.source}: {problem}. A start needs {'a row' if axis == 'gene' else 'a column'} for each of "
        f"the {len(labels):,} {axis}s, with the data's names or with none."
    )


def in_order_of(w0: Matrix, h0: Matrix, h: NDArray[np.float64]) -> NDArray[np.float64]:
    """H's columns, in W's order if both name the same factors."""
    for names in (h0.genes, h0.samples):
        if len(names) == h.shape[1] and sorted(names) == sorted(set(w0.samples)):
            return h[:, [names.index(name) for name in w0.samples]]
    return h


def unnamed(labels: tuple[str, ...]) -> bool:
    return all(label == str(number) for number, label in enumerate(labels))


def checked(given: Matrix, values: NDArray[np.float64], exponent: int) -> NDArray[np.float64]:
    if len(negative := np.argwhere(given.values < 0)):
        row, column = negative[0]
        raise InputError(
            f"{given.source}: row {given.genes[row]}, column {given.samples[column]} is negative. "
            "A factor holds no value below zero."
        )
    with np.errstate(over="ignore"):
        values = np.ldexp(values, exponent)
    if not 1 / _LARGEST < values.max() < _LARGEST:
        raise InputError(
            f"{given.source}: its largest value is {given.values.max():g}, which is too far from the scale "
            "of the data. Give factors whose product is about as large as the data."
        )
    return values
