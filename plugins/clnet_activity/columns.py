"""Telling samples, which are compared with each other, from contrasts, which are ranked as they are.

In a sample each gene has a level of its own, which scaling removes. A contrast already says how far each gene
has moved, and scaling would subtract from it whatever the other contrasts show.

Up to 200 evenly spaced columns are judged, and the first rule that fits decides. Agreement is the mean rank
correlation between columns, which is high if each gene has a level of its own. Many is 10 or more.

1. A few columns, some with both signs and some with one, as in a whole table from limma, are an error.
2. Titles with "vs", "logFC" or the like mean contrasts. They are an error if the columns have sequencing
   depth, or one sign and a median beyond 4.
3. Sequencing depth, or one sign in over 90% of the values, means samples: counts, cells, arrays, TPM.
4. One column is a contrast.
5. Many columns whose genes have a mean of 0 are samples, since scaling then subtracts nothing.
6. An agreement over 0.5, or over 0.85 among a few columns, means samples if over 80% of the values have one
   sign, as in log CPM. It does so with a warning if the columns are many and have one centre or agree by over
   0.85, as centred arrays do. So it does if they have titles of samples and no common centre, as two-colour
   log ratios to one reference may.
7. Any other agreement over 0.5, or over 0.25 if the columns have one centre, is an error. Those may be
   replicates of one contrast, or a few centred arrays.
8. Many columns with titles of samples, such as part of a centred cohort, are samples, with a warning. They
   are an error if some genes are high or low in most columns.
9. All else is contrasts: t statistics, knockouts' log ratios, L1000 z-scores, expression less each gene's
   median.

Titles of samples count only if the columns have one spread, as normalised samples do. Columns that differ
much in spread, as weak and strong perturbations do, are contrasts up to an agreement of 0.85. Positive values
about 1 are unlogged fold changes, and are judged by their logarithms. With ``--batch``, columns of one spread
are samples unless they are titled as contrasts, and contrasts are an error.
"""

import re
from dataclasses import dataclass

import numpy as np

from clnet import Expression, InputError, Matrix, ops
from clnet_activity.signature import Floats, Scaling, spaced_profiles

_MANY_COLUMNS, _NAMES_LOOKED_AT = 10, 2001
_ONE_SIDED, _LOPSIDED, _TWO_SIDED = 0.1, 0.2, 0.3  # shares of the values that have the rarer sign
# The columns' mean rank correlation. Genes' levels give over 0.5, but so can a few contrasts of one control.
_SOME_AGREEMENT, _AGREEMENT, _CLOSE_AGREEMENT = 0.25, 0.5, 0.85
_LIKE_SPREADS, _UNLIKE_SPREADS = 0.15, 0.35  # the standard deviation of their logarithms
_LOG_SPREAD_VARIANCE = 1.36  # of an interquartile range by chance, times the number of genes
_EXACT = 0.1  # standard errors, within which a centre is no accident
_STEADY, _STEADY_SHARE = 1.25, 0.01  # a gene's mean in its standard deviations, and a share of the genes
_RATIOS = 0.8, 1.25  # between which the median of unlogged fold changes lies, if they spread widely
_USUAL_FOLD = 2  # or else half of them change by less than this
_LEVEL = 4  # a median that a contrast hardly has: in logs, the usual gene would change 16-fold
_CONTRAST_NAME = re.compile(  # VS1 and patient_VS compare nothing
    r"(?<![a-z])((?<=.)vs(?=.)|vs(?=[\W_]+[a-z])|versus|log2?.?fc|lfc|(log2?.?)?fold.?change|t.?stat(istic)?s?)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_SAMPLE_NAME = re.compile(
    r"^(s|sample|cell|patient|subject|donor|array)?[\W_]*\d+$|^(GSM|[SED]RR)\d|^(TCGA|GTEX)\W|\.cel\b|[ACGT]{12}",
    re.IGNORECASE,
)
_CHOICE = (
    "If they are contrasts, such as t statistics or log fold changes, give --signature none. If they are "
    "samples to compare with each other, give --signature scale."
)


