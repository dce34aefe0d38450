"""clnet new-plugin, and the package that it writes."""

import errno
import importlib
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import clnet
from clnet.cli.new_plugin import LONGEST_NAME
from support import needs, python

ROOT = Path(__file__).parents[2]


@pytest.fixture
def generate(command, install_project):
    def generate(name):
        assert command("new-plugin", name)[0] == 0
        install_project(folder := Path(f"clnet-{name}").absolute())
        return folder

    return generate


def test_the_package_passes_its_own_tests(generate, every_device):
    run = python("-m", "pytest", "-q", "-W", "error", cwd=generate("My-rho"))
    assert run.returncode == 0, run.stdout


@pytest.mark.kernel
@pytest.mark.parametrize(("genes", "samples"), [(9, 5), (2, 1900)])  # the second needs 64 bits
def test_the_kernel_and_its_twin_give_exact_products(site, install_project, backend_engine, genes, samples):
    with pytest.raises(SystemExit, match="0"):
        clnet.cli.main(["new-plugin", "rho", "-o", str(site.parent / "rho")])
    install_project(site.parent / "rho")
    products = importlib.import_module("clnet_rho.products")
    products.TILE = 4
    random = np.random.default_rng(0)
    ranks = np.array([2 * random.permutation(samples) + 1 - samples for _ in range(genes)], np.int32)
    rows = products.on_device(backend_engine, ranks) if backend_engine else products.in_numpy(ranks)
    assert np.array(list(rows)).tolist() == (ranks.astype(object) @ ranks.T.astype(object)).tolist()


def test_the_twin_is_exact_up_to_the_limit(generate):
    generate("rho")
    products = importlib.import_module("clnet_rho.products")
    n = products.MAX_SAMPLES
    (row,) = products.in_numpy(np.arange(1 - n, n, 2, dtype=np.int32)[None])
    assert int(row[0]) == n * (n * n - 1) // 3 < 2**53


@pytest.mark.parametrize("name", ["x", "Top-Rho", "class", "numpy", "a_-b", "w" * LONGEST_NAME])
def test_any_allowed_name_gives_a_working_and_tidy_package(generate, command, name):
    folder = generate(name)
    assert command("demo", name, "--device", "numpy")[1].startswith(f"{name}: recovered 150 of 150")
    needs("ruff")
    rules = ",".join(tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["ruff"]["lint"]["select"])
    for arguments in (("check", "--extend-select", rules), ("format", "--diff")):
        run = python("-m", "ruff", *arguments, cwd=folder)
        assert run.returncode == 0, run.stdout + run.stderr


def test_the_package_passes_strict_mypy(generate):
    needs("mypy")
    folder = generate("rho")
    run = python("-m", "mypy", cwd=folder, PYTHONPATH="")
    assert run.stdout.startswith("Success: no issues found in 5 source files"), run.stdout


def test_the_steps_use_this_python_and_nothing_asks_an_index_for_clnet(command):
    Path("-my plugin").mkdir()
    status, output, _ = command("new-plugin", "rho", "--output=-my plugin")
    steps = [shlex.split(line) for line in output.splitlines() if line.startswith("    ")]
    assert (status, steps[0]) == (0, ["cd", "./-my plugin"])
    assert steps[1] == [sys.executable, "-m", "pip", "install", "-e", ".[test]"]
    project = tomllib.loads(Path("-my plugin/pyproject.toml").read_text())["project"]
    assert "clnet" not in str([project["dependencies"], project["optional-dependencies"]])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *(
            (odd, "cannot name a plugin")
            for odd in ("", "2x", "a.b", "../x", "é", "x\n", "x-", "x_", "w" * 33)
        ),
        ("NMF", "clnet has an algorithm nmf"),
        ("programs", "clnet has an algorithm programs"),
        ("kernels", "needs the module clnet_kernels"),
        ("Their_s", "would replace the installed package clnet-their-s"),
    ],
)
def test_a_name_that_cannot_work_is_refused(command, install, site, name, message):
    install("", "clnet-their-s")
    status, _, messages = command("new-plugin", name)
    assert (status, message in messages, list(site.parent.iterdir())) == (2, True, [site])


@pytest.mark.parametrize("folder", ["full", "full/README.md", "full/README.md/x", "dangling"])
def test_nothing_is_overwritten(command, folder):
    Path("full").mkdir()
    Path("full/README.md").write_text("mine")
    Path("dangling").symlink_to("nowhere")
    status, _, messages = command("new-plugin", "rho", "-o", folder)
    assert (status, f"Error: {folder}" in messages, "with -o" in messages) == (2, True, True)
    assert sorted(map(str, Path().rglob("*"))) == ["dangling", "full", "full/README.md"]
    assert Path("full/README.md").read_text() == "mine"


def test_after_a_full_disk_the_command_can_be_repeated(command, monkeypatch):
    room, write = iter(range(5)), Path.write_text

    def write_a_few(*arguments, **options):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left")
        write(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", write_a_few)
        assert "No space left" in command("new-plugin", "rho")[2]
    assert command("new-plugin", "rho")[0] == 0
