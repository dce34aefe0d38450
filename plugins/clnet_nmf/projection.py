"""``--project``: fitting new samples on a saved W, by its method, on its genes and less its minima.

Genes of W that the data lacks get a warning, and those that W lacks or has all zero are not used. A W that
was fitted with ``--genes`` needs no option, since it has only those genes. A value below its minimum counts
as 0.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clnet import Context, InputError, Matrix, read_matrix
from clnet_nmf.arrays import Doubles, Indices
from clnet_nmf.backend import Method
from clnet_nmf.inputs import checked_factor, unnamed
from clnet_nmf.preparation import LeftOut, Prepared, check_values, listing, prepare
from clnet_nmf.selection import SAMPLE_NOT_FITTED, Selection, reduced
from clnet_nmf.solver import Fit

_POOR_RESIDUAL = 0.95
_FAR_WORSE = -4  # the share explained beyond the genes' means, at five times their squared error
_ENOUGH_SAMPLES = 5  # the means fit fewer samples too well to compare with


class _Origin(NamedTuple):
    """How a result was made. It has ``minima`` if those were subtracted."""

    method: Method
    theta: float | None
    minima: Path | None


def check_options(w: Matrix | None, minima: Matrix | None, genes: int | None) -> None:
    """Refuse ``--genes`` with ``--project``, and ``--minima`` without it."""
    if genes and w:
        raise InputError("With --project, the genes are those of W. Leave out --genes.")
    if minima and not w:
        raise InputError(
            "--minima belongs to --project. To subtract this data's own minima, use --subtract-minimum."
        )


def method_for(
    w: Matrix, method: Method | None, theta: float | None, context: Context
) -> tuple[Method, float | None]:
    """Return the method and theta. What the user left open is taken from the result that W lies in."""
    if made := _made_by(Path(w.source)):
        if method not in (None, made.method):
            context.warn(f"{w.source} was made with --method {made.method}, and is projected with {method}.")
            return method, theta
        return made.method, made.theta if theta is None else theta
    if method is None and np.allclose(w.values.sum(axis=0), 1, atol=1e-4):
        context.warn(f"{w.source}: its columns sum to 1, as nsNMF's do. Say with --method how it was made.")
    return method or "kl", theta


def find_minima(w: Matrix, given: Matrix | None, subtract: bool) -> Matrix | None:
    """Return the minima that were subtracted before W was fitted: as given, or from the result it lies in."""
    made = _made_by(Path(w.source))
    if made and not made.minima and (given or subtract):
        flag = "--minima" if given else "--subtract-minimum"
        raise InputError(
            f"{w.source} was fitted without --subtract-minimum, so new samples must be taken as they are. "
            f"Leave out {flag}."
        )
    if given or not (subtract or (made and made.minima)):
        return given
    if not (made and made.minima and made.minima.is_file()):
        raise InputError(
            f"New samples must lose the minima that were subtracted before {w.source} was fitted, not their "
            "own, and those are not beside it. Give that result's minima.tsv as --minima."
        )
    return read_matrix(made.minima)


def select_genes(
    data: Matrix, w: Matrix, minima: Matrix | None, clip: bool, precision: str, context: Context
) -> Selection:
    """Keep W's genes, less their ``minima``. A gene of zeros stays: it says that its factors are absent."""
    rows, of_w = _shared_genes(w, data, context)
    used, used_rows, subtracted = data, rows, None
    if minima:
        subtracted = _minima_for(minima, w, of_w)
        used, used_rows = reduced(data, rows, subtracted, context), np.arange(len(rows))
        _check_remainder(used, minima, context)
    extent = check_values(used, clip, context, used_rows)
    reason = f"{'at or below the minimum' if minima else 'zero'} on all of W's genes"
    left_out = LeftOut(data.source, context)
    left_out.add("sample", data.samples, extent.samples == 0, reason, SAMPLE_NOT_FITTED)
    v = prepare(used, extent, used_rows, precision, context)
    return Selection(replace(v, rows=rows), rows, subtracted, left_out, w.values[of_w], w.samples)


