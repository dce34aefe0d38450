"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

APP_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": "markdown",
    "context_settings": {"help_option_names": ["-h", "--help"]},
}

Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT",
        help="A matrix: a text table, GCT, GCTX, GEO, xlsx, h5ad, 10x, Parquet or other. - is a pipe.",
        readable=False,
    ),
]
GeneListFile = Annotated[
    Path | None,
    typer.Option(
        "--gene-list",
        "--regulators",
        "-r",
        metavar="FILE",
        help="Read it as a run with this list would: the names that the list matches label the genes.",
        readable=False,
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="DEVICE",
        help="auto, numpy, all, or list-devices' indices, as in 0,1. By default `CLNET_DEVICE`, or auto.",
    ),
]
DeviceMemory = Annotated[
    float | None,
    typer.Option(
        "--device-memory", metavar="MB", help="Use at most this much, and stream what does not fit."
    ),
]
Seed = Annotated[int, typer.Option("--seed", help="One seed gives one result on a device.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show only warnings and errors.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result in the output folder.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the run that was stopped there, if any.")]
WithReport = Annotated[
    bool | None, typer.Option("--report/--no-report", help="Write report.html and figures; by default, yes.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
