"""ULM and AUCell of 1,500 regulators in 50,000 sparse cells, beside decoupler on the host's cores.

Both programs are timed from a matrix in memory to the scores in memory, after a call on a few cells that
compiles. decoupler gets the logs of normalised counts, and its time is scaled from fewer cells. clnet is
timed on the same logs with --signature none, which is the same work, and on the counts, which is its default.
Its whole command, which also writes 75 million scores as text, is timed on the counts.
"""

import argparse
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter

import anndata
import decoupler
import numpy as np
import pandas as pd

import clnet
from activity_cells import FEW, GENES, REGULATORS, TARGETS, load, simulate
from harness import clock, hardware, meets, stages, timed, write_input

NAMES = [f"G{number:05}" for number in range(GENES)]
FEWEST = 250


def log_normalised(counts):
    logs = counts.copy()
    logs.data = np.log1p(logs.data * np.repeat(1e4 / counts.sum(axis=0), np.diff(counts.indptr)))
    return logs


def by_decoupler(method, logs, network, cells):
    """The seconds for all the cells, and the scores of the first ones. Its fixed cost counts once."""
    seconds = []
    for count in (FEWEST, FEWEST, cells):
        data = anndata.AnnData(logs[:, :count].T.tocsr(), var=pd.DataFrame(index=NAMES))
        start = perf_counter()
        getattr(decoupler.mt, method)(data, network, empty=False)
        seconds.append(perf_counter() - start)
    _, few, more = seconds
    return few + (more - few) * (logs.shape[1] - FEWEST) / (cells - FEWEST), data.obsm[f"score_{method}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("--cells", type=int, default=50_000)
    parser.add_argument("--peer-cells", type=int, default=2500)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{hardware()}; decoupler {decoupler.__version__}; {vars(args)}. The target is an H100's.")
    met = True
    with tempfile.TemporaryDirectory() as name:
        simulate(folder := Path(name), args.cells)
        counts, (targets, modes) = load(folder, args.cells), np.load(folder / "edges.npy")
        logs, names = log_normalised(counts), np.array(NAMES)
        edges = {"source": names[:REGULATORS].repeat(TARGETS), "target": names[targets.ravel()]}
        network = pd.DataFrame(edges | {"weight": modes.ravel()})
        network.to_csv(folder / "network.tsv", sep="\t", index=False)
        write_input(clnet.Matrix(counts, NAMES), folder / "counts.h5ad")
        results = {}

        def score(values, **options):
            data = anndata.AnnData(values.T, var=pd.DataFrame(index=NAMES))
            results["last"] = clnet.run("activity", data, regulon=network, device=args.device, **options)

        for method in ("ulm", "aucell"):
            theirs, expected = by_decoupler(method, logs, network, args.peer_cells)
            print(f"{method}: decoupler takes {theirs:.1f} s, scaled from {args.peer_cells:,} cells")
            for label, values, signature in (("counts", counts, "auto"), ("logs as given", logs, "none")):
                score(values[:, :FEW], method=method, signature=signature)
                ours = clock(partial(score, values, method=method, signature=signature), args.repeats)
                print(f"  clnet on {label}: {ours:.2f} s. {stages(results['last'].record)}")
                met &= meets("  Faster than decoupler", theirs / ours, " times", least=10)
            if method == "ulm":  # AUCell's ranks of sparse counts are mostly ties
                found = results["last"].grid("activity").values[:, : args.peer_cells]
                met &= meets("  Largest difference", np.abs(found.T - expected.to_numpy()).max(), most=1e-4)
            command = [sys.executable, "-m", "clnet", "run", "activity", "counts.h5ad", "--method", method]
            command += ["--regulon", "network.tsv", "--device", args.device, "-o", "out", "--force"]
            seconds, peak = timed(command, folder=folder)
            print(f"  The whole command: {seconds:.1f} s and {peak / 1e9:.1f} GB")
    sys.exit(not met)


if __name__ == "__main__":
    main()
