"""Floats as ``%g`` spells them, many at a time and without the interpreter's lock.

Each gets a slot of 24 bytes: its sign, whole part and point end at byte 8, and its decimals follow, looked up
four at a time, and then any exponent. That is three times as quick as Arrow's own cast, which besides cannot
round.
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
_LEAST_PLAIN = 1e-4
_TENS = np.array([float(10**exponent) for exponent in range(309)])
_EXPONENTS = np.array([f"e-{exponent:02}" for exponent in range(len(_TENS))], "S")


@cache
def _lookups() -> tuple[NDArray[Any], ...]:
    """Whole parts, then their negatives, and where each starts; decimals, and their length less end zeros."""
    numbers, powers = np.arange(_GROUP)[:, None], _POWERS[3::-1]
    figures = (numbers // powers % 10 + ord("0")).astype(np.uint8)
    starts = _POINT - 2 - (numbers >= powers[:-1]).sum(axis=1)
    wholes = np.full((2, _GROUP, _POINT), ord("."), np.uint8)
    wholes[:, :, -5:-1] = figures
    wholes[1, np.arange(_GROUP), starts - 1] = ord("-")
    lengths = (numbers % (10 * powers) > 0).sum(axis=1)
    return (
        wholes.view(np.uint64).ravel(),
        np.concatenate([starts, starts - 1]),
        figures.view(np.uint32).ravel(),
        np.where(lengths, lengths, -_SLOT).astype(np.int8),
    )


def spelled(values: NDArray[np.float64], digits: int) -> Any:
    """An Arrow array. Python sees to values that are large, or lie too near a tie."""
    slots, bounds = np.empty((len(values), _SLOT // 8), np.uint64), np.zeros(2 * len(values) + 1, np.int64)
    starts, ends = bounds[:-1:2], bounds[1::2]
    plain = np.zeros(len(values), bool)
    if digits <= _MOST_DIGITS:
        mantissas, small, exponents = _split(values, digits)
        plain = _fill(mantissas, digits, slots, starts, ends)
        _add_exponents(small, exponents, slots, ends)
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
    offsets = np.arange(0, slots.nbytes + 1, _SLOT)
    bounds[::2] += offsets
    ends += offsets[:-1]
    with_gaps = pa.Array.from_buffers(
        pa.large_string(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(slots)]
    )
    return with_gaps.take(from_numbers(np.arange(0, len(with_gaps), 2)))


def _split(
    values: NDArray[np.float64], digits: int
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]:
    """The values with a mantissa for each small one that cannot round to 10, their places and -exponents."""
    sizes = np.abs(values)
    small = np.flatnonzero((sizes < _LEAST_PLAIN) & (sizes > 0))
    if not len(small):
        return values, small, small
    exponents = -np.floor(np.log10(sizes[small])).astype(np.intp)
    mantissas = values[small] * _TENS.take(exponents, mode="clip")
    sure = (np.abs(mantissas) >= 1) & (np.abs(mantissas) < 10 - 10.0 ** (1 - digits))
    values, small = values.copy(), small[sure]
    values[small] = mantissas[sure]
    return values, small, exponents[sure]


def _add_exponents(places: NDArray[np.intp], exponents: NDArray[np.intp], slots: Any, ends: Any) -> None:
    from_each_byte = np.ndarray(
        (len(slots), _SLOT - _EXPONENTS.itemsize + 1), _EXPONENTS.dtype, slots, strides=(_SLOT, 1)
    )
    from_each_byte[places, ends[places]] = _EXPONENTS.take(exponents)
    ends[places] += 4 + (exponents >= 100)


def _fill(values: NDArray[np.float64], digits: int, slots: Any, starts: Any, ends: Any) -> NDArray[np.bool_]:
    """Returns which values it could spell."""
    whole_texts, whole_starts, group_texts, group_lengths = _lookups()
    sizes = np.abs(values)
    plain = (sizes >= _LEAST_PLAIN) & (sizes < min(_GROUP, _POWERS[digits]) - 1)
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
