"""Deciding from a matrix's values what they are, and whether sequencing depth is still in them.

``values`` and ``counts`` have a row for each sample and a column for each gene that varies. ``zero`` is the
value that stands for a count of 0, and ``zeros`` is the share of the values that equal it.

The form is judged from up to 200 evenly spaced samples. The first step that applies decides:

a. Values that are constant, or go beyond 10^9, are normalised.
b. Logs in which each sample has its own lowest value for zeros, and whole multiples above that, are logs of
   normalised counts.
c. Values below 0, or below the log of their pseudocount, are scaled cells if the zeros still show, and else
   normalised.
d. Ranks are normalised.
e. Values with over 5% zeros that are whole multiples of a unit in each sample, but are not all whole, are
   normalised counts.
f. If all or over 35% of the values or of their antilogarithms are whole, they are counts or expected counts,
   provided that over 20% are zeros, or they have zeros and a long tail, or nearly all genes rise and fall
   together, or each sample's total is its annotation ``depth``, as for metacells. Otherwise they are
   normalised.
g. Fractions with far more zeros in some samples than in others are expected counts if they are of a count's
   size and the totals follow the genes detected, and else normalised single-cell values. Other fractions are
   expected counts if they are of a count's size, the totals differ and nearly all genes rise and fall
   together, and else normalised. Those of under 100 genes are normalised.

Values are of a count's size if nine in ten of those above zero stand for over 0.3 counts, unlike FPKM and
TPM. In 30 samples or fewer, such fractions of 1,000 genes or more, with zeros, are also expected counts if
the samples differ by 15% or more, and alike at every level of expression. Below that, normalised values
differ as much. ``--normalise`` looks for differences down to 5%.

Fractions of under 1,000 genes are a small panel, which may stop the run, only if they show that they were
counted: many are whole, or the smallest crowd around 1. So a normalised panel of co-regulated genes needs no
option.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.data.matrix import Matrix
from clnet.ops.conditions import column_texts
from clnet.ops.preparation.forms import NORMALISED, SMALL_COUNT, Floats, Form, Kind

_SAMPLES_LOOKED_AT, _GENES_LOOKED_AT = 200, 1000
_FEW_SAMPLES = 30
_FEWEST_GENES = 100  # with fewer, the genes' total says more of their biology than of depth
_GENOME_WIDE = 1000  # genes, from which no shared biology outweighs depth in counts
_LARGE_PANELS = 300, 600  # genes, between which counts come to be judged as a genome's are
_FEW_ZEROS, _ZEROS_OF_CELLS, _MANY_ZEROS = 0.05, 0.2, 0.4  # shares of the values
# The largest spread of slopes at which a shared rise is taken for depth: among thousands of genes, among
# hundreds, and among hundreds whose values show no other sign of being counts.
_SPREAD_IN_A_GENOME, _SPREAD_IN_A_PANEL, _SPREAD_UNAIDED = 0.65, 0.3, 0.2
_LARGEST_LOG, _LARGEST_COUNT = 30, 1e9
_BASES = (2.0, math.e, 10.0)
_NEARLY_WHOLE = 0.06  # about one in eight numbers is this near a whole one by chance
_MANY_WHOLE = 0.35  # a share of the values
_LEAST_DEPTH_SPREAD = 0.05  # the standard deviation of log depth
_CLEAR_DEPTH_SPREAD = 0.15  # which is more than normalising to a total leaves in the usual gene


def recognise(matrix: Matrix, insist: bool = False) -> Form:
    """Decide a matrix's form from evenly spaced samples. The order of its genes plays no part.

    The first step that applies decides. With ``insist``, whatever can be counts is taken to be counts.
    """
    count = min(len(matrix.samples), _SAMPLES_LOOKED_AT)
    samples = np.arange(count) * len(matrix.samples) // count
    values: NDArray[Any] = matrix.peek(samples)
    are_sums = _sum_to_their_depths(values, matrix, samples)
    varies = values.max(axis=0) > values.min(axis=0)

    # a. Values that are constant, or too large for counts.
    if not varies.any() or values.max() > _LARGEST_COUNT:
        return NORMALISED
    values = values if varies.all() else values[:, varies]
    zero = _find_zero(values)

    # b. Log CPM, in which each sample has its own value for a count of 0.
    if not zero and (form := _as_log_cpm(values)):
        return form

    # c. Negative values.
    if values.min() < zero:
        return Form(Kind.SCALED_CELLS) if _are_scaled_cells(values) else NORMALISED

    # d. Ranks.
    if not insist and _are_ranks(values, len(matrix.origin.all_samples or matrix.samples)):
        return NORMALISED

    zeros = float(np.count_nonzero(values == zero) / values.size)
    whole = _as_whole_counts(values, zero)
    may_be_normalised = zeros > _FEW_ZEROS and (whole is None or whole.kind is Kind.EXPECTED)
    if may_be_normalised and (form := _as_normalised_counts(values, zero)):
        # e. Counts times a factor for each sample.
        form = replace(form, panel=values.shape[1] < _FEWEST_GENES)
    elif whole:
        # f. Whole numbers, or their logarithms.
        form = whole if insist else _of_whole_numbers(values, whole, zeros)
        if form is NORMALISED and are_sums:
            form = whole if values.shape[1] >= _GENOME_WIDE else _as_panel(values, whole)
    else:
        # g. Fractions.
        form = _of_fractions(values, zero, zeros, insist)
        may_be_panel = form.panel or (form.kind is Kind.NORMALISED and values.shape[1] < _GENOME_WIDE)
        # Normalised genes of one program rise together too, so a panel must show that it was counted.
        counted = _as_expected_counts(values, zero) if may_be_panel and zeros else None
        if counted and (panel := _as_panel(values, counted)).undecided:
            form = panel
    return replace(form, mostly_zero=zeros > _MANY_ZEROS)


def _sum_to_their_depths(values: NDArray[Any], matrix: Matrix, samples: NDArray[np.intp]) -> bool:
    """Tell whether the ``samples`` have their totals in an annotation ``depth``, as metacells do.

    Sums of many cells have no zeros and like depths, so that nothing else shows them to be counts.
    """
    if (depths := matrix.sample_annotations.get("depth")) is None:
        return False
    return column_texts(depths[samples]) == column_texts(values.sum(axis=1, dtype=np.float64))


def _of_whole_numbers(values: NDArray[Any], form: Form, zeros: float) -> Form:
    """Decide whether whole numbers are counts of this ``form``, and whether their genes can measure depth."""
    genes = values.shape[1]
    if zeros > _ZEROS_OF_CELLS:
        return _as_panel(values, form) if genes < _FEWEST_GENES else form
    # Array intensities have no zeros, and rounded logarithms or scores have no long tail.
    counts = _well_expressed(values, form)
    like_counts = zeros > 0 and counts.max() > 10 * np.median(counts)
    if like_counts and genes >= _GENOME_WIDE:
        return form
    if like_counts and genes < _FEWEST_GENES:
        return _as_panel(values, form)
    spread = _spread_of_slopes(counts)
    if spread is None:
        return form if like_counts else NORMALISED
    if genes >= _GENOME_WIDE:
        return form if spread < _SPREAD_IN_A_GENOME else NORMALISED
    return _as_panel(values, form) if _is_panel(genes, spread) else form


def _of_fractions(values: NDArray[Any], zero: float, zeros: float, insist: bool) -> Form:
    """Tell expected counts and their logarithms from normalised values, by how the genes move together."""
    samples, genes = values.shape
    if genes < _FEWEST_GENES and not insist:
        return NORMALISED
    form = _likeliest_scale(values, zero, zeros)
    some = _some_samples(values)
    # Many values of FPKM and TPM lie far below 1. Few expected counts do.
    is_count_sized = form.antilog(np.quantile(some[some > zero], [0.1]) - zero)[0] > 0.3
    if zeros > _FEW_ZEROS and _depth_decides_zeros(values > zero):  # single cells
        if is_count_sized and _totals_follow_detection(values, form):
            return form
        return Form(Kind.NORMALISED_CELLS, zero=zero)
    if not is_count_sized:
        return NORMALISED
    counts = _well_expressed(values, form)
    if insist and not form.base:  # logarithms need more evidence, since arrays are logged too
        return form if _medians_vary(counts) and _totals_vary(values, form) else NORMALISED
    is_small_study = samples <= _FEW_SAMPLES and genes >= _GENOME_WIDE and zeros > 0  # arrays have no 0
    if is_small_study and _all_levels_shift(counts) and _totals_vary(values, form):
        return form
    spread = _spread_of_slopes(counts)
    if spread is None or not _totals_vary(values, form):
        return NORMALISED
    if genes >= _GENOME_WIDE:
        return form if spread < _SPREAD_IN_A_GENOME else NORMALISED
    if not form.base:
        return replace(form, panel=_is_panel(genes, spread))
    return form if spread < (_SPREAD_IN_A_PANEL if zeros else _SPREAD_UNAIDED) else NORMALISED


def _is_panel(genes: int, spread: float) -> bool:
    """Tell whether genes that rise together so unequally may share biology. The more, the less likely."""
    most = np.interp(genes, _LARGE_PANELS, [_SPREAD_IN_A_PANEL, _SPREAD_IN_A_GENOME])
    return bool(genes < _FEWEST_GENES or spread > most)


def _as_panel(values: NDArray[Any], form: Form) -> Form:
    return replace(form, panel=True, undecided=_rise_together(_well_expressed(values, form)))


def _likeliest_scale(values: NDArray[Any], zero: float, zeros: float) -> Form:
    """Return the form that fractions would have, if they were expected counts or their logarithms."""
    largest = float(values.max())
    if largest >= _LARGEST_LOG:
        return Form(Kind.EXPECTED)
    if zeros > _MANY_ZEROS:  # then many of the other values stand for about one count
        of_one = np.quantile(values[values > zero], 0.15)
        base = min(_BASES, key=lambda each: abs(math.log(2, each) - of_one))
    else:  # then the largest stands for 5,000 or more
        base = 2.0 if largest > 12.3 else math.e if largest > 6.5 else 10.0
    return Form(Kind.EXPECTED, base, base**zero, zero)


def _some_samples(values: NDArray[Any]) -> NDArray[Any]:
    """Take at most 40 of the rows, evenly spaced."""
    return values[:: math.ceil(len(values) / 40)]


# Whole counts behind logarithms and scaling. Each function that is named for a form returns it, or None.


def _find_zero(values: NDArray[Any]) -> float:
    """Return 0, or the logarithm of a pseudocount, such as the -1 of log2(count + 0.5)."""
    lowest = float(values.min())
    if not lowest or values.max() >= _LARGEST_LOG:
        return 0.0
    if np.count_nonzero(values == lowest) <= (0.005 * values.size if lowest > 0 else 1):
        return 0.0
    some = _some_samples(values)
    if lowest > 0 and _best_logarithm(some.ravel(), 0.0)[0] > _MANY_WHOLE:
        return 0.0
    whole_share, _ = _best_logarithm(some[some > lowest], lowest)
    return lowest if whole_share > _MANY_WHOLE else 0.0


def _as_whole_counts(values: NDArray[Any], zero: float) -> Form | None:
    """Test whether the values or their antilogarithms are whole: all for counts, many for expected counts."""
    some = _some_samples(values)
    above = some[some > zero]
    as_they_are = 0.0 if zero else np.count_nonzero(above == np.rint(above)) / max(above.size, 1)
    if as_they_are == 1 and (values == np.rint(values)).all():
        return Form(Kind.COUNTS)
    if values.max() < _LARGEST_LOG:
        as_logs, form = _best_logarithm(above, zero)
        if as_logs > max(_MANY_WHOLE, as_they_are):
            return form if as_logs > 0.98 else replace(form, kind=Kind.EXPECTED)
    return Form(Kind.EXPECTED) if as_they_are > _MANY_WHOLE else None


def _as_normalised_counts(values: NDArray[Any], zero: float) -> Form | None:
    """Test whether each sample's values are whole multiples of its smallest, as they are after scaling."""
    rows = [row for row in _some_samples(values) if row.max() > zero]
    distinct = [np.unique(row[row > zero].astype(np.float64) - zero) for row in rows]
    shares = {}
    for base in (None, *(_BASES if values.max() < _LARGEST_LOG else ())):
        form = Form(Kind.NORMALISED_COUNTS, base, zero=zero)
        multiples = np.concatenate([np.empty(0), *(row[1:] / row[0] for row in map(form.antilog, distinct))])
        multiples = multiples[multiples < SMALL_COUNT]
        # Rounded logarithms to the wrong base can give whole multiples, but then skip the 2.
        has_twos = len(multiples) >= 5 and np.mean(np.rint(multiples) == 2) > 0.08
        shares[form] = _whole_share(multiples) if has_twos else 0.0
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > 0.7 else None


