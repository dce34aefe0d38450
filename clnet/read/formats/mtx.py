"""Matrix Market, and the files beside it that name its genes and cells, as 10x and other tools save them.

Unlike SciPy's reader, this takes no memory on the header's word, and refuses an entry that it cannot parse.

The matrix may be general, symmetric or skew-symmetric, and listed, dense or a pattern. Its label files may
share a prefix with it, as on GEO, and have headers.
"""

import gzip
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from clnet.data.limits import check_memory, check_shape
from clnet.data.matrix import Matrix
from clnet.read.compression import COMPRESSED, uncompressed_name
from clnet.read.formats.delimited import guarded_line
from clnet.read.labelling import name_by_symbol
from clnet.read.log import GET_AGAIN, Correction, Log
from clnet.read.options import ReadOptions
from clnet.read.raw_matrix import Axis, FormatId, RawMatrix, labels, texts
from clnet.read.source import Files
from clnet.read.table.cells import is_whole, unguarded, value_of
from clnet.read.table.fields import Splitter
from clnet.read.table.numbers import BadCellError, parse
from clnet.read.text import Line, Text
from clnet.read.vocabulary import is_corner_name
from clnet.util.locks import importing
from clnet.util.threads import slices
from clnet.util.wording import examples, shorten

BANNER = re.compile(r"%%?MatrixMarket\b", re.IGNORECASE)
_KIND = re.compile(
    r"matrix (coordinate|array) (real|double|integer|unsigned-integer|pattern) (general|(?:skew-)?symmetric)"
)
_LINES_OF_ENTRIES = 1 << 16
_MATRIX = re.compile(rf".*\.mtx{COMPRESSED}", re.IGNORECASE)
_USUAL_LABELS = re.compile(r"(features|genes|barcodes)\.tsv|\b(features|genes|barcodes)\.")
_CELLS_IN_ROWS = re.compile(r"cells_x_|_rows\.")  # as kb-python and alevin name their files
_ID_COLUMNS, _KIND_COLUMNS = ("id", "gene_ids"), ("feature_type", "feature_types")
HELD_ANNOTATIONS = (*_ID_COLUMNS, *_KIND_COLUMNS)
LABEL_FILES = "beside"  # the key under which a matrix's details name them
_MOST_UNNAMED = 1_000_000
GENES, CELLS = "features?|genes?|cols", "barcodes?|cells?|rows"
_EXPRESSION = "Gene Expression"
_TEXT_FILE = re.compile(rf".*\.(tsv|txt|csv){COMPRESSED}", re.IGNORECASE)
_ENSEMBL_GENE = re.compile(r"ENS[A-Z]*G\d{11}")
_LOOKED_AT = 100


def read_values(chunks: Iterator[Line], log: Log) -> Any:
    """Read a Matrix Market file's values, which are a sparse list of entries unless it is a dense array."""
    with importing():
        from scipy.sparse import coo_array

    banner, size_line, chunks = _header(chunks, log)
    kind = _KIND.fullmatch(" ".join(banner.lower().split()[1:]))
    if not BANNER.match(banner) or not kind or kind.group(1, 2) == ("array", "pattern"):
        log.fail(f"{shorten(banner)!r} is no matrix of real numbers. Save it as one.", 1)
    layout, field, symmetry = kind.groups()
    listed = layout == "coordinate"
    sizes = size_line.text.split()
    if len(sizes) != (3 if listed else 2) or not all(map(is_whole, sizes)):
        problem = f"this must be the matrix's size, but is {shorten(size_line.text)!r}."
        log.fail(f"{problem} {GET_AGAIN}", size_line.number)
    rows, columns = int(sizes[0]), int(sizes[1])
    check_shape(log.source, rows, columns)
    promised = int(sizes[2]) if listed else rows * columns
    check_memory(log.source, 28 * promised)
    symmetric = symmetry != "general"
    sign, first_diagonal = (-1, 1) if symmetry == "skew-symmetric" else (1, 0)
    if symmetric and rows != columns:
        log.fail(f"a symmetric matrix must be square. {GET_AGAIN}", size_line.number)
    if symmetric and not listed:
        promised = rows * (rows + sign) // 2
    width = 1 if not listed else 2 if field == "pattern" else 3
    indices, data, count = bytearray(), bytearray(), 0
    for chunk in chunks:
        if chunk.text[-1:].isdigit():
            message = "the last line has no end, so its value may be cut short. Check the file."
            log.warn("no line end", message)
        entries = _entries(chunk, width, (rows, columns) if listed else (), log)
        indices += (entries[:, : 2 if listed else 0] - 1).astype(np.int32).tobytes()
        data += (np.ones(len(entries)) if field == "pattern" else entries[:, -1]).tobytes()
        if (count := count + len(entries)) > promised:
            break
    if count != promised:
        found = "more follow" if count > promised else f"{count:,} follow, so the file is cut short"
        log.fail(f"the size line promises {promised:,} entries, but {found}. {GET_AGAIN}", size_line.number)
    numbers = np.frombuffer(data, np.float64)
    if not (listed or symmetric):
        return numbers.reshape(columns, rows).T
    pairs = np.frombuffer(indices, np.int32).reshape(-1, 2)
    if not listed:  # the lower triangle, column by column
        pairs = np.column_stack(np.triu_indices(rows, first_diagonal)[::-1])
    if symmetric:
        if (pairs[:, 0] < pairs[:, 1]).any() and (pairs[:, 0] > pairs[:, 1]).any():
            log.fail(f"a {symmetry} matrix lists one triangle, and this lists both. Call it general.", 1)
        off = pairs[:, 0] != pairs[:, 1]
        pairs = np.concatenate([pairs, pairs[off, ::-1]])
        numbers = np.concatenate([numbers, sign * numbers[off]])
    values = coo_array((numbers, (pairs[:, 0], pairs[:, 1])), shape=(rows, columns))
    return values if listed else values.toarray()


