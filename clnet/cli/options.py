"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

APP_SETTINGS: dict[str, Any] = {
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}

RUNNING = "Running"

Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT",
        help="A text table, xlsx, GCT, h5ad, 10x... - is a pipe.",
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
        help="auto, numpy, all, or list-devices' indices, as in 0,1. By default CLNET_DEVICE, or auto.",
        autocompletion=lambda: ["auto", "numpy", "all"],
        rich_help_panel=RUNNING,
    ),
]
DeviceMemory = Annotated[
    float | None,
    typer.Option(
        "--device-memory",
        metavar="MB",
        help="Use at most this much, and stream what does not fit.",
        rich_help_panel=RUNNING,
    ),
]
Seed = Annotated[
    int, typer.Option("--seed", help="One seed gives one result on a device.", rich_help_panel=RUNNING)
]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="Show only warnings and errors.", rich_help_panel=RUNNING)
]
Force = Annotated[
    bool,
    typer.Option("--force", help="Replace an earlier result in the output folder.", rich_help_panel=RUNNING),
]
Resume = Annotated[
    bool,
    typer.Option(
        "--resume", help="Go on with the run that was stopped there, if any.", rich_help_panel=RUNNING
    ),
]
WithReport = Annotated[
    bool | None,
    typer.Option(
        "--report/--no-report",
        help="Write report.html and figures; by default, yes.",
        rich_help_panel=RUNNING,
    ),
]
Debug = Annotated[
    bool, typer.Option("--debug", help="Show the traceback of an error.", rich_help_panel=RUNNING)
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
