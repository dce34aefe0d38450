"""The jobs that ``clnet tune`` times: ranking profiles, Monte Carlo p-values, and WTCS."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet import Engine, ops
from clnet_connect.backend import LARGEST_TERM, Walk
from clnet_connect.opencl_backend import OpenCLBackend

_GENES, _LISTED, _LISTS, _SETS = 12_000, 150, 200, 128


def jobs(engine: Engine) -> dict[str, Callable[[], Iterator[NDArray[Any]]]]:
    random, units = np.random.default_rng(0), engine.device.compute_units
    profiles = random.standard_normal((min(max(16, 8 * units), 1024), _GENES), np.float32)
    lists = [random.permutation(_GENES)[:_LISTED] for _ in range(_LISTS)]
    ranks = random.integers(-_GENES, _GENES, (_SETS, _GENES), np.int32)

    def rank() -> Iterator[NDArray[Any]]:
        backend = OpenCLBackend(engine, _GENES)
        for run in ops.slices(len(profiles), min(backend.block, backend.batch)):
            sums = backend.new_sums(run.stop - run.start)
            sums.add(backend.rank(profiles[run]), np.arange(run.stop - run.start))
            yield from (sums.read(), *sums.moments())

    def draw() -> Iterator[NDArray[Any]]:
        backend = OpenCLBackend(engine, _GENES)
        sets = min(_SETS, backend.batch)
        sums = backend.new_sums(sets)
        sums.add(backend.take_ranks(ranks[:sets]), np.arange(sets))
        limits = np.full((1, sets), 10 * _GENES, np.int64)
        yield sums.hits(np.ones(_LISTED, np.int64), limits, 2000 * units, 1, lambda _: None)

    def walk() -> Iterator[NDArray[Any]]:
        backend = OpenCLBackend(engine, _GENES)
        walker = backend.walker(lists, Walk.WEIGHTED_ES, 0)
        for run in ops.slices(len(profiles), backend.block):
            walked = walker(profiles[run])
            yield from (walked.pairs, walked.terms(LARGEST_TERM).powers())

    return {"ranks": rank, "Monte Carlo": draw, "WTCS": walk}