def _by_column(entries: Any, log: Log) -> Any:
    """Compress entries by column. That takes memory for each, so it waits until the size has been checked."""
    if isinstance(entries, np.ndarray):
        return entries
    values = entries.tocsc()
    if repeats := entries.nnz - values.nnz:
        log.warn("merged entries", f"entries that repeat a cell ({repeats:,}) are added to it.")
    return values


def _header(chunks: Iterator[Line], log: Log) -> tuple[str, Line, Iterator[Line]]:
    """Return the banner, the size line, and the chunks that follow it."""
    banner = ""
    for number, chunk in chunks:
        banner = banner or chunk.partition("\n")[0]
        if found := re.search(r"^[ \t]*[^%\s].*\n?", chunk, re.MULTILINE):
            number += chunk.count("\n", 0, found.start())
            rest = Line(number + 1, chunk[found.end() :])
            return banner, Line(number, found[0].strip()), chain([rest], chunks)
    log.fail(f"the file ends before its size line, so it is empty or cut short. {GET_AGAIN}")


def _entries(chunk: Line, width: int, shape: tuple[int, ...], log: Log) -> NDArray[np.float64]:
    """Parse lines of ``width`` numbers, of which the first are indices within any ``shape``."""
    text = chunk.text.strip().replace("\t", " ")
    if not text:
        return np.empty((0, width))
    if not _is_regular(text, width):
        text = "\n".join(" ".join(fields) for line in text.split("\n") if (fields := line.split()))
        if not _is_regular(text, width):
            _refuse(chunk, width, shape, log)
    try:
        entries = parse(text.replace(" ", "\n") + "\n", ".").reshape(-1, width)
    except BadCellError:
        _refuse(chunk, width, shape, log)
    indices = entries[:, : len(shape)]
    if not ((indices >= 1) & (indices <= shape) & (indices == np.floor(indices))).all():
        _refuse(chunk, width, shape, log)
    return entries


def _is_regular(text: str, width: int) -> bool:
    """Tell whether each line has that many fields, with one space between them."""
    content = np.frombuffer(f"{text}\n".encode(), np.uint8)
    ends = np.flatnonzero((content == ord(" ")) | (content == ord("\n")))
    pattern = np.frombuffer(b" " * (width - 1) + b"\n", np.uint8)
    whole = len(ends) % width == 0 and (np.diff(ends) > 1).all()
    return bool(whole and (content[ends].reshape(-1, width) == pattern).all())


def _refuse(chunk: Line, width: int, shape: tuple[int, ...], log: Log) -> NoReturn:
    def good(fields: list[str]) -> bool:
        numbers = [number for field in fields if (number := value_of(field, ".")) is not None]
        inside = all(1 <= n <= size and n.is_integer() for n, size in zip(numbers, shape, strict=False))
        return not fields or (len(fields) == len(numbers) == width and inside)

    lines = enumerate(chunk.text.split("\n"), chunk.number)
    number, line = next((each for each in lines if not good(each[1].split())), chunk)
    within = f" within {shape[0]:,} rows and {shape[1]:,} columns" if shape else ""
    log.fail(f"{shorten(line)!r} is not an entry{within}. {GET_AGAIN}", number)


