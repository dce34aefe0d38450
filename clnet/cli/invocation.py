"""What a command shares with ``main``, which starts the ranks and has the last word."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from clnet.crew.mpi import Cluster
from clnet.errors import InputError, printable

if TYPE_CHECKING:
    from clnet.io.checkpoint import Checkpoint


class Invocation:
    current: ClassVar["Invocation"]

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.cluster: Cluster | None = None
        self.checkpoint: Checkpoint | None = None
        self.finished: Path | None = None

    @classmethod
    def begin(cls, rank: int) -> "Invocation":
        cls.current = cls(rank)
        return cls.current

    def advice(self, error: Exception | None = None) -> list[str]:
        if self.finished:
            return [f"The tables in {self.finished} are whole. For the page: clnet report {self.finished}"]
        if isinstance(error, InputError) or not (self.checkpoint and self.checkpoint.holds_work()):
            return []
        return [f"The work so far is kept in {self.checkpoint.place.parent}: add --resume to go on."]

    def say_stopped(self) -> None:
        """This may be on another thread, while the main one holds the terminal's lock."""
        line = printable(" ".join(["Stopped.", *self.advice()]))
        if self.rank:
            line = f"Stopped by a signal to rank {self.rank}. Add --resume to go on."
        os.write(2, f"{line}\n".encode(errors="replace"))
