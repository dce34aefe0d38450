"""``Context``: an algorithm's view of its run."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from clnet.api.state import RunState
from clnet.data.tables import Grid, Table, check_tables
from clnet.parallel.crew import Crew
from clnet.parallel.pool import Pool
from clnet.parallel.worker import Worker
from clnet.results.folder import FIGURE_DATA, check_names
from clnet.util.errors import InputError
from clnet.util.machine import machine_memory
from clnet.util.messages import Step, Transcript

if TYPE_CHECKING:
    from clnet.engine.core import Engine

_Member = TypeVar("_Member")
_OpenCL = TypeVar("_OpenCL")
_Numpy = TypeVar("_Numpy")
_Arguments = ParamSpec("_Arguments")


class Context:
    """An algorithm's view of its run: the device, the seed, messages, and extra outputs.

    Attributes
    ----------
    engine
        The ``Engine`` of the first OpenCL device, or None for NumPy.
    seed
        All randomness must come from it.
    digits
        The significant digits with which floats are written. They are 6, unless the algorithm sets this.
    """

    def __init__(self, state: RunState) -> None:
        self._state = state
        self.engine = state.engine
        self.seed = state.seed
        self.digits = 6

    def warn(self, message: str) -> None:
        """Say that something was set aside or deserves a look.

        Parameters
        ----------
        message
            Whole sentences. They are also kept in ``run.json``, and shown on the page.
        """
        self._state.transcript.warn(message)

    def note(self, message: str) -> None:
        """Say something in passing.

        Parameters
        ----------
        message
            Whole sentences. ``--quiet`` hides them.
        """
        self._state.transcript.note(message)

    def summarise(self, line: str, **findings: float | str) -> None:
        """Add a line to the closing summary.

        Parameters
        ----------
        line, findings
            A sentence, and its figures by name, for ``run.json``.
        """
        self._state.summary.append(line)
        self._state.closing_lines.append(line)
        self._state.findings.update({name: _for_json(value) for name, value in findings.items()})

    def track(self, description: str, total: float) -> AbstractContextManager[Callable[[float], None]]:
        """Show progress: ``with context.track("Resampling", 100) as advance: ... advance(1)``.

        Parameters
        ----------
        description, total
            What is being done, and the sum of all that will be given to ``advance``.
        """
        return self._state.transcript.reporter.track(description, total)

    def stage(self, name: str) -> AbstractContextManager[None]:
        """Time a ``with`` block, less any stage that is nested in it.

        Parameters
        ----------
        name
            The entry of ``seconds`` in ``run.json`` that the time is added to.
        """
        return self._state.stage(name)

    def add_file(self, name: str, text: Callable[[], Iterable[str | bytes]]) -> None:
        """Add a file that is no table to the result.

        Parameters
        ----------
        name, text
            Its name, and a function that gives it in pieces of text or bytes each time the result is saved.
        """
        if not callable(text) or name in self._state.files:
            raise ValueError(f"add_file needs a new name, and a function that gives the text of {name}")
        self._state.files[name] = text

    def add_figure_data(self, name: str, make: Callable[[], Table | Grid]) -> None:
        """Keep numbers that the report draws and no table holds.

        Parameters
        ----------
        name
            They are saved as ``figure_data/NAME.tsv``.
        make
            A function that gives them. It is called at once. If it fails, the run goes on with a warning.
        """
        figure_data, path = self._state.figure_data, f"{FIGURE_DATA}/{name}"
        try:
            check_names([f"{each}.tsv" for each in (*figure_data, path)], "in use")
            figure_data.update(check_tables({path: make()}, "in use"))
        except Exception as error:
            self.warn(f"The report will lack its figure data {name} ({type(error).__name__}: {error}).")

    def salvage(self, tables: Mapping[str, Table | Grid], advice: str) -> None:
        """Name the tables to keep if the run fails with a ``ClnetError`` from here on.

        Parameters
        ----------
        tables, advice
            What is done so far, by name, and a sentence on how to go on from it.
        """
        self._state.salvaged = tables
        self._state.salvage_advice = advice

    def require_memory(self, size: float, purpose: str, remedy: str) -> None:
        """Raise an ``InputError`` if some work would take more memory than this machine has.

        Parameters
        ----------
        size
            The bytes that it needs.
        purpose, remedy
            For the message: the subject of its first sentence, and a sentence on how to need less.
        """
        workers = self._state.workers_on_host
        memory = machine_memory() // workers
        if size > memory:
            shared = f" for each of its {workers} workers" if workers > 1 else ""
            raise InputError(
                f"{purpose} needs {size / 1e9:,.1f} GB of memory, and this machine has "
                f"{memory / 1e9:,.1f} GB{shared}. {remedy}"
            )

    def choose_backend(
        self,
        opencl: "Callable[Concatenate[Engine, _Arguments], _OpenCL]",
        numpy: Callable[_Arguments, _Numpy],
        /,
        *arguments: _Arguments.args,
        **options: _Arguments.kwargs,
    ) -> _OpenCL | _Numpy:
        """Make the back end that suits this context's device.

        Parameters
        ----------
        opencl, numpy, arguments, options
            Two classes or functions, and the arguments of both. ``opencl`` gets ``engine`` before those.
        """
        if self.engine is None:
            return numpy(*arguments, **options)
        return opencl(self.engine, *arguments, **options)

    def depends_on(self, choice: str) -> None:
        """Name a choice, made from the data, that changes the shared work. Call it before any ``crew``.

        Parameters
        ----------
        choice
            A few words. The work in a checkpoint that names other choices is done again, with a warning.
        """
        if self._state.choices_are_final:
            raise ValueError("depends_on must come before the first crew")
        self._state.choices.append(choice)

    @property
    def budgets(self) -> list[int | None]:
        """``Engine.budget`` for each device of the run, on all ranks. NumPy's is None."""
        return self._pool().run_on_all(Worker.budget)

    def crew(
        self,
        make: "Callable[[Context], _Member] | Sequence[Callable[[Context], _Member]]",
        *,
        solo: bool = False,
    ) -> Crew[_Member]:
        """Start a pool of workers, one on each device of the run.

        Parameters
        ----------
        make
            ``make(context)`` gives a device's member, and a list has such a function for each device. That
            context has the device's ``engine``, and ``seed``, ``stage``, ``warn``, ``note`` and
            ``require_memory``.
        solo
            Make one member only, on this thread, for work that needs only checkpoints. It may itself lead a
            crew.
        """
        self._state.finalise_choices()
        resumption = self._state.resumption
        pool = self._pool().solo() if solo else self._pool()
        return Crew(pool, resumption.checkpoint if resumption else None, make)

    def keep_step(self, step: Step, subject: object = None) -> None:
        """Put a step that was taken with an input on record. It is for the core's readers, and not public."""
        self._state.transcript.keep_step(step, subject)

    def keep_preparation(self, record: dict[str, Any], changed: bool) -> None:
        """Say and record what ``prepare`` did. If values ``changed``, the summary has it. Not public."""
        self._state.preparation = record
        self.note(record["message"])
        if changed:
            self._state.summary.append(record["message"])

    def _pool(self) -> Pool:
        """Return the run's pool. A worker's context has none, and gets one of its own device."""
        state = self._state
        if state.pool is None:
            state.pool = Pool([self.engine], self, state.seconds, partial(worker_context, self.seed))
        return state.pool


def worker_context(seed: int, worker: Worker, workers_on_host: int) -> Context:
    """Make the context for an algorithm's code on one device. Its messages go through the ``worker``."""
    return Context(RunState(Transcript(worker), seed, worker.engine, worker.seconds, workers_on_host))


def _for_json(value: Any) -> Any:
    plain = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    if isinstance(plain, float):
        return plain if math.isfinite(plain) else None
    return plain if isinstance(plain, int) else str(plain)
