"""What ``nmf`` is to fit: the genes and samples of the data that take part, and any W that is kept fixed."""

from dataclasses import dataclass, replace

import numpy as np

from clnet import Context, InputError, Matrix
from clnet_nmf import projection
from clnet_nmf.backend import Array
from clnet_nmf.preparation import LeftOut, Prepared, measure, prepare
from clnet_nmf.reduction import Reduction, choose_reduction

_NO_SAMPLE = "They are not fitted, are zero in H and have no cluster."


@dataclass(frozen=True)
class Target:
    """V, the ``reduction`` that led to it from the data, and in a projection W's rows for its genes."""

    v: Prepared
    reduction: Reduction
    fixed_w: Array | None = None


def check_options(genes: int | None, project: Matrix | None, minima: Matrix | None) -> None:
    if genes and project:
        raise InputError("With --project, the genes are those of W. Leave out --genes.")
    if minima and not project:
        raise InputError(
            "--minima belongs to --project. To subtract this data's own minima, use --subtract-minimum."
        )


def for_fitting(
    data: Matrix,
    genes: int | None,
    subtract: bool,
    clip: bool,
    precision: str,
    left_out: LeftOut,
    context: Context,
) -> Target:
    """Prepare the data for a factorisation. Without ``genes`` or ``subtract``, only zeros are left out."""
    reduction, used = Reduction(np.arange(len(data.genes)), None), data
    if genes or subtract:
        if clip or not subtract:  # report or refuse negative values, of which the reduced data has none
            measure(data, clip, context)
        reduction = choose_reduction(data, genes, subtract, clip, context)
        used = reduction.apply(data, context)
    extent = measure(used, clip, context)
    reason, outcome = "constant" if subtract else "all zero", "They are not fitted, and are zero in W."
    left_out.add("gene", used.genes, np.flatnonzero(~extent.genes), reason, outcome)
    reason = (
        "at or below every gene's minimum" if subtract else "all zero" + " on the chosen genes" * bool(genes)
    )
    left_out.add("sample", data.samples, np.flatnonzero(extent.samples == 0), reason, _NO_SAMPLE)
    v = prepare(
        used, extent, np.flatnonzero(extent.genes), np.flatnonzero(extent.samples), precision, context
    )
    return Target(replace(v, rows=reduction.rows[v.rows]), reduction)


def for_projection(
    data: Matrix,
    w: Matrix,
    minima: Matrix | None,
    clip: bool,
    precision: str,
    left_out: LeftOut,
    context: Context,
) -> Target:
    """Prepare the data for a fixed W. A gene of zeros stays in, since it says that its factors are absent."""
    rows, of_w = projection.shared_genes(w, data, context)
    reduction = Reduction(rows, projection.minima_for(minima, w, of_w) if minima else None)
    used, kept = (reduction.apply(data, context), np.arange(len(rows))) if minima else (data, rows)
    if minima:
        projection.check_remainder(used, minima, context)
    extent = measure(used, clip, context, kept)
    reason = f"{'at or below the minimum' if minima else 'zero'} on all of W's genes"
    left_out.add("sample", data.samples, np.flatnonzero(extent.samples == 0), reason, _NO_SAMPLE)
    v = prepare(used, extent, kept, np.flatnonzero(extent.samples), precision, context)
    return Target(replace(v, rows=rows), reduction, w.values[of_w])
