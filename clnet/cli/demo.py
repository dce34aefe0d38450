"""``clnet demo``: run on simulated data with a known answer, and say how much of it was found."""

from contextlib import nullcontext
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

import typer

from clnet.cli.invocation import Invocation
from clnet.cli.options import Debug, Device, Force, Quiet, Seed, WithReport
from clnet.errors import InputError
from clnet.registry import OWN_PACKAGE, installed

if TYPE_CHECKING:
    from clnet.hookspecs import Demo


def _with_demos() -> list[str]:
    return [name for name, entry in installed().algorithms.items() if entry.algorithm.demo]


def demo(
    algorithm: Annotated[
        str | None,
        typer.Argument(
            help="The default is every algorithm that comes with clnet.", autocompletion=_with_demos
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Keep data, results and reports in DIR/ALGORITHM."
        ),
    ] = None,
    device: Device = None,
    seed: Seed = 0,
    quiet: Quiet = False,
    force: Force = False,
    report: WithReport = None,
    debug: Debug = False,
) -> None:
    """Recover a known answer from simulated data.

    It says how much of the answer each algorithm found.

    Example: clnet demo aracne -o demo
    """
    from clnet.io.claim import claim
    from clnet.io.folder import PAGE, check_folder
    from clnet.read.formats import delimited
    from clnet.report.painter import painter
    from clnet.report.saving import is_wanted, try_report
    from clnet.runner import execute
    from clnet.terminal import CommandReporter, duration

    reporter = CommandReporter(quiet)
    registry = installed()
    own = sorted(name for name, entry in registry.algorithms.items() if entry.package == OWN_PACKAGE)
    entries = {name: registry.find(name) for name in ([algorithm] if algorithm else own)}
    demos = [(name, entry, entry.algorithm.demo) for name, entry in entries.items() if entry.algorithm.demo]
    if not demos:
        raise InputError(f"There is no demo of {algorithm or 'any algorithm'}. See 'clnet list-algorithms'.")
    with painter(debug=debug) if output and is_wanted(report) else nullcontext() as render:
        for asked, entry, reference in demos:
            start, name, ending = perf_counter(), entry.algorithm.name, ""
            with claim(output / name) if output else nullcontext():
                if output:
                    check_folder(output / name, force)
                job: Demo = entry.load(reference)(seed)
                result = execute(
                    asked, job.data, job.options, device, seed, reporter, cluster=Invocation.current.cluster
                )
                if output:
                    inputs = {"expression.tsv": "".join(delimited.text(job.data, "\t")), **job.files}
                    result._save(output / name, force, reporter, inputs)
                    ending = f" The data and the result are in {output / name}."
                    if render and try_report(output / name, reporter, render):
                        ending += f" Open its {PAGE} in a browser."
            print(f"{name}: {job.judge(result)}", flush=True)
            reporter.note(f"Done in {duration(perf_counter() - start)}.{ending}")
    if not output:
        reporter.note("Add -o DIR to keep the files, and to see the reports.")
    reporter.note(f"For your own data, see: clnet run {algorithm or 'ALGORITHM'} --help")
