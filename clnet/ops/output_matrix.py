"""Giving a result a matrix, so that it can be the input of another run."""

from functools import partial

from clnet.data.matrix import Matrix
from clnet.ops.context import RunContext
from clnet.read.formats.results import MATRIX
from clnet.read.log import Log
from clnet.util.locks import importing


def add_matrix(matrix: Matrix, context: RunContext) -> None:
    """Add a matrix to the result, as ``matrix.h5ad``. Any command then takes the result as its input.

    So do ``clnet.run`` and ``read_matrix``. If the matrix holds counts, give each sample's total as the
    annotation "depth", so that the next command is sure of that.

    Parameters
    ----------
    matrix, context
        The matrix, whose annotations go along, and the run's context. A result has at most one.
    """
    context.add_file(MATRIX, partial(_pieces_of, matrix))


def _pieces_of(matrix: Matrix) -> list[bytes]:
    with importing():
        from clnet.read.hdf5.writers import h5ad_bytes

    return [h5ad_bytes(matrix, Log(matrix.source))]