def _as_log_cpm(values: NDArray[Any]) -> Form | None:
    """Test for the log CPM of voom and edgeR, in which a sample's zeros all have its own lowest value."""
    if not values.min() or values.max() >= _LARGEST_LOG or values.shape[1] < _FEWEST_GENES:
        return None
    some = _some_samples(values).astype(np.float64)
    some -= some.min(axis=1, keepdims=True)
    zeros = float(np.mean(some == 0))
    # Array intensities that were raised to a floor go on from it in far smaller steps.
    if zeros < 0.01 + 1 / some.shape[1] or np.median(np.where(some > 0, some, np.inf).min(axis=1)) < 0.2:
        return None
    form = _as_normalised_counts(some, 0.0)
    return replace(form, own_floor=True, mostly_zero=zeros > _MANY_ZEROS) if form and form.base else None


def _as_expected_counts(values: NDArray[Any], zero: float) -> Form | None:
    """Test whether fractional values crowd around a count of 1, as they do not after scaling.

    Of other values between 0.5 and 1.5, about half are within a quarter of 1.
    """
    above = np.concatenate([np.unique(row[row > zero]) for row in values]).astype(np.float64) - zero
    logs = [Form(Kind.EXPECTED, base, base**zero, zero) for base in _BASES]
    for form in logs if values.max() < _LARGEST_LOG else [Form(Kind.EXPECTED)]:
        gaps = np.abs(form.antilog(above) - 1)
        if np.count_nonzero(gaps < 0.25) > max(20, 0.8 * np.count_nonzero(gaps < 0.5)):
            return form
    return None


