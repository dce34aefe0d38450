"""What removing depth adds to the whole aracne command on 20,000 cells, in time and in memory.

The cells are simulated, sparse, and given as counts and as log-normalised values. They differ little in
depth. Otherwise --no-normalise would be slowed by its false edges, and removing depth would seem to be free.

Give few --regulators, so that the time of MI does not hide the cost.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from scipy.sparse import csc_array, hstack

import clnet
from harness import fresh_caches, hardware, meets, stages, timed, write_input

MOST_ADDED = 25  # percent
TYPES, BLOCK = 12, 500


def simulate(genes, cells):
    random = np.random.default_rng(0)
    markers = random.normal(0, 1, (TYPES, genes)) * (random.random((TYPES, genes)) < 0.02)
    rates = np.exp(random.normal(-2.8, 1.4, genes) + markers)

    def draw(block):
        own = np.random.default_rng(block.start + 1)
        types = np.arange(block.start, block.stop) % TYPES
        return csc_array(own.poisson(rates[types] * own.lognormal(0, 0.1, (len(types), 1))).T.astype(float))

    return hstack(list(clnet.ops.thread_map(draw, clnet.ops.slices(cells, BLOCK), most=16)), format="csc")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    sizes = {"cells": 20_000, "genes": 10_000, "regulators": 1000, "resamples": 100, "repeats": 3}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    counts = simulate(args.genes, args.cells)
    names = [f"G{number:05}" for number in range(args.genes)]
    logs = counts.copy()
    logs.data = np.log1p(logs.data * (1e4 / counts.sum(axis=0)).repeat(np.diff(counts.indptr)))
    size = counts.data.nbytes + counts.indices.nbytes
    filled = counts.nnz / args.genes / args.cells
    print(f"{hardware()}; {vars(args)}; {filled:.1%} filled, {size / 1e6:.0f} MB")
    met = True
    with tempfile.TemporaryDirectory() as name:
        folder, caches = Path(name), fresh_caches(name)
        (folder / "regulators.txt").write_text("\n".join(names[: args.regulators]))
        command = [sys.executable, "-m", "clnet", "run", "aracne", "cells.h5ad", "-r", "regulators.txt"]
        command += ["--resamples", args.resamples, "--device", args.device, "-o", "out", "--force"]

        def run(label, *options):
            runs = [timed([*command, *options], folder=folder, **caches) for _ in range(args.repeats)]
            seconds, memory = map(median, zip(*runs, strict=True))
            record = json.loads((folder / "out/run.json").read_text())
            print(f"{label} on {record['device']['name']}: {seconds:.1f} s and {memory / 1e9:.2f} GB")
            print(f"  {record['preparation']['message']} {record['findings']['edges']:,} edges.")
            print(" ", stages(record))
            return seconds, memory

        for title, values in (("Counts", counts), ("Log-normalised", logs)):
            (folder / "cells.h5ad").unlink(missing_ok=True)
            write_input(clnet.Matrix(values, names), folder / "cells.h5ad")
            timed([*command, "--resamples", 10], folder=folder, **caches)  # compiles the kernels
            as_given, removed = run(f"{title}, --no-normalise", "--no-normalise"), run(f"{title}, default")
            met &= meets("  Added time", 100 * (removed[0] / as_given[0] - 1), "%", most=MOST_ADDED)
            met &= meets("  Added memory", (removed[1] - as_given[1]) / size, " copies of the matrix", most=1)
    sys.exit(not met)


if __name__ == "__main__":
    main()
