"""Which processes count as MPI ranks.

The variables are those that Slurm 22.05, MPICH 5.0, Intel MPI 2021.17, MVAPICH 4.1 and Open MPI 5.0 set, less
some that say nothing of ranks. Those of mpirun_rsh and of PALS's mpiexec were not observed.
"""

import json
import os
import pty
import re
import shlex
import socket
import subprocess
import sys
import warnings

import pytest

import clnet
from clnet.parallel.mpi import rank_and_size
from jobs import JOBS, as_arguments, finish, start
from support import python, sweep

ALONE = 0, 1
SALLOC = "SLURM_JOB_ID=7 SLURM_NTASKS=4"
SBATCH = f"{SALLOC} SLURM_PROCID=0 ENVIRONMENT=BATCH"
PTY = "SLURM_PTY_PORT=36311"
MPI_TYPES = ["none", "pmi2", "pmix", "cray_shasta"]


def srun(mpi, rank=0, size=4, step=0):
    own = {
        "none": "",
        "pmi2": f"PMI_FD=SOCKET PMI_JOBID=7.{step} PMI_RANK={rank} PMI_SIZE={size}",
        "pmix": f"PMIX_NAMESPACE=slurm.pmix.7.{step} PMIX_RANK={rank}",
        "cray_shasta": f"PALS_APID=7.{step} PALS_NODEID=0 PALS_RANKID={rank}",
    }
    return f"{SALLOC} SLURM_STEP_ID={step} SLURM_STEP_NUM_TASKS={size} SLURM_PROCID={rank} {own[mpi]}"


def hydra(rank, size):
    return f"MPI_LOCALNRANKS={size} MPI_LOCALRANKID={rank} PMI_FD=SOCKET PMI_RANK={rank} PMI_SIZE={size}"


def hydra_by_port(rank, on_host):
    return f"MPI_LOCALNRANKS={on_host} MPI_LOCALRANKID={rank % on_host} PMI_ID={rank} PMI_PORT=node1:46401"


def prterun(rank):
    return f"PMIX_NAMESPACE=prterun-node1-96@1 PMIX_RANK={rank} PRTE_LAUNCHED=1"


def open_mpi(rank, size):
    return f"OMPI_COMM_WORLD_RANK={rank} OMPI_COMM_WORLD_SIZE={size} {prterun(rank)}"


