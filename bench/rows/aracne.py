"""ARACNe on the large cohort, and beside ARACNe3 on the small one.

The floors are for one pass over all samples, and count each pair of genes once.

MI: the 4 x 4 table of the top two levels has known margins, which leaves 9 counts, each a popcount for every
32 samples. Deeper cells are left out. This is the floor of counting by popcounts: a kernel can trade some of
them for logical operations, with carry-save adders.

Threshold and DPI: each must read every pair's MI, of 4 bytes.

The whole command is limited by the host, which reads, consolidates and draws.
"""

import json
import os
import subprocess
import sys
from statistics import median

import cohort
import command
import kernels
import peer
from rows.figures import BYTES, POPCOUNTS
from rows.row import NoPeer, Row

ROOT_COUNTS, PASSES = 9, 21


class Aracne(Row):
    name, peer_name = "aracne", "ARACNe3"

    def prepare(self):
        self.large, self.sizes = self.cohort(*cohort.LARGE)

    def command(self):
        case = "{:,} genes, {:,} samples; {:,} regulators, defaults, with the report".format(*self.sizes)
        inputs = self.large / "expr.tsv", "-r", self.large / "regulators.txt"
        figures = self.time_command(case, *inputs, "--report", repeats=3)
        self.target("Whole command", figures["warm"], " s", most=command.TARGET_SECONDS)
        self.target("Peak host memory", figures["memory"] / 1e9, " GB", most=command.TARGET_GB)

    def kernels(self):
        _, order, regulators = kernels.load(self.large)
        passes, _ = kernels.time_passes(self.engine, order, regulators, kernels.DEFAULT, PASSES)
        genes, samples, regulators = self.sizes
        pairs = regulators * (genes - regulators) + regulators * (regulators - 1) // 2
        for stage, work in (
            ("MI", {POPCOUNTS: pairs * ROOT_COUNTS * samples / 32}),
            ("threshold", {BYTES: 4 * pairs}),
            ("DPI", {BYTES: 4 * pairs}),
        ):
            seconds = median(each[stage] for each in passes) / 1000
            self.add_kernel(f"{stage[0].upper()}{stage[1:]}, {pairs:,} pairs", seconds, work)
        both = median(each["MI"] + each["DPI"] for each in passes)
        self.target("MI and DPI", both, " ms", most=kernels.TARGET_MS[kernels.DEFAULT])

    def peer(self):
        if not self.args.aracne3:
            raise NoPeer("it needs `--aracne3`")
        device, cores = self.args.cpu_device or first_cpu(), len(os.sched_getaffinity(0))
        small, (genes, _, regulators) = self.cohort(*cohort.SMALL)
        theirs = peer.time_aracne3(self.args.aracne3, small, cores, self.folder)
        ours = peer.time_clnet(device, small, cores, self.folder)
        measure = f"one more resample, of {genes:,} genes and {regulators:,} regulators"
        self.compare(measure, theirs, ours, peer.TARGETS["OpenCL"], ours_on="CPU")


def first_cpu():
    listing = subprocess.check_output([sys.executable, "-m", "clnet", "list-devices", "--json"])
    for device in json.loads(listing)["devices"]:
        if device["kind"] == "cpu":
            return device["index"]
    raise NoPeer("no OpenCL device is a CPU")
