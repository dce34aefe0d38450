"""A signature as it is scored: rows of the reference, and a signed weight for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Query:
    """The genes are in order of importance. The weights are the least whole numbers in their proportion."""

    name: str
    rows: NDArray[np.intp]
    weights: NDArray[np.int64]

    @classmethod
    def numbered(cls, name: str, rows: NDArray[np.intp], importance: NDArray[Any]) -> "Query":
        """Sizes become their ranks, and ties share their mean rank. So equal sizes all become 1."""
        _, places, counts = np.unique(np.abs(importance), return_inverse=True, return_counts=True)
        ranks = 2 * np.cumsum(counts) - counts + 1
        return cls(name, rows, np.sign(importance).astype(np.int64) * (ranks // np.gcd.reduce(ranks))[places])

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """From the largest. They are all that the null knows of a query."""
        return np.sort(np.abs(self.weights))[::-1]

    @cached_property
    def sum_of_squares(self) -> float:
        return float(np.square(self.sizes, dtype=np.float64).sum())

    @property
    def ordered(self) -> bool:
        return bool(self.sizes[0] > 1)

    def part(self, kept: slice | NDArray[Any]) -> "Query":
        return Query.numbered(self.name, self.rows[kept], self.weights[kept])

    def each_left_out(self) -> Iterator["Query"]:
        """Yield the query without each of its genes in turn. Nothing is left of a query of one gene."""
        places = np.arange(len(self))
        return (self.part(places != place) for place in places if len(self) > 1)

    def strongest(self, genes: int) -> float:
        """The strength of a perfect match with a profile of so many genes."""
        return float(self.sizes @ np.arange(genes, genes - len(self), -1, dtype=np.float64))


def alike(queries: Sequence[Query]) -> list[list[int]]:
    """The positions of the queries, in groups that have the same null."""
    groups: dict[bytes, list[int]] = {}
    for place, query in enumerate(queries):
        groups.setdefault(query.sizes.tobytes(), []).append(place)
    return list(groups.values())


def runs_of(queries: Iterator[Query], most: int, most_genes: int) -> Iterator[list[Query]]:
    """Gather the queries into runs, each ended by its ``most`` queries or by passing ``most_genes``."""
    run, genes = [], 0
    for query in queries:
        run.append(query)
        genes += len(query)
        if len(run) == most or genes > most_genes:
            yield run
            run, genes = [], 0
    if run:
        yield run
