"""From signatures to queries: reading them, finding their genes, and leaving out those that cannot serve.

A gene that the reference lacks is dropped, and an ordered signature is renumbered. Only the order of its
weights counts, so one may be infinite. A repeated gene counts once, and one of weight 0 not at all. A gene or
probe that goes both up and down is dropped, and the next gene takes its place under ``--max-genes``.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from clnet import Coded, Context, GeneList, InputError, Signature, Signatures, Symbols, Table, ops
from clnet_connect.backend import Floats, Indices, Mask
from clnet_connect.inputs.reference import GeneSpace
from clnet_connect.query import Query

_STATUSES = (
    "used",
    "absent",
    "outside the gene space",
    "repeated",
    "no direction",
    "listed both ways",
    "after the chosen length",
)
_USED, _ABSENT, _OUTSIDE, _REPEATED, _UNSIGNED, _BOTH_WAYS, _CUT_OFF = range(len(_STATUSES))
_LONG = 2000  # genes; a longer signature gets a warning
_MAX_TESTED = 150  # genes each way, from a table of differential expression


def read_signatures(
    signed: Sequence[Signatures],
    up: Signatures | None,
    down: Signatures | None,
    space: GeneSpace,
    context: Context,
    **settings: Any,
) -> list[Signature]:
    """Read the signatures of these options, and pair up with down. ``settings`` go to ``Signatures.read``."""

    def read(signatures: Signatures, **more: Any) -> list[Signature]:
        return signatures.read(space.names, context, pair=False, **settings, **more)

    sides = [read(each, sign=sign) for each, sign in ((up, 1), (down, -1)) if each]
    if [len(side) for side in sides] == [1, 1]:  # two single lists are a pair, whatever their names
        sides[1] = [replace(sides[1][0], name=sides[0][0].name)]
    alone = len(signed) == 1 and not sides
    parts = [read(each, unnamed="query" if alone else f"query{n}") for n, each in enumerate(signed, 1)]
    return Signature.paired(chain(*parts, *sides), context)


@dataclass(frozen=True)
class Match:
    """A signature's genes as they are found in the reference, from the most important."""

    signature: Signature
    entries: Indices  # each gene's index in the signature; a name that fits several rows is repeated
    rows: Indices  # its row of the matrix, or -1
    statuses: Indices  # its index in _STATUSES
    max_genes: float  # how many may be taken each way

    @cached_property
    def counts(self) -> list[int]:
        """How many genes have each status."""
        return list(np.bincount(self.statuses, minlength=len(_STATUSES)))

    @property
    def cancels_out(self) -> bool:
        """Whether some gene of the reference is listed both ways."""
        return bool((self.rows[self.statuses == _BOTH_WAYS] >= 0).any())

    @property
    def lost_a_direction(self) -> bool:
        """Whether the genes go both ways, but those that are found do not."""
        listed = self.weights(self.statuses <= _OUTSIDE)
        found = self.weights(self.statuses == _USED)
        return bool(listed.min() < 0 < listed.max() and not found.min() < 0 < found.max())

    def names(self, status: int) -> list[str]:
        return [self.signature.genes[entry] for entry in self.entries[self.statuses == status].tolist()]

    def weights(self, genes: Mask) -> Floats:
        return self.signature.weights[self.entries[genes]]


def match_genes(
    signatures: Sequence[Signature], space: GeneSpace, max_genes: int | None, context: Context
) -> list[Match]:
    """Find the signatures' genes in the reference, by the kind of name that best fits each file."""
    names_in: dict[str, dict[str, None]] = {}  # by source
    for each in signatures:
        names_in.setdefault(each.source, {}).update(dict.fromkeys(each.genes))
    annotation_of = {source: space.names.best_labels(names)[0] for source, names in names_in.items()}
    rows_by: dict[str, dict[str, list[int]]] = {}  # by annotation, and then by name
    for annotation in dict.fromkeys(annotation_of.values()):
        sources = [source for source, best in annotation_of.items() if best == annotation]
        if annotation:
            context.note(f"{ops.examples(sources, 2)}: the genes are found by the annotation {annotation}.")
        if names := [name for source in sources for name in names_in[source]]:
            listed = GeneList(names, source=ops.examples(sources, 2))
            rows_by[annotation] = listed.find(space.names.labels[annotation], space.data.source, context)
    rows_in = {source: rows_by.get(annotation, {}) for source, annotation in annotation_of.items()}
    return [_match(each, rows_in[each.source], space, max_genes) for each in signatures]


