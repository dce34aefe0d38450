"""Time whole ARACNe commands on many genes and many samples, and see how time and memory grow.

The inputs are simulated like the cohort's, into a temporary folder that needs 8 GB.

Each command runs once, with warm caches. The time of a resample includes a share of the final pass and of the
tally. With very many samples the limit is MI's counting in local memory, whose banks the samples meet in.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clnet import ops
from cohort import simulate
from harness import clnet_command, hardware, importing, meets, stages, timed

BLOCK = 1250
WARM_UPS = (30, 550), (30, 5000), (520, 33_000)  # genes and samples, so that no timed run compiles
RESAMPLING = "resample", "ranks", "mi", "threshold", "dpi", "tally"


class Run(NamedTuple):
    seconds: float
    resample: float
    host: int
    device: int
    tables: list[bytes]


class Bench:
    def __init__(self, cohort, device, scratch, resamples, release):
        self.release = release
        self.cohort, self.device, self.scratch, self.output = cohort, device, scratch, scratch / "result"
        self.fewer = ("--resamples", resamples) if resamples else ()

    def run(self, label, command, installed=None):
        seconds, host = timed(command, folder=self.scratch, **importing(installed))
        record = json.loads((self.output / "run.json").read_text())
        resamples = record["options"]["resamples"]
        resample = sum(record["seconds"][name] for name in RESAMPLING) / resamples
        device = record["devices"][0]["peak_memory"]
        print(
            f"{label}, {resamples} resamples, on {record['device']['name']}: {seconds:.1f} s, "
            f"{resample:.3f} s a resample, host {host / 1e9:.2f} GB, device {device / 1e9:.3f} GB, "
            f"{record['findings']['edges']:,} edges\n  {stages(record)}",
            flush=True,
        )
        tables = [(self.output / name).read_bytes() for name in record["files"]]
        return Run(seconds, resample, host, device, tables)

    def on_cohort(self, label, *options):
        return self.run(label, clnet_command(self.cohort, self.output, self.device, *self.fewer, *options))

    def on_file(self, label, file, *options):
        return self.run(label, self.command(file, *options))

    def command(self, file, *options):
        settings = "-o", self.output, "--force", "--device", self.device
        return [sys.executable, "-m", "clnet", "run", "aracne", file, *settings, *options]

    def simulated(self, genes, samples, *options):
        def block(run):
            return simulate(genes, run.stop - run.start, np.random.default_rng(run.start + 1))

        file, regulators = self.scratch / "expr.npy", self.scratch / "regulators.txt"
        np.save(file, np.hstack(list(ops.thread_map(block, ops.slices(samples, BLOCK), most=16))))
        regulators.write_text("".join(f"{row}\n" for row in range(1000)))
        label = f"{genes:,} genes, 1,000 regulators, {samples:,} samples"
        return self.on_file(label, file, "-r", regulators, *(options or self.fewer))


def all_genes(bench):
    run = bench.on_file("The cohort, every gene a regulator", bench.cohort / "expr.tsv")
    return meets("Whole command", run.seconds, " s", most=60)


def capped(bench):
    free, small = bench.on_cohort("The cohort"), bench.on_cohort("In 256 MB", "--device-memory", 256)
    same = free.tables == small.tables
    print(f"The tables are {'the same bytes' if same else 'DIFFERENT'}.")
    return meets("Device memory", small.device / 1e6, " MB", most=256) and same


def growth(small, large, most_time):
    return all(
        [
            meets("Ratio of whole commands", large.seconds / small.seconds, most=most_time),
            meets("Ratio of resamples", large.resample / small.resample, most=most_time),
            meets("Ratio of host memory", large.host / small.host, most=12),
            meets("Ratio of device memory", large.device / small.device, most=12),
        ]
    )


def genes(bench):
    return growth(bench.simulated(10_000, 550), bench.simulated(100_000, 550), 12)


def samples(bench):
    met = meets("A resample", bench.simulated(10_000, 20_000).resample, " s", most=2)
    return growth(bench.simulated(10_000, 5000), bench.simulated(10_000, 50_000), 25) and met


def beside_release(bench):
    """The same command by the release, after both have compiled their kernels."""
    ours = bench.simulated(10_000, 50_000, "--resamples", 20)
    if not bench.release:
        return True
    warm_up = bench.command(bench.scratch / "warm.npy", "--resampling", "none")
    timed(warm_up, folder=bench.scratch, **importing(bench.release))
    command = bench.command(
        bench.scratch / "expr.npy", "-r", bench.scratch / "regulators.txt", "--resamples", 20
    )
    theirs = bench.run("The release", command, bench.release)
    same = ours.tables[:2] == theirs.tables[:2]
    print(f"The network and the regulon are {'the same bytes' if same else 'DIFFERENT'}.")
    return meets("Faster than the release", theirs.seconds / ours.seconds, " times", least=2.5) and same


def cells(bench):
    """This has no target."""
    bench.simulated(10_000, 100_000, "--resamples", 20)
    return True


CASES = {case.__name__: case for case in (all_genes, capped, genes, samples, beside_release, cells)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--resamples", type=int, help="for the cap and the growth; the default is clnet's")
    parser.add_argument("--release", type=Path, help="a folder into which pip installed the release")
    args = parser.parse_args()

    print(f"Host {hardware()}. The targets are an H100's.")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.cohort.resolve(), args.device, Path(scratch), args.resamples, args.release)
        many = {"samples", "beside_release", "cells"} & set(args.cases)
        for shape in WARM_UPS if many else WARM_UPS[:1]:
            np.save(warm_up := bench.scratch / "warm.npy", simulate(*shape))
            timed(bench.command(warm_up, "--resampling", "none"))
        met = [CASES[name](bench) for name in args.cases]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
