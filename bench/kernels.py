"""Time one pass over all of a cohort's samples, stage by stage, as the host sees it."""

import argparse
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

import clnet
from clnet.context import Reporter
from clnet.engine.selection import open_engines, parse_device
from clnet_aracne.backend import TOLERANCE_BITS
from clnet_aracne.genes import prepare
from clnet_aracne.null import NullSampler
from clnet_aracne.opencl_backend import OpenCLBackend
from clnet_aracne.significance import Rule
from harness import hardware, meets

WARM_UPS = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=21)
    parser.add_argument(
        "--target-ms", type=float, default=19, help="for MI and DPI; the default is an H100's"
    )
    args = parser.parse_args()

    (engine,) = open_engines(parse_device(args.device), print)
    data = clnet.read_matrix(args.cohort / "expr.tsv")
    regulators = clnet.GeneList((args.cohort / "regulators.txt").read_text().split())
    genes = prepare(data, regulators, False, clnet.Context(0, Reporter()))
    print(f"{engine.device.name}; host {hardware()}\n{data}, {genes.regulators:,} regulators")

    met = True
    everyone = np.ones(len(data.samples), np.intp)
    for estimator, rule in (("aracne-ap", Rule()), ("gpu-aracne", Rule(p_value=1e-8))):

        def make_backend(order, count, estimator=estimator):
            return OpenCLBackend(engine, order, count, estimator)

        backend = make_backend(genes.order, genes.regulators)
        null = NullSampler(len(everyone), make_backend).null_for(everyone)
        passes = [one_pass(backend, everyone, rule, null) for _ in range(WARM_UPS + args.repeats)][WARM_UPS:]
        stages = ", ".join(f"{name} {median(each[name] for each in passes):.2f}" for name in passes[0])
        edges = sum(int(block.sum()) for _, block in backend.tiles("votes")) / (WARM_UPS + args.repeats)
        print(f"{estimator}, {rule}: {edges:,.0f} edges; median ms: {stages}")
        both = [each["MI"] + each["DPI"] for each in passes]
        label = f"  MI and DPI (from {min(both):.2f} to {max(both):.2f}), median"
        met &= meets(label, median(both), " ms", most=args.target_ms)
    sys.exit(not met)


def one_pass(backend, copies, rule, null):
    """Every call waits for the device, so a host clock includes the launches."""
    times = [perf_counter()]
    backend.rank(copies)
    times.append(perf_counter())
    backend.estimate()
    times.append(perf_counter())
    threshold = rule.threshold(backend, lambda: null)
    times.append(perf_counter())
    backend.vote(threshold, 1 << TOLERANCE_BITS)
    times.append(perf_counter())
    return dict(zip(("ranks", "MI", "threshold", "DPI"), 1000 * np.diff(times), strict=True))


if __name__ == "__main__":
    main()
