"""Turning declared options into Typer's, and the reading options that several commands take."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clnet.cli.help import HelpAll
from clnet.params import Parameter, gene_list_from
from clnet.read.options import reading_options, reading_parameters
from clnet.registry import installed

if TYPE_CHECKING:
    from clnet.context import Reporter
    from clnet.inputs.genelist import GeneList
    from clnet.matrix import Matrix


def with_reading_options(
    command: Callable[..., None], own: Iterable[inspect.Parameter] = ()
) -> Callable[..., None]:
    """Put these options and the reading options in the place of the command's ``**`` argument."""
    *declared, _ = inspect.signature(command).parameters.values()
    reading = [as_typer(parameter, "Reading") for parameter in reading_parameters()]
    by_place = [each for each in declared if each.kind != each.KEYWORD_ONLY]
    whole = [*by_place, *own, *declared[len(by_place) :], *reading]
    whole.append(
        inspect.Parameter("help_all", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=HelpAll)
    )

    def declaring(help_all: bool, **given: Any) -> None:
        command(**given)

    declaring.__name__, declaring.__doc__ = command.__name__, command.__doc__
    declaring.__signature__ = inspect.Signature(whole)  # type: ignore[attr-defined]
    declaring.__annotations__ = {parameter.name: parameter.annotation for parameter in whole}
    return declaring


def as_typer(parameter: Parameter, group: str | None = None) -> inspect.Parameter:
    """Typer only parses. Bounds are checked, and files read, by the code that Python callers go through."""
    kind: Any = parameter.kind if parameter.kind in (bool, int, float, str) else Path
    text, flag, default = parameter.option.help, parameter.flag, parameter.default
    metavar = {Path: "FILE", str: "NAME", int: "N", float: "X"}.get(kind)
    metavar = parameter.name.upper() if len(parameter.name) == 1 else metavar
    if parameter.choices:
        text += f" {'Any' if parameter.many else 'One'} of {', '.join(parameter.choices)}."
        kind = kind if parameter.many else Literal[parameter.choices]
    if kind is bool and default is not False:
        flag += f"/--no-{flag[2:]}"
    option = typer.Option(
        *filter(None, [flag, parameter.option.short]),
        help=text,
        metavar=metavar,
        rich_help_panel=group or parameter.option.group,
        autocompletion=(lambda: parameter.choices) if parameter.choices else None,
        readable=False,
    )
    kind = list[kind] if parameter.many else kind
    annotation = Annotated[kind | None if parameter.optional else kind, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        parameter.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def warn_of_plugins(reporter: "Reporter") -> None:
    """One that has a problem may be the one that reads the input."""
    for failure in installed().failures:
        reporter.warn(str(failure))


def read_input(
    data: Path, gene_list: Path | None, reading: Mapping[str, Any], reporter: "Reporter"
) -> "tuple[Matrix, GeneList | None]":
    from clnet.inputs.matrix import load

    warn_of_plugins(reporter)
    options = reading_options(reading)
    genes = gene_list_from(gene_list, reporter, options) if gene_list else None
    return load(data, options, [genes] if genes else [], reporter), genes
