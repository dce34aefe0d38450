"""Fitting new samples on a saved W: the genes that both have, and the method that made W."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix
from clnet_nmf.backend import Method
from clnet_nmf.given import checked, unnamed
from clnet_nmf.wording import listing

_POOR_RESIDUAL = 0.95


def method_for(
    w: Matrix, method: Method | None, theta: float | None, context: Context
) -> tuple[Method, float | None]:
    """What the user left open is taken from the result that W lies in."""
    if made := _made_by(Path(w.source)):
        if method not in (None, made[0]):
            context.warn(f"{w.source} was made with --method {made[0]}, and is projected with {method}.")
            return method, theta
        return made[0], made[1] if theta is None else theta
    if method is None and np.allclose(w.values.sum(axis=0), 1, atol=1e-4):
        context.warn(f"{w.source}: its columns sum to 1, as nsNMF's do. Say with --method how it was made.")
    return method or "kl", theta


def _made_by(file: Path) -> tuple[Method, float | None] | None:
    for folder in file.parents[:2]:
        try:
            record = json.loads((folder / "run.json").read_bytes())
            if record["algorithm"] == "nmf" and file.relative_to(folder).as_posix() in record["files"]:
                return record["findings"]["method"], record["options"]["theta"]
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return None


def shared_genes(w: Matrix, data: Matrix, context: Context) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The data's rows that W knows and loads on, and those rows of W."""
    values, names = checked(w, w.values, 0), w.genes
    if unnamed(w.genes) or unnamed(data.genes):
        if len(w.genes) != len(data.genes):
            raise InputError(
                f"{w.source} has {len(w.genes):,} rows and {data.source} has {len(data.genes):,}, and "
                "without names they cannot be matched. Name the genes in both."
            )
        context.note(f"Without names, the genes of {w.source} and {data.source} are matched by position.")
        names = data.genes
    loaded = {names[row]: row for row in np.flatnonzero(values.any(axis=1))}
    rows = [row for row, gene in enumerate(data.genes) if gene in loaded]
    if len(rows) < values.shape[1]:
        raise InputError(
            f"{data.source} has {len(rows):,} of the genes of {w.source} {listing(list(loaded), 3)}, "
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
        context.note(f"Genes of {data.source} without a loading in {w.source} are not used ({unused:,}).")
    shared = values[[loaded[data.genes[row]] for row in rows]]
    if len(blind := np.flatnonzero(shared.sum(axis=0) <= 1e-9 * values.sum(axis=0))):
        context.warn(
            f"{w.source}: some factors load on none of the genes in use, so their rows of H mean nothing "
            f"{listing([w.samples[column] for column in blind])}."
        )
    return np.array(rows), shared


def warn_if_poor(w: Matrix, residual: float, context: Context) -> None:
    if residual > _POOR_RESIDUAL:
        context.warn(
            f"{w.source} explains next to nothing of this data: the relative residual is {residual:.2f}. "
            "Check that it has the same genes and scale (logs or not) as the data that W was made from."
        )
