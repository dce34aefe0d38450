"""The reference, and the genes among which its profiles are ranked."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from clnet import Annotations, Context, GeneList, GeneNames, InputError, Matrix, Symbols, gene_symbols, ops
from clnet_connect.backend import Indices, Mask

SSCMAP_FORMAT = "sscMap folder"
Space = Literal["all", "landmark", "bing"]
_TRUE = {"1", "y", "true"}
# The columns in which LINCS's releases mark each space, and the values that do.
_MARKS = {
    "landmark": {"feature_space": {"landmark"}}
    | dict.fromkeys(["pr_is_lm", "pr_is_lmark", "is_l1000", "is_lm"], _TRUE),
    "bing": {"feature_space": {"landmark", "best inferred"}, "pr_is_bing": _TRUE, "is_bing": _TRUE},
}
_CHECKED_PROFILES, _LEAST_NEGATIVE_SHARE = 32, 0.1


class GeneSpace:
    """The genes that are ranked: those of one of LINCS's spaces that are also ``listed``."""

    def __init__(
        self, data: Matrix, table: Annotations | None, space: Space, listed: GeneList | None, context: Context
    ) -> None:
        self.data, self._listed = data, listed
        self._annotations = ops.annotation_texts(data.gene_annotations)
        if table:
            self._annotations |= table.of_genes(data, context)
        self.names = GeneNames(data.genes, data.source, self._annotations)  # by which genes are found
        inside = np.ones(len(data.genes), bool) if space == "all" else self._marked(space)
        if listed:
            inside &= np.isin(np.arange(len(inside)), self._rows_of(listed, context))
        if (count := int(inside.sum())) < 2:
            raise InputError(
                f"{data.source}: there is nothing to rank in a space of {ops.plural(count, 'gene')}. "
                "Give a reference with genes in rows, or widen --gene-space or --genes."
            )
        self.rows: Indices | None = None if inside.all() else np.flatnonzero(inside)  # None for all
        self.index_of_row: Indices = np.where(inside, np.cumsum(inside) - 1, -1)

    def symbols(self, context: Context) -> Symbols:
        """Find the symbols of genes that go by ids, in their annotations. Call it once in a run."""
        annotations = {name: np.array(cells, object) for name, cells in self._annotations.items()}
        genes = self.data.genes  # a stand-in holds the joined annotations, so that the reference is not read
        stand_in = Matrix(np.zeros((len(genes), 1)), genes, gene_annotations=annotations)
        return gene_symbols(stand_in, context, lists=[self._listed])

    def _rows_of(self, listed: GeneList, context: Context) -> list[int]:
        annotation, count = self.names.best_labels(listed.names)
        if not annotation or 2 * listed.count_in(self.data.genes) >= count:  # a built-in list knows ids
            return listed.rows_in(self.data, context)
        found = listed.find(self.names.labels[annotation], self.data.source, context)
        if absent := [name for name in listed.names if name not in found]:
            context.warn(
                f"{listed.source}: {ops.plural(len(absent), 'gene')} not in {self.data.source}: "
                f"{ops.examples(absent)}."
            )
        return [row for rows in found.values() for row in rows]

    def _marked(self, space: str) -> Mask:
        for name, values in _MARKS[space].items():
            if name in self._annotations:
                return np.array([cell.lower() in values for cell in self._annotations[name]])
        raise InputError(
            f"{self.data.source} does not say which genes are {space}: it has no annotation "
            f"{' or '.join(_MARKS[space])}. Join LINCS's gene_info or geneinfo_beta with --gene-annotations, "
            "or list the genes with --genes."
        )


@dataclass(frozen=True)
class Reference:
    """The matrix of profiles, the ``rows`` of its gene space or None for all, and whether it holds ranks."""

    data: Matrix
    rows: Indices | None
    ranked: bool

    @property
    def genes(self) -> int:
        return len(self.data.genes if self.rows is None else self.rows)


def open_reference(space: GeneSpace, ranked: bool | None, columns: Indices, context: Context) -> Reference:
    """Return the reference in a gene space. Warn if the first of these ``columns`` look unlike changes."""
    data = space.data
    if ranked and space.rows is not None:
        raise InputError("In a smaller gene space the profiles must be ranked anew. Leave out --ranked.")
    if ranked is None:
        ranked = data.format == SSCMAP_FORMAT and space.rows is None
    values = data.profiles(columns[:_CHECKED_PROFILES], space.rows)
    if np.count_nonzero(values < 0) < _LEAST_NEGATIVE_SHARE * np.count_nonzero(values):
        context.warn(
            f"{data.source}: hardly any value of its first profiles is below 0, so they do not "
            "look like changes, and the scores may be meaningless or inverted. Give log ratios, z-scores "
            "or signed ranks, and not expression levels, plain ratios or positions in a list."
        )
    return Reference(data, space.rows, ranked)