def describe_fit(w: Matrix, v: Prepared, fit: Fit, subtracted: bool, context: Context) -> None:
    """Keep W's column sums for the report, and warn if the fit suggests that the data is not on W's scale.

    The table is ``figure_data/weights.tsv``: each ``factor``, and its sum as ``weight``.
    """
    weights = {"factor": np.array(w.samples, object), "weight": fit.w.sum(axis=0, dtype=np.float64)}
    context.add_figure_data("weights", lambda: weights)
    squares = fit.outcome.squares
    remedy = "Check that it has the same genes and scale (logs or not) as the data that W was made from."
    if not subtracted and not _made_by(Path(w.source)):
        remedy += " If W was fitted with --subtract-minimum, give its minima.tsv as --minima."
    if (residual := np.sqrt(squares / v.squares)) > _POOR_RESIDUAL:
        context.warn(
            f"{w.source} explains next to nothing of this data: the relative residual is {residual:.2f}. "
            f"{remedy}"
        )
    elif len(v.columns) >= _ENOUGH_SAMPLES and (beyond := v.beyond_means(squares) or 0) < _FAR_WORSE:
        context.warn(
            f"{w.source} fits this data with {1 - beyond:,.0f} times the squared error of its genes' own "
            f"means. {remedy}"
        )


def _minima_for(minima: Matrix, w: Matrix, rows: Indices) -> Doubles:
    """Return the minimum for each of these rows of W."""
    row_of = {gene: row for row, gene in enumerate(minima.genes)}
    absent = [w.genes[row] for row in rows if w.genes[row] not in row_of]
    if absent or len(minima.samples) > 1:
        fault = f"lacks some genes of {w.source} {listing(absent)}" if absent else "has more than one column"
        raise InputError(f"{minima.source} {fault}. Give the minima.tsv of the result that W is from.")
    return minima.values[[row_of[w.genes[row]] for row in rows], 0]


def _check_remainder(rest: Matrix, minima: Matrix, context: Context) -> None:
    """Refuse data that has nothing above the minima. Warn if most values are not above them."""
    above = np.count_nonzero(rest.values if rest.sparse is None else rest.sparse.data)
    remedy = "Check that it has the same scale (logs or not) as the data that W was made from."
    if not above:
        raise InputError(f"{rest.source}: no value is above its gene's minimum in {minima.source}. {remedy}")
    if minima.values.all() and (share := 1 - above / len(rest.genes) / len(rest.samples)) > 0.5:
        context.warn(
            f"{rest.source}: {share:.0%} of the values are at or below their gene's minimum in "
            f"{minima.source}, and count as 0. {remedy}"
        )


def _made_by(file: Path) -> _Origin | None:
    """Read the ``run.json`` of the result that a W lies in, if it does."""
    for folder in file.parents[:2]:
        try:
            record = json.loads((folder / "run.json").read_bytes())
            if record["algorithm"] == "nmf" and file.relative_to(folder).as_posix() in record["files"]:
                minima = folder / "minima.tsv" if "minima.tsv" in record["files"] else None
                return _Origin(record["findings"]["method"], record["options"]["theta"], minima)
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return None


def _shared_genes(w: Matrix, data: Matrix, context: Context) -> tuple[Indices, Indices]:
    """Return the data's rows that W knows and loads on, and the same genes' rows in W."""
    values = checked_factor(w, w.values)
    names = w.genes
    # A W that was fitted with --genes on unnamed data has the chosen genes' positions as its names.
    is_subset = len(w.genes) < len(data.genes) and not unnamed(w.genes) and set(w.genes) <= set(data.genes)
    if (unnamed(w.genes) or unnamed(data.genes)) and not is_subset:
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
    of_w = np.array([loaded[data.genes[row]] for row in rows])
    if len(unseen := np.flatnonzero(values[of_w].sum(axis=0) <= 1e-9 * values.sum(axis=0))):
        context.warn(
            f"{w.source}: some factors load on none of the genes in use, so their rows of H mean nothing "
            f"{listing([w.samples[column] for column in unseen])}."
        )
    return np.array(rows), of_w
