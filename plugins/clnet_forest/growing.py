"""Growing every target's trees, on all the devices of the run."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece
from clnet_forest.backend import Backend, Forest, Targets
from clnet_forest.numpy_backend import NumpyBackend
from clnet_forest.opencl_backend import OpenCLBackend
from clnet_forest.vectors import ONE

_LEAST_TARGETS = 8  # in a chunk of work
_MOST_PAIRS = 1 << 23


class Grower:
    """One device's part of the work."""

    def __init__(self, forest: Forest, targets: Targets, context: Context) -> None:
        self._backend: Backend = context.choose_backend(OpenCLBackend, NumpyBackend, forest)
        self._targets = targets
        # The sum of squares that a target's trees would have to remove, to leave none.
        self._whole = ONE * forest.trees * forest.tree_samples / targets.values.shape[1]

    def run(self, piece: Piece) -> tuple[NDArray[np.float32]]:
        """Return the share of each target's variance that each regulator removes."""
        targets = self._targets.part(piece.items)
        removed = self._backend.importances(targets, lambda share: piece.advance(share * len(targets.keys)))
        return (np.multiply(removed, 1 / self._whole, dtype=np.float32),)


def grow(forest: Forest, targets: Targets, context: Context) -> NDArray[np.float32]:
    """Return the importances of the regulators, with a row for each target."""
    count = len(targets.keys)
    with context.stage("set up"):
        crew = context.crew(partial(Grower, forest, targets))
    found = np.empty((count, forest.regulators), np.float32)
    most = max(_LEAST_TARGETS, _MOST_PAIRS // forest.regulators)
    with context.stage("trees"), context.track("Growing trees", count) as advance:
        for items, (part,) in crew.share(
            "trees", Grower.run, count, advance, least=_LEAST_TARGETS, most=most
        ):
            found[items] = part
    return found
