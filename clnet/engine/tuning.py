"""The sizes and variants that ``clnet tune`` found fastest on a device, and the file that keeps them.

There is one file for a device and driver. It lists programs by a digest of their source, so a setting is
never used for a kernel that has changed since it was measured.

The file is JSON. It has a ``format``, and lists ``programs``, each with its ``package`` and ``files``, the
SHA-256 ``digest`` of its source, and the ``work_group_sizes`` and ``choices`` that won. A file of a later
format is ignored, and never replaced.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal, NamedTuple

from clnet.engine.devices import Device
from clnet.engine.sources import load_source
from clnet.util.cache import cache_folder
from clnet.util.errors import ClnetError
from clnet.util.files import atomic_write
from clnet.util.package import VERSION

FORMAT = 1
State = Literal["tuned", "untuned", "outdated", "unreadable", "newer"]
_SECTIONS = {True: "work_group_sizes", False: "choices"}  # of a program in the file, by Setting.of_kernel


class Program(NamedTuple):
    """The ``.cl`` files that are built together, and the SHA-256 of their source."""

    package: str
    files: tuple[str, ...]
    digest: str


class Setting(NamedTuple):
    """What can be tuned: the work-group size of the kernel of that name, or else a choice of a plugin's."""

    program: Program
    name: str
    of_kernel: bool


@dataclass
class Tuning:
    """A device's tuned settings."""

    values: dict[Setting, int] = field(default_factory=dict)
    programs: set[Program] = field(default_factory=set)  # all that were measured, even if the defaults won
    offered: dict[Setting, Sequence[int]] = field(default_factory=dict)  # what plugins gave to choose from


class Stored(NamedTuple):
    """What a device's file holds, and the state of that file."""

    tuning: Tuning
    state: State


@cache
def program_of(package: str, *files: str) -> Program:
    """Identify the program that these files of a package make today."""
    return Program(package, files, hashlib.sha256(load_source(package, *files).encode()).hexdigest())


def file_for(device: Device) -> Path:
    """Return the path of the file for this model of device and version of its driver."""
    digest = hashlib.sha256(repr(list(_identity(device).values())).encode()).hexdigest()[:12]
    words = re.findall("[a-z0-9]+", device.name.lower())
    return cache_folder() / "tuning" / f"{'-'.join(words)[:60]}-{digest}.json"


def load(device: Device) -> Stored:
    """Read a device's settings. An unusable file counts as none, since the defaults give the same results."""
    try:
        content = json.loads(file_for(device).read_bytes())
        if content["format"] > FORMAT:
            return Stored(Tuning(), "newer")
        return Stored(_parse(content["programs"]), "tuned")
    except (FileNotFoundError, NotADirectoryError):
        return Stored(Tuning(), "untuned")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return Stored(Tuning(), "unreadable")


def state_of(device: Device) -> State:
    """Return the state of a device's file, which is "outdated" if any of its programs has changed."""
    tuning, state = load(device)
    return state if all(map(_is_current, tuning.programs)) else "outdated"


def check_writable(device: Device) -> None:
    """Raise a ``ClnetError`` if the device's file cannot or must not be written."""
    file = file_for(device)
    if load(device).state == "newer":
        raise ClnetError(
            f"A later clnet wrote {file}. Upgrade clnet, or delete that file to tune with this one."
        )
    with _write_errors(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=file.parent).close()


def save(device: Device, found: Tuning) -> None:
    """Write new settings. Those stored for other programs stay, unless their source has changed."""
    check_writable(device)
    stored = load(device).tuning
    kept = set(filter(_is_current, stored.programs)) - found.programs
    programs = {
        program: {**program._asdict(), **{section: {} for section in _SECTIONS.values()}}
        for program in sorted(kept | found.programs)
    }
    values = {setting: value for setting, value in stored.values.items() if setting.program in kept}
    for setting, value in sorted((values | found.values).items()):
        programs[setting.program][_SECTIONS[setting.of_kernel]][setting.name] = value
    header = {"format": FORMAT, "clnet": VERSION, "device": _identity(device)}
    with _write_errors(file := file_for(device)), atomic_write(file) as stream:
        stream.write(json.dumps({**header, "programs": [*programs.values()]}, indent=2).encode() + b"\n")


def _is_current(program: Program) -> bool:
    try:
        return program == program_of(program.package, *program.files)
    except (ClnetError, ImportError, OSError, TypeError, ValueError):  # its package has gone
        return False


@contextmanager
def _write_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ClnetError(
            f"The settings cannot be kept in {file} ({error.strerror}). Set CLNET_CACHE to a folder that you "
            "can write to, now and in later runs."
        ) from error


def _identity(device: Device) -> dict[str, str]:
    return {"name": device.name, "kind": device.kind, "platform": device.platform, "driver": device.driver}


def _parse(programs: Any) -> Tuning:
    tuning = Tuning()
    for entry in programs:
        program = Program(str(entry["package"]), tuple(map(str, entry["files"])), str(entry["digest"]))
        tuning.programs.add(program)
        for of_kernel, section in _SECTIONS.items():
            for name, value in entry[section].items():
                if type(value) is not int or (of_kernel and value < 1):
                    raise ValueError(name)
                tuning.values[Setting(program, name, of_kernel)] = value
    return tuning
