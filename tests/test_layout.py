"""What may import what."""

import ast
from importlib import resources
from pathlib import Path

import pytest

import clnet
from support import python


def imported_by(package):
    for file in Path(str(resources.files(package))).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("plugin", ["clnet_aracne", "clnet_connect", "clnet_nmf"])
def test_a_plugin_uses_only_the_public_api(plugin):
    used = {name.removeprefix("clnet.") for name in imported_by(plugin) if name.startswith("clnet.")}
    assert set() < used <= set(clnet.__all__)
    assert {name.partition(".")[0] for name in imported_by(plugin) if name.startswith("clnet_")} == {plugin}


def test_the_core_imports_no_plugin_and_not_click():
    assert [name for name in imported_by("clnet") if name.startswith(("clnet_", "click"))] == []


def test_every_public_name_exists():
    assert [name for name in clnet.__all__ if not hasattr(clnet, name)] == []
    assert not hasattr(clnet, "absent")


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "list-algorithms",
        "run --help",
        "run aracne --help",
        "run nmf --help",
        "run programs --help",
        "run connect --help",
    ],
)
def test_help_imports_nothing_heavy(arguments):
    run = python("-X", "importtime", "-m", "clnet", *arguments.split())
    modules = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert (run.returncode, "typer" in modules) == (0, True)
    assert not modules & {"pyopencl", "scipy", "pandas"}
    assert ("numpy" in modules) == (len(arguments.split()) == 3)
