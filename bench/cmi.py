"""Triplets a second at 550 samples, on a device and in NumPy: the kernels alone, and the whole command.

A kernel's rate runs from the genes' sorted order on the host to the answer on the host, so it depends on the
host too. Several regulators share each target's ranking. A run takes the difference in MI for every triplet,
and CMI only for those that it writes.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import clnet
from clnet.engine.selection import open_engines, parse_device
from clnet_cmi.backend import all_pairs, cmi_of, splits_of
from clnet_cmi.numpy_backend import NumpyBackend
from clnet_cmi.opencl_backend import OpenCLBackend
from harness import clock, fresh_caches, hardware, meets, stages, timed

MODULATORS, NUMPY_MODULATORS = 1000, 24
LISTED, NUMPY_LISTED = 1 << 24, 1 << 16
TARGET = 100  # million triplets a second, on an H100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--target", type=float, default=TARGET, help="in millions; the default is an H100's")
    parser.add_argument("--targets-only", action="store_true", help="leave out the figures that have none")
    args = parser.parse_args()

    (engine,) = open_engines(parse_device(args.device), print)
    data = clnet.read_matrix(args.cohort / "expr.tsv")
    print(f"{engine.device.name}; host {hardware()}\n{data}")
    order, samples = clnet.ops.sorted_order(data.values, data.genes, 0), len(data.samples)
    device, twin = OpenCLBackend(engine, samples), NumpyBackend(samples)

    def report(label, job, count, twin_count):
        ours = rate(*job(device, order, count))
        if not args.targets_only:
            theirs = rate(*job(twin, order, twin_count))
            print(f"{label}: NumPy {theirs:.3g} million a second; ratio {ours / theirs:.0f}")
        return meets(f"{label}, on the device", ours, " million a second", least=args.target)

    met = True
    for regulators in (1, 6):
        label = f"Difference in MI, {regulators} by {len(order) - regulators:,} edges"
        met &= report(label, partial(scan_job, regulators=regulators), MODULATORS, NUMPY_MODULATORS)
    met &= report("CMI of random triplets", cmi_job, LISTED, NUMPY_LISTED)
    met &= whole_commands(args.cohort.resolve(), data.genes, args)
    sys.exit(not met)


def rate(triplets, work, repeats=3):
    """Millions a second. The work ends by reading its answer, and so waits for the device."""
    return triplets / clock(work, repeats) / 1e6


def tail_of(order):
    return order.shape[1] * 35 // 100


def scan_job(backend, order, modulators, regulators=1):
    """The triplets, and the work from the genes' sorted order on the host to the list of large contrasts."""
    genes, tail = np.arange(len(order), dtype=np.int32), tail_of(order)
    edges, candidates = all_pairs(genes[:regulators], genes[regulators:]), order[-modulators:]
    floors = np.full(edges.shape[1], 0.1 / clnet.ops.Estimator.UNIT, np.int32)

    def scan():
        block = backend.block(order, edges, tail)
        for batch in clnet.ops.slices(len(candidates), block.batch):
            block.sift(splits_of(candidates[batch], tail), floors)

    return len(candidates) * edges.shape[1], scan


def random_triplets(order, count):
    return np.random.default_rng(0).integers(len(order), size=(3, count), dtype=np.int32)


def cmi_job(backend, order, count):
    return count, partial(cmi_of, backend, order, random_triplets(order, count))


def whole_commands(cohort, names, args):
    with tempfile.TemporaryDirectory() as folder:
        caches = fresh_caches(folder)

        def run(algorithm, *options):
            command = [sys.executable, "-m", "clnet", "run", algorithm, cohort / "expr.tsv", *options]
            seconds, memory = timed(
                [*command, "--device", args.device, "-o", algorithm, "--force"], folder=folder, **caches
            )
            return seconds, memory, json.loads(Path(folder, algorithm, "run.json").read_text())

        def cmi(label, *options):
            seconds, memory, record = run("cmi", *options)
            tested = record["findings"]["tested"]
            print(
                f"{label}: {tested:,} triplets in {seconds:.1f} s and {memory / 1e9:.2f} GB. {stages(record)}"
            )
            return tested / seconds / 1e6

        for count in (1, 1000):
            Path(folder, f"first{count}.txt").write_text("\n".join(names[:count]))
        cmi("One regulator, caches cold", "-r", "first1.txt")
        run("aracne", "-r", cohort / "regulators.txt")
        if not args.targets_only:
            cmi("One regulator", "-r", "first1.txt")
            cmi("ARACNe's network, 1,000 candidates", "--network", "aracne", "-m", "first1000.txt")
        whole = cmi("ARACNe's network, every gene a candidate", "--network", "aracne")
        return meets("  Whole command", whole, " million a second", least=args.target)


if __name__ == "__main__":
    main()