@pytest.fixture
def launched(monkeypatch):
    """Sets variables, of which later ones overwrite earlier ones, and gives the launcher's socket."""
    for name in list(filter(re.compile("SLURM|PMI|PALS|OMPI_COMM|MV2|MPI_LOCAL").match, os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setitem(sys.modules, "mpi4py", None)  # MPI must not look for these made-up launchers
    ours, theirs = socket.socketpair()

    def set_variables(*texts):
        for word in (
            " ".join(texts).replace("SOCKET", str(ours.fileno())).replace("SELF", str(os.getpid())).split()
        ):
            monkeypatch.setenv(*word.split("="))
        return ours.fileno()

    with ours, theirs:
        yield set_variables


OUTER = {"outside Slurm": "", "salloc": SALLOC, "sbatch": SBATCH}
OUTER["job array"] = f"{SBATCH} SLURM_ARRAY_JOB_ID=4 SLURM_ARRAY_TASK_ID=3 SLURM_ARRAY_TASK_COUNT=9"
OUTER["interactive step"] = f"{srun('none', size=1, step=4294967290)} {PTY}"
OUTER |= {f"srun --mpi={mpi} --pty": f"{srun(mpi)} {PTY}" for mpi in MPI_TYPES}


@pytest.mark.parametrize("outer", OUTER)
def test_an_allocation_or_a_shell_is_no_launch(launched, outer):
    launched(OUTER[outer])
    assert rank_and_size() == ALONE


INNER = [(srun(mpi, 2, 3, step=1), (2, 3)) for mpi in MPI_TYPES]
INNER += [(srun(mpi, 0, size, step=1), (0, size)) for mpi in MPI_TYPES for size in (1, 3)]
INNER += [(each(rank, size), (rank, size)) for each in (hydra, open_mpi) for rank, size in (ALONE, (2, 3))]
INNER += [(hydra_by_port(0, 1), ALONE), (hydra_by_port(0, 3), (0, 3)), (hydra_by_port(2, 3), (2, 3))]
INNER += [(prterun(0), ALONE), (prterun(2), (2, 3))]
INNER += [("MV2_COMM_WORLD_RANK=2 MV2_COMM_WORLD_SIZE=5 MV2_COMM_WORLD_LOCAL_RANK=0", (2, 5))]


@pytest.mark.parametrize("outer", OUTER)
def test_the_innermost_launcher_counts(launched, outer, monkeypatch):
    found = []
    monkeypatch.setattr("clnet.parallel.launch._is_slurms", lambda task: True)
    for inner, _ in INNER:
        before = set(os.environ)
        launched(OUTER[outer], inner, f"SLURM_TASK_PID={os.getpgrp()}")
        found.append((inner, rank_and_size()))
        for name in set(os.environ) - before:
            monkeypatch.delenv(name)
    assert found == INNER


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("PALS_APID=a1 PALS_RANKID=0 PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=4 PMIX_RANK=0", (0, 4)),
        ("PALS_APID=a1 PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PMI_RANK=5 PMI_SIZE=8", (5, 8)),
        ("PMI_FD=SOCKET PMI_RANK=1 PMI_SIZE=2", (1, 2)),  # gforker
        (f"{hydra_by_port(2, 3)} CLNET_NO_MPI=1", ALONE),
        (f"{srun('none')} {PTY} SLURM_TASK_PID=4194305", ALONE),  # past any process's number
        (f"{srun('pmix')} {PTY} SLURM_TASK_PID=SELF", ALONE),  # which Slurm did not start
        (f"{srun('pmi2')} PMI_FD=987 {srun('pmix', 2, 3, step=1)}", (2, 3)),
    ],
)
def test_other_launches(launched, variables, expected):
    launched(variables)
    assert rank_and_size() == expected


def test_without_mpi4py_one_rank_says_so(launched, command, tmp_path):
    """Rank 0 cannot know of ranks on other hosts, so the error is rank 1's to show."""
    for rank, expected in [(1, (2, 1)), (2, (0, 0))]:
        launched(hydra_by_port(rank, 1))
        status, _, messages = command("run", "aracne", "x.tsv")
        assert (status, " ".join(messages.split()).count("Install clnet's mpi extra")) == expected


ASK = "from clnet.parallel.mpi import rank_and_size; print('found', *rank_and_size())"
COMMAND = shlex.join([sys.executable, "-c", ASK])
AS_TASK = 'export SLURM_TASK_PID=$$; exec "$@"'


def found_in(text):
    return [(int(rank), int(size)) for rank, size in re.findall(r"found (\d+) (\d+)", text)]


def under_slurmstepd(*words, step="0", **options):
    """Run a command from a parent that has the name of Slurm's daemon, and return what it found."""
    daemon = [f"slurmstepd: [8.{step}]", "-c", shlex.join(words) + "; true"]
    done = subprocess.run(daemon, executable="sh", capture_output=True, text=True, timeout=120, **options)
    return found_in(done.stdout)


