"""Triplets a second at 550 samples, on a device and in NumPy: the kernels alone, and the whole command."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

import clnet
from clnet.engine.selection import open_engines, parse_device
from clnet_cmi.backend import all_pairs, cmi_of, splits_of
from clnet_cmi.numpy_backend import NumpyBackend
from clnet_cmi.opencl_backend import OpenCLBackend
from harness import fresh_caches, hardware, meets, stages, timed

MODULATORS, NUMPY_MODULATORS = 1000, 24
LISTED, NUMPY_LISTED = 1 << 24, 1 << 16


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--target", type=float, default=100, help="in millions; the default is an H100's")
    args = parser.parse_args()

    (engine,) = open_engines(parse_device(args.device), print)
    data = clnet.read_matrix(args.cohort / "expr.tsv")
    print(f"{engine.device.name}; host {hardware()}\n{data}")
    order, samples = clnet.ops.sorted_order(data.values, data.genes, 0), len(data.samples)
    backends = OpenCLBackend(engine, samples), NumpyBackend(samples)
    genes, met = np.arange(len(order), dtype=np.int32), True

    def report(label, rates):
        print(
            f"{label}: NumPy {rates[1]:.3g} million a second, which the device beats "
            f"{rates[0] / rates[1]:.0f} times"
        )
        return meets("  On the device", rates[0], " million a second", least=args.target)

    for regulators in (1, 6):
        edges = all_pairs(genes[:regulators], genes[regulators:])
        rates = [
            scan_rate(backend, order, edges, count)
            for backend, count in zip(backends, (MODULATORS, NUMPY_MODULATORS), strict=True)
        ]
        met &= report(f"Difference in MI, {regulators} by {len(genes) - regulators:,} edges", rates)
    triplets = np.random.default_rng(0).integers(len(genes), size=(3, LISTED), dtype=np.int32)
    rates = [
        rate(count, lambda backend=backend, count=count: cmi_of(backend, order, triplets[:, :count]))
        for backend, count in zip(backends, (LISTED, NUMPY_LISTED), strict=True)
    ]
    met &= report("CMI of random triplets", rates)
    met &= whole_commands(args.cohort.resolve(), data.genes, args)
    sys.exit(not met)


def rate(triplets, work):
    """Millions a second: the median of three runs, after one that compiles."""
    seconds = []
    for _ in range(4):
        start = perf_counter()
        work()
        seconds.append(perf_counter() - start)
    return triplets / median(seconds[1:]) / 1e6


def scan_rate(backend, order, edges, modulators):
    """From the genes' sorted order on the host to the list of large contrasts, with all copying."""
    tail = order.shape[1] * 35 // 100
    floors = np.full(edges.shape[1], 0.1 / clnet.ops.Estimator.UNIT, np.int32)

    def scan():
        block = backend.block(order, edges, tail)
        for batch in clnet.ops.slices(modulators, block.batch):
            block.sift(splits_of(order[-modulators:][batch], tail), floors)

    return rate(modulators * edges.shape[1], scan)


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
        cmi("One regulator", "-r", "first1.txt")
        run("aracne", "-r", cohort / "regulators.txt")
        cmi("ARACNe's network, 1,000 candidates", "--network", "aracne", "-m", "first1000.txt")
        whole = cmi("ARACNe's network, every gene a candidate", "--network", "aracne")
        return meets("  Whole command", whole, " million a second", least=args.target)


if __name__ == "__main__":
    main()
