"""Windows's rules for open files, imposed on Linux.

A file that this process or a child has open or mapped cannot be deleted, replaced or renamed, and nor can a
folder that holds one. Renaming replaces nothing. A lock keeps all others from a file's first byte.
Open files are looked up in /proc, so those of a compiled library count too.
"""

import errno
import fcntl
import io
import os
import re
from contextlib import suppress
from pathlib import Path


def open_files(process="self"):
    place, found = Path("/proc", process), set()
    with suppress(OSError):  # it has ended
        for descriptor in list((place / "fd").iterdir()):
            with suppress(OSError):
                found.add(str(descriptor.readlink()))
        found.update(re.findall(" (/.*)", (place / "maps").read_text()))
        for children in place.glob("task/*/children"):
            found.update(*map(open_files, children.read_text().split()))
    return found


def open_in(*places):
    """The open files at or under these places. Only Linux opens a folder to remove what is in it."""
    starts = tuple(f"{place}/" for place in places)
    return [Path(file) for file in open_files() if f"{file}/".startswith(starts) and Path(file).is_file()]


class Rules:
    """Imposes the rules under a ``root``. Without ``has_locks``, it is like a share that cannot lock."""

    def __init__(self, monkeypatch, root, has_locks=True):
        self.root, self.has_locks = root.resolve(), has_locks
        self.refused = []  # the names of the files that stood in the way
        self._locks = {}  # by descriptor: its file
        for name in ("unlink", "remove", "rmdir", "rename", "replace"):
            monkeypatch.setattr(os, name, self._unless_open(getattr(os, name), name))
        for name in ("read", "write"):
            monkeypatch.setattr(os, name, self._unless_locked(getattr(os, name)))
        monkeypatch.setattr(fcntl, "flock", self._noting_lock(fcntl.flock))
        monkeypatch.setattr(os, "close", self._dropping_lock(os.close))
        monkeypatch.setattr(io, "open", self._unless_locked_file(io.open))

    def _unless_open(self, call, name):
        def checked(*paths, **options):
            start = Path(f"/proc/self/fd/{options['dir_fd']}") if options.get("dir_fd") else Path()
            places = [(start / path).parent.resolve() / Path(path).name for path in paths]
            if places[0].is_relative_to(self.root) and os.path.lexists(places[0]):
                first, second = (*map(os.fspath, paths), None)[:2]
                if name == "rename" and os.path.lexists(places[1]):
                    raise FileExistsError(errno.EEXIST, "That file already exists", first, None, second)
                if held := [file.name for file in open_in(*places)]:
                    self.refused += held
                    raise PermissionError(errno.EACCES, "It is used by another process", first, None, second)
            return call(*paths, **options)

        return checked

    def _unless_locked(self, call):
        def checked(descriptor, *arguments):
            others = [file for holder, file in list(self._locks.items()) if holder != descriptor]
            if others and file_of(descriptor) in others and os.lseek(descriptor, 0, os.SEEK_CUR) == 0:
                raise PermissionError(errno.EACCES, "Another process has locked a portion of the file")
            return call(descriptor, *arguments)

        return checked

    def _unless_locked_file(self, call):
        def checked(file, *arguments, **options):
            if isinstance(file, Path) and file.resolve() in list(self._locks.values()):
                raise PermissionError(errno.EACCES, "Another process has locked a portion of the file")
            return call(file, *arguments, **options)

        return checked

    def _noting_lock(self, call):
        def noted(descriptor, operation):
            if not self.has_locks:
                raise OSError(errno.ENOSYS, "Function not implemented")
            call(descriptor, operation)
            self._locks[descriptor] = file_of(descriptor)
            if operation & fcntl.LOCK_UN:
                del self._locks[descriptor]

        return noted

    def _dropping_lock(self, call):
        def closed(descriptor):
            self._locks.pop(descriptor, None)
            call(descriptor)

        return closed


def file_of(descriptor):
    return Path(f"/proc/self/fd/{descriptor}").readlink()
