"""Result folders, checkpoints, caches and inputs under Windows's rules, and without the calls it lacks."""

import gc
import gzip
import mmap
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest

import clnet
import jobs
from clnet.engine import tuning
from clnet.results.lock import lock_folder
from clnet.util import cache
from clnet.util.messages import Reporter
from support import dependent_matrix, files_in, python, sweep, write_matrix, write_report
from windows import Rules, open_in

LOCK = ".clnet-lock"


@pytest.fixture
def windows(monkeypatch, tmp_path):
    """The rules, with temporary files under them too. No file may wait for the collector to close it."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    gc.disable()
    yield Rules(monkeypatch, tmp_path)
    gc.enable()


@pytest.fixture
def activity(command, tmp_path):
    arguments = *jobs.as_arguments("activity", tmp_path), "--device", "numpy", "-o", "out"
    return lambda *options: command(*arguments, *options)


def hidden_in(folder):
    return [path.name for path in folder.rglob(".*")]


def test_the_rules_hold(windows, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    for path in (file := folder / "file", other := tmp_path / "other"):
        path.write_text("text")
    changes = [file.unlink, lambda: other.replace(file), lambda: folder.rename(tmp_path / "moved")]
    with file.open() as stream:
        mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    for held in (lambda: mapped, file.open):
        with held():
            for change in changes:
                with pytest.raises(PermissionError):
                    change()
    with pytest.raises(FileExistsError):
        other.rename(file)
    with lock_folder(folder, Reporter()), pytest.raises(PermissionError):
        (folder / LOCK).read_text()
    other.replace(file)
    shutil.rmtree(folder)


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_folder_is_free_after_each_run(windows, has_locks, activity, tmp_path):
    windows.has_locks = has_locks
    for options in ([], ["--force"], ["--resume"]):
        status, _, messages = activity(*options)
        assert status == 0, messages
    result = clnet.read_result(tmp_path / "out")
    assert len(result["activity"]) == 10
    result.save(tmp_path / "out", force=True)
    assert hidden_in(tmp_path) == open_in(tmp_path) == []
    assert set(windows.refused) == {LOCK}


def test_a_run_that_fails_leaves_no_folder(windows, command, tmp_path):
    assert command("run", "aracne", "absent.tsv", "-o", "deep/out")[0] == 2
    assert not (tmp_path / "deep").exists()


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_second_run_is_told_who_holds_the_folder(windows, has_locks, activity, tmp_path):
    windows.has_locks = has_locks
    with lock_folder(tmp_path / "out", Reporter()):
        assert f"in use by another run (process {os.getpid()} on" in " ".join(activity()[2].split())
        assert (tmp_path / "out" / LOCK).exists()


def test_a_lock_that_another_program_has_open_is_still_given_up(windows, activity, tmp_path):
    windows.has_locks = False
    with lock_folder(tmp_path / "out", Reporter()):
        scanner = (tmp_path / "out" / LOCK).open()
    scanner.close()
    assert activity()[0] == 0


@pytest.mark.parametrize("job", sweep(["activity", "nmf", "aracne"], "activity"))
def test_a_killed_run_resumes(windows, job, monkeypatch, tmp_path):
    monkeypatch.setenv("CLNET_CHECKPOINT_SECONDS", "1e-9")
    with pytest.raises(jobs.CutError):
        jobs.run(job, folder=tmp_path / "out", share=0.5)
    (tmp_path / "out" / LOCK).write_bytes(b"process 4242 on LAB-PC\r\n")  # as 0.1.0 leaves it
    resumed = jobs.run(job, folder=tmp_path / "out")
    assert resumed.record["resumed"]
    jobs.assert_same(resumed, jobs.run(job))
    assert files_in(tmp_path / "out") == {}


def test_a_table_that_is_open_elsewhere_costs_neither_result(windows, activity, tmp_path):
    assert activity()[0] == 0
    before = files_in(out := tmp_path / "out")
    with (out / "activity.tsv").open():
        status, _, messages = activity("--force")
    assert status == 1
    assert "activity.tsv cannot be replaced" in messages
    assert "Close any program" in " ".join(messages.split())
    (kept,) = out.glob("clnet-result-*")
    assert len(clnet.read_result(kept)["activity"]) == 10
    assert hidden_in(out) == []
    assert before.items() <= files_in(out).items()


def test_a_figure_that_is_open_elsewhere_is_named(windows, activity, tmp_path):
    assert activity()[0] == 0
    write_report(out := tmp_path / "out", {"report.html": b"old", "figures/a.pdf": b"old"})
    new = {"report.html": b"new", "figures/a.pdf": b"new"}
    with (out / "figures/a.pdf").open(), pytest.raises(clnet.ClnetError, match=r"a\.pdf cannot .* Close any"):
        write_report(out, new)
    write_report(out, new)
    assert new.items() <= files_in(out).items()
    assert not (out / "clnet-kept").exists()


@pytest.mark.full
def test_a_report_is_rebuilt(windows, activity, command, tmp_path):
    assert activity("--report")[0] == 0
    assert command("report", "out")[0] == 0
    assert "<svg" in (tmp_path / "out/report.html").read_text()
    assert hidden_in(tmp_path) == []
    assert set(windows.refused) == {LOCK}


ENDINGS = ["tsv", "tsv.zst", "gct", "gctx", "h5ad", "parquet", "npy", "xlsx", "dat", "10x"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_stays_open_after_converting_or_reading(windows, ending, command, no_probe, tmp_path):
    write_matrix(tmp_path / "m.tsv", jobs.expression(12, 8))
    name, options = f"x.{ending}", ["--to", "10x"] if ending == "10x" else []
    for _ in range(2):
        assert command("convert", "m.tsv", name, "--force", *options)[0] == 0
    paths = [path := tmp_path / name]
    if path.is_file():  # and packed, which some formats read through a temporary copy
        (tmp_path / "x.gz").write_bytes(gzip.compress(path.read_bytes()))
        with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
            archive.write(path, name)
        paths += [tmp_path / "x.gz", tmp_path / "x.zip"]
    matrices = [clnet.read_matrix(each) for each in paths]
    assert {matrix.values.shape for matrix in matrices} == {(12, 8)}
    assert open_in(tmp_path) == hidden_in(tmp_path) == windows.refused == []
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.mark.parametrize("name", ["x.gctx", "x.gctx.gz"])
def test_an_input_that_stays_on_disk_is_closed_with_its_run(windows, name, command, no_probe, monkeypatch):
    write_matrix(Path("m.tsv"), jobs.changes(100))
    assert command("convert", "m.tsv", "x.gctx")[0] == 0
    Path("x.gctx.gz").write_bytes(gzip.compress(Path("x.gctx").read_bytes()))
    monkeypatch.setattr("clnet.data.storage.MOST_LOADED_CELLS", 0)
    result = jobs.run("connect:wtcs", data=name)
    assert len(result["connections"]) == 100
    assert open_in(Path.cwd()) == windows.refused == list(Path("temporary").iterdir()) == []


def test_an_output_that_is_open_elsewhere_stays(windows, command, tmp_path):
    write_matrix(tmp_path / "m.tsv", dependent_matrix(12, 8))
    (output := tmp_path / "x.csv").write_text("mine")
    with output.open():
        status, _, messages = command("convert", "m.tsv", "x.csv", "--force")
    assert (status, output.read_text(), hidden_in(tmp_path)) == (1, "mine", [])
    assert "Close any program" in " ".join(messages.split())


def test_the_cache_and_the_tuning_file_are_replaced(windows, device, monkeypatch, tmp_path):
    entry, file = tmp_path / "cache/entry", tmp_path / "tuning/device.json"
    monkeypatch.setattr(tuning, "file_for", lambda device: file)
    for content in (b"one", b"two"):
        cache.write_entry(entry, content)
        tuning.save(device, tuning.Tuning())
    assert windows.refused == []
    with entry.open():
        cache.write_entry(entry, b"three")
    assert cache.read_entry(entry) == b"two"
    assert sorted(files_in(tmp_path)) == ["cache/entry", "tuning/device.json"]


# Only clnet loses them, since its libraries have their own code for Windows.
WITHOUT_POSIX = """
import builtins, os, signal, sys

