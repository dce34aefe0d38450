"""What may import what, and what is public."""

import ast
from functools import cache
from pathlib import Path

import pytest

import clnet
import public_api
from clnet.api.registry import OWN_PACKAGE, installed
from support import python

ROOT = Path(__file__).parents[1]
PLUGINS = sorted(file.parent for file in ROOT.glob("plugins/*/__init__.py"))
OWN = {name: entry for name, entry in installed().algorithms.items() if entry.package == OWN_PACKAGE}


def parsed(code):
    return list(ast.walk(ast.parse(code)))


def nodes_in(folder):
    return {file: parsed(file.read_text()) for file in folder.rglob("*.py")}


def imports(nodes):
    """Each import's full name, the name that it binds, and what that stands for."""
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.Import):
                top = alias.name.partition(".")[0]
                yield alias.name, alias.asname or top, alias.name if alias.asname else top
            elif not node.level:
                yield (full := f"{node.module}.{alias.name}"), alias.asname or alias.name, full


def calls_with_text(nodes, *functions):
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in functions:
            yield from (each.value for each in node.args if isinstance(getattr(each, "value", None), str))


def names_used(nodes):
    """What is imported, and every dotted name that starts with it, spelled in full."""
    bound = {name: meaning for _, name, meaning in imports(nodes)}
    yield from (full for full, _, _ in imports(nodes))
    yield from calls_with_text(nodes, "import_module", "__import__")
    for node in nodes:
        first, _, rest = ast.unparse(node).partition(".") if isinstance(node, ast.Attribute) else ("", "", "")
        if first in bound and rest.replace(".", "").isidentifier():
            yield f"{bound[first]}.{rest}"


@cache
def private_members():
    nodes = [node for each in nodes_in(ROOT / "clnet").values() for node in each]
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    private = {name for name in names if name.startswith("_") and not name.endswith("__")}
    private |= set().union(*public_api.NOT_PUBLIC.values())
    public = {path.rpartition(".")[2] for path, _ in public_api.items()}  # another class may have the name
    return private - public - {"_asdict", "_fields", "_replace"}  # those are public on a named tuple


def members_used(nodes):
    """Those of ``self`` are the plugin's own, unless its class extends one of clnet's."""
    from_clnet = {name for full, name, _ in imports(nodes) if full.partition(".")[0] == "clnet"}
    bases = [ast.unparse(base) for node in nodes if isinstance(node, ast.ClassDef) for base in node.bases]
    own = () if any(base.partition(".")[0] in from_clnet for base in bases) else ("self", "cls")
    yield from calls_with_text(nodes, "getattr", "setattr", "hasattr")
    yield from (n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) not in own)


def is_allowed(name, plugin):
    top, *path = name.split(".")
    if top != "clnet":
        return top == plugin or not top.startswith(("clnet_", "plugins"))
    if path[:1] in (["networks"], ["ops"], ["plots"], ["shared"], ["testing"]):
        return set(path[1:2]) <= set(getattr(clnet, path[0]).__all__)
    return set(path[:1]) <= {*clnet.__all__, "__version__"}


def members_defined(nodes):
    """The plugin's own public fields and methods, which may share a name with one of clnet's private ones."""
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    names |= {ast.unparse(node.target) for node in nodes if isinstance(node, ast.AnnAssign)}
    stored = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    names |= {node.attr for node in stored if ast.unparse(node.value) == "self"}
    return {name for name in names if not name.startswith("_")}


def is_engine(node):
    return ast.unparse(node).endswith("engine")


def trespasses(nodes, plugin):
    names = {name for name in names_used(nodes) if not is_allowed(name, plugin)}
    # These share names with public members of other classes, such as Device.memory.
    of_engines = {n.attr for n in nodes if isinstance(n, ast.Attribute) and is_engine(n.value)}
    names |= of_engines & public_api.NOT_PUBLIC["Engine"]
    return names | private_members().intersection(members_used(nodes))


def banned_from_the_core(nodes):
    return {name for name in names_used(nodes) if name.startswith(("clnet_", "plugins", "click"))}


def test_the_folder_of_plugins_holds_every_built_in_algorithm():
    assert {entry.algorithm.function.partition(".")[0] for entry in OWN.values()} == {p.name for p in PLUGINS}
    assert "aracne" in OWN


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda plugin: plugin.name)
def test_a_plugin_uses_only_the_public_api(plugin):
    files = nodes_in(plugin)
    own = set().union(*map(members_defined, files.values()))
    found = {file: trespasses(nodes, plugin.name) - own for file, nodes in files.items()}
    assert {file: names for file, names in found.items() if names} == {}


def test_so_does_a_new_plugin(command):
    command("new-plugin", "rho")
    files = nodes_in(Path("clnet-rho"))
    assert {frozenset(trespasses(nodes, "clnet_rho")) for nodes in files.values()} == {frozenset()}


@pytest.mark.parametrize(
    ("code", "trespass"),
    [
        ("from clnet.api.registry import installed", "clnet.api.registry.installed"),
        ("import clnet.read.log", "clnet.read.log"),
        ("from clnet import api", "clnet.api"),
        ("import clnet as c; c.api.run.drive()", "clnet.api.run"),
        ("from clnet import ops; ops.streams.uniform_draws()", "clnet.ops.streams"),
        ("from clnet.ops import numpy_mi", "clnet.ops.numpy_mi"),
        ("import clnet; clnet.ops.numpy_mi", "clnet.ops.numpy_mi"),
        ("from clnet import shared; shared.Option", "clnet.shared.Option"),
        ("importlib.import_module('clnet.data.storage')", "clnet.data.storage"),
        ("from clnet_nmf import solver", "clnet_nmf.solver"),
        ("data.storage", "storage"),
        ("self._engine.worker_number", "worker_number"),
        ("self._engine.memory.queue", "memory"),
        ("getattr(context, '_state')", "_state"),
        ("from clnet import Matrix\nclass Mine(Matrix):\n def f(self): self.origin", "origin"),
    ],
)
def test_a_planted_trespass_is_caught(code, trespass):
    assert trespass in trespasses(parsed(code), "clnet_mine")


def test_the_core_imports_no_plugin_and_not_click():
    assert set().union(*map(banned_from_the_core, nodes_in(ROOT / "clnet").values())) == set()


@pytest.mark.parametrize("code", ["import clnet_nmf", "from click import echo", "import_module('clnet_nmf')"])
def test_a_planted_import_is_caught(code):
    assert banned_from_the_core(parsed(code))


def test_no_public_name_member_or_argument_comes_or_goes_by_accident():
    assert list(public_api.lines()) == public_api.PROMISED.read_text().splitlines()
    assert not hasattr(clnet, "absent")


@pytest.mark.parametrize(
    "arguments", ["--help", "list-algorithms", "run --help", *(f"run {name} --help" for name in sorted(OWN))]
)
def test_help_imports_nothing_heavy(arguments):
    run = python("-X", "importtime", "-m", "clnet", *arguments.split())
    modules = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 0, run.stderr
    assert "typer" in modules
    assert not modules & {"pyopencl", "scipy", "pandas", "matplotlib", "jinja2"}
    assert ("numpy" in modules) == (len(arguments.split()) == 3)
