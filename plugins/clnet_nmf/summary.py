"""What ``nmf`` says of its result: the closing summary, and warnings of doubtful factors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from clnet import Context, Table, ops
from clnet_nmf.backend import Model
from clnet_nmf.classes import Classes
from clnet_nmf.consensus import MANY_SAMPLES, Restarts
from clnet_nmf.iteration import Schedule
from clnet_nmf.markers import Labels, dead_factors
from clnet_nmf.preparation import listing
from clnet_nmf.selection import Selection
from clnet_nmf.tables import Row, Tables

_NEARLY_ALL = 0.95
_ENDINGS = {
    "labels": "when its clusters stood still",
    "tolerance": "within the tolerance",
    "limit": "at the limit",
}


def describe_genes(selection: Selection, genes: int, chosen: bool, context: Context) -> None:
    """Say what ``--genes`` and ``--subtract-minimum`` did, and point to them if the genes' means dominate."""
    share = selection.v.share_of_means
    subtracted = selection.minima is not None
    projected = selection.fixed_w is not None
    if chosen:
        count = len(selection.rows)
        context.summarise(f"The {count:,} most variable of {genes:,} genes are fitted.", chosen_genes=count)
    if subtracted:
        which = "minimum in the data that W was fitted to" if projected else "minimum, in minima.tsv,"
        context.summarise(f"Each gene's {which} is subtracted first.", subtracted="minimum")
    if len(selection.v.columns) > 1:
        line = f"The genes' means alone have an explained variance of {share:.3f}."
        context.summarise(line, explained_by_means=share)
    if _NEARLY_ALL <= share < 1 and not subtracted and not projected:
        context.warn(
            f"The genes' means alone explain {share:.1%} of the sum of squares, as is usual for logs. The "
            "factors may then describe those means, and miss the differences between samples. Try "
            f"{'' if chosen else '--genes 1000 (the most variable) and '}--subtract-minimum."
        )


def describe_best_run(
    restarts: Restarts, row: Row, selection: Selection, model: Model, context: Context
) -> None:
    """Say how the best run of the only rank ended, and how large its clusters are."""
    outcome, runs = restarts.best.outcome, len(restarts.outcomes)
    residual = float(np.sqrt(outcome.squares / selection.v.squares))
    context.summarise(
        f"k = {restarts.rank}: {f'the best of {runs} runs' if runs > 1 else 'the run'} ended at iteration "
        f"{outcome.iterations:,}, {_ENDINGS[outcome.stop]}. "
        f"{'Half the squared error' if model.frobenius else 'KL divergence'} {row['objective']:.8g}, "
        f"relative residual {residual:.6g}.",
        iterations=outcome.iterations,
        stop=outcome.stop,
        relative_residual=residual,
        **{name: value for name, value in row.items() if value is not None},
    )
    sizes = Counter(selection.factor_names(restarts.rank)[restarts.labels].tolist())
    clusters = [f"{name} ({size:,})" for name, size in sizes.most_common()]
    context.summarise(f"Clusters and their sizes {listing(clusters, 10)}.")


def describe_survey(rows: Sequence[Row], shuffles: int, context: Context) -> None:
    """Give each rank's measures beside their baselines, and say which ranks beat shuffled data."""
    for row in rows:
        stability = [name for name in ("cophenetic", "dispersion", "silhouette") if row[name] is not None]
        parts = [_measure(row, name, f"shuffled_{name}", "shuffled {:.3f}") for name in stability]
        beyond = "{:.3f} beyond the genes' means"
        parts.append(_measure(row, "explained_variance", "explained_beyond_means", beyond))
        if "misclassified" in row:
            wrong, chance = row["misclassified"], row["misclassified_by_chance"]
            parts.append(f"{wrong} of {row['classified']} misclassified ({chance:.1f} by chance)")
        context.summarise(f"k = {row['k']}: {', '.join(parts)}.")
    if shuffles:
        context.summarise(_verdict(rows), shuffles=shuffles)


def describe_method(model: Model, labels: Labels, classes: Classes | None, context: Context) -> None:
    """Say how the data was fitted and the samples were clustered."""
    by = "H times W's column sums" if labels == "scaled" else "raw H"
    compared = f", and compared with the classes in {classes.column}" if classes else ""
    line = f"The method is {model.method}. Samples are clustered by {by}{compared}."
    context.summarise(line, method=model.method, labels=labels)


def warn_of_factors(restarts: Restarts, tables: Tables, selection: Selection, context: Context) -> None:
    """Warn of one rank's factors that are dead or have no markers, and of an undefined consensus."""
    rank, factors = restarts.rank, selection.factor_names(restarts.rank)
    if markers := cast(Table | None, tables.get("markers")):  # a projection has none
        if dead := factors[dead_factors(restarts.best.w, restarts.best.h)].tolist():
            context.warn(
                f"At k = {rank} some factors have died, and add nothing to the fit {listing(dead)}. "
                "Try a lower -k."
            )
        accounted_for = {*dead, *markers["factor"]}
        if bare := [name for name in factors if name not in accounted_for]:
            context.warn(
                f"At k = {rank} some factors have no marker genes {listing(bare)}. No gene "
                "leans to them clearly enough. biclusters.tsv lists the genes that lead each factor."
            )
    if restarts.consensus and restarts.consensus.cophenetic is None:
        context.warn(
            f"At k = {rank} every pair of samples is equally far apart, so the cophenetic "
            "correlation is undefined, and is written as NA."
        )


def note_unfinished(results: Iterable[Restarts], samples: int, schedule: Schedule, context: Context) -> None:
    """Say how many runs reached the limit of iterations before their stop rule was met."""
    stops = [outcome.stop for restarts in results for outcome in restarts.outcomes]
    if schedule.rule != "limit" and (count := stops.count("limit")):
        which = f"{count:,} of {len(stops):,} runs" if len(stops) > 1 else "The run"
        note = f"{which} reached -i {schedule.iterations} before the stop test was met."
        if schedule.rule == "labels" and samples > MANY_SAMPLES:
            note += " Among so many samples some label keeps changing: try --stop tolerance."
        context.note(note)


def _measure(row: Row, name: str, baseline: str, wording: str) -> str:
    beside = "" if row.get(baseline) is None else f" ({wording.format(row[baseline])})"
    return f"{name.replace('_', ' ')} {row[name]:.3f}{beside}"


def _verdict(rows: Sequence[Row]) -> str:
    beating = [str(row["k"]) for row in rows if row["beats_shuffled"]]
    if not beating:
        which = "No rank beats" if len(rows) > 1 else f"k = {rows[0]['k']} does not beat"
        return f"{which} shuffled data, so the clusters may be noise."
    if len(beating) == 1:
        return f"{'Only k' if len(rows) > 1 else 'k'} = {beating[0]} beats shuffled data."
    return f"k = {ops.joined(beating)} beat shuffled data."
