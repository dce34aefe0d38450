"""forest on the large cohort, and its trees beside scikit-learn's random forest.

At a node, each sample meets each candidate's threshold in a comparison and an addition, which are counted as
two integer multiply-adds. The samples of all nodes are counted in some targets' trees, and scaled. Choosing
the split and moving the samples are left out.

The whole command is limited by the trees' many small nodes, and then by the host.
"""

from importlib.util import find_spec
from unittest.mock import patch

import cohort
import forest
from clnet_forest import numpy_backend
from clnet_forest.opencl_backend import OpenCLBackend
from rows.figures import INTEGERS
from rows.row import NoPeer, Row

COUNTED_TARGETS = 8


class Forest(Row):
    name, peer_name = "forest", "scikit-learn"

    def prepare(self):
        self.large, self.sizes = self.cohort(*cohort.LARGE)
        self.values = cohort.simulate(*self.sizes[:2])

    def command(self):
        case = "{:,} genes, {:,} samples; {:,} regulators, defaults, with the report".format(*self.sizes)
        figures = self.time_command(
            case, self.large / "expr.tsv", "-r", self.large / "regulators.txt", "--report"
        )
        self.target("Whole command", figures["warm"], " s", most=forest.COMMAND_SECONDS)
        self.target("Peak host memory", figures["memory"] / 1e9, " GB", most=forest.COMMAND_GB)

    def kernels(self):
        genes, _, regulators = self.sizes
        plan, targets = forest.plan(self.values, regulators)
        self.trees = forest.time_trees(OpenCLBackend(self.engine, plan), targets, genes)
        work = 2 * comparisons(plan, targets.part(slice(-COUNTED_TARGETS, None))) * genes / COUNTED_TARGETS
        self.add_kernel(f"{genes * plan.trees:,} trees, with copies", self.trees, {INTEGERS: work})

    def peer(self):
        if not find_spec("sklearn"):
            raise NoPeer("it is not installed")
        theirs = forest.time_scikit_learn(self.values, self.sizes[2])
        sample = f"{forest.PEER_TARGETS} targets of {forest.PEER_TREES} trees"
        self.compare("the trees alone", theirs, self.trees, forest.TARGETS["gpu"], scaled_from=sample)


def comparisons(plan, targets):
    sizes, tally = [], numpy_backend._tally

    def counted(is_left, *arguments):
        sizes.append(is_left.size)
        return tally(is_left, *arguments)

    with patch.object(numpy_backend, "_tally", counted):
        numpy_backend.NumpyBackend(plan).importances(targets, lambda share: None)
    return sum(sizes)
