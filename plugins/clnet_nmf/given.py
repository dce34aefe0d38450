"""Factors that the user gives, as a start or to project on, matched to the data by label."""

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix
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
        if names == labels or (len(names) == len(labels) and (_unnamed(names) or _unnamed(labels))):
            return _checked(given, values[places], exponent)
        rows = {name: row for row, name in enumerate(names)}
        if not _unnamed(names) and all(name in rows for name in wanted):
            return _checked(given, values[[rows[name] for name in wanted]], exponent)
    known = set(ways[0][0])
    absent = [name for name in wanted if name not in known]
    problem = (
        f"it lacks some of the data's {axis}s {listing(absent)}" if absent else f"its {axis}s have no names"
    )
    raise InputError(
        f"{given.source}: {problem}. A start needs {'a row' if axis == 'gene' else 'a column'} for each of "
        f"the {len(labels):,} {axis}s, with the data's names or with none."
    )


def shared_genes(w: Matrix, data: Matrix, context: Context) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The data's rows that W knows and loads on, and those rows of W."""
    values = _checked(w, w.values, 0)
    if (_unnamed(w.genes) or _unnamed(data.genes)) and len(w.genes) != len(data.genes):
        raise InputError(
            f"{w.source} has {len(w.genes):,} genes and {data.source} has {len(data.genes):,}, and without "
            "names they cannot be matched. Name the genes in both."
        )
    names = data.genes if _unnamed(w.genes) or _unnamed(data.genes) else w.genes
    loaded = {names[row]: row for row in np.flatnonzero(values.any(axis=1))}
    rows = [row for row, gene in enumerate(data.genes) if gene in loaded]
    if len(rows) < values.shape[1]:
        raise InputError(
            f"{data.source} has only {len(rows):,} of the genes of {w.source} {listing(list(loaded), 3)}, "
            f"and needs at least {values.shape[1]:,}. Give the W.tsv of an earlier result, and name the "
            "genes as it does; if they are in columns, use --transpose."
        )
    present = set(data.genes)
    if absent := [gene for gene in loaded if gene not in present]:
        context.warn(
            f"{data.source} lacks some genes of {w.source} {listing(absent)}. "
            f"The fit uses the other {len(rows):,}."
        )
    if unused := len(data.genes) - len(rows):
        context.note(f"{unused:,} genes of {data.source} have no loading in {w.source}, and are not used.")
    return np.array(rows), values[[loaded[data.genes[row]] for row in rows]]


def _unnamed(labels: tuple[str, ...]) -> bool:
    return all(label == str(number) for number, label in enumerate(labels))


def _checked(given: Matrix, values: NDArray[np.float64], exponent: int) -> NDArray[np.float64]:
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