LACKING = {
    "os": "fork register_at_fork sched_getaffinity sysconf statvfs ST_NOEXEC preadv pread posix_fadvise "
    "chown fchmod getuid geteuid getpgrp killpg setsid uname O_NOFOLLOW O_DIRECTORY",
    "signal": "SIGKILL SIGUSR1 SIGUSR2 SIGHUP SIGPIPE SIGALRM SIGCHLD SIGQUIT setitimer pthread_sigmask",
}

class StandIn:
    def __init__(self, module, **changed):
        vars(self).update(changed, _module=module)

    def __getattr__(self, name):
        if name in LACKING.get(self._module.__name__, "").split():
            raise AttributeError(name)
        return getattr(self._module, name)

stand_ins = {"os": StandIn(os, name="nt"), "signal": StandIn(signal), "sys": StandIn(sys, platform="win32")}
plain_import = builtins.__import__

def without_posix(name, scope=None, *arguments, **options):
    if str(getattr((scope or {}).get("__spec__"), "name", "")).startswith("clnet"):
        if name in ("fcntl", "resource", "pwd", "grp", "termios"):
            raise ModuleNotFoundError(name)
        if name in stand_ins:
            open(os.environ["IMPORTERS"], "a").write(scope["__spec__"].name + "\\n")
            return stand_ins[name]
    return plain_import(name, scope, *arguments, **options)

builtins.__import__ = without_posix
"""


@pytest.mark.parametrize("page", sweep(["--no-report", "--report"], "--no-report"))
def test_a_run_needs_no_call_that_windows_lacks(page, command, device, tmp_path):
    arguments = jobs.as_arguments("activity", tmp_path)
    assert command("convert", arguments[2], "data.gctx")[0] == 0
    arguments[2] = "data.gctx"
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX)
    search_path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = python("-m", "clnet", *arguments, "-o", "out", page, PYTHONPATH=search_path, IMPORTERS="importers")
    assert done.returncode == 0, done.stderr
    assert clnet.read_result("out").record["device"]["name"] == device.name
    assert (tmp_path / "out/report.html").exists() == (page == "--report")
    assert {"clnet.results.lock", "clnet.read.hdf5.probe"} <= set(Path("importers").read_text().split())
