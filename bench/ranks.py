"""Time whole commands on one MPI rank and on four, each with a quarter of the cores to itself."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from harness import hardware, meets, stages, timed

RANKS = 4
PINNED = f"""
import os, sys
from clnet.crew.mpi import launched
cores = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, cores[launched()[0] * (len(cores) // {RANKS}) :][: len(cores) // {RANKS}])
from clnet.cli import main
main(sys.argv[1:])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="1", help="the CPU's index")
    parser.add_argument("--mpiexec", default="mpiexec")
    parser.add_argument("--cases", nargs="+", default=["aracne", "nmf", "split"])
    args = parser.parse_args()
    if len(os.sched_getaffinity(0)) < RANKS:
        sys.exit(f"This needs at least {RANKS} cores.")

    matrix = args.cohort / "expr.tsv"
    cases = {  # the command, what shortens it to warm the caches, and the stages that are shared
        "aracne": (
            ["aracne", matrix, "-r", args.cohort / "regulators.txt"],
            ["--resampling", "none"],
            ["resample", "ranks", "mi", "threshold", "dpi", "tally", "null model"],
        ),
        "nmf": (["nmf", matrix, "-k", 10, "--runs", 32, "-i", 500], ["-i", 10], ["start", "fit"]),
        "split": (["nmf", matrix, "-k", 10, "--stop", "limit"], ["-i", 10], ["start", "fit"]),
    }
    print(f"Host {hardware()}")
    met = True
    with tempfile.TemporaryDirectory() as scratch:

        def run(ranks, *arguments):
            launcher = args.mpiexec, "-n", ranks, "--bind-to", "none", sys.executable, "-c", PINNED
            seconds = timed(
                [*launcher, "run", *arguments, "--device", args.device, "-o", scratch, "--force"]
            )[0]
            return seconds, json.loads(Path(scratch, "run.json").read_text())

        for name in args.cases:
            arguments, short, shared = cases[name]
            run(1, *arguments, *short)
            (one, alone), (four, together) = (run(ranks, *arguments) for ranks in (1, RANKS))
            print(f"{name}: {one:.1f} s on one rank, and {four:.1f} s on {RANKS}")
            print(f"  One. {stages(alone)}\n  {RANKS}. {stages(together)}")
            print(f"  Items by rank: {[each['items'] for each in together['devices']]}")
            parts = [sum(each["seconds"].get(stage, 0) for stage in shared) for each in (alone, together)]
            for label, ratio in (("Whole command", one / four), ("Shared stages", parts[0] / parts[1])):
                label, share = f"  {label}, share of {RANKS} times one rank", 100 * ratio / RANKS
                if name == "split":
                    print(f"{label}: {share:.0f}% (no target)")
                else:
                    met &= meets(label, share, "%", least=80)
    sys.exit(not met)


if __name__ == "__main__":
    main()