def matrix_files(files: Iterable[str]) -> list[str]:
    """List the Matrix Market files. One that is there both compressed and plain counts once."""
    found = {uncompressed_name(name): name for name in sorted(files) if _MATRIX.fullmatch(name)}
    return list(found.values())


def read_folder(files: Files, options: ReadOptions, log: Log) -> RawMatrix:
    """Read the matrix among a folder's or an archive's files."""
    names = matrix_files(files)
    if len(names) > 1:
        usual = [name for name in names if name.startswith("matrix.mtx")]
        if not usual:
            log.fail(f"it holds several matrices: {examples(names)}. Name one of those files.")
        message = f"of {examples(names)}, {usual[0]} is read. Name another to read that."
        log.warn("chose matrix", message, usual)
        names = usual
    with files[names[0]]() as source:
        values = read_values(Text(source, None).chunks(), source.log)
    return with_labels(values, names[0], files, options, log)


def with_labels(values: Any, name: str, files: Files, options: ReadOptions, log: Log) -> RawMatrix:
    """Label the ``values`` of the Matrix Market file with this ``name``, from the ``files`` beside it."""
    gene_file, cell_file, symbol_file = find_label_files(name, files)
    if not (gene_file and cell_file):
        if _USUAL_LABELS.search(lone := gene_file or cell_file or ""):  # any other may be a mere gene list
            absent = "barcodes.tsv" if gene_file else "features.tsv or genes.tsv"
            log.fail(f"{lone} lies beside the matrix, but no {absent}. Put it there.")
        if max(values.shape) > max(_MOST_UNNAMED, values.size):
            problem = "its size line promises far more rows or columns than it holds."
            log.fail(f"{problem} Put its labels beside it.")
        message = "no features.tsv and barcodes.tsv lie beside it, so labels are numbers from 0."
        log.warn("numbered rows", message)
        rows, columns = map(Axis.by_position, values.shape)
        return RawMatrix(FormatId.MATRIX_MARKET, _by_column(values, log), rows, columns)
    genes, cells = (_LabelFile.read(files, file, options.encoding) for file in (gene_file, cell_file))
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
    elif shape[0] == shape[1] and _CELLS_IN_ROWS.search(cell_file):
        values = values.T
        log.warn(Correction.TRANSPOSED_BY_NAME, f"the matrix is turned, because {cell_file} names its rows.")
    rows, columns = genes.axis(shape[0], ["id", "name", "feature_type"]), cells.axis(shape[1], ["barcode"])
    if symbol_file:
        symbols = _LabelFile.read(files, symbol_file, options.encoding)
        if symbols.fits(shape[0]):
            rows.annotate("name", texts(symbols.axis(shape[0], ["name"]).names))
            log.note(Correction.CHOSE_NAMES, f"{symbol_file} names the genes.")
    details = {LABEL_FILES: f"{gene_file}, {cell_file}"}
    return name_by_symbol(RawMatrix(FormatId.TENX, _by_column(values, log), rows, columns, details), log)


def find_label_files(matrix: str, files: Collection[str]) -> tuple[str | None, str | None, str | None]:
    """Find the files of a matrix's genes, its cells and, from kb-python, its genes' symbols."""
    genes, cells = (_label_file(matrix, kind, files) for kind in (GENES, CELLS))
    symbols = genes and genes.replace(".genes.txt", ".genes.names.txt")
    return genes, cells, symbols if symbols != genes and symbols in files else None


def _label_file(matrix: str, kind: str, files: Collection[str]) -> str | None:
    """Find a label file. In cells_x_genes.barcodes.txt, only what follows the shared stem says its kind."""
    stem = re.sub(r"\.[^/]*$", ".", matrix)
    own = [name.removeprefix(stem) for name in files if name.startswith(stem)]
    found = _find_beside(matrix.removeprefix(stem), kind, own)
    return stem + found if found else _find_beside(matrix, kind, files)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", uncompressed_name(PurePosixPath(name).name).lower()))


def _find_beside(matrix: str, kind: str, files: Iterable[str]) -> str | None:
    """Find the file of this ``kind`` (GENES or CELLS) in the matrix's folder whose name is most like its own.

    Another sample's file has a word with a number, such as GSM2, that the matrix's name lacks.
    """
    words, candidates = _words(matrix), []
    for name in sorted(files):
        own = _words(name) - words
        is_beside = PurePosixPath(name).parent == PurePosixPath(matrix).parent
        is_of_kind = _TEXT_FILE.fullmatch(name) and any(re.fullmatch(kind, word) for word in own)
        if is_beside and is_of_kind and all(map(str.isalpha, own)):
            candidates.append(name)
    # The most words in common, and then the fewest others.
    return max(candidates, key=lambda name: (len(_words(name) & words), -len(_words(name))), default=None)


