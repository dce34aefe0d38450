"""The jobs that ``clnet tune`` times: scoring samples by ranks and by ULM, and permuting labels."""

from collections.abc import Callable

import numpy as np

from clnet import Engine, ops
from clnet_activity.backend import Weights, quantiles
from clnet_activity.opencl_backend import Enrichment, OpenCLGroups, WholeSignatures
from clnet_activity.signature import Floats

_GENES, _SAMPLES, _REGULATORS, _TARGETS = 15_001, 256, 1500, 200


def jobs(engine: Engine) -> dict[str, Callable[[], list[Floats]]]:
    """Return the jobs, on random regulons and signatures."""
    random = np.random.default_rng(0)
    weights = Weights(
        _GENES,
        np.arange(0, _REGULATORS * _TARGETS + 1, _TARGETS, dtype=np.int32),
        np.sort(random.integers(_GENES, size=(_REGULATORS, _TARGETS), dtype=np.int32)).ravel(),
        random.integers(-(1 << 20), 1 << 20, (_REGULATORS * _TARGETS, 2), np.int32),
        quantiles(_GENES),
    )
    signatures = random.standard_normal((1, _SAMPLES, _GENES), np.float32)
    values, members = (signatures[0].T * 2**18).astype(np.int32), random.random((_SAMPLES, _SAMPLES)) < 0.5

    def score() -> list[Floats]:
        ranks = ops.DeviceRanks(engine).centred_ranks(engine.upload(signatures))
        return [Enrichment(engine, weights, draws=1).activity(ranks)]

    def round_signatures() -> list[Floats]:
        _, moments = WholeSignatures(engine).of(engine.upload(signatures))
        return [moments.astype(np.float64)]

    def permute() -> list[Floats]:
        groups = OpenCLGroups(engine, values, weights)
        return [groups.score(members[tile]) for tile in ops.slices(len(members), groups.most_groups)]

    return {"samples": score, "ulm": round_signatures, "permutations": permute}
