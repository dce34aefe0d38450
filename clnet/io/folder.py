"""Result folders that appear whole or not at all.

Files are written to a hidden staging folder inside the result's, and then moved one by one, with ``run.json``
out first and in last: wherever it stands, the files that it lists are whole and belong to it. The moves are
listed beforehand, so that the next run can finish them if this one is killed.
"""

import json
import os
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any

from clnet.errors import ClnetError, InputError, examples

FORMAT_VERSION = 1
RECORD = "run.json"
CHECKPOINT = "clnet-checkpoint"
PAGE, FIGURES, FIGURE_DATA = "report.html", "figures", "figure_data"
ELSEWHERE = "choose another folder with -o"
_STAGING, _PLAN = ".clnet-partial", ".moves"
_REPORT = "report_files"
_KEYS = {
    "algorithm": str,
    "files": list,
    "summary": list,
    "warnings": list,
    "devices": list,
    "chosen": list,
    "seed": int,
}
_KEYS |= dict.fromkeys(("tables", "package", "options", "inputs", "findings", "seconds"), dict)
_WRITE_AHEAD_BYTES, _SEALED_BYTES = 1 << 25, 1 << 20
_NAME = re.compile(r"(\w[\w-]*/)?\w[\w.-]*")  # at most one folder down


def check_names(names: list[str], algorithm: str) -> None:
    """Whatever an algorithm calls its files, they stay in the folder, and stay apart on any file system."""
    taken = {RECORD, PAGE} | {name.casefold() for name in _subfolders(names)}
    for name in names:
        top = name.split("/")[0].casefold()
        if not _NAME.fullmatch(name) or name.casefold() in taken or top in (CHECKPOINT, FIGURES):
            raise ClnetError(
                f"The algorithm {algorithm} returned {name!r}, which cannot be a file's name in its result. "
                "Report this to its authors."
            )
        taken.add(name.casefold())


def check_place(folder: Path, instead: str = ELSEWHERE) -> None:
    """Refuse, before any work is done, a folder that cannot be made or written to."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder. Choose another place for the result with -o.")
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"\n")  # a full disk still makes empty files
    except OSError as error:
        raise unwritable(folder, error, instead) from error


def check_folder(folder: Path, force: bool) -> None:
    """Refuse a folder whose result must not be replaced."""
    try:
        _earlier_files(folder, force)
    except OSError as error:
        raise unwritable(folder, error) from error


def unwritable(folder: Path, error: OSError, instead: str = ELSEWHERE) -> InputError:
    return InputError(f"{folder}: cannot write here ({error.strerror}). {instead.capitalize()}.")


def finished_record(folder: Path) -> dict[str, Any] | None:
    """Return the record of the folder's result, if any. Its fingerprint is empty if some files are gone."""
    check_folder(folder, force=True)
    if not (present := _earlier_files(folder, force=True)):
        return None
    record = json.loads((folder / RECORD).read_bytes())
    is_whole = set(record.get("files", [])) <= set(present)
    return {**record, "fingerprint": record.get("fingerprint") if is_whole else ""}


def is_being_moved(folder: Path) -> bool:
    return any(folder.glob(f"{_STAGING}-*/{_PLAN}"))


def recover(folder: Path) -> None:
    """Finish the moves of a run that was killed during them, and clear away what else it was writing."""
    try:
        for staging in folder.glob(f"{_STAGING}-*"):
            if _is_own_folder(staging):
                with suppress(FileNotFoundError, ValueError):  # then no move had begun
                    _finish_moves(staging, folder, *json.loads((staging / _PLAN).read_bytes()))
            _discard(staging)
    except OSError as error:
        raise unwritable(folder, error) from error