@dataclass(frozen=True)
class _LabelFile:
    """The rows of a file that names the genes or the cells, of which the first may be a header."""

    rows: list[list[str]]

    @classmethod
    def read(cls, files: Files, name: str, encoding: str | None) -> "_LabelFile":
        with files[name]() as source:
            lines = list(Text(source, encoding).lines())
        last = lines[-1].text if lines else ""
        splitter = Splitter("," if ".csv" in name.lower() else " " if re.match('"\\d+" "', last) else "\t")
        return cls([list(map(unguarded, splitter.split(line.text))) for line in splitter.records(lines)])

    def fits(self, count: int) -> bool:
        has_header = len(self.rows) == count + 1 and any(not c or is_corner_name(c) for c in self.rows[0])
        return has_header or len(self.rows) == count

    def axis(self, count: int, usual: list[str]) -> Axis:
        """Return the first column that does not number the rows, with the others as annotations."""
        rows = self.rows[-count:]
        columns = [[row[index] for row in rows] for index in range(min(map(len, rows)))]
        names = ([""] * len(columns) + self.rows[0])[-len(columns) :] if len(self.rows) > count else []
        if len(columns) > 1 and all(map(is_whole, columns[0])) and (names[:1] == [""]):
            columns, names = columns[1:], names[1:]
        if not names:
            names = [*usual, *(f"column {index + 1}" for index in range(len(usual), len(columns)))]
            if len(columns) > 1 and usual[1:] == ["name", "feature_type"]:
                names[:2] = _first_two_names(columns[0][:_LOOKED_AT], columns[1][:_LOOKED_AT])
        axis = Axis(columns[0], names[0])
        for name, cells in zip(names[1:], columns[1:], strict=False):
            axis.annotate(name, texts(cells))
        return axis


def _first_two_names(first: list[str], second: list[str]) -> list[str]:
    """Name the first two columns. Cell Ranger writes the id and then the symbol, and others the reverse."""
    if _EXPRESSION in second:
        return ["name", "feature_type"]
    ids_in_first, ids_in_second = (len(list(filter(_ENSEMBL_GENE.match, cells))) for cells in (first, second))
    return ["name", "id"] if ids_in_second > ids_in_first or all(map(is_whole, second)) else ["id", "name"]


def write(matrix: Matrix, folder: Path, log: Log) -> None:
    """Write a new 10x folder, with the three files of Cell Ranger 3."""
    with importing():
        from scipy.sparse import csc_array, hstack

    values = matrix.sparse
    if values is None:
        values = hstack([csc_array(block) for _, block in matrix.blocks()], format="csc")
    ids = _annotation(matrix.gene_annotations, _ID_COLUMNS) or matrix.genes
    kinds = _annotation(matrix.gene_annotations, _KIND_COLUMNS) or [_EXPRESSION] * len(ids)
    features = zip(ids, matrix.genes, kinds, strict=True)
    files = {
        "matrix.mtx.gz": _to_text(values),
        "features.tsv.gz": (guarded_line(row, "\t") + "\n" for row in features),
        "barcodes.tsv.gz": (guarded_line([sample], "\t") + "\n" for sample in matrix.samples),
    }
    folder.mkdir()
    for name, pieces in files.items():
        with gzip.open(folder / name, "wt", 4, "utf-8", "backslashreplace", "") as file:
            file.writelines(pieces)


def _annotation(annotations: Mapping[str, NDArray[Any]], names: tuple[str, ...]) -> list[str] | None:
    return next((labels(annotations[name]) for name in names if name in annotations), None)


def _to_text(values: Any) -> Iterator[str]:
    """Yield the text of a sparse array, column by column."""
    entries = values.tocoo()
    whole = bool((entries.data % 1 == 0).all() and (np.abs(entries.data) < 2**31).all())
    yield f"%%MatrixMarket matrix coordinate {'integer' if whole else 'real'} general\n"
    yield f"{values.shape[0]} {values.shape[1]} {entries.nnz}\n"
    for part in slices(entries.nnz, _LINES_OF_ENTRIES):
        numbers = entries.data[part].astype(int if whole else float)
        columns = entries.row[part] + 1, entries.col[part] + 1, numbers
        yield "".join(map("{} {} {}\n".format, *(column.tolist() for column in columns)))
