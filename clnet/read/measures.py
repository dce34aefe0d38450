"""Columns of numbers that are no samples: a sample's further measures, and statistics of other columns.

A measure is a level, such as A_count or A_FPKM, or a spread, such as A_sd.

One level is kept for the whole table: the commonest, or else the first. Several levels of a lone sample, as
from salmon or STAR, are an error that names the choice. So is a column that is unrelated to samples that
agree, if it has a title like SD or another kind of number.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from clnet.data.storage import dense
from clnet.read.log import Correction, Log
from clnet.read.raw_matrix import RawMatrix
from clnet.read.vocabulary import DOUBTFUL, bare, count_known_genes
from clnet.util.wording import examples

Floats = NDArray[np.float64]
_WORD = r"(?<![a-z])(?:{})(?![a-z\d])"
_LEVELS = "(?:read)?count|read|estimate|tpm|[fr]pkm|cpm|signal|intensity|abundance|value|mean|avg|median"
_LEVELS += "|average|normali[sz]ed|lfq|ibaq"
_SPREADS = "variance|stdev|stderr|deviation|detection|nbeads|narrays|isopct|(uncertainty|dispersion).var"
_SPREADS += "|(min|max).signal|(conf|ci).(lo|low|lower|hi|high|upper)"
_SHORT_SPREADS = "var|sd|sem?|std|cv|ci|cov(erage)?|error"  # also sleep deprivation, or a coronavirus
_FILLERS = "raw|expected|est|scaled|num|posterior|pme|standard|bead|array|bound|per.million(.mirna.mapped)?"
_LEVEL, _SPREAD = re.compile(_WORD.format(f"({_LEVELS})s?")), re.compile(_WORD.format(_SPREADS))
_SHORT_SPREAD = re.compile(_WORD.format(_SHORT_SPREADS))
_MEASURE = re.compile(_WORD.format(f"{_SPREADS}|{_SHORT_SPREADS}|({_LEVELS})s?|{_FILLERS}"))
_REPLICATE = re.compile(r"\d+|(?<![a-z])[a-z]$")
_STATISTICS: dict[str, Any] = {
    "sum|total": np.sum,
    "mean|avg|average": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sd|std|stdev": partial(np.std, ddof=1),
    "var|variance": partial(np.var, ddof=1),
}
_LEAST_ROWS, _ENOUGH_ROWS, _MOST_TRIED, _MOST_COLUMNS = 5, 100, 40, 10_000
_UNRELATED, _RELATED = 0.3, 0.6
_KEEP_ALL = "If all columns are samples, use --annotation-columns none."


class Verdict(NamedTuple):
    """What the names and values of a table's numeric columns say about them. Any true field is a finding."""

    aside: Sequence[int] = ()  # the columns that are no samples
    rivals: Sequence[str] = ()  # the several measures of a lone sample
    doubtful: Sequence[str] = ()  # columns that may be no samples
    others_agree: bool = False  # so well that the doubtful ones cannot be passed over


def set_aside(raw: RawMatrix, log: Log) -> None:
    """Make such columns annotations of the genes. Stop if one must be chosen, or the values cannot tell."""
    names = raw.columns.names
    verdict = judge_columns(names, raw.values)

    def ask(problem: str) -> NoReturn:
        log.fail(f"{problem} {_KEEP_ALL}", flag="--annotation-columns")

    from_star = any("N_unmapped" in step["names"] for step in log.steps)  # a row that has been dropped
    if from_star and len(names) == 3 and (raw.columns.numbered or verdict.aside):
        ask(
            "these are STAR's counts of one sample: unstranded, first strand and second strand. Keep one by "
            "naming the others, as --annotation-columns 3,4 keeps the first."
        )
    if rivals := verdict.rivals:
        others = ",".join(name for name in names if name != rivals[0])
        ask(
            f"{examples(rivals, 8)} are named as measures of one sample. Keep one by naming the others, as "
            f"--annotation-columns '{others}' keeps {rivals[0]}."
        )
    if doubtful := verdict.doubtful:
        message = f"{examples(doubtful)} may be no sample, and does not rise and fall with the other columns."
        message += " If it is none, name it with --annotation-columns."
        if verdict.others_agree:
            ask(message)
        log.warn("assumed sample", message, doubtful)
    if aside := [names[column] for column in verdict.aside]:
        for column in verdict.aside:
            raw.rows.annotate(names[column], dense(raw.values[:, [column]], log.source)[:, 0])
        raw.drop_columns(verdict.aside)
        message = f"further measures or statistics are set aside: {examples(aside, 12)}."
        advice = "To keep another measure, name the unwanted ones with --annotation-columns."
        log.warn(Correction.SET_ASIDE_MEASURES, f"{message} {advice} {_KEEP_ALL}", aside)


