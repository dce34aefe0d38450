"""The options that several commands share."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

APP_SETTINGS: dict[str, Any] = {
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}

output_option = partial(typer.Option, "--output", "-o", metavar="DIR")
_running = partial(typer.Option, rich_help_panel="Running")

Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="A text table, xlsx, GCT, h5ad, 10x... - is a pipe.", readable=False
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
    _running(
        "--device",
        metavar="DEVICE",
        help="auto, numpy, all, or list-devices' indices, as in 0,1. By default CLNET_DEVICE, or auto.",
        autocompletion=lambda: ["auto", "numpy", "all"],
    ),
]
DeviceMemory = Annotated[
    float | None,
    _running(
        "--device-memory",
        metavar="MB",
        help="Use at most this much, by default 80% of the device, and stream what does not fit.",
    ),
]
Seed = Annotated[int, _running("--seed", help="One seed gives one result on a device.")]
Quiet = Annotated[bool, _running("--quiet", "-q", help="Show only warnings and errors.")]
Force = Annotated[bool, _running("--force", help="Replace an earlier result in the output folder.")]
Resume = Annotated[bool, _running("--resume", help="Go on with the run that was stopped there, if any.")]
WithReport = Annotated[
    bool | None, _running("--report/--no-report", help="Write report.html and figures; by default, yes.")
]
Debug = Annotated[bool, _running("--debug", help="Show the traceback of an error.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
