"""A stranger's page, through the command line: a failure in it never costs the tables."""

import json
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import clnet
from clnet.util.machine import cores
from jobs import finish, start
from support import python

PLUGIN = """
import os, time
import clnet

@clnet.hookimpl
def clnet_algorithms():
    return [clnet.Algorithm(name="odd", summary="Test.", function="theirs:odd", report={report!r})]

def odd(data, context):
    context.warn("Mind <this>.")
    context.summarise("Found it.")
    return {{"sums": {{"gene": data.genes, "sum": data.values.sum(axis=1)}}}}

def report(result, page):
    print("A plugin may print.")
    page.figure("sound", "Sound", "", lambda figure: figure.text(0, 0, result.columns("sums")["gene"][0]))
    {more}
"""
SUMS = "gene\tsum\nNA\t3\n007\t7\n"


@pytest.fixture
def plugin(install, monkeypatch, command):
    monkeypatch.delenv("CLNET_NO_REPORT")
    Path("x.tsv").write_text("gene\ta\tb\nNA\t1\t2\n007\t3\t4\n")
    return lambda more="", report="theirs:report": install(PLUGIN.format(more=more, report=report))


def files():
    return {
        str(file.relative_to("x.odd")): file.read_bytes()
        for file in Path("x.odd").rglob("*")
        if file.is_file()
    }


def test_a_page_is_rebuilt_from_the_folder_alone(plugin, command):
    plugin()
    status, output, messages = command("run", "odd", "x.tsv")
    assert status == 0
    assert output == ""
    assert messages.splitlines()[-1] == "Open x.odd/report.html in a browser."
    first = files()
    assert set(first) == {"run.json", "sums.tsv", "report.html", "figures/sound.svg", "figures/sound.pdf"}
    page = first["report.html"].decode()
    assert (
        page.index("Found it.")
        < page.index("Mind &lt;this&gt;.")
        < page.index(">NA</text>")
        < page.index("theirs 1.2")
    )

    for name in ("x.tsv", "x.odd/report.html", "x.odd/figures/sound.pdf"):
        Path(name).unlink()
    assert command("report", "x.odd")[0] == 0
    assert files() | {"run.json": first["run.json"]} == first


def test_no_report_writes_none_and_a_page_can_follow(plugin, command, drawn_here):
    plugin(report=None)
    assert command("run", "odd", "x.tsv", "--no-report")[0] == 0
    assert set(files()) == {"run.json", "sums.tsv"}
    assert command("run", "odd", "x.tsv", "--resume")[0] == 0
    assert "<td>007</td>" in files()["report.html"].decode()


def test_a_part_that_fails_costs_no_other(plugin, command):
    crash = 'page.figure("b", "Crashing", "", lambda figure: os._exit(7))' if cores() > 1 else "pass"
    plugin(
        f'page.figure("a", "Raising", "", lambda figure: 1 / 0); {crash}; page.table("Ragged", "", 5); absent'
    )
    status, _, messages = command("run", "odd", "x.tsv")
    assert status == 0
    assert files()["sums.tsv"].decode() == SUMS
    assert "figures/sound.pdf" in files()
    told = ["ZeroDivisionError", "did not return tables", "NameError"]
    if cores() > 1:
        told.append("status 7")
    for reason in told:
        assert reason in messages
        assert reason in files()["report.html"].decode()
    assert command("report", "x.odd")[0] == 1


def test_a_crash_of_the_whole_page_costs_no_table(plugin, command):
    plugin("os.kill(os.getpid(), 9)")
    status, _, messages = command("run", "odd", "x.tsv")
    assert status == 0
    assert set(files()) == {"run.json", "sums.tsv"}
    assert files()["sums.tsv"].decode() == SUMS
    assert "The tables in x.odd are whole, but there is no report" in messages
    assert "clnet report x.odd" in messages
    assert messages.index("Found it.") < messages.index("there is no report")  # it waits for no page


