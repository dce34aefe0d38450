"""Help that fits a screen: the main options are described, and the others are named by group."""

import inspect
import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from clnet.util.messages import as_command

_WIDEST, _NARROWEST, _WIDEST_TERM = 110, 50, 24
_GLUE = "\N{NO-BREAK SPACE}"  # keeps a flag on one line with its value
_EXAMPLE = "Example: "


class Command(TyperCommand):
    """A command with clnet's help. If it has ``HelpAll``, options are grouped by ``rich_help_panel``."""

    def get_help(self, ctx: Any) -> str:
        return _page(self, ctx, whole=not _has_help_all(self))


class Group(TyperGroup):
    """A group of commands with clnet's help."""

    heading = "Commands"

    def main(self, *arguments: Any, **settings: Any) -> Any:
        with as_command():
            return super().main(*arguments, **settings)

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(super().list_commands(ctx), key=lambda name: name != "run")  # run comes first

    def get_help(self, ctx: Any) -> str:
        return _page(self, ctx, whole=True)


def _show_all(ctx: typer.Context, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        print(_page(ctx.command, ctx, whole=True))
        raise typer.Exit


HelpAll = Annotated[bool, typer.Option("--help-all", is_eager=True, callback=_show_all)]


def _page(command: Any, ctx: Any, whole: bool) -> str:
    """Write a command's help. Unless it is ``whole``, options in groups are only named."""
    width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)
    paragraphs = [" ".join(each.split()) for each in inspect.cleandoc(command.help or "").split("\n\n")]
    examples = [each.removeprefix(_EXAMPLE) for each in paragraphs if each.startswith(_EXAMPLE)]
    prose = [each for each in paragraphs if not each.startswith(_EXAMPLE)]
    parameters = [each for each in command.params if each.name != "help_all" and not each.hidden]
    groups: dict[str, list[Any]] = {"": []}
    for each in parameters:
        groups.setdefault(_group_of(each) if _has_help_all(command) else "", []).append(each)

    lines = [f"Usage: {ctx.command_path} {_operands(command)}"]
    for paragraph in prose if whole else [" ".join(prose[:2])]:
        lines += ["", *_wrapped(paragraph, width)]
    for example in examples:
        parts = _wrapped(re.sub(r"( -\S+) (?!-)", rf"\1{_GLUE}", example), width - 2, _EXAMPLE, " " * 4)
        lines += ["", " \\\n".join(parts).replace(_GLUE, " ")]
    if isinstance(command, Group):
        commands = {name: command.get_command(ctx, name) for name in command.list_commands(ctx)}
        rows = [(name, (each.help or "").partition("\n\n")[0]) for name, each in commands.items() if each]
        lines += ["", f"{command.heading}:", *_described(rows, width)]
    for title, members in groups.items():
        if members and (whole or not title):
            rows = [(_term(each), _meaning(each)) for each in members]
            lines += ["", f"{title or 'Options'}:", *_described(rows, width)]
    if not whole and len(groups) > 1:
        rows = [(title, " ".join(map(_flag, members))) for title, members in groups.items() if title]
        lines += ["", "More options, which --help-all describes:", *_described(rows, width)]
    if command.epilog:
        lines += ["", *_wrapped(command.epilog, width)]
    return "\n".join(lines)


def _has_help_all(command: Any) -> bool:
    return any(each.name == "help_all" for each in command.params)


def _group_of(parameter: Any) -> str:
    group = getattr(parameter, "rich_help_panel", None)
    return group if isinstance(group, str) else ""


def _operands(command: Any) -> str:
    if isinstance(command, Group):
        return str(command.subcommand_metavar)
    arguments = [each for each in command.params if isinstance(each, TyperArgument)]
    terms = [_term(each) if each.required else f"[{_term(each)}]" for each in arguments]
    return " ".join([*terms, "[OPTIONS]"])


def _flag(option: Any) -> str:
    """Return the flag that changes something: for a switch that is on by default, its ``--no-`` form."""
    if option.secondary_opts and (option.default is True or option.name == "report"):
        return str(option.secondary_opts[0])
    return str(option.opts[0])


def _term(parameter: Any) -> str:
    if isinstance(parameter, TyperArgument):
        return str(parameter.metavar or (parameter.name or "").upper())
    named = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return named if parameter.is_flag else f"{named} {parameter.metavar or 'N'}"


def _meaning(parameter: Any) -> str:
    text = str(parameter.help or "")
    if isinstance(parameter, TyperArgument):
        return text
    if parameter.required:
        return f"{text} [required]"
    if parameter.is_flag:
        return f"{text} [default: yes]" if parameter.default is True else text
    default = f"{parameter.default:g}" if isinstance(parameter.default, float) else parameter.default
    return text if default is None else f"{text} [default: {default}]"


def _described(rows: Sequence[tuple[str, str]], width: int) -> Iterator[str]:
    indent = 4 + max((len(term) for term, _ in rows if len(term) <= _WIDEST_TERM), default=_WIDEST_TERM)
    for term, meaning in rows:
        if len(term) > _WIDEST_TERM:
            yield f"  {term}"
        first = f"  {term if len(term) <= _WIDEST_TERM else ''}".ljust(indent)
        yield from _wrapped(" ".join(meaning.split()), width, first, " " * indent) or [first.rstrip()]


def _wrapped(text: str, width: int, first: str = "", others: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(width, first, others, break_on_hyphens=False, break_long_words=False)
    return wrapper.wrap(text)
