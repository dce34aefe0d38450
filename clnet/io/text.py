"""From a file's bytes to its lines."""

import codecs
import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from clnet.errors import InputError

_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"PAR1\x15": "a Parquet file",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}
_AS_TEXT = "Save it as tab- or comma-separated UTF-8 text, gzipped or not."


class Line(NamedTuple):
    number: int
    text: str


def read_lines(path: Path) -> tuple[list[Line], str]:
    """The lines that are not blank, and the file's SHA-256. The file is read once, so a pipe will do."""
    with _file_errors(path):
        content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (EOFError, OSError, zlib.error) as error:
            raise InputError(
                f"{path}: the gzip data is truncated or damaged ({error}). Download or copy the file again."
            ) from error
    text = _decode(content, path)
    del content
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = [Line(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(' \t,"')]
    if not lines:
        raise InputError(f"{path}: the file is empty. Check the step that wrote it.")
    return lines, sha256


def describe_file(path: Path) -> dict[str, Any]:
    """Provenance for a path that an algorithm opens itself. Only a plain file can be read twice."""
    with _file_errors(path):
        if not path.is_file():
            return {"path": str(path), "sha256": None}
        with path.open("rb") as file:
            return {"path": str(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


@contextmanager
def _file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path}: there is no such file. Check the name and the folder.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path}: this is a folder. Name a file in it.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error


def _decode(content: bytes, path: Path) -> str:
    for magic, kind in _NOT_TEXT.items():
        if content.startswith(magic):
            raise InputError(f"{path}: this is {kind}, which clnet does not read. {_AS_TEXT}")
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. {_AS_TEXT}") from error
    if (zero := text.find("\0")) >= 0:
        line = text.count("\n", 0, zero) + 1
        raise InputError(f"{path}, line {line}: a zero byte shows that this is not UTF-8 text. {_AS_TEXT}")
    return text
