"""A rank's runs, and the tables and messages that are made of them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Grid, Matrix, Table
from clnet_nmf import features
from clnet_nmf.classes import Classes
from clnet_nmf.consensus import Consensus, consensus_of
from clnet_nmf.preparation import Prepared, spread, spread_masked
from clnet_nmf.solver import Fit, Outcome
from clnet_nmf.wording import listing

_ENDINGS = {
    "labels": "when its clusters stood still",
    "tolerance": "within the tolerance",
    "limit": "at the limit",
}


@dataclass(frozen=True)
class Ranked:
    """The runs of one rank. ``best`` has the lowest objective, and gives the ``labels``."""

    outcomes: list[Outcome]
    best: Fit
    labels: NDArray[np.intp]
    consensus: Consensus | None


def gather(fits: Iterable[Fit], labels: features.Labels, consensus: bool, context: Context) -> Ranked:
    outcomes, partitions, leader = [], [], list[Fit]()
    for fit in fits:
        if consensus:  # loaded now, while any other workers are still busy
            import_module("scipy.cluster.hierarchy")
        outcomes.append(fit.outcome)
        partitions += [features.sample_labels(fit.w, fit.h, labels)] if consensus else []
        leader = [min([*leader, fit], key=lambda each: each.outcome.objective)]
    (best,) = leader
    with context.stage("consensus"):
        agreement = consensus_of(np.array(partitions), best.w.shape[1]) if len(partitions) > 1 else None
    return Ranked(outcomes, best, features.sample_labels(best.w, best.h, labels), agreement)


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
        self, data: Matrix, v: Prepared, frobenius: bool, classes: Classes | None, factors: Sequence[str] = ()
    ) -> None:
        self._data, self._v, self._frobenius, self._classes, self._names = (
            data,
            v,
            frobenius,
            classes,
            factors,
        )

    def sample_tables(self, ranked: Ranked) -> dict[str, Table | Grid]:
        """All that a projection has."""
        v, samples, factors = self._v, self._data.samples, self._factors(ranked)
        clusters: dict[str, NDArray[Any]] = {"cluster": factors[ranked.labels]}
        if consensus := ranked.consensus:
            clusters |= {"consensus_cluster": consensus.clusters, "silhouette": consensus.silhouettes}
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
        tables = {
            "W": Grid(spread(best.w, v.rows, len(data.genes)), data.genes, factors.tolist(), "gene"),
            **self.sample_tables(ranked),
            "markers": features.marker_table(best.w, genes, factors),
            "biclusters": features.bicluster_table(
                [("gene", best.w, genes), ("sample", best.h, samples)], factors
            ),
        }
        if ranked.consensus:
            tables["consensus"] = Grid(ranked.consensus.matrix, samples.tolist(), samples.tolist(), "sample")
        return tables

    def measures(self, ranked: Ranked) -> dict[str, float | None]:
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
            "sparseness_h": features.sparseness(best.h),
        }
        if classes := self._classes:
            wrong = classes.misclassified(v.columns, consensus.clusters if consensus else ranked.labels)
            row["classified"] = known = classes.known(v.columns)
            row["misclassified"], row["purity"] = wrong, 1 - wrong / known
            row["misclassified_best_run"] = classes.misclassified(v.columns, ranked.labels)
        return row

    def residual(self, ranked: Ranked) -> float:
        return float(np.sqrt(ranked.best.outcome.squares / self._v.squares))

    def describe(self, ranked: Ranked, row: Mapping[str, float | None], context: Context) -> None:
        """The summary of a single rank."""
        outcome, runs, factors = ranked.best.outcome, len(ranked.outcomes), self._factors(ranked)
        residual = self.residual(ranked)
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

    def warn_of(self, ranked: Ranked, context: Context) -> None:
        best, factors = ranked.best, self._factors(ranked)
        if not self._names and len(dead := factors[features.dead_factors(best.w, best.h)]):
            context.warn(
                f"At k = {len(factors)} some factors have died, and add nothing to the fit "
                f"{listing(dead.tolist())}. Try a lower -k."
            )
        if ranked.consensus and ranked.consensus.cophenetic is None:
            context.warn(
                f"At k = {len(factors)} every pair of samples is equally far apart, so the cophenetic "
                "correlation is undefined, and is written as NA."
            )

    def _factors(self, ranked: Ranked) -> NDArray[np.object_]:
        return np.array(self._names or [f"Factor_{a}" for a in range(ranked.best.w.shape[1])], object)


def survey_line(row: Mapping[str, float | None]) -> str:
    shown = {name: row[name] for name in ("cophenetic", "dispersion", "silhouette", "explained_variance")}
    parts = [f"{name.replace('_', ' ')} {value:.3f}" for name, value in shown.items() if value is not None]
    parts += (
        [f"{row['misclassified']} of {row['classified']} misclassified"] if "misclassified" in row else []
    )
    return f"k = {row['k']}: {', '.join(parts)}."
