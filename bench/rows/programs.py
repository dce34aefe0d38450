"""Consensus programs in simulated cells, beside two of the restarts in scikit-learn.

An iteration of least squares multiplies V by each factor, which comes to 2k multiply-adds for each stored
entry and restart. It also reads each restart's factors. The Gram matrices and the descent are timed but not
counted, and nor is reading V, which the restarts share, or the zeros that a dense product multiplies.

The whole command is limited by the host, and an iteration by the two products.
"""

from importlib.util import find_spec

import pandas as pd

import programs
from harness import write_input
from programs import RANK
from rows.figures import BYTES, FLOATS
from rows.row import NoPeer, Row

PEER_RUNS = 2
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
        seconds, w, h = programs.time_iteration(self.engine, self.v, self.runs)
        work = {FLOATS: 2 * RANK * self.v.values.nnz * len(w), BYTES: w.nbytes + h.nbytes}
        self.add_kernel(f"An iteration, {len(w)} restarts", seconds, work)
        if self.engine.device.kind != "cpu" and find_spec("torch"):
            import torch

            if torch.cuda.is_available():
                share = seconds / programs.time_torch(self.v, w, h)
                self.target("An iteration over PyTorch's two products", share, most=programs.TORCH_TARGET)

    def peer(self):
        if not find_spec("sklearn"):
            raise NoPeer("it is not installed")
        runs = pd.read_table(self.result / "runs.tsv")
        spent, iterations, objectives = programs.peer(self.v, PEER_RUNS, PEER_FORM).T
        measure = "the whole command against its solver alone"
        theirs = programs.all_restarts(spent, iterations, runs)
        self.compare(measure, theirs, self.warm, programs.TARGET, scaled_from=f"{PEER_RUNS} restarts")
        excess = runs["objective"][:PEER_RUNS].to_numpy() / objectives - 1
        self.target("Largest excess over its objectives", excess.max(), most=programs.ROUNDING)
