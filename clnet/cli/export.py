"""``clnet export``: add the h5ad to a saved result."""

from pathlib import Path
from typing import Annotated, Any

import typer

from clnet.cli.options import Debug, Quiet
from clnet.util.errors import InputError
from clnet.util.messages import Messages, Silence


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.", readable=False)],
    data: Annotated[
        Path | None,
        typer.Argument(metavar="INPUT", help="The matrix; by default, that of the run.", readable=False),
    ] = None,
    quiet: Quiet = False,
    debug: Debug = False,
) -> None:
    """Add annotated.h5ad, for scanpy, to a result.

    It is the file that --export h5ad writes: a copy of the input, with the results.

    Example: clnet export cells.programs
    """
    from clnet.api.exporting import exporter_for
    from clnet.api.pages import read_result
    from clnet.api.reading import read_with_list
    from clnet.results.anndata.matching import label_column_of
    from clnet.results.folder import EXPORT, check_free, read_record
    from clnet.results.lock import lock_folder
    from clnet.util.terminal import CommandReporter

    reporter = CommandReporter(quiet)
    inputs = read_record(folder)["inputs"]
    own = inputs["data"]
    if data is None and not (own["path"] and Path(own["path"]).exists()):
        place = f"is not at {own['path']}" if own["path"] else "was given in Python"
        raise InputError(f"{folder}: its input {place}. Name the file: clnet export {folder} INPUT")
    with lock_folder(folder, reporter, "export from a copy of the folder"):
        check_free(folder, EXPORT, is_replaced=False)
        data = data or Path(own["path"])
        options = own["options"] | {"label_column": label_column_of(own)}
        matrix, _ = read_with_list(data, None, options, Silence())  # the run has said all that
        if own["path"] and matrix.origin.checksum() != own["sha256"]:
            reporter.warn(f"{data} differs from the file that the run read. The results are matched by name.")
        annotations = _annotations(inputs.get("annotations", {}).get("path"), options, reporter)
        exporter_for(data, matrix, annotations).add_to_folder(read_result(folder), folder, reporter)
    reporter.note(f"Wrote {folder / EXPORT}.")


def _annotations(path: str | None, options: dict[str, Any], messages: Messages) -> object:
    """Read the file of the run's ``--annotations`` again, if it had one."""
    from clnet.api.reading import split_options
    from clnet.inputs.annotations import Annotations
    from clnet.inputs.sheet import Reading

    try:
        return path and Annotations(path, Reading("--annotations", Silence(), split_options(options)[0]))
    except InputError as error:
        messages.warn(f"The columns of the run's --annotations are left out. {error}")
        return None
