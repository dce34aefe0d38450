"""Compiling a program, or taking it from the cache. How that is done depends on the driver.

The cache is clnet's own, since pyopencl's raises errors when it is damaged. For PoCL it keeps the driver's
files, since asking PoCL for a binary compiles every kernel again.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from clnet.engine import pocl_cache, quirks
from clnet.engine.arguments import Parameter, is_marker, mark_typedefs, read_parameters
from clnet.engine.binding import cl
from clnet.engine.devices import Device
from clnet.engine.handlers import keeping_signal_handlers
from clnet.util.address_space import has_addresses_for, limit_advice
from clnet.util.cache import entry_for, read_entry, write_entry
from clnet.util.errors import DeviceError
from clnet.util.messages import ignoring

COMPILING = threading.Lock()  # neither the caches nor pyopencl's code generator suit two threads at once
_COMPILER_BYTES = 256 << 20  # of address space


class Compiled(NamedTuple):
    """A kernel of a built program. Call ``save`` after its first launch, when the driver may compile more."""

    handle: cl.Kernel
    parameters: list[Parameter]
    save: Callable[[], None]


@contextmanager
def compiling() -> Iterator[None]:
    """Guard a call in which the driver's compiler may run. It takes signals, and aborts if out of room."""
    if not has_addresses_for(_COMPILER_BYTES):
        raise DeviceError(f"There is no room left for the driver's compiler. {limit_advice()}")
    with keeping_signal_handlers:
        yield


def build_program(context: cl.Context, device: Device, source: str, options: list[str]) -> list[Compiled]:
    """Build a program with the compiler's ``options``, and return its kernels."""
    source = mark_typedefs(source)
    options = [*options, "-cl-kernel-arg-info"]
    # pyopencl adds its own folder to the options.
    key = [device.platform, device.name, device.driver, device.handle.platform.version, cl.__file__]
    code_entry = entry_for("programs", *key, source, *options)
    # A driver need not tell the parameters of a program that comes from a cache, so they are kept too.
    parameters_entry = entry_for("parameters", *key, source, *options)

    with COMPILING, compiling(), ignoring(cl.CompilerWarning):
        stored = read_entry(parameters_entry)
        program = None
        if quirks.compiles_at_launch(device.platform):
            program = pocl_cache.build(code_entry, lambda: cl.Program(context, source).build(options))
        elif quirks.caches_machine_code(device.platform):
            program = cl.Program(context, source).build(options)
        elif stored and (binary := read_entry(code_entry)):
            with suppress(cl.Error):
                program = cl.Program(context, [device.handle], [binary]).build(options)
        if program is None:
            program = cl.Program(context, source).build(options)
            with suppress(cl.Error):
                write_entry(code_entry, program.binaries[0])
        kernels = program.all_kernels()

    if not stored:
        with suppress(cl.Error):
            stored = json.dumps(read_parameters(kernels)).encode()
            write_entry(parameters_entry, stored)
    known = json.loads(stored or "{}")

    def compiled(kernel: cl.Kernel) -> Compiled:
        unknown = [[f"argument {number}"] for number in range(1, kernel.num_args)]
        parameters = [Parameter(*each) for each in known.get(kernel.function_name, unknown)]
        return Compiled(kernel, parameters, lambda: pocl_cache.save(code_entry))

    return [compiled(kernel) for kernel in kernels if not is_marker(kernel)]
