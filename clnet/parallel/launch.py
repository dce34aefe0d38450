"""Telling whether an MPI launcher started this process as one of its ranks.

Launchers say so in environment variables. But a shell, a batch job or another launcher inherits those, so the
innermost launcher's must be picked out, and on Linux the processes above this one are looked at too.

The launchers are ``srun``, ``prterun``, and the ``mpiexec`` of MPICH, Intel MPI, MVAPICH, Open MPI and Cray
PALS. PALS and MVAPICH's ``mpirun_rsh`` have not been tried. ``srun --mpi=none`` with several tasks is an
error, unless the MPI library finds them by itself.
"""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clnet.util.machine import is_switched_on

_OF_ONE_RANK = re.compile(r"(\w*RANK|PMI_(ID|FD|PORT)|PALS_RANKID|PMIX_NAMESPACE|SLURM_(PROCID|STEP_ID))=")


class Launch(NamedTuple):
    """This process's ``rank``, and the number of ranks. Unless that ``is_exact``, there may be more."""

    rank: int
    size: int
    is_exact: bool


ALONE = Launch(0, 1, True)


def find_launch() -> Launch:
    """Return this process's place among the ranks, without starting MPI."""
    if is_switched_on("CLNET_NO_MPI"):
        return ALONE
    launch = _by_mpiexec() or _by_srun() or ALONE
    return ALONE if launch == ALONE or _is_child_of_a_rank() else launch


def drop_inherited_variables() -> None:
    """Remove what would lead MPI to an outer srun, where the ranks are Hydra's."""
    if "MPI_LOCALRANKID" not in os.environ:
        return
    if "PMI_PORT" in os.environ and "PMI_ID" in os.environ:
        os.environ.pop("PMI_FD", None)
    if os.environ.get("PMIX_NAMESPACE", "").startswith("slurm."):
        for name in [name for name in os.environ if name.startswith("PMIX_")]:
            del os.environ[name]


def _by_mpiexec() -> Launch | None:
    """Read the variables of any launcher but Slurm. It may run within a Slurm step, so it comes first."""
    variables = os.environ
    if launch := _read("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"):
        return launch
    if launch := _read("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"):
        return launch
    if "PMI_PORT" in variables and (launch := _read("PMI_ID", at_least="MPI_LOCALNRANKS")):
        return launch
    # srun's plugins set PMI's, PALS's and PMIx's variables too. Only Hydra sets MPI_LOCALRANKID.
    from_srun = "SLURM_STEP_ID" in variables and ("PMI_JOBID" in variables or "PALS_APID" in variables)
    if ("MPI_LOCALRANKID" in variables or not from_srun) and (launch := _read("PMI_RANK", "PMI_SIZE")):
        return launch
    if not from_srun and (launch := _read("PALS_RANKID", at_least="PALS_LOCAL_SIZE")):
        return launch
    return None if variables.get("PMIX_NAMESPACE", "").startswith("slurm.") else _read("PMIX_RANK")


def _by_srun() -> Launch | None:
    """Read the variables of a Slurm step. With --mpi=none too, an MPI library may find the other tasks."""
    launch = _read("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
    if not launch or not launch.is_exact:  # a batch script has a rank, but no step
        return None
    task = _number("SLURM_TASK_PID")
    if task is None or not _is_slurms(task):  # then, as in a container, only the variables can tell
        return None if launch.rank == 0 and "SLURM_PTY_PORT" in os.environ else launch
    return None if _is_interactive_shell(task) or _is_batch_script(task) else launch


def _read(rank_name: str, size_name: str = "", at_least: str = "") -> Launch | None:
    """Read a launcher's variables: the rank, and the size or else the number of ranks on this host."""
    if (rank := _number(rank_name)) is None:
        return None
    if size := _number(size_name):
        return Launch(rank, size, True)
    return Launch(rank, max(rank + 1, _number(at_least) or 1), False)


def _number(name: str) -> int | None:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else None


def has_lost_its_socket() -> bool:
    """Tell whether the rank's line to its launcher was not passed on, as by Python's ``subprocess``."""
    if (descriptor := _number("PMI_FD")) is None or os.name != "posix":
        return False
    with suppress(OSError):
        return not stat.S_ISSOCK(os.fstat(descriptor).st_mode)
    return True


def is_by_pmix_alone() -> bool:
    """Tell whether the launcher offers no other way than PMIx to find the ranks."""
    return "PMIX_RANK" in os.environ and not any(name in os.environ for name in ("PMI_FD", "PMI_PORT"))


def _is_slurms(task: int) -> bool:
    """Tell whether this process exists and Slurm started it. Many clusters hide root's processes."""
    parent = _status(task).parent
    return bool(parent) and _about(parent, "cmdline").partition(":")[0] in ("slurmstepd", "")


def _is_interactive_shell(task: int) -> bool:
    """Tell whether Slurm's ``task`` is the shell of ``srun --pty``, whose other tasks have ended.

    A step that is started from there inherits SLURM_PTY_PORT, but has no terminal. A task that has one may be
    clnet or a script around it, but only an interactive shell gives its commands process groups of their own.
    """
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    return bool(_status(task).terminal or _status(os.getpid()).terminal) and os.getpgrp() not in (0, task)


def _is_batch_script(task: int) -> bool:
    """Tell whether Slurm's ``task`` is a batch script. One submitted from a step has its variables."""
    return bool(re.match(r"slurmstepd: \[.*\.batch", _about(_status(task).parent, "cmdline")))


def _is_child_of_a_rank() -> bool:
    """Tell whether a process above this one has the same rank, and has taken it up by loading MPI."""
    process = os.getpid()
    rank, preloaded = _rank_variables(process), _mpi_libraries(process)
    while rank and (process := _status(process).parent) and _rank_variables(process) == rank:
        if _mpi_libraries(process) - preloaded:
            return True
    return False


def _rank_variables(process: int) -> set[str]:
    return set(filter(_OF_ONE_RANK.match, _about(process, "environ").split("\0")))


def _mpi_libraries(process: int) -> set[str]:
    return set(re.findall(r"/libmpi\w*\.so", _about(process, "maps")))


class _Status(NamedTuple):
    parent: int = 0
    terminal: int = 0


def _status(process: int) -> _Status:
    fields = _about(process, "stat").rpartition(")")[2].split()  # those after the program's name
    return _Status(int(fields[1]), int(fields[4])) if fields else _Status()


def _about(process: int, name: str) -> str:
    """Read one of Linux's files about a process. It is empty if the system has none, or hides it."""
    with suppress(OSError):
        return os.fsdecode(Path(f"/proc/{process}/{name}").read_bytes())
    return ""
