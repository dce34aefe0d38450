"""msVIPER (Alvarez et al. 2016): aREA on a contrast's moderated t, against that with the labels permuted.

Only the genes' order counts. Permuting labels within blocks changes no gene's total sum of squares. So its
moderated t is one rising function, the same for all genes, of its sum over the group divided by its moderated
total spread. Each gene is scaled once, and a permutation is then a sum of whole numbers.

The score is always aREA's, without ``--pleiotropy``. It uses the t of the contrast's own two sides, in the
batches that have both.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_activity.groups.genes import Levels
from clnet_activity.groups.linear_model import Design, Prior
from clnet_activity.groups.study import Contrast
from clnet_activity.methods import Combination, weights_of
from clnet_activity.numpy_backend import NumpyGroups
from clnet_activity.opencl_backend import OpenCLGroups
from clnet_activity.regulons import Regulons
from clnet_activity.signature import Floats

LEAST_LABELLINGS = 100  # with fewer, no p-value is below 0.02
_SQUARE_STEPS = 2.0**20  # whole sums do not depend on how the permutations are cut into chunks
_LEAST_AT_ONCE, _MOST_AT_ONCE = 64, 4096


class Labels(NamedTuple):
    """The ``units`` that can change sides, in the order of their ``blocks``, and which are in the group."""

    units: NDArray[np.intp]
    blocks: NDArray[np.intp]
    in_group: NDArray[np.bool_]

    @staticmethod
    def of(design: Design, contrast: Contrast) -> "Labels":
        sides = design.sides(contrast.group, contrast.others)
        units = np.flatnonzero(sides >= 0)
        units = units[np.argsort(design.blocks[units], kind="stable")]
        return Labels(units, np.unique(design.blocks[units], return_inverse=True)[1], sides[units] == 0)

    def labellings(self) -> int:
        """Count the ways to give the labels, with as many of each in each block."""
        sizes = np.bincount(self.blocks)
        chosen = np.bincount(self.blocks[self.in_group], minlength=len(sizes))
        return math.prod(map(math.comb, sizes.tolist(), chosen.tolist()))

    def permuted(self, seed: int, numbers: range) -> NDArray[np.bool_]:
        """Return the permutations with these numbers, each as a row that marks the group."""
        keys = ops.random_keys(seed, [f"labels:{number}" for number in numbers], len(self.units))
        bits = int(self.blocks[-1]).bit_length() + 1
        keys = keys >> np.uint64(bits) | self.blocks.astype(np.uint64) << np.uint64(64 - bits)
        members = np.empty(keys.shape, bool)

        def deal(rows: slice) -> None:
            np.put_along_axis(members[rows], np.argsort(keys[rows]), self.in_group, axis=1)

        ops.for_each(deal, ops.row_blocks(*keys.shape))
        return members


class Permuter:
    """Tests one contrast after another, on all the devices of the run. ``names`` are the regulators."""

    def __init__(self, names: list[str], permutations: int, context: Context) -> None:
        self._permutations, self._context = permutations, context
        self._crew = context.crew(partial(_Worker, names))

    def test(
        self, title: str, levels: Levels, labels: Labels, networks: list[Regulons]
    ) -> tuple[Floats, Floats]:
        """Return each regulator's score over its null's root mean square, and its two-sided p-value.

        The ``networks`` have only genes of the ``levels``. A regulator that none of them has gets NaN.
        """
        count, whole = self._permutations, _whole_values(levels, labels)
        values = [whole[np.searchsorted(levels.rows, network.rows)] for network in networks]
        observed, *_ = self._crew.each(partial(_Worker.load, values=values, labels=labels, networks=networks))
        squares, reached = np.zeros((2, len(observed)), np.int64)
        with self._context.track(f"Permuting {title}", count) as advance:
            least = min(max(_LEAST_AT_ONCE, -(-count // len(self._context.budgets))), _MOST_AT_ONCE)
            name = f"permutations of {title}"
            for _, sums in self._crew.share(
                name, _Worker.tally, count, advance, least=least, most=_MOST_AT_ONCE
            ):
                squares += sums[0]
                reached += sums[1]
        spreads = np.sqrt(np.where(squares > 0, squares, np.nan) / (_SQUARE_STEPS * count))
        return observed / spreads, np.where(squares > 0, (reached + 1) / (count + 1), np.nan)


def _whole_values(levels: Levels, labels: Labels) -> NDArray[np.int32]:
    """Return genes by units, whose sums over a group are in the order of the genes' moderated t."""
    model = levels.model
    design = model.design.among(labels.units, np.zeros_like(labels.units))  # without the groups
    df = max(design.df - 1, 1)
    whole, prior = np.empty((len(levels.rows), len(labels.units)), np.int32), model.prior
    parts = ops.row_blocks(*whole.shape)

    def scale(genes: slice) -> tuple[Floats, float]:
        values = design.split(model.values[labels.units, genes])[1]
        total = np.einsum("uf,uf->f", values, values) / df
        values /= np.sqrt(Prior(prior.variances[genes], prior.df).shrink(total, df))
        return values, np.abs(values).sum(axis=0).max()

    scaled, sums = zip(*ops.thread_map(scale, parts), strict=True)
    unit = 2.0**30 / (max(sums) or 1)
    ops.for_each(
        lambda at: np.copyto(whole[parts[at]], np.rint(scaled[at] * unit).T, "unsafe"), range(len(parts))
    )
    return whole


class _Worker:
    """One device's worker."""

    def __init__(self, names: list[str], context: Context) -> None:
        self._names, self._context = names, context
        self._backends: list[OpenCLGroups | NumpyGroups] = []

    def load(self, values: list[NDArray[np.int32]], labels: Labels, networks: list[Regulons]) -> Floats:
        """Take up a contrast, and return the scores under its true labels."""
        self._backends.clear()  # which makes room on the device
        for own, network in zip(values, networks, strict=True):
            weights = weights_of(network, "area")
            self._backends.append(self._context.choose_backend(OpenCLGroups, NumpyGroups, own, weights))
        self._labels, self._combine = labels, Combination(networks, self._names)
        self._observed = self._score(labels.in_group[None])
        return self._observed[:, 0]

    def tally(self, piece: Piece) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the sums of some permutations' squared scores, and how many reach the true one's size."""
        squares, reached = np.zeros((2, len(self._names)), np.int64)

        def add(scores: Floats, rows: slice) -> None:
            own = scores[rows]
            squares[rows] += np.rint(own * own * _SQUARE_STEPS).sum(axis=1).astype(np.int64)
            reached[rows] += np.count_nonzero(np.abs(own) >= np.abs(self._observed[rows]), axis=1)

        with self._context.stage("permutations"):
            members = self._labels.permuted(self._context.seed, range(piece.items.start, piece.items.stop))
            for tile in ops.slices(len(members), min(each.most_groups for each in self._backends)):
                scores = self._score(members[tile])
                ops.for_each(partial(add, scores), ops.row_blocks(*scores.shape))
        return squares, reached

    def _score(self, members: NDArray[np.bool_]) -> Floats:
        return self._combine([backend.score(members) for backend in self._backends])
