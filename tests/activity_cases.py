"""Small inputs that the tests of activity share."""

from functools import cache

import numpy as np
import pandas as pd


@cache
def expression(genes=120, samples=21):
    values = np.random.default_rng(0).normal(5, 2, size=(genes, samples)).round(1)
    return pd.DataFrame(values, [f"g{row:03}" for row in range(genes)], [f"s{n}" for n in range(samples)])


@cache
def counts():
    random = np.random.default_rng(0)
    return expression(120, 70) * 0 + random.poisson(
        np.outer(random.lognormal(-2, 2, 120), random.uniform(1, 4, 70))
    )


@cache
def regulon(genes=100, sizes=(40, 25, 24, 60, 30), seed=0):
    random = np.random.default_rng(seed)
    edges = [
        (f"g{r:03}", f"g{t:03}") for r, size in enumerate(sizes) for t in random.permutation(genes)[:size]
    ]
    table = pd.DataFrame(edges, columns=["regulator", "target"])
    mode = random.uniform(-1.3, 1.3, len(table)).clip(-1, 1) * (table.regulator != "g001")
    return table.assign(mor=mode, likelihood=random.uniform(0.01, 3, len(table)))


def assert_near(result, expected, within=2e-6):
    pd.testing.assert_frame_equal(result["activity"], expected, check_names=False, rtol=0, atol=within)
