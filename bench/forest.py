"""Time forest's trees on the cohort beside scikit-learn's random forest, which is how GENIE3 runs in Python.

Each is timed on a sample of the targets, and scaled to all of them with 1,000 trees. With --precise, the
whole command is also timed on the CPU beside GRNBoost2 in scenic-rs, which must then be installed.

The peer has GENIE3's settings and all the cores. clnet's trees are extremely randomised and stop at 10
samples, so each is less work.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np

import cohort
from clnet import ops
from clnet.engine.selection import open_engines, parse_device
from clnet_forest.backend import NO_REGULATOR, Targets, lay_out
from clnet_forest.numpy_backend import NumpyBackend
from clnet_forest.opencl_backend import OpenCLBackend
from clnet_forest.vectors import codes_of, standardised, whole_vectors
from harness import hardware, meets, timed

TREES, PEER_TREES = 1000, 100
CORES = len(os.sched_getaffinity(0))
PEER_TARGETS = 2 * CORES
TARGETS = {"gpu": 3000, "cpu": 200, "numpy": 1}  # times as fast as scikit-learn
SAMPLED = {"gpu": 20_000, "cpu": 100 * CORES, "numpy": 4 * CORES}  # targets
COMMAND_SECONDS, COMMAND_GB, GRNBOOST_TARGET = 12, 4, 5

GRNBOOST = """
import sys, pandas, scenic_rs
table = pandas.read_table(sys.argv[1], index_col=0)
regulators = [name for name in open(sys.argv[2]).read().split() if name in table.index]
values = table.to_numpy("float32").T.copy()
scenic_rs.grnboost2(values, table.index.tolist(), regulators).to_csv(sys.argv[3], sep="\\t", index=False)
"""


def plan(values, regulators):
    """The forest and all targets, for genes of which the first are the regulators."""
    values = values.astype(float)
    own = np.where(np.arange(len(values)) < regulators, np.arange(len(values)), NO_REGULATOR)
    keys = ops.random_keys(0, ["targets"], len(values))[0].astype(np.uint32)
    targets = Targets(whole_vectors(standardised(values)), keys, own.astype(np.int32))
    return lay_out(codes_of(ops.centred_ranks(values[:regulators])), TREES, seed=0), targets


def time_trees(backend, targets, sampled):
    """Seconds for all targets, with the copies to and from the device, from the last `sampled` of them."""
    backend.importances(targets.part(slice(2)), lambda share: None)  # compiles
    part = targets.part(slice(-sampled, None))
    start = perf_counter()
    backend.importances(part, lambda share: None)
    return (perf_counter() - start) * len(targets.keys) / len(part.keys)


def time_scikit_learn(values, regulators):
    """Seconds for all targets. Each core fits a target at a time, with GENIE3's settings but fewer trees."""
    from sklearn.ensemble import RandomForestRegressor

    predictors = np.asfortranarray(values[:regulators].T)

    def fit(target):
        model = RandomForestRegressor(PEER_TREES, max_features="sqrt", random_state=0)
        return model.fit(predictors, target / target.std()).feature_importances_

    start = perf_counter()
    with ThreadPoolExecutor(CORES) as pool:  # scikit-learn grows a tree without the interpreter's lock
        list(pool.map(fit, values[-PEER_TARGETS:]))
    return (perf_counter() - start) * len(values) / PEER_TARGETS * TREES / PEER_TREES


def beside_grnboost(folder, device):
    files = folder / "expression.tsv.gz", folder / "regulators.txt"
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "clnet", "run", "forest", files[0], "-r", files[1], "--report"]
        command += ["--device", device, "-o", Path(scratch, "result"), "--force"]
        cold, warm = (timed(command)[0] for _ in range(2))
        theirs, _ = timed([sys.executable, "-c", GRNBOOST, *files, Path(scratch, "adjacencies.tsv")])
    print(f"Commands on {folder.name}: scenic-rs {theirs:.1f} s; clnet {warm:.2f} s, at first {cold:.2f} s")
    return meets("  Ratio", theirs / warm, least=GRNBOOST_TARGET)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", default=["0", "numpy"], help="indices in clnet list-devices")
    parser.add_argument(
        "--precise", type=Path, metavar="FOLDER", help="with expression.tsv.gz and regulators.txt"
    )
    args = parser.parse_args()

    genes, samples, regulators = cohort.LARGE
    values = cohort.simulate(genes, samples)
    forest, targets = plan(values, regulators)
    theirs = time_scikit_learn(values, regulators)
    print(f"{hardware()}\nscikit-learn, from {PEER_TARGETS} targets of {PEER_TREES} trees: {theirs:,.0f} s")
    met = True
    for device in args.devices:
        (engine,) = open_engines(parse_device(device), print)
        kind, name = (engine.device.kind, engine.device.name) if engine else ("numpy", "NumPy")
        backend = OpenCLBackend(engine, forest) if engine else NumpyBackend(forest)
        ours = time_trees(backend, targets, SAMPLED[kind])
        print(f"{name}, from {SAMPLED[kind]:,} targets: {ours:,.2f} s")
        met &= meets("  Ratio", theirs / ours, least=TARGETS[kind])
        if kind == "cpu" and args.precise:
            met &= beside_grnboost(args.precise, device)
    sys.exit(not met)


if __name__ == "__main__":
    main()
