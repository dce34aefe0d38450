"""Checking a kernel's arguments against the types that it declares.

To OpenCL an argument is only bytes, so one of the wrong type would give a wrong answer and no error.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clnet.engine.binding import cl
from clnet.engine.memory import Buffer
from clnet.util.wording import plural

_NUMPY_TYPES: dict[str, Any] = {"half": np.float16, "float": np.float32, "double": np.float64}
_NUMPY_TYPES |= {"char": np.int8, "short": np.int16, "int": np.int32, "long": np.int64}
_NUMPY_TYPES |= {"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64}
# A line such as "typedef uint word;", unless it continues a macro or names one of OpenCL's opaque types.
_TYPEDEF = re.compile(r"(?m)(?<!\\\n)^ *typedef +(?!\w+_t\b)((?:unsigned )?\w+(?:\([^;]*\))?) +(\w+) *;")
_MARKER = "clnet_typedef_"


class Parameter(NamedTuple):
    """A kernel's parameter: its type as ``declared``, such as "word*", and ``resolved``, such as "uint*"."""

    name: str
    declared: str = ""
    resolved: str = ""


def mark_typedefs(source: str) -> str:
    """Add an empty kernel after each plain typedef, whose parameter shows what the typedef stands for.

    A driver reports a type by its typedef's name. This way the driver's own preprocessor settles each
    ``#if`` and macro on which the meaning depends.
    """

    def marked(typedef: re.Match[str]) -> str:
        start = typedef.start()
        if source.count("{", 0, start) != source.count("}", 0, start):  # within a function
            return typedef[0]
        return f"{typedef[0]} kernel void {_MARKER}{start}(global {typedef[1]} *{typedef[2]}_) {{}}"

    return _TYPEDEF.sub(marked, source)


def is_marker(kernel: cl.Kernel) -> bool:
    """Say whether ``mark_typedefs`` added this kernel."""
    return kernel.function_name.startswith(_MARKER)


def read_parameters(kernels: Sequence[cl.Kernel]) -> dict[str, list[Parameter]]:
    """Return each kernel's parameters after ``TASKS``. It raises ``cl.Error`` if the driver won't tell."""

    def declared(kernel: cl.Kernel, index: int) -> tuple[str, str]:
        name = str(kernel.get_arg_info(index, cl.kernel_arg_info.NAME))
        type_name = str(kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME)).replace("unsigned ", "u")
        return name, re.sub(r"\b(const|volatile|restrict|signed)\b|[\s\0]", "", type_name)

    def resolved(type_name: str) -> str:
        base = type_name.rstrip("*")
        meaning = typedefs.get(f"{base}_", base).rstrip("*")
        return type_name if meaning == base else resolved(type_name.replace(base, meaning))

    def parameters(kernel: cl.Kernel) -> list[Parameter]:
        pairs = (declared(kernel, index) for index in range(1, kernel.num_args))
        return [Parameter(name, type_name, resolved(type_name)) for name, type_name in pairs]

    typedefs = dict(declared(kernel, 0) for kernel in kernels if is_marker(kernel))
    return {kernel.function_name: parameters(kernel) for kernel in kernels if not is_marker(kernel)}


class Passing(NamedTuple):
    """How an argument is passed: a number as a ``numpy_type``, after ``convert``. A buffer has neither."""

    numpy_type: type | None = None
    convert: Callable[[Any], Any] | None = None


def check_arguments(kernel: str, parameters: Sequence[Parameter], arguments: Sequence[Any]) -> list[Passing]:
    """Return how to pass arguments of these types, or raise a ``TypeError`` if one does not fit."""
    if len(arguments) != len(parameters):
        raise TypeError(
            f"The kernel {kernel} takes {plural(len(parameters), 'argument')} after TASKS "
            f"({', '.join(each.name for each in parameters)}), and was given {len(arguments)}. A call gives "
            "the number of tasks, and then these."
        )
    return [_passing(kernel, *pair) for pair in zip(parameters, arguments, strict=True)]


def _passing(kernel: str, parameter: Parameter, argument: Any) -> Passing:
    meaning = "" if parameter.resolved == parameter.declared else f", which is {parameter.resolved}"
    subject = f"The kernel {kernel} declares {parameter.name} as {parameter.declared or 'unknown'}{meaning}"

    def misfit(given: str, remedy: str) -> TypeError:
        return TypeError(f"{subject}, and was given {given}. {remedy}.")

    is_pointer = parameter.resolved.endswith("*")
    wanted = _NUMPY_TYPES.get(parameter.resolved.rstrip("*0123456789") if is_pointer else parameter.resolved)
    if isinstance(argument, Buffer):
        given = f"a buffer of {argument.dtype}"
        if wanted and not is_pointer:
            raise misfit(given, "Give a number, or check the order of the arguments")
        if wanted and argument.size and not _same_layout(argument.dtype, np.dtype(wanted)):
            raise misfit(given, f"Make the buffer of np.{wanted.__name__}, or change the kernel")
        return Passing()

    given = f"a value of the type {type(argument).__name__}"
    if not isinstance(argument, int | float | np.generic):
        raise misfit(given, "A kernel takes numbers and buffers; use engine.upload for an array")
    if is_pointer:
        raise misfit(given, "Give a buffer, or check the order of the arguments")
    if not wanted:  # a struct, a vector or a type that the driver does not tell: only its size is checked
        return _unconverted(argument)
    if isinstance(argument, np.integer) and _same_layout(argument.dtype, np.dtype(wanted)):
        return _unconverted(argument)  # as for a buffer, only the sign may differ
    if np.issubdtype(wanted, np.floating) and isinstance(argument, float | np.floating | int | np.integer):
        largest = float(np.finfo(wanted).max)
        return Passing(wanted, _within(subject, float, -largest, largest))
    if np.issubdtype(wanted, np.integer) and isinstance(argument, int | np.integer | np.bool):
        return Passing(wanted, _within(subject, int, np.iinfo(wanted).min, np.iinfo(wanted).max))
    raise misfit(given, "Convert it with int() or float(), or change the kernel")


def _same_layout(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Integers of one size agree, whatever their sign. A complex number is two floats."""
    if given.kind == "V":  # a record's fields are the caller's affair
        return True
    size = given.itemsize // 2 if given.kind == "c" else given.itemsize
    kinds = "fc" if wanted.kind == "f" else "biu"  # floats or complex; booleans, signed or unsigned
    return given.isnative and size == wanted.itemsize and given.kind in kinds


def _within(subject: str, number_type: type, least: float, most: float) -> Callable[[Any], Any]:
    def convert(argument: Any) -> Any:
        number = number_type(argument)
        if least <= number <= most or (number_type is float and not math.isfinite(number)):
            return number
        raise OverflowError(
            f"{subject}, and was given {number}, which is not from {least} to {most}. Check the value, or "
            "declare a type that holds it."
        )

    return convert


def _unconverted(argument: float | np.generic) -> Passing:
    """A NumPy scalar goes as its own type, and a Python number in 32 bits."""
    if isinstance(argument, int):
        return Passing(np.uint32, lambda number: number + 2**32 if number < 0 else number)
    return Passing(type(argument) if isinstance(argument, np.generic) else np.float32, lambda number: number)
