"""Floats as ``%g`` spells them, many at a time and without the interpreter's lock.

Each gets a slot of 24 bytes: its sign, whole part and point end at byte 8, and its decimals follow, looked up
four at a time. That is three times as quick as Arrow's own cast, which besides cannot round.
"""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clnet.io.arrow import from_numbers

_SLOT, _POINT, _GROUP = 24, 8, 10_000
_MOST_DIGITS = 12
_POWERS = 10 ** np.arange(17)


@cache
def _lookups() -> tuple[NDArray[Any], ...]:
    """Whole parts, then their negatives, and where each starts; decimals, and their length less end zeros."""
    wholes = [f"{sign}{whole}." for sign in ("", "-") for whole in range(_GROUP)]
    decimals = [f"{group:04}" for group in range(_GROUP)]
    return (
        np.array([text.rjust(_POINT) for text in wholes], "S").view(np.uint64),
        np.array([_POINT - len(text) for text in wholes]),
        np.array(decimals, "S").view(np.uint32),
        np.array([len(text.rstrip("0")) or -_SLOT for text in decimals], np.int8),
    )


def spelled(values: NDArray[np.float64], digits: int) -> Any:
    """An Arrow array. Python sees to values that are large, need an exponent, or lie too near a tie."""
    slots, bounds = np.empty((len(values), _SLOT // 8), np.uint64), np.zeros(2 * len(values) + 1, np.int64)
    starts, ends = bounds[:-1:2], bounds[1::2]
    plain = (
        _fill(values, digits, slots, starts, ends) if digits <= _MOST_DIGITS else np.zeros(len(values), bool)
    )
    if len(others := np.flatnonzero(~plain)):
        texts = np.array(
            (b"%%.%dg\n" % min(digits, 17) * len(others) % tuple(values[others].tolist())).split(),
            f"S{_SLOT}",
        )
        slots[others], starts[others], ends[others] = (
            texts.view(np.uint64).reshape(len(others), -1),
            0,
            np.strings.str_len(texts),
        )
    bounds += np.arange(len(bounds)) // 2 * _SLOT
    with_gaps = pa.Array.from_buffers(
        pa.large_string(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(slots)]
    )
    return with_gaps.take(from_numbers(np.arange(0, len(with_gaps), 2)))


def _fill(values: NDArray[np.float64], digits: int, slots: Any, starts: Any, ends: Any) -> NDArray[np.bool_]:
    """Returns which values it could spell."""
    whole_texts, whole_starts, group_texts, group_lengths = _lookups()
    sizes = np.abs(values)
    plain = (sizes >= 1e-4) & (sizes < min(_GROUP, _POWERS[digits]) - 1)
    sizes = np.where(plain, sizes, 1)
    places = digits - 1 - np.floor(np.log10(sizes)).astype(np.intp)
    scales = _POWERS.take(places, mode="clip").astype(np.float64)
    scaled = sizes * scales
    rounded = np.rint(scaled)
    plain &= (scaled >= _POWERS[digits - 1]) & (np.abs(scaled - rounded) < 0.499)
    rounded *= plain
    wholes = np.floor(rounded / scales)
    groups = (digits + 6) // 4
    rest = (rounded - wholes * scales).astype(np.int64) * _POWERS.take(4 * groups - places, mode="clip")
    signed = wholes.astype(np.intp) + _GROUP * np.signbit(values)
    slots[:, 0], starts[:] = whole_texts.take(signed), whole_starts.take(signed)
    lengths = np.full(len(values), -1, np.int8)  # which drops the point
    for group in reversed(range(groups)):
        own, rest = rest, rest // _GROUP
        own -= rest * _GROUP
        slots.view(np.uint32)[:, 2 + group] = group_texts.take(own)
        np.maximum(lengths, group_lengths.take(own) + 4 * group, out=lengths)
    ends[:] = _POINT + lengths
    return np.asarray(plain | (values == 0))
