"""Finding the shared factors to remove from the candidates.

Where a subtype or a share of immune cells changes many edges, each of its marker genes splits the samples as
it does, and would pass for a modulator. So a candidate is tested by the part of it that is its own.
"""

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Expression, InputError, Symbols, Table, ops

_MOST_GENES = 2000  # among which factors are sought
_NAMED_GENES = 6


def find_factors(
    expression: Expression, count: int | None, symbols: Symbols, context: Context
) -> ops.SharedFactors | None:
    """Find ``count`` factors, or as many as the data shows, and say what they are. None is for none."""
    if count == 0:
        return None
    data = expression.matrix
    rows = _most_variable(expression)
    names = [symbols.label(data.genes[row]) for row in rows]
    order = ops.sort_genes(expression, rows.tolist(), context.seed, engine=context.engine)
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


def _most_variable(expression: Expression) -> NDArray[np.intp]:
    """Return the rows of the genes that vary most, in order of name."""
    data = expression.matrix
    varying = np.flatnonzero(expression.varying())
    rows = np.array(sorted(varying.tolist(), key=data.genes.__getitem__), np.intp)
    if len(rows) <= _MOST_GENES:
        return rows

    def spreads(chunk: slice) -> NDArray[np.float64]:
        return np.asarray(expression.observed(rows[chunk]).std(axis=1))

    spread = np.concatenate(list(ops.thread_map(spreads, ops.row_blocks(len(rows), len(data.samples)))))
    return rows[np.sort(np.argsort(-spread, kind="stable")[:_MOST_GENES])]


def _described(factors: ops.SharedFactors, names: list[str]) -> Table:
    leading = np.argsort(-np.abs(factors.loadings).round(9), axis=1, kind="stable")[:, :_NAMED_GENES]
    return {
        "factor": np.arange(1, len(leading) + 1),
        "variance": factors.shares.round(4),
        "genes": np.array([", ".join(names[at] for at in own) for own in leading.tolist()], object),
    }
