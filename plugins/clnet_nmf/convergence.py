"""How runs approach their ends. A measure is taken after 1, 2, 4 and so on iterations, and at the end."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clnet import Table
from clnet_nmf.preparation import Prepared

if TYPE_CHECKING:
    from clnet_nmf.solver import Outcome

_MOST_RUNS = 100


def slot_of(iteration: Any) -> Any:
    """A trace has a slot for each power of two, which holds the last measure up to that iteration."""
    return np.frexp(np.asarray(iteration) - 1)[1]


def convergence_table(
    outcomes: "Mapping[int, Sequence[Outcome]]", v: Prepared, frobenius: bool, by_slope: bool
) -> Table:
    """Of each rank's first runs and its best. The measure is the objective, unless the gradient ends runs."""
    parts: list[tuple[NDArray[Any], ...]] = []
    for rank, runs in outcomes.items():
        best = min(runs, key=lambda each: each.objective)
        for each in [each for each in runs if each.run <= _MOST_RUNS or each is best]:
            slots = np.flatnonzero(np.isfinite(each.trace))
            iterations = np.minimum(1 << slots, each.iterations)
            parts.append(
                (np.full(len(slots), rank), np.full(len(slots), each.run), iterations, each.trace[slots])
            )
    k, run, iteration, measure = map(np.concatenate, zip(*parts, strict=True))
    last = {"gradient": measure} if by_slope else {"objective": v.unscaled(measure, 1 + frobenius)}
    return {"k": k, "run": run, "iteration": iteration, **last}
