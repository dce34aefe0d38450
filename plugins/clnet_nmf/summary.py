"""The closing lines of ``nmf`` that set its measures beside what no structure would give."""

from collections.abc import Mapping, Sequence

from clnet import Context
from clnet_nmf.target import Target

_NEARLY_ALL = 0.95
_Row = Mapping[str, float | None]


def describe_genes(target: Target, of: int, chosen: bool, context: Context) -> None:
    """Say what ``--genes`` and ``--subtract-minimum`` did, and point to them if the genes' means dominate."""
    reduction, share = target.reduction, target.v.share_of_means
    shifted, projected = reduction.minima is not None, target.fixed_w is not None
    if chosen:
        count = len(reduction.rows)
        context.summarise(f"The {count:,} most variable of {of:,} genes are fitted.", chosen_genes=count)
    if shifted:
        which = "minimum in the data that W was fitted to" if projected else "minimum, in minima.tsv,"
        context.summarise(f"Each gene's {which} is subtracted first.", subtracted="minimum")
    if len(target.v.columns) > 1:
        told = f"The genes' means alone have an explained variance of {share:.3f}."
        context.summarise(told, explained_by_means=share)
    if _NEARLY_ALL <= share < 1 and not shifted and not projected:
        context.warn(
            f"The genes' means alone explain {share:.1%} of the sum of squares, as is usual for logs. The "
            "factors may then describe those means, and miss the differences between samples. Try "
            f"{'' if chosen else '--genes 1000 (the most variable) and '}--subtract-minimum."
        )


def rank_line(row: _Row) -> str:
    """Give a rank's measures, each with its baseline."""

    def part(name: str, baseline: str, words: str) -> str:
        beside = "" if row.get(baseline) is None else f" ({words.format(row[baseline])})"
        return f"{name.replace('_', ' ')} {row[name]:.3f}{beside}"

    stability = [name for name in ("cophenetic", "dispersion", "silhouette") if row[name] is not None]
    parts = [part(name, f"shuffled_{name}", "shuffled {:.3f}") for name in stability]
    parts.append(part("explained_variance", "explained_beyond_means", "{:.3f} beyond the genes' means"))
    if "misclassified" in row:
        chance = row["misclassified_by_chance"]
        parts.append(f"{row['misclassified']} of {row['classified']} misclassified ({chance:.1f} by chance)")
    return f"k = {row['k']}: {', '.join(parts)}."


def verdict(rows: Sequence[_Row]) -> str:
    """Say which ranks beat shuffled data."""
    beating = [str(row["k"]) for row in rows if row["beats_shuffled"]]
    if not beating:
        which = "No rank beats" if len(rows) > 1 else f"k = {rows[0]['k']} does not beat"
        return f"{which} shuffled data, so the clusters may be noise."
    if len(beating) == 1:
        return f"{'Only ' * (len(rows) > 1)}k = {beating[0]} beats shuffled data."
    return f"k = {', '.join(beating[:-1])} and {beating[-1]} beat shuffled data."
