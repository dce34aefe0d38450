"""Writing a matrix in another format. The file appears whole or not at all.

A file that is replaced keeps its permissions, and its owner and group where the system allows. A symbolic
link stays, and its target is replaced. A GCT is of version 1.2 unless its annotations need 1.3.

Labels read back as they were written, but for spaces around them, and one that a format cannot hold is an
error. Where one could be misread, as a sample called Length could, the file is marked: TSV and CSV by quotes
around the corner, and xlsx and Parquet in their metadata. The other formats have no mark, so there a gene
named like a counter's tally, such as N_unmapped, is kept only if it is the one such and its values are like a
gene's.
"""

import bz2
import gzip
import io
import lzma
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clnet.data.matrix import Matrix
from clnet.read.compression import ENDINGS
from clnet.read.formats import delimited, frames, gct, mtx, nmf_mgpu, npy, xlsx
from clnet.read.log import Log
from clnet.util.errors import ClnetError, InputError
from clnet.util.files import files_at, files_read, replacing
from clnet.util.messages import Messages
from clnet.util.wording import examples

_TEXT = ("tsv", "csv", "gct")
_FORMATS = {".native.dat": "native", ".txt": "tsv", ".tab": "tsv", ".pq": "parquet"}
_FORMATS |= {f".{name}": name for name in (*_TEXT, "gctx", "h5ad", "parquet", "npy", "xlsx", "dat")}
_WITH_ANNOTATIONS = ("gct", "gctx", "h5ad")
_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")
_TENX_FILES = {"matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz"}


@dataclass(frozen=True)
class Destination:
    """Where and how to write. A ``stream`` is standard output, a pipe or a device, written in place."""

    path: Path
    format: str
    compression: str
    stream: bool


def destination(path: Path, kind: str | None, source: Path, force: bool) -> Destination:
    """Choose the format, ``kind`` or else by the ending, and refuse a bad path before ``source`` is read."""
    compression = next((each for each in ENDINGS if path.name.lower().endswith(each)), "")
    name = path.name.lower().removesuffix(compression)
    kind = kind or next((each for ending, each in _FORMATS.items() if name.endswith(ending)), None)
    try:
        stream = str(path) in _STANDARD_OUTPUT or path.is_fifo() or path.is_char_device()
        if not (kind or stream):
            endings = ", ".join(_FORMATS)
            raise InputError(f"{path}: its ending names no format. End it with {endings}, or use --to.")
        if (stream or compression) and kind not in (*_TEXT, None):
            raise InputError(f"{path}: only tsv, csv and gct can be piped or compressed. Name a plain file.")
        check_not_input(path, [source])
        if not stream:
            _check_free(path, kind == "10x", force)
    except OSError as error:
        raise InputError(f"{path}: cannot write here ({error.strerror}). Choose another place.") from error
    return Destination(path, kind or "tsv", compression, stream)


def _check_free(path: Path, folder: bool, force: bool) -> None:
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: its folder does not exist or cannot be written. Choose another place.")
    if not path.exists():
        return
    if path.is_dir() != folder or (folder and {file.name for file in path.iterdir()} - _TENX_FILES):
        raise InputError(f"{path}: something else is there. Choose another name.")
    if not force and (not folder or any(path.iterdir())):
        raise InputError(f"{path}: it exists already. Replace it with --force, or choose another name.")


def check_not_input(path: Path, sources: list[Path]) -> None:
    """Refuse an output that is one of these inputs, holds one or lies in one, under any name."""
    if files_at(sys.stdout if str(path) in _STANDARD_OUTPUT else path) & files_read(sources):
        problem = "this is the input, or its folder or a part of it, and stays"
        raise InputError(f"{path}: {problem}. Choose another name.")


def write_matrix(
    matrix: Matrix, target: Destination, native_type: str | None, messages: Messages | None
) -> None:
    """Write a matrix, and say what its format leaves out. ``native_type`` is for NMF-mGPU's native form."""
    log = Log(str(target.path), messages)
    try:
        if target.stream:
            is_stdout = str(target.path) in _STANDARD_OUTPUT
            _write_text(matrix, target, sys.stdout.fileno() if is_stdout else target.path)
        else:
            with replacing(target.path) as staging:
                _write(matrix, target, staging, native_type, log)
    except BrokenPipeError:
        return
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        remedy = "Free some space, here and in TMPDIR." if target.format == "xlsx" else "Free some space."
        raise ClnetError(f"{target.path}: it could not be written ({reason}). {remedy}") from error
    if target.format in (*_TEXT, "10x"):
        separator = "," if target.format == "csv" else "\t"
        delimited.warn_of_guards((*matrix.genes, *matrix.samples), separator, log)
    held = mtx.HELD_ANNOTATIONS if target.format == "10x" else ()
    names = [*(name for name in matrix.gene_annotations if name not in held), *matrix.sample_annotations]
    if names and target.format not in _WITH_ANNOTATIONS:
        message = f"annotations are left out: {examples(names)}. gct, gctx and h5ad hold them."
        log.note("dropped annotations", message)


def _write(matrix: Matrix, target: Destination, path: Path, native_type: str | None, log: Log) -> None:
    if target.format in _TEXT:
        _write_text(matrix, target, path)
    elif target.format in ("gctx", "h5ad"):
        from clnet.read.hdf5.writers import write_gctx, write_h5ad

        (write_gctx if target.format == "gctx" else write_h5ad)(matrix, path, log)
    elif target.format in ("dat", "native"):
        nmf_mgpu.write(matrix, path, log, (native_type or "float32") if target.format == "native" else None)
    else:
        writers = {"parquet": frames.write_parquet, "npy": npy.write, "xlsx": xlsx.write, "10x": mtx.write}
        writers[target.format](matrix, path, log)


def _write_text(matrix: Matrix, target: Destination, path: Path | int) -> None:
    if target.format == "gct":
        pieces = gct.to_text(matrix)
    else:
        pieces = delimited.text(matrix, "\t" if target.format == "tsv" else ",")
    with open(path, "wb", closefd=isinstance(path, Path)) as file:
        compressed = _compressor(target.compression, file)
        with io.TextIOWrapper(compressed, "utf-8", "backslashreplace", newline="") as stream:
            stream.writelines(pieces)


def _compressor(ending: str, file: Any) -> Any:
    if ending == ".gz":
        return gzip.GzipFile("", "wb", 4, file, mtime=0)
    if ending == ".bz2":
        return bz2.BZ2File(file, "wb")
    if ending == ".xz":
        return lzma.LZMAFile(file, "wb", preset=2)
    if ending:
        import pyarrow as pa

        return pa.CompressedOutputStream(file, "zstd" if ending == ".zst" else "lz4")
    return file
