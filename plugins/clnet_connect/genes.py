"""The reference's genes: the space in which profiles are ranked, and the names by which they are found."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clnet import Annotations, Context, GeneList, GeneNames, InputError, Matrix, ops
from clnet_connect.wording import counted

Space = Literal["all", "landmark", "bing"]
_TRUE = {"1", "y", "true"}
# The columns in which LINCS's releases mark each space, and the values that do.
_MARKS = {
    "landmark": {
        "feature_space": {"landmark"},
        "pr_is_lm": _TRUE,
        "pr_is_lmark": _TRUE,
        "is_l1000": _TRUE,
        "is_lm": _TRUE,
    },
    "bing": {"feature_space": {"landmark", "best inferred"}, "pr_is_bing": _TRUE, "is_bing": _TRUE},
}


class Genes:
    """``kept`` are the rows of the space, or None for all. ``names`` are those by which genes are found."""

    def __init__(
        self, data: Matrix, table: Annotations | None, space: Space, listed: GeneList | None, context: Context
    ) -> None:
        self.source, self.ids = data.source, data.genes
        self.profiles = data.samples
        self._annotations = ops.annotation_texts(data.gene_annotations)
        if table:
            self._annotations |= table.of_genes(data, context)
        self.names = GeneNames(data.genes, data.source, self._annotations)
        inside = np.ones(len(data.genes), bool) if space == "all" else self._marked(space)
        if listed:
            inside &= np.isin(np.arange(len(inside)), self._rows_of(listed, data, context))
        self.count = int(inside.sum())
        if self.count < 2:
            raise InputError(
                f"{self.source}: there is nothing to rank in a space of {counted(self.count, 'gene')}. "
                "Give a reference with genes in rows, or widen --gene-space or --genes."
            )
        self.kept: NDArray[np.intp] | None = None if inside.all() else np.flatnonzero(inside)
        self.places: NDArray[np.intp] = np.where(inside, np.cumsum(inside) - 1, -1)

    def _rows_of(self, listed: GeneList, data: Matrix, context: Context) -> list[int]:
        if not (title := self.names.best_labels(listed.names)[0]):
            return listed.rows_in(data, context)
        found = listed.find(self.names.labels[title], self.source, context)
        if absent := [name for name in listed.names if name not in found]:
            context.warn(
                f"{listed.source}: {counted(len(absent), 'gene')} not in {self.source}: "
                f"{ops.examples(absent)}."
            )
        return [row for rows in found.values() for row in rows]

    def _marked(self, space: str) -> NDArray[np.bool_]:
        for title, values in _MARKS[space].items():
            if title in self._annotations:
                return np.array([cell.lower() in values for cell in self._annotations[title]])
        raise InputError(
            f"{self.source} does not say which genes are {space}: it has no annotation "
            f"{' or '.join(_MARKS[space])}. Join LINCS's gene_info or geneinfo_beta with --gene-annotations, "
            "or list the genes with --genes."
        )
