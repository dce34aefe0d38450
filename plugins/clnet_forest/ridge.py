"""Ridge regression of standardised targets on the standardised regulators, with a penalty of n.

With the regulators as the rows of X, each of length 1, a target y has the coefficients (XX' + I)^-1 X y. All
but y is the same for every target, and is found once.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_forest.measuring import genes_at_once
from clnet_forest.products import products_with
from clnet_forest.vectors import LENGTH, ONE, lengths_of, whole_vectors

if TYPE_CHECKING:
    from clnet import Engine


def ridge_coefficients(
    regulators: NDArray[np.int16], targets: NDArray[np.int16], engine: "Engine | None"
) -> NDArray[np.float32]:
    """Return each target's coefficients on all regulators, even on one that is the target itself.

    Both are ``whole_vectors``.
    """
    weights, scales = _weights(regulators)
    by_weights = products_with(weights, engine)
    found = np.empty((len(targets), len(regulators)), np.float32)
    for block in ops.slices(len(targets), genes_at_once(targets.shape[1], len(regulators))):
        np.multiply(by_weights.of(targets[block]), scales, out=found[block], dtype=np.float32)
    return found


def _weights(regulators: NDArray[np.int16]) -> tuple[NDArray[np.int16], NDArray[np.float32]]:
    """Return the rows of (XX' + I)^-1 X as ``whole_vectors``, and what makes their products coefficients."""
    x = regulators / LENGTH
    count, samples = x.shape
    # Both forms give the same weights; each inverts the smaller of the two possible matrices.
    if count <= samples:
        weights = np.linalg.inv(x @ x.T + np.eye(count)) @ x
    else:
        weights = x @ np.linalg.inv(x.T @ x + np.eye(samples))
    # LAPACK's last bits vary with the machine and its threads. Rounding the weights drops those.
    rounded, scales = np.empty(weights.shape, np.int16), np.empty(count, np.float32)

    def round_off(rows: slice) -> None:
        rounded[rows] = whole_vectors(weights[rows])
        scales[rows] = np.rint(lengths_of(weights[rows]) * 2**16) / (2**16 * ONE)

    ops.for_each(round_off, ops.row_blocks(count, samples))
    return rounded, scales


def leave_self_out(coefficients: NDArray[np.float32]) -> None:
    """Give the regulators, which are the first targets, the coefficients of a regression on the others."""
    among_regulators = coefficients[: coefficients.shape[1]]
    among_regulators /= 1 - among_regulators.diagonal()[:, None]
    np.fill_diagonal(among_regulators, 0)
