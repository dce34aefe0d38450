"""The options that settle what a file leaves open. Whatever reads a matrix takes them."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from clnet.errors import InputError
from clnet.params import Option, Parameter, check_options, keyword_parameters

Duplicates = Literal["first", "max-mean", "max-variance", "sum", "mean", "rename"]
Missing = Literal["drop", "drop-samples", "zero", "mean", "median"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves a choice to the file's content."""

    transpose: Annotated[bool | None, Option("The genes are in columns.")] = None
    duplicates: Annotated[Duplicates | None, Option("What to do with a gene's several rows.")] = None
    missing: Annotated[Missing | None, Option("Drop genes with missing values, or fill them in.")] = None
    header: Annotated[bool | None, Option("Whether a table has a line of column names.")] = None
    label_column: Annotated[
        str | None, Option("The column that names the rows: its title, its number from 1, or none.")
    ] = None
    annotation_columns: Annotated[
        list[str] | None, Option("More columns that are no samples. none drops clnet's own guesses.")
    ] = None
    layer: Annotated[str | None, Option("The layer of an h5ad or loom file, such as counts or raw.")] = None
    sheet: Annotated[str | None, Option("The sheet of a workbook: its name, or its number from 1.")] = None
    decimal: Annotated[Literal["point", "comma"] | None, Option("The decimal mark.")] = None
    encoding: Annotated[str | None, Option("The text's encoding, such as cp1251 or shift-jis.")] = None
    native_type: Annotated[
        Literal["float32", "float64"] | None, Option("The values of NMF-mGPU's native binary form.")
    ] = None

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8", "replace").read()
        except (LookupError, ValueError) as error:
            raise InputError(
                f"--encoding is {self.encoding!r}, which is no text encoding. Give a name such as utf-8, "
                "cp1252, mac-roman, gbk or shift-jis."
            ) from error

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@cache
def reading_parameters() -> list[Parameter]:
    return keyword_parameters(ReadOptions)


def reading_options(given: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**check_options(reading_parameters(), given, "Reading a matrix"))


def split_options(given: Mapping[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """The reading options, and the rest."""
    rest = dict(given)
    names = [parameter.name for parameter in reading_parameters() if parameter.name in rest]
    return reading_options({name: rest.pop(name) for name in names}), rest
