"""clnet in a program that has threads, and settings, of its own."""

import ast
import logging
import multiprocessing
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from types import ModuleType

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import clnet
from clnet import ops
from clnet.read.formats import xlsx
from clnet.report import figures
from clnet.util import locks
from support import python, sweep

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
ROOT = Path(__file__).parents[2]
RUNS = ["aracne", "forest", "cmi", "activity", "activity", "connect", "connect:exact", "nmf", "programs"]
OTHER_CALLS = ["x.xlsx", "x.xlsx", "x.feather", "x.csv", "x.mtx", "ops", "prepare", "select", "networks"]


@pytest.mark.parametrize("device", sweep(["numpy", "auto"], "numpy"))
def test_first_calls_from_threads_give_serial_results_and_leave_the_process_as_it_was(device, tmp_path):
    program = Path(__file__).with_name("threaded_program.py")
    terminal = {"FORCE_COLOR": 1, "TERM": "xterm"}  # so that progress is shown as a bar
    done = python(program, tmp_path, device, *RUNS, *OTHER_CALLS, OPENBLAS_NUM_THREADS=2, **terminal)
    assert done.stdout == "as before\n", done.stderr[-3000:]


@pytest.mark.parametrize("module", ["scipy.sparse", "pandas", "anndata"])
def test_a_library_that_another_thread_has_half_imported_does_no_harm(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, ModuleType(module))
    assert clnet.read_matrix(np.eye(2)).values.tolist() == [[1, 0], [0, 1]]


def unguarded_imports(code):
    """The lines at which functions import SciPy outside ``importing``."""

    def imports_in(nodes):
        found = (each for node in nodes for each in ast.walk(node))
        found = (each for each in found if isinstance(each, ast.Import | ast.ImportFrom))
        return {each.lineno for each in found if ast.unparse(each).split()[1].startswith("scipy")}

    nodes = list(ast.walk(ast.parse(code)))
    guards = [n for n in nodes if isinstance(n, ast.With) and "importing()" in ast.unparse(n.items[0])]
    return imports_in(node for node in nodes if isinstance(node, ast.FunctionDef)) - imports_in(guards)


def test_no_function_imports_scipy_without_the_lock():
    assert unguarded_imports("def f():\n with importing():\n  import scipy\n from scipy import fft") == {4}
    codes = {file: file.read_text() for top in ("clnet", "plugins") for file in (ROOT / top).rglob("*.py")}
    assert [file for file, code in codes.items() if "scipy" in code and unguarded_imports(code)] == []


@contextmanager
def paused(work):
    """Run ``work(pause)`` on a thread. It stays in ``pause`` until the block ends or sets the event."""
    inside, go_on = Event(), Event()

    def pause(*_):
        inside.set()
        assert go_on.wait(60)

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(work, pause)
        call.add_done_callback(lambda _: inside.set())
        try:
            inside.wait()
            yield go_on
        finally:
            go_on.set()
        call.result()


def within(manager):
    def work(pause):
        with manager():
            pause()

    return work


def drawing(draw):
    return figures.draw_figure("test", draw, 1, 1)


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def succeeds_in_a_fork(check):
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not check()))
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


def test_a_figure_that_is_begun_during_another_and_ends_later_leaves_the_callers_settings():
    has_begun, first_has_ended = Event(), Event()

    def draw(figure):
        has_begun.set()
        first_has_ended.wait()
        sizes.append(mpl.rcParams["font.size"])

    sizes, level = [], logging.getLogger("matplotlib").level
    with mpl.rc_context({"font.size": 21}), ThreadPoolExecutor(1) as pool:
        with paused(drawing):
            second = pool.submit(drawing, draw)
            has_begun.wait(0.2)
        first_has_ended.set()
        second.result()
        assert (sizes, mpl.rcParams["font.size"], logging.getLogger("matplotlib").level) == ([8], 21, level)


def test_what_the_caller_sets_while_a_figure_is_drawn_stays():
    with mpl.rc_context({"font.size": 21, "lines.linewidth": 7}):
        with paused(drawing):
            mpl.rcParams.update({"font.size": 22, "grid.color": "red"})
            warnings.filterwarnings("error", "the caller's")
        assert [mpl.rcParams[key] for key in ("font.size", "grid.color", "lines.linewidth")] == [22, "red", 7]
    assert warnings.filters[0][1].pattern == "the caller's"


def test_a_filter_that_the_caller_sets_while_a_workbook_is_read_stays(tmp_path, monkeypatch):
    pd.DataFrame({"a": [1.5, 2], "b": [3, 4]}, ["x", "y"]).to_excel(tmp_path / "x.xlsx")
    before, choose = list(warnings.filters), xlsx._choose

    def read(pause):
        monkeypatch.setattr(xlsx, "_choose", lambda *arguments: pause() or choose(*arguments))
        clnet.read_matrix(tmp_path / "x.xlsx")

    with paused(read):
        warnings.filterwarnings("error", "the caller's")
    assert warnings.filters[0][1].pattern == "the caller's"
    assert warnings.filters[1:] == before


def test_the_last_thread_to_need_one_blas_thread_restores_the_limit_and_so_does_a_fork():
    before, first = threadpool_limits(2, "blas"), ExitStack()
    try:
        first.enter_context(ops.one_blas_thread())
        with paused(within(ops.one_blas_thread)):
            first.close()
            assert blas_threads() == {1}
            assert succeeds_in_a_fork(lambda: blas_threads() == {2})
        assert blas_threads() == {2}
    finally:
        before.restore_original_limits()


def test_a_fork_finds_no_lock_held_even_if_it_could_not_wait(monkeypatch):
    drawing(id)
    with paused(drawing), paused(within(ops.importing)):
        monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.01)

        def check():
            locks.PATIENCE_SECONDS = -1
            with ops.importing():
                return drawing(id).files

        assert succeeds_in_a_fork(check)


def test_a_fork_waits_for_a_figure_and_so_has_the_callers_settings():
    with mpl.rc_context({"font.size": 21}), paused(drawing) as go_on:
        assert mpl.rcParams["font.size"] != 21
        go_on.set()
        assert succeeds_in_a_fork(lambda: mpl.rcParams["font.size"] == 21)


def test_an_import_does_not_wait_for_ever_for_a_thread_that_waits_for_it(monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.01)
    with paused(within(ops.importing)):
        assert clnet.__getattr__("ops") is ops
