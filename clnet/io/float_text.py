"""Floats as ``%g`` spells them, many at a time and without the interpreter's lock.

Each gets a slot of 24 bytes: its sign, whole part and point end at byte 8, and its decimals follow, looked up
four at a time, and then any exponent. Arrow's cast cannot round, and rounding for it makes the writing of
connect's largest tables take two thirds longer.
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
    """Whole parts, then their negatives; and for each place of a group, its decimals.

    A whole part's first byte is where it starts. Above a group's 32 bits is where the number ends, if no
    later group has a figure other than 0.
    """
    numbers, powers = np.arange(_GROUP)[:, None], _POWERS[3::-1]
    figures = (numbers // powers % 10 + ord("0")).astype(np.uint8)
    starts = _POINT - 2 - (numbers >= powers[:-1]).sum(axis=1)
    wholes = np.full((2, _GROUP, _POINT), ord("."), np.uint8)
    wholes[:, :, -5:-1] = figures
    wholes[1, np.arange(_GROUP), starts - 1] = ord("-")
    wholes[:, :, 0] = starts, starts - 1
    lengths = (numbers % (10 * powers) > 0).sum(axis=1)
    ends = _POINT + np.where(lengths, np.arange(0, _SLOT - _POINT, 4)[:, None] + lengths, -1)
    return wholes.view(np.int64).ravel(), ends << 32 | figures.view(np.uint32).ravel()


def spelled(values: NDArray[np.float64], digits: int) -> Any:
    """An Arrow array. Python sees to values that are large, or lie too near a tie."""
    slots = np.empty((len(values), _SLOT // 8), np.int64)
    if digits <= _MOST_DIGITS:
        mantissas, small, exponents = _split(values, digits)
        plain, starts, ends = _fill(mantissas, digits, slots)
        _add_exponents(small, exponents, slots, ends)
    else:
        plain, (starts, ends) = np.zeros(len(values), bool), np.empty((2, len(values)), np.int64)
    if len(others := np.flatnonzero(~plain)):
        texts = np.array(
            (b"%%.%dg\n" % min(digits, 17) * len(others) % tuple(values[others].tolist())).split(),
            f"S{_SLOT}",
        )
        slots[others], starts[others], ends[others] = (
            texts.view(np.int64).reshape(len(others), -1),
            0,
            np.strings.str_len(texts),
        )
    offsets, bounds = np.arange(0, slots.nbytes, _SLOT), np.empty(2 * len(values) + 1, np.int64)
    np.add(starts, offsets, out=bounds[:-1:2])
    np.add(ends, offsets, out=bounds[1::2])
    bounds[-1] = slots.nbytes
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


def _fill(values: NDArray[np.float64], digits: int, slots: Any) -> tuple[Any, Any, Any]:
    """Returns which values it could spell, and where in its slot each starts and ends."""
    whole_texts, group_texts = _lookups()
    groups, sizes = (digits + 6) // 4, np.abs(values)
    plain = (sizes >= _LEAST_PLAIN) & (sizes < min(_GROUP, _POWERS[digits]) - 1)
    sizes = np.where(plain, sizes, 1)
    places = digits - 1 - np.floor(np.log10(sizes)).astype(np.intp)
    scales = _TENS.take(places, mode="clip")
    sizes *= scales
    rounded = np.rint(sizes)
    plain &= (sizes >= _POWERS[digits - 1]) & (np.abs(sizes - rounded) < 0.499)
    rounded *= plain
    wholes = (rounded / scales).astype(np.intp)
    rounded -= wholes * scales
    rest = rounded.astype(np.int64) * _POWERS[4 * groups :: -1].take(places, mode="clip")
    wholes += _GROUP * np.signbit(values)
    slots[:, 0] = texts = whole_texts.take(wholes)
    furthest = np.zeros(len(values), np.int64)
    for group in reversed(range(groups)):
        own = rest
        if group:
            rest = own // _GROUP
            own -= rest * _GROUP
        slots.view(np.uint32)[:, 2 + group] = found = group_texts[group].take(own)
        np.maximum(furthest, found, out=furthest)
    return plain | (values == 0), texts & 0xFF, furthest >> 32
