import gzip
import hashlib
import json
from pathlib import Path

import pytest

import clnet
from clnet.cli.run import _stem
from support import dependent_matrix, write_matrix


@pytest.fixture
def job(tmp_path):
    file = write_matrix(tmp_path / "plain", dependent_matrix(30, 100))
    (tmp_path / "expr.v2.tsv.gz").write_bytes(gzip.compress(file.read_bytes()))
    (tmp_path / "tfs.txt").write_text("g000\ng001\ng002\ng003\ng004\nSOX2\n")
    return "run", "aracne", "expr.v2.tsv.gz", "-r", "tfs.txt"


def test_a_run_and_its_record(command, job, device):
    status, output, messages = command(*job, "--device", 0, "--seed", 4)
    assert (status, output) == (0, "")
    edges = Path("expr.v2.aracne/network.tsv").read_text().count("\n") - 1
    assert f"\n{edges} edges join" in messages
    assert "In expr.v2.aracne: network.tsv" in messages.splitlines()[-1]

    record = json.loads(Path("expr.v2.aracne/run.json").read_text())
    assert (record["format_version"], record["clnet_version"], record["seed"]) == (1, clnet.__version__, 4)
    assert (record["options"]["regulators"], record["options"]["resamples"]) == ("tfs.txt", 100)
    for name, file in (("data", "expr.v2.tsv.gz"), ("regulators", "tfs.txt")):
        assert record["inputs"][name]["sha256"] == hashlib.sha256(Path(file).read_bytes()).hexdigest()
    assert record["device"]["name"] == device.name
    assert "SOX2" in record["warnings"][0]
    assert min(record["seconds"][stage] for stage in ("read", "ranks", "mi", "dpi", "write")) > 0
    assert (record["files"], record["findings"]["edges"]) == (
        ["network.tsv", "regulon.tsv", "figure_data/mi.tsv", "figure_data/support.tsv"],
        edges,
    )


def test_quiet_and_force(command, job):
    status, _, messages = command(*job, "-o", "out", "--quiet", "--ranking")
    assert (status, [line[:8] for line in messages.splitlines()]) == (0, ["Warning:"])
    status, _, messages = command(*job, "-o", "out")
    assert (status, "--force" in messages, "Warning" in messages) == (2, True, False)
    assert command(*job, "-o", "out", "--force")[0] == 0
    assert sorted(file.name for file in Path("out").iterdir()) == [
        "figure_data",
        "network.tsv",
        "regulon.tsv",
        "run.json",
    ]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--fdr", 2], "--fdr is 2.0"),
        (["--resamples", "many"], "--resamples"),
        (["--estimator", "other"], "aracne3"),
        (["--device", "gpu"], "list-devices"),
        (["-r", "absent.txt"], "absent.txt: there is no such file"),
        (["--nodpi"], "nodpi"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(command, job, extra, message):
    status, _, messages = command(*job, *extra)
    assert (status, message in messages, "Traceback" in messages) == (2, True, False)
    assert not Path("expr.v2.aracne").exists()


@pytest.mark.parametrize("name", ["x.tsv", "x.tsv.gz", "x.tsv.lz4", "x.tsv.zip", "x.TSV.ZIP", "x.TSV.GZ"])
def test_the_default_folder_is_named_without_the_endings(name):
    assert _stem(Path(name)) == "x"


def test_an_unknown_algorithm(command):
    status, _, messages = command("run", "arachne", "x.tsv")
    assert (status, "Installed: activity, aracne" in messages) == (2, True)
    status, _, messages = command("run", "--device", 0, "aracne", "x.tsv")
    assert (status, "Put --device after" in messages) == (2, True)


def test_list_devices(command, every_device):
    listed = json.loads(command("list-devices", "--json")[1])["devices"]
    assert [(row["index"], row["name"]) for row in listed] == [(d.index, d.name) for d in every_device]
    assert command("list-devices")[1].startswith(f"0      {every_device[0].name}")


def test_the_demos_files_give_its_result_again(command):
    status, output, _ = command("demo", "aracne", "-o", "demo")
    assert (status, "of 410 planted edges" in output) == (0, True)
    assert command("run", "aracne", "demo/aracne/expression.tsv", "-r", "demo/aracne/regulators.txt")[0] == 0
    assert Path("expression.aracne/network.tsv").read_bytes() == Path("demo/aracne/network.tsv").read_bytes()


def test_force_spares_the_runs_own_inputs(command):
    command("demo", "aracne", "-o", "demo")
    matrix, regulators = Path("demo/aracne/expression.tsv"), Path("demo/aracne/regulators.txt").resolve()
    assert command("run", "aracne", matrix, "-r", regulators, "-o", "demo/aracne", "--force")[0] == 0
    assert (matrix.exists(), regulators.exists()) == (True, True)