def _match(signature: Signature, rows_of: dict[str, list[int]], space: GeneSpace, most: int | None) -> Match:
    max_genes = most or (_MAX_TESTED if signature.tested else np.inf)
    order = np.argsort(-np.abs(signature.weights), kind="stable")
    absent: dict[str, list[int]] = {}  # each such name gets a row below 0, so that its repeats show too
    names = map(signature.genes.__getitem__, order.tolist())
    found = [rows_of.get(name) or absent.setdefault(name, [~len(absent)]) for name in names]
    entries = order.repeat(list(map(len, found)))
    signs = np.sign(signature.weights[entries])
    rows = np.fromiter(chain.from_iterable(found), np.intp)
    _, firsts, gene_of = np.unique(rows, return_index=True, return_inverse=True)
    first_entry = firsts[gene_of]
    rows = np.maximum(rows, -1)
    cases = [signs == 0, first_entry < np.arange(len(rows)), rows < 0, space.index_of_row[rows] < 0]
    statuses = np.select(cases, [_UNSIGNED, _REPEATED, _ABSENT, _OUTSIDE], _USED)
    while True:  # dropping genes makes room for later ones, which may in turn contradict earlier ones
        kept = _within_length(signs, statuses, max_genes)
        if not (opposed := kept & (signs * signs[first_entry] < 0) & (statuses != _BOTH_WAYS)).any():
            return Match(signature, entries[kept], rows[kept], statuses[kept], max_genes)
        statuses[np.isin(gene_of, gene_of[opposed])] = _BOTH_WAYS


def _within_length(signs: Floats, statuses: Indices, max_genes: float) -> Mask:
    """Mark the entries up to the one at which their direction has the most genes that it may use."""
    kept = np.ones(len(signs), bool)
    if len(signs) > max_genes:
        for way in (signs > 0, signs < 0):
            used = way & (statuses == _USED)
            kept[way] = (np.cumsum(used) - used)[way] < max_genes
    return kept


def make_queries(
    matches: Sequence[Match], space: GeneSpace, ordered: bool | None, context: Context
) -> list[Query]:
    """Make a query of each signature. One without genes is left out, if there are others to score."""
    scored = [each for each in matches if each.counts[_USED]]
    empty = [each for each in matches if not each.counts[_USED]]
    scored_sources = {each.signature.source for each in scored}
    for each in empty:
        if each.signature.source not in scored_sources and not (scored and each.cancels_out):
            raise InputError(f"{each.signature.source}: {_why_empty(each, space)}")
    by_reason: dict[str, list[str]] = {}
    for each in empty:
        reason = "list their genes both ways" if each.cancels_out else f"have no gene in {space.data.source}"
        if each.signature.tested and not each.signature.genes:
            reason = "have no gene that passes --max-padj and --min-lfc"
        by_reason.setdefault(reason, []).append(each.signature.name)
    for reason, names in by_reason.items():
        context.warn(f"Some signatures {reason}, and are left out ({len(names):,}): {ops.examples(names)}.")
    _warn_of_dropped_genes(scored, space, context)
    queries = []
    for each in scored:
        used = each.statuses == _USED
        is_ordered = each.signature.weighted if ordered is None else ordered
        importance = each.weights(used) if is_ordered else np.sign(each.weights(used))
        rows = space.index_of_row[each.rows[used]]
        queries.append(Query.from_importance(each.signature.name, rows, importance))
    return queries


