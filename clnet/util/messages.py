"""Where warnings, notes and progress go. Code that has something to say is given one of these objects."""

import inspect
import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from clnet.util.errors import ClnetWarning

Step: TypeAlias = dict[str, Any]
"""One thing that was done to an input, as ``run.json`` has it: an ``action``, a ``message`` and ``names``."""

_IS_COMMAND = ContextVar("is_command", default=False)


class Messages(Protocol):
    """Whatever takes messages: a ``Reporter``, a ``Transcript``, or a run's ``Context``."""

    def warn(self, message: str) -> None:
        """Say that something was set aside or deserves a look."""

    def note(self, message: str) -> None:
        """Say something in passing."""

    def keep_step(self, step: Step, subject: object = None) -> None:
        """Put a step on record. A ``subject`` is the input that it concerns, if that is already read."""


class Reporter:
    """Shows messages as a library should: Python warnings, the logger ``clnet``, and no progress display."""

    def warn(self, message: str) -> None:
        """Issue a ``ClnetWarning`` that points at the first line outside clnet and its plugins."""
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith("clnet"):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, ClnetWarning, stacklevel=level)

    def note(self, message: str) -> None:
        """Log a message at the level INFO."""
        logging.getLogger("clnet").info(message)

    def keep_step(self, step: Step, subject: object = None) -> None:
        """Do nothing, since a reporter keeps no record."""

    @contextmanager
    def track(self, description: str, total: float) -> Iterator[Callable[[float], None]]:
        """Give the function to call with each amount of the ``total`` work that is done."""
        yield lambda amount: None


class Silence(Reporter):
    """Shows nothing. It is for work about which the same things would be said again."""

    def warn(self, message: str) -> None:
        """Drop a warning."""

    def note(self, message: str) -> None:
        """Drop a note."""


@dataclass
class Transcript:
    """Passes messages on to a ``reporter``, and keeps the warnings and the steps for ``run.json``."""

    reporter: Reporter
    warnings: list[str] = field(default_factory=list)
    steps: list[tuple[object, Step]] = field(default_factory=list)

    def warn(self, message: str) -> None:
        """Keep a warning, and show it."""
        self.warnings.append(message)
        self.reporter.warn(message)

    def note(self, message: str) -> None:
        """Show a note."""
        self.reporter.note(message)

    def keep_step(self, step: Step, subject: object = None) -> None:
        """Keep a step, unless the same step is on record for that ``subject``."""
        if step not in self.steps_about(subject):
            self.steps.append((subject, step))

    def steps_about(self, subject: object) -> list[Step]:
        """Return the steps that were taken with an input after it was read, such as matching its names."""
        return [step for about, step in self.steps if about is subject]


@contextmanager
def as_command() -> Iterator[None]:
    """Mark the work inside as the command line's, whose standard output is clnet's own."""
    token = _IS_COMMAND.set(True)
    try:
        yield
    finally:
        _IS_COMMAND.reset(token)


def plugin_output() -> AbstractContextManager[object]:
    """In a command, send what is printed inside to standard error, so that it spoils no JSON or pipe."""
    return redirect_stdout(sys.stderr) if _IS_COMMAND.get() else nullcontext()


@contextmanager
def ignoring(category: type[Warning], message: str = "", module: str = "") -> Iterator[None]:
    """Ignore some warnings inside a ``with``. ``message`` and ``module`` are patterns for their starts.

    It takes back only its own filter. ``catch_warnings`` would also undo or revive those of other threads.
    """
    filters: Any = warnings.filters
    own = "ignore", re.compile(message), category, re.compile(module), 0
    filters.insert(0, own)
    try:
        yield
    finally:
        with suppress(ValueError):  # the caller has reset the filters
            filters.remove(own)
