"""The layers of CONTRIBUTING.md: what may import what, and whose names a module may use."""

import ast
import re
import shutil
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["util", "data", "read", "inputs", "engine", "ops", "parallel", "results", "report", "api", "cli"]
# The few modules outside the layers only gather public names, and each counts as part of a layer.
FRONTS = {"plots": "report", "__main__": "cli"}
FRONTS |= dict.fromkeys(["__init__", "networks", "shared", "testing"], "api")
PACKAGES = [ROOT / "clnet", *sorted(file.parent for file in ROOT.glob("plugins/*/__init__.py"))]
# Public in Python, in spite of the underscore.
PYTHONS_OWN = {"_current_frames", "_asdict", "_fields", "_replace", "_exit", "_repr_html_"}
# AnnData has no public way from a backed Raw to its cells' annotations.
ALLOWED = PYTHONS_OWN | {"_adata"}


@cache
def modules_in(package):
    """Each module's dotted name, and all the nodes of its code."""
    names = {file: file.relative_to(package.parent).with_suffix("").parts for file in package.rglob("*.py")}
    return {
        ".".join(parts).removesuffix(".__init__"): list(ast.walk(ast.parse(file.read_text())))
        for file, parts in names.items()
    }


def imports_of(modules):
    """What each module imports of its own package: in functions, for types and by name in a string too."""
    graph = {}
    for module, nodes in modules.items():
        named = set()
        for node in nodes:
            if isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                full = [f"{node.module}.{alias.name}" for alias in node.names]
                named |= {name if name in modules else node.module for name in full}
            elif isinstance(node, ast.Call) and re.search(
                r"(import|run|start)_module$", ast.unparse(node.func)
            ):
                named |= {each.value for each in node.args[:1] if isinstance(each, ast.Constant)}
        graph[module] = named & modules.keys()
    return graph


def layer_of(module):
    top = [*module.split("."), "__init__"][1]
    return LAYERS.index(FRONTS.get(top, top))


def upward_imports(package):
    graph = imports_of(modules_in(package))
    return {(user, used) for user in graph for used in graph[user] if layer_of(used) > layer_of(user)}


def import_cycle(package):
    try:
        TopologicalSorter(imports_of(modules_in(package))).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def private_names_of_others(package):
    found = set()
    for module, nodes in modules_in(package).items():
        own, used, imported = set(ALLOWED), set(), set()
        for node in nodes:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                own.add(node.name)
            elif isinstance(node, ast.arg):
                own.add(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                own.add(node.id)
            elif isinstance(node, ast.Attribute):
                is_own = isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
                (own if is_own else used).add(node.attr)
            elif isinstance(node, ast.keyword) and node.arg:
                used.add(node.arg)
            elif isinstance(node, ast.ImportFrom):
                imported |= {*node.module.split("."), *(alias.name for alias in node.names)}
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr", "hasattr"):
                used |= {each.value for each in node.args[1:2] if isinstance(each, ast.Constant)}
        found |= {(module, name) for name in (used - own) | imported if re.match(r"_[A-Za-z]", name)}
    return found


def test_every_part_of_the_core_is_a_layer():
    parts = {each.stem for each in PACKAGES[0].iterdir() if each.suffix == ".py" or any(each.glob("*.py"))}
    assert parts == {*LAYERS, *FRONTS}


def test_a_layer_imports_only_earlier_layers():
    assert upward_imports(PACKAGES[0]) == set()


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_no_modules_import_each_other(package):
    assert import_cycle(package) == []


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_no_module_uses_anothers_private_names(package):
    assert private_names_of_others(package) == set()


@pytest.fixture
def plant(tmp_path):
    """Copies some real layers, adds code to one module, and gives the copy."""

    def plant(code):
        for layer in ("util", "data", "api"):
            shutil.copytree(PACKAGES[0] / layer, tmp_path / "clnet" / layer)
        (tmp_path / "clnet/__init__.py").touch()
        with (tmp_path / "clnet/util/errors.py").open("a") as file:
            file.write(f"\n{code}\n")
        return tmp_path / "clnet"

    return plant


@pytest.mark.parametrize(
    ("code", "used"),
    [
        ("from clnet.data.matrix import Matrix", "clnet.data.matrix"),
        ("import clnet.api.run", "clnet.api.run"),
        ("from clnet import Result", "clnet"),
        ("def later():\n from clnet.data import tables", "clnet.data.tables"),
        ("if TYPE_CHECKING:\n from clnet.api.context import Context", "clnet.api.context"),
        ("importlib.import_module('clnet.data.storage')", "clnet.data.storage"),
    ],
)
def test_a_planted_upward_import_is_caught(plant, code, used):
    assert upward_imports(plant(code)) == {("clnet.util.errors", used)}


def test_a_planted_cycle_is_caught(plant):
    cycle = import_cycle(plant("def later():\n from clnet.util.messages import Reporter"))
    assert {"clnet.util.errors", "clnet.util.messages"} <= set(cycle)


@pytest.mark.parametrize(
    "code",
    ["from clnet.util.threads import _secret", "matrix._secret", "getattr(x, '_secret')", "Sheet(_secret=1)"],
)
def test_a_planted_private_name_is_caught(plant, code):
    assert private_names_of_others(plant(code)) == {("clnet.util.errors", "_secret")}
