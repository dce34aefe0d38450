"""An algorithm's options, read off its signature and checked the same way for every caller."""

import inspect
import math
import numbers
import os
import re
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, cast, get_args, get_origin, get_type_hints

from clnet.errors import ClnetError, InputError
from clnet.read.log import Voice

if TYPE_CHECKING:
    from clnet.inputs.genelist import GeneList
    from clnet.read.options import ReadOptions

REQUIRED = inspect.Parameter.empty
# The core's own options, and the names that it keeps for its later use.
_RESERVED = {"algorithm", "data", "device", "seed", "output", "quiet", "force", "debug", "help", "progress"}
_RESERVED |= {"device_memory", "within", "help_all"}
_RESERVED |= {"report", "resume", "transpose", "duplicates", "missing", "header", "label_column", "layer"}
_RESERVED |= {"annotation_columns", "sheet", "decimal", "encoding", "native_type"}
_RESERVED_SHORT = {"-o", "-q", "-h"}
_KINDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
}
# The types that are read from files. They go by name, since importing them would bring NumPy into plain help.
_TABLE = "a path, a DataFrame, a Series, a dict or a list"
_INPUTS = {
    "GeneList": "a path or a list of gene names",
    "Annotations": _TABLE,
    "Sheet": _TABLE,
    "Network": "a path, a result, a DataFrame, a dict or a list of edges",
    "GeneSets": "a path, a DataFrame or a dict of lists",
    "Signatures": _TABLE,
    "Matrix": "a matrix",
}


@dataclass(frozen=True)
class Option:
    """Help and bounds for an option, as in ``resamples: Annotated[int, Option("How many.", least=1)] = 100``.

    ``least`` and ``most`` are allowed values themselves; ``above`` is not. An option with a ``group`` is only
    named by ``--help``, and is described by ``--help-all``. If the default has changed, ``former_default``
    is the value that does what it did, so that a run which gives that value can resume an older checkpoint.
    """

    help: str = ""
    _: KW_ONLY
    short: str | None = None
    group: str | None = None
    least: float | None = None
    above: float | None = None
    most: float | None = None
    former_default: bool | float | str | None = None

    def _bounds(self) -> str:
        bounds = {"at least": self.least, "above": self.above, "at most": self.most}
        return " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)

    def _allows(self, value: float) -> bool:
        return (
            (self.least is None or value >= self.least)
            and (self.above is None or value > self.above)
            and (self.most is None or value <= self.most)
        )


@dataclass(frozen=True)
class Parameter:
    """One keyword argument of an algorithm. With ``many`` it is a list, and its flag may be repeated."""

    name: str
    kind: type
    choices: tuple[str, ...]
    optional: bool
    default: Any
    option: Option
    many: bool = False

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def check(self, value: Any, voice: Voice | None = None, reading: "ReadOptions | None" = None) -> Any:
        """Return the value as the algorithm gets it. A file is read with ``reading``'s encoding and mark."""
        if value is None and self.optional:
            return None
        if not self.many:
            return self._check_one(value, voice, reading)
        if input_type(self.kind) in ("Sheet", "Signatures", "GeneSets"):
            return [self._check_one(each, voice, reading) for each in _sheets_in(value, self.flag)]
        if input_type(self.kind) == "Network":
            rows = isinstance(value, list) and all(_is_edge(each) for each in value or [None])
            return [
                self._check_one(each, voice, reading) for each in ([value] if rows else _tables_in(value))
            ]
        values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        if self.choices:  # --export sif,graphml
            values = [
                part for each in values for part in (each.split(",") if isinstance(each, str) else [each])
            ]
        return [self._check_one(each, voice, reading) for each in values]

    def _check_one(self, value: Any, voice: Voice | None, reading: "ReadOptions | None") -> Any:
        converted = _convert(value, self.kind, voice, self.name, reading)
        if self.choices and converted not in self.choices:
            wanted = "one of " + ", ".join(self.choices)
        elif converted is None or (self.kind in (int, float) and not self.option._allows(converted)):
            kind = _KINDS.get(self.kind) or _INPUTS[self.kind.__name__]
            wanted = " that is ".join(filter(None, [kind, self.option._bounds()]))
        else:
            return converted
        raise InputError(f"{self.flag} is {value!r}. It must be {wanted}.")


def parameters_of(function: Callable[..., Any], algorithm: str) -> list[Parameter]:
    """The function's options: everything after the matrix and the context."""
    try:
        arguments = inspect.signature(function).parameters.values()
        if [argument.kind == argument.KEYWORD_ONLY for argument in arguments].count(False) != 2:
            raise TypeError("it must take (data, context, *, options...)")
        parameters = keyword_parameters(function)
        for each in parameters:
            if each.name in _RESERVED or each.option.short in _RESERVED_SHORT:
                raise TypeError(f"the option {each.name} takes a name or short flag that belongs to clnet")
        return parameters
    except Exception as error:
        raise ClnetError(
            f"The algorithm {algorithm} is declared wrongly: {error}. Report this to its authors."
        ) from error


