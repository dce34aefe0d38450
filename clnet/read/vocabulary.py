"""What the titles of rows and columns say about them, in the words of the tools that write them."""

import re
from collections.abc import Sequence

ABSENT = "-666"  # a missing annotation in GCT and GCTX
_THINGS = (
    "gene|probe|probeset|transcript|feature|isoform|tracking|target|protein|mirna|peak|row|uniq|unique|external|"
    "ensembl|entrez|ncbi|hgnc|hugo|mgi|refseq|stable|official|formerly|sample|cell|model|depmap|patient|otu"
)
_IDENTIFIER = re.compile(
    rf"(pr)?({_THINGS}){{0,5}}(id|name|symbol|identifier)s?"
    "|idref|taxid|entrez(gene)?|egid|ncbi|hgnc|genes?|probe(set)?"
)
_CORNER = re.compile(
    rf"({_THINGS}){{1,4}}s?|x|index|unnamed0|barcodes?|hybridizationref|compositeelementref"
    "|factor|program|replicate"
)
# The corners of clnet's own matrices. The rows of the first kind are not meant to be genes.
RESULT_CORNERS = {"regulator", "factor", "program", "set"}
OWN_CORNERS = RESULT_CORNERS | {"gene", "sample", "cell", "replicate"}
_OF = "(gene|transcript|tx|exon|exonic|cds|merged|eff|effective|mean|median|percentage|num|n)*"
_POSITION = re.compile(
    rf"{_OF}(chr|chrom|chromosome(scaffold)?|seqnames|start|end|stop|strand|position)(name|position)?(bp)?"
)
_PROPERTY = re.compile(
    rf"{_OF}(length|width|copies|exons|gccontent|description|biotype|genetype|gweight|gorder|genelen)(bp|kb)?"
    rf"|{_OF}(gc(percent(age)?|pct|perc|fraction)|(percent(age)?|pct|perc|fraction)gc(content)?)"
)
_REMARK = re.compile(r"(note|comment|remark|annotation|synonym|flag)s?|alias(es)?|status|coverage|unnamed\d+")
# These are known anywhere in a title, as in padj_KO_vs_WT and A.Detection Pval.
_TEST = re.compile(r"(?<![a-z])(p[-_. ]?val(ue)?|padj|q[-_. ]?value|fdr|lfcse|basemean|aveexpr)(?![a-z])")
_CHANGE = re.compile(r"(?<![a-z])(log2?[-_. ]?(fc|fold[-_. ]?change)|fold[-_. ]?change)(?![a-z])")
_BESIDE_TESTS = {"stat", "t", "B", "F", "LR", "logCPM"}
_DOUBTFUL = {"sd", "se", "sem", "cv", "var", "variance", "std", "stdev", "min", "max", "gc", "gi", "index"}
_TOTALS = {"total", "totals", "grandtotal", "subtotal", "sum", "mean", "average", "median", "rowsum"}
_TOTALS |= {"rowsums", "colsums", "rowmeans", "summe", "gesamt"}
_SAMPLE_FACT = re.compile(
    "group|batch|class|label|cluster|condition|treatment|replicate|age|sex|gender|time|timepoint|dose|stage|"
    "rin|(lib|library)size|(norm|size)factors?|total(count|read)s?|units?"
)
_HTSEQ = {"no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"}
_COUNTER_ROWS = _HTSEQ | {f"__{name}" for name in _HTSEQ} | {"EWEIGHT", "EORDER"}
_COUNTER_ROWS |= {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}
_MONTHS = "jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|ago|se[pt]|o[ck]t|nov|de[cz]|dic"
_DATE = re.compile(
    rf"\d\d?[-./ ]{{1,2}}({_MONTHS})[ts]?\.?([-/ ]\d{{2,4}})?|({_MONTHS})[ts]?[-/ ]\d\d"
    r"|\d{4}[-/]\d\d?[-/]\d\d?( 00:00:00)?|\d\d?[./]\d\d?[./](19|20)?\d\d|\d\d?月\d\d?日",
    re.IGNORECASE,
)
_COMMON_GENES = {"ACTB", "GAPDH", "B2M", "TP53", "MYC", "STAT3", "JUN", "FOS", "EEF1A1", "CDKN1A", "EGFR"}
_ENSEMBL_GENE = re.compile(r"ENS[A-Z]*G\d{11}")
_ACCESSION = re.compile(
    r"(\S+ \()?ENS[A-Z]*[GTP]\d{11}|[NX][MR]_\d{6}|\d+(_\w)?_at$|ILMN_\d|A_\d\d_P\d|FB(gn|tr)\d{7}"
    r"|WBGene\d{8}|AT[1-5CM]G\d{5}|Y[A-P][LR]\d{3}[WC]|[a-z]{3}-(mi[Rr]|let)-\d"
)
_CELL = re.compile(r"(?<![ACGT])[ACGT]{12,16}(?![ACGT])|^[Cc]ell[ _.-]?\d")
_NO_LETTER = re.compile(r"[\W_]")
_LOOKED_AT = 2000
_FEW_GENES, _MANY_GENES = 20, 200


