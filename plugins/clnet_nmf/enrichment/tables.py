"""From each factor's gene scores to ``enrichment.tsv``, and its line of the summary."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from clnet import Context, GeneSets, Matrix, Option, Symbols, Table, ops
from clnet_nmf.arrays import Doubles, Indices, Moments, Names, Values
from clnet_nmf.enrichment.overlaps import OverlapTest, stratify
from clnet_nmf.enrichment.sets import match_sets

GeneSetFiles = Annotated[
    list[GeneSets] | None, Option("Gene sets, as in a GMT file, to test each factor for. May repeat.")
]
FDR = 0.05
_MOST_TOP_GENES = 200
_TOP_SHARE = 0.2  # of the analysed genes, if that is fewer
_LISTED_SETS = 50  # for each factor, even if they are not significant


class Enrichment:
    """Tests gene sets against factors. Making one matches the sets, so do that before the factorisation.

    The scores will be for these ``rows`` of the data, which have these ``moments``. Those that do not vary
    are not analysed. ``fitted`` has the data's rows that are factorised.
    """

    def __init__(
        self,
        files: Sequence[GeneSets],
        data: Matrix,
        rows: Indices,
        moments: Moments,
        fitted: Indices,
        context: Context,
    ) -> None:
        self._varied = varied = np.flatnonzero(moments.variance > 0)
        self._genes = np.array(data.genes, object)[rows[varied]]
        self._sets = match_sets(files, data, rows[varied], context)
        level = moments.mean[varied]
        strata = stratify(level, moments.sample_sd[varied] / level, np.isin(rows[varied], fitted))
        self._test = OverlapTest(self._sets.members, strata)

    def table(self, scores: Doubles, factors: Names, noun: str, symbols: Symbols) -> Table:
        """Test every set for every column of ``scores``. ``noun`` is the title of the ``factors``' column."""
        tops = [top_genes(column) for column in scores[self._varied].T]
        found = list(map(self._test, tops))
        all_qvalues = ops.qvalues(np.concatenate([each.pvalues for each in found])).reshape(len(tops), -1)
        parts: list[dict[str, NDArray[Any]]] = []
        for factor, top, overlaps, qvalues in zip(factors, tops, found, all_qvalues, strict=True):
            listed = max(_LISTED_SETS, np.count_nonzero(qvalues <= FDR))
            best = np.argsort(overlaps.pvalues, kind="stable")[:listed]
            members = self._sets.members[best]
            among_top = members[:, top].sorted_indices()
            names = {"genes": self._genes[top]}
            if symbols:
                names["genes_symbol"] = symbols.labels(names["genes"])
            parts.append(
                {
                    noun: np.full(len(best), factor, object),
                    "set": self._sets.names[best],
                    "size": np.diff(members.indptr),
                    "overlap": overlaps.counts[best],
                    "expected": overlaps.expected[best],
                    "pvalue": overlaps.pvalues[best],
                    "qvalue": qvalues[best],
                    **{title: _joined(each, among_top) for title, each in names.items()},
                }
            )
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def top_count(genes: int) -> int:
    """Return the most top genes that a factor has, among so many analysed genes."""
    return min(_MOST_TOP_GENES, int(_TOP_SHARE * genes))


def top_genes(scores: Doubles) -> Indices:
    """Return the genes of highest score above zero, best first. Any that tie across the cut are left out."""
    order = np.argsort(-scores, kind="stable")
    return order[scores[order] > max(0, scores[order[top_count(len(scores))]])]


def best_rows(table: Table, noun: str) -> dict[str, int | None]:
    """Return the row of each factor's best set, or None for a factor without a significant one."""
    first_rows = np.sort(np.unique(table[noun], return_index=True)[1]).tolist()
    return {table[noun][row]: row if table["qvalue"][row] <= FDR else None for row in first_rows}


def describe_best_sets(table: Table, noun: str, context: Context) -> None:
    """Name each factor's best set in one line."""
    rows = best_rows(table, noun)
    if all(row is None for row in rows.values()):
        context.summarise(f"k = {len(rows)}: no {noun} has an enriched gene set at an FDR of {FDR}.")
        return
    prefix = "program " if noun == "program" else ""
    named = [
        f"{prefix}{factor}, "
        + ("none" if row is None else f"{table['set'][row]} (q = {table['qvalue'][row]:.2g})")
        for factor, row in rows.items()
    ]
    context.summarise(f"k = {len(rows)}, the best gene sets at an FDR of {FDR}: {'; '.join(named)}.")


def _joined(genes: Names, members: Values) -> Names:
    """Return each set's genes as one text. ``members`` is a sparse matrix of sets by those genes."""
    return np.array(
        [", ".join(own) for own in np.split(genes[members.indices], members.indptr[1:-1])], object
    )
