"""Scoring the samples, a block at a time, on all the devices of the run."""

from functools import partial

import numpy as np

from clnet import Context, Grid, Piece, ops
from clnet_activity.methods import Combination, regulator_names
from clnet_activity.numpy_backend import NumpyBackend
from clnet_activity.opencl_backend import OpenCLBackend
from clnet_activity.pleiotropy import Overlaps
from clnet_activity.regulons import Method, Regulons
from clnet_activity.signature import Floats, Signature


def score_samples(
    networks: list[Regulons], signature: Signature, method: Method, pleiotropy: bool, context: Context
) -> Grid:
    """Return the activity of every regulator of any of the networks, in each sample."""
    names = regulator_names(networks)
    samples = len(signature.matrix.samples)
    context.require_memory(
        8 * len(names) * samples,
        f"The activity of {len(names):,} regulators in {samples:,} samples",
        "Raise --min-targets, or give fewer samples.",
    )
    with context.stage("set up"):
        crew = context.crew(partial(_Scorer, networks, signature, method, pleiotropy))
    values = np.empty((len(names), samples))
    most = signature.block_size
    with context.track("Scoring", samples) as advance, context.stage("signature"):
        least = min(most, -(-samples // len(context.budgets)))
        answers = crew.share("samples", _Scorer.score, samples, advance, least=least, most=most)
        for block, (scores,) in answers:
            _copy(scores, values[:, block])
    signature.centre_on_depth(values)
    return Grid(values, names, signature.matrix.samples, "regulator")


def _copy(scores: Floats, into: Floats) -> None:
    """Copy on several cores, which share the cost of first touching the memory: 0.4 s for 50,000 cells."""
    ops.for_each(lambda rows: np.copyto(into[rows], scores[rows]), ops.row_blocks(*scores.shape))


class _Scorer:
    """One device's worker."""

    def __init__(
        self,
        networks: list[Regulons],
        signature: Signature,
        method: Method,
        pleiotropy: bool,
        context: Context,
    ) -> None:
        self._networks, self._context = networks, context
        self._backend = context.choose_backend(OpenCLBackend, NumpyBackend, signature, networks, method)
        self._overlaps = list(map(Overlaps, networks)) if pleiotropy else []
        self._combine = Combination(networks, regulator_names(networks))

    def score(self, piece: Piece) -> tuple[Floats]:
        first, count = piece.items.start, piece.items.stop - piece.items.start
        tiles = ops.slices(count, self._backend.most_samples)
        scores = [self._score(slice(first + tile.start, first + tile.stop)) for tile in tiles]
        return (scores[0] if len(scores) == 1 else np.hstack(scores),)

    def _score(self, samples: slice) -> Floats:
        scores: list[Floats] = []
        for network in range(len(self._networks)):
            with self._context.stage("ranks"):
                self._backend.load(samples, network)
            with self._context.stage("enrichment"):
                scores.append(self._backend.score(network))
        for network, overlaps in enumerate(self._overlaps):
            with self._context.stage("pleiotropy"):
                overlaps.correct(scores[network])
        return self._combine(scores)
