"""From the counts to the matrix that ``programs`` factorises: its overdispersed genes, at unit variance.

Counts are held sparse, genes by cells. TPM, each cell scaled to a million, is never made: a product with it
is a product with the counts, after scaling the other side's cells.
"""

import re
from dataclasses import dataclass

import numpy as np

from clnet import Context, GeneList, InputError, Matrix, counts_layer, ops
from clnet_nmf.arrays import Doubles, Indices, Moments, Values, map_slabs, with_data
from clnet_nmf.preparation import LeftOut, Prepared, check_values, listing
from clnet_nmf.programs.clustering import LEAST_RUNS

_TOP_GENES = 20
_LOOKED_AT = 100_000
_LEAST_COUNT, _MOST_COUNT = 1e-30, 1e30


class Counts:
    """Sparse counts, each cell's factor ``to_tpm``, and the genes' moments before it (``raw``) and after."""

    def __init__(self, values: Values) -> None:
        self.values = values
        cells = values.shape[1]
        self.to_tpm: Doubles = np.empty(cells)

        def sums(span: slice, slab: Values) -> Doubles:
            self.to_tpm[span] = scale = 1e6 / np.add.reduceat(slab.data, slab.indptr[:-1])
            squared, ones = with_data(slab, np.square(slab.data)), np.ones(len(scale))
            return np.array([slab @ ones, squared @ ones, slab @ scale, squared @ scale**2])

        raw, raw_square, tpm, tpm_square = np.asarray(sum(map_slabs(values, sums))) / cells
        self.raw, self.tpm = Moments.of(raw, raw_square, cells), Moments.of(tpm, tpm_square, cells)

    @classmethod
    def of(cls, data: Matrix, cells: Indices) -> "Counts":
        """Take the counts of ``cells`` that each have a value above zero. Negatives become zero."""
        with ops.importing():
            from scipy.sparse import csc_array, hstack

        values: Values = data.sparse
        if values is None:
            values = hstack([csc_array(block) for _, block in data.blocks()], format="csc")
        if min(map_slabs(values, lambda _, slab: slab.data.min(initial=0))) < 0:
            values = values.maximum(0)
        return cls(values if len(cells) == len(data.samples) else values[:, cells])

    def tpm_times(self, by_cell: Doubles) -> Doubles:
        """Return TPM, genes by cells, times a matrix with a row for each cell."""
        scaled = by_cell * self.to_tpm[:, None]
        return np.asarray(sum(map_slabs(self.values, lambda span, slab: slab @ scaled[span])))

    def scaled_rows(self, genes: Indices, divisors: Doubles) -> Values:
        """Return these genes' counts, each over its divisor."""
        with ops.importing():
            from scipy.sparse import hstack

        def work(_: slice, slab: Values) -> Values:
            rows = slab[genes]
            rows.data /= divisors[rows.indices]
            rows.eliminate_zeros()
            return rows

        return hstack(list(map_slabs(self.values, work)), format="csc")


@dataclass(frozen=True)
class ChosenGenes:
    """V, and what the refits need beside it."""

    v: Prepared
    counts: Counts  # of all genes, in V's cells
    scaled: Values  # V, but sparse and in float64: each chosen gene's counts over its `sd`
    sd: Doubles
    left_out: LeftOut


