"""The tables that are made of each rank's runs, and W and H in NMF-mGPU's binary forms."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Grid, InputError, Matrix, Symbols, Table
from clnet_nmf import markers
from clnet_nmf.arrays import Array, Indices
from clnet_nmf.backend import Model
from clnet_nmf.classes import Classes
from clnet_nmf.consensus import Restarts, factors_of
from clnet_nmf.inputs import unnamed
from clnet_nmf.preparation import Prepared, listing, with_label_symbols
from clnet_nmf.selection import Selection
from clnet_nmf.solver import Outcome

Tables: TypeAlias = dict[str, Table | Grid]
Row: TypeAlias = Mapping[str, Any]  # one rank's measures, by the survey's column names
_SIGNATURE = b"\xa1\x0e\xb1\xed"


@dataclass(frozen=True)
class Tabulator:
    """Puts the runs of ``nmf`` in the terms of the data: its labels, its scale, and what was left out."""

    data: Matrix
    selection: Selection
    model: Model
    labels: markers.Labels
    classes: Classes | None
    symbols: Symbols

    def rank_tables(self, restarts: Restarts) -> Tables:
        """Return one rank's tables. A projection has only those about the samples."""
        v, data, best = self.selection.v, self.data, restarts.best
        factors = self.selection.factor_names(restarts.rank)
        whole_h = spread(v.unscaled(best.h), v.columns, len(data.samples)).T
        of_samples: Tables = {
            "H": Grid(whole_h, factors.tolist(), data.samples, "factor"),
            "clusters": self._clusters_table(restarts),
            "runs": runs_table(restarts.outcomes, v, self.model),
        }
        if self.model.fixed_w:
            return of_samples
        genes, samples = np.array(data.genes, object)[v.rows], np.array(data.samples, object)[v.columns]
        chosen = self._chosen_genes()
        whole_w = spread(best.w, np.searchsorted(self.selection.rows, v.rows), len(chosen))
        w, h = markers.comparable(best.w, best.h, self.labels)
        marker_genes = markers.marker_table(w, genes, factors, self.labels)
        biclusters = markers.bicluster_table([("gene", w, genes), ("sample", h, samples)], factors)
        tables = {
            "W": Grid(whole_w, chosen, factors.tolist(), "gene"),
            **of_samples,
            "markers": self.symbols.add_columns(marker_genes, "gene"),
            "biclusters": with_label_symbols(biclusters, self.symbols),
        }
        if consensus := restarts.consensus:
            tables["consensus"] = Grid(consensus.matrix, samples.tolist(), samples.tolist(), "sample")
        return tables

    def common_tables(self) -> Tables:
        """Return what was subtracted from each of a new W's genes, and what was left out, if anything."""
        tables: Tables = {}
        if (minima := self.selection.minima) is not None and not self.model.fixed_w:
            tables["minima"] = Grid(minima[:, None], self._chosen_genes(), ["minimum"], "gene")
        return tables | self.selection.left_out.tables(self.symbols)

    def survey_row(self, restarts: Restarts, seed: int) -> dict[str, float | None]:
        """Return one rank's measures."""
        v, best, consensus = self.selection.v, restarts.best, restarts.consensus
        _, h = markers.comparable(best.w, best.h, self.labels)
        row: dict[str, float | None] = {
            "k": restarts.rank,
            "runs": len(restarts.outcomes),
            "cophenetic": consensus.cophenetic if consensus else None,
            "dispersion": consensus.dispersion if consensus else None,
            "silhouette": float(consensus.silhouettes.mean()) if consensus else None,
            "objective": float(v.unscaled(best.outcome.objective, self.model.degree)),
            "rss": float(v.unscaled(best.outcome.squares, 2)),
            "explained_variance": 1 - best.outcome.squares / v.squares,
            "sparseness_w": markers.sparseness(best.w.T),
            "sparseness_h": markers.sparseness(h),
        }
        if classes := self.classes:
            clusters = consensus.clusters if consensus else restarts.labels
            row["classified"] = known = classes.known(v.columns)
            row["misclassified"] = wrong = classes.misclassified(v.columns, clusters)
            row["purity"] = 1 - wrong / known
            row["misclassified_best_run"] = classes.misclassified(v.columns, restarts.labels)
            row["misclassified_by_chance"] = classes.by_chance(v.columns, clusters, seed)
            row["misclassified_best_run_by_chance"] = classes.by_chance(v.columns, restarts.labels, seed)
        return row | {"explained_beyond_means": v.beyond_means(best.outcome.squares)}

    def _chosen_genes(self) -> list[str]:
        return [self.data.genes[row] for row in self.selection.rows]

    def _clusters_table(self, restarts: Restarts) -> Table:
        rank, samples, fitted = restarts.rank, self.data.samples, self.selection.v.columns
        factors = self.selection.factor_names(rank)
        columns: dict[str, NDArray[Any]] = {"cluster": factors[restarts.labels]}
        if consensus := restarts.consensus:
            names = np.array([*factors, *(f"Unmatched_{a}" for a in range(rank, 2 * rank))], object)
            columns["consensus_cluster"] = names[factors_of(consensus.clusters, restarts.labels, rank)]
            columns["silhouette"] = consensus.silhouettes
        if (absent := ~np.isin(np.arange(len(samples)), fitted)).any():
            for name, column in columns.items():
                columns[name] = np.ma.array(spread(column, fitted, len(samples)), mask=absent)
        if self.classes:
            columns["class"] = np.ma.masked_equal(self.classes.values, "")
        return {"sample": np.array(samples, object), **columns}


