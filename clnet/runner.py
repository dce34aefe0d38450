"""One run from start to end: check the options, read the input, open the device, call the algorithm."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnet import __version__
from clnet.child import while_waiting
from clnet.context import Context, Reporter
from clnet.engine.selection import open_engine, parse_device
from clnet.errors import ClnetError
from clnet.io.annotations import Annotations
from clnet.io.folder import FORMAT_VERSION
from clnet.io.genelist import GeneList
from clnet.io.network import Network
from clnet.io.options import split_options
from clnet.io.reading import load
from clnet.io.sheet import Sheet
from clnet.io.source import describe_file
from clnet.matrix import Matrix
from clnet.ops.threads import meanwhile
from clnet.params import Option, Parameter, check_options, parameters_of
from clnet.registry import Installed, installed
from clnet.result import Result

if TYPE_CHECKING:
    from clnet.engine.core import Engine

_SEED = Parameter("seed", int, choices=(), optional=False, default=0, option=Option(least=0))
_MEMORY = Parameter("device_memory", float, choices=(), optional=True, default=None, option=Option(above=0))
_READ = (GeneList, Annotations, Sheet, Matrix, Network)


def run(
    algorithm: str,
    data: Any,
    *,
    device: str | int | None = None,
    seed: int = 0,
    progress: bool = False,
    device_memory: float | None = None,
    **options: Any,
) -> Result:
    """Run an algorithm on a ``Matrix``, or on anything that ``read_matrix`` takes.

    ``options`` are those of ``clnet run ALGORITHM --help``, with ``_`` for ``-``. ``device`` is "auto",
    "numpy" or an index from ``clnet list-devices``. ``progress`` shows notes and progress on standard error.
    ``device_memory`` is the most megabytes to use on the device.
    """
    reporter = Reporter()
    if progress:
        from clnet.terminal import ProgressReporter

        reporter = ProgressReporter()
    return execute(algorithm, data, options, device, seed, reporter, device_memory)


def execute(
    algorithm: str,
    data: Any,
    given: Mapping[str, Any],
    device: "str | int | Callable[[], Engine] | None",
    seed: int,
    reporter: Reporter,
    device_memory: float | None = None,
) -> Result:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    entry = installed().find(algorithm)
    function = entry.load(entry.algorithm.function)
    chosen = device if callable(device) else parse_device(device)
    context = Context(_SEED.check(seed), reporter)
    megabytes = _MEMORY.check(device_memory)

    @cache
    def open_device() -> None:
        with context.stage("open device"):
            context.engine = chosen() if callable(chosen) else open_engine(chosen, context.warn, megabytes)

    def open_early() -> None:
        with suppress(ClnetError):  # it comes again, after any fault of the input
            open_device()

    with context.stage("read"), while_waiting(open_early):
        reading, own = split_options(given)
        options = check_options(parameters_of(function, algorithm), own, algorithm, context)
        named = [each._genes if isinstance(each, Network) else each for _, each in _spread(options)]
        matrix = load(data, reading, [each for each in named if isinstance(each, GeneList)], context)
        provenance = meanwhile(matrix._provenance)
        files = {place: describe_file(each) for place, each in _spread(options) if isinstance(each, Path)}
    open_device()
    where = context.engine.device.name if context.engine else "NumPy"
    context.note(f"{algorithm} on {where}: {len(matrix.genes):,} genes, {len(matrix.samples):,} samples.")

    def result_of(tables: Any) -> Result:
        with context.stage("checksum"):
            inputs = {"data": provenance()} | files
        return Result(
            tables,
            _record(entry, started, options, inputs) | context._account(),
            context._files,
            context.digits,
        )

    try:
        with context.stage("other"):
            tables = function(matrix, context, **options)
    except ClnetError as error:
        salvaged, advice = context._salvaged
        if salvaged:
            context.summarise(advice)
            error.partial = result_of(salvaged)
        raise
    return result_of(tables)


def _record(
    entry: Installed, started: str, options: Mapping[str, Any], inputs: Mapping[str, Any]
) -> dict[str, Any]:
    read = {name: each._provenance() for name, each in _spread(options) if isinstance(each, _READ)}
    return {
        "format_version": FORMAT_VERSION,
        "clnet_version": __version__,
        "algorithm": entry.algorithm.name,
        "package": {"name": entry.package, "version": entry.version},
        "started": started,
        "options": {name: _plain(value) for name, value in options.items()},
        "inputs": {**inputs, **read},
    }


def _spread(options: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value with its place, which for an item of a list is like ``name[0]``."""
    for name, value in options.items():
        if isinstance(value, list):
            yield from ((f"{name}[{number}]", each) for number, each in enumerate(value))
        else:
            yield name, value


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, GeneList):
        return value._provenance()["path"] or list(value.names)
    if isinstance(value, _READ):
        return value.source
    return str(value) if isinstance(value, Path) else value
