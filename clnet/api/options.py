"""An algorithm's options, taken from its signature and checked in the same way for every caller."""

import inspect
import math
import numbers
import os
import re
import types
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from clnet.read.options import ReadOptions
from clnet.util.errors import ClnetError, InputError
from clnet.util.messages import Messages

if TYPE_CHECKING:
    from clnet.inputs.kinds import InputKind

REQUIRED = inspect.Parameter.empty
# The names of the core's own options, which no algorithm may take.
_RESERVED = {
    *("algorithm", "data", "device", "device_memory", "seed", "output", "force", "resume", "report"),
    *("quiet", "progress", "debug", "help", "help_all", "within"),
    *(each.name for each in fields(ReadOptions) if "help" in each.metadata),
}
_RESERVED_SHORT = {"-o", "-q", "-h"}
_PLAIN_TYPES = {bool: "True or False", int: "a whole number", float: "a number", str: "text", Path: "a path"}


@dataclass(frozen=True)
class Option:
    """Help and bounds for an option, as in ``resamples: Annotated[int, Option("How many.", least=1)] = 100``.

    An option cannot take the name of one that every run has, or of a reading option, nor be named algorithm,
    data, help_all, progress or within.

    Parameters
    ----------
    help
        A sentence or two for ``--help``.
    short
        A flag of one letter, such as ``-r``.
    group
        A heading. ``--help`` only names the options under it, and ``--help-all`` describes them.
    least, most
        The smallest and the largest value allowed.
    above
        A bound that the value must exceed.
    former_default
        If the default has changed, the value that does what it did. A run that gives this value can resume
        a checkpoint from before the change.
    """

    help: str = ""
    _: KW_ONLY
    short: str | None = None
    group: str | None = None
    least: float | None = None
    above: float | None = None
    most: float | None = None
    former_default: bool | float | str | None = None


class ExportOption(Option):
    """Marks the shared ``--export``, whose h5ad clnet writes. A plugin's own option of that name lacks it."""


@dataclass(frozen=True)
class Parameter:
    """One keyword argument of an algorithm, as its type hint and default declare it."""

    name: str
    kind: type  # a plain type, or one that is read from a file, such as GeneList
    option: Option = Option()
    default: Any = None
    optional: bool = False  # it may be None
    many: bool = False  # it is a list of the kind, and its flag may be repeated
    choices: tuple[str, ...] = ()

    @property
    def flag(self) -> str:
        """The option's spelling on the command line."""
        return "--" + self.name.replace("_", "-")

    @property
    def input_kind(self) -> "InputKind | None":
        """How the option's value is read, or None if it is a plain value."""
        return None if self.kind in _PLAIN_TYPES else _input_kinds()[self.kind]

    def check(self, value: Any) -> Any:
        """Return a plain value as the algorithm gets it, or raise an error. An input is left to ``read``."""
        if self.input_kind or (value is None and self.optional):
            return value
        if not self.many:
            return self._check_one(value)
        items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        if self.choices:  # as in --export sif,graphml
            items = [
                part for item in items for part in (item.split(",") if isinstance(item, str) else [item])
            ]
        return [self._check_one(item) for item in items]

    def read(self, value: Any, messages: Messages, reading: ReadOptions) -> Any:
        """Read the input that a checked value names, with the encoding and decimal mark of ``reading``."""
        kind = self.input_kind
        if kind is None or (value is None and self.optional):
            return value

        def read_one(item: Any) -> Any:
            if not kind.accepts(item):
                raise InputError(f"{self.flag} is {item!r}. It must be {kind.description}.")
            return kind.read(item, messages, f"the option {self.name}", reading)

        if self.many and kind.split:
            return [read_one(item) for item in kind.split(value, self.flag)]
        return read_one(value)

    def _check_one(self, value: Any) -> Any:
        converted = _convert(value, self.kind)
        if self.choices and converted not in self.choices:
            wanted = "one of " + ", ".join(self.choices)
        elif converted is None or (self.kind in (int, float) and not _is_within(converted, self.option)):
            wanted = _PLAIN_TYPES[self.kind] + _bounds_in_words(self.option)
        else:
            return converted
        raise InputError(f"{self.flag} is {value!r}. It must be {wanted}.")


