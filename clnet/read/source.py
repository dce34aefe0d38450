"""An input's bytes, out of any compression or archive. They are read once and in order, so a pipe will do.

HDF5, Parquet, Feather, npy and archives are read out of order, so if they come compressed or piped they are
first copied to a temporary file. A plain file over 1 MB is read a second time, on another thread, for its
checksum.
"""

import hashlib
import io
import shutil
import sys
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from clnet.data.limits import check_memory
from clnet.read import limits
from clnet.read.compression import SIGNATURES, decompressor
from clnet.read.log import Log
from clnet.util.errors import InputError
from clnet.util.threads import in_background

PIECE_BYTES = 1 << 20
HEAD_BYTES = 4096
_MOST_WRAPPERS = 4
Files: TypeAlias = dict[str, Callable[[], AbstractContextManager["Source"]]]
"""How to open each file of a folder or an archive, by name."""


class Source(io.RawIOBase):
    """A stream whose first bytes, the ``head``, can be seen before it is read.

    Each compression or archive that is taken off gives a new source, which reads from the ``outer`` one.
    ``wrappers`` names them all, such as ("gzip", "tar"). ``path`` is set only for a plain file.
    """

    def __init__(self, stream: Any, log: Log, *, outer: "Source | None" = None, wrapper: str = "") -> None:
        self.log = log
        self.path: Path | None = None
        self.wait_for_probe: Callable[[], None] | None = None  # set if this is HDF5 and its probe has begun
        self.wrappers: tuple[str, ...] = (*outer.wrappers, wrapper) if outer else ()
        self._stream, self._outer = stream, outer
        self._digest = hashlib.sha256()
        self._bytes_read = self._allowance = 0
        self._near_limit = False
        self._row_hashes = set[int]()
        self._copy: Path | None = None
        self._background_digest: Callable[[], str] | None = None
        with self._errors():
            self.head: bytes = stream.read(HEAD_BYTES)
        self._unread = self.head

    @property
    def stored(self) -> "Source":
        """The outermost source: the file or the pipe."""
        return self._outer.stored if self._outer else self

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Read the next bytes, adding them to the checksum and holding them to the limit on unpacking."""
        if self._unread:
            piece, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        else:
            with self._errors():
                piece = self._stream.read(min(len(buffer), PIECE_BYTES))
        self._bytes_read += len(piece)
        if not self._outer and not self._background_digest:
            self._digest.update(piece)
        if not self.path:
            in_archive = {"zip", "tar"}.intersection(self.wrappers)  # which is read out of order
            stored_bytes = (in_archive and self.stored.size()) or self.stored._bytes_read
            limits.check_unpacked(self.log.source, self._bytes_read, stored_bytes, self._allowance)
            self._near_limit = 4 * self._bytes_read > limits.MAX_RATIO * stored_bytes
        buffer[: len(piece)] = piece
        return len(piece)

    def allow_row(self, text: str) -> None:
        """Exempt a table's line from the limit on unpacking, if it ends in a number and repeats no other."""
        if self._near_limit and text[-1].isdigit() and hash(text) not in self._row_hashes:
            self._row_hashes.add(hash(text))
            values = max(text.count("\t"), text.count(","))
            self._allowance += min(len(text), limits.BYTES_PER_ROW + limits.BYTES_PER_VALUE * values)
            check_memory(self.log.source, 8 * self._allowance // limits.BYTES_PER_VALUE)

    def take(self, count: int) -> bytearray:
        """Read up to this many bytes. Memory grows with what arrives, not with what a header has promised."""
        content = bytearray()
        while len(content) < count and (piece := self.read(min(count - len(content), PIECE_BYTES))):
            content += piece
        return content

    def size(self) -> int | None:
        """Return how many bytes there are, if that is known without reading them."""
        return self.path.stat().st_size if self.path else None

    def file(self, name: str = "input") -> Path:
        """Return the bytes as a file, for formats read out of order. A copy lasts while this does."""
        if self.path:
            return self.path
        if not self._copy:
            try:
                folder = tempfile.mkdtemp(prefix="clnet-")
                weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
                with Path(folder, name).open("wb") as copy:
                    shutil.copyfileobj(self, copy, PIECE_BYTES)
            except OSError as error:
                self.log.fail(
                    f"this format must be copied to a temporary file, which failed ({error.strerror}). "
                    "Give it as a plain file, or set TMPDIR to a folder with room."
                )
            self._copy = Path(folder, name)
        return self._copy

    def sha256(self) -> str:
        """Return the checksum of the stored bytes."""
        stored = self.stored
        if stored._background_digest:
            return stored._background_digest()
        if stored.path and stored._bytes_read != stored.size():
            return str(describe_file(stored.path)["sha256"])
        return stored._digest.hexdigest()

    def checksum_in_background(self) -> None:
        """Begin the checksum on another thread, for a plain file that is about to be read whole."""
        if path := self.path:  # it saves nmf 9% of its 3 s on a .npy of 430 MB
            self._background_digest = in_background(lambda: str(describe_file(path)["sha256"]))

    def finish(self) -> None:
        """Read what is left, since a compressed stream is only known to be whole at its end."""
        while not self.path and self.read(PIECE_BYTES):
            pass
        if self._outer and self.wrappers[-1] in SIGNATURES:
            if self._outer.take(PIECE_BYTES).strip(b"\0"):
                self.log.fail("damaged data follows a compressed part. Download or copy the file again.")
            self._outer.finish()

    def unpacked(self) -> "Source":
        """Return the source of what is inside if this is compressed, and else this one."""
        for name, signatures in SIGNATURES.items():
            if self.head.startswith(signatures):
                return self.inside(decompressor(name, io.BufferedReader(self)), name, self.log)
        return self

    def inside(self, stream: Any, wrapper: str, log: Log) -> "Source":
        """Return a source for a ``stream`` that comes out of this one, through compression or an archive."""
        if len(self.wrappers) >= _MOST_WRAPPERS:
            log.fail(f"it is packed more than {_MOST_WRAPPERS} times over. Unpack it first.")
        return Source(stream, log, outer=self, wrapper=wrapper).unpacked()

    def _errors(self) -> Any:
        if self.wrappers:
            return self.log.decoding(f"compressed file ({self.wrappers[-1]})")
        return file_errors(self.log.source)


@contextmanager
def open_source(path: Path, log: Log) -> Iterator[Source]:
    """Open a file or a pipe, and take off any compression. ``-`` is standard input."""
    piped = str(path) == "-"
    with file_errors(path):
        stream = open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped)  # noqa: SIM115
    with stream:
        stored = Source(stream, log)
        if not piped and is_plain_file(path):
            stored.path = path.absolute()
        source = stored.unpacked()
        yield source
        source.finish()


