"""What the benchmarks share: running a command under a clock, and judging a figure against its target."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter


def hardware():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next(
        (line.split(":")[1].strip() for line in lines if line.startswith("model name")), "unknown CPU"
    )
    return f"{name}, {len(os.sched_getaffinity(0))} cores"


def timed(command, cores=None, folder=None, **variables):
    """Wall seconds and peak resident bytes of a command, on the first `cores` cores.

    Peers draw nothing, so clnet writes its report only if it is given --report.
    """
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryFile() as log:
        start = perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={"CLNET_NO_REPORT": "1"} | os.environ | variables,
            stdout=log,
            stderr=log,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return seconds, usage.ru_maxrss * 1024


def fresh_caches(folder):
    """Variables that keep clnet's and the drivers' caches in this folder."""
    names = "CLNET_CACHE", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"
    return {name: f"{folder}/{name}" for name in names}


def stages(record):
    return "Seconds by stage: " + ", ".join(
        f"{name} {value:.2f}" for name, value in record["seconds"].items()
    )


def clnet_command(cohort, output, device, *options):
    inputs = cohort.resolve() / "expr.tsv", "-r", cohort.resolve() / "regulators.txt"
    settings = "-o", output, "--force", "--device", device
    return [sys.executable, "-m", "clnet", "run", "aracne", *inputs, *settings, *options]


def meets(label, value, unit="", least=None, most=None):
    """Print a figure beside its target, and return whether it is met."""
    met = value >= least if most is None else value <= most
    target = f"at least {least}" if most is None else f"at most {most}"
    print(f"{label}: {value:.4g}{unit} (target: {target}{unit}; {'met' if met else 'MISSED'})", flush=True)
    return met
