"""``clnet run``: one subcommand for each algorithm, built from its function's signature."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from clnet.cli.help import Command, Group
from clnet.cli.invocation import Invocation
from clnet.cli.options import (
    APP_SETTINGS,
    Debug,
    Device,
    DeviceMemory,
    Force,
    Input,
    Quiet,
    Resume,
    Seed,
    WithReport,
)
from clnet.cli.reading import as_typer, warn_of_plugins, with_reading_options
from clnet.errors import ClnetError, InputError
from clnet.params import Parameter, input_type, parameters_of
from clnet.read.names import unpacked_name
from clnet.registry import Installed, installed

if TYPE_CHECKING:
    from clnet.context import Reporter


class _Algorithms(Group):
    """Help asks for every command, so ``get_command`` imports nothing; ``resolve_command`` loads one."""

    heading, ignore_unknown_options = "Algorithms", True

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(installed().algorithms)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        entry = installed().algorithms.get(cmd_name)
        return entry and TyperCommand(cmd_name, help=entry.algorithm.summary)

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str, Any, list[str]]:
        name, *rest = args
        if ctx.resilient_parsing:  # the shell is completing, and wants no error
            with suppress(ClnetError):
                return name, _command(name, installed().find(name)), rest
            return name, None, rest
        if name.startswith("-"):
            raise InputError(f"Put {name} after the algorithm's name: clnet run ALGORITHM INPUT [OPTIONS].")
        return name, _command(name, installed().find(name)), rest


run_app = typer.Typer(
    cls=_Algorithms,
    help="Run an algorithm on an expression matrix.\n\nExample: clnet run nmf expr.tsv -k 2-10",
    epilog="For an algorithm's options and an example: clnet run ALGORITHM --help",
    subcommand_metavar="ALGORITHM INPUT ...",
    no_args_is_help=True,
    **APP_SETTINGS,
)


def _command(name: str, entry: Installed) -> Any:
    function = entry.load(entry.algorithm.function)
    parameters = parameters_of(function, name)
    own = [as_typer(parameter) for parameter in parameters]
    built_on = [each for each in parameters if input_type(each.kind) in ("Matrix", "Network")]
    command = with_reading_options(_bound_to(name, entry, built_on), own)
    text = inspect.getdoc(function) or entry.algorithm.summary
    app = typer.Typer(add_completion=False, **APP_SETTINGS)
    app.command(name, cls=Command, help=text, no_args_is_help=True)(command)
    return typer.main.get_command(app)


def _bound_to(algorithm: str, entry: Installed, built_on: list[Parameter]) -> Callable[..., None]:
    """``built_on`` are the options that may name an earlier result or one of its files."""
    ending = algorithm.rpartition(":")[2]

    def command(
        data: Input,
        *,
        output: Annotated[
            Path | None,
            typer.Option(
                "--output",
                "-o",
                metavar="DIR",
                help=f"The result folder; for x.tsv, x.{ending} by default.",
            ),
        ] = None,
        device: Device = None,
        device_memory: DeviceMemory = None,
        seed: Seed = 0,
        quiet: Quiet = False,
        force: Force = False,
        resume: Resume = False,
        report: WithReport = None,
        debug: Debug = False,
        **options: Any,
    ) -> None:
        start = perf_counter()
        from clnet.io.checkpoint import Checkpoint, Finished
        from clnet.io.claim import claim
        from clnet.io.folder import PAGE, check_folder, check_not_replaced, finished_record, report_damage
        from clnet.report.painter import painter
        from clnet.report.saving import is_wanted, try_report
        from clnet.runner import execute
        from clnet.terminal import CommandReporter, duration

        reporter, invocation = CommandReporter(quiet), Invocation.current
        warn_of_plugins(reporter)
        folder = output or Path(f"{_stem(data)}.{ending}")
        with claim(folder), ExitStack() as later:
            check_folder(folder, force or resume)
            used = [file for each in built_on for file in _files(each, options)]
            check_not_replaced(folder, used, force or resume)
            finished = None if force else finished_record(folder)
            invocation.checkpoint = Checkpoint(folder, resume, force, finished)
            settings = device, seed, reporter, device_memory, invocation.checkpoint, invocation.cluster
            render = is_wanted(report) and later.enter_context(painter(entry.algorithm.report, debug))
            try:
                with invocation.checkpoint, _keeping_partial(folder, reporter):
                    result = execute(algorithm, data, options, *settings)
                    names = result._save(folder, force, reporter, {})
            except Finished:
                added = render and not (folder / PAGE).exists() and try_report(folder, reporter, render)
                rest = f"Its {PAGE} was missing, and is there now." if added else "Nothing is left to do."
                if render and (fault := report_damage(folder)):
                    rest = f"Its tables are whole, but {fault}. To draw again: clnet report {folder}"
                reporter.note(f"{folder} holds the finished result of this run. {rest}")
                return
            already_said = result.record.get("preparation", {}).get("message")
            for line in result.record["summary"]:
                if line != already_said:
                    reporter.note(line)
            invocation.finished = folder
            names += (drawn := try_report(folder, reporter, render) if render else [])
        tops = dict.fromkeys("".join(name.partition("/")[:2]) for name in names)
        reporter.note(f"Done in {duration(perf_counter() - start)}. In {folder}: {', '.join(tops)}")
        if drawn:
            reporter.note(f"Open {folder / PAGE} in a browser.")

    return command


@contextmanager
def _keeping_partial(folder: Path, reporter: "Reporter") -> Iterator[None]:
    from clnet.io.claim import claim
    from clnet.io.folder import unused_folder

    try:
        yield
    except ClnetError as error:
        if error.partial is None:
            raise
        try:
            with claim(kept := unused_folder(folder, "unfinished")):
                error.partial._save(kept, False, reporter, {})
        except ClnetError as failure:
            raise type(error)(f"{error} The files made so far could not be kept. {failure}") from error
        advice = error.partial.record["summary"][-1]
        raise type(error)(f"{error} The files made so far are in {kept}. {advice}") from error


def _files(parameter: Parameter, options: Mapping[str, Any]) -> list[Path]:
    from clnet.inputs.network import table_in

    given = options[parameter.name]
    paths = [] if given is None else given if parameter.many else [given]
    return [table_in(path) if input_type(parameter.kind) == "Network" else path for path in paths]


def _stem(path: Path) -> str:
    """A pipe's name, such as /dev/fd/63, says nothing."""
    if str(path) == "-" or str(path).startswith(("/dev/fd/", "/dev/stdin", "/proc/")):
        return "input"
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem if path.suffix.lower() == ".zip" else unpacked_name(path.name)).stem