def keyword_parameters(function: Callable[..., Any]) -> list[Parameter]:
    hints = get_type_hints(function, include_extras=True)
    arguments = inspect.signature(function).parameters.values()
    return [_parameter(each, hints.get(each.name)) for each in arguments if each.kind == each.KEYWORD_ONLY]


def check_options(
    parameters: list[Parameter],
    given: Mapping[str, Any],
    algorithm: str,
    voice: Voice | None = None,
    reading: "ReadOptions | None" = None,
) -> dict[str, Any]:
    """Every option's checked value, with the defaults filled in."""
    names = [parameter.name for parameter in parameters]
    if unknown := [name for name in given if name not in names]:
        raise InputError(
            f"{algorithm} has no option {unknown[0]}. Its options: {', '.join(names) or 'none'}."
        )
    options = {}
    for parameter in parameters:
        value = given.get(parameter.name, parameter.default)
        if value is REQUIRED:
            raise InputError(f"{algorithm} needs the option {parameter.name}. {parameter.option.help}")
        options[parameter.name] = parameter.check(value, voice, reading)
    return options


def _parameter(argument: inspect.Parameter, hint: Any) -> Parameter:
    option, optional = Option(), False
    while get_origin(hint) in (Annotated, Union, types.UnionType):
        first, *rest = get_args(hint)
        if get_origin(hint) is Annotated:
            hint, option = first, next((item for item in rest if isinstance(item, Option)), option)
        elif rest == [type(None)]:
            hint, optional = first, True
        else:
            break
    item = get_args(hint)[0] if get_origin(hint) is list and get_args(hint) else bool
    many = item is not bool and input_type(item) not in ("GeneList", "Annotations", "Matrix")
    hint = item if many else hint
    choices = get_args(hint) if get_origin(hint) is Literal else ()
    kind = str if choices and all(isinstance(choice, str) for choice in choices) else hint
    if kind not in _KINDS and not input_type(kind):
        allowed = ", ".join([*(each.__name__ for each in _KINDS), *_INPUTS])
        lists = "or a list of numbers, strings, paths, sheets, networks, gene sets or signatures"
        raise TypeError(f"the type of {argument.name} must be {allowed} or a Literal of strings, {lists}")
    if option.short is not None and not re.fullmatch(r"-[A-Za-z]", option.short):
        raise TypeError(f"the short flag of {argument.name} must be a dash and a letter")
    return Parameter(argument.name, kind, choices, optional, argument.default, option, many)


def gene_list_from(value: Any, voice: Voice | None, reading: "ReadOptions") -> "GeneList":
    from clnet.inputs.genelist import GeneList

    parameter = Parameter("gene_list", GeneList, choices=(), optional=False, default=None, option=Option())
    return cast(GeneList, parameter.check(value, voice, reading))


def input_type(kind: Any) -> str:
    """Return the name of an option's type if that is read from a file, and else ""."""
    name = getattr(kind, "__name__", "")
    return name if name in _INPUTS and kind.__module__.startswith("clnet.") else ""


def _tables_in(value: Any) -> Sequence[Any]:
    """A list is several tables, unless it holds tuples, which are rows."""
    several = isinstance(value, list | tuple) and not any(isinstance(each, tuple) for each in value)
    return list(value) if several else [value]


def _is_edge(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(cell, str | numbers.Real) for cell in value[:1])


def _sheets_in(value: Any, flag: str) -> list[Any]:
    """A folder stands for its files."""
    from clnet.read.archive import is_litter
    from clnet.read.source import file_errors

    sheets = []
    for each in _tables_in(value):
        if not isinstance(each, str | os.PathLike) or not os.path.isdir(each):  # noqa: PTH112
            sheets.append(each)
            continue
        with file_errors(Path(each)):
            files = sorted(file for file in Path(each).iterdir() if file.is_file())
        files = [file for file in files if not is_litter(file.name) and file.stem.upper() != "README"]
        if not files:
            raise InputError(f"{os.fspath(each)}: this folder holds no files. Give {flag} a file.")
        sheets += files
    return sheets


def _convert(value: Any, kind: type, voice: Voice | None, name: str, reading: "ReadOptions | None") -> Any:
    """The value as that kind, or None if it is not one."""
    is_path = isinstance(value, str | os.PathLike)
    if type_name := input_type(kind):
        if type_name == "Matrix":
            from clnet.inputs.matrix import load_option

            return load_option(value, voice, reading)
        from clnet.inputs.genelist import gene_list_of

        if isinstance(value, kind):
            return value
        if type_name == "GeneList":
            flat = is_path or (isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1)
            return gene_list_of(value, voice, reading) if flat else None
        readable = is_path or isinstance(value, Iterable) or input_type(type(value)) == "Sheet"
        return kind(value, voice, f"the option {name}", reading) if readable else None
    if kind is str and isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0:
        return str(math.floor(value))  # sheet=2
    if kind is Path:
        return Path(value) if is_path else None
    if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":
        return bool(value) if kind is bool else None
    if kind is int:
        return int(value) if isinstance(value, numbers.Integral) else None
    if kind is float:
        return float(value) if isinstance(value, numbers.Real) and math.isfinite(value) else None
    return value if isinstance(value, kind) else None
