"""Time the whole forest command on 100,000 simulated cells, which are sparse counts of 12 types."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import clnet
from depth import simulate
from harness import hardware, meets, stages, timed, write_input

MOST_SECONDS, MOST_GB = 180, 16


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    for name, default in {"cells": 100_000, "genes": 15_000, "regulators": 1500}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    counts = simulate(args.genes, args.cells)
    names = [f"G{number:05}" for number in range(args.genes)]
    print(f"{hardware()}; {vars(args)}; {counts.nnz / args.genes / args.cells:.1%} filled", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_input(clnet.Matrix(counts, names), folder / "cells.h5ad")
        del counts
        (folder / "regulators.txt").write_text("\n".join(names[: args.regulators]))
        command = [sys.executable, "-m", "clnet", "run", "forest", "cells.h5ad", "-r", "regulators.txt"]
        seconds, memory = timed([*command, "--device", args.device, "--report", "-o", "out"], folder=folder)
        record = json.loads((folder / "out/run.json").read_text())
    print(f"{record['device']['name']}, with {record['devices'][0].get('peak_memory', 0) / 1e9:.2f} GB used")
    print(f"{record['preparation']['message']} {record['findings']['edges']:,} edges.\n{stages(record)}")
    met = meets("Whole command", seconds, " s", most=MOST_SECONDS)
    sys.exit(not (meets("Peak host memory", memory / 1e9, " GB", most=MOST_GB) and met))


if __name__ == "__main__":
    main()
