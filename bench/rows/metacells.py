"""Metacells of simulated cells.

Scoring takes a multiply-add for each score and each count of a chosen gene. Looking up the other counts is
timed but not counted. The components are found on the host, and are in the time of the command only.

The whole command is limited by the host, which also reads the counts again for each pass.
"""

import numpy as np

import clnet
import metacells_command
from clnet_metacells.backend import MOST_GENES, MOST_WIDTH, Projection
from clnet_metacells.counts import blocks_of
from clnet_metacells.opencl_backend import OpenCLBackend
from rows.figures import INTEGERS
from rows.row import NO_OTHER, Row


class Metacells(Row):
    name = "metacells"

    def prepare(self):
        self.cells = self.scaled(metacells_command.CELLS, metacells_command.FEW)
        metacells_command.simulate(self.folder / "counts.h5ad", self.cells)

    def command(self):
        case = f"{self.cells:,} cells, {metacells_command.GENES:,} genes; defaults, with the report"
        figures = self.time_command(case, "counts.h5ad", "--report")
        self.target("Whole command", figures["warm"], " s", most=metacells_command.SECONDS)

    def reports(self):
        super().reports(cells=self.cells)

    def kernels(self):
        blocks = list(blocks_of(clnet.read_matrix(self.folder / "counts.h5ad"), lambda cells: None))
        places = np.random.default_rng(0).permutation(metacells_command.GENES).astype(np.int32)
        places[places >= MOST_GENES] = -1
        width, backend = 2 * MOST_WIDTH, OpenCLBackend(self.engine)
        tables = np.ones((MOST_GENES, 2), np.float32), np.ones((MOST_GENES, width), np.int16)
        projection = Projection(places, *tables, np.zeros(width, np.int32))
        seconds = self.time_kernels(
            lambda: backend.score(iter(blocks), np.ones(self.cells, np.float32), projection)
        )
        chosen = sum(np.count_nonzero(places[block.genes] >= 0) for block in blocks)
        self.add_kernel(f"Scores of {self.cells:,} cells", seconds, {INTEGERS: int(width * chosen)})

    def peer(self):
        self.no_peer(NO_OTHER)
