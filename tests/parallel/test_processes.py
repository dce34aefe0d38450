"""The command on two PoCL devices and on real MPI ranks."""

import json
import re
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jobs import JOBS, as_arguments, finish, start, tables_in
from support import sweep

TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}


def succeed(arguments, folder, *options, **settings):
    status, messages = finish(start(*arguments, "-o", folder, *options, **settings))
    assert status == 0, messages
    assert messages.count("Done in") == 1
    return json.loads((folder / "run.json").read_text())["devices"]


@pytest.mark.parametrize("job", sweep(["aracne", "forest", "connect", "cmi"], "aracne"))
def test_two_devices_give_the_same_bytes(job, command, every_device, tmp_path):
    arguments = as_arguments(job, tmp_path)
    cpu = every_device[-1].index
    assert command(*arguments, "-o", "one", "--device", 0)[0] == 0
    used = succeed(arguments, tmp_path / "two", "--device", f"{cpu},{cpu + 1}", **TWO_DEVICES)
    assert [(each["index"], each["items"] > 0) for each in used] == [(cpu, True), (cpu + 1, True)]
    assert tables_in(tmp_path / "two") == tables_in(tmp_path / "one")


@pytest.mark.parametrize(
    ("job", "count"),
    sweep(
        [
            ("aracne", 1),
            ("aracne", 2),
            ("aracne", 3),
            ("connect", 3),
            ("cmi", 3),
            ("forest", 2),
            ("forest", 3),
        ],
        ("aracne", 3),
        ("forest", 2),
    ),
)
def test_ranks_give_the_same_bytes(job, count, command, every_device, ranks, tmp_path):
    arguments = as_arguments(job, tmp_path)
    assert command(*arguments, "-o", "one", "--device", 0)[0] == 0
    used = succeed(arguments, tmp_path / "ranks", before=ranks(count))
    assert [each["items"] > 0 for each in used] == [True] * count
    assert tables_in(tmp_path / "ranks") == tables_in(tmp_path / "one")


@pytest.mark.parametrize("count", sweep([2, 3], 2))
def test_ranks_split_an_nmf(count, command, ranks, tmp_path):
    arguments = [*as_arguments("nmf", tmp_path)[:3], "-k", 3, "-i", 100]
    assert command(*arguments, "-o", "whole")[0] == 0
    assert len(succeed(arguments, tmp_path / "split", before=ranks(count))) == count
    for name in ("W.tsv", "H.tsv"):
        whole, split = (pd.read_table(tmp_path / each / name, index_col=0) for each in ("whole", "split"))
        assert 0 < np.linalg.norm(split - whole) < 1e-5 * np.linalg.norm(whole)


PATCHED = """
import os, sys
import clnet.cli, clnet.data.storage
from clnet_aracne.resampler import Resampler

def fail(*arguments):
    raise clnet.DeviceError("The card fell out.")

if "1" in (os.environ.get("PMI_RANK"), os.environ.get("OMPI_COMM_WORLD_RANK")):
    Resampler.vote = fail
clnet.data.storage.MOST_LOADED_CELLS = 0
clnet.Matrix.values = property(fail) if "connect" in sys.argv else clnet.Matrix.values
clnet.cli.main(sys.argv[4:])
"""


def test_a_ranks_failure_ends_all_with_one_message(ranks, tmp_path):
    arguments = *as_arguments("aracne", tmp_path), "--resamples", 60_000, "-o", tmp_path / "out", "-q"
    status, messages = finish(start(*arguments, before=[*ranks(3), sys.executable, "-c", PATCHED]))
    assert status == 1
    assert re.findall("Error.*?out.|Traceback", messages.replace("\n", " ")) == [
        re.search(r"Error: On rank 1 \(\S+\): The card fell out.", messages)[0]
    ]
    assert not (tmp_path / "out/run.json").exists()


def test_each_rank_opens_a_large_reference_for_itself(command, ranks, tmp_path):
    import h5py

    arguments, data = as_arguments("connect:wtcs", tmp_path), JOBS["connect:wtcs"][0]
    assert command(*arguments, "-o", "text")[0] == 0
    with h5py.File(path := tmp_path / "data.gctx", "w") as file:
        file["0/DATA/0/matrix"] = data.values.T.astype(np.float32)
        file["0/META/ROW/id"], file["0/META/COL/id"] = np.array(data.genes, "S"), np.array(data.samples, "S")
    arguments[2] = path
    succeed(arguments, tmp_path / "disk", before=[*ranks(2), sys.executable, "-c", PATCHED])
    assert tables_in(tmp_path / "disk") == tables_in(tmp_path / "text")


def test_bad_input_is_said_once(ranks, tmp_path):
    status, messages = finish(start("run", "aracne", tmp_path / "x", "-o", tmp_path / "o", before=ranks(3)))
    assert status == 2
    assert messages.count("there is no such file") == 1


def test_ranks_without_mpi4py_are_an_error(ranks, tmp_path):
    hidden = "import sys, clnet.cli; sys.modules['mpi4py'] = None; clnet.cli.main(sys.argv[4:])"
    arguments = *as_arguments("aracne", tmp_path), "-o", tmp_path / "out"
    status, messages = finish(start(*arguments, before=[*ranks(3), sys.executable, "-c", hidden]))
    assert status == 2
    assert messages.count("Install clnet's mpi extra") == 1
    assert not (tmp_path / "out").exists()


def test_ranks_that_cannot_find_each_other_are_an_error(ranks, tmp_path):
    arguments = *as_arguments("activity", tmp_path), "--device", "numpy"
    alone = {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 0}
    status, messages = finish(start(*arguments, "-o", tmp_path / "out", **alone))
    assert status == 2
    assert messages.count("cannot find each other") == 1
    succeed(arguments, tmp_path / "out", **alone, CLNET_NO_MPI=1)


def test_stopped_ranks_resume_as_one_process(command, ranks, tmp_path):
    arguments = *as_arguments("aracne", tmp_path, ranking=False, resamples=200), "--device", "numpy"
    process = start(*arguments, "-o", tmp_path / "out", before=ranks(2), CLNET_CHECKPOINT_SECONDS=0.05)
    while process.poll() is None and not any(Path(tmp_path, "out").glob("*/*.npz")):
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    finish(process)
    status, _, messages = command(*arguments[:-2], "-o", "out", "--resume")
    assert status == 0
    assert messages.count("Resuming from") == 1
    assert command(*arguments[:-2], "-o", "calm")[0] == 0
    assert tables_in(tmp_path / "out") == tables_in(tmp_path / "calm")