def parameters_of(function: Callable[..., Any], algorithm: str) -> list[Parameter]:
    """List an ``algorithm``'s options: all that its ``function`` takes after the data and the context."""
    try:
        arguments = inspect.signature(function).parameters.values()
        by_keyword = [each.name for each in arguments if each.kind == each.KEYWORD_ONLY]
        if len(arguments) - len(by_keyword) != 2:
            raise TypeError("it must take (data, context, *, options...)")
        parameters = keyword_parameters(function, by_keyword)
        for each in parameters:
            if each.name in _RESERVED or each.option.short in _RESERVED_SHORT:
                raise TypeError(f"the option {each.name} takes a name or short flag that belongs to clnet")
        return parameters
    except Exception as error:
        raise ClnetError(
            f"The algorithm {algorithm} is declared wrongly: {error}. Report this to its authors."
        ) from error


def keyword_parameters(function: Callable[..., Any], names: Container[str]) -> list[Parameter]:
    """Describe those arguments of a function or a dataclass that have these ``names``."""
    hints = get_type_hints(function, include_extras=True)
    arguments = inspect.signature(function).parameters.values()
    return [_parameter(each, hints.get(each.name)) for each in arguments if each.name in names]


def check_options(parameters: list[Parameter], given: Mapping[str, Any], algorithm: str) -> dict[str, Any]:
    """Check the ``given`` options, and fill in the defaults. No file is read."""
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
        options[parameter.name] = parameter.check(value)
    return options


def _parameter(argument: inspect.Parameter, hint: Any) -> Parameter:
    """Take a hint such as ``Annotated[list[int] | None, Option(...)]`` apart, from the outside in."""
    option, optional = Option(), False
    while get_origin(hint) in (Annotated, Union, types.UnionType):
        inner, *rest = get_args(hint)
        if get_origin(hint) is Annotated:
            option = next((item for item in rest if isinstance(item, Option)), option)
        elif rest == [type(None)]:
            optional = True
        else:
            break
        hint = inner
    many = get_origin(hint) is list and bool(get_args(hint))
    if many:
        hint = get_args(hint)[0]
    choices = get_args(hint) if get_origin(hint) is Literal else ()
    kind = str if choices and all(isinstance(choice, str) for choice in choices) else hint
    if not _is_allowed(kind, many):
        allowed = ", ".join(each.__name__ for each in (*_PLAIN_TYPES, *_input_kinds()))
        lists = "or a list of numbers, strings, paths, sheets, networks, gene sets or signatures"
        raise TypeError(f"the type of {argument.name} must be {allowed} or a Literal of strings, {lists}")
    if option.short is not None and not re.fullmatch(r"-[A-Za-z]", option.short):
        raise TypeError(f"the short flag of {argument.name} must be a dash and a letter")
    return Parameter(argument.name, kind, option, argument.default, optional, many, choices)


def _is_allowed(kind: Any, many: bool) -> bool:
    if kind in _PLAIN_TYPES:
        return not (many and kind is bool)
    input_kind = _input_kinds().get(kind)
    return input_kind is not None and (not many or input_kind.split is not None)


def _input_kinds() -> "Mapping[type, InputKind]":
    """Return the types that are read from files. They need NumPy, which plain ``--help`` does without."""
    from clnet.inputs.kinds import KINDS

    return KINDS


def _convert(value: Any, kind: type) -> Any:
    """Return the value as that plain type, or None if it is not one."""
    if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":
        return bool(value) if kind is bool else None
    if kind is int:
        return int(value) if isinstance(value, numbers.Integral) else None
    if kind is float:
        return float(value) if isinstance(value, numbers.Real) and math.isfinite(value) else None
    if kind is Path:
        return Path(value) if isinstance(value, str | os.PathLike) else None
    if kind is str and isinstance(value, numbers.Real) and value % 1 == 0:
        return str(math.floor(value))  # as in sheet=2
    return value if isinstance(value, kind) else None


def _is_within(value: float, option: Option) -> bool:
    return (
        (option.least is None or value >= option.least)
        and (option.above is None or value > option.above)
        and (option.most is None or value <= option.most)
    )


def _bounds_in_words(option: Option) -> str:
    bounds = {"at least": option.least, "above": option.above, "at most": option.most}
    stated = [f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None]
    return " that is " + " and ".join(stated) if stated else ""
