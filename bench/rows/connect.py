"""One query against a reference of CMap 02's size, beside a vectorised NumPy Monte Carlo on one core.

Draws: each draw takes an integer multiply-add for each gene of the query and each set. Making the random
numbers and fetching the ranks from the caches are left out.

WTCS: every value of a block of LINCS's width, of 4 bytes, is read once, and each gene of a list takes an
integer multiply-add in each profile. The sort is timed but not counted.

The whole command is limited by starting and reading, and with many queries by writing.
"""

import numpy as np

import connect_command
import references
from clnet_connect.backend import Walk
from clnet_connect.opencl_backend import OpenCLBackend
from connect_command import DRAWS, TIMED_SETS
from references import CMAP_GENES, LINCS_GENES, QUERY_GENES
from rows.figures import BYTES, INTEGERS
from rows.row import Row

KERNEL_SETS = 512  # as in a batch of the command
LISTS, LIST_GENES = 200, 150  # the two sides of 100 queries


class Connect(Row):
    name, peer_name = "connect", "NumPy Monte Carlo"

    def prepare(self):
        self.count = self.scaled(references.CMAP_SETS, 20)
        self.sets, self.values = references.write_cmap(self.folder / "cmap.gctx", self.count)
        self.query = references.write_queries(self.folder / "query.tsv", CMAP_GENES, 1, [QUERY_GENES])

    def command(self):
        case = f"{len(self.sets):,} profiles in {self.count:,} sets, {CMAP_GENES:,} genes; "
        case += f"one query, {DRAWS:,} draws"
        options = "-s", self.query, "--group-by", "treatment", "--null", "monte-carlo", "--draws", DRAWS
        self.time_command(case, "cmap.gctx", *options)

    def kernels(self):
        self.draws()
        self.walk()

    def draws(self):
        backend = OpenCLBackend(self.engine, CMAP_GENES)
        sets = min(KERNEL_SETS, self.count, backend.max_sets)
        sums, weights = backend.new_sums(sets), np.ones(QUERY_GENES, np.int64)
        for rows in np.array_split(np.arange(sets), -(-sets // backend.max_profiles)):
            sums.add(backend.rank(self.values[rows]), rows)
        limits = np.full((1, sets), round(CMAP_GENES * QUERY_GENES**0.5))  # which many draws reach
        seconds = self.time_kernels(lambda: sums.count_hits(weights, limits, DRAWS, 1, lambda share: None))
        self.add_kernel(f"Monte Carlo draws, {sets} sets", seconds, {INTEGERS: DRAWS * sets * QUERY_GENES})

    def walk(self):
        backend, random = OpenCLBackend(self.engine, LINCS_GENES), np.random.default_rng(0)
        block = np.ascontiguousarray(self.values[: backend.max_profiles, :LINCS_GENES])
        lists = [random.choice(LINCS_GENES, LIST_GENES, replace=False) for _ in range(LISTS)]
        walk = backend.walker(lists, Walk.WEIGHTED_ES, 0)
        self.add_kernel(
            f"WTCS sort and walk, {LISTS // 2} queries, {len(block):,} profiles",
            self.time_kernels(lambda: walk(block).pairs),
            {BYTES: block.nbytes, INTEGERS: LISTS * LIST_GENES * len(block)},
        )

    def peer(self):
        pvalues, per_set = connect_command.monte_carlo(self.query, self.sets, self.values)
        measure, theirs = "the whole command against its draws alone", per_set * self.count
        self.compare(measure, theirs, self.warm, theirs_on="one core", scaled_from=f"{TIMED_SETS} sets")
        difference = connect_command.difference(self.result, pvalues)
        self.target("Largest difference from its p-values", difference, most=connect_command.AGREEMENT)