def _finish_moves(staging: Path, folder: Path, earlier: list[str], names: list[str]) -> None:
    if not all(map(_NAME.fullmatch, [*earlier, *names])):
        return
    for name in earlier if (staging / RECORD).exists() else ():
        if name not in names and _is_within(folder, name):
            (folder / name).unlink(missing_ok=True)
    for name in [*names, RECORD]:
        if (staging / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            (staging / name).replace(folder / name)
    _remove_if_empty([folder / name for name in _subfolders(earlier)])


def _discard(staging: Path) -> None:
    if _is_own_folder(staging):
        (staging / _PLAN).unlink(missing_ok=True)
        shutil.rmtree(staging, ignore_errors=True)


def check_not_replaced(folder: Path, inputs: list[Path], force: bool) -> None:
    """A run that builds on an earlier result must not take its place."""
    earlier = {os.path.realpath(folder / name) for name in _earlier_files(folder, force)}
    if used := [path for path in inputs if os.path.realpath(path) in earlier]:
        raise InputError(
            f"{used[0]} is part of the result in {folder}, which this run would replace. "
            "Choose another folder with -o."
        )


def unused_folder(folder: Path, ending: str) -> Path:
    """A new name beside the folder."""
    stem = folder.resolve() if folder.name in ("", "..") else folder
    names = (f"{stem}.{ending}{number if number > 1 else ''}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def write_folder(
    folder: Path, files: Mapping[str, Iterable[str | bytes]], record: Mapping[str, Any], force: bool
) -> None:
    """Write files, each given in pieces, and the record that lists them. The folder must be claimed."""
    check_folder(folder, force)
    start = perf_counter()
    staging = folder / f"{_STAGING}-{secrets.token_hex(4)}"
    try:
        staging.mkdir()
        for name, pieces in files.items():
            _write(staging / name, pieces)
        seconds = {**record["seconds"], "write": round(perf_counter() - start, 4)}
        tables = {
            name: {"seal": seal_of(staging / f"{name}.tsv"), **layout}
            for name, layout in record.get("tables", {}).items()
        }
        whole = {**record, "seconds": seconds, "tables": tables, "files": list(files)}
        _write(staging / RECORD, [json.dumps(whole, indent=2), "\n"])
        try:
            _publish(staging, folder, whole, force)
        except InputError as error:
            kept = staging.rename(folder / staging.name.replace(_STAGING, "clnet-result"))
            raise InputError(f"{error} The new result is in {kept}.") from error
    except OSError as error:
        raise ClnetError(
            f"{folder}: the result could not be written ({error.strerror}), and no earlier one is touched. "
            "Free some space, or choose another folder with -o."
        ) from error
    finally:
        if not (staging / _PLAN).exists():  # else the moves could not be undone, and are left to finish
            _discard(staging)


def seal_of(file: Path) -> str:
    """A file's size and the checksum of its start. That shows most edits, and is cheap for a huge one."""
    with file.open("rb") as stream:
        return f"{os.fstat(stream.fileno()).st_size}:{zlib.crc32(stream.read(_SEALED_BYTES)):08x}"


def write_report(folder: Path, files: Mapping[str, bytes], seconds: float, whole: bool = True) -> None:
    """Put a page and its figures in the place of the earlier ones. The folder must be claimed.

    ``run.json`` stays in place throughout, and lists each of these files for as long as it may exist.
    A page that is not ``whole`` does not replace one that has more.
    """
    record, staging = read_record(folder), folder / f"{_STAGING}-{secrets.token_hex(4)}"
    earlier = [name for name in record.get(_REPORT, []) if _is_within(folder, name)]
    if foreign := _foreign(folder, list(files), earlier):
        raise InputError(f"{folder} holds {examples(foreign)}, which is not clnet's to replace. Move it.")
    if not whole and (lost := [name for name in earlier if name not in files and (folder / name).exists()]):
        raise ClnetError(
            f"{folder}: the earlier report stays, since the new one would lack {examples(lost, 3)}."
        )
    record["seconds"]["report"] = round(seconds, 4)
    lists = {".during": list(dict.fromkeys([*earlier, *files])), ".after": list(files)}
    try:
        staging.mkdir()
        for name, content in files.items():
            _write(staging / name, [content])
        for name, listed in lists.items():
            _write(staging / name, [json.dumps(record | {_REPORT: listed}, indent=2), "\n"])
        (staging / ".during").replace(folder / RECORD)
        _finish_moves(staging, folder, [], list(files))
        for name in set(earlier) - set(files):
            (folder / name).unlink(missing_ok=True)
        (staging / ".after").replace(folder / RECORD)
    except OSError as error:
        raise ClnetError(
            f"{folder}: the report could not be written ({error.strerror}). Free some space."
        ) from error
    finally:
        _discard(staging)


def read_record(folder: Path) -> dict[str, Any]:
    """The record of a whole result."""
    file = folder / RECORD
    if not os.path.lexists(file):
        fault = "there is no such folder" if not os.path.lexists(folder) else f"there is no {RECORD} in it"
        remedy = "Give the folder that 'clnet run' wrote."
        if os.path.lexists(folder / CHECKPOINT):
            remedy = "Its run has not ended: if it was stopped, repeat it with --resume."
        raise InputError(f"{folder}: {'this is a file' if folder.is_file() else fault}. {remedy}")
    try:
        record = _parsed(file, "Restore it, or run the algorithm again.", "Upgrade clnet.")
    except OSError as error:
        raise InputError(f"{file}: cannot read it ({error.strerror}). Check its permissions.") from error
    whole = all(isinstance(record.get(key), kind) for key, kind in _KEYS.items())
    if not whole or not all(
        f"{name}.tsv" in record["files"] and isinstance(layout, dict) and "rows" in layout
        for name, layout in record["tables"].items()
    ):
        raise InputError(f"{file} is damaged or is not clnet's. Restore it, or run the algorithm again.")
    return record


def _write(file: Path, pieces: Iterable[str | bytes]) -> None:
    file.parent.mkdir(exist_ok=True)
    sent = 0
    with file.open("xb") as stream:
        for piece in pieces:
            stream.write(piece.encode("utf-8", "backslashreplace") if isinstance(piece, str) else piece)
            if stream.tell() - sent > _WRITE_AHEAD_BYTES and hasattr(os, "posix_fadvise"):
                # This starts the disk on what there is, which leaves little for fsync to wait for.
                with suppress(OSError):
                    os.posix_fadvise(stream.fileno(), sent, 0, os.POSIX_FADV_DONTNEED)
                sent = stream.tell()
        stream.flush()
        os.fsync(stream.fileno())


def _publish(staging: Path, folder: Path, record: Mapping[str, Any], force: bool) -> None:
    names = record["files"]
    inputs = {os.path.realpath(each["path"]) for each in record["inputs"].values() if each["path"]}
    earlier = [
        name for name in _earlier_files(folder, force) if os.path.realpath(folder / name) not in inputs
    ]
    if foreign := _foreign(folder, names, earlier):
        raise InputError(f"{folder} holds {examples(foreign)}, which is not clnet's to replace.")
    replaced = staging / ".replaced"
    moves = [(folder / name, replaced / name) for name in earlier]
    moves += [(staging / name, folder / name) for name in [*names, RECORD]]
    replaced.mkdir()
    started = []
    try:
        _write(staging / _PLAN, [json.dumps([earlier, names])])
        for origin, goal in moves:
            goal.parent.mkdir(exist_ok=True)
            started.append((origin, goal))
            origin.rename(goal)
    except BaseException:
        for origin, goal in reversed(started):
            if not os.path.lexists(origin):
                goal.rename(origin)
        (staging / _PLAN).unlink(missing_ok=True)
        raise
    finally:
        _remove_if_empty([folder / name for name in _subfolders([*earlier, *names])])
    (staging / _PLAN).unlink()


def _foreign(folder: Path, names: list[str], earlier: list[str]) -> list[str]:
    """What stands in the way of these files, and is not among the earlier ones."""
    files = [name for name in names if name not in earlier and os.path.lexists(folder / name)]
    present = [name for name in _subfolders(names) if os.path.lexists(folder / name)]
    return files + [name for name in present if not _is_own_folder(folder / name)]


def _subfolders(names: list[str]) -> list[str]:
    return list(dict.fromkeys(name.partition("/")[0] for name in names if "/" in name))


def _is_own_folder(path: Path) -> bool:
    """A link could lead a result, or --force, out of its folder."""
    return path.is_dir() and not path.is_symlink()


def _is_within(folder: Path, name: str) -> bool:
    return "/" not in name or _is_own_folder((folder / name).parent)


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _earlier_files(folder: Path, force: bool) -> list[str]:
    """The files of the result that this one replaces, its record first."""
    file = folder / RECORD
    if not os.path.lexists(file):
        return []
    record = _parsed(file, f"Move it, or {ELSEWHERE}.", f"Upgrade clnet, or {ELSEWHERE}.")
    names = [*record.get("files", []), *record.get(_REPORT, [])]
    if not force:
        raise InputError(
            f"{folder} holds a finished result. Replace it with --force, or choose another with -o."
        )
    present = [name for name in dict.fromkeys([RECORD, *names]) if (folder / name).is_file()]
    return [name for name in present if _is_within(folder, name)]


def _parsed(file: Path, if_damaged: str, if_newer: str) -> dict[str, Any]:
    """A record whose files all lie within its folder."""
    try:
        record: dict[str, Any] = json.loads(file.read_bytes())
        newer, lists = (
            record["format_version"] > FORMAT_VERSION,
            [record.get(k, []) for k in ("files", _REPORT)],
        )
        plain = "clnet_version" in record and all(
            isinstance(names, list) and all(map(_NAME.fullmatch, names)) for names in lists
        )
    except (ValueError, KeyError, TypeError):
        newer = plain = False
    if newer:
        raise InputError(f"{file} is from a newer clnet. {if_newer}")
    if not plain:
        raise InputError(f"{file} is damaged or is not clnet's. {if_damaged}")
    return record
