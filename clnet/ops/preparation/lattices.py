"""Finding whole counts behind logarithms and scaling.

``values`` have a row for each sample, and ``zero`` is the value that stands for no count.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.ops.preparation.forms import (
    AS_GIVEN,
    BASES,
    FEWEST_GENES,
    LARGEST_COUNT,
    LARGEST_LOG,
    MANY_ZEROS,
    Floats,
    Form,
    Kind,
    some_samples,
)

SMALL_COUNT = 8.5  # up to here a count is still seen to be whole after a file has rounded its logarithm
_NEARLY_WHOLE = 0.06  # which about one in eight other numbers is
_MANY_WHOLE = 0.35


def value_of_no_count(values: NDArray[Any]) -> float:
    """Return 0, or the logarithm of a pseudocount, such as the -1 of log2(count + 0.5)."""
    lowest = float(values.min())
    if not lowest or values.max() >= LARGEST_LOG:
        return 0.0
    if np.count_nonzero(values == lowest) <= (0.005 * values.size if lowest > 0 else 1):
        return 0.0
    some = some_samples(values)
    is_whole_already = lowest > 0 and _best_lattice(some.ravel(), 0.0)[0] > _MANY_WHOLE
    is_whole_then = _best_lattice(some[some > lowest], lowest)[0] > _MANY_WHOLE
    return lowest if is_whole_then and not is_whole_already else 0.0


def with_whole_counts(values: NDArray[Any], zero: float) -> Form | None:
    """The form under which all, or at least many, of the values are whole counts."""
    some = some_samples(values)
    above = some[some > zero]
    whole = np.count_nonzero(above == np.rint(above)) / max(above.size, 1) if not zero else 0.0
    if whole == 1 and (values == np.rint(values)).all():
        return Form(Kind.COUNTS)
    if values.max() < LARGEST_LOG:
        share, form = _best_lattice(above, zero)
        if share > max(_MANY_WHOLE, whole):
            return form if share > 0.98 else replace(form, kind=Kind.EXPECTED)
    return Form(Kind.EXPECTED) if whole > _MANY_WHOLE else None


def with_a_unit_for_each_sample(values: NDArray[Any], zero: float) -> Form | None:
    """The form under which each sample's values are whole multiples of its smallest, as after scaling."""
    some = [np.subtract(row[row > zero], zero, dtype=np.float64) for row in some_samples(values)]
    found = []
    for base in (None, *(BASES if values.max() < LARGEST_LOG else ())):
        form = Form(Kind.NORMALISED_COUNTS, base, zero=zero)
        unlogged = [form.unlogged(np.unique(row)) for row in some if len(row)]
        multiples = np.concatenate([np.empty(0), *(row[1:] / row[0] for row in unlogged)])
        multiples = multiples[multiples < SMALL_COUNT]
        # Rounded logarithms to the wrong base can give whole multiples, but then skip the 2.
        has_twos = len(multiples) >= 5 and np.mean(np.rint(multiples) == 2) > 0.08
        found.append((_whole_share(multiples) if has_twos else 0.0, form))
    share, form = max(found, key=lambda each: each[0])
    return form if share > 0.7 else None


def with_a_floor_for_each_sample(values: NDArray[Any]) -> Form | None:
    """The form of voom's and edgeR's log CPM, in which a sample's zeros all have its lowest value."""
    if not values.min() or values.max() >= LARGEST_LOG or values.shape[1] < FEWEST_GENES:
        return None
    some = some_samples(values).astype(np.float64)
    some -= some.min(axis=1, keepdims=True)
    zeros = float(np.mean(some == 0))
    # Array intensities that were raised to a floor go on from it in far smaller steps.
    if zeros < 0.01 + 1 / some.shape[1] or np.median(np.where(some > 0, some, np.inf).min(axis=1)) < 0.2:
        return None
    form = with_a_unit_for_each_sample(some, 0.0)
    return replace(form, own_floor=True, mostly_zero=zeros > MANY_ZEROS) if form and form.base else None


def with_counts_of_about_one(values: NDArray[Any], zero: float) -> Form | None:
    """The form under which fractional values crowd around a count of 1, as they do not after scaling.

    Of other values between 0.5 and 1.5, about half are within a quarter of 1.
    """
    above = np.concatenate([np.unique(row[row > zero]) for row in values]).astype(np.float64) - zero
    are_logs = values.max() < LARGEST_LOG
    forms = [Form(Kind.EXPECTED, base, base**zero, zero) for base in BASES if are_logs]
    for form in forms or [Form(Kind.EXPECTED)]:
        gaps = np.abs(form.unlogged(above) - 1)
        if np.count_nonzero(gaps < 0.25) > max(20, 0.8 * np.count_nonzero(gaps < 0.5)):
            return form
    return None


def _best_lattice(above: NDArray[Any], zero: float) -> tuple[float, Form]:
    """The logarithm that makes the largest share of the smallest counts whole, with that share."""
    found, lowest = [], np.unique(above)[:50]
    for base in BASES:
        form = Form(Kind.COUNTS, base, base**zero, zero)
        small = above[above < zero + math.log1p(SMALL_COUNT / form.pseudocount) / math.log(base)]
        counts, distinct = (
            form.unlogged(np.subtract(each, zero, dtype=np.float64)) for each in (small, lowest)
        )
        several = counts[counts > 1.5]  # log ratios crowd around 0, which would pass for a count of 1
        # A few values that recur can be whole by chance, as a normalised cell's smallest is. So counts must
        # run up from 1, or else, as among well-expressed genes, many different ones must all be whole.
        ones = np.count_nonzero(np.abs(counts - 1) < _NEARLY_WHOLE)
        if len(several) >= 20 and ones >= 0.03 * len(counts):
            found.append((min(_whole_share(counts), _whole_share(several)), form))
        elif len(distinct) >= 20 and 20 < distinct[-1] < LARGEST_COUNT and _whole_share(distinct) > 0.9:
            found.append((1.0, form))
    return max(found, key=lambda each: each[0], default=(0.0, AS_GIVEN))


def _whole_share(counts: Floats) -> float:
    nearest = np.maximum(np.rint(counts), 1)
    return float(np.mean(np.abs(counts - nearest) < _NEARLY_WHOLE))
