"""MPI: finding the other ranks, carrying orders and reports between them, and ending together.

Nothing here waits inside MPI for long, since MPI spins, and would take a core from the device's driver.
"""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, NoReturn

from clnet import __version__
from clnet.crew.packing import pack, portable, unpack
from clnet.errors import ClnetError, InputError

if TYPE_CHECKING:
    from clnet.crew.station import Kind, Order

_SIZES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PMIX_SIZE"
_RANKS = "OMPI_COMM_WORLD_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "SLURM_PROCID"
_ORDER, _CANCEL, _REPORT = range(3)
_LEAVING_SECONDS = 2.0
_SEPARATE = "If the processes are meant to be separate runs, set CLNET_NO_MPI=1."


def launched() -> tuple[int, int]:
    """This process's rank and the number of ranks, as its launcher tells them."""

    def number(names: Sequence[str], default: int) -> int:
        return next((int(text) for name in names if (text := os.environ.get(name, "")).isdecimal()), default)

    if os.environ.get("CLNET_NO_MPI", "0") not in ("", "0") or (size := number(_SIZES, 1)) < 2:
        return 0, 1
    return number(_RANKS, 0), size


def pause_after(seconds: float) -> float:
    """How long to rest before looking for a message again, so long after the last one that was sent.

    Each look takes the core from the device's driver, so the rests grow with the wait.
    """
    return min(seconds / 16, 0.025)


class Cluster:
    """The ranks of one command."""

    def __init__(self, size: int) -> None:
        if not find_spec("mpi4py"):
            raise InputError(
                f"clnet was started as {size} MPI ranks, and mpi4py is not installed. Install clnet's mpi "
                f"extra (pip install mpi4py), or start it without mpiexec or srun. {_SEPARATE}"
            )
        # Else MPI's survey of the hardware loads the OpenCL drivers, before they are checked and set up.
        os.environ.setdefault("HWLOC_COMPONENTS", "-opencl")
        try:
            from mpi4py import MPI
            from mpi4py.util import pkl5
        except (ImportError, RuntimeError) as error:
            raise ClnetError(
                f"mpi4py cannot load an MPI library ({str(error).splitlines()[0]}). Load your cluster's MPI "
                "module, or pip install mpich and use its mpiexec."
            ) from error
        self._mpi, self._world = MPI, pkl5.Intracomm(MPI.COMM_WORLD)
        self.rank, self.size = self._world.rank, self._world.size
        if self.size != size:
            raise InputError(
                f"clnet was started as {size} ranks, but they cannot find each other. Use the mpiexec that "
                f"belongs to mpi4py's library, or srun --mpi=pmix. {_SEPARATE}"
            )
        self._lock, self._busy = Lock(), set[int]()

    def meet(self, arguments: Sequence[str]) -> None:
        """Every rank must call this, and each raises the same error."""
        from clnet.engine.drivers import limit_cpu_threads

        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        own = socket.gethostname(), cores, [__version__, *arguments]
        self.hosts, bindings, commands = zip(*self._world.allgather(own), strict=True)
        if odd := [rank for rank, command in enumerate(commands) if command != commands[0]]:
            raise InputError(
                f"Rank {odd[0]} has another version of clnet or other arguments than rank 0. Give all ranks "
                f"one command. {_SEPARATE}"
            )
        here = [rank for rank, host in enumerate(self.hosts) if host == own[0]]
        limit_cpu_threads(
            (len(cores) or os.cpu_count() or 1) // sum(bindings[rank] == cores for rank in here)
        )

    def order(self, rank: int, order: "Order") -> None:
        self._world.send(pack(order), rank, _ORDER)
        self._busy.add(rank)

    def report(self) -> "tuple[int, Kind, Any] | None":
        """The next one, if any has come."""
        status = self._mpi.Status()
        if not self._world.Iprobe(tag=_REPORT, status=status):
            return None
        kind, packed = self._world.recv(source=status.source, tag=_REPORT)
        if kind in ("done", "failed"):
            self._busy.discard(status.source)
        return status.source, kind, unpack(packed)

    def cancel(self) -> None:
        for rank in self._busy:
            self._world.Send(b"", rank, _CANCEL)

    def leave(self, status: int) -> None:
        """Rank 0 lets the others go. If one does not stop in time, all are aborted."""
        deadline = monotonic() + _LEAVING_SECONDS
        while self._busy:
            if monotonic() > deadline:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the reason has been given
                self._world.Abort(status or 1)
            if not self.report():
                sleep(pause_after(0.1))
        for rank in range(1, self.size) if self.rank == 0 else ():
            self._world.send(None, rank, _ORDER)
        self._mpi.Finalize()

    def abort(self, error: Exception) -> NoReturn:
        """For a rank that can no longer tell rank 0."""
        os.write(2, f"Error: On rank {self.rank}: {type(error).__name__}: {error}\n".encode(errors="replace"))
        self._world.Abort(1)

    def serve(self) -> None:
        """The whole life of a rank other than 0."""
        from clnet.crew.station import Station

        with suppress(Exception):  # while rank 0 reads; a failure comes again when a device is opened
            import_module("clnet.engine.core")
        station = Station(self._send_report, lambda: bool(self._locked(self._world.Iprobe, 0, _CANCEL)))
        while (packed := self._next_order()) is not None:
            station.obey(lambda own: _Packed(pack(unpack(packed)(own))))

    def _next_order(self) -> Any:
        start, status = monotonic(), self._mpi.Status()
        while True:
            if not self._world.Iprobe(0, status=status):
                sleep(pause_after(monotonic() - start))
            elif status.tag == _CANCEL:
                self._world.Recv(bytearray(), 0, _CANCEL)
            else:
                return self._world.recv(source=0, tag=_ORDER)

    def _send_report(self, kind: "Kind", value: Any) -> None:
        packed = value if isinstance(value, _Packed) else pack(portable(value) if kind == "failed" else value)
        self._locked(self._world.send, (kind, list(packed)), 0, _REPORT)

    def _locked(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """A worker may speak from threads of its own."""
        with self._lock:
            return call(*arguments)


class _Packed(list[Any]):
    """An answer is packed as part of its order, so that a failure to pack it is reported like any other."""
