"""One run from start to end: check the options, read the input, open the devices, call the algorithm."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from clnet import __version__
from clnet.child import while_waiting
from clnet.context import Context, Reporter
from clnet.crew.mpi import Cluster
from clnet.crew.opening import Devices, accounts, describe, open_pool
from clnet.crew.pool import Pool
from clnet.engine.selection import parse_device
from clnet.errors import ClnetError, InputError
from clnet.io.annotations import Annotations
from clnet.io.checkpoint import Checkpoint, Identity, fingerprint
from clnet.io.claim import claim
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
from clnet.registry import OWN_PACKAGE, Installed, installed
from clnet.result import Result

_SEED = Parameter("seed", int, choices=(), optional=False, default=0, option=Option(least=0))
_MEMORY = Parameter("device_memory", float, choices=(), optional=True, default=None, option=Option(above=0))
_READ = (GeneList, Annotations, Sheet, Matrix, Network)


def run(
    algorithm: str,
    data: Any,
    *,
    device: str | int | Sequence[int] | None = None,
    seed: int = 0,
    progress: bool = False,
    device_memory: float | None = None,
    resume: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Run an algorithm on a ``Matrix``, or on anything that ``read_matrix`` takes.

    ``options`` are those of ``clnet run ALGORITHM --help``, with ``_`` for ``-``. ``device`` is "auto",
    "numpy", "all", or one or more indices from ``clnet list-devices``. ``progress`` shows notes and progress
    on standard error. ``device_memory`` is the most megabytes to use on a device. ``resume`` is a folder in
    which to keep a checkpoint until the run ends, and to go on from if it has one.
    """
    reporter = Reporter()
    if progress:
        from clnet.terminal import ProgressReporter

        reporter = ProgressReporter()
    if resume is None:
        return execute(algorithm, data, options, device, seed, reporter, device_memory)
    if not isinstance(resume, str | os.PathLike):
        raise InputError(f"resume is {resume!r}. In Python, give the folder that holds the checkpoint.")
    with claim(Path(resume)), Checkpoint(Path(resume), resume=True) as checkpoint:
        return execute(algorithm, data, options, device, seed, reporter, device_memory, checkpoint)


def execute(
    algorithm: str,
    data: Any,
    given: Mapping[str, Any],
    device: Devices,
    seed: int,
    reporter: Reporter,
    device_memory: float | None = None,
    checkpoint: Checkpoint | None = None,
    cluster: Cluster | None = None,
) -> Result:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    entry = installed().find(algorithm)
    function = entry.load(entry.algorithm.function)
    parameters = parameters_of(function, algorithm)
    if not callable(device):
        parse_device(device)
    context = Context(_SEED.check(seed), reporter)
    megabytes = _MEMORY.check(device_memory)

    @cache
    def open_devices() -> Pool:
        with context.stage("open device"):
            pool = context._pool = open_pool(context, device, megabytes, cluster)
        context.engine = pool.stations[0].context.engine
        return pool

    def open_early() -> None:
        with suppress(ClnetError):  # it comes again, after any fault of the input
            open_devices()

    def inputs() -> dict[str, Any]:
        read = {name: each._provenance() for name, each in _spread(options) if isinstance(each, _READ)}
        return {"data": provenance(), **files, **read}

    def identity() -> Identity:
        return _identity(entry, parameters, options, inputs(), context.seed)

    def result_of(tables: Any) -> Result:
        with context.stage("checksum"):
            record = _record(entry, started, options, inputs()) | {"fingerprint": fingerprint(identity())}
        ending = {"devices": accounts(pool, cluster), "resumed": bool(checkpoint and checkpoint.resumed)}
        return Result(tables, record | context._account() | ending, context._files, context.digits)

    try:
        with context.stage("read"), while_waiting(open_early):
            reading, own = split_options(given)
            options = check_options(parameters, own, algorithm, context)
            named = [each._genes if isinstance(each, Network) else each for _, each in _spread(options)]
            matrix = load(data, reading, [each for each in named if isinstance(each, GeneList)], context)
            provenance = meanwhile(matrix._provenance)
            files = {place: describe_file(each) for place, each in _spread(options) if isinstance(each, Path)}
        pool = open_devices()
        if checkpoint:
            checkpoint.open(identity, context.note, context.warn)
            context._checkpoint = checkpoint
        where = describe(accounts(pool, cluster))
        context.note(f"{algorithm} on {where}: {len(matrix.genes):,} genes, {len(matrix.samples):,} samples.")
        try:
            with context.stage("other"):
                tables = function(matrix, context, **options)
        except ClnetError as error:
            salvaged, advice = context._salvaged
            if salvaged:
                context.summarise(advice)
                error.partial = result_of(salvaged)
            raise
        if pool.size > 1 and not pool.hired:
            context.warn(
                f"{algorithm} has no work to share with these options, so it ran on {pool.names[0]} alone."
            )
        return result_of(tables)
    finally:
        if context._pool:
            context._pool.close()


def _identity(
    entry: Installed,
    parameters: Sequence[Parameter],
    options: Mapping[str, Any],
    inputs: Mapping[str, Any],
    seed: int,
) -> Identity:
    """Files count by their contents. Defaults and clnet's version are left out, so an upgrade can resume."""

    def contents(place: str, value: Any) -> Any:
        return {"sha256": digest} if (digest := inputs.get(place, {}).get("sha256")) else _plain(value)

    package = "" if entry.package == OWN_PACKAGE else f" of {entry.package} {entry.version}"
    own = {each.name: options[each.name] for each in parameters if options[each.name] != each.default}
    listed = {
        name: [contents(*each) for each in _spread({name: value})]
        if isinstance(value, list)
        else contents(name, value)
        for name, value in (own | inputs["data"]["options"] | {"seed": seed}).items()
    }
    flags = {"--" + name.replace("_", "-"): value for name, value in listed.items()}
    return {"the algorithm": entry.algorithm.name + package, "the input": contents("data", None), **flags}


def _record(
    entry: Installed, started: str, options: Mapping[str, Any], inputs: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "clnet_version": __version__,
        "algorithm": entry.algorithm.name,
        "package": {"name": entry.package, "version": entry.version},
        "started": started,
        "options": {name: _plain(value) for name, value in options.items()},
        "inputs": inputs,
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
