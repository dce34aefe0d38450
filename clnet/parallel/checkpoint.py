"""A run's finished pieces, kept on disk so that it can go on after it is killed.

Each file is written on a thread of its own, under another name, and then renamed. Nothing waits for the
disk: a file that a power cut has torn fails its checksum, and its piece is done again.

In format version 1, ``checkpoint.json`` holds ``format_version``, ``clnet_version`` and ``run``: the
algorithm, the checksums of the inputs, the seed and the options that are not at their defaults. Where the
values decided the work, as when depth or shared factors were removed, ``choices from the data`` says how. A
plugin from another package must also keep its version. Each piece is ``JOB-START-STOP.done.npz``, or
``.begun.npz`` for an unfinished one: NumPy arrays without pickles, which the algorithm defines, and last its
``warnings``.
"""

import hashlib
import json
import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clnet.util.errors import ClnetError, InputError
from clnet.util.files import atomic_write
from clnet.util.machine import positive_setting
from clnet.util.messages import Messages
from clnet.util.package import VERSION

FORMAT_VERSION = 1
CHECKPOINT = "clnet-checkpoint"  # the folder's name
_HEADER = "checkpoint.json"
_TEMPORARY = ".clnet-draft"
_CHOICES = "choices from the data"  # stored as part of the identity, so that an older clnet refuses such work
_SECONDS = 20.0
_PIECE = re.compile(r"[0-9a-f]{16}-([0-9]+)-([0-9]+)\.(done|begun)\.npz")
START_AGAIN = "To start again, delete the folder that holds that file."

Identity = Mapping[str, Any]
"""What a result depends on, each under the name that its user knows it by."""


class Checkpoint:
    """The checkpoint in a result's ``folder``, which the caller has locked.

    Call ``start`` or ``resume`` inside a ``with`` block on this object. If that ends well, its files are
    removed. The run's ``identity`` may wait for a checksum, so it is not asked for before the first write.
    """

    def __init__(self, folder: Path, identity: Callable[[], Identity], messages: Messages) -> None:
        self._identity, self._messages = identity, messages
        self.path = _path_in(folder)
        self.header = self.path / _HEADER
        self.seconds = positive_setting("CLNET_CHECKPOINT_SECONDS") or _SECONDS  # of work between writes
        self.resumed = False
        self.choices: list[str] = []  # those under which the work is done
        self._in_use = False
        self._jobs_by_name = Counter[str]()
        # The first write waits for the input's checksum. Without a thread, connect took 8% longer on 3 GB.
        self._writer = ThreadPoolExecutor(1)
        self._writes: list[Future[None]] = []
        self._failure = ""
        self._failure_is_told = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Finish writing. Bad input would fail in the same way again, so it too leaves nothing to resume."""
        self._writer.shutdown()
        if self._in_use and (error is None or (isinstance(error, InputError) and not self.resumed)):
            self.remove()

    def holds_work(self) -> bool:
        """Tell whether any run has left pieces here."""
        return self.header.is_file() and any(self.path.glob("*.npz"))

    def read_header(self) -> tuple[Identity, list[str]]:
        """Return the identity of the run whose work is here, and the choices under which it was done."""
        try:
            header = json.loads(self.header.read_bytes())
            if header["format_version"] <= FORMAT_VERSION:
                identity = dict(header["run"])
                choices = list(identity.pop(_CHOICES, []))
                return identity, choices
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.header} is damaged, so the run cannot be resumed. {START_AGAIN}"
            ) from error
        raise InputError(f"{self.header} is from a newer clnet. Upgrade clnet to resume it. {START_AGAIN}")

    def start(self) -> None:
        """Begin with no work done, and discard any that is here."""
        self.remove()
        self.resumed = False
        self._in_use = True

    def resume(self) -> None:
        """Go on with the work that is here."""
        _, self.choices = self.read_header()
        self.resumed = True
        self._in_use = True

    def start_journal(self, name: str, count: int) -> "Journal":
        """Begin the next job of this ``name`` and ``count`` of items, with any stored pieces."""
        self._jobs_by_name[name] += 1
        job = json.dumps([name, self._jobs_by_name[name], int(count)])
        key = hashlib.sha256(job.encode()).hexdigest()[:16]
        return Journal(self, key, self._stored_pieces(key, count) if self.resumed else [])

    def write(self, stem: str, arrays: Mapping[str, Any], done: bool) -> None:
        """Write a piece's file in the background. An answer, which is ``done``, replaces the piece's state.

        At most one file waits behind the one that is being written. A failure gives one warning.
        """
        while len(self._writes) > 1:
            self._writes.pop(0).result()
        if not self._failure:
            self._writes.append(self._writer.submit(self._write, stem, arrays, done))
        elif not self._failure_is_told:
            self._failure_is_told = True
            self._messages.warn(
                f"{self.path}: the checkpoint cannot be written ({self._failure}). The run goes on, but "
                "what it does from here cannot be resumed. Free some space before it writes its result."
            )

    def remove(self) -> None:
        """Remove the checkpoint's own files, and their folder if nothing else is in it."""
        try:
            if _is_checkpoint(self.path):
                for file in [*_pieces_in(self.path), self.path / _TEMPORARY, self.header]:
                    file.unlink(missing_ok=True)
                with suppress(OSError):
                    self.path.rmdir()
        except OSError as error:
            raise ClnetError(f"{self.path} cannot be removed ({error}). Move it out of the way.") from error

    def _stored_pieces(self, key: str, count: int) -> "list[StoredPiece]":
        """List a job's sound pieces, of which no two overlap. Damaged ones are deleted, with a warning."""
        found = [
            StoredPiece(slice(int(parts[1]), int(parts[2])), parts[3] == "done", file)
            for file in sorted(self.path.glob(f"{key}-*"))
            if (parts := _PIECE.fullmatch(file.name))
        ]
        pieces, free = [], np.ones(count, bool)
        for piece in sorted(found, key=lambda each: not each.done):
            if not (piece.items.start < piece.items.stop <= count and free[piece.items].all()):
                continue
            if _is_sound(piece.file):
                free[piece.items] = False
                pieces.append(piece)
            else:
                self._messages.warn(f"{piece.file} is damaged, so that piece is done again.")
                with suppress(OSError):
                    piece.file.unlink()
        return pieces

    def _write(self, stem: str, arrays: Mapping[str, Any], done: bool) -> None:
        try:
            if not self.header.exists():
                header = {"format_version": FORMAT_VERSION, "clnet_version": VERSION}
                run = dict(self._identity())
                if self.choices:
                    run[_CHOICES] = self.choices
                text = json.dumps(header | {"run": run}, indent=2) + "\n"
                self.path.mkdir(exist_ok=True)
                with atomic_write(self.header, _TEMPORARY) as stream:
                    stream.write(text.encode())
            state_file = self.path / f"{stem}.begun.npz"
            with atomic_write(self.path / f"{stem}.done.npz" if done else state_file, _TEMPORARY) as stream:
                np.savez(stream, **arrays)
            if done:
                state_file.unlink(missing_ok=True)
        except OSError as error:
            self._failure = error.strerror or str(error)
            with suppress(OSError):  # left empty, it would pass for the user's
                self.path.rmdir()