def test_a_signal_while_drawing_costs_no_table_and_leaves_no_process(plugin):
    slow = 'open("pid", "w").write(str(os.getpid())), os.rename("pid", "drawing"), time.sleep(600)'
    plugin(f'page.figure("slow", "Slow", "", lambda figure: ({slow}))')
    process = start("run", "odd", "x.tsv")
    while not Path("drawing").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    status, messages = finish(process)
    assert status == 143
    assert set(files()) == {"run.json", "sums.tsv"}
    assert "The tables in x.odd are whole" in messages
    state = Path(f"/proc/{Path('drawing').read_text()}/stat")
    with suppress(OSError):  # then it is gone
        while state.read_text().rpartition(")")[2].split()[0] == "R":
            time.sleep(0.02)
        assert state.read_text().rpartition(")")[2].split()[0] in "ZX"


@pytest.mark.filterwarnings("ignore:Mind")
def test_a_users_own_file_and_an_absent_plugin_are_told(plugin):
    plugin()
    Path("x.odd").mkdir()
    Path("x.odd/report.html").write_text("mine")
    with pytest.warns(clnet.ClnetWarning, match="report.html, which is not clnet's to replace"):
        clnet.run("odd", "x.tsv").save("x.odd")
    assert files()["report.html"] == b"mine"
    assert files()["sums.tsv"].decode() == SUMS

    record = json.loads(files()["run.json"]) | {"package": {"name": "gone", "version": "1"}}
    Path("x.odd/run.json").write_text(json.dumps(record))
    with pytest.warns(clnet.ClnetWarning, match="Its figures need the package gone"):
        assert "<td>007</td>" in clnet.read_result("x.odd").report().html


@pytest.mark.parametrize(
    ("given", "message"),
    [("absent", "there is no such folder"), ("x.tsv", "this is a file"), (".", "no run.json")],
)
def test_report_needs_a_result_folder(plugin, command, given, message):
    status, _, messages = command("report", given)
    assert status == 2
    assert message in messages
    assert not (Path("absent").exists())


@pytest.mark.filterwarnings("ignore:Mind")
def test_a_failed_rebuild_keeps_the_earlier_page(plugin, command, drawn_here):
    plugin()
    clnet.run("odd", "x.tsv").save("x.odd")
    Path("x.odd/sums.tsv").write_text(SUMS.rpartition("007")[0])
    before = files()
    status, _, messages = command("report", "x.odd")
    assert status == 1
    assert files() == before
    assert "it had 2 rows, and has 1" in messages
    assert "the earlier report stays" in messages


def test_the_renderer_does_not_rerun_a_script_nor_mind_a_python_that_prints_as_it_starts(plugin, site):
    plugin(report=None)
    (site / "sitecustomize.py").write_text("print('[site] loaded', end='', flush=True)")
    script = "import clnet.cli\nopen('starts', 'a').write('+')\nclnet.cli.main(['run', 'odd', 'x.tsv'])"
    Path("script.py").write_text(script)
    assert python("script.py").returncode == 0
    assert "report.html" in files()
    assert Path("starts").read_text() == "+"


FRAMES = """
import numpy as np, pandas as pd

def odd(data, context):
    context.add_figure_data("bad name", lambda: {"x": [1]})
    context.add_figure_data("failing", lambda: 1 / 0)
    kinds = {"string": "a", "boolean": True, "Int32": 3, "Float64": 0.5, "category": "c"}
    frame = pd.DataFrame({kind: pd.Series([cell, None], dtype=kind) for kind, cell in kinds.items()})
    return {"frame": frame.assign(key=np.array([1, 2**64 - 1], np.uint64))}
"""


def test_gaps_in_a_data_frame_read_back_and_bad_figure_data_costs_no_table(install, tmp_path):
    install(PLUGIN.format(more="", report=None) + FRAMES)
    with pytest.warns(clnet.ClnetWarning, match="will lack its figure data") as caught:
        result = clnet.run("odd", np.eye(2))
    result.save(tmp_path / "out")
    columns = clnet.read_result(tmp_path / "out").columns("frame")
    expected = [["a", None], [True, None], [3, None], [0.5, None], ["c", None], [1, 2**64 - 1]]
    assert [column.tolist() for column in columns.values()] == expected
    assert len(caught) == 2
    assert "<td>yes</td>" in result._repr_html_()
