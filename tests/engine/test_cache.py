"""A cache that is damaged, full or unwritable costs time, and nothing else."""

import inspect
import os
import resource
import shutil
import tempfile
from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl
import pytest

from clnet.engine import pocl_cache, quirks
from clnet.engine.probe import open_tested
from clnet.read import checksums
from clnet.util import cache
from clnet.util.cache import read_entry, write_entry
from support import python

# These work-groups are unlike those of the driver check, so PoCL has more to compile.
SCRIPT = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from clnet.engine.discovery import discover
from clnet.engine.probe import open_tested

devices = list(discover([]))
os.environ["CLNET_WORK_GROUP_SIZE"] = "2"

with ThreadPoolExecutor() as threads:
    assert list(threads.map(open_tested, devices))
if "die" in sys.argv:
    os._exit(0)
"""


def flip(file):
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    file.write_bytes(content)


DAMAGE = {
    "garbage": lambda file: file.write_bytes(b"\xff" * file.stat().st_size),
    "emptied": lambda file: os.truncate(file, 0),
    "halved": lambda file: os.truncate(file, file.stat().st_size // 2),
    "flipped": flip,
    "another entry": lambda file: (write_entry(other := file.with_name("other"), b"x"), other.replace(file)),
    "a folder": lambda file: (file.unlink(), (file / "inner").mkdir(parents=True)),
    "its folder a file": lambda file: (shutil.rmtree(file.parent), file.parent.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_absent_until_it_is_written_again(tmp_path, damage):
    write_entry(entry := tmp_path / "kind/name", content := bytes(range(200)))
    DAMAGE[damage](entry)
    assert read_entry(entry) is None
    write_entry(entry, content)
    assert read_entry(entry) == content


def test_a_full_disk_leaves_the_earlier_entry(tmp_path):
    write_entry(entry := tmp_path / "name", b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4, limits[1]))
    try:
        write_entry(entry, b"later")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_entry(entry) == b"earlier"
    assert list(tmp_path.iterdir()) == [entry]


def test_a_file_in_the_place_of_the_whole_cache_is_left_alone(tmp_path):
    (tmp_path / "cache").write_text("theirs")
    write_entry(tmp_path / "cache/kind/name", b"x")
    assert (tmp_path / "cache").read_text() == "theirs"


def test_a_remembered_checksum_with_a_wrong_digit_is_taken_again(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(checksums, "LARGE_BYTES", 1)
    (tmp_path / "x").write_text("abc")
    right = checksums.of_file(tmp_path / "x")
    (note,) = (tmp_path / "checksums").iterdir()
    note.write_bytes(note.read_bytes()[:-1] + (b"1" if right.endswith("0") else b"0"))
    assert checksums.of_file(tmp_path / "x") == right


def test_two_threads_fill_use_and_repair_a_cache(every_device, tmp_path, monkeypatch):
    if not quirks.is_pocl(every_device[-1].platform):
        pytest.skip("PoCL is not in use")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "theirs"))
    (tmp_path / "tmp").mkdir()

    def run(*arguments):
        places = {"CLNET_CACHE": tmp_path / "cache", "XDG_CACHE_HOME": tmp_path, "TMPDIR": tmp_path / "tmp"}
        done = python("-c", SCRIPT, *arguments, POCL_DEVICES="pthread pthread", **places)
        assert done.returncode == 0
        assert done.stderr == ""
        return {file: file.stat().st_mtime_ns for file in tmp_path.glob("cache/programs/*")}

    cold = run("die")
    assert run() == cold != {}
    for file in tmp_path.glob("cache/*/*"):
        os.truncate(file, file.stat().st_size // 2)
    run()
    assert all(map(read_entry, tmp_path.glob("cache/*/*")))
    assert list((tmp_path / "tmp").iterdir()) == []
    assert sorted(each.name for each in tmp_path.iterdir()) == ["cache", "tmp"]


def test_other_drivers_get_their_binaries_back(device, tmp_path, monkeypatch):
    given, program = [], cl.Program
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(cl, "Program", lambda *parts: given.append(parts[-1]) or program(*parts))
    other = replace(device, platform="Other")
    open_tested(other)
    (entry,) = (tmp_path / "programs").iterdir()
    open_tested(other)
    assert given[-1] == [read_entry(entry)]
    write_entry(entry, refused := b"of no driver")
    open_tested(other)
    assert read_entry(entry) not in (None, refused)


@pytest.mark.parametrize("fault", ["full", "unwritable"])
@pytest.mark.parametrize("faulty", range(3))
def test_pocl_works_in_the_first_folder_that_can_serve(tmp_path, monkeypatch, fault, faulty):
    places = [tmp_path / "tmp", tmp_path / "cache", None]
    monkeypatch.setattr(tempfile, "tempdir", str(places[0]))
    monkeypatch.setattr(pocl_cache, "cache_folder", lambda: places[1])
    if fault == "full":
        room = dict.fromkeys(places[:faulty], 9)
        monkeypatch.setattr(shutil, "disk_usage", lambda place: SimpleNamespace(free=room.get(place, 1e12)))
    else:
        for place in places[:faulty]:
            place.touch()
    folder = inspect.unwrap(pocl_cache.work_folder)()  # as if for the first time
    assert (folder and folder.parent) == places[faulty]


def test_with_no_folder_pocl_is_left_out_and_the_remedy_is_named():
    code = (
        "from clnet.engine import discovery, pocl_cache; pocl_cache.ROOM_BYTES = 1 << 80; problems = []; "
        "print([each.platform for each in discovery.discover(problems)], problems)"
    )
    said = python("-c", code).stdout
    assert "Set TMPDIR or CLNET_CACHE" in said
    assert "Portable Computing Language" not in said
