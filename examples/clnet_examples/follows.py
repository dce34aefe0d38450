"""Choosing samples, and removing depth and batches, as the built-in algorithms do."""

import numpy as np

from clnet import Context, Matrix, ops, prepare, select, shared


def follows(
    data: Matrix,
    context: Context,
    *,
    annotations: shared.SampleAnnotations = None,
    where: shared.Where = None,
    batch: shared.Batch = None,
    normalise: shared.Normalise = None,
):
    """Correlate each gene with the first, apart from depth and batches."""
    data = select(data, context, annotations=annotations, where=where)
    expression = prepare(data, context, normalise=normalise, batch=batch)
    rows = np.flatnonzero(expression.varying())
    first, rho = expression.adjusted(rows[:1]), []
    for block in ops.slices(len(rows), 200):  # adjusted values are dense, so take a block at a time
        rho.extend(np.corrcoef(first, expression.adjusted(rows[block]))[0, 1:])
    return {"correlations": {"gene": np.array(expression.matrix.genes)[rows], "rho": np.array(rho)}}
