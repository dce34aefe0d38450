"""The number formats that both back ends keep to, so that they give the same integers."""

from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

# A score is below 2^3 and a regulator's weights add up to less than 2^10, so two draws' sums fit 63 bits.
SCORE_BITS, WEIGHT_BITS = 22, 27
UNIT_BITS = SCORE_BITS + WEIGHT_BITS

HALF_LEVEL = 0x3F000000  # of a residual of 0.5. A lower residual's level is its bits in float32.
STEP_BITS = 18  # of a level, between two entries of the table of tails
_TAIL_BITS = 17  # a residual's normal quantile is below 2^4, so two of them fit a score's bits


@dataclass(frozen=True)
class Weights:
    """The weights of regulators by ``genes``, as compressed sparse rows, and the scores that they weigh.

    An edge has two ``values``: one for its target's two-tailed score, and one for its one-tailed score.
    ``table`` gives those scores. For a centred rank c, the first is at genes + 1 + c, and the second at
    genes + 1 + 2 |c| - the largest |c|. Without a table, what is given are two-tailed scores and not ranks.
    """

    genes: int
    starts: NDArray[np.int32]
    targets: NDArray[np.int32]
    values: NDArray[np.int32]
    table: NDArray[np.int32] | None

    @property
    def is_undirected(self) -> bool:
        """Whether any edge's mode is not 1 or -1, so that the one-tailed scores count."""
        return bool(self.values[:, 1].any())


@lru_cache(maxsize=4)
def quantiles(genes: int) -> NDArray[np.int32]:
    """Return the normal quantile of j / (2 (genes + 1)) for every j, which is aREA's table."""
    shares = np.arange(1, genes + 1) / (2 * genes + 2)
    below = np.rint(np.array(list(map(NormalDist().inv_cdf, shares.tolist()))) * 2**SCORE_BITS)
    return np.concatenate([[0], below, [0], -below[::-1]]).astype(np.int32)


@cache
def tail_quantiles() -> NDArray[np.int32]:
    """Return the size of the normal quantile of every 2^STEP_BITS-th level up to a half, and a last 0."""
    tails = np.arange(0, HALF_LEVEL + 1, 1 << STEP_BITS, dtype=np.int32).clip(1).view(np.float32)
    sizes = [-NormalDist().inv_cdf(max(tail, 2.0**-126)) for tail in tails.tolist()]
    return np.asarray(np.rint(np.array([*sizes, 0]) * 2**_TAIL_BITS), np.int32)


def signature_bits(genes: int) -> int:
    """Return the bits of a whole signature: a score's, or fewer if its squares' sum would not fit 63."""
    return min(SCORE_BITS, (63 - genes.bit_length()) // 2)