def runs_table(outcomes: Sequence[Outcome], v: Prepared, model: Model) -> Table:
    """Tabulate how each run ended."""
    return {
        "run": np.array([each.run for each in outcomes]),
        "iterations": np.array([each.iterations for each in outcomes]),
        "stop": np.array([each.stop for each in outcomes]),
        "objective": v.unscaled(np.array([each.objective for each in outcomes]), model.degree),
        "relative_residual": np.sqrt(np.array([each.squares for each in outcomes]) / v.squares),
    }


def rows_table(rows: Sequence[Row]) -> Table:
    """Turn rows into a table. A cell that is None is masked."""
    table: dict[str, NDArray[Any]] = {}
    for name in rows[0]:
        absent = [row[name] is None for row in rows]
        values = np.array([0 if row[name] is None else row[name] for row in rows])
        table[name] = np.ma.array(values, mask=absent) if any(absent) else values
    return table


def in_folders(by_rank: Mapping[int, Tables], survey: bool) -> Tables:
    """Name all ranks' tables as the result does: in a ``survey``, each rank has a folder."""
    return {
        f"k{rank}/{name}" if survey else name: table
        for rank, tables in by_rank.items()
        for name, table in tables.items()
    }


def spread(values: NDArray[Any], rows: Indices, count: int) -> NDArray[Any]:
    """Return ``count`` rows, with the values in these ``rows`` and zeros in the others."""
    whole = np.zeros((count, *values.shape[1:]), values.dtype)
    whole[rows] = values
    return whole


def check_binary_labels(data: Matrix) -> None:
    """Refuse labels that the binary forms cannot hold."""
    if unfit := [repr(label) for label in (*data.genes, *data.samples) if re.search("[\0-\x1f]", label)]:
        raise InputError(
            f"{data.source}: the binary forms cannot hold labels with tabs or line breaks {listing(unfit)}. "
            "Rename those, or leave out -e."
        )


def add_binary_files(tables: Tables, data: Matrix, native: bool, context: Context) -> None:
    """Add each W and H in binary form. They have the data's labels and name, as far as it has any."""
    has_labels = data.title or not (unnamed(data.genes) and unnamed(data.samples))
    for name, grid in tables.items():
        if not (isinstance(grid, Grid) and name.endswith(("W", "H"))):
            continue
        is_w = name.endswith("W")
        items, factors = (grid.rows, grid.columns) if is_w else (grid.columns, grid.rows)
        items = () if unnamed(items) else items
        factors = factors if has_labels else ()
        if is_w or native:  # the native form has H transposed
            values, rows, columns = grid.values if is_w else grid.values.T, items, factors
        else:
            values, rows, columns = grid.values, factors, items
        file = f"{name}.native.dat" if native else f"{name}.dat"
        context.add_file(
            file, partial(binary_form, values, rows, columns, " ".join(data.title.split()), native)
        )


def binary_form(
    values: Array, rows: Sequence[str], columns: Sequence[str], title: str, native: bool
) -> Iterator[bytes | str]:
    """Yield a labelled matrix as NMF-mGPU writes it. The ``native`` form keeps the values' precision."""
    yield struct.pack("=II", *values.shape) if native else _SIGNATURE + struct.pack("<II", *values.shape)
    yield np.asarray(values, None if native else "<f8").tobytes()
    labels = "\t".join(rows) + "\n" + "\t".join(columns)
    yield f"{labels}\n{title}\n" if title else labels.rstrip("\n")
