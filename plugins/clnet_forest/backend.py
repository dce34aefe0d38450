"""The trees that every back end grows, and what it is given to grow them.

A tree predicts one target from the regulators' codes, on the samples of one ``Layout``.

1. A node with fewer than ``least_split`` samples is a leaf.
2. Otherwise its key picks a window of neighbouring columns, which are its candidates, and one of its samples,
   whose codes are their thresholds. The target itself is no candidate.
3. The candidate whose split removes the largest sum of squares is credited with that, and samples up to its
   threshold go left. Gains are compared to 16 bits, and the first of equals wins. If no split removes
   anything, the node is a leaf.

A root's key follows from the target's key and the tree's number, and a child's from its parent's. So nodes
can be taken in any order.

Of p regulators a window has sqrt(p), at most 256, and ``least_split`` is 10 samples or 1% of the tree's,
whichever is more. The trees take 16 or more layouts in turn, whose subsamples together cover all samples if
there are enough trees. A layout holds the codes by sample, so a sample's candidates are one or two cache
lines.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clnet import ops

# With more, a tree's two lists would not fit the 32 KB of local memory that OpenCL promises.
MAX_TREE_SAMPLES = 3840
MAX_CANDIDATES = 256
COUNT_BITS = 12  # of a tally, below the sum of its values
VECTOR = 16  # the kernels read whole vectors of so many columns, and so beyond a window's end
NO_REGULATOR = -1
_LEAST_LAYOUTS = 16
_LEAST_SPLIT = 10
_LEAST_SPLIT_SHARE = 0.01  # smaller nodes of a large tree hold little but noise

Progress = Callable[[float], None]


class Layout(NamedTuple):
    """The regulators in one shuffled order, on some or all of the samples.

    ``codes`` has a row for each of the ``samples``, and ``columns`` names each column's regulator. The first
    columns come again after the last, so that a window can start at any regulator.
    """

    codes: NDArray[np.uint8]
    columns: NDArray[np.int32]
    samples: NDArray[np.int32]


class Targets(NamedTuple):
    """For each target: its ``whole_vectors`` on all samples, its key, and the regulator that it is itself."""

    values: NDArray[np.int16]
    keys: NDArray[np.uint32]
    own: NDArray[np.int32]

    def part(self, rows: slice) -> "Targets":
        return Targets(self.values[rows], self.keys[rows], self.own[rows])


@dataclass(frozen=True)
class Forest:
    """What all targets' trees share. The trees take the layouts in turn."""

    layouts: list[Layout]
    regulators: int
    trees: int

    @property
    def candidates(self) -> int:
        return candidates_among(self.regulators)

    @property
    def tree_samples(self) -> int:
        return len(self.layouts[0].samples)

    @property
    def least_split(self) -> int:
        return max(_LEAST_SPLIT, int(self.tree_samples * _LEAST_SPLIT_SHARE))

    def trees_on(self, layout: int) -> range:
        """Return the numbers of the trees that grow on a layout."""
        return range(layout, self.trees, len(self.layouts))


class Backend(Protocol):
    """Grows a ``Forest``'s trees on one device. Both back ends give the same integers."""

    def importances(self, targets: Targets, progress: Progress) -> NDArray[np.int64]:
        """Return the sum of squares that each regulator removes in all trees, as targets by regulators.

        The shares told to ``progress`` add up to 1.
        """


def candidates_among(regulators: int) -> int:
    """Return how many regulators a node tries."""
    return min(round(math.sqrt(regulators)), MAX_CANDIDATES)


def lay_out(codes: NDArray[np.uint8], trees: int, seed: int) -> Forest:
    """Plan the trees on these regulators' codes, which have a column for each sample.

    Of more than ``MAX_TREE_SAMPLES``, a layout takes that many, and all are used about equally often.
    """
    regulators, samples = codes.shape
    count = min(trees, max(_LEAST_LAYOUTS, math.ceil(samples / MAX_TREE_SAMPLES)))
    width = VECTOR * (math.ceil((regulators + candidates_among(regulators)) / VECTOR) + 1)
    orders = ops.random_permutations(seed, [f"layout:{number}" for number in range(count)], regulators)
    (shuffled,) = ops.random_permutations(seed, ["layout:samples"], samples)

    def layout(number: int) -> Layout:
        columns = np.resize(orders[number], width).astype(np.int32)
        chosen = np.sort(np.roll(shuffled, -(number * samples // count))[:MAX_TREE_SAMPLES]).astype(np.int32)
        return Layout(np.ascontiguousarray(codes.take(chosen, axis=1)[columns].T), columns, chosen)

    return Forest(list(ops.thread_map(layout, range(count))), regulators, trees)


def reciprocals(samples: int) -> NDArray[np.float32]:
    """Return 1 / count for each count up to ``samples``, and 0 for a count of 0."""
    return np.concatenate([[0], 1 / np.arange(1, samples + 1)]).astype(np.float32)
