"""MPI: finding the other ranks, carrying tasks and events between them, and ending together.

Nothing here waits inside MPI for long, since MPI spins, and would take a core from the device's driver.
"""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, NoReturn

from clnet.parallel.launch import drop_inherited_variables, find_launch, has_lost_its_socket, is_by_pmix_alone
from clnet.parallel.serialising import deserialise, portable, serialise
from clnet.util.errors import ClnetError, InputError
from clnet.util.machine import cores
from clnet.util.package import VERSION

if TYPE_CHECKING:
    from clnet.parallel.worker import EventKind, Task

_TASK, _CANCEL, _EVENT = range(3)  # the tags of messages
_FINALIZE_SECONDS = 2.0
_APART = (
    "clnet was started as several ranks, but they cannot find each other. Use the mpiexec that belongs to "
    "mpi4py's library, or srun with the --mpi that it was built for."
)
_SEPARATE = "If the processes are meant to be separate runs, set CLNET_NO_MPI=1."


def rank_and_size() -> tuple[int, int]:
    """Return this process's rank and the number of ranks. If the launcher does not give that, MPI is asked.

    If MPI cannot say either, rank 0 may not know of the others. So rank 1 then also counts as 0, which makes
    it show the error that ``World`` raises.
    """
    rank, size, is_exact = find_launch()
    if is_exact:
        return rank, size
    with suppress(ClnetError):
        world = _start_mpi().COMM_WORLD
        if world.size >= size:
            return world.rank, world.size
    return (0 if rank == 1 else rank), size


def _start_mpi() -> Any:
    """Join the other ranks, and return mpi4py's ``MPI`` module. First refuse what would make MPI abort."""
    if not find_spec("mpi4py"):
        raise InputError(
            "clnet was started as several MPI ranks, and mpi4py is not installed. Install clnet's mpi "
            f"extra (pip install mpi4py), or start it without mpiexec or srun. {_SEPARATE}"
        )
    # Else MPI's survey of the hardware loads the OpenCL drivers, before they are checked and set up.
    os.environ.setdefault("HWLOC_COMPONENTS", "-opencl")
    drop_inherited_variables()
    if has_lost_its_socket():
        raise InputError(
            "clnet was started as several MPI ranks, by a program that closed their line to the launcher. "
            f"Have it use exec, or in Python's subprocess close_fds=False. {_SEPARATE}"
        )
    try:
        import_module("mpi4py").rc(initialize=False, finalize=True)
        mpi = import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise ClnetError(
            f"mpi4py cannot load an MPI library ({str(error).splitlines()[0]}). Load your cluster's MPI "
            "module, or pip install mpich and use its mpiexec."
        ) from error
    if not mpi.Is_initialized():
        library = mpi.Get_library_version().lower()
        if is_by_pmix_alone() and "--with-pm=" in library and "pmix" not in library:  # MPICH tells its build
            raise InputError(f"{_APART} That library is an MPICH without PMIx. {_SEPARATE}")
        mpi.Init_thread()
    return mpi


def polling_pause(seconds: float) -> float:
    """Return how long to sleep between two polls, so many ``seconds`` after the last message was sent.

    Each poll takes the core from the device's driver, so the pauses grow with the wait.
    """
    return min(seconds / 16, 0.025)


class World:
    """The MPI ranks of one command, of which there must be ``size``. Rank 0 sends tasks to the others."""

    def __init__(self, size: int) -> None:
        self._mpi = _start_mpi()
        from mpi4py.util import pkl5

        self._comm = pkl5.Intracomm(self._mpi.COMM_WORLD)
        self.rank, self.size = self._comm.rank, self._comm.size
        if self.size != size:
            raise InputError(f"{_APART} {_SEPARATE}")
        self.hosts: Sequence[str] = ()  # by rank, after the handshake
        self._lock = Lock()  # one MPI call at a time, since a crew's member may send from its own threads
        self._busy = set[int]()

    def handshake(self, arguments: Sequence[str]) -> None:
        """Check that all ranks have the same ``arguments``, and divide the cores that several of them share.

        Every rank must call this, and each raises the same error.
        """
        from clnet.engine.quirks import limit_cpu_threads

        host = socket.gethostname()
        binding = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        gathered = self._comm.allgather((host, binding, [VERSION, *arguments]))
        self.hosts, bindings, commands = zip(*gathered, strict=True)
        if odd := [rank for rank, command in enumerate(commands) if command != commands[0]]:
            raise InputError(
                f"Rank {odd[0]} has another version of clnet or other arguments than rank 0. Give all ranks "
                f"one command. {_SEPARATE}"
            )
        ranks_on_these_cores = list(zip(self.hosts, bindings, strict=True)).count((host, binding))
        limit_cpu_threads(cores() // ranks_on_these_cores)

    def submit(self, rank: int, task: "Task") -> None:
        """Send a task to a rank."""
        self._comm.send(serialise(task), rank, _TASK)
        self._busy.add(rank)

    def poll(self) -> "tuple[int, EventKind, Any] | None":
        """Return the rank, kind and value of the next event, or None if none has come."""
        status = self._mpi.Status()
        if not self._comm.Iprobe(tag=_EVENT, status=status):
            return None
        kind, parts = self._comm.recv(source=status.source, tag=_EVENT)
        if kind in ("done", "failed"):
            self._busy.discard(status.source)
        return status.source, kind, deserialise(parts)

    def cancel(self) -> None:
        """Ask the busy ranks to stop their tasks."""
        for rank in self._busy:
            self._comm.Send(b"", rank, _CANCEL)

    def finalize(self, status: int) -> None:
        """End MPI. Rank 0 first dismisses the others, and aborts with ``status`` if one does not stop."""
        deadline = monotonic() + _FINALIZE_SECONDS
        while self._busy:
            if monotonic() > deadline:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the reason has been given
                self._comm.Abort(status or 1)
            if not self.poll():
                sleep(polling_pause(0.1))
        for rank in range(1, self.size) if self.rank == 0 else ():
            self._comm.send(None, rank, _TASK)
        self._mpi.Finalize()

    def abort(self, error: Exception) -> NoReturn:
        """Print an error and end all ranks. This is for a rank that can no longer reach rank 0."""
        os.write(2, f"Error: On rank {self.rank}: {type(error).__name__}: {error}\n".encode(errors="replace"))
        self._comm.Abort(1)

    def serve(self) -> None:
        """Run rank 0's tasks until it dismisses this rank. No other rank does anything else."""
        from clnet.parallel.worker import Worker

        with suppress(Exception):  # while rank 0 reads; a failure comes again when a device is opened
            import_module("clnet.engine.core")
        worker = Worker(self.rank, self._send_event, self._is_cancelled)
        while (parts := self._next_task()) is not None:
            worker.run(lambda own: serialise(deserialise(parts)(own)))

    def _next_task(self) -> Any:
        start, status = monotonic(), self._mpi.Status()
        while True:
            if not self._comm.Iprobe(0, status=status):
                sleep(polling_pause(monotonic() - start))
            elif status.tag == _CANCEL:
                self._comm.Recv(bytearray(), 0, _CANCEL)
            else:
                return self._comm.recv(source=0, tag=_TASK)

    def _send_event(self, kind: "EventKind", value: Any) -> None:
        if kind != "done":  # an answer is serialised within its task, so that a failure to do so is reported
            value = serialise(portable(value) if kind == "failed" else value)
        with self._lock:
            self._comm.send((kind, value), 0, _EVENT)

    def _is_cancelled(self) -> bool:
        with self._lock:
            return bool(self._comm.Iprobe(0, _CANCEL))
