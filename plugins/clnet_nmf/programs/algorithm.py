"""Consensus programs from start to end. The signature of ``programs`` is also its command line."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from clnet import Annotations, Context, GeneList, Grid, InputError, Matrix, Option, Table, select, shared
from clnet_nmf.backend import DIGITS, Model, Precision
from clnet_nmf.classes import find_classes
from clnet_nmf.outputs import rows_table, runs_table
from clnet_nmf.preparation import LeftOut, spread
from clnet_nmf.programs.clustering import LEAST_RUNS, Clustering, Replicates
from clnet_nmf.programs.refit import Programs
from clnet_nmf.programs.selection import Selection, choose_genes, raw_counts
from clnet_nmf.ranks import check_rank, each_rank, parse_ranks
from clnet_nmf.runner import Schedule
from clnet_nmf.solver import SPLIT_HELP, Fit, Outcome, Solver
from clnet_nmf.starts import half_normal_start
from clnet_nmf.wording import listing

_TOP_GENES = 50
_DRAWN_SPECTRA, _DRAWN_EACH = 100, 8
_FEW_RUNS = 0.1
_BYTES_PER_PAIR = 32


def programs(
    data: Matrix,
    context: Context,
    *,
    k: Annotated[
        list[str], Option("How many programs. Several, as in 5-12 or 5,8, are compared.", short="-k")
    ],
    runs: Annotated[int, Option("Restarts for each k.", least=LEAST_RUNS)] = 100,
    genes: Annotated[int, Option("How many overdispersed genes to factorise.", least=2)] = 2000,
    gene_list: Annotated[
        GeneList | None, Option("Or a list of the genes to factorise.", group="Genes")
    ] = None,
    density_threshold: Annotated[
        float, Option("Drop spectra this far from their neighbours; 2 keeps all.", above=0)
    ] = 0.5,
    iterations: Annotated[
        int, Option("The most iterations of a run.", short="-i", least=1, group="Fitting")
    ] = 1000,
    tolerance: Annotated[
        float, Option("End a run when its gradient falls to this share.", least=0, group="Fitting")
    ] = 1e-4,
    precision: Annotated[Precision, Option("Of the restarts' arithmetic.", group="Fitting")] = "float32",
    split: Annotated[bool | None, Option(SPLIT_HELP, group="Fitting")] = None,
    clip_negative: Annotated[bool, Option("Set negative values to 0.", group="Genes")] = False,
    save_replicates: Annotated[
        bool, Option("Also write replicates.tsv, the spectra of all restarts.", group="Restarts")
    ] = False,
    replicates: Annotated[
        Matrix | None, Option("Take the restarts, and their genes, from such a file.", group="Restarts")
    ] = None,
    classes: Annotated[
        Annotations | None,
        Option("A table of the cells' known types, to show in the report.", group="Known types"),
    ] = None,
    class_column: Annotated[
        str | None, Option("Its column, or an annotation that the input has.", group="Known types")
    ] = None,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    gene_annotations: shared.GeneAnnotations = None,
) -> dict[str, Table | Grid]:
    """Find consensus gene expression programs in raw single-cell counts (cNMF; Kotliar et al. 2019).

    Writes usage.tsv (cells by programs), gene_scores.tsv and spectra_tpm.tsv (programs by genes), and
    top_genes.tsv. With several k it writes those for each, and k_selection.tsv to choose by.

    A table must have genes in rows; one with cells in rows, as cNMF takes, needs --transpose.

    Example: clnet run programs counts.h5ad -k 10
    """
    ranks = parse_ranks(k)
    data = select(
        data,
        context,
        annotations=annotations,
        where=where,
        gene_annotations=gene_annotations,
        lists=[gene_list],
    )
    if not clip_negative:
        data = raw_counts(data, context)
    context.digits = DIGITS[precision]
    wanted: int | NDArray[np.intp] = genes
    if replicates:
        runs, wanted = _check_replicates(replicates, data, ranks, gene_list)
    elif gene_list:
        wanted = np.array(gene_list.rows_in(data, context))
    size = (ranks[-1] * runs) ** 2 * _BYTES_PER_PAIR
    context.require_memory(size, f"Clustering {ranks[-1] * runs:,} spectra", "Lower --runs or -k.")
    left_out = LeftOut(data.source, context)
    with context.stage("choose genes"):
        selection = choose_genes(data, wanted, clip_negative, precision, left_out, context)
    v = selection.v
    check_rank(ranks[-1], v.values.shape, data.source, "cells")
    context.summarise(
        f"{len(v.rows):,} genes and {len(v.columns):,} cells are factorised.",
        genes=len(v.rows),
        cells=len(v.columns),
    )
    if known := find_classes(data, classes, class_column, v.columns, context):
        types = {"cell": np.array(data.samples, object), "class": np.ma.masked_equal(known.values, "")}
        context.add_figure_data("classes", lambda: types)
    consensus = _Consensus(data, selection, density_threshold, len(ranks) > 1, save_replicates, context)

    if replicates:
        columns = {gene: column for column, gene in enumerate(replicates.samples)}
        spectra = replicates.values[:, [columns[gene] for gene in consensus.genes]]
        consensus.add(ranks[0], spectra, replicates.genes)
    else:
        schedule = Schedule(iterations, rule="tolerance", tolerance=tolerance)
        solver = Solver(v, Model("frobenius"), schedule, ranks, runs, split, context, with_h=False)
        start = partial(half_normal_start, context.seed, v.values.shape, v.mean)
        with context.track("Factorising", len(ranks) * runs) as advance, context.stage("fit"):
            try:
                each_rank(
                    ranks, lambda rank: consensus.add_fits(rank, solver.fits(rank, start, advance)), context
                )
            except InputError:
                context.salvage(consensus.tables, "To go on from them, give replicates.tsv to --replicates.")
                raise
        context.add_figure_data("convergence", lambda: solver.convergence(consensus.outcomes))
    compared = {"k_selection": rows_table(consensus.rows)} if len(ranks) > 1 else {}
    return {**compared, **consensus.tables, **left_out.tables()}


class _Consensus:
    """Turns each rank's restarts into its ``tables``, and into one of the ``rows`` that compare the ranks."""

    def __init__(
        self,
        data: Matrix,
        selection: Selection,
        threshold: float,
        several: bool,
        save: bool,
        context: Context,
    ) -> None:
        self._data, self._v, self._refitter, self._context = data, selection.v, selection.refitter, context
        self._threshold, self._several, self._save = threshold, several, save
        self.genes = [data.genes[row] for row in selection.v.rows]
        self.tables: dict[str, Table | Grid] = {}
        self.outcomes: dict[int, Sequence[Outcome]] = {}
        self.rows: list[dict[str, float | None]] = []

    def add_fits(self, rank: int, fits: Iterable[Fit]) -> None:
        outcomes, spectra = zip(*((fit.outcome, fit.w.T) for fit in fits), strict=True)
        self.outcomes[rank] = outcomes
        if unfinished := sum(outcome.stop == "limit" for outcome in outcomes):
            self._context.note(
                f"At k = {rank}, {unfinished} of {len(outcomes)} runs reached -i before the tolerance."
            )
        self._keep(rank, {"runs": runs_table(outcomes, self._v, frobenius=True)})
        names = [f"run{outcome.run}_factor{a}" for outcome in outcomes for a in range(1, rank + 1)]
        self.add(rank, np.vstack(spectra, dtype=np.float64), names)

    def add(self, rank: int, spectra: NDArray[np.float64], names: Iterable[str]) -> None:
        context, names = self._context, list(names)
        saved: dict[str, Table | Grid] = {"replicates": Grid(spectra, names, self.genes, "replicate")}
        with context.stage("cluster"):
            replicates = Replicates(spectra, rank, context.seed)
            # Should the filter fail, these stay, so that the restarts are not lost.
            self._keep(
                rank,
                saved | {"density": {"replicate": np.array(names, object), "density": replicates.density}},
            )
            whole = replicates.cluster(np.inf) if self._several else None
        if replicates.dead:
            context.warn(
                f"At k = {rank}, {replicates.dead:,} of the restarts' {len(names):,} factors have died, "
                "and are left out. Try a lower -k."
            )
        kept = len(replicates.kept(self._threshold))
        if whole:
            with context.stage("refit"):
                error = self._refitter.squared_error(whole.spectra)
            self.rows.append(
                {"k": rank, "silhouette": whole.silhouette, "squared_error": error, "kept_spectra": kept}
            )
            context.summarise(
                f"k = {rank}: silhouette {whole.silhouette:.3f}, squared error {error:.7g}; "
                f"then the density filter keeps {kept:,} of {len(names):,} spectra."
            )
        with context.stage("cluster"):
            clustering = whole if whole and len(whole.kept) == kept else replicates.cluster(self._threshold)
        if not self._save:
            del self.tables[self._named(rank, "replicates")]
        if (fewest := np.bincount(clustering.clusters).min()) < max(2, _FEW_RUNS * len(names) / rank):
            context.warn(
                f"At k = {rank} a program rests on only {fewest} of the restarts' spectra. "
                "Raise --density-threshold, or lower -k."
            )
        with context.stage("refit"):
            found = self._refitter.programs(clustering.spectra)
        density = _density_table(names, replicates, clustering, found)
        self._keep(rank, self._program_tables(found) | {"density": density})
        context.add_figure_data(f"k{rank}_likeness", lambda: _likeness(replicates, density, rank))
        if not self._several:
            self._describe(found, clustering, len(names))

    def _keep(self, rank: int, tables: dict[str, Table | Grid]) -> None:
        self.tables |= {self._named(rank, name): table for name, table in tables.items()}

    def _named(self, rank: int, name: str) -> str:
        return f"k{rank}/{name}" if self._several else name

    def _program_tables(self, found: Programs) -> dict[str, Table | Grid]:
        data, rank = self._data, len(found.order)
        numbers = [str(number) for number in range(1, rank + 1)]
        top = np.argsort(-found.gene_scores, axis=1, kind="stable")[:, :_TOP_GENES]
        return {
            "usage": Grid(
                spread(found.usage, self._v.columns, len(data.samples)), data.samples, numbers, "cell"
            ),
            "spectra": Grid(found.spectra, numbers, self.genes, "program"),
            "spectra_tpm": Grid(found.spectra_tpm, numbers, data.genes, "program"),
            "gene_scores": Grid(found.gene_scores, numbers, data.genes, "program"),
            "top_genes": {
                "program": np.array(numbers, object).repeat(top.shape[1]),
                "gene": np.array(data.genes, object)[top.ravel()],
                "score": np.take_along_axis(found.gene_scores, top, axis=1).ravel(),
            },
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
            self._context.summarise(f"Program {number}: {', '.join(top)}.")


def _density_table(
    names: list[str], replicates: Replicates, clustering: Clustering, found: Programs
) -> Table:
    program = np.ma.array(np.zeros(len(names), object), mask=True)
    program[clustering.kept] = (np.argsort(found.order)[clustering.clusters] + 1).astype(str)
    return {"replicate": np.array(names, object), "density": replicates.density, "program": program}


def _likeness(replicates: Replicates, density: Table, rank: int) -> Grid:
    """Of some evenly spaced spectra, in the order of their programs, with the dropped ones last."""
    order = np.argsort([int(program or rank + 1) for program in density["program"].tolist()], kind="stable")
    count = min(len(order), max(_DRAWN_SPECTRA, _DRAWN_EACH * rank))
    drawn = order[np.arange(count) * len(order) // count]
    names = density["replicate"][drawn].tolist()
    return Grid(replicates.cosines(drawn).round(3), names, names, "Spectra")


def _check_replicates(
    replicates: Matrix, data: Matrix, ranks: list[int], gene_list: GeneList | None
) -> tuple[int, NDArray[np.intp]]:
    """The number of their runs, and the data's rows for their genes."""
    runs, rest = divmod(len(replicates.genes), ranks[0])
    if gene_list or len(ranks) > 1:
        raise InputError("--replicates settles the genes and the rank. Give its one -k, and no --gene-list.")
    numbers = [
        int(found[1]) for name in replicates.genes if (found := re.search(r"(?:factor|topic)(\d+)$", name))
    ]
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