def bare(title: str) -> str:
    return _NO_LETTER.sub("", title.lower())


def is_identifier_title(title: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(bare(title)))


def is_corner_title(title: str) -> bool:
    """Whether this would stand above a table's row names."""
    return title in OWN_CORNERS or is_identifier_title(title) or bool(_CORNER.fullmatch(bare(title)))


def is_position_title(title: str) -> bool:
    return bool(_POSITION.fullmatch(bare(title)))


def is_remark_title(title: str) -> bool:
    return bool(_REMARK.fullmatch(bare(title)))


def is_change_title(title: str) -> bool:
    return bool(_CHANGE.search(title.lower()))


def annotation_titles(titles: list[str]) -> set[int]:
    """The columns that are no samples even if they hold numbers."""
    tests = {column for column, title in enumerate(titles) if _TEST.search(title.lower())}
    changes = {column for column, title in enumerate(titles) if is_change_title(title)}
    named = {
        column
        for column, title in enumerate(titles)
        if is_identifier_title(title)
        or is_position_title(title)
        or is_total(title)
        or _PROPERTY.fullmatch(bare(title))
        or (title in _BESIDE_TESTS and tests and (changes or titles[column - 1] == "AveExpr"))
    }
    # A table of nothing but fold changes is a matrix of contrasts.
    return (
        named | tests | (changes if tests or len(named | changes) < len(titles) - (0 not in named) else set())
    )


def is_doubtful_title(title: str) -> bool:
    """More often a statistic than a sample, but SD is also a rat and GC a kind of B cell."""
    return bare(title) in _DOUBTFUL


def is_sample_fact(label: str) -> bool:
    """Whether a row of numbers with this label describes the samples."""
    return bool(_SAMPLE_FACT.fullmatch(bare(label)))


def is_counter_row(label: str) -> bool:
    return label in _COUNTER_ROWS


def is_total(label: str) -> bool:
    return bare(label) in _TOTALS


def is_date(label: str) -> bool:
    return bool(_DATE.fullmatch(label))


def count_known_genes(labels: Sequence[str]) -> int:
    """How many labels are surely genes. It is enough to tell one side of a table from the other."""
    return sum(label.upper() in _COMMON_GENES or bool(_ACCESSION.match(label)) for label in labels)


def count_ensembl_ids(labels: list[str]) -> int:
    return sum(bool(_ENSEMBL_GENE.match(label)) for label in labels)


def turned_sign(rows: Sequence[str], columns: Sequence[str]) -> tuple[str, bool] | None:
    """Return what shows that the genes are in columns, if anything does, and whether it is sure."""
    if all(column == str(number) for number, column in enumerate(columns, 1)):  # factors or programs
        return None
    # Samples may be named for the genes that were knocked out, and rows for the barcodes of clones.
    wide = len(columns) >= max(_FEW_GENES, 2 * len(rows))
    if all(map(_CELL.search, rows[:_LOOKED_AT])) and not any(map(_CELL.search, columns[:_LOOKED_AT])):
        return f"the rows are named like cells ({rows[0]})", wide or len(columns) >= _MANY_GENES
    if count_known_genes(columns[:100_000]) < 3 or count_known_genes(rows):
        return None
    return "the columns are named like genes, and the rows are not", wide


def alike(first: str, second: str) -> bool:
    """Whether two labels differ only in their numbers, as S01 and S02 do."""
    patterns = {re.sub(r"\d+", "\0", label) for label in (first, second)}
    return len(patterns) == 1 and "\0" in patterns.pop()
