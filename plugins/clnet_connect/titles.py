"""What the titles and words of a signature's file mean. The patterns are for ``bare`` titles."""

import math
import re

MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "<na>"}

SET = r"set|query|signature|contrast|comparison|cluster|group"
ID = r".*(gene|probe|entrez|ensembl|symbol|name|id)s?|x|v1|0"
ANY_ROW = r"|id|x|v1|0|index|unnamed0"  # what row numbers are called, and sometimes genes
# Titles of fold changes and adjusted p-values may name their contrast.
CHANGE = r".*log2?(fc|foldchange|ratio)(?!s[ed]$).*|l2?fc"
RATIO = r"(linear)?(fc|foldchanges?|ratio)"
_ADJUSTED = r".*(padj|fdr|adjpval|pvals?adj|pvalueadj|adjustedp|qvalue).*|adjp|q|qval|svalue"
ADJUSTED = f"(?!.*log(10|p|fdr|q|adj))({_ADJUSTED})"
RAW = r"p|pvals?|pvalue"
P_VALUE = f"{ADJUSTED}|{RAW}"
SIGNIFICANCE = f"(neg|minus|n)?(log(10)?)?({_ADJUSTED}|{RAW})"
STATISTIC = r"stat|t|scores|f|lr"
UNSIGNED = r"basemean|lfcse|aveexpr|f|lr|logcpm|pct[12]|length|start|end|chr|chrom|chromosome|strand"
WEIGHT = f"weight|regulation|direction|sign|value|scores?|z|zscore|stat|t|{CHANGE}"

_DIRECTION = re.compile(
    r"(?:(.*?)[_.\- ])?(up|dn|down)(?:[_.\- ]?regulated)?(?:[_.\- ]?genes)?", re.IGNORECASE
)
_WORDS = {"+": 1.0, "-": -1.0, "true": math.nan, "false": math.nan}
_UNCHANGED = {"ns", "no", "not", "notsig", "notsignificant", "nochange", "stable", "unchanged"}


def bare(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def direction(name: str) -> tuple[str, int]:
    """A name without an ending such as _UP or _downregulated, and the sign that this gives, or 0."""
    found = _DIRECTION.fullmatch(name)
    return (found[1] or "", 1 if found[2].lower() == "up" else -1) if found else (name, 0)


def number(cell: str) -> float | None:
    """With a decimal point or comma. NaN is a missing value, and None is no number."""
    if cell.lower() in MISSING:
        return math.nan
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def weight(cell: str) -> float | None:
    """As ``number``, but words such as "up" and "NS" are weights too."""
    if (value := number(cell)) is not None:
        return value
    rest, sign = direction(cell)
    return sign if sign and not rest else 0 if bare(cell) in _UNCHANGED else _WORDS.get(cell.lower())
