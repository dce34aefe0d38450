"""What the core lends an algorithm for one run, and how the run speaks to its user."""

import inspect
import logging
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from clnet.errors import ClnetWarning, InputError
from clnet.read.limits import machine_memory

if TYPE_CHECKING:
    from clnet.crew.core import Crew
    from clnet.crew.pool import Pool
    from clnet.engine.core import Engine
    from clnet.io.checkpoint import Checkpoint
    from clnet.io.tables import Grid, Table

_Worker = TypeVar("_Worker")


class Reporter:
    """Speaks as a library should: Python warnings, the logger ``clnet``, and no progress display."""

    def warn(self, message: str) -> None:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith("clnet"):  # point at the caller's line
            frame, level = frame.f_back, level + 1
        warnings.warn(message, ClnetWarning, stacklevel=level)

    def note(self, message: str) -> None:
        logging.getLogger("clnet").info(message)

    @contextmanager
    def track(self, description: str, total: float) -> Iterator[Callable[[float], None]]:
        yield lambda amount: None


class Context:
    """One run. ``engine`` is the first OpenCL device, or None for NumPy. Randomness comes from ``seed``.

    An algorithm may set ``digits``, the significant digits with which its floats are written.
    """

    def __init__(self, seed: int, reporter: Reporter) -> None:
        self.seed = seed
        self.digits = 6
        self.engine: Engine | None = None
        self._reporter = reporter
        self._pool: Pool | None = None
        self._checkpoint: Checkpoint | None = None
        self._neighbours = 1  # in a worker's context, the workers that share this machine's memory
        self._salvaged: tuple[Mapping[str, Table | Grid], str] = {}, ""
        self._figure_data: dict[str, Table | Grid] = {}
        self._warnings: list[str] = []
        self._summary: list[str] = []
        self._findings: dict[str, Any] = {}
        self._seconds: dict[str, float] = {}
        self._files: dict[str, Callable[[], Iterable[str | bytes]]] = {}
        self._preparation: dict[str, Any] | None = None
        self._dependencies: list[str] = []
        self._has_crew = False

    def warn(self, message: str) -> None:
        """Say that something was set aside or deserves a look. It is kept in ``run.json``."""
        self._warnings.append(message)
        self._reporter.warn(message)

    def note(self, message: str) -> None:
        """Say something in passing. ``--quiet`` hides it."""
        self._reporter.note(message)

    def summarise(self, line: str, **findings: float | str) -> None:
        """Add a line to the closing summary, and its figures to ``run.json``."""
        self._summary.append(line)
        self._findings.update({name: _for_json(value) for name, value in findings.items()})

    def add_file(self, name: str, text: Callable[[], Iterable[str | bytes]]) -> None:
        """Add a file that is no table to the result.

        ``text`` gives it in pieces of text or bytes, each time it is saved.
        """
        if not callable(text) or name in self._files:
            raise ValueError(f"add_file needs a new name, and a function that gives the text of {name}")
        self._files[name] = text

    def add_figure_data(self, name: str, make: "Callable[[], Table | Grid]") -> None:
        """Keep numbers that the report draws and no table holds, as ``figure_data/NAME.tsv``.

        ``make`` is called at once. If it fails, that is a warning, and the run goes on.
        """
        from clnet.io.folder import FIGURE_DATA, check_names
        from clnet.io.tables import check_tables

        try:
            check_names([f"{each}.tsv" for each in (*self._figure_data, f"{FIGURE_DATA}/{name}")], "in use")
            self._figure_data |= check_tables({f"{FIGURE_DATA}/{name}": make()}, "in use")
        except Exception as error:
            self.warn(f"The report will lack its figure data {name} ({type(error).__name__}: {error}).")

    def depends_on(self, choice: str) -> None:
        """Name a choice, made from the data, that changes the shared work. Call it before any ``crew``.

        The work in a checkpoint that was made under other choices is done again, with a warning.
        """
        if self._has_crew:
            raise ValueError("depends_on must come before the first crew")
        self._dependencies.append(choice)

    def salvage(self, tables: "Mapping[str, Table | Grid]", advice: str) -> None:
        """Should the run now fail, these tables are kept. ``advice`` says how to use them."""
        self._salvaged = tables, advice

    def require_memory(self, size: float, purpose: str, remedy: str) -> None:
        """Refuse, before the work starts, a ``purpose`` that takes more bytes than this machine has."""
        if size > (memory := machine_memory() // self._neighbours):
            shared = f" for each of its {self._neighbours} workers" if self._neighbours > 1 else ""
            raise InputError(
                f"{purpose} needs {size / 1e9:,.1f} GB of memory, and this machine has "
                f"{memory / 1e9:,.1f} GB{shared}. {remedy}"
            )

    @property
    def budgets(self) -> list[int | None]:
        """``Engine.budget`` for each device of the run, on all ranks. NumPy's is None."""
        from clnet.crew.station import Station

        pool = self._pool_for(solo=False)
        return pool.ask([Station.budget] * pool.size)

    def crew(
        self,
        make: "Callable[[Context], _Worker] | Sequence[Callable[[Context], _Worker]]",
        *,
        solo: bool = False,
    ) -> "Crew[_Worker]":
        """Put a worker on each device: ``make(context)``, or each of a list on its own device.

        A worker's context has its ``engine``, and ``seed``, ``stage``, ``warn``, ``note`` and
        ``require_memory``. A ``solo`` crew is one worker on this thread, which may itself lead a crew.
        """
        from clnet.crew.core import Crew

        self._settle_checkpoint()
        return Crew(self._pool_for(solo), self._checkpoint, make)

    def _depend_on_reading(self, action: str) -> None:
        """Note a step of reading as ``depends_on`` would. One after the first crew cannot change its work."""
        if not self._has_crew and f"in reading: {action}" not in self._dependencies:
            self._dependencies.append(f"in reading: {action}")

    def _settle_checkpoint(self) -> None:
        """Tell the checkpoint, once, of all the choices that the work depends on."""
        if self._checkpoint and not self._has_crew:
            self._checkpoint.settle(self._dependencies)
        self._has_crew = True

    def _record_preparation(self, record: dict[str, Any], changed: bool) -> None:
        """Say what was done to the values, and keep it for ``run.json``. A change also opens the summary."""
        self._preparation = record
        self.note(record["message"])
        if changed:
            self._summary.append(record["message"])

    def _pool_for(self, solo: bool) -> "Pool":
        from clnet.crew.pool import Pool

        self._pool = self._pool or Pool(self, [self.engine])
        return self._pool.solo() if solo else self._pool

    def track(self, description: str, total: float) -> AbstractContextManager[Callable[[float], None]]:
        """Show progress: ``with context.track("Resampling", 100) as advance: ... advance(1)``."""
        return self._reporter.track(description, total)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Add the time spent inside to this stage, less that of any stage nested in it."""
        start, counted = perf_counter(), sum(self._seconds.values())
        try:
            yield
        finally:
            nested = sum(self._seconds.values()) - counted
            self._seconds[name] = self._seconds.get(name, 0.0) + perf_counter() - start - nested

    def _account(self) -> dict[str, Any]:
        """This run's part of ``run.json``."""
        return {
            "seed": self.seed,
            "device": self.engine.device.facts() if self.engine else {"name": "NumPy", "kind": "numpy"},
            **({"preparation": self._preparation} if self._preparation else {}),
            "warnings": list(self._warnings),
            "summary": list(self._summary),
            "findings": dict(self._findings),
            "seconds": {name: round(seconds, 4) for name, seconds in self._seconds.items()},
        }


def _for_json(value: Any) -> Any:
    plain = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    if isinstance(plain, float):
        return plain if math.isfinite(plain) else None
    return plain if isinstance(plain, int) else str(plain)
