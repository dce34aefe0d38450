"""Patterns for the ``bare`` titles of tables of genes and their changes."""

ID = r".*(gene|probe|entrez|ensembl|symbol|name|id)s?|x|v1|0"
# Titles of fold changes and adjusted p-values may name their contrast.
CHANGE = r".*log2?(fc|foldchange|ratio)(?!s[ed]$).*|l2?fc"
RATIO = r"(linear)?(fc|foldchanges?|ratio)"
_ADJUSTED = r".*(padj|fdr|adjpval|pvals?adj|pvalueadj|adjustedp|qvalue).*|adjp|q|qval|svalue"
ADJUSTED = f"(?!.*log(10|p|fdr|q|adj))({_ADJUSTED})"
RAW = r"p|pvals?|pvalue|pr(chisq|[ftz])"
SIGNIFICANCE = f"(neg|minus|n)?(log(10)?)?({_ADJUSTED}|{RAW})"
STATISTIC = r"(wald|test|t|z)?stat(istic)?|t|tvalue|z|zvalue|scores|f|lr"
UNSIGNED = r"basemean|lfcse|aveexpr|f|lr|logcpm|pct[12]|length|start|end|chr|chrom|chromosome|.*strand"
DIRECTION = r"regulation|direction|sign"
WEIGHT = f"weight|{DIRECTION}|value|scores?|z|zscore|stat|t|{CHANGE}"
FIGURES = "|".join([CHANGE, RATIO, SIGNIFICANCE, STATISTIC, UNSIGNED])