def _why_empty(match: Match, space: GeneSpace) -> str:
    name, absent = match.signature.name, match.names(_ABSENT)
    if match.cancels_out or (match.counts[_BOTH_WAYS] and not absent):
        return (
            f"no gene of {ops.examples([name])} is left, since they go both up and down "
            f"({ops.examples(match.names(_BOTH_WAYS), 3)}). Give each gene one direction."
        )
    if outside := ops.examples(match.names(_OUTSIDE), 3):
        return f"none of its genes ({outside}) is in the gene space. Widen --gene-space or --genes."
    if not absent:
        return f"{name} has no gene with a direction. Give at least one."
    remedy = "Use the reference's kind of identifier, or join a table of both kinds with --gene-annotations."
    if not set(absent).isdisjoint(space.data.samples):
        remedy = "They match its profiles' names: turn it with --transpose, or leave that out."
    return (
        f"none of its names ({ops.examples(absent, 3)}) is a gene of {space.data.source} "
        f"({ops.examples(space.data.genes, 3)}). {remedy}"
    )


def _warn_of_dropped_genes(matches: Sequence[Match], space: GeneSpace, context: Context) -> None:
    """Give one warning of each kind, however many signatures there are."""

    def warn(concerned: list[Match], message: str) -> None:
        names = ops.examples((each.signature.name for each in concerned), 3)
        if len(concerned) == 1:
            context.warn(f"{concerned[0].signature.source} ({names}): {message}")
        elif concerned:
            context.warn(f"The signatures {names}: {message}")

    reasons = {
        _ABSENT: f"not in {space.data.source}",
        _OUTSIDE: "outside the gene space",
        _REPEATED: "repeated, and counted once",
        _UNSIGNED: "of weight 0",
        _BOTH_WAYS: "listed both up and down, and left out",
    }
    for status, reason in reasons.items():
        concerned = [each for each in matches if each.counts[status]]
        genes = dict.fromkeys(name for each in concerned for name in each.names(status))
        warn(concerned, f"{ops.plural(len(genes), 'gene')} {reason}: {ops.examples(genes)}.")
    warn(
        [each for each in matches if each.counts[_USED] < each.counts[_ABSENT] + each.counts[_OUTSIDE]],
        "under half of the genes are found, so the scores rest on a small part. Check the species, the kind "
        "of identifier and the gene space.",
    )
    warn(
        [each for each in matches if each.counts[_USED] > _LONG and each.max_genes == np.inf],
        f"all of over {_LONG:,} genes are used, as in a whole ranked list. --max-genes takes the top.",
    )
    warn([each for each in matches if each.lost_a_direction], "only the genes of one direction are found.")


def queries_table(
    matches: Sequence[Match], queries: Sequence[Query], space: GeneSpace, symbols: Symbols
) -> Table:
    """Return ``queries.tsv``: every listed gene, and what became of it."""
    weights_of = {query.name: query.weights for query in queries}
    rows = np.concatenate([each.rows for each in matches])
    statuses = np.concatenate([each.statuses for each in matches])
    weights, start = np.zeros(len(rows), np.int64), 0
    for each in matches:
        used = weights_of.get(each.signature.name, np.empty(0))  # --progression may have shortened it
        weights[start + np.flatnonzero(each.statuses == _USED)[: len(used)]] = used
        start += len(each.rows)
    ids = np.array(["", *space.data.genes], object)
    match_of = np.arange(len(matches)).repeat([len(each.rows) for each in matches])
    table = {
        "query": Coded([each.signature.name for each in matches], match_of),
        "listed": np.concatenate([np.array(each.signature.genes, object)[each.entries] for each in matches]),
        "gene": Coded(np.ma.array(ids, mask=ids == ""), rows + 1),
        "weight": weights,
        "status": Coded(_STATUSES, np.where((statuses == _USED) & (weights == 0), _CUT_OFF, statuses)),
    }
    unmasked = {**table, "gene": Coded(ids, rows + 1)}
    return {**symbols.add_columns(unmasked, "gene"), **table}
