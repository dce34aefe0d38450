"""One run from start to end. The command line, the demo, Python and the checks all call ``drive``."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from clnet.api.context import Context, worker_context
from clnet.api.exporting import asks_for_h5ad, exporter_for, renamed_genes
from clnet.api.options import Option, Parameter, check_options, parameters_of
from clnet.api.pages import PAGES
from clnet.api.reading import Inputs, earlier_results_among, read_inputs, split_options
from clnet.api.registry import Installed, installed
from clnet.api.resume import Resumption
from clnet.api.state import RunState
from clnet.data.sparse_on_disk import SparseOnDisk
from clnet.data.tables import check_tables
from clnet.engine.selection import parse_device
from clnet.parallel.mpi import World
from clnet.parallel.pool import Devices, Pool, open_pool
from clnet.read.formats.results import result_files_of
from clnet.read.matrix import start_probe
from clnet.report.building import Render, try_report
from clnet.results.folder import EXPORT, check_folder, finished_record
from clnet.results.lock import lock_folder
from clnet.results.provenance import Provenance
from clnet.results.result import Result, save_result
from clnet.util.address_space import is_of_the_limit, limit_advice
from clnet.util.errors import ClnetError, InputError
from clnet.util.messages import Reporter, Transcript

_SEED = Parameter("seed", int, Option(least=0))
_DEVICE_MEMORY = Parameter("device_memory", float, Option(above=0), optional=True)


@dataclass(frozen=True)
class Request:
    """What a caller asks for. ``data`` and ``options`` are as the user gave them, and not yet checked."""

    algorithm: str
    data: Any
    options: Mapping[str, Any]
    device: Devices = None
    seed: int = 0
    device_memory: float | None = None
    world: World | None = None  # the MPI ranks, if there are several

    folder: Path | None = None  # it is locked for the whole run
    keep_checkpoint: bool = True  # in the folder, if there is one
    resume: bool = False
    save: bool = False  # the result, in the folder
    force: bool = False
    show_summary: bool = False  # once the result is saved
    extra_files: Mapping[str, str] = field(default_factory=dict)  # texts to save beside the tables
    render: Render | None = None  # draws the saved result's page; None for no page


@dataclass(frozen=True)
class Outcome:
    """A run's result, and the names of the files that were written for it."""

    result: Result
    table_files: list[str]
    page_files: list[str]


