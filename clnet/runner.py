"""One run from start to end: check the options, read the input, open the devices, call the algorithm."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from clnet.child import while_waiting
from clnet.context import Context, Reporter
from clnet.crew.mpi import Cluster
from clnet.crew.opening import Devices, accounts, describe, open_pool
from clnet.crew.pool import Pool
from clnet.engine.selection import parse_device
from clnet.errors import ClnetError, InputError
from clnet.inputs.genelist import GeneList
from clnet.inputs.matrix import load
from clnet.inputs.network import Network
from clnet.io.checkpoint import Checkpoint, Identity, fingerprint
from clnet.io.claim import claim
from clnet.io.tables import check_tables
from clnet.ops.threads import meanwhile
from clnet.params import Option, Parameter, check_options, parameters_of
from clnet.provenance import READ, former_defaults, identity_of, record_of, spread
from clnet.read.log import tell_corrections
from clnet.read.options import split_options
from clnet.read.source import describe_file
from clnet.registry import installed
from clnet.result import Result

_SEED = Parameter("seed", int, choices=(), optional=False, default=0, option=Option(least=0))
_MEMORY = Parameter("device_memory", float, choices=(), optional=True, default=None, option=Option(above=0))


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
    def open_devices() -> Pool | ClnetError:
        """It may be called early, while a reader waits, but a fault of the input is told first."""
        try:
            with context.stage("open device"):
                pool = context._pool = open_pool(context, device, megabytes, cluster)
        except ClnetError as error:
            return error
        context.engine = pool.stations[0].context.engine
        return pool

    def side_inputs() -> dict[str, Any]:
        return {name: each._provenance() for name, each in spread(options) if isinstance(each, READ)}

    def inputs() -> dict[str, Any]:
        return {"data": provenance(), **files, **side_inputs()}

    def identity() -> Identity:
        in_memory = None if isinstance(data, str | os.PathLike) else matrix
        return identity_of(entry, parameters, options, inputs(), context.seed, in_memory)

    def result_of(tables: Any) -> Result:
        with context.stage("checksum"):
            record = record_of(entry, started, parameters, options, inputs()) | {
                "fingerprint": fingerprint(identity())
            }
        ending = {"devices": accounts(pool, cluster), "resumed": bool(checkpoint and checkpoint.resumed)}
        tables = check_tables(tables, entry.algorithm.name) | context._figure_data
        return Result(tables, record | context._account() | ending, context._files, context.digits)

    try:
        with context.stage("read"), while_waiting(open_devices):
            reading, own = split_options(given)
            options = check_options(parameters, own, algorithm, context, reading)
            named = [each._genes if isinstance(each, Network) else each for _, each in spread(options)]
            lists = [each for each in named if isinstance(each, GeneList)]
            matrix = load(data, reading, lists, context, wait=False)
            for each in (matrix._origin.steps, *(own.get("steps", []) for own in side_inputs().values())):
                tell_corrections(each, context)  # some are made in silence, or before this run
            provenance = meanwhile(matrix._provenance)
            files = {place: describe_file(each) for place, each in spread(options) if isinstance(each, Path)}
        if isinstance(opened := open_devices(), ClnetError):
            raise opened
        pool = opened
        if checkpoint:
            former = former_defaults(parameters)
            checkpoint.open(identity, context.note, context.warn, former, entry.algorithm.revision)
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
        context._settle_checkpoint()
        if pool.size > 1 and not pool.hired:
            context.warn(
                f"{algorithm} has no work to share with these options, so it ran on {pool.names[0]} alone."
            )
        return result_of(tables)
    finally:
        if context._pool:
            context._pool.close()
