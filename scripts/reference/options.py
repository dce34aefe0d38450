"""The reference of every command and option."""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import typer
from typer.core import TyperArgument

from clnet.api.options import Parameter, parameters_of
from clnet.api.reading import reading_parameters
from clnet.api.registry import installed
from clnet.cli import app
from clnet.util.package import OWN_PACKAGE

INTRODUCTION = """\
# Commands and options

This page is generated from the same source as `--help`. An empty default means that the option is off or
unset, unless its meaning says what happens then. In [Python](../python.md) an option has its flag's name,
unless another is given below the flag. A switch is `True` there, and its `--no-` form is `False`."""
SHARED_BY = 3  # an option that so many algorithms have alike is described once
# What is set as code: flags, conditions, names with an underscore, files, and the "-" that stands for a pipe.
_CODE = re.compile(
    r"(?<![\w-])--?[a-z][\w-]*|'[^' ]*[<>][^' ]*'|\b\w+(?:_\w+)+(?:=[\w,]*\w|\.\w+)?"
    r"|\b[\w/]+\.(?:tsv|html|h5ad|json)\b|\b\w+=[\w,]*\w|(?<= )-(?= is )"
)


class Row(NamedTuple):
    """An argument or an option, as the cells of its row, and the group in which the help has it."""

    term: str
    default: str
    meaning: str
    group: str


def blocks() -> Iterator[str]:
    """Yield the page."""
    top: Any = typer.main.get_command(app)
    context = typer.Context(top)
    commands = {name: top.get_command(context, name) for name in top.list_commands(context)}
    entries = {name: each for name, each in installed().algorithms.items() if each.package == OWN_PACKAGE}
    reading = {each.name: each for each in reading_parameters()}

    algorithms, own = {}, {}
    for name, entry in sorted(entries.items()):
        algorithms[name] = command = commands["run"].resolve_command(context, [name])[1]
        declared = {each.name: each for each in parameters_of(entry.load(entry.algorithm.function), name)}
        own[name] = [_row(each, declared[each.name]) for each in command.params if each.name in declared]
    uses = Counter(row for rows in own.values() for row in rows)
    shared = [row for row in uses if uses[row] >= SHARED_BY]

    yield INTRODUCTION
    yield _table(
        ("Command", "What it does"),
        [
            (f"[`clnet {name}`](#clnet-{name})", _marked(_paragraphs(command)[0]))
            for name, command in commands.items()
        ],
    )
    yield "These options of `clnet` itself come before any command."
    yield _options(map(_row, top.params))

    yield "## clnet run"
    yield from _description(commands["run"], "clnet run ALGORITHM INPUT [OPTIONS]")
    yield _table(
        ("Algorithm", "What it does"),
        [(f"[`{name}`](#{name})", _marked(entries[name].algorithm.summary)) for name in algorithms],
    )
    yield "Every algorithm takes these, beside its own options and the [reading options](#reading-options)."
    # Any algorithm's command has these, so the last one's will do.
    common = [_row(each) for each in _visible(command) if each.name not in {*declared, *reading}]
    yield _options(common).replace(f"x.{name}", "`x.ALGORITHM`")
    yield "For these in Python, see the arguments of [`clnet.run`](api.md#clnetrun)."

    yield "## Reading options"
    yield "Without these, the file's content decides. [Inputs](../inputs.md) says how each format is read."
    yield _options(_row(each, reading[each.name]) for each in command.params if each.name in reading)

    yield "## Shared options"
    yield "These mean the same in each algorithm whose section names them."
    yield _options(shared)

    for name, command in algorithms.items():
        yield f"## {name}"
        yield from _description(command, f"clnet run {name} INPUT [OPTIONS]")
        yield f"[Its page](../{name}.md) explains the method and the results."
        for group in dict.fromkeys(["", *(row.group for row in own[name])]):
            if rows := [row for row in own[name] if row.group == group and row not in shared]:
                yield _options(rows, group or "Option")
        others = "the options of [`clnet run`](#clnet-run) and the [reading options](#reading-options)"
        if flags := [re.findall(r"--[\w-]+", row.term)[0] for row in own[name] if row in shared]:
            others = f"the [shared options](#shared-options) {_listed(flags)}, as well as {others}"
        yield f"It also takes {others}."

    for name, command in commands.items():
        if name != "run":
            operands = [_operand(each) for each in command.params if isinstance(each, TyperArgument)]
            yield f"## clnet {name}"
            yield from _description(command, " ".join(["clnet", name, *operands, "[OPTIONS]"]))
            yield _options(_row(each) for each in _visible(command) if each.name not in reading)
            if any(each.name in reading for each in command.params):
                yield "It also takes the [reading options](#reading-options)."


def _visible(command: Any) -> list[Any]:
    return [each for each in command.params if each.name != "help_all" and not each.hidden]


def _paragraphs(command: Any) -> list[str]:
    return [" ".join(each.split()) for each in inspect.cleandoc(command.help).split("\n\n")]


def _description(command: Any, usage: str) -> Iterator[str]:
    yield f"```text\n{usage}\n```"
    for paragraph in _paragraphs(command):
        example = paragraph.removeprefix("Example: ")
        yield _marked(paragraph) if example == paragraph else f"Example: `{example}`"


def _operand(argument: Any) -> str:
    name: str = argument.metavar or argument.name.upper()
    return name if argument.required else f"[{name}]"


def _row(parameter: Any, declared: Parameter | None = None) -> Row:
    """Describe a parameter of Typer's. If it was ``declared`` to clnet, it has bounds and a Python name."""
    if isinstance(parameter, TyperArgument):
        return Row(
            f"`{_operand(parameter)}`", "required" * parameter.required, _marked(parameter.help or ""), ""
        )
    flags = [*sorted(parameter.opts, key=len), *parameter.secondary_opts]
    if not parameter.is_flag:
        flags[-1] += f" {parameter.metavar or 'N'}"
    term = ", ".join(f"`{flag}`" for flag in flags)
    if not declared:
        return Row(term, _default(parameter), _marked(parameter.help), "")

    option = declared.option
    if "_" in declared.name:
        term += f"<br>Python: `{declared.name}`"
    sentences = [_marked(option.help)]
    if declared.choices:
        sentences.append(f"{'Any' if declared.many else 'One'} of {_listed(declared.choices)}.")
    bounds = {"at least": option.least, "above": option.above, "at most": option.most}
    if stated := [f"{words} {_number(bound)}" for words, bound in bounds.items() if bound is not None]:
        sentences.append(" and ".join(stated).capitalize() + ".")
    if declared.many and "repeat" not in option.help.lower():
        sentences.append("May repeat.")
    return Row(term, _default(parameter), " ".join(sentences), option.group or "")


def _default(option: Any) -> str:
    value = option.default
    if option.required:
        return "required"
    if value is None or isinstance(value, bool):
        return "on" if value else ""
    return f"`{value}`" if isinstance(value, str) else _number(value)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 else f"{value:g}"


def _listed(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _marked(text: str) -> str:
    """Turn a help text, which is plain, into Markdown."""
    parts = re.split(f"({_CODE.pattern})", text)
    escaped = [re.sub(r"([*_\[\]])", r"\\\1", part).replace("<", "&lt;") for part in parts]
    return "".join(f"`{part}`" if at % 2 else escaped[at] for at, part in enumerate(parts))


def _options(rows: Iterable[Row], title: str = "Option") -> str:
    return _table((title, "Default", "Meaning"), [row[:3] for row in rows])


def _table(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [titles, ("---",) * len(titles), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
