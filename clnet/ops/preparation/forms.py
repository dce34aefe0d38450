"""Telling from a matrix's values what they are, and whether sequencing depth is still in them."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.matrix import Matrix

Floats = NDArray[np.float64]

_FEWEST_GENES = 100  # with fewer, the genes' total says more of their biology than of depth
_GENOME_WIDE = 1000  # genes, from which no shared biology outweighs depth in counts
_SAMPLES_LOOKED_AT, _GENES_LOOKED_AT = 200, 1000
_LARGEST_LOG = 30
_BASES = (2.0, math.e, 10.0)
SMALL_COUNT = 8.5  # up to here a count is still seen to be whole after a file has rounded its logarithm
_NEARLY_WHOLE = 0.06  # which about one in eight other numbers is
_MANY_WHOLE = 0.35
_FEW_ZEROS, _ZEROS_OF_CELLS, _MANY_ZEROS = 0.05, 0.2, 0.4  # shares of the values
_LEAST_DEPTH_SPREAD = 0.05  # the standard deviation of log depth
# How unequally genes may follow a shared rise that is taken for depth: among thousands, among hundreds, and
# among hundreds whose values show no other sign of being counts.
_SPREAD_IN_A_GENOME, _SPREAD_IN_A_PANEL, _SPREAD_UNAIDED = 0.65, 0.28, 0.2


class Kind(StrEnum):
    """What the values are. The text is for messages and ``run.json``."""

    COUNTS = "counts"
    EXPECTED = "expected counts"
    NORMALISED_COUNTS = "normalised counts"
    SPARSE = "normalised single-cell values"
    SCALED = "scaled or residual single-cell values"
    NORMALISED = "normalised values"


@dataclass(frozen=True)
class Form:
    """How the values were made from counts, if they were.

    Logarithms have a ``base``, and are ``log(count + pseudocount)``. ``zero`` is the value that stands for no
    count. In a ``panel``, the genes are too few or too alike for their total to measure depth.
    ``mostly_zero`` says whether the counts are best held sparse.
    """

    kind: Kind
    base: float | None = None
    pseudocount: float = 1.0
    zero: float = 0.0
    panel: bool = False
    mostly_zero: bool = False

    @property
    def has_counts(self) -> bool:
        """Whether counts can be recovered from the values."""
        return self.kind in (Kind.COUNTS, Kind.EXPECTED, Kind.NORMALISED_COUNTS)

    def __str__(self) -> str:
        return f"logs of {self.kind}" if self.base else str(self.kind)

    def unlogged(self, above_zero: Floats) -> Floats:
        """Undo the logarithm, if any, of values from which ``zero`` has been subtracted."""
        if self.base is None:
            return above_zero
        return np.asarray(np.expm1(above_zero * math.log(self.base)) * self.pseudocount)


_AS_GIVEN = Form(Kind.NORMALISED)


def recognise(matrix: Matrix, insist: bool = False) -> Form:
    """Work out the form of a matrix from evenly spaced samples. The order of its genes plays no part.

    With ``insist``, whatever can be counts is taken to be counts. The functions below take those samples'
    ``values``, with a row for each sample and a column for each gene that varies.
    """
    count = min(len(matrix.samples), _SAMPLES_LOOKED_AT)
    values: NDArray[Any] = matrix.profiles(np.arange(count) * len(matrix.samples) // count)
    varies = values.max(axis=0) > values.min(axis=0)
    if not varies.any():
        return _AS_GIVEN
    values = values if varies.all() else values[:, varies]
    zero = _value_of_no_count(values)
    if values.min() < zero:
        return Form(Kind.SCALED) if _are_scaled_cells(values) else _AS_GIVEN
    if not insist and _are_ranks(values, len(matrix._origin.all_samples or matrix.samples)):
        return _AS_GIVEN

    zeros = float(np.count_nonzero(values == zero) / values.size)
    whole = _with_whole_counts(values, zero)
    may_be_scaled = zeros > _FEW_ZEROS and (whole is None or whole.kind is Kind.EXPECTED)
    if may_be_scaled and (scaled := _with_a_unit_for_each_sample(values, zero)):
        form = replace(scaled, panel=values.shape[1] < _FEWEST_GENES)
    elif whole:
        form = whole if insist else _if_counts(values, whole, zeros)
    else:
        form = _without_whole_counts(values, zero, zeros, insist)
    return replace(form, mostly_zero=zeros > _MANY_ZEROS)


def _if_counts(values: NDArray[Any], form: Form, zeros: float) -> Form:
    """Decide whether whole numbers are counts, and whether their genes can measure depth."""
    genes = values.shape[1]
    if zeros > _ZEROS_OF_CELLS:
        return replace(form, panel=genes < _FEWEST_GENES)
    # Array intensities have no zeros, and rounded logarithms or scores have no long tail.
    counts = _well_expressed(values, form)
    like_counts = zeros > 0 and counts.max() > 10 * np.median(counts)
    if like_counts and genes >= _GENOME_WIDE:
        return form
    spread = _spread_of_slopes(counts)
    if spread is None:
        return form if like_counts and genes >= _FEWEST_GENES else _AS_GIVEN
    if genes >= _GENOME_WIDE:
        return form if spread < _SPREAD_IN_A_GENOME else _AS_GIVEN
    return replace(form, panel=genes < _FEWEST_GENES or spread > _SPREAD_IN_A_PANEL)


def _without_whole_counts(values: NDArray[Any], zero: float, zeros: float, insist: bool) -> Form:
    """Tell expected counts and their logarithms from normalised values, by how the genes move together."""
    genes = values.shape[1]
    if genes < _FEWEST_GENES and not insist:
        return _AS_GIVEN
    form = _likeliest_scale(values, zero, zeros)
    some = _some_samples(values)
    # Many values of FPKM and TPM lie far below 1. Few expected counts do.
    is_count_sized = form.unlogged(np.quantile(some[some > zero], [0.1]) - zero)[0] > 0.3
    if zeros > _FEW_ZEROS and _depth_decides_zeros(values > zero):
        return (
            form
            if is_count_sized and _totals_follow_detection(values, form)
            else Form(Kind.SPARSE, zero=zero)
        )
    if not is_count_sized:
        return _AS_GIVEN
    counts = _well_expressed(values, form)
    if insist and not form.base:  # logarithms need more evidence, since arrays are logged too
        is_deeper_in_some = _centred_logs(counts)[1].std() >= _LEAST_DEPTH_SPREAD
        return form if is_deeper_in_some and _totals_vary(values, form) else _AS_GIVEN
    spread = _spread_of_slopes(counts)
    most = _SPREAD_IN_A_GENOME if genes >= _GENOME_WIDE else _SPREAD_IN_A_PANEL if zeros else _SPREAD_UNAIDED
    return form if spread is not None and spread < most and _totals_vary(values, form) else _AS_GIVEN


def _value_of_no_count(values: NDArray[Any]) -> float:
    """Return 0, or the logarithm of a pseudocount, such as the -1 of log2(count + 0.5)."""
    lowest = float(values.min())
    if not lowest or values.max() >= _LARGEST_LOG:
        return 0.0
    if np.count_nonzero(values == lowest) <= (0.005 * values.size if lowest > 0 else 1):
        return 0.0
    some = _some_samples(values)
    is_whole_already = lowest > 0 and _best_lattice(some.ravel(), 0.0)[0] > _MANY_WHOLE
    is_whole_then = _best_lattice(some[some > lowest], lowest)[0] > _MANY_WHOLE
    return lowest if is_whole_then and not is_whole_already else 0.0


def _some_samples(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: -(-len(values) // 40)]


def _are_ranks(values: NDArray[Any], samples: int) -> bool:
    """Whether each gene holds its ranks among the samples, or each sample has the ranks of its genes."""
    if values.max() <= samples and np.abs(values.mean(axis=0, dtype=np.float64) / samples - 0.5).max() < 0.2:
        return True
    totals = values.sum(axis=1, dtype=np.float64)
    return bool(values.min() > 0 and totals.min() == totals.max())


def _with_whole_counts(values: NDArray[Any], zero: float) -> Form | None:
    """The form under which all, or at least many, of the values are whole counts."""
    some = _some_samples(values)
    above = some[some > zero]
    whole = np.count_nonzero(above == np.rint(above)) / max(above.size, 1) if not zero else 0.0
    if whole == 1 and (values == np.rint(values)).all():
        return Form(Kind.COUNTS)
    if values.max() < _LARGEST_LOG:
        share, form = _best_lattice(above, zero)
        if share > max(_MANY_WHOLE, whole):
            return form if share > 0.98 else replace(form, kind=Kind.EXPECTED)
    return Form(Kind.EXPECTED) if whole > _MANY_WHOLE else None


def _best_lattice(above: NDArray[Any], zero: float) -> tuple[float, Form]:
    """The logarithm that makes the largest share of the small counts whole, with that share."""
    found = []
    for base in _BASES:
        form = Form(Kind.COUNTS, base, base**zero, zero)
        small = above[above < zero + math.log1p(SMALL_COUNT / form.pseudocount) / math.log(base)]
        counts = form.unlogged(np.subtract(small, zero, dtype=np.float64))
        several = counts[counts > 1.5]  # log ratios crowd around 0, which would pass for a count of 1
        share = min(_whole_share(counts), _whole_share(several)) if len(several) >= 20 else 0.0
        found.append((share, form))
    return max(found, key=lambda each: each[0])


def _whole_share(counts: Floats) -> float:
    nearest = np.maximum(np.rint(counts), 1)
    return float(np.mean(np.abs(counts - nearest) < _NEARLY_WHOLE))


def _with_a_unit_for_each_sample(values: NDArray[Any], zero: float) -> Form | None:
    """The form under which each sample's values are whole multiples of its smallest, as after scaling."""
    some = [np.subtract(row[row > zero], zero, dtype=np.float64) for row in _some_samples(values)]
    found = []
    for base in (None, *(_BASES if values.max() < _LARGEST_LOG else ())):
        form = Form(Kind.NORMALISED_COUNTS, base, zero=zero)
        unlogged = [form.unlogged(np.unique(row)) for row in some if len(row)]
        multiples = np.concatenate([np.empty(0), *(row[1:] / row[0] for row in unlogged)])
        multiples = multiples[multiples < SMALL_COUNT]
        found.append((_whole_share(multiples) if len(multiples) >= 5 else 0.0, form))
    share, form = max(found, key=lambda each: each[0])
    return form if share > 0.7 else None