def _best_logarithm(above: NDArray[Any], zero: float) -> tuple[float, Form]:
    """Return the largest share of the smallest counts that any base makes whole, and the form that does."""
    lowest = np.unique(above)[:50]
    found = []
    for base in _BASES:
        form = Form(Kind.COUNTS, base, base**zero, zero)
        largest_small = zero + math.log1p(SMALL_COUNT / form.pseudocount) / math.log(base)
        counts, distinct = form.unlogged(above[above < largest_small]), form.unlogged(lowest)
        several = counts[counts > 1.5]  # log ratios crowd around 0, which would pass for a count of 1
        # A few values that recur can be whole by chance, as a normalised cell's smallest is. So counts must
        # run up from 1, or else, as among well-expressed genes, many different ones must all be whole.
        ones = np.count_nonzero(np.abs(counts - 1) < _NEARLY_WHOLE)
        if len(several) >= 20 and ones >= 0.03 * len(counts):
            found.append((min(_whole_share(counts), _whole_share(several)), form))
        elif len(distinct) >= 20 and 20 < distinct[-1] < _LARGEST_COUNT and _whole_share(distinct) > 0.9:
            found.append((1.0, form))
    return max(found, key=lambda each: each[0], default=(0.0, NORMALISED))


def _whole_share(counts: Floats) -> float:
    nearest = np.maximum(np.rint(counts), 1)
    return float(np.mean(np.abs(counts - nearest) < _NEARLY_WHOLE))


