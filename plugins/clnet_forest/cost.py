"""What a run will take, checked and said before it starts.

Shuffled targets count as genes, and the share ``--fdr`` of the pairs is expected to be edges. A device needs
room only for a few targets and one subsample of the regulators, at a byte a value.
"""

import math

from clnet import Context, InputError, networks, ops
from clnet_forest.backend import candidates_among
from clnet_forest.measuring import BLOCK_CELLS
from clnet_forest.significance import shuffled_count

LEAST_REGULATORS = 3  # so that a target which is one of them has two to choose between

# Bytes for each value of a gene, more for each of a regulator, and for each pair, ranked pair and edge.
_VALUE, _REGULATOR_VALUE, _PAIR, _RANKED_PAIR, _EDGE = 2, 32, 20, 48, 140
_WORKING = 16 * BLOCK_CELLS
_MANY_ROWS = 5_000_000


def check_size(
    genes: networks.Genes, is_listed: bool, trees: int, fdr: float, ranking: bool, context: Context
) -> None:
    """Refuse too few regulators, or a run that does not fit this machine's memory, and state a large cost.

    ``is_listed`` says that the regulators came from a list. ``trees`` is 0 if none are to be grown.
    """
    data = genes.expression.matrix
    count, regulators, samples = len(genes.names), genes.regulators, len(data.samples)
    if regulators < LEAST_REGULATORS:
        remedy = "List more with -r" if is_listed else "Check that genes are in rows"
        listed = ops.examples(genes.names[:regulators].tolist())
        raise InputError(
            f"{data.source}: too few regulators vary in it ({listed}). forest weighs regulators against each "
            f"other, and needs at least {LEAST_REGULATORS}. {remedy}, or use aracne, which tests each alone."
        )

    targets = count + shuffled_count(count, regulators)
    size = genes.expression.nbytes + samples * (targets * _VALUE + regulators * _REGULATOR_VALUE)
    size += min(_WORKING, 16 * targets * (samples + count))
    # The share of pairs that become edges is not yet known. In large cohorts it is near the FDR.
    size += round(targets * regulators * (_PAIR + _RANKED_PAIR * ranking + _EDGE * fdr))
    remedy = "Leave out --ranking, list" if ranking else "List"
    context.require_memory(
        size,
        f"A network of {regulators:,} regulators, {count:,} genes and {samples:,} samples",
        f"{remedy} fewer regulators with -r, keep fewer genes or samples, lower --fdr, or get more memory.",
    )

    if not is_listed:
        candidates = candidates_among(count)
        work = f", {targets * trees:,} trees with {candidates} candidates at a node," if trees else ""
        context.note(
            f"All {count:,} genes are regulators. That costs {count * (count - 1):,} pairs{work} and about "
            f"{_gigabytes(size)} of memory. Listing a tenth of them with -r would leave a tenth of the pairs"
            f"{' and a third of the candidates' if trees else ''}, and more edges would point from cause to "
            "effect. For human or mouse genes, -r human-tfs lists the transcription factors, and "
            "-r human-kinases the kinases."
        )
    if ranking and (rows := regulators * (count - 1)) > _MANY_ROWS:
        context.note(
            f"ranking.tsv will have {rows:,} rows, one for each pair, and take "
            f"{_gigabytes(rows * _RANKED_PAIR)} of memory."
        )


def _gigabytes(size: int) -> str:
    return f"{math.ceil(size / 1e8) / 10:.1f} GB"
