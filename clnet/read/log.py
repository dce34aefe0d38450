"""How a reader speaks of one input, and the record of what it did to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Protocol

from clnet.errors import ClnetError, InputError, shorten

GET_AGAIN = "Download or copy it again."
# Steps that change what a file gives, and that the first release did not take. Its checkpoints are redone.
_CORRECTIONS = {
    *("dropped features", "chose names", "found no names", "transposed by name", "transposed by names"),
    *("set aside measures", "set aside empty columns", "kept rows", "chose statistic", "literal labels"),
    *("skipped captions", "chose modes", "read sets", "split rows", "joined by title", "dropped unmarked"),
    *("kept columns", "thousands marks", "applied cut-off"),
}


class Voice(Protocol):
    def warn(self, message: str) -> None: ...

    def note(self, message: str) -> None: ...


@dataclass(frozen=True)
class Log:
    """``steps`` goes into ``run.json``. ``unit`` is what this input calls a line. No voice, no messages."""

    source: str
    voice: Voice | None = None
    steps: list[dict[str, Any]] = field(default_factory=list)
    unit: str = "line"

    def about(self, source: str, unit: str = "line") -> "Log":
        """The same log, speaking of a part of the input."""
        return replace(self, source=source, unit=unit)

    def fail(self, problem: str, line: int | None = None) -> NoReturn:
        raise InputError(self._placed(problem, line))

    def warn(self, action: str, message: str, names: Sequence[str] = (), line: int | None = None) -> None:
        """Something was dropped, filled, turned or assumed."""
        message = self._record(action, message, names, line)
        if self.voice:
            self.voice.warn(message)

    def note(self, action: str, message: str, names: Sequence[str] = (), line: int | None = None) -> None:
        """Something was done that leaves no room for doubt."""
        message = self._record(action, message, names, line)
        if self.voice:
            self.voice.note(message)

    @contextmanager
    def decoding(self, kind: str) -> Iterator[None]:
        """Wraps another library's reader. Those raise errors of every type on damaged bytes."""
        try:
            yield
        except (ClnetError, MemoryError):
            raise
        except Exception as error:
            reason = shorten(" ".join(str(error).split()), 200) or type(error).__name__
            raise InputError(
                f"{self.source}: the {kind} is cut short or damaged ({reason}). {GET_AGAIN}"
            ) from error

    def _placed(self, message: str, line: int | None) -> str:
        return f"{self.source}, {self.unit} {line}: {message}" if line else f"{self.source}: {message}"

    def _record(self, action: str, message: str, names: Sequence[str], line: int | None) -> str:
        message = self._placed(message, line)
        self.steps.append({"action": action, "message": message, "names": list(names)})
        tell_corrections(self.steps[-1:], self.voice)
        return message


def tell_corrections(steps: Sequence[dict[str, Any]], voice: Voice | None) -> None:
    """Let a run's context know of the steps that outdate older work."""
    for step in steps:
        if step["action"] in _CORRECTIONS and hasattr(voice, "_depend_on_reading"):
            voice._depend_on_reading(step["action"])  # type: ignore[union-attr]