def _likeliest_scale(values: NDArray[Any], zero: float, zeros: float) -> Form:
    """What values with no whole counts would be, if they were expected counts or their logarithms."""
    largest = float(values.max())
    if largest >= _LARGEST_LOG:
        return Form(Kind.EXPECTED)
    if zeros > _MANY_ZEROS:  # then many of the other values stand for about one count
        of_one = np.quantile(values[values > zero], 0.15)
        base = min(_BASES, key=lambda each: abs(math.log(2, each) - of_one))
    else:  # then the largest stands for 5,000 or more
        base = 2.0 if largest > 12.3 else math.e if largest > 6.5 else 10.0
    return Form(Kind.EXPECTED, base, base**zero, zero)


def _well_expressed(values: NDArray[Any], form: Form) -> Floats:
    """The counts of genes that have several in a sample, or else the most. Of many, an even spread."""
    means = values.mean(axis=0, dtype=np.float64)
    falling = np.argsort(-means, kind="stable")
    enough = max(int(np.count_nonzero(form.unlogged(means - form.zero) > 5)), _FEWEST_GENES)
    chosen = falling[: enough : -(-enough // _GENES_LOOKED_AT)]
    return form.unlogged(np.subtract(values[:, chosen], form.zero, dtype=np.float64))


def _centred_logs(counts: Floats) -> tuple[Floats, Floats]:
    """Each gene's logarithms about their mean, and each sample's median of those."""
    logs = np.log(counts + 0.5)
    logs -= logs.mean(axis=0)
    shared = np.median(logs, axis=1)
    return logs, shared - shared.mean()


def _spread_of_slopes(counts: Floats) -> float | None:
    """If nearly all genes rise and fall together between samples, return how unequally; else None.

    Depth multiplies every gene alike, so that all have the slope 1 on their median. Biology leaves many genes
    out, and moves the others by different amounts. The answer is the slopes' standard deviation, less chance.
    """
    logs, shared = _centred_logs(counts)
    if len(shared) < 3 or shared.std() < _LEAST_DEPTH_SPREAD:
        return None
    squares, own = np.square(shared).sum(), np.square(logs).sum(axis=0)
    slopes = (logs * shared[:, None]).sum(axis=0) / squares
    correlations = slopes * np.sqrt(squares / np.maximum(own, 1e-300))
    contrary = 0.1 if len(shared) > 30 else 0.2  # among a few samples, more go the other way by chance
    if np.quantile(correlations, contrary) <= 0 or np.median(correlations) < 0.25:
        return None
    low, high = np.quantile(slopes, [0.16, 0.84])
    by_chance = np.median((own / squares - slopes**2) / (len(shared) - 2))
    return math.sqrt(max(((high - low) / 2) ** 2 - by_chance, 0))


def _totals(values: NDArray[Any], form: Form) -> Floats:
    return np.array([form.unlogged(np.subtract(row, form.zero, dtype=np.float64)).sum() for row in values])


def _totals_vary(values: NDArray[Any], form: Form) -> bool:
    """Whether the samples' totals differ, whichever base a logarithm may have. Those of TPM do not."""
    forms = [replace(form, base=base) for base in _BASES] if form.base else [form]
    return all(np.log(_totals(values, each) + 1).std() > _LEAST_DEPTH_SPREAD for each in forms)


def _totals_follow_detection(values: NDArray[Any], form: Form) -> bool:
    """Whether a cell in which more genes are seen has a larger total, as it has before normalising."""
    detected = np.log(np.count_nonzero(values > form.zero, axis=1) + 1)
    totals = np.log(_totals(values, form) + 1)
    detected -= detected.mean()
    return bool((detected * totals).sum() > 0.9 * np.square(detected).sum())


def _depth_decides_zeros(detected: NDArray[np.bool_]) -> bool:
    """Whether there are as many zeros as in single cells, and far more in some samples than in others."""
    genes, shares = detected.sum(axis=1), detected.mean(axis=0)
    beyond_chance = genes.var() > 3 * (shares * (1 - shares)).sum()
    return bool(beyond_chance and (shares.mean() < 0.4 or genes.std() > 0.15 * genes.mean()))


def _are_scaled_cells(values: NDArray[Any]) -> bool:
    """Whether values of both signs still show the zeros of single cells.

    After scaling, a gene's zeros all have its lowest value. As residuals they depend on depth alone, so two
    cells of like depth have nearly the same value for every gene that neither expresses.
    """
    detected = values > values.min(axis=0)
    if detected.mean() < 0.9 - 1 / len(values):
        return _depth_decides_zeros(detected)
    is_skewed = np.count_nonzero(values < values.mean(axis=0, dtype=np.float64)) > 0.53 * values.size
    if not is_skewed or min(values.shape) < 30 or len(np.unique(_some_samples(values))) < 100:
        return False
    near = 0.02 * values.std(axis=0, dtype=np.float64)
    shares = [
        np.sort((np.abs(values - cell) < near).mean(axis=1))[-2] for cell in values[:: len(values) // 9]
    ]
    return bool(np.median(shares) > 0.2)
