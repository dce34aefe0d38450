"""From each rank's restarts to its programs, their tables and the summary.

If fewer than k spectra pass the density filter, that k has no programs. Its ``replicates.tsv`` and
``density.tsv`` are kept all the same; if no k has programs, in a folder that ends in ``.unfinished``.
"""

from collections.abc import Iterable

import numpy as np

from clnet import Context, Grid, Matrix, Symbols, Table, ops
from clnet_nmf.arrays import Doubles
from clnet_nmf.backend import Model
from clnet_nmf.enrichment.tables import Enrichment, describe_best_sets
from clnet_nmf.programs.batches.tables import batch_tables, describe_batches
from clnet_nmf.programs.clustering import Clustering, Replicates
from clnet_nmf.programs.inputs import ChosenGenes
from clnet_nmf.programs.refit import Programs, fit_usage, refit_programs
from clnet_nmf.programs.usage import shares_of
from clnet_nmf.solver import Fit
from clnet_nmf.tables import Row, Tables, in_folders, runs_table, spread

MODEL = Model("frobenius")
_TOP_GENES = 50
_DRAWN_SPECTRA, _DRAWN_EACH = 100, 8
_FEW_RUNS = 0.1


class Consensus:
    """Turns each rank's restarts into its tables, and in a ``survey`` into one of the ``rows`` to compare."""

    def __init__(
        self,
        data: Matrix,
        symbols: Symbols,
        chosen: ChosenGenes,
        enrichment: Enrichment | None,
        threshold: float,
        survey: bool,
        save: bool,
        context: Context,
    ) -> None:
        self._data, self._chosen, self._context = data, chosen, context
        self._symbols, self._enrichment = symbols, enrichment
        self._threshold, self._survey, self._save_replicates = threshold, survey, save
        self._by_rank: dict[int, Tables] = {}
        self.genes = [data.genes[row] for row in chosen.v.rows]
        self.rows: list[Row] = []

    def tables(self) -> Tables:
        return in_folders(self._by_rank, self._survey)

    def add_fits(self, rank: int, fits: Iterable[Fit]) -> None:
        outcomes, spectra = zip(*((fit.outcome, fit.w.T) for fit in fits), strict=True)
        if unfinished := [outcome.stop for outcome in outcomes].count("limit"):
            self._context.note(
                f"At k = {rank}, {unfinished} of {len(outcomes)} runs reached -i before the tolerance."
            )
        self._by_rank[rank] = {"runs": runs_table(outcomes, self._chosen.v, MODEL)}
        names = [f"run{outcome.run}_factor{a}" for outcome in outcomes for a in range(1, rank + 1)]
        self.add_spectra(rank, np.vstack(spectra, dtype=np.float64), names)

    def add_spectra(self, rank: int, spectra: Doubles, names: list[str]) -> None:
        """Filter and cluster the restarts' spectra, and refit the programs to the clusters' medians."""
        context, tables = self._context, self._by_rank.setdefault(rank, {})
        with context.stage("cluster"):
            replicates = Replicates(spectra, rank, context.seed)
            # Should the filter fail, these two stay, so that the restarts are not lost.
            tables["replicates"] = Grid(spectra, names, self.genes, "replicate")
            density = {"replicate": np.array(names, object), "density": replicates.density}
            tables["density"] = density
            unfiltered = replicates.cluster(np.inf) if self._survey else None
            if replicates.dead:
                context.warn(
                    f"At k = {rank}, {replicates.dead:,} of the restarts' {len(names):,} factors have died, "
                    "and are left out. Try a lower -k."
                )
            kept = len(replicates.kept(self._threshold))
            if unfiltered:
                self._add_row(rank, unfiltered, kept, len(names))
            reusable = unfiltered if unfiltered and len(unfiltered.kept) == kept else None
            clustering = reusable or replicates.cluster(self._threshold)
        if not self._save_replicates:
            del tables["replicates"]
        if (fewest := np.bincount(clustering.clusters).min()) < max(2, _FEW_RUNS * len(names) / rank):
            context.warn(
                f"At k = {rank} a program rests on only {fewest} of the restarts' spectra. "
                "Raise --density-threshold, or lower -k."
            )
        with context.stage("refit"), ops.one_blas_thread():  # its others would fight with the refit's
            found = refit_programs(self._chosen, clustering.spectra)
        density["program"] = program = np.ma.array(np.zeros(len(names), object), mask=True)
        program[clustering.kept] = (np.argsort(found.order)[clustering.clusters] + 1).astype(str)
        tables |= self._program_tables(found)
        context.add_figure_data(f"k{rank}_likeness", lambda: _cosines(replicates, density, rank))
        if not self._survey:
            self._describe(found, clustering, len(names))
        if (batches := self._chosen.batches) and found.by_batch:
            genes, shares = np.array(self._data.genes, object), shares_of(found.usage)
            by_program, by_gene, own = batch_tables(batches, found.by_batch, shares, genes, self.genes)
            named = self._symbols.add_columns(by_gene, "gene")
            tables |= {"batches": by_program, "batch_genes": named, "batch_spectra": own}
            if not self._survey:
                describe_batches(batches, by_program, by_gene, self._symbols, context)
        if self._enrichment:
            with context.stage("gene sets"):
                numbers = np.array(_program_names(rank), object)
                sets = self._enrichment.table(found.gene_scores.T, numbers, "program", self._symbols)
            tables["enrichment"] = sets
            describe_best_sets(sets, "program", context)

    def _add_row(self, rank: int, unfiltered: Clustering, kept: int, spectra: int) -> None:
        with self._context.stage("refit"), ops.one_blas_thread():
            _, error = fit_usage(self._chosen, unfiltered.spectra)
        silhouette = unfiltered.silhouette
        self.rows.append({"k": rank, "silhouette": silhouette, "squared_error": error, "kept_spectra": kept})
        self._context.summarise(
            f"k = {rank}: silhouette {silhouette:.3f}, squared error {error:.7g}; "
            f"then the density filter keeps {kept:,} of {spectra:,} spectra."
        )

    def _program_tables(self, found: Programs) -> Tables:
        data = self._data
        numbers = _program_names(len(found.order))
        usage = spread(found.usage, self._chosen.v.columns, len(data.samples))
        top = np.argsort(-found.gene_scores, axis=1, kind="stable")[:, :_TOP_GENES]
        top_genes = {
            "program": np.array(numbers, object).repeat(top.shape[1]),
            "gene": np.array(data.genes, object)[top.ravel()],
            "score": np.take_along_axis(found.gene_scores, top, axis=1).ravel(),
        }
        return {
            "usage": Grid(usage, data.samples, numbers, "cell"),
            "spectra": Grid(found.spectra, numbers, self.genes, "program"),
            "spectra_tpm": Grid(found.spectra_tpm, numbers, data.genes, "program"),
            "gene_scores": Grid(found.gene_scores, numbers, data.genes, "program"),
            "top_genes": self._symbols.add_columns(top_genes, "gene"),
        }

    def _describe(self, found: Programs, clustering: Clustering, spectra: int) -> None:
        self._context.summarise(
            f"k = {len(found.order)}: {len(clustering.kept):,} of {spectra:,} spectra are kept, and their "
            f"clusters have a silhouette of {clustering.silhouette:.3f}.",
            kept_spectra=len(clustering.kept),
            silhouette=clustering.silhouette,
            squared_error=found.squared_error,
        )
        for number, scores in enumerate(found.gene_scores, 1):
            top = [self._data.genes[row] for row in np.argsort(-scores, kind="stable")[:5]]
            self._context.summarise(f"Program {number}: {', '.join(self._symbols.labels(top))}.")


def _program_names(rank: int) -> list[str]:
    return [str(number) for number in range(1, rank + 1)]


def _cosines(replicates: Replicates, density: Table, rank: int) -> Grid:
    """Compare some evenly spaced spectra, in the order of their programs, with the dropped ones last.

    This is ``figure_data/k10_likeness.tsv`` and so on: the cosine similarities of 100 spectra, or of 8 for
    each program if that is more.
    """
    order = np.argsort([int(program or rank + 1) for program in density["program"].tolist()], kind="stable")
    count = min(len(order), max(_DRAWN_SPECTRA, _DRAWN_EACH * rank))
    drawn = order[np.arange(count) * len(order) // count]
    names = density["replicate"][drawn].tolist()
    return Grid(replicates.cosines(drawn).round(3), names, names, "Spectra")