def is_plain_file(path: Path) -> bool:
    """Tell whether a path is a plain file. On macOS, two openings of a descriptor share one position."""
    return path.is_file() and not str(path).startswith(("/dev/stdin", "/dev/fd/"))


def describe_file(path: Path) -> dict[str, Any]:
    """Return the path and the checksum, for ``run.json``, of a file that is opened elsewhere."""
    with file_errors(path):
        if not is_plain_file(path):
            return {"path": str(path), "sha256": None}
        with path.open("rb") as file:
            return {"path": str(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


@contextmanager
def file_errors(path: Path | str) -> Iterator[None]:
    """Turn the system's errors about a path into an ``InputError`` with a remedy."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path}: there is no such file. Check the name and the folder.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path}: this is a folder. Name a file in it.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error


def is_hidden_file(name: str) -> bool:
    """Tell whether a file is one that file managers leave beside the data."""
    return PurePosixPath(name).name.startswith(".") or name.startswith("__MACOSX/")


@contextmanager
def files_in_archive(source: Source) -> Iterator[Files]:
    """Open an archive, and give its files less the hidden ones. A member's name never becomes a path."""
    log, path = source.log, source.file()
    kind = "zip" if source.head.startswith(b"PK") else "tar"
    archive: Any
    with log.decoding(f"{kind} archive"):
        archive = zipfile.ZipFile(path) if kind == "zip" else tarfile.TarFile(path)
    with archive:
        with log.decoding(f"{kind} archive"):
            if kind == "zip":
                infos = [info for info in archive.infolist() if not info.is_dir()]
                if any(info.flag_bits & 1 for info in infos):
                    log.fail("the archive has a password. Unpack it first.")
                members = {info.filename: partial(archive.open, info) for info in infos}
                sizes = {info.filename: info.file_size for info in infos}
            else:
                infos = [info for info in archive if info.isfile()]
                members = {info.name: partial(archive.extractfile, info) for info in infos}
                sizes = {info.name: info.size for info in infos}
        limits.check_unpacked(log.source, sum(sizes.values()), path.stat().st_size)

        @contextmanager
        def open_member(name: str) -> Iterator[Source]:
            with log.decoding(f"{kind} archive"):
                stream = members[name]()
            with stream:
                member = source.inside(stream, kind, log.about(f"{log.source} ({name})"))
                yield member
                member.finish()

        yield {name: partial(open_member, name) for name in members if not is_hidden_file(name)}
