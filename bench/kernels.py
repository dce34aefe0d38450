"""Time one pass over all of a cohort's samples, stage by stage, as the host sees it.

The times include the launches. GPU-ARACNE's kernels take 1,168 ms for MI and DPI on the large cohort and an
H100, and the target for its estimator is a sixtieth of that. It is a separate measurement, which no script
here repeats.
"""

import argparse
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

import clnet
from clnet.api.state import RunState
from clnet.engine.selection import open_engines, parse_device
from clnet.util.messages import Reporter, Transcript
from clnet_aracne.backend import dpi_factor
from clnet_aracne.opencl_backend import OpenCLBackend
from clnet_aracne.significance import NullSampler, ThresholdRule
from harness import hardware, meets, waiter

WARM_UPS = 3
DEFAULT = "aracne-ap"
RULES = {DEFAULT: ThresholdRule(), "gpu-aracne": ThresholdRule(p_value=1e-8)}
TARGET_MS = {DEFAULT: 10, "gpu-aracne": 19}  # for MI and DPI, on an H100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=21)
    parser.add_argument("--estimators", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--target-ms", type=float, help="for MI and DPI; the defaults are an H100's")
    args = parser.parse_args()

    (engine,) = open_engines(parse_device(args.device), print)
    data, order, regulators = load(args.cohort)
    print(f"{engine.device.name}; host {hardware()}\n{data}, {regulators:,} regulators")

    met = True
    for estimator in args.estimators:
        passes, edges = time_passes(engine, order, regulators, estimator, args.repeats)
        stages = ", ".join(f"{name} {median(each[name] for each in passes):.2f}" for name in passes[0])
        print(f"{estimator}, {RULES[estimator]}: {edges:,.0f} edges; median ms: {stages}")
        both = [each["MI"] + each["DPI"] for each in passes]
        label = f"  MI and DPI (from {min(both):.2f} to {max(both):.2f}), median"
        met &= meets(label, median(both), " ms", most=args.target_ms or TARGET_MS[estimator])
    sys.exit(not met)


def load(cohort):
    """Return the matrix, each gene's samples by rising value, and the number of regulators."""
    data = clnet.read_matrix(cohort / "expr.tsv")
    regulators = clnet.GeneList((cohort / "regulators.txt").read_text().split())
    context = clnet.Context(RunState(Transcript(Reporter())))
    genes = clnet.networks.choose_genes(clnet.prepare(data, context), regulators, context)
    return data, clnet.ops.sort_genes(genes.expression, genes.rows, context.seed), genes.regulators


def time_passes(engine, order, regulators, estimator, repeats):
    """Return each pass's milliseconds by stage, and the edges that a pass keeps."""

    def make_backend(order, count):
        return OpenCLBackend(engine, order, count, estimator)

    everyone = np.ones(order.shape[1], np.intp)
    backend = make_backend(order, regulators)
    wait = waiter(engine)
    null = NullSampler(len(everyone), make_backend).null_for(everyone)
    passes = [one_pass(backend, everyone, RULES[estimator], null, wait) for _ in range(WARM_UPS + repeats)]
    edges = sum(int(block.sum()) for _, block in backend.tiles("votes")) / len(passes)
    return passes[WARM_UPS:], edges


def one_pass(backend, copies, rule, null, wait):
    """Time each stage of a pass on the host's clock, and so with its launches."""

    def now():
        wait()
        return perf_counter()

    times = [now()]
    backend.rank(copies)
    times.append(now())
    backend.estimate()
    times.append(now())
    threshold = rule.threshold(backend, lambda: null)
    times.append(now())
    backend.vote(threshold, dpi_factor(0))
    times.append(now())
    return dict(zip(("ranks", "MI", "threshold", "DPI"), 1000 * np.diff(times), strict=True))


if __name__ == "__main__":
    main()
