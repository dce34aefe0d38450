"""Matching the files of ``--gene-sets`` to the genes that are analysed.

A file is taken to be of another species or kind of identifier, and refused, if the names in common are under
5% of both its genes and the matrix's. On a matrix of ids, symbols are found through the genes' annotations.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from clnet import Context, GeneNames, GeneSets, InputError, Matrix, ops
from clnet_nmf.arrays import Indices, Names, Values

LEAST_GENES = 5  # of a set that is tested
_CHANCE_MATCHES = 0.05  # the share of names that two species or kinds of identifier may have in common
_ID_TITLE = re.compile(r"entrez|ncbi|(^|[^a-z]|gene)(ids?)$|^genes?$", re.IGNORECASE)


@dataclass(frozen=True)
class MatchedSets:
    """The sets that can be tested. ``members`` is a sparse matrix of ones, sets by analysed genes."""

    names: Names
    members: Values


def match_sets(files: Sequence[GeneSets], data: Matrix, analysed: Indices, context: Context) -> MatchedSets:
    """Find each set's genes among the ``analysed`` rows of the data, and leave out the sets with too few."""
    with ops.importing():
        from scipy.sparse import csr_array

    known = GeneNames(data.genes, data.source, _naming_annotations(data))
    sets: dict[str, Indices] = {}
    renamed = []
    for file in files:
        for name, members in _members(file, known, analysed, context).items():
            label = name
            while label in sets and not np.array_equal(sets[label], members):
                label = f"{label} ({file.source})"
            if label != name:
                renamed.append(label)
            sets[label] = members
    if renamed:
        context.warn(f"Some gene sets have the name of another, and are renamed: {ops.examples(renamed, 3)}.")

    tested = {name: members for name, members in sets.items() if len(members) >= LEAST_GENES}
    if not tested:
        raise InputError(
            f"{ops.examples(file.source for file in files)}: no set has {LEAST_GENES} or more of the "
            f"{len(analysed):,} genes of {data.source} that are analysed. Give larger sets, or analyse more "
            "genes."
        )
    line = f"{ops.plural(len(tested), 'gene set is', 'gene sets are')} tested among {len(analysed):,} genes."
    if small := [name for name in sets if name not in tested]:
        line += (
            f" {ops.plural(len(small), 'other has', 'others have')} fewer than {LEAST_GENES} of those genes: "
            f"{ops.examples(small, 3)}."
        )
    context.summarise(line, tested_sets=len(tested), small_sets=len(small), universe=len(analysed))
    starts = np.cumsum([0, *map(len, tested.values())])
    parts = np.ones(starts[-1], np.int32), np.concatenate(list(tested.values())), starts
    return MatchedSets(np.array(list(tested), object), csr_array(parts, shape=(len(tested), len(analysed))))


def _naming_annotations(data: Matrix) -> dict[str, Sequence[str]]:
    """Return the annotations that may name genes. Lengths and counts would match Entrez ids by chance."""
    return {
        title: cells
        for title, cells in ops.annotation_texts(data.gene_annotations).items()
        if _ID_TITLE.search(title) or not "".join(cells).isdigit()
    }


def _members(file: GeneSets, known: GeneNames, analysed: Indices, context: Context) -> dict[str, Indices]:
    """Return each set's genes, as sorted indices into ``analysed``.

    The matrix is not relabelled, since that could merge or drop rows and so change the factors. A name that
    several rows have stands for the first that is analysed, so that no gene counts twice.
    """
    names = list(dict.fromkeys(chain.from_iterable(file.sets.values())))
    column, found = known.best_labels(names)
    labels = known.labels[column]
    if found < _CHANCE_MATCHES * min(len(names), len(labels)):
        raise InputError(
            f"{file.source}: {f'only {found:,}' if found else 'none'} of its {len(names):,} genes "
            f"({ops.examples(names, 3)}) are genes of {known.source} ({ops.examples(known.labels[''], 3)}). "
            "Give sets for the same species, with the same kind of identifier, or a table that has both "
            "kinds as --gene-annotations."
        )
    if column:
        context.note(f"The genes of {file.source} are looked up in the annotation {column}.")
    others = np.setdiff1d(np.arange(len(labels)), analysed)
    index_of: dict[str, int] = {}
    for index, row in enumerate([*analysed.tolist(), *others.tolist()]):
        if labels[row]:
            index_of.setdefault(labels[row], index)
    named = Matrix(np.zeros((len(index_of), 1)), index_of, source=known.source)
    indices = np.array(list(index_of.values()))
    members = {name: np.sort(indices[rows]) for name, rows in file.rows_in(named, context).items()}
    return {name: own[own < len(analysed)] for name, own in members.items()}