def judge_columns(names: Sequence[str], values: Any) -> Verdict:
    """Judge the columns by their names and by about a hundred of the rows."""
    if not 1 < len(names) <= _MOST_COLUMNS or count_known_genes(names) >= 3:
        return Verdict()
    words = [re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower() for name in names]
    with np.errstate(all="ignore"):
        rows = np.nan_to_num(dense(values[:: max(1, values.shape[0] // _ENOUGH_ROWS)], ""))
        aside, rivals = _further_measures(words, rows)
        families = defaultdict[str, set[int]](set)  # of replicates, whose names differ only in a number
        for column in sorted(set(range(len(words))) - aside):
            families[_REPLICATE.sub("#", words[column])].add(column)
        single = [min(family) for family in families.values() if len(family) == 1]
        if rivals or len(rows) < _LEAST_ROWS or not single:
            return Verdict(sorted(aside), [names[column] for column in rivals])
        tried = {*single[:_MOST_TRIED], *single[-_MOST_TRIED:]}
        aside |= _statistics(words, rows, list(families.values()), tried)
        doubtful, others_agree = _doubtful_columns(names, rows, sorted(set(range(len(words))) - aside), tried)
    return Verdict(sorted(aside), doubtful=doubtful, others_agree=others_agree)


def _further_measures(words: list[str], rows: Floats) -> tuple[set[int], list[int]]:
    """Find each sample's spreads and its levels but one, or else the rival levels of a lone sample."""
    if "unstranded" in words:
        return set(), list(range(len(words)))
    levels = [frozenset(_LEVEL.findall(name)) for name in words]
    samples, spreads = defaultdict[str, list[int]](list), dict[int, str]()
    for column, name in enumerate(words):
        if _SPREAD.search(name) or _SHORT_SPREAD.search(name):
            spreads[column] = bare(_MEASURE.sub("", name))
        else:
            samples[bare(_MEASURE.sub("", name) if levels[column] else name)].append(column)
    mixed = {name: own for name, own in samples.items() if len({levels[c] for c in own}) > 1}
    if "" in mixed or len(mixed) == len(samples) == 1:
        return set(), mixed.get("") or mixed.popitem()[1]
    aside = {c for c, of in spreads.items() if of in samples and _is_spread(c, samples[of][0], words, rows)}
    uses = Counter(levels[column] for own in samples.values() for column in own)
    chosen = max((levels[c] for own in mixed.values() for c in own), key=uses.__getitem__, default=None)
    for own in mixed.values():
        if any(levels[column] == chosen for column in own):
            aside.update(column for column in own if levels[column] != chosen)
    return aside, []


def _is_spread(column: int, sample: int, words: list[str], rows: Floats) -> bool:
    """Tell a spread by a plain word, by a short one in the level's place, or by fractions of another size."""
    if _SPREAD.search(words[column]) or (_LEVEL.search(words[sample]) and not _LEVEL.search(words[column])):
        return True
    ratio = np.abs(rows[:, column]).sum() / np.abs(rows[:, sample]).sum()
    return bool((rows[:, column] % 1).any() and not 1 / 3 < ratio < 3)


def _statistics(words: list[str], rows: Floats, families: list[set[int]], single: set[int]) -> set[int]:
    """Find the ``single`` columns that are the sum or mean of others, or the statistic they are named for."""
    named = {name: {c for c in single if re.search(_WORD.format(name), words[c])} for name in _STATISTICS}
    every, found = set().union(*families), set[int]()
    groups = [every - single, every.difference(*named.values()), every - {0}, every - {max(every)}]
    for group in groups + [family for family in families if len(family) > 1][:_MOST_TRIED]:
        if len(group) < 2 or group >= single:
            continue
        parts = rows[:, sorted(group)]
        spread = parts.std(axis=1)
        varying = np.count_nonzero(spread)
        # Where rows are few, or all columns step alike, one can lie between the others by chance.
        telling = varying >= 2 * _LEAST_ROWS and np.linalg.matrix_rank(np.diff(parts[:, :9].T)) > 1
        for name, statistic in _STATISTICS.items():
            if tried := (single if telling and statistic in (np.sum, np.mean) else named[name]) - group:
                expected, least = statistic(parts, axis=1), max(_LEAST_ROWS, 0.8 * varying)
                found |= {c for c in tried if np.sum(np.abs(rows[:, c] - expected) < 0.05 * spread) >= least}
    return found


def _doubtful_columns(
    names: Sequence[str], rows: Floats, kept: list[int], single: set[int]
) -> tuple[list[str], bool]:
    """Find unrelated columns with an odd name or kind of number, and whether the others agree well."""
    logs, whole = np.arcsinh(rows[:, kept]), np.count_nonzero(rows[:, kept] % 1, axis=0) == 0
    logs -= logs.mean(axis=0)
    rest = logs.sum(axis=1, keepdims=True) - logs
    agreement = (logs * rest).sum(axis=0) / np.linalg.norm(logs, axis=0) / np.linalg.norm(rest, axis=0)
    doubts = [
        names[column]
        for column, kind, correlation in zip(kept, whole, agreement, strict=True)
        if column in single and correlation < _UNRELATED
        if bare(names[column]) in DOUBTFUL or (len(kept) > 2 and np.sum(whole == kind) == 1)
    ]
    return doubts, bool(doubts and len(rows) >= 2 * _LEAST_ROWS and np.median(agreement) > _RELATED)
