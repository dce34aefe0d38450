"""The map in CONTRIBUTING.md, and the list of the kernels, are true of the files."""

import re
from pathlib import Path

import clnet_kernels
from test_layers import LAYERS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "CONTRIBUTING.md").read_text()


def section(heading):
    return PAGE.partition(f"# {heading}\n")[2].partition("\n#")[0]


def absent_files(text):
    folders = ("bench", "clnet", "docs", "examples", "kernels", "plugins", "scripts", "tests")
    paths = [path for folder in folders for path in (ROOT / folder, *(ROOT / folder).rglob("*"))]
    named = set(re.findall(r"`([\w/*]+(?:\.pyi?|\.cl|/))`", text))
    return {name for name in named if not any(path.match(name) for path in paths)}


def test_it_lists_the_layers_in_their_order():
    assert re.findall(r"(?m)^\| `(\w+)/` \|.*\|.*\|$", section("The layers")) == LAYERS


def test_the_kernels_package_says_whose_each_kernel_is():
    kernels = sorted(file.name for file in ROOT.glob("kernels/*/*.cl"))
    assert sorted(re.findall(r"`(\w+\.cl)`", clnet_kernels.__doc__)) == kernels


def test_every_file_that_it_names_exists():
    assert absent_files(PAGE + clnet_kernels.__doc__) == set()
    assert absent_files("`api/run.py` and `api/runner.py`") == {"api/runner.py"}


def test_so_does_every_twin_that_a_kernel_names():
    twins = {
        name for file in ROOT.glob("kernels/*/*.cl") for name in re.findall(r"[\w/]+\.py", file.read_text())
    }
    assert twins
    assert absent_files(" ".join(f"`{name}`" for name in twins)) == set()
