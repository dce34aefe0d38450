"""Messages and progress on standard error: a live bar on a terminal, plain lines anywhere else."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from clnet.util.messages import Reporter
from clnet.util.wording import duration, printable

FIRST_LINE_SECONDS = 3.0
_LAST_GAP_SECONDS = 300.0
_COMPILING_SECONDS = 30.0


class ProgressReporter(Reporter):
    """Shows notes and progress. Warnings stay Python's."""

    _owns_streams = False  # if so, what is printed while a bar shows goes above it

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._console = Console(
            stderr=True, soft_wrap=True, color_system=None if os.environ.get("NO_COLOR") else "auto"
        )

    def note(self, message: str) -> None:
        if not self._quiet:
            self._say(message)

    @contextmanager
    def track(self, description: str, total: float) -> Iterator[Callable[[float], None]]:
        if self._quiet or not (self._console.is_interactive or self._console.is_jupyter):
            yield self._plain_lines(description, total)
            return
        label = TextColumn("{task.description}", markup=False)
        columns = label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("left")
        owns = self._owns_streams
        with Progress(
            *columns, console=self._console, transient=True, redirect_stdout=owns, redirect_stderr=owns
        ) as bar:
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)

    def _plain_lines(self, description: str, total: float) -> Callable[[float], None]:
        """Return an ``advance`` that writes lines at growing gaps, so that a long run does not fill its log.

        The speed is taken after the first moments, in which a resumed run passes over what it had done.
        An early line waits for 1% of the work, since the time until then may have gone on compiling.
        """
        start = monotonic()
        due = FIRST_LINE_SECONDS
        done = early_seconds = early_work = 0.0

        def advance(amount: float) -> None:
            nonlocal done, due, early_seconds, early_work
            done += amount
            spent = monotonic() - start
            is_under_way = done >= total / 100 or spent > _COMPILING_SECONDS
            if spent < FIRST_LINE_SECONDS / 3:
                early_seconds, early_work = spent, done
            elif spent >= due and early_work < done < total and is_under_way:
                due = spent + min(spent, _LAST_GAP_SECONDS)
                left = (total - done) * (spent - early_seconds) / (done - early_work)
                self.note(f"{description}: {done / total:.0%}, about {duration(left)} left")

        return advance

    def _say(self, message: str, label: str = "", style: str = "") -> None:
        with suppress(OSError):  # a log on a full disk must not cost the run
            self._console.print(Text.assemble((label, style), printable(message)))


class CommandReporter(ProgressReporter):
    """Shows all of the command line's messages. ``--quiet`` leaves warnings and errors."""

    _owns_streams = True

    def warn(self, message: str) -> None:
        self._say(message, "Warning: ", "bold yellow")

    def error(self, message: str) -> None:
        """Show the error that ends the command."""
        self._say(message, "Error: ", "bold red")
