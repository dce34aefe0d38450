"""Lists of genes, and finding them in a matrix."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clnet.errors import InputError, examples, shorten
from clnet.inputs.matching import Match, match
from clnet.read.log import Log, Voice

if TYPE_CHECKING:
    from clnet.context import Context
    from clnet.matrix import Matrix

_FAR_BEHIND = 10
_HOW = {
    "version": "with version suffixes ignored",
    "part": "by one part of a label such as symbol|id",
    "punctuation": "with a dot for a hyphen",
    "case": "only with letter case ignored",
}


@dataclass(frozen=True)
class Listing:
    """One way to read a list's file, such as one of its columns."""

    names: list[str]
    place: str = ""
    header: str = ""
    only_if: list[str] | None = None  # one of these names is found


class GeneList:
    """Distinct gene ``names``, in the order given. As an option's type it takes a file or a Python list.

    For a file of several columns ``names`` is the first, and ``rows_in`` takes the one that fits the matrix.
    """

    def __init__(self, names: Iterable[object], *, source: str = "the gene list") -> None:
        self.names = tuple(dict.fromkeys(map(str, names)))
        self.source = source
        self._listings = [Listing(list(self.names))]
        self._file_sha256: str | None = None
        self._steps: list[dict[str, Any]] = []
        self._matching_steps: list[dict[str, Any]] = []
        if not self.names:
            raise InputError(f"{source}: there are no names in it. Give at least one gene.")

    def rows_in(self, matrix: "Matrix", context: "Context") -> list[int]:
        """The rows of the listed genes. Names that are absent, or spelled another way, get a warning.

        Finding none is an error.
        """
        return self._rows_in(matrix, context)

    def find(self, labels: Sequence[str], source: str, context: "Context") -> dict[str, list[int]]:
        """The positions of each of the ``names`` that is among ``labels``, which belong to ``source``.

        Other spellings are found, and get a warning, as in ``rows_in``. Nothing is said of absent names.
        """
        found = match(self.names, labels)
        say_how(found, labels, source, Log(self.source, context))
        return {name: each.rows for name, each in found.items()}

    def _rows_in(self, matrix: "Matrix", voice: Voice | None) -> list[int]:
        log = Log(self.source, voice)
        self._matching_steps = log.steps
        listing, found, others = self._match(matrix.genes)
        names = list(dict.fromkeys(listing.names))
        if not found:
            turned = self._count_in(matrix.samples)
            log.fail(
                f"none of its names ({examples(self.names, 3)}) is a gene of {matrix.source} "
                f"({examples(matrix.genes, 3)}). "
                + (
                    "They match its samples' names: turn the matrix with --transpose, or leave that out."
                    if turned
                    else "List the same kind of identifier as the matrix has, for the same species."
                )
            )
        if others:
            message = f"the names are taken from {listing.place}, and not from {others[0].place}, which"
            log.warn("chose column", f"{message} has genes too. To use them all, list one to a line.")
        elif listing.place:
            sure = listing.header or listing.place == "column 1"
            (log.note if sure else log.warn)("chose column", f"the names are taken from {listing.place}.")
        if listing.header:
            message = f"{shorten(listing.header)!r} is taken as a header."
            if listing.header in matrix.genes and not listing.place and listing.header not in names:
                log.warn("skipped lines", f"{message} If it is the gene, move it down.", [listing.header])
            else:
                log.note("skipped lines", message, [listing.header])
        say_how(found, matrix.genes, matrix.source, log)
        if absent := [name for name in names if name not in found]:
            message = f"{len(found):,} of {len(names):,} names are in {matrix.source}."
            log.warn("absent", f"{message} Not found: {examples(absent)}.", absent)
        return list(dict.fromkeys(row for name in names if name in found for row in found[name].rows))

    def _match(self, labels: Sequence[str]) -> tuple[Listing, dict[str, Match], list[Listing]]:
        """The first way to read the list that is not far behind the best, its matches, and its rivals."""
        if len(self._listings) == 1:
            return self._listings[0], match(self._listings[0].names, labels), []
        known = match((name for each in self._listings for name in each.names), labels)
        counts = [sum(name in known for name in each.names) for each in self._listings]
        counts = [
            count if each.only_if is None or any(name in known for name in each.only_if) else 0
            for each, count in zip(self._listings, counts, strict=True)
        ]
        near = [
            each for each, n in zip(self._listings, counts, strict=True) if n * _FAR_BEHIND >= max(counts)
        ]
        found = match(near[0].names, labels)
        rivals = [
            each
            for each in near[1:]
            if near[0].place and any(n in known and n not in found for n in each.names)
        ]
        return near[0], found, rivals

    def _count_in(self, labels: Sequence[str]) -> int:
        return len(self._match(labels)[1])

    def _provenance(self) -> dict[str, Any]:
        sha256 = self._file_sha256 or hashlib.sha256(repr(self.names).encode()).hexdigest()
        return {
            "path": self.source if self._file_sha256 else None,
            "sha256": sha256,
            "genes": len(self.names),
            "steps": self._steps + self._matching_steps,
        }


def say_how(
    found: dict[str, Match], labels: Sequence[str], source: str, log: Log, several: str = "all those are used"
) -> None:
    for way, how in _HOW.items():
        if names := [name for name, each in found.items() if each.way == way]:
            pairs = examples([f"{name} as {labels[found[name].rows[0]]}" for name in names], 3)
            advice = " Check that both are of one species." if way == "case" else ""
            message = f"names found in {source} {how} ({len(names):,}): {pairs}.{advice}"
            log.warn(f"matched by {way}", message, names)
    if names := [name for name, each in found.items() if len(each.rows) > 1]:
        message = f"some names fit several rows of {source}, and {several}: {examples(names)}."
        log.warn("matched several", message, names)
