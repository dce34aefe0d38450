"""From the input to the matrix that is factorised, with a word on every gene and cell that is left out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet import Context, InputError, Matrix, counts_layer
from clnet_nmf.backend import with_data
from clnet_nmf.preparation import LeftOut, Prepared, from_values, measure
from clnet_nmf.programs.counts import Counts, overdispersed
from clnet_nmf.programs.refit import Refitter

_LOOKED_AT = 100_000
_COUNT_SCALES = 1e-30, 1e30


@dataclass(frozen=True)
class Selection:
    v: Prepared
    refitter: Refitter


def raw_counts(data: Matrix, context: Context) -> Matrix:
    """Return the matrix, or if it has negative values, as a scaled X does, the counts in another layer."""
    if data.sparse is not None and data.sparse.data.min(initial=0) >= 0:
        return data
    for samples, block in data.blocks():
        if block.min() < 0:
            if counts := counts_layer(data, context):
                return counts
            gene, cell = np.argwhere(block < 0)[0]
            raise InputError(
                f"{data.source}: some values are negative, such as {block[gene, cell]:g} for gene "
                f"{data.genes[gene]}, cell {data.samples[samples.start + cell]}, so they are no counts. "
                "Scaled values and residuals cannot be turned back. Give the raw counts; an h5ad file may "
                "keep them in a layer named counts."
            )
    return data


def choose_genes(
    data: Matrix,
    genes: int | NDArray[np.intp],
    clip: bool,
    precision: str,
    left_out: LeftOut,
    context: Context,
) -> Selection:
    """``genes`` is how many to choose, or their rows."""
    extent = measure(data, clip, context)
    cells = np.flatnonzero(extent.samples)
    if not _COUNT_SCALES[0] < extent.samples[cells].min() <= extent.samples.max() < _COUNT_SCALES[1]:
        raise InputError(
            f"{data.source}: its cells' largest values run from {extent.samples[cells].min():g} to "
            f"{extent.samples.max():g}, so these are no counts. Give raw counts."
        )
    unfitted = "They are not fitted, and their usage is zero."
    left_out.add("cell", data.samples, np.flatnonzero(extent.samples == 0), "all zero", unfitted)
    counts = Counts.of(data, cells)
    if (counts.values.data[:_LOOKED_AT] % 1).any():
        context.warn(
            f"{data.source}: the values are not whole numbers, and programs expects raw counts. If the file "
            "has those in another layer, choose it, as with --layer counts."
        )

    tpm, raw = counts.tpm, counts.raw
    varied = (tpm.variance > 0) & (raw.variance > 0)
    left_out.add(
        "gene", data.genes, np.flatnonzero(~varied), "constant", "They cannot be among the chosen genes."
    )
    if isinstance(genes, int):
        chosen = overdispersed(tpm, np.flatnonzero(varied), genes) if varied.any() else np.flatnonzero(varied)
        if len(chosen) < genes:
            context.note(f"Only {len(chosen):,} genes vary, so all of them are used.")
    else:
        chosen = np.sort(genes[varied[genes]])
    if not len(chosen):
        raise InputError(
            f"{data.source}: no gene varies between the cells, so there is nothing to fit. Check the file."
        )

    sd = raw.sample_sd[chosen]
    scaled = counts.scaled_rows(chosen, sd)
    if not (filled := np.diff(scaled.indptr) > 0).all():
        left_out.add("cell", data.samples, cells[~filled], "zero on all the chosen genes", unfitted)
        cells, scaled, counts = cells[filled], scaled[:, filled], Counts(counts.values[:, filled])
    values = with_data(scaled, scaled.data.astype(precision))
    values = values.toarray(order="C") if data.sparse is None else values
    return Selection(from_values(values, chosen, cells), Refitter(counts, chosen, scaled, sd))
