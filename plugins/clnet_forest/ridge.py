"""Ridge regression of standardised targets on the standardised regulators, with a penalty of n.

With the regulators as the rows of X, each of length 1, a target y has the coefficients (XX' + I)^-1 X y. All but
y is the same for every target, and is found once.
"""

import numpy as np
from numpy.typing import NDArray

from clnet import ops
from clnet_forest.vectors import LENGTH, ONE, lengths_of, whole_vectors

_BLOCK_CELLS = 1 << 25


class Ridge:
    """The regression on ``regulators``, which are ``whole_vectors``."""

    def __init__(self, regulators: NDArray[np.int16]) -> None:
        x = regulators / LENGTH
        count, samples = x.shape
        # Both forms give the same weights; each inverts the smaller of the two possible matrices.
        if count <= samples:
            weights = np.linalg.inv(x @ x.T + np.eye(count)) @ x
        else:
            weights = x @ np.linalg.inv(x.T @ x + np.eye(samples))
        # LAPACK's last bits vary with the machine and its threads. Rounding the weights drops those.
        self._weights = np.empty(weights.shape, np.float32)
        self._scales = np.empty(count, np.float32)

        def round_off(rows: slice) -> None:
            self._weights[rows] = whole_vectors(weights[rows])
            self._scales[rows] = np.rint(lengths_of(weights[rows]) * 2**16) / (2**16 * ONE)

        ops.for_each(round_off, ops.row_blocks(count, samples))

    def coefficients(self, targets: NDArray[np.int16]) -> NDArray[np.float32]:
        """Return each target's coefficients on all regulators, even on one that is the target itself."""
        found = np.empty((len(targets), len(self._weights)), np.float32)
        for block in ops.slices(len(targets), _BLOCK_CELLS // targets.shape[1]):
            np.matmul(targets[block].astype(np.float32), self._weights.T, out=found[block])
        found *= self._scales
        return found


def leave_self_out(coefficients: NDArray[np.float32]) -> None:
    """Give the first targets, which are the regulators, the coefficients of a regression on the others alone."""
    among_regulators = coefficients[: coefficients.shape[1]]
    among_regulators /= 1 - among_regulators.diagonal()[:, None]
    np.fill_diagonal(among_regulators, 0)
