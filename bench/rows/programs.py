"""Consensus programs in simulated cells, beside two of the restarts in scikit-learn.

An iteration of least squares multiplies V by each factor, which comes to 2k multiply-adds for each stored
entry and restart. It also reads each restart's factors. The Gram matrices and the descent are timed but not
counted, and nor is reading V, which the restarts share.
"""

from importlib.util import find_spec

import numpy as np
import pandas as pd

import clnet
import programs
from clnet_nmf.backend import Model
from clnet_nmf.opencl_backend import OpenCLBackend
from clnet_nmf.starts import half_normal_start
from harness import clock, waiter, write_input
from programs import RANK
from rows.figures import BYTES, FLOATS
from rows.row import NoPeer, Row

PEER_RUNS, STRETCH = 2, 5
PEER_FORM = "dense float32"  # its fastest; bench/programs.py tries them all


class Programs(Row):
    name, peer_name = "programs", "scikit-learn"

    def prepare(self):
        self.cells = 500 * self.scaled(programs.CELLS // 500, 2)
        self.runs = self.scaled(programs.RUNS, 10)
        data, _ = programs.simulate(programs.GENES, self.cells)
        write_input(data, self.folder / "counts.h5ad")
        self.v = programs.chosen(data)

    def command(self):
        case = f"{self.cells:,} cells, {programs.GENES:,} genes; k = {RANK}, {self.runs} restarts"
        self.time_command(case, "counts.h5ad", "-k", RANK, "--runs", self.runs)

    def kernels(self):
        values, wait = self.v.values, waiter(self.engine)
        backend = OpenCLBackend(self.engine, values, Model("frobenius"), [RANK], self.runs)
        runs = min(self.runs, backend.capacity(RANK))
        starts = clnet.ops.thread_map(
            lambda run: half_normal_start(0, values.shape, self.v.mean, RANK, run), range(1, runs + 1)
        )
        w, h = map(np.stack, zip(*starts, strict=True))
        batch = backend.batch(w, h)

        def stretch():
            batch.advance(STRETCH, floor=False)
            wait()

        work = {FLOATS: 2 * RANK * values.nnz * runs, BYTES: w.nbytes + h.nbytes}
        self.add_kernel(f"A sparse iteration, {runs} restarts", clock(stretch, 3) / STRETCH, work)

    def peer(self):
        if not find_spec("sklearn"):
            raise NoPeer("it is not installed")
        runs = pd.read_table(self.result / "runs.tsv")
        spent, iterations, objectives = programs.peer(self.v, PEER_RUNS, PEER_FORM).T
        measure = f"its solver alone, scaled from {PEER_RUNS} restarts; clnet's whole command"
        self.compare(measure, programs.all_restarts(spent, iterations, runs), self.warm, programs.TARGET)
        excess = runs["objective"][:PEER_RUNS].to_numpy() / objectives - 1
        self.target("Largest excess over its objectives", excess.max(), most=programs.ROUNDING)