# Signs of depth.


def _well_expressed(values: NDArray[Any], form: Form) -> Floats:
    """Return the counts of the genes whose mean is over 5, or of the 100 highest. Of many, take a spread."""
    means = values.mean(axis=0, dtype=np.float64)
    enough = max(int(np.count_nonzero(form.unlogged(means) > 5)), _FEWEST_GENES)
    chosen = np.argsort(-means, kind="stable")[: enough : math.ceil(enough / _GENES_LOOKED_AT)]
    return form.unlogged(values[:, chosen])


def _spread_of_slopes(counts: Floats) -> float | None:
    """If nearly all genes rise and fall together between samples, return how unequally; else None.

    Depth multiplies every gene alike, so that all have the slope 1 on their median. Biology leaves many genes
    out, and moves the others by different amounts. The answer is the slopes' standard deviation, less chance.
    """
    logs, shared = _centred_logs(counts)
    if len(shared) < 3 or shared.std() < _LEAST_DEPTH_SPREAD:
        return None
    squares, gene_squares = np.square(shared).sum(), np.square(logs).sum(axis=0)
    slopes = (logs * shared[:, None]).sum(axis=0) / squares
    correlations = slopes * np.sqrt(squares / np.maximum(gene_squares, 1e-300))
    contrary = 0.1 if len(shared) > 30 else 0.2  # among a few samples, more go the other way by chance
    if np.quantile(correlations, contrary) <= 0 or np.median(correlations) < 0.25:
        return None
    low, high = np.quantile(slopes, [0.16, 0.84])
    by_chance = np.median((gene_squares / squares - slopes**2) / (len(shared) - 2))
    return math.sqrt(max(((high - low) / 2) ** 2 - by_chance, 0))


def _rise_together(counts: Floats) -> bool:
    """Tell whether a few genes correlate beyond chance, and the usual pair of them does so too.

    Depth joins every gene to every other. Programs join only their own, and leave the other pairs near 0.
    """
    logs = np.log1p(counts[:, (counts.mean(axis=0) > 0.1) & (np.ptp(counts, axis=0) > 0)])
    samples, genes = logs.shape
    if samples < 3 or genes < 2:
        return False
    pairs = np.corrcoef(logs.T)[np.triu_indices(genes, 1)]
    by_chance = math.sqrt(1 / (samples - 1) / len(pairs))  # the standard error of their mean
    return bool(pairs.mean() > 4 * by_chance and np.median(pairs) > pairs.mean() / 2)


