"""Small helpers for the tests."""

import html
import importlib.util
import inspect
import os
import re
import subprocess
import sys
import warnings

import h5py
import numpy as np
import pytest
from hypothesis import given, settings

import clnet
from clnet.api.run import Request, drive
from clnet.api.state import RunState
from clnet.results import folder as folders
from clnet.util.messages import Reporter, Transcript

# Every device runs as both kinds, so a CPU also tests the layouts and work-groups meant for a GPU.
SHAPES = [("cpu", 1), ("gpu", 7), ("gpu", 64)]


def hdf5(path, datasets):
    with h5py.File(path, "w") as file:
        for name, value in datasets.items():
            file[name] = np.array(value, "S") if isinstance(value, list) else value
    return path


def sweep(cases, *by_default):
    """Parameters of which only those named run without --full. A tuple holds a case's several arguments."""
    cases = list(cases)
    assert all(case in cases for case in by_default)
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=[] if case in by_default else pytest.mark.full,
        )
        for case in cases
    ]


def missing(reason):
    """A machine may lack a tool, but CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def python(*arguments, cwd=None, **variables):
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)


def dependent_values(genes, samples, seed=0):
    """Genes that share two factors, from barely to closely."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=(genes, 2)) @ random.normal(size=(2, samples))
    return shared + random.normal(size=(genes, samples)) * random.uniform(0.05, 2, (genes, 1))


def dependent_matrix(genes, samples, seed=0):
    return clnet.Matrix(dependent_values(genes, samples, seed), [f"g{row:03}" for row in range(genes)])


def write_matrix(path, matrix):
    rows = [["gene", *matrix.samples], *([g, *v] for g, v in zip(matrix.genes, matrix.values, strict=True))]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def read_and_listen(data, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("always", clnet.ClnetWarning)
        matrix = clnet.read_matrix(data, **options)
    matrix.said = "\n".join(str(each.message) for each in caught if each.category is clnet.ClnetWarning)
    return matrix


def text_of(report):
    """The words of a page as it opens."""
    page = re.sub(r"<(script|style|template)\b.*?</\1>", "", report.html, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def contents(matrix):
    return list(matrix.genes), list(matrix.samples), matrix.values.tolist()


def annotations(table):
    return {title: values.tolist() for title, values in table.items()}


def needs(module):
    """A program that the project's output must suit, but that a developer may not have."""
    if importlib.util.find_spec(module) is None:
        missing(f"{module} is not installed")
    return importlib.import_module(module)


def given_examples(few, many, **strategies):
    """Like Hypothesis's `given`, with so `few` examples by default, and so `many` as well with --full."""

    def decorate(test):
        @pytest.mark.parametrize("examples", [few, pytest.param(many, marks=pytest.mark.full)])
        def run(examples, **fixtures):
            settings(max_examples=examples)(given(**strategies)(test))(**fixtures)

        names = [name for name in ["examples", *inspect.signature(test).parameters] if name not in strategies]
        run.__signature__ = inspect.Signature(
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY) for n in names
        )
        return run

    return decorate


def with_last_choices(engine):
    """As if tuning had found every last choice the fastest."""
    engine.choose = lambda *files, **choices: {name: values[-1] for name, values in choices.items()}
    return engine


def new_context(seed=0):
    """A context outside any run. Its `warnings` are those said so far."""
    transcript = Transcript(Reporter())
    context = clnet.Context(RunState(transcript, seed))
    context.warnings = transcript.warnings
    return context


def run_on(engines, algorithm, data, options, folder=None, reporter=None):
    """A run on engines of the test's own. With a folder, it keeps a checkpoint there and resumes from it."""
    request = Request(algorithm, data, options, lambda: engines, folder=folder, resume=True)
    return drive(request, RunState(Transcript(reporter or Reporter()))).result


def files_in(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def write_report(folder, files):
    folders.write_report(folder, files, seconds=0, is_whole=True, reporter=Reporter())
