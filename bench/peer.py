"""Compare the cost of one more resample with ARACNe3's, on the same cores.

Each program runs as a whole command with few and with more resamples, after a run that warms its caches.
The difference leaves out start-up, reading and the null model.

The targets were set against ARACNe3 at commit 3d8791a, compiled with -O3. NumPy and its peer get one core.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from harness import clnet_command, hardware, meets, timed

TARGETS = {"OpenCL": 100, "NumPy": 3}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("aracne3", type=Path, help="ARACNe3's binary")
    parser.add_argument("--device", default="0", help="the CPU's index in clnet list-devices")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--backends", nargs="+", choices=TARGETS, default=list(TARGETS))
    args = parser.parse_args()
    print(hardware())

    met = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.backends:
            device, cores = (args.device, args.cores) if name == "OpenCL" else ("numpy", 1)
            theirs = time_aracne3(args.aracne3, args.cohort, cores, scratch)
            ours = time_clnet(device, args.cohort, cores, scratch)
            met &= meets(f"{name} against ARACNe3", theirs / ours, " times", least=TARGETS[name])
    sys.exit(not met)


def time_aracne3(binary, cohort, cores, scratch):
    def run(resamples):
        inputs = "-e", cohort.resolve() / "expr.tsv", "-r", cohort.resolve() / "regulators.txt"
        settings = "-o", f"{scratch}/peer/", "-x", resamples, "--threads", cores, "--seed", 1
        return timed([binary.resolve(), *inputs, *settings], cores, scratch)[0]

    return per_resample("ARACNe3", run, cores, 1, 4 if cores > 1 else 2)


def time_clnet(device, cohort, cores, scratch):
    def run(resamples):
        command = clnet_command(cohort, f"{scratch}/result", device, "--resamples", resamples)
        limits = dict.fromkeys(("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"), str(cores))
        return timed(command, cores, scratch, **limits)[0]

    return per_resample(f"clnet, device {device}", run, cores, 20, 40 if device == "numpy" else 220)


def per_resample(name, run, cores, few, many):
    _, short, long = (run(resamples) for resamples in (few, few, many))
    each = (long - short) / (many - few)
    print(
        f"{name}, cores {cores}: {few} in {short:.2f} s, {many} in {long:.2f} s, {each:.4g} s each",
        flush=True,
    )
    if each <= 0:
        sys.exit(f"{name} took no longer with more resamples. Use a larger cohort, or a quieter machine.")
    return each


if __name__ == "__main__":
    main()
