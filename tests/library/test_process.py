"""A run leaves the calling program's signal handlers, environment and own use of OpenCL as they were."""

import ctypes
import faulthandler
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from clnet.engine.handlers import keeping_signal_handlers
from support import python

PROGRAM = """
import faulthandler, json, os, signal, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np

def environments():
    inherited = subprocess.run(["env", "-0"], capture_output=True, text=True).stdout
    return sorted([f"{name}={value}" for name, value in os.environ.items()] + inherited.split("\\0"))

def has_children():
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True

heard = []
names = "SIGUSR1", "SIGHUP", "SIGINT", "SIGTERM", "SIGXCPU"
for name in names:
    signal.signal(signal.Signals[name], lambda number, frame: heard.append(signal.Signals(number).name))
faulthandler.register(signal.SIGUSR2)  # a handler in C
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # as a batch job is, which limits PoCL's threads
before = environments()

import clnet

def run(device):
    values = np.random.default_rng(0).normal(size=(12, 40))
    return clnet.run("activity", values, regulon={"0": list("123456789")}, min_targets=3, device=device)

with ThreadPoolExecutor(3) as threads:
    results = list(threads.map(run, [0, 0, "numpy"]))
clnet.run("nmf", np.eye(4) + 1, k=2, runs=2, iterations=2, device="numpy")  # which limits BLAS's threads
changed = sorted(set(environments()) ^ set(before))
for name in [*names, "SIGUSR2"]:
    signal.raise_signal(signal.Signals[name])

import pyopencl as cl

context = cl.create_some_context(interactive=False)
theirs = cl.Program(context, "kernel void theirs(global int *out) { *out = 1; }").build(cache_dir=False)
print(json.dumps({
    "heard": heard, "changed": changed, "children": has_children(), "theirs": theirs.kernel_names,
    "same": [results[2]["activity"].equals(each["activity"]) for each in results],
    "device": results[0].record["device"],
}))
"""


@pytest.mark.usefixtures("device")
def test_first_runs_on_three_threads_leave_a_program_as_it_was(tmp_path):
    done = python("-c", PROGRAM, POCL_CACHE_DIR=tmp_path)
    assert done.returncode == 0, done.stderr
    after_runs = json.loads(done.stdout)
    assert after_runs["heard"] == ["SIGUSR1", "SIGHUP", "SIGINT", "SIGTERM", "SIGXCPU"]
    assert "most recent call first" in done.stderr
    assert after_runs["changed"] == []
    assert not after_runs["children"]
    assert after_runs["theirs"] == "theirs"
    assert after_runs["same"] == [True] * 3
    if "Portable" in after_runs["device"]["platform"]:
        assert after_runs["device"]["compute_units"] == 1


@pytest.fixture
def heard():
    """The SIGUSR1s that Python's handler has got."""
    heard = []
    earlier = signal.signal(signal.SIGUSR1, lambda *_: heard.append("first"))
    yield heard
    signal.signal(signal.SIGUSR1, earlier)


def take_as_a_driver_would():
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGUSR1, libc.getpid)


def test_a_later_thread_does_not_put_the_drivers_handler_back(heard):
    with ThreadPoolExecutor(1) as other:
        with keeping_signal_handlers:
            take_as_a_driver_would()
            other.submit(keeping_signal_handlers.__enter__).result()
        other.submit(keeping_signal_handlers.__exit__).result()
    signal.raise_signal(signal.SIGUSR1)
    assert heard == ["first"]


def test_a_handler_that_the_program_sets_meanwhile_stays(heard):
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    with keeping_signal_handlers:
        signal.signal(signal.SIGUSR1, lambda *_: heard.append("second"))
    signal.raise_signal(signal.SIGUSR1)
    assert heard == ["second"]


def test_a_handler_in_c_that_the_program_sets_meanwhile_stays(heard, tmp_path):
    with (tmp_path / "stack").open("w") as file:
        with keeping_signal_handlers:
            faulthandler.register(signal.SIGUSR1, file)
        signal.raise_signal(signal.SIGUSR1)
        faulthandler.unregister(signal.SIGUSR1)
    assert "most recent call first" in (tmp_path / "stack").read_text()
