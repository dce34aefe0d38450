"""What a survey's measures come to on shuffled data, and whether a rank does better.

Stability alone cannot tell: one matrix of noise may give the same clusters in every restart, and the next
not. The fit varies far less from shuffle to shuffle, so a rank must also gain more than shuffled data does.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from clnet import ClnetError, Context, DeviceError, InputError, ops
from clnet_nmf.backend import Values, is_dense
from clnet_nmf.features import Labels
from clnet_nmf.preparation import Prepared
from clnet_nmf.restarts import Ranked, gather
from clnet_nmf.shuffling import shuffled
from clnet_nmf.solver import Solver
from clnet_nmf.starts import Start, singular_triplets

LEAST_SHUFFLES = 3
_LEAST_RUNS, _MOST_RUNS = 4, 10  # for each shuffle and rank; more hardly move the cophenetic correlation
_LEVEL = 0.99
_AS_STABLE = 0.01
_ROUNDING = 1e-9
_SLAB_CELLS = 1 << 18
Row = dict[str, float | None]


@dataclass(frozen=True)
class Trial:
    """The measures of one matrix at one rank.

    ``agreement`` is the dispersion that endless restarts would have. ``gain`` is the share of one factor's
    misfit that the median run removes, or None if one factor fits exactly.
    """

    cophenetic: float | None
    agreement: float
    silhouette: float
    gain: float | None


def check_shuffles(shuffles: int | None, consensus: bool) -> int:
    """Return how many shuffles are to be made."""
    if shuffles and not consensus:
        raise InputError(
            "--shuffles gives a baseline for the consensus of restarts, and this run has none. Give --runs 2 "
            "or more without --no-consensus, or leave out --shuffles."
        )
    if shuffles and shuffles < LEAST_SHUFFLES:
        raise InputError(
            f"--shuffles is {shuffles}, which is too few to show how shuffled data varies. Give "
            f"{LEAST_SHUFFLES} or more, or 0 for no baseline."
        )
    return LEAST_SHUFFLES * consensus if shuffles is None else shuffles


def runs_for(runs: int) -> int:
    """Return the restarts of one shuffle, so that the usual shuffles have about as many as the data."""
    return min(runs, _MOST_RUNS, max(_LEAST_RUNS, runs // LEAST_SHUFFLES))


def baselines(
    solver: Solver,
    start: Start,
    results: Mapping[int, Ranked],
    shuffles: int,
    labels: Labels,
    context: Context,
) -> dict[int, Row]:
    """Factorise shuffles of the solver's V, and return each rank's further columns of the survey."""
    v, frobenius, runs = solver.v, solver.model.method == "frobenius", runs_for(solver.runs)
    trials: dict[int, list[Trial]] = {rank: [] for rank, ranked in results.items() if ranked.consensus}

    def try_shuffle(solver: Solver, advance: Callable[[float], None]) -> None:
        misfit = one_factor_misfit(solver.v, frobenius)
        for rank, own in trials.items():
            try:
                ranked = gather(solver.fits(rank, start, advance), labels, True, context)
            except DeviceError:
                raise
            except ClnetError as error:
                context.warn(f"The baseline lacks one shuffle. {error}")
            else:
                own += filter(None, [_trial(ranked, misfit)])

    with context.track("Factorising shuffled data", shuffles * len(trials) * runs) as advance:
        for number in range(1, shuffles + 1):
            solver = solver.replaced(shuffled(v, context.seed, number), runs, f"shuffle {number}")
            try_shuffle(solver, advance)
    misfit = one_factor_misfit(v, frobenius)
    return {rank: _columns(ranked, misfit, trials.get(rank, [])) for rank, ranked in results.items()}


def one_factor_misfit(v: Prepared, frobenius: bool) -> float:
    """Return the objective at rank 1, which fits each gene's level and each sample's depth, and no groups."""
    values: Values = v.values
    if frobenius:
        size = v.squares / 2
        misfit = size - singular_triplets(values, 1)[1][0] ** 2 / 2
    else:  # the fit is the product of the row and column totals, over the grand total
        size = v.mean * values.shape[0] * values.shape[1]
        cells = values.ravel() if is_dense(values) else values.data
        margins = (_totals(values, axis) for axis in (0, 1))
        misfit = _sum_x_log_x(cells) - sum(map(_sum_x_log_x, margins)) + size * np.log(size)
    return float(misfit) if misfit > _ROUNDING * size else 0.0


def _totals(values: Values, axis: int) -> Values:
    return values.sum(axis=axis, dtype=np.float64) if is_dense(values) else values.astype(float).sum(axis)


def _sum_x_log_x(values: Values) -> float:
    def part(span: slice) -> float:
        x = values[span].astype(np.float64)
        return float((x * np.log(np.where(x > 0, x, 1))).sum())

    return sum(ops.thread_map(part, ops.slices(len(values), _SLAB_CELLS)))


def _trial(ranked: Ranked, misfit: float) -> Trial | None:
    if not (consensus := ranked.consensus):
        return None
    runs, objective = len(ranked.outcomes), float(np.median([each.objective for each in ranked.outcomes]))
    return Trial(
        consensus.cophenetic,
        (runs * consensus.dispersion - 1) / (runs - 1),
        float(consensus.silhouettes.mean()),
        1 - objective / misfit if misfit else None,
    )


def _columns(ranked: Ranked, misfit: float, trials: Sequence[Trial]) -> Row:
    """The shuffles' dispersion is given for as many restarts as the data had, since it falls with those."""
    real, agreement = _trial(ranked, misfit), _mean([each.agreement for each in trials])
    dispersion = None if agreement is None else max(0, agreement + (1 - agreement) / len(ranked.outcomes))
    one_cluster = ranked.consensus is not None and ranked.consensus.clusters.max() == 1
    return {
        "shuffled_cophenetic": _mean([each.cophenetic for each in trials]),
        "shuffled_dispersion": dispersion,
        "shuffled_silhouette": _mean([each.silhouette for each in trials]),
        "gain": real.gain if real else None,
        "shuffled_gain": _mean([each.gain for each in trials]),
        "beats_shuffled": real is not None and not one_cluster and beats(real, trials),
    }


def beats(real: Trial, trials: Sequence[Trial]) -> bool:
    """Whether the restarts agree as well as the shuffles' do, and the gain is beyond another shuffle's reach.

    That reach is the one-sided prediction limit from Student's t.
    """
    from scipy.special import stdtrit

    gains = np.array([each.gain for each in trials if each.gain is not None])
    if real.gain is None or len(gains) < 2:
        return False
    reach = gains.mean() + stdtrit(len(gains) - 1, _LEVEL) * gains.std(ddof=1) * np.sqrt(1 + 1 / len(gains))
    stable = real.agreement >= np.mean([each.agreement for each in trials]) - _AS_STABLE
    return bool(stable and real.gain > reach)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
