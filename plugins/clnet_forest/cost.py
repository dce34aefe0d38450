"""What a run will take, checked and said before it starts."""

import math

from clnet import Context, InputError, networks, ops
from clnet_forest.backend import candidates_among
from clnet_forest.measuring import BLOCK_CELLS

LEAST_REGULATORS = 3  # so that a target which is one of them has two to choose between

# Bytes for each value of a gene, more for each of a regulator, for each pair, and more for a ranked pair.
_VALUE, _REGULATOR_VALUE, _PAIR, _RANKED_PAIR = 2, 24, 28, 48
_WORKING = 16 * BLOCK_CELLS
_MANY_ROWS = 5_000_000


def check_size(genes: networks.Genes, is_listed: bool, trees: int, ranking: bool, context: Context) -> None:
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

    size = 8 * len(data.genes) * samples if data.sparse is None else 24 * data.sparse.nnz
    size += samples * (count * _VALUE + regulators * _REGULATOR_VALUE)
    size += min(_WORKING, 16 * count * (samples + count))
    size += count * regulators * (_PAIR + _RANKED_PAIR if ranking else _PAIR)
    remedy = "Leave out --ranking, list" if ranking else "List"
    context.require_memory(
        size,
        f"A network of {regulators:,} regulators, {count:,} genes and {samples:,} samples",
        f"{remedy} fewer regulators with -r, keep fewer genes or samples, or ask for more memory.",
    )

    if not is_listed:
        tenth = max(LEAST_REGULATORS, count // 10)
        times = candidates_among(count) / candidates_among(tenth)
        work = f", and {count * trees:,} trees at up to {times:.1f} times the work" if trees else ""
        context.note(
            f"All {count:,} genes are regulators. That costs {count * (count - 1):,} pairs and about "
            f"{_gigabytes(size)} of memory{work}. Listing a tenth of them with -r would leave a tenth of the "
            "pairs, and edges that more often point from cause to effect."
        )
    if ranking and (rows := regulators * (count - 1)) > _MANY_ROWS:
        context.note(
            f"ranking.tsv will have {rows:,} rows, one for each pair, and take "
            f"{_gigabytes(rows * _RANKED_PAIR)} of memory."
        )


def _gigabytes(size: int) -> str:
    return f"{math.ceil(size / 1e8) / 10:.1f} GB"
