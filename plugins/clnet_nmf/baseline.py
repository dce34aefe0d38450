"""A survey's negative control: its measures on shuffled data, and whether a rank does better.

Stability alone cannot tell: one matrix of noise may give the same clusters in every restart, and the next
not. The fit varies far less from shuffle to shuffle, so a rank must also gain more than shuffled data does.

A shuffle keeps each gene's values, and removes whatever genes have in common. (Twenty shuffles of one
log-normal matrix had dispersions from 0.34 to 0.98 at k = 2.) The gain is measured from the fit of one
factor, so the genes' levels and the samples' depths earn none.

A shuffle has a third of the data's restarts, but from 4 to 10, and never more than the data. That is enough:
on simulated noise, the mean cophenetic correlation of 10 restarts is within 0.01 of that of 30, and that of 5
within 0.02. Dispersion does fall with the number of restarts R, as a + (1 - a) / R, so stability is compared
in a, to within 0.01. Restarts on noise are slow to settle, which is why the shuffles take most of a survey's
time. They hold up to two more copies of V on the host.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clnet import ClnetError, Context, DeviceError, InputError, ops
from clnet_nmf.arrays import THREADS, Indices, Values, is_dense
from clnet_nmf.consensus import Restarts, gather
from clnet_nmf.markers import Labels
from clnet_nmf.preparation import Prepared
from clnet_nmf.solver import Solver
from clnet_nmf.starts import Start, singular_triplets

SHUFFLED_CELLS = 1 << 20  # that a thread takes at once
LEAST_RUNS, MOST_RUNS = 4, 10  # for each shuffle and rank; more hardly move the cophenetic correlation
_LEAST_SHUFFLES = 3
_LEVEL = 0.99
_AS_STABLE = 0.01
_ROUNDING = 1e-9
_SUMMED_CELLS = 1 << 18


@dataclass(frozen=True)
class Measures:
    """How stable and how good the fit of one matrix is at one rank."""

    cophenetic: float | None
    agreement: float  # the dispersion that endless restarts would have
    silhouette: float
    gain: float | None  # the share of one factor's misfit that the median run removes, if there is any


def count_shuffles(shuffles: int | None, consensus: bool) -> int:
    """Check ``--shuffles``, and return how many are to be made."""
    if shuffles is None:
        return _LEAST_SHUFFLES if consensus else 0
    if shuffles and not consensus:
        raise InputError(
            "--shuffles gives a baseline for the consensus of restarts, and this run has none. Give --runs 2 "
            "or more without --no-consensus, or leave out --shuffles."
        )
    if 0 < shuffles < _LEAST_SHUFFLES:
        raise InputError(
            f"--shuffles is {shuffles}, which is too few to show how shuffled data varies. Give "
            f"{_LEAST_SHUFFLES} or more, or 0 for no baseline."
        )
    return shuffles


def check_shuffled_size(v: Prepared, context: Context) -> None:
    """Refuse to shuffle unless the memory holds V, its last shuffle and the next."""
    size = v.values.nbytes if is_dense(v.values) else 2 * v.values.data.nbytes
    context.require_memory(3 * size, "Shuffling the matrix", "Keep fewer --genes, or give --shuffles 0.")


def runs_for(runs: int) -> int:
    """Return the restarts of one shuffle, so that the usual shuffles have about as many as the data."""
    return min(runs, MOST_RUNS, max(LEAST_RUNS, runs // _LEAST_SHUFFLES))


def fit_baselines(
    solver: Solver,
    start: Start,
    results: Mapping[int, Restarts],
    count: int,
    labels: Labels,
    context: Context,
) -> dict[int, dict[str, float | None]]:
    """Factorise ``count`` shuffles in place of the solver's V. Return each rank's columns of the survey."""
    if not count:
        return {rank: {} for rank in results}
    v, frobenius = solver.v, solver.model.frobenius
    runs = runs_for(solver.runs)
    controls: dict[int, list[Measures]] = {rank: [] for rank in results if results[rank].consensus}
    with context.track("Factorising shuffled data", count * len(controls) * runs) as advance:
        for number in range(1, count + 1):
            solver.replace_matrix(shuffled(v, context.seed, number), runs, f"shuffle {number}")
            misfit = one_factor_misfit(solver.v, frobenius)
            for rank in controls:
                try:
                    restarts = gather(rank, solver.fits(rank, start, advance), labels, True, context)
                except DeviceError:
                    raise
                except ClnetError as error:
                    context.warn(f"The baseline lacks one shuffle. {error}")
                    continue
                if measures := _measures(restarts, misfit):
                    controls[rank].append(measures)
    misfit = one_factor_misfit(v, frobenius)
    return {rank: _columns(restarts, misfit, controls.get(rank, [])) for rank, restarts in results.items()}


def shuffled(v: Prepared, seed: int, number: int) -> Prepared:
    """Shuffle each gene among the samples. A sparse V stays sparse, and gets what a dense one would."""
    genes, samples = v.values.shape

    def destinations(rows: slice) -> Indices:
        names = [f"nmf:shuffle:{number}:{row}" for row in range(genes)[rows]]
        return ops.random_permutations(seed, names, samples)

    def move_cells(rows: slice) -> None:
        np.put_along_axis(values[rows], destinations(rows), v.values[rows], axis=1)

    def move_entries(rows: slice) -> None:
        starts = values.indptr[rows.start : rows.stop + 1]
        columns = values.indices[starts[0] : starts[-1]]
        columns[:] = destinations(rows)[np.arange(len(starts) - 1).repeat(np.diff(starts)), columns]

    dense = is_dense(v.values)
    values: Values = np.empty_like(v.values) if dense else v.values.tocsr(copy=True)
    slabs = ops.slices(genes, SHUFFLED_CELLS // samples)
    ops.for_each(move_cells if dense else move_entries, slabs, THREADS)
    return replace(v, values=values if dense else values.tocsc())


def one_factor_misfit(v: Prepared, frobenius: bool) -> float:
    """Return the objective at rank 1, which fits each gene's level and each sample's depth, and no groups."""
    values = v.values
    if frobenius:
        size = v.squares / 2
        _, (largest,), _ = singular_triplets(values, 1)
        misfit = size - largest**2 / 2
    else:  # the fit is the product of the row and column totals, over the grand total
        size = v.mean * values.shape[0] * values.shape[1]
        if is_dense(values):
            cells, margins = values.ravel(), [values.sum(axis, np.float64) for axis in (0, 1)]
        else:
            cells, margins = values.data, [values.astype(float).sum(axis) for axis in (0, 1)]
        misfit = _sum_x_log_x(cells) - sum(map(_sum_x_log_x, margins)) + size * np.log(size)
    return float(misfit) if misfit > _ROUNDING * size else 0.0


def beats(real: Measures, controls: Sequence[Measures]) -> bool:
    """Tell whether the restarts agree as well as the shuffles' do, and gain more than another shuffle could.

    The limit of that gain is the one-sided prediction limit from Student's t.
    """
    with ops.importing():
        from scipy.special import stdtrit

    gains = np.array([each.gain for each in controls if each.gain is not None])
    if real.gain is None or len(gains) < 2:
        return False
    limit = gains.mean() + stdtrit(len(gains) - 1, _LEVEL) * gains.std(ddof=1) * np.sqrt(1 + 1 / len(gains))
    stable = real.agreement >= np.mean([each.agreement for each in controls]) - _AS_STABLE
    return bool(stable and real.gain > limit)


def _sum_x_log_x(values: Values) -> float:
    def part(span: slice) -> float:
        x = values[span].astype(np.float64)
        return float((x * np.log(np.where(x > 0, x, 1))).sum())

    return sum(ops.thread_map(part, ops.slices(len(values), _SUMMED_CELLS)))


def _measures(restarts: Restarts, misfit: float) -> Measures | None:
    if not (consensus := restarts.consensus):
        return None
    runs = len(restarts.outcomes)
    objective = float(np.median([each.objective for each in restarts.outcomes]))
    return Measures(
        cophenetic=consensus.cophenetic,
        agreement=(runs * consensus.dispersion - 1) / (runs - 1),
        silhouette=float(consensus.silhouettes.mean()),
        gain=1 - objective / misfit if misfit else None,
    )


def _columns(restarts: Restarts, misfit: float, controls: Sequence[Measures]) -> dict[str, float | None]:
    real = _measures(restarts, misfit)
    agreement = _mean([each.agreement for each in controls])
    # The dispersion falls with the number of restarts, so it is given for as many as the data had.
    dispersion = None if agreement is None else max(0, agreement + (1 - agreement) / len(restarts.outcomes))
    one_cluster = restarts.consensus is not None and restarts.consensus.clusters.max() == 1
    return {
        "shuffled_cophenetic": _mean([each.cophenetic for each in controls]),
        "shuffled_dispersion": dispersion,
        "shuffled_silhouette": _mean([each.silhouette for each in controls]),
        "gain": real.gain if real else None,
        "shuffled_gain": _mean([each.gain for each in controls]),
        "beats_shuffled": real is not None and not one_cluster and beats(real, controls),
    }


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
