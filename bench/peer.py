"""Compare the cost of one more resample with ARACNe3's, on the same cores.

Each program runs as a whole command with few and with more resamples, after a run that warms its caches.
The difference leaves out start-up, reading and the null model.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from harness import clnet_command, hardware, meets, timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("aracne3", type=Path, help="ARACNe3's binary")
    parser.add_argument("--device", default="0", help="the CPU's index in clnet list-devices")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    cohort = args.cohort.resolve()
    print(hardware())

    with tempfile.TemporaryDirectory() as scratch:

        def aracne3(cores, resamples):
            inputs = "-e", cohort / "expr.tsv", "-r", cohort / "regulators.txt", "-o", f"{scratch}/peer/"
            command = [args.aracne3.resolve(), *inputs, "-x", resamples, "--threads", cores, "--seed", 1]
            return timed(command, cores, scratch)[0]

        def clnet(device):
            def run(cores, resamples):
                command = clnet_command(cohort, f"{scratch}/result", device, "--resamples", resamples)
                limits = dict.fromkeys(("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"), str(cores))
                return timed(command, cores, scratch, **limits)[0]

            return run

        peer = {cores: per_resample("ARACNe3", aracne3, cores, 1, 4) for cores in {args.cores, 1}}
        opencl = per_resample("clnet, OpenCL", clnet(args.device), args.cores, 20, 120)
        numpy = per_resample("clnet, NumPy", clnet("numpy"), 1, 20, 40)
    met = meets("OpenCL against ARACNe3", peer[args.cores] / opencl, " times", least=50)
    met &= meets("NumPy against ARACNe3", peer[1] / numpy, " times", least=3)
    sys.exit(not met)


def per_resample(name, run, cores, few, many):
    _, short, long = (run(cores, resamples) for resamples in (few, few, many))
    each = (long - short) / (many - few)
    print(
        f"{name}, cores {cores}: {few} in {short:.2f} s, {many} in {long:.2f} s, {each:.4g} s each",
        flush=True,
    )
    return each


if __name__ == "__main__":
    main()
