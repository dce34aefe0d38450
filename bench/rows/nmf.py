"""NMF's KL iteration at k = 10, beside the same updates in PyTorch on the same device.

Each half of an iteration makes WH and multiplies the quotient by a factor, which comes to 4k multiply-adds
for each cell of V. V is read at least once. The divisions are left out. On a GPU, higher ranks are
compared too.

The whole command is limited by starting, and an iteration by its arithmetic and two reads of V.
"""

from importlib.util import find_spec

import numpy as np

import nmf_iteration
from clnet_nmf.backend import Model
from clnet_nmf.opencl_backend import OpenCLBackend
from nmf_iteration import TARGET_RANK as RANK
from rows.figures import BYTES, FLOATS
from rows.row import NoPeer, Row

GENES, SAMPLES, STRETCHES = 54_675, 1973, 7
TARGETS = nmf_iteration.TORCH_TARGETS[GENES, SAMPLES]


class Nmf(Row):
    name, peer_name = "nmf", "PyTorch"

    def prepare(self):
        self.v = nmf_iteration.simulate(self.scaled(GENES, 200), SAMPLES)
        np.save(self.folder / "v.npy", self.v)

    def command(self):
        case = f"{len(self.v):,} genes, {SAMPLES:,} samples; k = {RANK}, 500 iterations"
        self.time_command(case, "v.npy", *nmf_iteration.OPTIONS)

    def kernels(self):
        backend = OpenCLBackend(self.engine, self.v, Model(), [RANK], 1)
        self.milliseconds, self.h = nmf_iteration.time_clnet(backend, self.v, RANK, STRETCHES)
        work = {FLOATS: 4 * RANK * self.v.size, BYTES: self.v.nbytes}
        self.add_kernel("A KL iteration", self.milliseconds / 1000, work)

    def peer(self):
        if not find_spec("torch"):
            raise NoPeer("it is not installed")
        import torch

        on_cpu = self.engine.device.kind == "cpu"
        if not (on_cpu or torch.cuda.is_available()):
            raise NoPeer("it cannot use the GPU")
        held = torch.from_numpy(self.v).to("cpu" if on_cpu else "cuda")
        self.beside_torch(held, RANK, self.milliseconds, self.h)
        if not on_cpu:
            ranks = [rank for rank in TARGETS if rank > RANK]
            backend = OpenCLBackend(self.engine, self.v, Model(), ranks, 1)
            for rank in ranks:
                self.beside_torch(held, rank, *nmf_iteration.time_clnet(backend, self.v, rank, STRETCHES))

    def beside_torch(self, held, rank, milliseconds, h):
        theirs, expected = nmf_iteration.time_torch(held, rank, STRETCHES, guarded=True)
        measure = f"one KL iteration at k = {rank}"
        self.compare(measure, theirs / 1000, milliseconds / 1000, TARGETS[rank], theirs_on=self.device_kind)
        difference = nmf_iteration.difference(h, expected)
        self.target(f"Largest difference from its H at k = {rank}", difference, most=nmf_iteration.AGREEMENT)
