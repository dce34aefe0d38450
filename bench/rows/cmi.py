"""Modulators on the large cohort. They have no peer, so the device is set beside clnet's NumPy back end.

Difference in MI: a triplet needs two MIs, each of 9 popcounts for every 32 samples of a tail, as in
aracne.py. Ranking the genes within the tails is timed but not counted.

CMI: a popcount for every 32 samples gives one count. The cube's octants take 4 counts, since their margins
are known. An octant of 16 samples or more takes another 7, of which the margins of the quarters save 6 in
all. How many octants are so full is found from some of the triplets. Deeper cells and the shadows on the
faces are left out.

The whole command is limited by the host's share of the scan, and the device by ranking each target anew for
each candidate.
"""

from functools import cached_property

import numpy as np

import clnet
import cmi
import cohort
from clnet_cmi.numpy_backend import NumpyBackend
from clnet_cmi.opencl_backend import OpenCLBackend
from rows.aracne import ROOT_COUNTS
from rows.figures import POPCOUNTS
from rows.row import NO_OTHER, Row

LEAST_TO_CUT, SAMPLED = 16, 2000


class Cmi(Row):
    name, peer_name = "cmi", "clnet's NumPy back end"

    def prepare(self):
        self.large, self.sizes = self.cohort(*cohort.LARGE)
        first = (self.large / "regulators.txt").read_text().split()[0]
        (self.folder / "regulator.txt").write_text(first)

    @cached_property
    def order(self):
        data = clnet.read_matrix(self.large / "expr.tsv")
        return clnet.ops.sorted_order(data.values, data.genes, 0)

    def command(self):
        case = "{:,} genes, {:,} samples; one regulator, every gene a target and a candidate".format(
            *self.sizes
        )
        self.time_command(case, self.large / "expr.tsv", "-r", "regulator.txt")

    def kernels(self):
        order, samples = self.order, self.order.shape[1]
        backend = OpenCLBackend(self.engine, samples)

        def add(label, counts, triplets, work):
            rate = cmi.rate(triplets, work)
            self.add_kernel(
                f"{label}, {triplets:,} triplets", self.time_kernels(work), {POPCOUNTS: triplets * counts}
            )
            self.target(f"{label}, with copies", rate, " million a second", least=cmi.TARGET)
            return rate

        scan = cmi.scan_job(backend, order, self.scaled(cmi.MODULATORS, cmi.NUMPY_MODULATORS))
        self.rate = add("Difference in MI", 2 * ROOT_COUNTS * cmi.tail_of(order) / 32, *scan)
        counts = counts_of_cmi(order, cmi.random_triplets(order, SAMPLED))
        add("CMI", counts * samples / 32, *cmi.cmi_job(backend, order, self.scaled(cmi.LISTED, SAMPLED)))

    def peer(self):
        self.no_peer(NO_OTHER)
        scan = cmi.scan_job(NumpyBackend(self.order.shape[1]), self.order, cmi.NUMPY_MODULATORS)
        measure = "the difference in MI of a million triplets, with copies"
        self.compare(measure, 1 / cmi.rate(*scan, repeats=1), 1 / self.rate)


def counts_of_cmi(order, triplets):
    """The mean over these triplets."""
    x, y, z = np.argsort(order[triplets]) >= order.shape[1] // 2
    octants = 4 * x + 2 * y + z
    full = sum((octants == octant).sum(axis=1) >= LEAST_TO_CUT for octant in range(8))
    return float(np.mean(4 + np.maximum(7 * full - 6, 0)))
