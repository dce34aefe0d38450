"""Checksums of inputs that stay on disk. They use all cores, and last while the files are unchanged."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from clnet.read.source import PIECE_BYTES, describe_file, file_errors
from clnet.util.cache import cache_folder, read_entry, write_entry
from clnet.util.files import LOCK_FILE
from clnet.util.threads import thread_map

LARGE_BYTES = 1 << 30
PART_BYTES = 1 << 26


def combined(checksums: Mapping[str, str]) -> str:
    """Return the checksum of what sha256sum prints for files with these checksums, by name."""
    return _of_text("".join(f"{checksums[name]}  {name}\n" for name in sorted(checksums)))


def of_files(folder: Path, files: Sequence[Path]) -> str:
    """Return one checksum for several files. Each counts under its path from the ``folder``."""

    def compute() -> str:
        names = [file.relative_to(folder).as_posix() for file in files]
        digests = thread_map(lambda file: describe_file(file)["sha256"], files)
        return combined(dict(zip(names, digests, strict=True)))

    return _cached(folder, files, compute)


def of_folder(folder: Path) -> str:
    """Return one checksum for all the files under a folder, but for those of a run that writes there."""
    with file_errors(folder):
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        results = {file.parent for file in files if file.name == LOCK_FILE} - {folder}
        own = [file for file in files if file.name != LOCK_FILE and results.isdisjoint(file.parents)]
        return of_files(folder, own)


def of_file(file: Path) -> str:
    """Return a file's checksum. A large file's is that of its parts' checksums, which cores can share."""

    def of_part(start: int) -> str:
        digest = hashlib.sha256()
        with file.open("rb", buffering=0) as stream:
            stream.seek(start)
            while piece := stream.read(min(PIECE_BYTES, start + PART_BYTES - stream.tell())):
                digest.update(piece)
        return f"{digest.hexdigest()}  -\n"

    def compute() -> str:
        if (size := file.stat().st_size) <= LARGE_BYTES:
            return str(describe_file(file)["sha256"])
        return "parts:" + _of_text("".join(thread_map(of_part, range(0, size, PART_BYTES))))

    return _cached(file, [file], compute)


def _cached(whole: Path, files: Sequence[Path], compute: Callable[[], str]) -> str:
    """Compute a checksum. That of a large input is kept in the cache until one of its files changes."""
    with file_errors(whole):
        stats = [file.stat() for file in files]
        if sum(each.st_size for each in stats) <= LARGE_BYTES:
            return compute()
        versions = [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in stats]
        names = [file.relative_to(whole) for file in files]
        entry = cache_folder() / "checksums" / _of_text(repr([whole.resolve(), names, versions]))
        if known := read_entry(entry):
            return known.decode()
        checksum = compute()
    write_entry(entry, checksum.encode())
    return checksum


def _of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