def _all_levels_shift(counts: Floats) -> bool:
    """Tell whether samples differ clearly, and by one factor in each quarter of the well-expressed genes.

    Among a few samples, a single gene's slope is mostly chance. The median of hundreds is not.
    """
    logs, shared = _centred_logs(counts)
    quarters = np.array([np.median(part, axis=1) for part in np.array_split(logs, 4, axis=1)])
    unequal = (quarters - shared).std(axis=1).mean()
    return bool(shared.std() > max(_CLEAR_DEPTH_SPREAD, 2 * unequal))


def _medians_vary(counts: Floats) -> bool:
    """Tell whether the usual gene is higher in some samples than in others."""
    return bool(_centred_logs(counts)[1].std() >= _LEAST_DEPTH_SPREAD)


def _centred_logs(counts: Floats) -> tuple[Floats, Floats]:
    """Return each gene's logarithms about their mean, and each sample's median of those."""
    logs = np.log(counts + 0.5)
    logs -= logs.mean(axis=0)
    shared = np.median(logs, axis=1)
    return logs, shared - shared.mean()


def _totals_vary(values: NDArray[Any], form: Form) -> bool:
    """Tell whether the samples' totals differ, whichever base a logarithm may have. Those of TPM do not."""
    forms = [replace(form, base=base) for base in _BASES] if form.base else [form]
    return all(_log_totals(values, each).std() > _LEAST_DEPTH_SPREAD for each in forms)


def _totals_follow_detection(values: NDArray[Any], form: Form) -> bool:
    """Tell whether a cell in which more genes are seen has a larger total, as it has before normalising."""
    detected = np.log(np.count_nonzero(values > form.zero, axis=1) + 1)
    detected -= detected.mean()
    return bool((detected * _log_totals(values, form)).sum() > 0.9 * np.square(detected).sum())


def _log_totals(values: NDArray[Any], form: Form) -> Floats:
    return np.asarray(np.log([form.unlogged(row).sum() + 1 for row in values]))


def _depth_decides_zeros(detected: NDArray[np.bool_]) -> bool:
    """Tell whether there are as many zeros as in single cells, and far more in some samples than others."""
    genes_seen, rates = detected.sum(axis=1), detected.mean(axis=0)
    beyond_chance = genes_seen.var() > 3 * (rates * (1 - rates)).sum()
    return bool(beyond_chance and (rates.mean() < 0.4 or genes_seen.std() > 0.15 * genes_seen.mean()))


def _are_scaled_cells(values: NDArray[Any]) -> bool:
    """Tell whether values of both signs still show the zeros of single cells.

    After scaling, a gene's zeros all have its lowest value, or one value in each batch that was scaled apart.
    As residuals they depend on depth alone, so two cells of like depth have nearly the same value for every
    gene that neither expresses.
    """
    detected = values > values.min(axis=0)
    has_floor = detected.mean() < 0.9 - 1 / len(values)
    if has_floor and _depth_decides_zeros(detected):
        return True
    if np.count_nonzero(values < values.mean(axis=0, dtype=np.float64)) <= 0.53 * values.size:  # no skew
        return False
    recurs, below = _recurring(values), values < 0
    if (recurs & below).mean() > 0.25 and recurs[~below].mean() < 0.2:
        return _depth_decides_zeros(~recurs)
    if has_floor or min(values.shape) < 30 or len(np.unique(_some_samples(values))) < 100:
        return False
    near = 0.02 * values.std(axis=0, dtype=np.float64)
    agreements = [(np.abs(values - cell) < near).mean(axis=1) for cell in values[:: len(values) // 9]]
    return bool(np.median(np.sort(agreements)[:, -2]) > 0.2)  # with the most alike cell but itself


def _recurring(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the values that their gene also has in another sample."""
    order = np.argsort(values, axis=0)
    repeats = np.pad(np.diff(np.take_along_axis(values, order, axis=0), axis=0) == 0, ((1, 1), (0, 0)))
    recurs = np.empty(values.shape, bool)
    np.put_along_axis(recurs, order, repeats[:-1] | repeats[1:], axis=0)
    return recurs


def _are_ranks(values: NDArray[Any], samples: int) -> bool:
    """Tell whether each gene holds its ranks among so many ``samples``, or each sample those of its genes."""
    are_central = np.abs(values.mean(axis=0, dtype=np.float64) / samples - 0.5).max() < 0.2
    if are_central and values.max() <= samples and not (2 * values % 1).any():
        return True
    totals = values.sum(axis=1, dtype=np.float64)
    return bool(values.min() > 0 and totals.min() == totals.max())
