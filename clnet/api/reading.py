"""Reading a run's inputs: the matrix with its reading options, and the files that other options name.

Plain ``--help`` imports this module for the reading options, so the readers are imported where they are used.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet.api.options import Option, Parameter, check_options, keyword_parameters
from clnet.api.registry import installed
from clnet.read.options import ReadOptions
from clnet.util.messages import Messages, Reporter, Transcript
from clnet.util.threads import in_background

if TYPE_CHECKING:
    from clnet.data.matrix import Matrix
    from clnet.inputs.gene_list import GeneList


@dataclass(frozen=True)
class Inputs:
    """A run's ``matrix``, and its ``options`` as the algorithm gets them, with every input read.

    ``describe`` gives ``inputs`` in ``run.json``. It waits for the matrix's checksum.
    """

    matrix: "Matrix"
    options: dict[str, Any]
    is_from_a_file: bool
    describe: Callable[[], dict[str, Any]]


def read_matrix(
    data: Any, *, gene_list: str | os.PathLike[str] | Iterable[object] | None = None, **options: Any
) -> "Matrix":
    """Read an expression matrix. Whatever is dropped, filled in or transposed gives a ``ClnetWarning``.

    Use it to read a file once for several runs, or to see what clnet makes of it.

    Parameters
    ----------
    data
        A file, a 10x folder, an AnnData, or a DataFrame, an array or a sparse matrix with genes in rows.
    gene_list
        A file or a list of gene names. Among several columns of names, the one that it matches is taken.
    options
        The reading options of ``clnet inspect --help``, with ``_`` for ``-``.
    """
    return read_with_list(data, gene_list, options, Reporter(), load_sparse=True)[0]  # the file may change


def read_with_list(
    data: Any, gene_list: Any, options: Mapping[str, Any], messages: Messages, load_sparse: bool = False
) -> "tuple[Matrix, GeneList | None]":
    """Read a matrix outside a run, as ``read_matrix`` does, and also return the ``gene_list`` as read.

    A large sparse matrix stays in its file, unless ``load_sparse`` is given.
    """
    from clnet.inputs.gene_list import GeneList
    from clnet.read.matrix import load

    reading = _checked(options)
    parameter = Parameter("gene_list", GeneList, optional=True)
    genes = parameter.read(gene_list, messages, reading)
    return load(data, reading, [genes] if genes else [], messages, load_sparse=load_sparse), genes


def read_inputs(
    data: Any,
    parameters: list[Parameter],
    checked: Mapping[str, Any],
    reading: ReadOptions,
    transcript: Transcript,
    wait_for_probe: Callable[[], None] | None,
) -> Inputs:
    """Read the inputs that the ``checked`` options name, and then the matrix, which they help to read."""
    from clnet.inputs.kinds import KINDS, gene_lists_among, named_as
    from clnet.read.matrix import load
    from clnet.read.source import describe_file
    from clnet.results.provenance import items_of

    options = {each.name: each.read(checked[each.name], transcript, reading) for each in parameters}
    lists = gene_lists_among(value for _, value in items_of(options))
    matrix = load(data, reading, lists, transcript, for_run=True, wait_for_probe=wait_for_probe)
    options = {name: named_as(value, matrix, transcript) for name, value in options.items()}
    values = dict(items_of(options))
    side_inputs: dict[str, Any] = {
        key: each for key, each in values.items() if isinstance(each, tuple(KINDS))
    }
    matrix_record = in_background(matrix.provenance)  # lets the run go on while source.py's checksum ends
    files = {key: describe_file(value) for key, value in values.items() if isinstance(value, Path)}

    def describe() -> dict[str, Any]:
        records = {key: record_of_input(value, transcript) for key, value in side_inputs.items()}
        return {"data": matrix_record(), **files, **records}

    for record in ({"steps": matrix.origin.steps}, *(value.provenance() for value in side_inputs.values())):
        for step in record.get("steps", []):  # some were taken in silence, or before this run
            transcript.keep_step(step)
    return Inputs(matrix, options, isinstance(data, str | os.PathLike), describe)


def record_of_input(value: Any, transcript: Transcript) -> dict[str, Any]:
    """Describe a side input for ``run.json``, with the steps of reading it and those of using it."""
    record: dict[str, Any] = value.provenance()
    if later_steps := transcript.steps_about(value):
        return record | {"steps": [*record.get("steps", []), *later_steps]}
    return record


def earlier_results_among(parameters: list[Parameter], checked: Mapping[str, Any]) -> list[Path]:
    """List the files, named by options, that may be tables of an earlier result."""
    files = []
    for parameter in parameters:
        if kind := parameter.input_kind:
            value = checked[parameter.name]
            items = value if isinstance(value, list) else [value]
            files += [file for item in items if isinstance(item, Path) for file in kind.result_files(item)]
    return files


@cache
def reading_parameters() -> list[Parameter]:
    """List the reading options, with the help that ``ReadOptions`` has for each."""
    helps = {each.name: each.metadata["help"] for each in fields(ReadOptions) if "help" in each.metadata}
    return [replace(each, option=Option(helps[each.name])) for each in keyword_parameters(ReadOptions, helps)]


def split_options(given: Mapping[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """Separate the reading options, checked, from the algorithm's own."""
    names = {parameter.name for parameter in reading_parameters()}
    own = {name: value for name, value in given.items() if name not in names}
    return _checked({name: value for name, value in given.items() if name in names}), own


def _checked(given: Mapping[str, Any]) -> ReadOptions:
    options = check_options(reading_parameters(), given, "Reading a matrix")
    return ReadOptions(**options, formats=tuple(installed().formats))
