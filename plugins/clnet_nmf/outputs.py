"""The tables and messages that are made of a rank's runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Grid, Matrix, Table
from clnet_nmf import features
from clnet_nmf.classes import Classes
from clnet_nmf.consensus import factors_of
from clnet_nmf.preparation import Prepared, spread, spread_masked
from clnet_nmf.restarts import Ranked
from clnet_nmf.solver import Outcome
from clnet_nmf.target import Target
from clnet_nmf.wording import listing

_ENDINGS = {
    "labels": "when its clusters stood still",
    "tolerance": "within the tolerance",
    "limit": "at the limit",
}


def runs_table(outcomes: Sequence[Outcome], v: Prepared, frobenius: bool) -> Table:
    def column(name: str) -> NDArray[Any]:
        return np.array([getattr(outcome, name) for outcome in outcomes])

    return {
        **{name: column(name) for name in ("run", "iterations", "stop")},
        "objective": v.unscaled(column("objective"), 1 + frobenius),
        "relative_residual": np.sqrt(column("squares") / v.squares),
    }


def rows_table(rows: Sequence[Mapping[str, float | None]]) -> Table:
    """A column with a None in it is masked there."""
    table: dict[str, NDArray[Any]] = {}
    for title in rows[0]:
        cells = [row[title] for row in rows]
        values, absent = (
            np.array([0 if cell is None else cell for cell in cells]),
            [cell is None for cell in cells],
        )
        table[title] = np.ma.array(values, mask=absent) if any(absent) else values
    return table


class Outputs:
    """Puts a rank's result in the terms of the data: its labels, its scale, and what was left out."""

    def __init__(
        self,
        data: Matrix,
        target: Target,
        frobenius: bool,
        labels: features.Labels,
        classes: Classes | None,
        factors: Sequence[str] = (),
    ) -> None:
        self._data, self._v, self._reduction = data, target.v, target.reduction
        self._frobenius, self._labels, self._classes, self._names = frobenius, labels, classes, factors
        self._genes = [data.genes[row] for row in target.reduction.rows]

    def minima(self) -> dict[str, Table | Grid]:
        """What was subtracted from each of W's genes, if anything."""
        if (minima := self._reduction.minima) is None or self._names:
            return {}
        return {"minima": Grid(minima[:, None], self._genes, ["minimum"], "gene")}

    def sample_tables(self, ranked: Ranked) -> dict[str, Table | Grid]:
        """All that a projection has."""
        v, samples, factors = self._v, self._data.samples, self._factors(ranked)
        clusters: dict[str, NDArray[Any]] = {"cluster": factors[ranked.labels]}
        if consensus := ranked.consensus:
            rank = len(factors)
            names = np.array([*factors, *(f"Unmatched_{a}" for a in range(rank, 2 * rank))], object)
            clusters["consensus_cluster"] = names[factors_of(consensus.clusters, ranked.labels, rank)]
            clusters["silhouette"] = consensus.silhouettes
        table = {"sample": np.array(samples, object)}
        table |= {title: spread_masked(column, v.columns, len(samples)) for title, column in clusters.items()}
        if self._classes:
            table["class"] = np.ma.masked_equal(self._classes.values, "")
        h = spread(v.unscaled(ranked.best.h), v.columns, len(samples)).T
        return {
            "H": Grid(h, factors.tolist(), samples, "factor"),
            "clusters": table,
            "runs": runs_table(ranked.outcomes, v, self._frobenius),
        }

    def tables(self, ranked: Ranked) -> dict[str, Table | Grid]:
        v, data, best, factors = self._v, self._data, ranked.best, self._factors(ranked)
        genes, samples = np.array(data.genes, object)[v.rows], np.array(data.samples, object)[v.columns]
        listed = spread(best.w, np.searchsorted(self._reduction.rows, v.rows), len(self._genes))
        w, h = features.comparable(best.w, best.h, self._labels)
        tables = {
            "W": Grid(listed, self._genes, factors.tolist(), "gene"),
            **self.sample_tables(ranked),
            "markers": features.marker_table(w, genes, factors, self._labels),
            "biclusters": features.bicluster_table([("gene", w, genes), ("sample", h, samples)], factors),
        }
        if ranked.consensus:
            tables["consensus"] = Grid(ranked.consensus.matrix, samples.tolist(), samples.tolist(), "sample")
        return tables

    def measures(self, ranked: Ranked, seed: int) -> dict[str, float | None]:
        """A row of the survey."""
        v, best, consensus = self._v, ranked.best, ranked.consensus
        row: dict[str, float | None] = {
            "k": best.w.shape[1],
            "runs": len(ranked.outcomes),
            "cophenetic": consensus.cophenetic if consensus else None,
            "dispersion": consensus.dispersion if consensus else None,
            "silhouette": float(consensus.silhouettes.mean()) if consensus else None,
            "objective": float(v.unscaled(best.outcome.objective, 1 + self._frobenius)),
            "rss": float(v.unscaled(best.outcome.squares, 2)),
            "explained_variance": 1 - best.outcome.squares / v.squares,
            "sparseness_w": features.sparseness(best.w.T),
            "sparseness_h": features.sparseness(features.comparable(best.w, best.h, self._labels)[1]),
        }
        clusters = consensus.clusters if consensus else ranked.labels
        if classes := self._classes:
            wrong = classes.misclassified(v.columns, clusters)
            row["classified"] = known = classes.known(v.columns)
            row["misclassified"], row["purity"] = wrong, 1 - wrong / known
            row["misclassified_best_run"] = classes.misclassified(v.columns, ranked.labels)
            row["misclassified_by_chance"] = classes.by_chance(v.columns, clusters, seed)
            row["misclassified_best_run_by_chance"] = classes.by_chance(v.columns, ranked.labels, seed)
        return row | {"explained_beyond_means": v.beyond_means(best.outcome.squares)}

    def describe(self, ranked: Ranked, row: Mapping[str, float | None], context: Context) -> None:
        """The summary of a single rank."""
        outcome, runs, factors = ranked.best.outcome, len(ranked.outcomes), self._factors(ranked)
        residual = float(np.sqrt(outcome.squares / self._v.squares))
        context.summarise(
            f"k = {len(factors)}: {f'the best of {runs} runs' if runs > 1 else 'the run'} ended at iteration "
            f"{outcome.iterations:,}, {_ENDINGS[outcome.stop]}. "
            f"{'Half the squared error' if self._frobenius else 'KL divergence'} {row['objective']:.8g}, "
            f"relative residual {residual:.6g}.",
            iterations=outcome.iterations,
            stop=outcome.stop,
            relative_residual=residual,
            **{name: value for name, value in row.items() if value is not None},
        )
        sizes = Counter(factors[ranked.labels].tolist())
        clusters = [f"{name} ({size:,})" for name, size in sizes.most_common()]
        context.summarise(f"Clusters and their sizes {listing(clusters, 10)}.")

    def warn_of(self, ranked: Ranked, markers: Table | None, context: Context) -> None:
        """Warn of factors that are dead or have no ``markers``. A projection has no such table."""
        best, factors = ranked.best, self._factors(ranked)
        dead = factors[features.dead_factors(best.w, best.h)]
        if markers and len(dead):
            context.warn(
                f"At k = {len(factors)} some factors have died, and add nothing to the fit "
                f"{listing(dead.tolist())}. Try a lower -k."
            )
        accounted_for = {*dead, *markers["factor"]} if markers else set(factors)
        if bare := [name for name in factors if name not in accounted_for]:
            context.warn(
                f"At k = {len(factors)} some factors have no marker genes {listing(bare)}. No gene "
                "leans to them clearly enough. biclusters.tsv lists the genes that lead each factor."
            )
        if ranked.consensus and ranked.consensus.cophenetic is None:
            context.warn(
                f"At k = {len(factors)} every pair of samples is equally far apart, so the cophenetic "
                "correlation is undefined, and is written as NA."
            )

    def _factors(self, ranked: Ranked) -> NDArray[np.object_]:
        return np.array(self._names or [f"Factor_{a}" for a in range(ranked.best.w.shape[1])], object)
