"""Drawing resamples. Each has its own random stream, so it does not depend on how many others there are."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clnet import ops

Resampling = Literal["subsample", "bootstrap", "none"]


def draw(resampling: Resampling, samples: int, seed: int, number: int) -> NDArray[np.intp]:
    """How many times each sample is in this resample."""
    if resampling == "none":
        return np.ones(samples, np.intp)
    (keys,) = ops.random_keys(seed, [f"resample:{number}"], samples)
    if resampling == "bootstrap":
        chosen = (keys % np.uint64(samples)).astype(np.intp)
    else:
        chosen = np.argsort(keys)[: math.ceil(632 * samples / 1000)]
    return np.bincount(chosen, minlength=samples)