@dataclass(frozen=True)
class Verdict:
    """How the columns are scored, and why. It is ``doubtful`` if the values alone would allow either way."""

    scaling: Scaling
    reason: str
    doubtful: bool = False

    def __str__(self) -> str:
        if self.scaling == "scale":
            return (
                f"The columns were taken for samples and compared with each other, since {self.reason}. If "
                "they are contrasts, give --signature none."
            )
        return (
            f"The columns were taken for contrasts and each ranked as it is, since {self.reason}. To compare "
            "them with each other, give --signature scale."
        )


def judge_columns(expression: Expression, batched: bool) -> Verdict:
    """Decide whether the columns are samples or contrasts. If nothing tells, that is an error."""
    data = expression.matrix
    if data.format == "differential expression" and not batched:
        return Verdict("none", "they are test statistics")
    if expression.is_depth_removed:
        if _are_named(data, _CONTRAST_NAME):
            raise _undecided(data, "They are titled as contrasts, but have sequencing depths")
        return Verdict("scale", "they have sequencing depths")
    values = spaced_profiles(data).astype(np.float64)
    values = values[values.any(axis=1)][:, values.any(axis=0)]
    with np.errstate(all="ignore"):
        verdict = _judge_values(np.log(values) if _are_ratios(values) else values, data, batched)
    if batched and verdict.scaling == "none":
        raise InputError(
            f"{data.source}: --batch compares columns with each other, but these look like contrasts, since "
            f"{verdict.reason}. Leave --batch out, or give --signature scale to compare them all the same."
        )
    return verdict


def _judge_values(values: Floats, data: Matrix, batched: bool) -> Verdict:
    """Judge values that have a row for each of some of the matrix's columns."""
    rarer = [_rarer_sign(column) for column in values]
    many = len(data.samples) >= _MANY_COLUMNS
    if not many and 0 in rarer and max(rarer) > _TWO_SIDED:
        raise InputError(
            f"{data.source}: some columns lie on both sides of 0 and others on one, as in a table of fold "
            f"changes beside p-values. Keep only the columns to score. {_CHOICE}"
        )
    one_sided = _rarer_sign(values) < _ONE_SIDED and all(each < _TWO_SIDED for each in rarer)
    if _are_named(data, _CONTRAST_NAME):
        if one_sided and values.size and abs(median := np.median(values)) > _LEVEL:
            raise _undecided(data, f"They are titled as contrasts, but their values lie about {median:.3g}")
        return Verdict("none", "they are titled so")
    if one_sided:
        return Verdict("scale", "their values are levels, and do not lie on both sides of 0")
    if len(values) == 1:
        return Verdict("none", "there is one, whose values lie about that of no change")
    if many and _are_genes_centred(data):
        return Verdict("scale", "each gene is centred on its mean already")

    agreement = _agreement(values)
    inequality = _inequality_of_spreads(values)
    like_spreads, unlike_spreads = inequality < _LIKE_SPREADS, inequality > _UNLIKE_SPREADS
    if like_spreads and batched:
        return Verdict("scale", "--batch asks for that")
    centred = _are_columns_centred(values)
    named_as_samples = like_spreads and _are_named(data, _SAMPLE_NAME)
    if not unlike_spreads and agreement > (_AGREEMENT if many else _CLOSE_AGREEMENT):
        if _rarer_sign(values) < _LOPSIDED:
            return Verdict("scale", "each gene keeps a level of its own in all of them")
        if many and (centred or agreement > _CLOSE_AGREEMENT):
            return Verdict("scale", "they are many, and much alike", doubtful=True)
        if named_as_samples and not centred:
            return Verdict("scale", "they are titled as samples are, and much alike", doubtful=True)
    signed = "Their values lie on both sides of that of no change, and"
    if agreement > (_CLOSE_AGREEMENT if unlike_spreads else _AGREEMENT):
        raise _undecided(data, f"{signed} they rank the genes much alike (a correlation of {agreement:.2f})")
    if centred and agreement > _SOME_AGREEMENT:
        raise _undecided(data, f"{signed} each was centred, and they rank the genes somewhat alike")
    if many and named_as_samples:
        if _steady_share(values) > _STEADY_SHARE:
            raise _undecided(data, "They are titled as samples, but some genes are high or low in most")
        return Verdict("scale", "they are titled as samples are, and have one spread", doubtful=True)
    return Verdict("none", "their values lie about that of no change, with no level for each gene")