def drive(request: Request, state: RunState) -> Outcome:
    """Check the options, read the inputs, open the devices, run the algorithm, save, and draw the page.

    ``state`` is new. The caller holds it so that it can say how far an interrupted run has come.
    Raises ``AlreadyFinished`` if the run is to be resumed and its folder holds its whole result.
    """
    started = datetime.now(UTC)
    folder, transcript = request.folder, state.transcript

    # 1. Check the options.
    entry = installed().find(request.algorithm)
    function = entry.load(entry.algorithm.function)
    parameters = parameters_of(function, request.algorithm)
    reading, own_options = split_options(request.options)
    options = check_options(parameters, own_options, request.algorithm)
    state.exports = asks_for_h5ad(parameters, options)
    state.seed = _SEED.check(request.seed)
    megabytes = _DEVICE_MEMORY.check(request.device_memory)
    if not callable(request.device):
        parse_device(request.device)

    with ExitStack() as until_the_end, ExitStack() as until_saved, ExitStack() as while_running:
        # 2. Lock the folder, and refuse now whatever would keep the result from being saved.
        if folder:
            until_the_end.enter_context(lock_folder(folder, transcript.reporter))
            finished = None
            if request.save:
                used_files = [*earlier_results_among(parameters, options), *result_files_of(request.data)]
                check_folder(folder, request.force or request.resume, used_files)
                finished = None if request.force else finished_record(folder)
            if request.keep_checkpoint:
                state.resumption = Resumption(folder, request.resume, request.force, finished, transcript)
                until_saved.enter_context(state.resumption.checkpoint)

        # 3. Read the inputs. A child process first probes an HDF5 file, and that time is used for step 4,
        # which saves a tenth of a short run on a GPU.
        pool = exporter = None
        with state.stage("read"), start_probe(request.data, reading) as wait_for_probe:
            if wait_for_probe:
                pool = while_running.enter_context(_open_devices(request, megabytes, state))
            inputs = read_inputs(request.data, parameters, options, reading, transcript, wait_for_probe)
        if inputs.is_from_a_file and isinstance(held := inputs.matrix.held, SparseOnDisk):
            close = held.close  # a notebook keeps the last error, whose frames would hold the file open
            until_the_end.push(lambda failure, *_: close() if failure else None)
        provenance = _provenance(entry, parameters, inputs, state.seed, started)
        if state.exports:
            exporter = exporter_for(request.data, inputs.matrix, inputs.options.get("annotations"))
            saved_in = folder if request.save else None
            if saved_in:
                exporter.check_folder(saved_in, request.force or request.resume)
            exporter.check(inputs.matrix, saved_in, selects=bool(options.get("where")))

        # 4. Open the devices, and then the checkpoint.
        pool = pool or while_running.enter_context(_open_devices(request, megabytes, state))
        if state.resumption:
            state.resumption.open(provenance, parameters)

        # 5. Run the algorithm.
        matrix, context = inputs.matrix, Context(state)
        shape = f"{len(matrix.genes):,} genes, {len(matrix.samples):,} samples"
        transcript.note(f"{request.algorithm} on {pool.device_names()}: {shape}.")
        try:
            with state.stage("other"):
                tables = function(matrix, context, **inputs.options)
        except ClnetError as error:
            if state.salvaged:
                context.summarise(state.salvage_advice)
                error.partial = _result(state.salvaged, provenance, state, pool, context.digits)
            raise
        state.finalise_choices()
        if pool.size > 1 and not pool.is_used:
            transcript.warn(
                f"{request.algorithm} has no work to share with these options, so it ran on "
                f"{pool.names[0]} alone."
            )
        state.figure_data |= renamed_genes(inputs, transcript)
        result = _result(tables, provenance, state, pool, context.digits)
        result.exporter = exporter
        while_running.close()
        if not (folder and request.save):
            return Outcome(result, [], [])

        # 6. Save the tables. Only then is the checkpoint removed.
        table_files = save_result(result, folder, request.force, transcript.reporter, request.extra_files)
        until_saved.close()
        state.saved_in = folder
        for line in state.closing_lines if request.show_summary else ():
            transcript.note(line)

        # 7. Draw the page from the saved tables. The h5ad comes last, so that its failure costs nothing else.
        page_files = try_report(folder, transcript.reporter, request.render) if request.render else []
        if exporter:
            exporter.add_to_folder(result, folder, transcript.reporter)
            table_files.append(EXPORT)
        return Outcome(result, table_files, page_files)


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
    """Run an algorithm, and return its result. Nothing is saved until you call ``Result.save``.

    Parameters
    ----------
    algorithm
        A name from ``clnet list-algorithms``.
    data
        A ``Matrix``, or anything that ``read_matrix`` takes.
    device
        "auto", "numpy", "all", or an index or a list of indices from ``clnet list-devices``. The default is
        the variable ``CLNET_DEVICE``, or else "auto".
    seed
        One seed gives one result on a device.
    progress
        Show notes and progress on standard error. Otherwise notes go to the logger "clnet", at level INFO.
    device_memory
        The most megabytes to use on a device. The default is 80% of its memory.
    resume
        A folder in which to keep a checkpoint until the run ends, and to go on from if it has one.
    options
        Those of ``clnet run ALGORITHM --help``, the reading options included, with ``_`` for ``-``.
    """
    if not isinstance(resume, str | os.PathLike | None):
        raise InputError(f"resume is {resume!r}. In Python, give the folder that holds the checkpoint.")
    reporter = Reporter()
    if progress:
        from clnet.util.terminal import ProgressReporter

        reporter = ProgressReporter()
    folder = None if resume is None else Path(resume)
    request = Request(algorithm, data, options, device, seed, device_memory, folder=folder, resume=True)
    try:
        return drive(request, RunState(Transcript(reporter))).result
    except Exception as error:
        if is_of_the_limit(error):
            error.add_note(limit_advice())
        raise


def _open_devices(request: Request, megabytes: float | None, state: RunState) -> "closing[Pool]":
    make_context = partial(worker_context, state.seed)
    with state.stage("open device"):
        pool = open_pool(
            request.device, megabytes, request.world, state.transcript, state.seconds, make_context
        )
    state.pool, state.engine = pool, pool.workers[0].engine
    return closing(pool)


def _provenance(
    entry: Installed, parameters: list[Parameter], inputs: Inputs, seed: int, started: datetime
) -> Provenance:
    return Provenance(
        algorithm=entry.algorithm.name,
        revision=entry.algorithm.revision,
        package=entry.package,
        package_version=entry.version,
        started=started,
        seed=seed,
        options=inputs.options,
        chosen=[each.name for each in parameters if inputs.options[each.name] != each.default],
        describe_inputs=inputs.describe,
        matrix_in_memory=None if inputs.is_from_a_file else inputs.matrix,
    )


def _result(tables: Any, provenance: Provenance, state: RunState, pool: Pool, digits: int) -> Result:
    """Put an algorithm's tables together with the record that becomes ``run.json``."""
    with state.stage("checksum"):
        record = provenance.record()
    devices = pool.device_records()
    record |= {
        "seed": state.seed,
        "device": pool.workers[0].device_facts(),
        **({"preparation": state.preparation} if state.preparation else {}),
        "warnings": list(state.transcript.warnings),
        "summary": list(state.summary),
        "findings": dict(state.findings),
        "seconds": {name: round(seconds, 4) for name, seconds in state.seconds.items()},
        "devices": devices,
        "resumed": bool(state.resumption and state.resumption.checkpoint.resumed),
    }
    all_tables = check_tables(tables, provenance.algorithm) | state.figure_data
    return Result(all_tables, record, state.files, digits, PAGES)
