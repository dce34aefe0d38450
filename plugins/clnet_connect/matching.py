"""From listed signatures to queries: finding their genes, and what to do with the absent and the repeated."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from clnet import Context, GeneList, InputError, Table
from clnet_connect.genes import Genes
from clnet_connect.listed import Entry, Listed
from clnet_connect.query import Query
from clnet_connect.wording import counted, some

USED, ABSENT, OUTSIDE = "used", "absent", "outside the gene space"
REPEATED, UNSIGNED, LATE = "repeated", "no direction", "after the chosen length"


@dataclass
class Found:
    """A signature's genes from the most important, each with its row or -1, and its status."""

    listed: Listed
    genes: list[tuple[Entry, int, str]] = field(default_factory=list)

    def names(self, *statuses: str) -> list[str]:
        return list(dict.fromkeys(entry.name for entry, _, status in self.genes if status in statuses))


def find_genes(signatures: Sequence[Listed], genes: Genes, context: Context) -> list[Found]:
    names = dict.fromkeys(entry.name for each in signatures for entry in each.entries)
    titles = {each.source: "" for each in signatures}
    if not names.keys() <= set(genes.ids):
        of_source: dict[str, set[str]] = {}
        for each in signatures:
            of_source.setdefault(each.source, set()).update(entry.name for entry in each.entries)
        titles = {source: genes.best_labels(own)[0] for source, own in of_source.items()}
    rows = {}
    for title in dict.fromkeys(titles.values()):
        own = [each for each in signatures if titles[each.source] == title]
        source = some((each.source for each in own), 2)
        if title:
            context.note(f"{source}: the genes are found by the annotation {title}.")
        wanted = [entry.name for each in own for entry in each.entries]
        rows[title] = (
            GeneList(wanted, source=source).find(genes.labels[title], genes.source, context) if wanted else {}
        )
    return [_settled(each, rows[titles[each.source]], genes) for each in signatures]


def _settled(listed: Listed, rows: dict[str, list[int]], genes: Genes) -> Found:
    found, taken, first = Found(listed), Counter[bool](), dict[int | str, Entry]()
    for entry in sorted(listed.entries, key=lambda entry: -abs(entry.weight)):
        if taken[up := entry.weight > 0] >= listed.most:
            continue
        for row in rows.get(entry.name, [-1]):
            earlier = first.setdefault(entry.name if row < 0 else row, entry) if entry.weight else entry
            if (earlier.weight > 0) != up:
                alias = "" if earlier.name == entry.name else f" as {some([earlier.name])}"
                raise InputError(
                    f"{entry.place}: {some([entry.name])} goes {'up' if up else 'down'} in "
                    f"{some([listed.name])}, and the other way{alias} at {earlier.place}. Keep one, or "
                    "remove both."
                )
            status = ABSENT if row < 0 else OUTSIDE if genes.places[row] < 0 else USED
            found.genes.append(
                (entry, row, UNSIGNED if not entry.weight else status if earlier is entry else REPEATED)
            )
        taken[up] += found.genes[-1][2] == USED
    return found


def as_queries(found: Sequence[Found], genes: Genes, ordered: bool | None, context: Context) -> list[Query]:
    """In a file of many signatures, one without genes is left out."""
    queries = []
    for each in found:
        if used := [(genes.places[row], entry.weight) for entry, row, status in each.genes if status == USED]:
            rows, weights = map(np.array, zip(*used, strict=True))
            by_size = each.listed.weighted if ordered is None else ordered
            queries.append(Query.numbered(each.listed.name, rows, weights if by_size else np.sign(weights)))
    scored = {query.name for query in queries}
    served = {each.listed.source for each in found if each.listed.name in scored}
    for each in found:
        if each.listed.source not in served:
            raise InputError(_none_found(each, genes))
    if empty := [each.listed.name for each in found if each.listed.name not in scored]:
        context.warn(
            f"Some signatures have no gene in {genes.source}, and are left out ({len(empty):,}): "
            f"{some(empty)}."
        )
    _say_what_is_dropped([each for each in found if each.listed.name in scored], genes, context)
    return queries


def _none_found(found: Found, genes: Genes) -> str:
    source = found.listed.source
    if outside := found.names(OUTSIDE):
        names = some(outside, 3)
        return f"{source}: none of its genes ({names}) is in the gene space. Widen --gene-space or --genes."
    if not found.names(ABSENT):
        return f"{source}: {found.listed.name} has no gene with a direction. Give at least one."
    return (
        f"{source}: none of its names ({some(found.names(ABSENT), 3)}) is a gene of {genes.source} "
        f"({some(genes.ids, 3)}). Use the reference's kind of identifier, or join a table that has both "
        "kinds with --gene-annotations."
    )


def _say_what_is_dropped(found: Sequence[Found], genes: Genes, context: Context) -> None:
    """One warning of each kind, however many signatures there are."""
    counts = [Counter(status for _, _, status in each.genes) for each in found]
    reasons = {
        ABSENT: f"not in {genes.source}",
        OUTSIDE: "outside the gene space",
        REPEATED: "repeated, and counted once",
        UNSIGNED: "of weight 0",
    }
    for status, reason in reasons.items():
        if concerned := [each for each, count in zip(found, counts, strict=True) if count[status]]:
            names = dict.fromkeys(name for each in concerned for name in each.names(status))
            context.warn(f"{_whose(concerned)}: {counted(len(names), 'gene')} {reason}: {some(names)}.")
    if few := [each for each, n in zip(found, counts, strict=True) if n[USED] < n[ABSENT] + n[OUTSIDE]]:
        context.warn(
            f"{_whose(few)}: under half of the genes are found, so the scores rest on a small part. Check "
            "the species, the kind of identifier and the gene space."
        )
    if halved := [each for each in found if len(_ways(each, USED)) < len(_ways(each, USED, ABSENT, OUTSIDE))]:
        context.warn(f"{_whose(halved)}: only the genes of one direction are found.")


def _ways(found: Found, *statuses: str) -> set[bool]:
    return {entry.weight > 0 for entry, _, status in found.genes if status in statuses}


def _whose(found: Sequence[Found]) -> str:
    names = some((each.listed.name for each in found), 3)
    return f"{found[0].listed.source} ({names})" if len(found) == 1 else f"The signatures {names}"


def genes_table(found: Sequence[Found], queries: Sequence[Query], genes: Genes) -> Table:
    """Every listed gene, and what became of it."""
    weights_of, rows = {query.name: query.weights.tolist() for query in queries}, []
    for each in found:
        weights = iter(weights_of.get(each.listed.name, []))
        for entry, row, status in each.genes:
            weight = next(weights, 0) if status == USED else 0
            status = LATE if status == USED and not weight else status
            rows.append((each.listed.name, entry.name, genes.ids[row] if row >= 0 else "", weight, status))
    query, listed, gene, weight_column, status_column = (
        np.array(column, object) for column in zip(*rows, strict=True)
    )
    return {
        "query": query,
        "listed": listed,
        "gene": np.ma.array(gene, mask=gene == ""),
        "weight": weight_column.astype(np.int64),
        "status": status_column,
    }