def _undecided(data: Matrix, evidence: str) -> InputError:
    return InputError(f"{data.source}: the columns could be samples or contrasts. {evidence}. {_CHOICE}")


def _are_named(data: Matrix, pattern: re.Pattern[str]) -> bool:
    """Tell whether most of the columns, or of many evenly spaced ones, have names of this pattern."""
    count = min(len(data.samples), _NAMES_LOOKED_AT)
    names = [data.samples[at * len(data.samples) // count] for at in range(count)]
    return len([name for name in names if pattern.search(name)]) > count / 2


def _rarer_sign(values: Floats) -> float:
    """Return the share of the values that have the rarer sign, among those that are not 0."""
    below, above = int(np.count_nonzero(values < 0)), int(np.count_nonzero(values > 0))
    return min(below, above) / max(below + above, 1)


def _are_ratios(values: Floats) -> bool:
    """Tell whether the values lie about 1 as fold changes do: closely, or with no level for each gene."""
    if not values.size or values.min() <= 0:
        return False
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    if 1 / _USUAL_FOLD < low < 1 < high < _USUAL_FOLD:
        return True
    return bool(_RATIOS[0] < median < _RATIOS[1]) and (len(values) == 1 or _agreement(values) < _AGREEMENT)


def _agreement(values: Floats) -> float:
    """Return the mean rank correlation between the rows."""
    ranks = ops.centred_ranks(np.ascontiguousarray(values)).astype(np.float64)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1)
    pairs = len(ranks) * (len(ranks) - 1)
    return float(np.square(ranks.sum(axis=0)).sum() - np.square(ranks).sum()) / pairs


def _inequality_of_spreads(values: Floats) -> float:
    """Return the standard deviation of the rows' log spreads, less what chance would often give.

    Normalised samples spread alike. Weak and strong perturbations do not.
    """
    low, high = np.quantile(values, [0.25, 0.75], axis=1)
    if (high == low).any():
        return np.inf
    by_chance = 2 * _LOG_SPREAD_VARIANCE / values.shape[1]
    return float(np.sqrt(max(np.log(high - low).var(ddof=1) - by_chance, 0)))


def _are_columns_centred(values: Floats) -> bool:
    """Tell whether the rows all got one mean or one median, as by scaling or quantile normalisation."""
    error = np.median(values.std(axis=1)) / np.sqrt(values.shape[1])
    centres = values.mean(axis=1), np.median(values, axis=1)
    return any(np.abs(each - np.median(each)).max() < _EXACT * error for each in centres)


def _are_genes_centred(data: Matrix) -> bool:
    """Tell whether the usual gene's mean over all columns is far nearer to 0 than chance would put it."""
    sums, squares = np.zeros((2, len(data.genes)))
    for _, block in data.blocks():
        sums += block.sum(axis=1, dtype=np.float64)
        squares += np.einsum("ij,ij->i", block, block, dtype=np.float64)
    return bool(np.median(np.abs(sums[squares > 0]) / np.sqrt(squares[squares > 0])) < _EXACT)


def _steady_share(values: Floats) -> float:
    """Return the share of the genes that stay on one side of 0, which scaling would remove."""
    return float((np.abs(values.mean(axis=0)) > _STEADY * values.std(axis=0, ddof=1)).mean())
