"""The options that several commands share."""

from typing import Annotated, Any

import typer

APP_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": "markdown",
    "context_settings": {"help_option_names": ["-h", "--help"]},
}

Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="DEVICE",
        help="auto, numpy or an index from list-devices. The default is `CLNET_DEVICE`, or else auto.",
    ),
]
Seed = Annotated[int, typer.Option("--seed", help="One seed gives one result, on every device.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show only warnings and errors.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result in the output folder.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
