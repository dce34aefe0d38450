"""The reference of the public API, which tests/public_api.py lists."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from textwrap import dedent, indent
from typing import Annotated, Any, get_args, get_origin

import clnet
import public_api

INTRODUCTION = """\
# Python API

This page is generated from the docstrings, and has [all that is public](../python.md#what-is-public).
[Python](../python.md) and [Plugins](../plugins.md) show it in use. A class that has no signature here is one
that you receive, and do not make. The package is typed, so an editor shows each parameter's type."""
# The names of ``clnet`` itself, in the order of the page. Each module follows with a section of its own.
SECTIONS = {
    "Running an algorithm": "run read_matrix read_result Result Matrix",
    "Errors and warnings": "ClnetError InputError DeviceError ClnetWarning",
    "Declaring a plugin": "hookimpl PLUGIN_API Algorithm Format Demo Case",
    "Writing an algorithm": "Context Option Table Coded Grid add_matrix",
    "Types of options": (
        "GeneList Annotations Network GeneSets Signatures Signature GeneNames Sheet EarlierResult"
    ),
    "Preparing the values": "select prepare Expression counts_layer find_counts gene_symbols Symbols",
    "Using a device": "Engine Engine.device Kernel Buffer Feed",
    "Sharing work": "Crew Piece",
    "Filling a report": "Report",
}
_WIDEST_SIGNATURE = 88
_SYNTAX = {"__call__": "{}{}", "__getitem__": "{}[name]", "__contains__": "name in {}"}
_SYNTAX |= {"__iter__": "iter({})", "__len__": "len({})"}


def blocks() -> Iterator[str]:
    """Yield the page."""
    items = dict(public_api.items())
    modules = {path: value for path, value in items.items() if inspect.ismodule(value)}
    sections = {title: [f"clnet.{name}" for name in names.split()] for title, names in SECTIONS.items()}
    if unplaced := set(_within("clnet", items)).difference(modules, *sections.values()):
        raise LookupError(f"Add {', '.join(sorted(unplaced))} to SECTIONS in {__file__}.")
    sections |= {path: _within(path, items) for path in modules}

    yield INTRODUCTION
    # A name that is neither a class nor a function, nor an option's type, is described by its module.
    entries = {title: [p for p in paths if _text(p, items[p])] for title, paths in sections.items()}
    yield "\n".join(
        f"- {_link(title, title)}: {', '.join(_link(f'`{_short(p, title)}`', p) for p in paths)}"
        for title, paths in entries.items()
    )
    for title, paths in entries.items():
        yield f"## {title}"
        yield markdown(inspect.getdoc(modules[title]) or "") if title in modules else ""
        for path in paths:
            yield f"### {path}"
            yield from _entry(path, items)


def markdown(docstring: str) -> str:
    """Convert a docstring. A term with indented lines below it, as in Parameters, becomes a list item."""
    text = re.sub(r"(?m)^(\S.*)\n-{3,}\n", r"**\1**\n\n", docstring)
    text = re.sub(r"::\n\n((?: {4}.*\n?|\n)+)", lambda found: _example(found[1]), text)
    text = re.sub(r"(?m)^(?!- )(\S.*)\n((?: {4}.*(?:\n|$))+)", _definition, text)
    return re.sub(r"(?<!`)``(?!`)", "`", text).replace("\0", "    ").strip()


def _example(code: str) -> str:
    return ":\n\n```python\n" + dedent(code).strip().replace("    ", "\0") + "\n```\n\n"


def _definition(found: re.Match[str]) -> str:
    term = found[1]
    if re.fullmatch(r"\w+(, \w+)*", term):
        term = re.sub(r"\w+", r"`\g<0>`", term)
    return f"- {term}: {indent(dedent(found[2]), '  ').lstrip()}"


def _entry(path: str, items: dict[str, Any]) -> Iterator[str]:
    """Yield a name's signature and text, and then a class's properties and methods."""
    value = items[path]
    if public_api.is_called(value):
        yield _code(_signature(path, value))
    yield _text(path, value)
    members = {each.rpartition(".")[2]: items[each] for each in _within(path, items)}
    properties = {name: inspect.getattr_static(value, name, None) for name in members}
    if described := [
        f"{name}\n{indent(inspect.getdoc(each) or '', '    ')}"
        for name, each in properties.items()
        if isinstance(each, property | cached_property)
    ]:
        yield markdown("\n".join(["Properties", "----------", *described]))
    owner = path.rpartition(".")[2]
    for name, method in members.items():
        if inspect.isfunction(method):
            instance = re.sub(r"(?<=.)(?=[A-Z])", "_", owner).lower()
            yield f"#### `{owner}.{name}`"
            if name in _SYNTAX:
                yield _code(_SYNTAX[name].format(instance, _signature("", method)))
            else:
                yield _code(_signature(f"{instance}.{name}", method))
            yield _text(name, method)


def _text(path: str, value: Any) -> str:
    if inspect.isclass(value) or inspect.isfunction(value):
        return markdown(inspect.getdoc(value) or "")
    if get_origin(value) is Annotated:
        return f'The type of an option, with the help "{get_args(value)[1].help}"'
    return markdown(_constant_docstring(path))


def _constant_docstring(path: str) -> str:
    """Return the string that follows the assignment of a name of ``clnet``'s own. Python keeps none."""
    package, _, name = path.rpartition(".")
    if package != "clnet":
        return ""
    folder = Path(clnet.__file__).parent
    (module,) = re.findall(rf"from \.(\S+) import .*\b{name}\b", (folder / "__init__.pyi").read_text("utf-8"))
    source = (folder / f"{module.replace('.', '/')}.py").read_text("utf-8")
    found = re.search(rf'(?m)^{name}\b.*\n"""((?s:.*?))"""', source)
    return inspect.cleandoc(found[1]) if found else ""


def _signature(name: str, value: Any) -> str:
    """Write a call's arguments as ruff would lay them out. A default that has no literal is ``...``."""
    arguments = []
    for each in public_api.parameters(value):
        if each.default is not each.empty:
            is_literal = isinstance(each.default, str | bytes | int | float | tuple | None)
            each = each.replace(default=each.default if is_literal else ...)
        arguments.append(each.replace(annotation=each.empty))
    text = str(inspect.Signature(arguments)).replace("Ellipsis", "...").replace("'", '"')
    if len(name + text) <= _WIDEST_SIGNATURE:
        return name + text
    parts = re.split(r", (?![^(]*\),)", text[1:-1] + ",")
    return f"{name}(\n    " + ",\n    ".join(parts) + "\n)"


def _code(text: str) -> str:
    return f"```python\n{text}\n```"


def _within(owner: str, items: dict[str, Any]) -> list[str]:
    return [path for path in items if path.rpartition(".")[0] == owner]


def _short(path: str, title: str) -> str:
    return path.removeprefix(f"{title}.").removeprefix("clnet.")


def _link(text: str, heading: str) -> str:
    return f"[{text}](#{heading.lower().replace('.', '').replace(' ', '-')})"