def check_replicates(
    replicates: Matrix, data: Matrix, ranks: list[int], gene_list: GeneList | None
) -> tuple[int, Indices]:
    """Check ``--replicates``, and return the number of its runs and the data's rows for its genes."""
    runs, rest = divmod(len(replicates.genes), ranks[0])
    if gene_list or len(ranks) > 1:
        raise InputError("--replicates settles the genes and the rank. Give its one -k, and no --gene-list.")
    matches = (re.search(r"(?:factor|topic)(\d+)$", name) for name in replicates.genes)
    numbers = [int(found[1]) for found in matches if found]
    if numbers and max(numbers) != ranks[0]:
        raise InputError(
            f"{replicates.source}: its restarts have {max(numbers)} factors. Give -k {max(numbers)}."
        )
    if rest or runs < LEAST_RUNS or replicates.values.min() < 0:
        raise InputError(
            f"{replicates.source}: these {len(replicates.genes):,} rows are not the spectra of "
            f"{LEAST_RUNS} or more runs at k = {ranks[0]}. Give the replicates.tsv that --save-replicates "
            "wrote, and its -k."
        )
    rows = {gene: row for row, gene in enumerate(data.genes)}
    if absent := [gene for gene in replicates.samples if gene not in rows]:
        raise InputError(
            f"{data.source} lacks some genes of {replicates.source} {listing(absent)}. Give the counts that "
            "the replicates came from, read in the same way."
        )
    return runs, np.unique([rows[gene] for gene in replicates.samples])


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
    data: Matrix, genes: int | Indices, clip: bool, precision: str, context: Context
) -> ChosenGenes:
    """Make V of so many overdispersed ``genes``, or of these rows, without constant genes and empty cells."""
    extent = check_values(data, clip, context)
    cells = np.flatnonzero(extent.samples)
    if not _LEAST_COUNT < extent.samples[cells].min() <= extent.samples.max() < _MOST_COUNT:
        raise InputError(
            f"{data.source}: its cells' largest values run from {extent.samples[cells].min():g} to "
            f"{extent.samples.max():g}, so these are no counts. Give raw counts."
        )
    unfitted = "They are not fitted, and their usage is zero."
    left_out = LeftOut(data.source, context)
    left_out.add("cell", data.samples, extent.samples == 0, "all zero", unfitted)
    counts = Counts.of(data, cells)
    if (counts.values.data[:_LOOKED_AT] % 1).any():
        context.warn(
            f"{data.source}: the values are not whole numbers, and programs expects raw counts. If the file "
            "has those in another layer, choose it, as with --layer counts."
        )

    varied = (counts.tpm.variance > 0) & (counts.raw.variance > 0)
    left_out.add("gene", data.genes, ~varied, "constant", "They cannot be among the chosen genes.")
    if isinstance(genes, int):
        eligible = np.flatnonzero(varied)
        chosen = _overdispersed(counts.tpm, eligible, genes) if len(eligible) else eligible
        if len(chosen) < genes:
            context.note(f"Only {len(chosen):,} genes vary, so all of them are used.")
    else:
        chosen = np.sort(genes[varied[genes]])
    if not len(chosen):
        raise InputError(
            f"{data.source}: no gene varies between the cells, so there is nothing to fit. Check the file."
        )

    sd = counts.raw.sample_sd[chosen]
    scaled = counts.scaled_rows(chosen, sd)
    if not (filled := np.diff(scaled.indptr) > 0).all():
        names = [data.samples[cell] for cell in cells]
        left_out.add("cell", names, ~filled, "zero on all the chosen genes", unfitted)
        cells, scaled = cells[filled], scaled[:, filled]
        counts = Counts(counts.values[:, filled])
    values = with_data(scaled, scaled.data.astype(precision))
    values = values.toarray(order="C") if data.sparse is None else values
    return ChosenGenes(Prepared.of(values, chosen, cells), counts, scaled, sd, left_out)


def _overdispersed(tpm: Moments, eligible: Indices, count: int) -> Indices:
    """Return the genes whose Fano factor most exceeds what their mean would give, in the input's order."""
    mean = tpm.mean[eligible]
    fano = tpm.variance[eligible] / mean
    a_squared = (fano / mean)[np.argsort(-mean, kind="stable")[:_TOP_GENES]].min()
    usual = np.ones(len(eligible), bool)
    for values in (mean, fano):
        low, high = np.percentile(values, [10, 90])
        usual &= (low < values) & (values < high)
    b_squared = np.median(fano[usual] if usual.any() else fano)
    return np.sort(eligible[np.argsort(-fano / (a_squared * mean + b_squared), kind="stable")[:count]])
