"""Activity of 1,500 regulators in 10,000 cells, beside decoupler's viper on the same cores.

clnet's whole command is set against decoupler's call alone, on loaded data and after a call that compiles.
The genes are scaled beforehand and are all in the network, since decoupler neither scales nor filters them.

decoupler runs without pleiotropy, and the scores of the two programs must agree.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy.sparse import csc_array

import clnet
from harness import fresh_caches, hardware, meets, stages, timed, write_input

SIZES = {"regulators": 1500, "cells": 10_000, "genes": 15_000, "targets": 200}
TARGET, AGREEMENT = 3, 1e-3
FEW, TYPES, BLOCK = 20, 12, 250
PEER = """
import sys, time, anndata, decoupler, numpy, pandas
few, cells = map(int, sys.argv[1:])
values, net = numpy.load("scaled.npy", mmap_mode="r"), pandas.read_csv("net.tsv", sep="\\t")
genes = pandas.DataFrame(index=open("genes.txt").read().split())
for count in (few, few, cells):
    data = anndata.AnnData(numpy.array(values[:count]), var=genes)
    start = time.perf_counter()
    decoupler.mt.viper(data, net, tmin=25, pleiotropy=False)
    print(time.perf_counter() - start, file=open("peer.seconds", "a"), flush=True)
data.obsm["score_viper"].T.to_pickle("peer.pickle")
"""


def simulate(folder, regulators, cells, genes, targets):
    """Writes scaled.h5ad and net.tsv. Returns the counts, the scaled values and the network."""
    random = np.random.default_rng(0)
    names = np.array([f"G{number:05}" for number in range(genes)])
    rates = np.exp(random.normal(-2, 1.3, genes) + random.normal(0, 0.6, (TYPES, genes)))

    def draw(run):
        own, types = np.random.default_rng(run.start + 1), np.arange(run.start, run.stop) % TYPES
        counts[run] = own.poisson(rates[types] * own.lognormal(0, 0.3, (len(types), 1)))
        counts[run] += np.arange(genes) % cells == np.arange(run.start, run.stop)[:, None]  # none is constant
        values[run] = np.log1p(counts[run] / counts[run].sum(axis=1, keepdims=True) * 1e4)

    counts, values = np.empty((2, cells, genes), np.float32)
    list(clnet.ops.thread_map(draw, clnet.ops.slices(cells, BLOCK), most=16))
    values -= values.mean(axis=0)
    values /= values.std(axis=0).clip(1e-6)
    write_scaled(folder / "scaled.h5ad", values, names)
    (folder / "genes.txt").write_text("\n".join(names))

    chosen = np.concatenate([random.choice(genes, targets, replace=False) for _ in range(regulators)])
    chosen[:genes] = random.permutation(genes)
    net = pd.DataFrame({"source": names[:regulators].repeat(targets), "target": names[chosen]})
    net = net.assign(weight=random.choice([1, 1, -1], len(net))).drop_duplicates(["source", "target"])
    net.to_csv(folder / "net.tsv", sep="\t", index=False)
    return counts, values, net


def cell_names(count):
    return [f"cell{number}" for number in range(count)]


def write_scaled(path, values, genes):
    """In float32, as such files usually are. clnet's own writer would widen them."""
    with h5py.File(path, "w") as file:
        file["X"] = values
        for axis, names in (("obs", cell_names(len(values))), ("var", genes.tolist())):
            file.create_dataset(f"{axis}/_index", data=names, dtype=h5py.string_dtype())
            file[axis].attrs["_index"] = "_index"


def time_peer(folder, values, cells):
    """decoupler's seconds for all the values, its peak memory, and its scores of the first `cells`.

    Only what a call takes beyond one on a few cells is scaled, so that its fixed cost counts once.
    """
    np.save(folder / "scaled.npy", values[:cells])
    _, memory = timed([sys.executable, "-c", PEER, FEW, cells], folder=folder)
    _, few, more = map(float, (folder / "peer.seconds").read_text().split())
    seconds = few + (more - few) * (len(values) - FEW) / (cells - FEW)
    return seconds, memory, pd.read_pickle(folder / "peer.pickle")


def difference(result, expected):
    found = pd.read_table(result / "activity.tsv", index_col=0, usecols=range(1 + expected.shape[1]))
    return np.abs(found.loc[expected.index].to_numpy() - expected.to_numpy()).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-device", default="0", help="the index of the OpenCL device that is the CPU")
    parser.add_argument("--gpu-device")
    for name, default in SIZES.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--peer-cells", type=int, help="time decoupler on so many, and scale that to all")
    parser.add_argument("--targets-only", action="store_true", help="leave out the run from sparse counts")
    args = parser.parse_args()
    print(f"{hardware()}; {vars(args)}")

    with tempfile.TemporaryDirectory() as name:
        folder, caches, met = Path(name), fresh_caches(name), True
        counts, values, _ = simulate(folder, args.regulators, args.cells, args.genes, args.targets)
        call, memory, expected = time_peer(folder, values, min(args.peer_cells or args.cells, args.cells))
        print(f"decoupler: {call:.1f} s, and {memory / 1e9:.1f} GB for {expected.shape[1]:,} cells")

        def run(label, device, *options):
            command = [sys.executable, "-m", "clnet", "run", "activity", *options, "--regulon", "net.tsv"]
            command += ["--device", device, "-o", "out", "--force"]
            (cold, _), (seconds, memory) = (timed(command, folder=folder, **caches) for _ in range(2))
            print(f"{label}: {seconds:.1f} s (first run {cold:.1f} s) and {memory / 1e9:.1f} GB")
            print(" ", stages(json.loads((folder / "out/run.json").read_text())))
            return seconds

        devices = {"OpenCL on the CPU": args.cpu_device, "NumPy": "numpy", "GPU": args.gpu_device}
        for label, device in devices.items():
            if device is not None:
                seconds = run(label, device, "scaled.h5ad", "--signature", "none")
                met &= meets("  Largest difference", difference(folder / "out", expected), most=AGREEMENT)
                met &= meets("  Faster than decoupler", call / seconds, " times", least=TARGET)
        if not args.targets_only:
            genes = (folder / "genes.txt").read_text().split()
            write_input(
                clnet.Matrix(csc_array(counts.T), genes, cell_names(args.cells)), folder / "counts.h5ad"
            )
            run("From sparse counts, OpenCL on the CPU", args.cpu_device, "counts.h5ad")
    sys.exit(not met)


if __name__ == "__main__":
    main()
