"""Time whole commands on one MPI rank and on several, each with an equal share of the cores to itself.

Starting MPI, reading, consolidating and writing are not shared, so the shared stages are also judged alone.
ARACNe's pass over all samples is not shared either, though one rank counts it among those stages, which
flatters them a little. --control shows what the cores lose by competing with each other, whatever clnet does.
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from harness import hardware, meets, stages, timed

PINNED = """
import os, sys
from clnet.parallel.mpi import rank_and_size
cores = sorted(os.sched_getaffinity(0))
share = len(cores) // int(sys.argv[1])
os.sched_setaffinity(0, cores[int(os.environ.get("PLACE", rank_and_size()[0])) * share :][:share])
from clnet.cli import main
main(sys.argv[2:])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="1", help="the CPU's index")
    parser.add_argument("--mpiexec", default="mpiexec")
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument(
        "--control", action="store_true", help="also time separate runs on all shares at once"
    )
    parser.add_argument("--cases", nargs="+", default=["aracne", "nmf", "split"])
    args = parser.parse_args()
    if len(os.sched_getaffinity(0)) < args.ranks:
        sys.exit(f"This needs at least {args.ranks} cores.")

    matrix = args.cohort / "expr.tsv"
    no_baseline = "--shuffles", 0
    cases = {  # the command, what shortens it to warm the caches, and the stages that are shared
        "aracne": (
            ["aracne", matrix, "-r", args.cohort / "regulators.txt"],
            ["--resampling", "none"],
            ["resample", "ranks", "mi", "threshold", "dpi", "tally", "null model"],
        ),
        "nmf": (
            ["nmf", matrix, "-k", 10, "--runs", 32, "-i", 500, *no_baseline],
            ["-i", 10],
            ["start", "fit"],
        ),
        "split": (["nmf", matrix, "-k", 10, "--stop", "limit"], ["-i", 10], ["start", "fit"]),
    }
    print(f"Host {hardware()}")
    met = True
    with tempfile.TemporaryDirectory() as scratch:

        def pinned_command(arguments, folder):
            options = "--device", args.device, "-o", folder, "--force"
            return sys.executable, "-c", PINNED, args.ranks, "run", *arguments, *options

        def run(ranks, *arguments):
            launcher = args.mpiexec, "-n", ranks, "--bind-to", "none"
            seconds, _ = timed([*launcher, *pinned_command(arguments, scratch)])
            return seconds, json.loads(Path(scratch, "run.json").read_text())

        def control(arguments):
            """No sharing of work can beat this, where cores compete for caches, memory or power."""

            def separate(place):
                return timed(pinned_command(arguments, f"{scratch}/{place}"), PLACE=str(place))[0]

            with ThreadPoolExecutor(args.ranks) as pool:
                return mean(pool.map(separate, range(args.ranks)))

        for name in args.cases:
            arguments, short, shared = cases[name]
            run(1, *arguments, *short)
            (one, alone), (several, together) = (run(ranks, *arguments) for ranks in (1, args.ranks))
            print(f"{name}: {one:.1f} s on one rank, and {several:.1f} s on {args.ranks}")
            print(f"  One. {stages(alone)}\n  {args.ranks}. {stages(together)}")
            for each in together["devices"]:
                print(f"  Rank {each['rank']} did {each['items']} items. {stages(each)}")
            if args.control:
                print(
                    f"  Separate runs at once reach {one / control(arguments):.0%} of the speed of one alone."
                )
            parts = [sum(each["seconds"].get(stage, 0) for stage in shared) for each in (alone, together)]
            for label, ratio in (("Whole command", one / several), ("Shared stages", parts[0] / parts[1])):
                label = f"  {label}, share of {args.ranks} times one rank"
                share = 100 * ratio / args.ranks
                if name == "split":
                    print(f"{label}: {share:.0f}% (no target)")
                else:
                    met &= meets(label, share, "%", least=80)
    sys.exit(not met)


if __name__ == "__main__":
    main()
