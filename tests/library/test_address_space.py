"""Under `ulimit -v`, a run works or names the limit."""

import os
import resource
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import clnet
from clnet.engine.probe import open_tested
from clnet.util.address_space import addresses_held
from clnet.util.machine import cores
from support import missing, sweep, write_matrix

pytestmark = pytest.mark.usefixtures("device")
COMMAND = "-m", "clnet", "run", "nmf", "m.tsv", "-k", "2", "--runs", "2"
CALL = "-c", "import clnet; clnet.run('nmf', 'm.tsv', k=2, runs=2).save('m.nmf')"


def small_matrix():
    return clnet.Matrix(np.random.default_rng(0).uniform(1, 9, (12, 8)), [f"g{row}" for row in range(12)])


def under_limit(kilobytes, arguments, folder):
    write_matrix(folder / "m.tsv", small_matrix())
    shell = "sh", "-c", f'ulimit -v {kilobytes} && exec "$@"', "sh"
    environment = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    command = [*shell, sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("kilobytes", "way"),
    sweep(
        [(size, way) for size in range(1_000_000, 4_000_001, 500_000) for way in ("command", "call")],
        (1_500_000, "call"),
        (2_000_000, "command"),
    ),
)
def test_auto_works_and_says_why_if_it_does_without_the_device(kilobytes, way, tmp_path):
    done = under_limit(kilobytes, COMMAND if way == "command" else CALL, tmp_path)
    assert done.returncode == 0, done.stderr
    is_on_numpy = clnet.read_result(tmp_path / "m.nmf").record["device"]["kind"] == "numpy"
    assert (f"ulimit -v {kilobytes}" in done.stderr) == is_on_numpy
    assert is_on_numpy or kilobytes > 1_500_000


def test_blas_needs_no_more_room_once_clnet_is_imported(tmp_path):
    """Without room for its first buffer, it retries for ever or ends the process."""
    program = """
import mmap, numpy as np, clnet, scipy.linalg.blas as blas
from clnet.util.address_space import address_limit, addresses_held
rest = mmap.mmap(-1, address_limit() - addresses_held() - (16 << 20))
square = np.ones((300, 300))
print(blas.dgemm(1, square, square @ square)[0, 0])
"""
    assert under_limit(1_000_000, ("-c", program), tmp_path).stdout == "90000.0\n"


@contextmanager
def with_room_for(size):
    earlier = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (addresses_held() + size, earlier[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, earlier)


def test_the_compiler_is_not_started_without_room(device):
    with with_room_for(100 << 20), pytest.raises(clnet.DeviceError, match=r"compiler.*ulimit -v \d+"):
        open_tested(device)


def test_a_buffer_past_the_limit_is_an_error_and_not_an_abort(every_device):
    engine = open_tested(every_device[-1])
    if engine.device.kind != "cpu":
        missing("the CPU has no driver")
    with with_room_for(400 << 20), pytest.raises(clnet.DeviceError, match=r"537 MB more.*ulimit -v"):
        engine.zeros(1 << 29, "uint8")


def test_running_out_names_the_limit_if_there_is_one(command, tmp_path, monkeypatch):
    monkeypatch.setattr("clnet.api.run.read_inputs", lambda *given: np.empty(1 << 50, np.uint8))
    write_matrix(tmp_path / "m.tsv", small_matrix())
    assert "ran out of memory" in command(*COMMAND[2:])[2]
    with with_room_for(1 << 36):
        assert "ulimit -v" in command(*COMMAND[2:])[2]
        with pytest.raises(MemoryError, match="ulimit -v"):
            clnet.run("nmf", "m.tsv", k=2)


def test_many_cores_get_only_the_threads_that_there_is_room_for(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(128))
    assert cores() == 128
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (4 << 30, 4 << 30))
    assert cores() == 4
