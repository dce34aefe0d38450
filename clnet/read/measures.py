"""Columns of numbers that are no samples: a sample's further measures, and statistics of other columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.errors import examples
from clnet.read.draft import Draft
from clnet.read.log import Log
from clnet.read.vocabulary import bare, count_known_genes, is_doubtful_title
from clnet.storage import dense

Floats = NDArray[np.float64]
_WORD = r"(?<![a-z])(?:{})(?![a-z\d])"
_LEVELS = "(read)?counts?|reads|estimate|tpm|[fr]pkm|cpm|signal|intensity|abundance|(un)?stranded"
_LEVELS += "|mean|avg|average|median"
_SPREADS = (
    "var(iance)?|sd|sem?|std(ev|err)?|deviation|cv|conf|ci|detection|nbeads|narrays|cov(erage)?|isopct|error"
)
_QUALIFIERS = (
    "raw|read|norm(ali[sz]ed)?|log2?|expected|est|scaled|uq|first|second|pme|posterior|standard|of|lfq|bead|"
    "min|max|lo(w|wer)?|hi(gh)?|upper|bound|uncertainty|dispersion|score|num|per|million|mirna|mapped"
)
_LEVEL, _SPREAD = re.compile(_WORD.format(_LEVELS)), re.compile(_WORD.format(_SPREADS))
_MEASURE = re.compile(_WORD.format(f"{_LEVELS}|{_SPREADS}|{_QUALIFIERS}"))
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
_AGREEMENT = 0.3
_KEEP_ALL = "If all columns are samples, use --annotation-columns none."


def set_aside(draft: Draft, log: Log) -> None:
    """Make such columns annotations of the genes. Stop if one must be chosen, or the values cannot tell."""
    titles = draft.columns.names
    aside, rivals, doubts = judge(titles, draft.values)
    from_star = any("N_unmapped" in step["names"] for step in log.steps)
    if from_star and len(titles) == 3 and (draft.columns.numbered or aside):
        log.fail(
            "these are STAR's counts of one sample: unstranded, first strand and second strand. Keep one by "
            f"naming the others, as --annotation-columns 3,4 keeps the first. {_KEEP_ALL}"
        )
    if rivals:
        others = ",".join(title for title in titles if title != titles[rivals[0]])
        log.fail(
            f"{examples([titles[column] for column in rivals], 8)} are measures of one sample, not samples. "
            f"Keep one by naming the others, as --annotation-columns '{others}' keeps {titles[rivals[0]]}."
        )
    if doubts:
        log.fail(
            f"{titles[doubts[0]]} is named like a statistic, and does not rise and fall with the other "
            f"columns. If it is no sample, name it with --annotation-columns. {_KEEP_ALL}"
        )
    if names := [titles[column] for column in aside]:
        for column in aside:
            draft.rows.annotate(titles[column], dense(draft.values[:, [column]], log.source)[:, 0])
        draft.drop_columns(aside)
        log.warn(
            "set aside measures",
            f"these columns are further measures or statistics, and are set aside: {examples(names, 12)}. "
            f"To keep another measure, name the unwanted ones with --annotation-columns. {_KEEP_ALL}",
            names,
        )


def judge(titles: Sequence[str], values: Any) -> tuple[list[int], list[int], list[int]]:
    """Return the columns that are no samples, the rival measures of a lone sample, and those in doubt."""
    if not 1 < len(titles) <= _MOST_COLUMNS or count_known_genes(titles) >= 3:
        return [], [], []
    words = [re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", title).lower() for title in titles]
    with np.errstate(all="ignore"):
        rows = np.nan_to_num(dense(values[:: max(1, values.shape[0] // _ENOUGH_ROWS)], ""))
        aside, rivals = _further_measures(words, rows)
        families = defaultdict[str, list[int]](list)
        for column in sorted(set(range(len(words))) - aside):
            families[_REPLICATE.sub("#", words[column])].append(column)
        single = [columns[0] for columns in families.values() if len(columns) == 1]
        single = sorted({*single[:_MOST_TRIED], *single[-_MOST_TRIED:]})
        if len(rows) < _LEAST_ROWS or not single:
            return sorted(aside), rivals, []
        aside |= _statistics(words, rows, list(families.values()), single)
        aside |= _other_kind_of_number(rows, aside, single)
        logs = np.arcsinh(rows)
        total = np.delete(logs, list(aside), axis=1).sum(axis=1)
        doubtful = [column for column in single if column not in aside and is_doubtful_title(titles[column])]
        doubts = [c for c in doubtful if np.corrcoef(logs[:, c], total - logs[:, c])[0, 1] < _AGREEMENT]
    return sorted(aside), rivals, doubts


def _further_measures(words: list[str], rows: Floats) -> tuple[set[int], list[int]]:
    """Titles that differ only in words of measure, as A_count and A_variance do, belong to one sample."""
    samples, sizes = defaultdict[str, list[int]](list), np.abs(rows).sum(axis=0)
    levels = {column for column, title in enumerate(words) if _LEVEL.search(title)}
    spreads = {column for column, title in enumerate(words) if _SPREAD.search(title)}
    for column, title in enumerate(words if levels or spreads else []):
        measured = column in levels or column in spreads
        samples[bare(_MEASURE.sub("", title) if measured else title)].append(column)
    aside = set[int]()
    for sample, columns in samples.items():
        if not (main := [column for column in columns if column not in spreads]):
            continue
        first = min(main, key=lambda column: words[column].startswith(("min", "max")))
        rivals = [c for c in main if c in levels and bare(words[c]) != bare(words[first])]
        if rivals and (not sample or len(samples) == 1):
            return aside, [first, *rivals]
        aside.update(rivals)
        # Beside a plain WT, WT_SD may be sleep-deprived mice, so it must also be of another size.
        unlike = [c for c in columns if first in levels or not 1 / 3 < sizes[c] / sizes[first] < 3]
        aside |= spreads.intersection(unlike)
    return aside, []


def _statistics(words: list[str], rows: Floats, families: list[list[int]], single: list[int]) -> set[int]:
    """Find columns that are the sum or mean of others, or the statistic of them that their title names."""
    titled = {name: {c for c in single if re.search(_WORD.format(name), words[c])} for name in _STATISTICS}
    every, found = set().union(*families), set[int]()
    groups = [every - set(single), every.difference(*titled.values()), every - {0}, every - {max(every)}]
    for group in groups + [set(family) for family in families if len(family) > 1][:_MOST_TRIED]:
        if len(group) < 2 or group.issuperset(single):
            continue
        parts = rows[:, sorted(group)]
        spread = parts.std(axis=1)
        varying = np.count_nonzero(spread)
        # Where rows are few, or all columns step alike, one can lie between the others by chance.
        telling = varying >= 2 * _LEAST_ROWS and np.linalg.matrix_rank(np.diff(parts[:, :9].T)) > 1
        for name, statistic in _STATISTICS.items():
            tried = list(
                (set(single) if telling and statistic in (np.sum, np.mean) else titled[name]) - group
            )
            if tried:
                fits = (np.abs(rows.T[tried] - statistic(parts, axis=1)) < 0.05 * spread).sum(axis=1)
                found.update(compress(tried, fits >= max(_LEAST_ROWS, 0.8 * varying)))
    return found


def _other_kind_of_number(rows: Floats, aside: set[int], single: list[int]) -> set[int]:
    """Find fractions on either side of counts, or distinct whole numbers before fractions."""
    fractions = np.mean(rows % 1 != 0, axis=0)
    kept = [column for column in range(rows.shape[1]) if column not in aside]
    whole = [column for column in kept if not fractions[column]]
    others = [column for column in kept if fractions[column]]
    if len(whole) > len(others) and np.ptp(rows[:, whole], axis=0).all():
        odd = all(c in single and fractions[c] > 0.75 and not whole[0] < c < whole[-1] for c in others)
        return set(others) if odd else set()
    distinct = whole == kept[:1] and len(np.unique(rows[:, whole])) == len(rows)
    ids = distinct and len(others) > 1 and np.mean(fractions[others]) > 0.5
    return set(whole).intersection(single) if ids else set()
