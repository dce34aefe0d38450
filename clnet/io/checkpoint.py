"""A run's finished pieces, kept on disk so that it can go on after it is killed.

Each file is written on a thread of its own, under another name, and then renamed. Nothing waits for the
disk: a file that a power cut has torn fails its checksum, and its piece is done again.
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
from typing import Any, BinaryIO, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from clnet import __version__
from clnet.errors import ClnetError, InputError, examples
from clnet.io.edits import damage
from clnet.io.folder import CHECKPOINT
from clnet.settings import positive_setting

FORMAT_VERSION = 1
_DEPENDENCIES = "choices from the data"  # among the run's facts, so that an older clnet refuses such work
_NORMALISE = "--normalise"
HEADER, _DRAFT = "checkpoint.json", ".clnet-draft"
_SECONDS = 20.0
_PIECE = re.compile(r"[0-9a-f]{16}-([0-9]+)-([0-9]+)\.(done|begun)\.npz")
_AGAIN = "To start again, delete the folder that holds that file."

Identity = Mapping[str, Any]
"""What a result depends on, each under the name that its user knows it by."""


class Finished(Exception):
    """The run that was to be resumed has its result already."""


class Checkpoint:
    """In the ``folder`` of a result, which the caller has claimed. ``finished`` is the record of the
    result there, if that must not be replaced.
    """

    def __init__(
        self, folder: Path, resume: bool, force: bool = False, finished: Mapping[str, Any] | None = None
    ) -> None:
        self.place = _place_in(folder)
        self.seconds = positive_setting("CLNET_CHECKPOINT_SECONDS") or _SECONDS
        self.resumed = False
        self._resume, self._finished = resume, finished
        self._dependencies: list[str] = []
        self._writer, self._last = ThreadPoolExecutor(1), list[Future[None]]()
        self._journals, self._opened, self._failure, self._warned = Counter[str](), False, "", False
        if self.holds_work() and not (resume or force):
            raise InputError(
                f"{folder} holds an unfinished run. Go on with it by adding --resume, start again with "
                "--force, or choose another folder with -o."
            )

    def holds_work(self) -> bool:
        return (self.place / HEADER).is_file() and any(self.place.glob("*.npz"))

    def open(
        self,
        identity: Callable[[], Identity],
        note: Callable[[str], None],
        warn: Callable[[str], None],
        former_defaults: Identity,
        revision: int,
    ) -> None:
        """Check the folder against this run, and start or resume its checkpoint.

        The identity may have to wait for checksums, so only a run that resumes asks for it at once. If the
        algorithm prepares its values, a finished result that records no preparation may be outdated, which
        only ``settle`` can tell. One from before the algorithm's ``revision`` always is.
        """
        self._identity, self.warn, self._former_defaults = identity, warn, former_defaults
        if self._finished is not None:
            stored = self._finished.get("fingerprint")
            is_older_twin = stored == fingerprint(self._as_before(identity(), stored={}))
            if self._finished.get("revision", 1) < revision and is_older_twin:
                self._refuse_finished("from before a correction, which changes it")
            if _NORMALISE in former_defaults and "preparation" not in self._finished:
                if is_older_twin:
                    return
            elif stored == fingerprint(identity()):
                self._leave_finished()
            self._refuse_finished("of other inputs or options")
        if self._resume and self.holds_work():
            self._dependencies = self._check(identity())
            self.resumed = True
            note(f"Resuming from {self.place}.")
        else:
            if self._resume:
                note(f"{self.place.parent} has no checkpoint, so the run starts from the beginning.")
            self.remove()
        self._opened = True

    def settle(self, dependencies: list[str]) -> None:
        """Take the choices that this run's work depends on, and drop any work that was done under others."""
        changes = "; ".join(dependencies) or "the values taken as they are"
        if self._finished is not None and dependencies:
            self._refuse_finished(f"from before a correction, which changes it ({changes})")
        if self._finished is not None:
            self._leave_finished()
        if self.resumed and dependencies != self._dependencies:
            cause = "is from before a correction, which changes its work"
            if self._dependencies:
                cause = f"was made with other choices ({'; '.join(self._dependencies)}) than this run's"
            self.warn(f"{self.place}: the checkpoint {cause} ({changes}). All of that work is done again.")
            self.remove()
            self.resumed = False
        self._dependencies = dependencies

    def _is_own(self) -> bool:
        """Whether there is a checkpoint that this run could go on from."""
        try:
            self._check(self._identity())
        except InputError:
            return False
        return True

    def _leave_finished(self) -> NoReturn:
        folder, record = self.place.parent, self._finished or {}
        if fault := damage(folder, record.get("files", []), record):
            raise InputError(
                f"{folder} holds the result of this run, but {fault}. Restore that, or add --force to do the "
                "work again. A file that has changed is then set aside, not lost."
            )
        if self._is_own() or not self.holds_work():  # what another run has left stays
            self.remove()
        raise Finished

    def _refuse_finished(self, fault: str) -> NoReturn:
        remedy = "Replace it with --force, or choose another folder with -o."
        if self._is_own():
            remedy = (
                "To go on with this run's checkpoint and then replace it, give both --resume and --force."
            )
        raise InputError(f"{self.place.parent} holds a finished result {fault}. {remedy}")

    def journal(self, name: str, count: int) -> "Journal":
        self._journals[name] += 1
        key = json.dumps([name, self._journals[name], int(count)])
        return Journal(self, hashlib.sha256(key.encode()).hexdigest()[:16], count)

    def write(self, name: str, fill: Callable[[BinaryIO], object], outdated: str) -> None:
        """One file at most waits behind the one that is being written."""
        while len(self._last) > 1:
            self._last.pop(0).result()
        if not self._failure:
            self._last.append(self._writer.submit(self._write, name, fill, outdated))
        elif not self._warned:
            self._warned = True
            self.warn(
                f"{self.place}: the checkpoint cannot be written ({self._failure}). The run goes on, but "
                "what it does from here cannot be resumed. Free some space before it writes its result."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Bad input would fail in the same way again, so it leaves nothing to resume."""
        self._writer.shutdown()
        if self._opened and (error is None or (isinstance(error, InputError) and not self.resumed)):
            self.remove()

    def remove(self) -> None:
        """Remove the checkpoint's own files, and their folder if nothing else is in it."""
        try:
            if _is_checkpoint(self.place):
                for file in [*_pieces_in(self.place), self.place / _DRAFT, self.place / HEADER]:
                    file.unlink(missing_ok=True)
                with suppress(OSError):
                    self.place.rmdir()
        except OSError as error:
            raise ClnetError(f"{self.place} cannot be removed ({error}). Move it out of the way.") from error

    def _check(self, identity: Identity) -> list[str]:
        """Refuse another run's checkpoint. Return the choices that this one's work depends on."""
        file = self.place / HEADER
        try:
            header = json.loads(file.read_bytes())
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{file} is from a newer clnet. Upgrade clnet to resume it. {_AGAIN}")
            stored, now = dict(header["run"]), json.loads(json.dumps(identity))
            dependencies = list(stored.pop(_DEPENDENCIES, []))
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged, so the run cannot be resumed. {_AGAIN}") from error
        if not dependencies:
            now = self._as_before(now, stored)
        changes = [_change(name, stored.get(name), now.get(name)) for name in stored | now]
        if any(changes):
            raise InputError(
                f"{file} belongs to a different run: {examples(filter(None, changes))}. Resume with the "
                f"inputs and options that it had. {_AGAIN}"
            )
        return dependencies

    def _as_before(self, identity: Identity, stored: Identity) -> Identity:
        """Leave out the options that ask for a former default, unless the ``stored`` run has them too."""
        former = self._former_defaults
        unsaid = [name for name in former if name not in stored and identity.get(name) == former[name]]
        return {name: value for name, value in identity.items() if name not in unsaid}

    def _write(self, name: str, fill: Callable[[BinaryIO], object], outdated: str) -> None:
        try:
            if not (self.place / HEADER).exists():
                header = {"format_version": FORMAT_VERSION, "clnet_version": __version__}
                run = dict(self._identity())
                if self._dependencies:
                    run[_DEPENDENCIES] = self._dependencies
                text = json.dumps(header | {"run": run}, indent=2) + "\n"
                self.place.mkdir(exist_ok=True)
                _replace(self.place / HEADER, lambda stream: stream.write(text.encode()))
            _replace(self.place / name, fill)
            if outdated != name:
                (self.place / outdated).unlink(missing_ok=True)
        except OSError as error:
            self._failure = error.strerror or str(error)
            with suppress(OSError):  # left empty, it would pass for the user's
                self.place.rmdir()


@dataclass(frozen=True)
class Entry:
    """A piece's answer if it is ``done``, or else the state that it had reached."""

    items: slice
    done: bool
    file: Path

    def read(self) -> tuple[list[NDArray[Any]], list[str]]:
        """Its arrays, and the warnings that came with them."""
        with np.load(self.file) as held:
            return [held[f"arr_{number}"] for number in range(len(held) - 1)], held["warnings"].tolist()


class Journal:
    """The pieces of one shared job."""

    def __init__(self, checkpoint: Checkpoint, key: str, count: int) -> None:
        self.seconds = checkpoint.seconds
        self._checkpoint, self._key, self._count = checkpoint, key, count

    def entries(self) -> list[Entry]:
        """Those that are sound. No two overlap."""
        files = self._checkpoint.place.glob(f"{self._key}-*") if self._checkpoint.resumed else ()
        found = [
            Entry(slice(int(parts[1]), int(parts[2])), parts[3] == "done", file)
            for file in sorted(files)
            if (parts := _PIECE.fullmatch(file.name))
        ]
        entries, free = [], np.ones(self._count, bool)
        for entry in sorted(found, key=lambda each: not each.done):
            if not (entry.items.start < entry.items.stop <= self._count and free[entry.items].all()):
                continue
            if _is_sound(entry.file):
                free[entry.items] = False
                entries.append(entry)
            else:
                self._checkpoint.warn(f"{entry.file} is damaged, so that piece is done again.")
                with suppress(OSError):
                    entry.file.unlink()
        return entries

    def write(
        self, items: slice, arrays: Sequence[NDArray[Any]], warnings: Sequence[str], done: bool
    ) -> None:
        stem = f"{self._key}-{items.start}-{items.stop}"
        named: dict[str, Any] = {f"arr_{number}": array for number, array in enumerate(arrays)}
        named["warnings"] = np.array(warnings, str)  # the last, which shows that none is missing
        self._checkpoint.write(
            f"{stem}.{'done' if done else 'begun'}.npz",
            lambda stream: np.savez(stream, **named),
            outdated=f"{stem}.begun.npz",
        )


def _place_in(folder: Path) -> Path:
    """Choose the checkpoint's folder. It is a hidden one if the usual name is taken by something else."""
    usual, hidden = folder / CHECKPOINT, folder / f".{CHECKPOINT}"
    for place in (usual, hidden):
        if _is_checkpoint(place):
            return place
    return hidden if os.path.lexists(usual) else usual


def _is_checkpoint(place: Path) -> bool:
    """Tell by its contents whether clnet made this folder."""
    with suppress(OSError, ValueError, TypeError):
        if _pieces_in(place) or (place / _DRAFT).exists():
            return True
        return {"format_version", "clnet_version", "run"} <= set(json.loads((place / HEADER).read_bytes()))
    return False


def _pieces_in(place: Path) -> list[Path]:
    return [file for file in place.iterdir() if _PIECE.fullmatch(file.name)]


def fingerprint(identity: Identity) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _change(name: str, before: Any, now: Any) -> str:
    if before == now:
        return ""
    if any("sha256" in str(each) for each in (before, now)):
        return f"{name} has changed"
    return f"it had no {name}" if before is None else f"it had {name} {before}"


def _is_sound(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.namelist()[-1] == "warnings.npy" and archive.testzip() is None
    except Exception:  # a damaged archive can raise nearly anything
        return False


def _replace(file: Path, fill: Callable[[BinaryIO], object]) -> None:
    draft = file.with_name(_DRAFT)
    try:
        with draft.open("wb") as stream:
            fill(stream)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
