"""One device's part of the resampling: each resample is ranked, measured, thresholded and pruned there."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, Piece, ops
from clnet_aracne.backend import Backend, Progress
from clnet_aracne.cost import Job
from clnet_aracne.null import NullSampler
from clnet_aracne.numpy_backend import NumpyBackend
from clnet_aracne.opencl_backend import OpenCLBackend
from clnet_aracne.ranking import add_scores
from clnet_aracne.resampling import Resampling, draw
from clnet_aracne.significance import Rule

Tally = tuple[NDArray[Any], ...]
"""The pairs that got votes, as places in regulators by genes; their votes; and any ranking's scores."""


@dataclass(frozen=True)
class Method:
    resampling: Resampling
    rule: Rule
    dpi_factor: int | None
    estimator: ops.Estimator.Name


class Resampler:
    def __init__(self, order: NDArray[np.uint32], job: Job, method: Method, context: Context) -> None:
        self._job, self._method, self._context = job, method, context
        job.check_worker(context)
        with context.stage("set up"):
            self.backend = self._backend(order, job.regulators)
        with context.stage("null model"):
            self._nulls = NullSampler(job.samples, self._backend)

    def _backend(self, order: NDArray[np.uint32], regulators: int) -> Backend:
        if self._context.engine is None:
            return NumpyBackend(order, regulators, self._method.estimator)
        return OpenCLBackend(self._context.engine, order, regulators, self._method.estimator)

    def null_for(self, copies: NDArray[np.intp]) -> ops.Null:
        with self._context.stage("null model"):
            return self._nulls.null_for(copies)

    def measure(self, copies: NDArray[np.intp], progress: Progress) -> int:
        """Leave a resample's MI in the back end, and return its threshold."""
        with self._context.stage("ranks"):
            self.backend.rank(copies)
        with self._context.stage("mi"):
            self.backend.estimate(progress)
        with self._context.stage("threshold"):
            return self._method.rule.threshold(self.backend, partial(self.null_for, copies))

    def vote(self, threshold: int) -> None:
        with self._context.stage("dpi"):
            self.backend.vote(threshold, self._method.dpi_factor)
        if self._job.ranking:
            with self._context.stage("ranking"):
                add_scores(self.backend)

    def resample(self, piece: Piece) -> Tally:
        for number in range(piece.items.start, piece.items.stop):
            copies = draw(self._method.resampling, self._job.samples, self._context.seed, number)
            self.vote(self.measure(copies, piece.advance))
        return self.tally()

    def tally(self) -> Tally:
        """Of the votes since the last. They are whole numbers, so tallies add up alike in any grouping."""
        backend, places, votes = self.backend, [], []
        with self._context.stage("tally"):
            for first, block in backend.tiles("votes"):
                found = np.flatnonzero(block != 0)
                places.append(found + found // block.shape[1] * (backend.genes - block.shape[1]) + first)
                votes.append(block.take(found))
            scores = np.empty((backend.regulators, backend.genes * self._job.ranking), np.int64)
            for first, block in backend.tiles("scores") if self._job.ranking else ():
                scores[:, first : first + block.shape[1]] = block
            backend.clear()
            return np.concatenate(places), np.concatenate(votes), scores
