"""Seeded random streams that are found by name, not by the order in which they are asked for."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray


def random_keys(seed: int, names: Sequence[str], count: int) -> NDArray[np.uint64]:
    """``count`` distinct uniform 64-bit numbers for each name; ``argsort`` makes a row a permutation.

    The generator is SplitMix64, started from a hash of the seed and the name. NumPy's ``Generator`` does not
    promise the same numbers in every release, and a seed must give the same result on any installation.
    """
    return _keys_at(stream_starts(seed, names)[:, None], np.arange(count))


def stream_starts(seed: int, names: Sequence[str]) -> NDArray[np.uint64]:
    """Return the state from which each name's stream starts."""
    digests = b"".join(blake2b(f"{seed}:{name}".encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<u8")


def uniform_draws(starts: NDArray[np.uint64], positions: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return the number from 0 to 1 at each position of each stream. The two arrays broadcast."""
    keys = _keys_at(starts, positions)
    keys >>= np.uint64(11)
    return np.asarray(keys.view(np.int64) * 2.0**-53)


def _keys_at(starts: NDArray[np.uint64], positions: NDArray[np.intp]) -> NDArray[np.uint64]:
    keys: NDArray[np.uint64] = starts + (positions + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    keys ^= keys >> np.uint64(31)
    return keys


def random_normals(seed: int, names: Sequence[str], count: int) -> NDArray[np.float64]:
    """``count`` standard normal numbers for each name, as for a demo. The last bits depend on the machine."""
    uniform = (random_keys(seed, names, 2 * count) + 0.5) / 2.0**64
    return np.asarray(np.sqrt(-2 * np.log(uniform[:, :count])) * np.cos(2 * np.pi * uniform[:, count:]))
