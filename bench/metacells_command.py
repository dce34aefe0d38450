"""Time the whole `clnet run metacells` on simulated cells, with its page, and again on ten times the cells.

The cells have 20,000 genes, about 6.5% filled, in an h5ad. They are of 20 types, from common to rare, each
with a gradient, at depths that differ fourfold, and in 8 batches. A million take 10 GB in TMPDIR.

The counts stay on disk, but the metacells' sums are held whole, so memory grows with the cells.
"""

import argparse
import json
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from clnet import ops
from clnet.read.hdf5.writers import mark
from harness import hardware, meets, stages, timed

CELLS, SECONDS, FEW = 100_000, 15, 2000
GENES, TYPES, STEPS, DEPTHS, BATCHES = 20_000, 20, 8, (0.5, 0.8, 1.25, 2), 8
STATES, COPIES, SEGMENTS, BLOCK = TYPES * STEPS * len(DEPTHS), 16, 20, 5000


@cache
def bank():
    """Some cells of each state, with a row for each segment of each one's genes."""
    random = np.random.default_rng(0)
    levels = random.normal(-3.8, 1.5, GENES) + random.normal(0, 0.5, (TYPES, GENES))
    slopes = random.normal(0, 0.8, (TYPES, GENES))

    def draw(state):
        kind, step, depth = np.unravel_index(state, (TYPES, STEPS, len(DEPTHS)))
        means = DEPTHS[depth] * np.exp(levels[kind] + slopes[kind] * (step / STEPS - 0.5))
        counts = np.random.default_rng(state + 1).poisson(means, (COPIES, GENES))
        rows = csr_array(counts.reshape(COPIES * SEGMENTS, -1), dtype=np.float32)
        genes = np.flatnonzero(counts) % GENES
        return csr_array((rows.data, genes.astype(np.int32), rows.indptr), (rows.shape[0], GENES))

    return vstack(list(ops.thread_map(draw, range(STATES), most=16)), format="csr")


def simulate(file, cells):
    """Write the h5ad, and return its stored counts. A cell takes each segment from another of the bank's."""
    random, rows = np.random.default_rng(cells), bank()
    shares = 0.8 ** np.arange(TYPES)
    types = random.choice(TYPES, cells, p=shares / shares.sum())
    states = types * (STATES // TYPES) + random.integers(STATES // TYPES, size=cells)
    sources = states[:, None] * COPIES + random.integers(COPIES, size=(cells, SEGMENTS))
    sources = sources * SEGMENTS + np.arange(SEGMENTS)
    starts = np.concatenate([[0], np.diff(rows.indptr)[sources].sum(axis=1).cumsum()])
    with h5py.File(file, "w") as root:
        x = mark(root.create_group("X"), "csr_matrix", "0.1.0")
        x.attrs["shape"], x["indptr"] = (cells, GENES), starts
        data, indices = (
            x.create_dataset(name, (starts[-1],), dtype)
            for name, dtype in (("data", "f4"), ("indices", "i4"))
        )
        parts = ops.slices(cells, BLOCK)
        for part, block in zip(
            parts, ops.thread_map(lambda part: rows[sources[part].ravel()], parts, 4), strict=True
        ):
            own = slice(starts[part.start], starts[part.stop])
            data[own], indices[own] = block.data, block.indices
        batches = random.integers(BATCHES, size=cells)
        write_axis(root, "obs", "cell", cells, type=types, batch=batches)
        write_axis(root, "var", "gene", GENES)
    return starts[-1]


def write_axis(root, name, prefix, count, **columns):
    group = mark(root.create_group(name), "dataframe")
    group.attrs["_index"], group.attrs["column-order"] = (
        "_index",
        np.array(list(columns), h5py.string_dtype()),
    )
    group["_index"] = np.char.add(prefix, np.arange(count).astype(str)).astype("S")
    group.update(columns)


def run(folder, cells, args):
    file, output = Path(folder, "counts.h5ad"), Path(folder, "result")
    stored = simulate(file, cells)
    options = "--device", args.device, "-o", output, "--force", "--report", *args.options
    seconds, peak = timed([sys.executable, "-m", "clnet", "run", "metacells", file, *options])
    record = json.loads((output / "run.json").read_text())
    purity = pd.read_table(output / "figure_data/purity.tsv", index_col=0)["purity"].get("type", 1)
    return SimpleNamespace(stored=stored, seconds=seconds, peak=peak, record=record, purity=purity)


def tell(cells, ran):
    fill = ran.stored / cells / GENES
    print(f"{cells:,} cells, {fill:.1%} filled: {ran.seconds:.2f} s, {ran.peak / 1e9:.2f} GB")
    lines = *ran.record["summary"], f"Purity by type: {ran.purity:.2%}.", stages(ran.record)
    print(*(f"  {line}" for line in lines), sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    parser.add_argument("--cells", type=int, default=CELLS)
    parser.add_argument("--times", type=int, default=10, help="the cells in the second run; 1 leaves it out")
    parser.add_argument("--target", type=float, default=SECONDS, help="in seconds; the default is an H100's")
    parser.add_argument("options", nargs="*", help="for the command, after --")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        device = run(scratch, min(FEW, args.cells), args).record["device"]  # this fills the caches of kernels
        print(f"{device['name']}; host {hardware()}")
        tell(args.cells, first := run(scratch, args.cells, args))
        met = meets("Whole command", first.seconds, " s", most=args.target)
        if args.times > 1:
            tell(args.times * args.cells, second := run(scratch, args.times * args.cells, args))
            print(
                f"{args.times} times the cells take {second.seconds / first.seconds:.1f} times the time and "
                f"{second.peak / first.peak:.1f} times the peak memory."
            )
    sys.exit(not met)


if __name__ == "__main__":
    main()
