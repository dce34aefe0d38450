"""A small job for each kind of shared work, and ways to start and stop it.

The data is whole numbers from clnet's own streams, so that it is the same on every machine.
"""

import os
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import clnet
from clnet import ops
from clnet.util.messages import Reporter
from support import run_on, write_matrix


def numbers(name, rows, columns, most):
    keys = ops.random_keys(0, [f"{name}{row}" for row in range(rows)], columns)
    return (keys % np.uint64(most)).astype(np.float64)


def expression(genes, samples):
    """Each gene follows one of the first ten."""
    drivers = numbers("driver", 10, samples, 100)
    return clnet.Matrix(drivers[np.arange(genes) % 10] + numbers("noise", genes, samples, 60), names(genes))


def names(stop, start=0):
    return [f"g{row}" for row in range(start, stop)]


def changes(profiles):
    return clnet.Matrix(numbers("change", 40, profiles, 2001) - 1000, names(40))


QUERY = {"up": names(7), "down": names(14, 7)}
REGULON = [(f"g{row % 10}", f"g{row}") for row in range(10, 60)]
JOBS = {
    "aracne": (expression(60, 120), {"regulators": names(20), "resamples": 30, "ranking": True}),
    "forest": (expression(60, 120), {"regulators": names(20), "trees": 20, "ranking": True}),
    "cmi": (expression(30, 300), {"regulators": names(2), "fdr": 1}),
    "connect": (changes(9000), QUERY),
    "connect:sscmap": (changes(9000), QUERY | {"null": "sscmap"}),
    "connect:sampled": (changes(1100), QUERY | {"null": "monte-carlo", "draws": 500, "stability": True}),
    "connect:wtcs": (changes(100), QUERY | {"score": "wtcs"}),
    "activity": (expression(60, 90), {"regulon": REGULON, "min_targets": 3}),
    "nmf": (expression(50, 12), {"k": "2-3", "runs": 3, "iterations": 120, "stable_tests": 3}),
    "programs": (expression(30, 50), {"k": 3, "runs": 6, "genes": 20, "density_threshold": 2}),
}


class CutError(Exception):
    pass


class Cutter(Reporter):
    """Ends a run once this ``share`` of its shared work is done."""

    def __init__(self, share):
        self.share = share

    @contextmanager
    def track(self, description, total):
        done = 0

        def advance(amount):
            nonlocal done
            done += amount
            if description not in ("Drawing the null", "Correlating") and done >= self.share * total:
                raise CutError

        yield advance


def run(job, engines=(None,), folder=None, share=np.inf, **changed):
    """With a ``folder``, it keeps a checkpoint there and resumes from it."""
    data, options = JOBS[job] if isinstance(job, str) else job[1:]
    name = job.partition(":")[0] if isinstance(job, str) else job[0]
    data = changed.pop("data", data)
    if folder:
        folder.mkdir(exist_ok=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?!.*checkpoint)", clnet.ClnetWarning)
        return run_on(engines, name, data, options | changed, folder, Cutter(share))


def assert_same(first, second, within=0):
    assert list(first) == list(second)
    assert max(len(first[name]) for name in first) > 5
    for name in first:
        if within and name == "runs":  # rounding can end a run an iteration later
            continue
        close = {"rtol": within, "atol": within} if within else {"check_exact": True}
        pd.testing.assert_frame_equal(first[name], second[name], **close)


def as_arguments(job, folder, **changed):
    """The job's files, written to the folder, and what follows ``clnet`` to run it."""
    (data, options), name = JOBS[job], job.partition(":")[0]
    arguments = ["run", name, write_matrix(folder / "data.tsv", data)]
    for option, value in (options | changed).items():
        if value is False:
            continue
        if isinstance(value, list):
            lines = [each if isinstance(each, str) else "\t".join(each) for each in value]
            (value := folder / f"{option}.txt").write_text("\n".join(lines) + "\n")
        arguments += ["--" + option.replace("_", "-"), *([] if value is True else [value])]
    return arguments


def start(*arguments, before=(), **variables):
    """``clnet`` in a process of its own, with its messages on a pipe."""
    command = [*before, sys.executable, "-m", "clnet", *arguments]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(
        list(map(str, command)),
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )


def finish(process):
    """Its exit status and its messages."""
    try:
        messages = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    return process.returncode, messages


def tables_in(folder):
    tables = {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*.tsv")}
    assert max(table.count(b"\n") for table in tables.values()) > 10
    return tables
