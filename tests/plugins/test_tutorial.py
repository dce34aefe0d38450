"""docs/plugins.md, followed block by block."""

import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import eye_array

import clnet

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
INSTALL = "python -m pip install -e . pytest\n"


def last_version(path):
    return re.findall(rf"(?ms)^((?:#|//) {path}\n.*?)^```", PAGE)[-1]


def test_the_tutorial_works_as_written(tmp_path, install_project, every_device):
    folder = tmp_path

    def shell(script):
        variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        variables |= {
            "CLNET_NO_REPORT": "" if " demo " in script else "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        run = subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    outputs, shown = [], 0
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE):
        if language == "sh":
            outputs.append(shell(block.removesuffix(INSTALL)))
            if block.endswith(INSTALL):
                install_project(folder := folder / re.search(r"(?m)^cd (.+)", block)[1])
        elif language == "text":
            assert outputs[-1] == block
            shown += 1
        else:
            path, remark, code = re.match(r"(?s)(?:#|//) ([\w./]+),? ?(.*?)\n(.*)", block).groups()
            if remark == "as generated":
                assert (folder / path).read_text() == code
            else:
                (folder / path).write_text(block)
    assert len(outputs) == 4
    assert shown == 2
    assert "3 passed" in outputs[2]
    assert "The most widely expressed" in (folder / "demo/expressed/report.html").read_text()


@pytest.fixture
def tutorial(install, site):
    """Installs the tutorial's finished algorithm, with one piece of its text replaced."""

    def tutorial(sound="", faulty=""):
        install("", "clnet_expressed")
        for name in ("__init__.py", "algorithm.py", "count.cl", "report.py"):
            text = last_version(f"clnet_expressed/{name}")
            (site / "clnet_expressed" / name).write_text(text.replace(sound, faulty))

    return tutorial


@pytest.mark.kernel
def test_the_tutorials_kernel_and_twin_count_rightly(tutorial, backend_engine):
    tutorial()
    from clnet_expressed.algorithm import in_numpy, on_device

    values = np.tri(9, dtype=np.float32)
    counts = on_device(backend_engine, values, 0.5) if backend_engine else in_numpy(values, 0.5)
    assert counts.tolist() == list(range(1, 10))


def test_the_tutorial_never_holds_a_sparse_matrix_dense(tutorial, where):
    tutorial()
    data = clnet.Matrix(eye_array(5000, 10_000, format="csc"))
    clnet.run("expressed", np.eye(3), device=where)  # so that imports are not counted
    tracemalloc.start()
    try:
        counts = clnet.run("expressed", data, device=where)["counts"]["samples"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (counts == 1).all()
    assert peak < 5000 * 10_000 * 8 / 3


def test_the_tutorials_race_is_found(tutorial, every_device):
    tutorial(*re.search(r"Change `(.+?)` to `(.+?)`", PAGE).groups())
    exec(last_version("test_devices.py"), tests := {})
    with pytest.raises(AssertionError, match=r"The results of expressed .* differ"):
        tests["test_every_device_and_work_group_size_agrees"]()


def test_the_tutorials_wrong_type_gives_the_message_shown(tutorial, device):
    code, message = re.search(r'(?s)Leave out `(.+?)`, and it stops with "(.+?)"', PAGE).groups()
    tutorial(code, "")
    with pytest.raises(TypeError, match=re.escape(" ".join(message.split()))):
        clnet.run("expressed", np.eye(3), device=device.index)


def test_the_tutorials_report_draws(tutorial):
    tutorial()
    page = clnet.run("expressed", clnet.Matrix(np.tri(20), [f"g{row}" for row in range(20)])).report().html
    assert re.findall(r">(g\d+)</text>", page) == [f"g{row}" for row in range(19, 4, -1)]
    assert "called expressed above 0." in page
