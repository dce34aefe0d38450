"""Time the whole command for a survey of ranks 2 to 10 with 100 restarts each, cold and with warm caches.

The target is for the ALL-AML matrix of Brunet et al. (2004): 5,000 genes by 38 samples. The time includes the
shuffled baseline; other options, such as --shuffles 0, are passed on to the command.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

from harness import fresh_caches, hardware, meets, stages, timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrix", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--target-seconds", type=float, default=10, help="the default is an H100's")
    args, more = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "result")
        options = "-k", "2-10", "--runs", 100, "--device", args.device, "-o", output, "--force", *more
        command = sys.executable, "-m", "clnet", "run", "nmf", args.matrix, *options
        cold, *warm = (timed(command, **fresh_caches(scratch))[0] for _ in range(1 + args.repeats))
        record = json.loads((output / "run.json").read_text())
        iterations = sum(pd.read_table(file)["iterations"].sum() for file in output.glob("k*/runs.tsv"))

    print(f"{record['device']['name']}; host {hardware()}", *record["summary"], stages(record), sep="\n")
    print(f"{iterations:,} iterations on the data itself. Cold caches: {cold:.2f} s")
    label = f"Warm caches (from {min(warm):.2f} to {max(warm):.2f}), median"
    sys.exit(not meets(label, median(warm), " s", most=args.target_seconds))


if __name__ == "__main__":
    main()
