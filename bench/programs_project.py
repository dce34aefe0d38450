"""Time the whole `clnet run programs --project`, page included, and see how it grows with the cells.

The programs are found in 10,000 simulated cells. The file to project holds those cells many times over, so
every copy must get the original usages. It has just been written, so it is in the page cache.

The cells are read in blocks, so beyond those that the cores hold, memory grows only by each cell's name,
annotations and usages.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import clnet
from harness import hardware, meets, stages, timed
from programs import RANK, simulate
from streaming import DISTINCT_CELLS, write_repeated

SECONDS, GIGABYTES, WITHIN = 60, 4, 1e-4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    parser.add_argument(
        "--cells", type=int, nargs="+", default=[100_000, 1_000_000], help="multiples of 10,000"
    )
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--layouts", nargs="+", choices=["gzip", "plain"], default=["gzip"])
    args = parser.parse_args()

    data, _ = simulate(args.genes, DISTINCT_CELLS)
    found = clnet.run("programs", data, k=RANK, runs=10, density_threshold=2, device=args.device)
    print(f"{found.record['device']['name']}; host {hardware()}")
    print(
        f"k = {RANK}, {args.genes:,} genes, {data.sparse.nnz / DISTINCT_CELLS:,.0f} stored counts in a cell"
    )
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        found.save(Path(scratch, "found"), report=False)
        for layout in args.layouts:
            for cells in args.cells:
                file = Path(scratch, "cells.h5ad")
                write_repeated(file, data.sparse.T, cells // DISTINCT_CELLS, data.genes, layout == "gzip")
                seconds, peak, usage = project(file, f"{cells:,} cells, {layout}", args.device)
                copies = usage.reshape(-1, DISTINCT_CELLS, RANK)[:, :-1]  # the file cuts the last cell short
                difference = np.abs(copies - found.grid("usage").values[:-1]).max()
                verdicts.append(
                    meets("  Largest difference from the original usages", difference, most=WITHIN)
                )
            verdicts.append(meets("Time", seconds, " s", most=SECONDS))
            verdicts.append(meets("Memory", peak / 1e9, " GB", most=GIGABYTES))
    sys.exit(not all(verdicts))


def project(file, label, device):
    """Run the command, and return its seconds, its peak memory and the usages."""
    output = file.with_name("projected")
    options = "--project", file.with_name("found"), "--device", device, "-o", output, "--force", "--report"
    seconds, peak = timed([sys.executable, "-m", "clnet", "run", "programs", file, *options])
    print(f"{label}, a file of {file.stat().st_size / 1e9:.1f} GB: {seconds:.1f} s and {peak / 1e9:.2f} GB")
    print(" ", stages(json.loads((output / "run.json").read_text())), flush=True)
    return seconds, peak, clnet.read_result(output).grid("usage").values


if __name__ == "__main__":
    main()
