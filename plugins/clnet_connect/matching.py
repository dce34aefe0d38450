"""From listed signatures to queries: finding their genes, and what to do with the absent and the repeated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from clnet import Coded, Context, GeneList, InputError, Signature, Table, ops
from clnet_connect.genes import Genes
from clnet_connect.query import Query
from clnet_connect.wording import counted

_STATUSES = (
    "used",
    "absent",
    "outside the gene space",
    "repeated",
    "no direction",
    "listed both ways",
    "after the chosen length",
)
USED, ABSENT, OUTSIDE, REPEATED, UNSIGNED, BOTH_WAYS, LATE = range(len(_STATUSES))
_LONG = 2000
_MOST_TESTED = 150  # genes each way, from a table of differential expression


@dataclass(frozen=True)
class Found:
    """A signature's genes from the most important: positions in the list, rows or -1, and statuses.

    ``most`` is how many genes may be taken each way.
    """

    listed: Signature
    entries: NDArray[np.intp]
    rows: NDArray[np.intp]
    statuses: NDArray[np.intp]
    most: float

    @cached_property
    def counts(self) -> list[int]:
        return list(np.bincount(self.statuses, minlength=len(_STATUSES)))

    def names(self, status: int) -> list[str]:
        return [self.listed.genes[entry] for entry in self.entries[self.statuses == status].tolist()]

    def weights(self, last: int = USED) -> NDArray[np.float64]:
        """Of the genes whose status is at most this one."""
        return self.listed.weights[self.entries[self.statuses <= last]]


def find_genes(
    signatures: Sequence[Signature], genes: Genes, max_genes: int | None, context: Context
) -> list[Found]:
    of_source: dict[str, dict[str, None]] = {}
    for each in signatures:
        of_source.setdefault(each.source, {}).update(dict.fromkeys(each.genes))
    titles = {source: genes.names.best_labels(names)[0] for source, names in of_source.items()}
    rows: dict[str, dict[str, list[int]]] = {}
    for title in dict.fromkeys(titles.values()):
        sources = [source for source, own in titles.items() if own == title]
        if title:
            context.note(f"{ops.examples(sources, 2)}: the genes are found by the annotation {title}.")
        if names := [name for source in sources for name in of_source[source]]:
            rows[title] = GeneList(names, source=ops.examples(sources, 2)).find(
                genes.names.labels[title], genes.source, context
            )
    return [_settled(each, rows.get(titles[each.source], {}), genes, max_genes) for each in signatures]


def _settled(listed: Signature, rows_of: dict[str, list[int]], genes: Genes, max_genes: int | None) -> Found:
    most = max_genes or (_MOST_TESTED if listed.tested else np.inf)
    order, absent = np.argsort(-np.abs(listed.weights), kind="stable"), dict[str, list[int]]()
    names = map(listed.genes.__getitem__, order.tolist())
    own = [rows_of.get(name) or absent.setdefault(name, [~len(absent)]) for name in names]
    entries, rows = order.repeat(list(map(len, own))), np.fromiter(chain.from_iterable(own), np.intp)
    signs, (_, firsts, same) = (
        np.sign(listed.weights[entries]),
        np.unique(rows, return_index=True, return_inverse=True),
    )
    earlier, rows = firsts[same], np.maximum(rows, -1)
    cases = [signs == 0, earlier < np.arange(len(rows)), rows < 0, genes.places[rows] < 0]
    statuses = np.select(cases, [UNSIGNED, REPEATED, ABSENT, OUTSIDE], USED)
    while True:  # dropping genes makes room for later ones, which may in turn contradict earlier ones
        kept = _within_length(signs, statuses, most)
        if not (opposed := kept & (signs * signs[earlier] < 0) & (statuses != BOTH_WAYS)).any():
            return Found(listed, entries[kept], rows[kept], statuses[kept], most)
        statuses[np.isin(same, same[opposed])] = BOTH_WAYS


def _within_length(signs: NDArray[np.float64], statuses: NDArray[np.intp], most: float) -> NDArray[np.bool_]:
    """Mark the entries up to the one at which their direction has the ``most`` genes that it may use."""
    kept = np.ones(len(signs), bool)
    for way in (signs > 0, signs < 0) if len(signs) > most else ():
        used = way & (statuses == USED)
        kept[way] = (np.cumsum(used) - used)[way] < most
    return kept


def as_queries(found: Sequence[Found], genes: Genes, ordered: bool | None, context: Context) -> list[Query]:
    """Make a query of each signature. One without genes is left out, if there are others to score."""
    scored = [each for each in found if each.counts[USED]]
    empty = [each for each in found if not each.counts[USED]]
    served = {each.listed.source for each in scored}
    for each in empty:
        if each.listed.source not in served and not (scored and _cancels_out(each)):
            raise InputError(_none_found(each, genes))
    for cancelled, reason in (
        (False, f"have no gene in {genes.source}"),
        (True, "list their genes both ways"),
    ):
        if names := [each.listed.name for each in empty if _cancels_out(each) == cancelled]:
            context.warn(
                f"Some signatures {reason}, and are left out ({len(names):,}): {ops.examples(names)}."
            )
    _say_what_is_dropped(scored, genes, context)
    queries = []
    for each in scored:
        by_size = each.listed.weighted if ordered is None else ordered
        importance = each.weights() if by_size else np.sign(each.weights())
        queries.append(
            Query.numbered(each.listed.name, genes.places[each.rows[each.statuses == USED]], importance)
        )
    return queries


def _cancels_out(found: Found) -> bool:
    """Whether some gene of the reference is listed both ways."""
    return bool((found.rows[found.statuses == BOTH_WAYS] >= 0).any())


def _none_found(found: Found, genes: Genes) -> str:
    source = found.listed.source
    if _cancels_out(found) or (found.counts[BOTH_WAYS] and not found.counts[ABSENT]):
        return (
            f"{source}: no gene of {ops.examples([found.listed.name])} is left, since they go both up and "
            f"down ({ops.examples(dict.fromkeys(found.names(BOTH_WAYS)), 3)}). Give each gene one direction."
        )
    if outside := found.names(OUTSIDE):
        names = ops.examples(outside, 3)
        return f"{source}: none of its genes ({names}) is in the gene space. Widen --gene-space or --genes."
    if not found.names(ABSENT):
        return f"{source}: {found.listed.name} has no gene with a direction. Give at least one."
    remedy = "Use the reference's kind of identifier, or join a table of both kinds with --gene-annotations."
    if not set(found.names(ABSENT)).isdisjoint(genes.profiles):
        remedy = "They match its profiles' names: turn it with --transpose, or leave that out."
    return (
        f"{source}: none of its names ({ops.examples(found.names(ABSENT), 3)}) is a gene of {genes.source} "
        f"({ops.examples(genes.ids, 3)}). {remedy}"
    )


def _say_what_is_dropped(found: Sequence[Found], genes: Genes, context: Context) -> None:
    """One warning of each kind, however many signatures there are."""
    reasons = {
        ABSENT: f"not in {genes.source}",
        OUTSIDE: "outside the gene space",
        REPEATED: "repeated, and counted once",
        UNSIGNED: "of weight 0",
        BOTH_WAYS: "listed both up and down, and left out",
    }
    for status, reason in reasons.items():
        if concerned := [each for each in found if each.counts[status]]:
            names = dict.fromkeys(name for each in concerned for name in each.names(status))
            context.warn(
                f"{_whose(concerned)}: {counted(len(names), 'gene')} {reason}: {ops.examples(names)}."
            )
    if few := [each for each in found if each.counts[USED] < each.counts[ABSENT] + each.counts[OUTSIDE]]:
        context.warn(
            f"{_whose(few)}: under half of the genes are found, so the scores rest on a small part. Check "
            "the species, the kind of identifier and the gene space."
        )
    if long := [each for each in found if each.counts[USED] > _LONG and each.most == np.inf]:
        context.warn(
            f"{_whose(long)}: all of over {_LONG:,} genes are used, as in a whole ranked list. --max-genes "
            "takes the top."
        )
    if halved := [
        each for each in found if _goes_both_ways(each.weights(OUTSIDE)) > _goes_both_ways(each.weights())
    ]:
        context.warn(f"{_whose(halved)}: only the genes of one direction are found.")


def _goes_both_ways(weights: NDArray[np.float64]) -> bool:
    return bool((weights < 0).any() and (weights > 0).any())


def _whose(found: Sequence[Found]) -> str:
    names = ops.examples((each.listed.name for each in found), 3)
    return f"{found[0].listed.source} ({names})" if len(found) == 1 else f"The signatures {names}"


def genes_table(found: Sequence[Found], queries: Sequence[Query], genes: Genes) -> Table:
    """Every listed gene, and what became of it."""
    weights_of = {query.name: query.weights for query in queries}
    rows, statuses = (
        np.concatenate([getattr(each, part) for each in found]) for part in ("rows", "statuses")
    )
    weights, start = np.zeros(len(rows), np.int64), 0
    for each in found:
        own = weights_of.get(each.listed.name, np.empty(0))
        weights[start + np.flatnonzero(each.statuses == USED)[: len(own)]] = own
        start += len(each.rows)
    ids, lengths = np.array(["", *genes.ids], object), [len(each.rows) for each in found]
    return {
        "query": Coded([each.listed.name for each in found], np.arange(len(found)).repeat(lengths)),
        "listed": np.concatenate([np.array(each.listed.genes, object)[each.entries] for each in found]),
        "gene": Coded(np.ma.array(ids, mask=ids == ""), rows + 1),
        "weight": weights,
        "status": Coded(_STATUSES, np.where((statuses == USED) & (weights == 0), LATE, statuses)),
    }
