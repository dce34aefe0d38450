"""clnet in the workers of a forked pool, whether or not their parent has used a device."""

import json
import os
import time

import pytest

import clnet
from clnet.engine.probe import open_tested
from support import python

PROGRAM = """
import json, multiprocessing, warnings
import numpy as np
import clnet

def run(device):
    values, regulon = np.random.default_rng(0).normal(size=(12, 40)), {"0": list("123456789")}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", clnet.ClnetWarning)
        try:
            result = clnet.run("activity", values, regulon=regulon, min_targets=3, device=device)
        except clnet.DeviceError as error:
            return {"said": str(error)}
    said = " ".join(str(each.message) for each in caught)
    return {"kind": result.record["device"]["kind"], "said": said, "table": result["activity"].to_csv()}

def in_a_pool(*devices):
    with multiprocessing.get_context("fork").Pool(1) as pool:  # which ends by killing its workers
        return pool.map_async(run, devices).get(timeout=120)

print(json.dumps([run("numpy"), *in_a_pool("auto"), run("auto"), *in_a_pool("auto", 0), run(0)]))
"""


def test_workers_use_the_device_if_they_can_and_else_numpy_and_leave_nothing(device, tmp_path):
    done = python("-c", PROGRAM, TMPDIR=tmp_path)
    assert done.returncode == 0, done.stderr
    on_numpy, early_worker, parent, late_worker, refused, parent_again = json.loads(done.stdout)
    assert [each["kind"] for each in (early_worker, parent, parent_again)] == [device.kind] * 3
    assert late_worker["kind"] == "numpy"
    assert {each["table"] for each in (early_worker, parent, late_worker, parent_again)} == {
        on_numpy["table"]
    }
    assert "fork" not in early_worker["said"] + parent_again["said"]
    assert "spawn" in late_worker["said"]
    assert "spawn" in refused["said"]
    assert list(tmp_path.iterdir()) == []


def test_a_folder_outlasts_a_fork_and_goes_when_its_process_is_killed(tmp_path):
    program = """
import os, signal, sys
from clnet.util.temporary import process_folder

(process_folder("a name; with $igns ") / "file").touch()
if not os.fork():
    sys.exit()
os.wait()
print(len(os.listdir(os.environ["TMPDIR"])), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert python("-c", program, TMPDIR=tmp_path).stdout == "1\n"
    for _ in range(600):
        if not any(tmp_path.iterdir()):
            break
        time.sleep(0.05)
    assert list(tmp_path.iterdir()) == []


def test_a_fork_releases_nothing_of_the_drivers(device):
    """NVIDIA's driver crashes if it does."""
    program = """
import gc, os, sys
from clnet.engine import memory, selection

class Witness:
    def __del__(self, write=os.write, getpid=os.getpid, parent=os.getpid()):
        write(1, b"parent " if getpid() == parent else b"child ")

gc.disable()
(finished,), (held,) = (selection.open_engines((0,), print) for _ in range(2))
finished.cycle, finished.witness, held.witness = finished, Witness(), Witness()
memory.context_of.witness = Witness()
del finished
if not os.fork():
    del held, memory.context_of
    gc.collect()
    sys.exit()
print(os.wait()[1], flush=True)
os._exit(0)
"""
    assert python("-c", program).stdout.split() == ["parent", "0"]


def test_a_fork_waits_for_an_import_that_a_run_on_another_thread_has_begun(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import __main__, time\n__main__.begun.set()\ntime.sleep(0.3)\nwhole = 1"
    )
    program = """
import os, sys, threading
from clnet.util.threads import in_background
begun = threading.Event()
in_background(lambda: __import__("slow"))
begun.wait()
if not os.fork():
    os._exit(0 if hasattr(sys.modules["slow"], "whole") else 1)
print(os.wait()[1])
"""
    assert python("-c", program, cwd=tmp_path).stdout == "0\n"


def test_an_engine_that_a_fork_has_inherited_refuses_and_does_not_hang(device, monkeypatch):
    engine = open_tested(device)
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(clnet.DeviceError, match="spawn"):
        engine.zeros(4, "uint32")