def task_on_a_terminal(descriptor, *command, typed=""):
    """As srun --pty starts task 0: in a session of its own, with a terminal."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    words = ["setsid", "--ctty", "--wait", "sh", "-c", AS_TASK, "sh", *command]
    found = under_slurmstepd(*words, stdin=terminal, pass_fds=[descriptor])
    os.close(keyboard)
    os.close(terminal)
    return found


@pytest.mark.parametrize("mpi", MPI_TYPES)
def test_a_command_typed_into_sruns_shell_runs_alone(launched, mpi):
    descriptor = launched(srun(mpi), PTY)
    typed = f"{COMMAND}\n"
    if mpi == "pmi2":
        typed += f"{COMMAND} </dev/null & wait\nsetsid --wait sh -c {shlex.quote(COMMAND + '; true')}\n"
    found = task_on_a_terminal(descriptor, "bash", "--norc", "+o", "history", "-i", typed=typed + "exit\n")
    assert found == [ALONE] * typed.count("\n")


def test_a_task_of_srun_is_a_rank_with_or_without_a_terminal(launched):
    descriptor = launched(srun("pmi2"), PTY)
    assert task_on_a_terminal(descriptor, "sh", "-c", f"{COMMAND}; exec {COMMAND}") == [(0, 4)] * 2
    launched(srun("pmix", 1, 2, step=1))  # from the shell, and under a wrapper with its own process group
    words = ["sh", "-c", AS_TASK, "sh", "sh", "-c", f"timeout 100 {COMMAND}; true"]
    assert under_slurmstepd(*words, start_new_session=True) == [(1, 2)]


@pytest.mark.parametrize(("step", "expected"), [("batch", ALONE), ("0", (0, 4))])
def test_a_batch_job_that_was_submitted_from_sruns_shell_runs_alone(launched, step, expected):
    launched(srun("pmix"), PTY, SBATCH, "SLURM_JOB_ID=8")
    words = "sh", "-c", AS_TASK, "sh", sys.executable, "-c", ASK
    assert under_slurmstepd(*words, step=step, start_new_session=True) == [expected]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        (f"{hydra(0, 2)} PMI_FD=987", "close_fds=False"),
        (srun("pmix"), "MPICH without PMIx"),
        (prterun(0), "x.tsv"),  # it may be alone, so it goes on to look for its input
    ],
)
def test_what_would_abort_in_mpi_is_explained_first(launched, ranks, variables, said):
    if "HYDRA" not in subprocess.run([ranks(1)[0], "--version"], capture_output=True, text=True).stdout:
        pytest.skip("the MPI is not MPICH")
    launched(variables)
    done = python("-m", "clnet", "run", "nmf", "x.tsv", "-k", 2)
    assert done.returncode == 2
    assert said in " ".join(done.stderr.split())


IN_SHELLS = [("port", "none"), ("port", "pmi2"), ("port", "pmix"), ("socket", "pmix")]


@pytest.mark.parametrize(("way", "mpi"), sweep(IN_SHELLS, ("port", "pmi2"), ("socket", "pmix")))
def test_hydras_ranks_share_one_run_within_sruns_shell(way, mpi, launched, ranks, tmp_path):
    if "HYDRA" not in subprocess.run([ranks(1)[0], "--version"], capture_output=True, text=True).stdout:
        pytest.skip("only MPICH's mpiexec has -pmi-port")
    arguments = *as_arguments("activity", tmp_path), "--device", "numpy", "-o", tmp_path / "out"
    launched(srun(mpi).replace("SOCKET", "987"), PTY, "HYDRA_LAUNCHER=fork HYDRA_RMK=user")
    status, messages = finish(start(*arguments, before=ranks(2) + ["-pmi-port"] * (way == "port")))
    assert (status, messages.count("Done in")) == (0, 1), messages
    assert [each["rank"] for each in json.loads((tmp_path / "out/run.json").read_text())["devices"]] == [0, 1]


OWN_PROGRAM = f"""
import subprocess, sys
from mpi4py import MPI
child = subprocess.run([sys.executable, "-c", {ASK!r}], close_fds=False, capture_output=True, text=True)
print(*MPI.COMM_WORLD.gather(child.stdout) or ())
"""


def test_a_child_of_a_programs_rank_runs_alone(ranks):
    """But a script that only passes its rank on does not make it a child."""
    launcher = list(map(str, ranks(2)))
    children = subprocess.check_output([*launcher, sys.executable, "-c", OWN_PROGRAM], text=True, timeout=120)
    assert found_in(children) == [ALONE] * 2
    whole_lines = f'echo "$({COMMAND})"'
    wrapped = subprocess.check_output([*launcher, "sh", "-c", whole_lines], text=True, timeout=120)
    assert sorted(found_in(wrapped)) == [(0, 2), (1, 2)]


def test_a_run_from_python_never_starts_mpi(launched):
    launched(hydra(1, 2))
    data, options = JOBS["activity"]
    with warnings.catch_warnings(action="ignore"):
        (used,) = clnet.run("activity", data, device="numpy", **options).record["devices"]
    assert "rank" not in used
