"""``clnet run``: one subcommand for each algorithm, built from its function's signature."""

import inspect
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperGroup

from clnet.cli.options import APP_SETTINGS, Debug, Device, Force, Quiet, Seed
from clnet.errors import InputError
from clnet.registry import Installed, installed

if TYPE_CHECKING:
    from clnet.params import Parameter


class _Algorithms(TyperGroup):
    """Help asks for every command, so ``get_command`` imports nothing; ``resolve_command`` loads one."""

    ignore_unknown_options = True

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(installed().algorithms)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        entry = installed().algorithms.get(cmd_name)
        return entry and TyperCommand(cmd_name, help=entry.algorithm.summary)

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str, Any, list[str]]:
        name, *rest = args
        if name.startswith("-"):
            raise InputError(f"Put {name} after the algorithm's name: clnet run ALGORITHM INPUT [OPTIONS].")
        return name, _command(installed().find(name)), rest


run_app = typer.Typer(
    cls=_Algorithms,
    help="Run an algorithm on an expression matrix.",
    subcommand_metavar="ALGORITHM INPUT ...",
    no_args_is_help=True,
    **APP_SETTINGS,
)


def _command(entry: Installed) -> Any:
    from clnet.params import parameters_of

    name = entry.algorithm.name
    function = entry.load(entry.algorithm.function)
    command = _bound_to(name)
    data, *shared, _ = inspect.signature(command).parameters.values()
    own = [_as_typer(parameter, name) for parameter in parameters_of(function, name)]
    command.__signature__ = inspect.Signature([data, *own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in [data, *own, *shared]}
    app = typer.Typer(**APP_SETTINGS)
    app.command(name, help=inspect.getdoc(function) or entry.algorithm.summary, no_args_is_help=True)(command)
    return typer.main.get_command(app)


def _as_typer(parameter: "Parameter", algorithm: str) -> inspect.Parameter:
    """Typer only parses. Bounds are checked, and files read, by the code that Python callers go through."""
    kind: Any = parameter.kind if parameter.kind in (bool, int, float, str) else Path
    text = parameter.option.help
    if parameter.choices:
        kind = Literal[parameter.choices]
        text += f" One of {', '.join(parameter.choices)}."
    flag = parameter.flag
    if kind is bool and parameter.default is not False:
        flag += f"/--no-{flag[2:]}"
    option = typer.Option(
        *filter(None, [flag, parameter.option.short]),
        help=text,
        metavar="NAME" if parameter.choices else "FILE" if kind is Path else None,
        rich_help_panel=f"Options of {algorithm}",
        readable=False,
    )
    annotation = Annotated[kind | None if parameter.optional else kind, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        parameter.name, inspect.Parameter.KEYWORD_ONLY, default=parameter.default, annotation=annotation
    )


def _bound_to(algorithm: str) -> Callable[..., None]:
    def command(
        data: Annotated[
            Path,
            typer.Argument(
                metavar="INPUT", help="TSV or CSV, gzipped or not, genes in rows.", readable=False
            ),
        ],
        *,
        output: Annotated[
            Path | None,
            typer.Option(
                "--output",
                "-o",
                metavar="DIR",
                help=f"The result folder. For x.tsv the default is x.{algorithm}.",
            ),
        ] = None,
        device: Device = None,
        seed: Seed = 0,
        quiet: Quiet = False,
        force: Force = False,
        debug: Debug = False,
        **options: Any,
    ) -> None:
        start = perf_counter()
        from clnet.io.folder import check_folder
        from clnet.runner import execute
        from clnet.terminal import CommandReporter, duration

        reporter = CommandReporter(quiet)
        for failure in installed().failures:
            reporter.warn(str(failure))
        folder = output or Path(f"{_stem(data)}.{algorithm}")
        check_folder(folder, force)
        result = execute(algorithm, data, options, device, seed, reporter)
        names = result._save(folder, force, reporter, {})
        for line in result.record["summary"]:
            reporter.note(line)
        reporter.note(
            f"Done in {duration(perf_counter() - start)}: {', '.join(str(folder / n) for n in names)}"
        )

    return command


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
