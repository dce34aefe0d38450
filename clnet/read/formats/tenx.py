"""10x Genomics: a Matrix Market file beside its features and barcodes."""

import gzip
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnet.errors import examples
from clnet.io.tables import joined
from clnet.matrix import Matrix
from clnet.read.archive import Files
from clnet.read.draft import Axis, Draft, labels, texts
from clnet.read.formats import mtx
from clnet.read.formats.label_files import CELLS, EXPRESSION, GENES, LabelFile, beside
from clnet.read.log import Log
from clnet.read.names import PACKED, unpacked_name
from clnet.read.options import ReadOptions
from clnet.read.text import Text

_MATRIX = re.compile(rf".*\.mtx{PACKED}", re.IGNORECASE)
_SYMBOLS = re.compile(r"(gene|feature)?[_. ]?(name|symbol)s?", re.IGNORECASE)
_ID_TITLES, _KIND_TITLES = ("id", "gene_ids"), ("feature_type", "feature_types")
HELD_ANNOTATIONS = (*_ID_TITLES, *_KIND_TITLES)
_MOST_UNNAMED = 1_000_000


def matrix_files(files: Files) -> list[str]:
    """The matrices by name. One that is there both packed and unpacked counts once."""
    found = {unpacked_name(name): name for name in sorted(files) if _MATRIX.fullmatch(name)}
    return list(found.values())


def read_folder(files: Files, options: ReadOptions, log: Log) -> Draft:
    names = matrix_files(files)
    if len(names) > 1:
        usual = [name for name in names if name.startswith("matrix.mtx")]
        if not usual:
            log.fail(f"it holds several matrices: {examples(names)}. Name one of those files.")
        log.warn(
            "chose matrix", f"of {examples(names)}, {usual[0]} is read. Name another to read that.", usual
        )
        names = usual
    with files[names[0]]() as source:
        values = mtx.read(Text(source, None).chunks(), source.log)
    return with_labels(values, names[0], files, options, log)


def with_labels(values: Any, name: str, files: Files, options: ReadOptions, log: Log) -> Draft:
    """A Matrix Market file's values, with the labels from the files beside it."""
    gene_file, cell_file = (beside(name, kind, files) for kind in (GENES, CELLS))
    if not (gene_file or cell_file):
        if max(values.shape) > max(_MOST_UNNAMED, values.size):
            log.fail(
                "its size line promises far more rows or columns than it holds. Put its labels beside it."
            )
        log.warn(
            "numbered rows", "no features.tsv and barcodes.tsv lie beside it, so labels are numbers from 0."
        )
        rows, columns = map(Axis.by_position, values.shape)
        return Draft("Matrix Market", mtx.compressed(values, log), rows, columns)
    if not (gene_file and cell_file):
        absent = "barcodes.tsv" if gene_file else "features.tsv or genes.tsv"
        log.fail(f"{gene_file or cell_file} lies beside the matrix, but no {absent}. Put it there.")
    genes, cells = (LabelFile.read(files, file, options.encoding) for file in (gene_file, cell_file))
    for shape in (values.shape, values.shape[::-1]):
        if genes.fits(shape[0]) and cells.fits(shape[1]):
            break
    else:
        log.fail(
            f"the matrix is {values.shape[0]:,} by {values.shape[1]:,}, but {gene_file} has "
            f"{len(genes.rows):,} lines and {cell_file} has {len(cells.rows):,}. Use the files of one run."
        )
    if shape != values.shape:
        values = values.T
        log.warn("transposed", f"the matrix is turned, because {gene_file} fits its columns.")
    rows, columns = genes.axis(shape[0], ["id", "name", "feature_type"]), cells.axis(shape[1], ["barcode"])
    details = {"beside": f"{gene_file}, {cell_file}"}
    return by_symbol(Draft("10x", mtx.compressed(values, log), rows, columns, details), log)


def by_symbol(draft: Draft, log: Log) -> Draft:
    """Symbols name the genes, and the reference genomes repeat a few of them."""
    symbols = [title for title in (draft.rows.title, *draft.rows.annotations) if _SYMBOLS.fullmatch(title)]
    if symbols and symbols[0] != draft.rows.title:
        draft.rows.relabel(symbols[0])
    draft.usual_duplicates = "rename"
    kinds = texts(_annotation(draft.rows.annotations, _KIND_TITLES) or [])
    if EXPRESSION in kinds and len(others := np.flatnonzero(kinds != EXPRESSION)):
        message = f"features that are not gene expression are dropped ({len(others):,}): "
        names = [draft.rows.names[row] for row in others]
        log.warn("dropped rows", f"{message}{examples(sorted(set(kinds[others])))}.", names)
        draft.drop_rows(others)
    return draft


def _annotation(annotations: Mapping[str, NDArray[Any]], titles: tuple[str, ...]) -> list[str] | None:
    return next((labels(annotations[title]) for title in titles if title in annotations), None)


def write(matrix: Matrix, folder: Path, log: Log) -> None:
    from scipy.sparse import csc_array, hstack

    values = matrix.sparse
    if values is None:
        values = hstack([csc_array(block) for _, block in matrix.blocks()], format="csc")
    ids = _annotation(matrix.gene_annotations, _ID_TITLES) or matrix.genes
    kinds = _annotation(matrix.gene_annotations, _KIND_TITLES) or [EXPRESSION] * len(ids)
    files = {
        "matrix.mtx.gz": mtx.text(values),
        "features.tsv.gz": (joined(row, "\t") + "\n" for row in zip(ids, matrix.genes, kinds, strict=True)),
        "barcodes.tsv.gz": (joined([sample], "\t") + "\n" for sample in matrix.samples),
    }
    folder.mkdir()
    for name, pieces in files.items():
        with gzip.open(folder / name, "wt", 4, "utf-8", "backslashreplace", "") as file:
            file.writelines(pieces)