@dataclass(frozen=True)
class StoredPiece:
    """A piece's answer if it is ``done``, or else the state that it had reached."""

    items: slice
    done: bool
    file: Path

    def read(self) -> tuple[list[NDArray[Any]], list[str]]:
        """Return its arrays, and the warnings that came with them."""
        with np.load(self.file) as held:
            return [held[f"arr_{number}"] for number in range(len(held) - 1)], held["warnings"].tolist()


@dataclass(frozen=True)
class Journal:
    """One shared job's part of a checkpoint. ``pieces`` are those that an earlier run left."""

    checkpoint: Checkpoint
    key: str  # the start of its files' names
    pieces: list[StoredPiece]

    def write(
        self, items: slice, arrays: Sequence[NDArray[Any]], warnings: Sequence[str], done: bool
    ) -> None:
        """Store the answer for these ``items`` if they are ``done``, or else the state of their work."""
        named = {f"arr_{number}": array for number, array in enumerate(arrays)}
        named["warnings"] = np.array(warnings, str)  # the last, which shows that none is missing
        self.checkpoint.write(f"{self.key}-{items.start}-{items.stop}", named, done)


def _path_in(folder: Path) -> Path:
    """Choose the checkpoint's folder. It is a hidden one if the usual name is taken by something else."""
    usual, hidden = folder / CHECKPOINT, folder / f".{CHECKPOINT}"
    for path in (usual, hidden):
        if _is_checkpoint(path):
            return path
    return hidden if os.path.lexists(usual) else usual


def _is_checkpoint(path: Path) -> bool:
    """Tell by its contents whether clnet made this folder."""
    with suppress(OSError, ValueError, TypeError):
        if _pieces_in(path) or (path / _TEMPORARY).exists():
            return True
        return {"format_version", "clnet_version", "run"} <= set(json.loads((path / _HEADER).read_bytes()))
    return False


def _pieces_in(path: Path) -> list[Path]:
    return [file for file in path.iterdir() if _PIECE.fullmatch(file.name)]


def _is_sound(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.namelist()[-1] == "warnings.npy" and archive.testzip() is None
    except Exception:  # a damaged archive can raise nearly anything
        return False
