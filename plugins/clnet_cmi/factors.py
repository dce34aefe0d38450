"""Finding the shared factors to remove from the candidates.

Where a subtype or a share of immune cells changes many edges, each of its marker genes splits the samples as
it does, and would pass for a modulator. So a candidate is tested by the part of it that is its own.
"""

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, InputError, Table, ops

_MOST_GENES = 2000  # among which factors are sought
_NAMED_GENES = 6
_BLOCK_CELLS = 1 << 17


def find_factors(expression: Expression, count: int | None, context: Context) -> ops.SharedFactors | None:
    """Find ``count`` factors, or as many as the data shows, and say what they are. None is for none."""
    if count == 0:
        return None
    data, rows = expression.matrix, _most_variable(expression)
    names = [data.genes[row] for row in rows]

    def sort(run: slice) -> NDArray[np.uint32]:
        return ops.sorted_order(expression.adjusted(rows[run]), names[run], context.seed)

    order = np.vstack(list(ops.thread_map(sort, gene_blocks(len(rows), len(data.samples)))))
    factors = ops.SharedFactors(order, count)
    found = len(factors.shares)
    if count is not None and (found < count or count >= len(rows)):
        raise InputError(
            f"--factors is {count}, and would leave too little of a candidate among the {len(rows):,} genes "
            f"and {len(data.samples):,} samples of {data.source}. Give at most {min(found, len(rows) - 1)}, "
            "or leave it out to have the data decide."
        )
    if not found:
        context.note("The genes share no strong factor, so none is removed from the candidates.")
        return None
    context.depends_on(f"shared factors removed from the candidates: {found}")
    context.add_figure_data("factors", lambda: _described(factors, names))
    context.summarise(
        f"Shared factors removed from the candidates (--factors): {found}, with {factors.shares.sum():.0%} "
        f"of the variance of {len(rows):,} genes."
    )
    return factors


def gene_blocks(genes: int, samples: int) -> list[slice]:
    """Cut the genes into runs whose values are small enough for a core's cache."""
    return ops.slices(genes, _BLOCK_CELLS // samples)


def _most_variable(expression: Expression) -> NDArray[np.intp]:
    """The rows of the genes that vary most, in order of name."""
    data, varying = expression.matrix, np.flatnonzero(expression.varying())
    rows = np.array(sorted(varying.tolist(), key=data.genes.__getitem__), np.intp)
    if len(rows) <= _MOST_GENES:
        return rows

    def spreads(run: slice) -> NDArray[np.float64]:
        return np.asarray(expression.observed(rows[run]).std(axis=1))

    spread = np.concatenate(list(ops.thread_map(spreads, gene_blocks(len(rows), len(data.samples)))))
    return rows[np.sort(np.argsort(-spread, kind="stable")[:_MOST_GENES])]


def _described(factors: ops.SharedFactors, names: list[str]) -> Table:
    leading = np.argsort(-np.abs(factors.loadings).round(9), axis=1, kind="stable")[:, :_NAMED_GENES]
    return {
        "factor": np.arange(1, len(leading) + 1),
        "variance": factors.shares.round(4),
        "genes": np.array([", ".join(names[at] for at in own) for own in leading.tolist()], object),
    }
