"""Regulator activity in simulated cells, beside decoupler's viper, which is timed on a tenth of them.

The sums take two integer multiply-adds for each edge and cell, one for each of aREA's scores. They are
counted as if of 32 bits, though the sums have 64. Every rank, of 4 bytes, is read once, as is every
value to be ranked.

The whole command is limited by the host, which makes the signature, reads and writes.
"""

from importlib.util import find_spec

import numpy as np
import pandas as pd

import activity
import clnet
from clnet_activity.backend import WEIGHT_BITS, Weights, quantiles
from clnet_activity.opencl_backend import Enrichment
from rows.figures import BYTES, INTEGERS
from rows.row import NoPeer, Row

PEER_CELLS, KERNEL_CELLS = 1000, 2000


class Activity(Row):
    name, peer_name = "activity", "decoupler"

    def prepare(self):
        self.sizes = activity.SIZES | {"cells": self.scaled(activity.SIZES["cells"], 200)}
        _, self.values, self.net = activity.simulate(self.folder, **self.sizes)

    def command(self):
        case = "{cells:,} cells, {genes:,} genes; {regulators:,} regulators of {targets} targets"
        options = "--signature", "none", "--regulon", "net.tsv"
        self.time_command(case.format(**self.sizes), "scaled.h5ad", *options)

    def kernels(self):
        ranker, values = (
            clnet.ops.DeviceRanks(self.engine),
            self.engine.upload(self.values[None, :KERNEL_CELLS]),
        )
        ranks, cells = ranker.centred_ranks(values), values.shape[1]
        seconds = self.time_kernels(lambda: ranker.centred_ranks(values))
        self.add_kernel(f"Ranks, {cells:,} cells", seconds, {BYTES: values.nbytes})
        genes, net = pd.Index((self.folder / "genes.txt").read_text().split()), self.net
        starts = np.concatenate([[0], net.groupby("source", sort=False).size().cumsum()])
        weights = np.outer(net["weight"], [1, 1]) * (2**WEIGHT_BITS // self.sizes["targets"])
        arrays = (each.astype(np.int32) for each in (starts, genes.get_indexer(net["target"]), weights))
        enrichment = Enrichment(self.engine, Weights(len(genes), *arrays, quantiles(len(genes))), draws=1)
        self.add_kernel(
            f"Sums, {cells:,} cells",
            self.time_kernels(lambda: enrichment.activity(ranks)),
            {INTEGERS: 2 * len(net) * cells, BYTES: ranks.nbytes},
        )

    def peer(self):
        if not find_spec("decoupler"):
            raise NoPeer("it is not installed")
        cells = self.scaled(PEER_CELLS, 200)
        theirs, _, expected = activity.time_peer(self.folder, self.values, cells)
        measure = "the whole command against its `viper` call alone"
        self.compare(measure, theirs, self.warm, activity.TARGET, scaled_from=f"{cells:,} cells")
        difference = activity.difference(self.result, expected)
        self.target("Largest difference from its scores", difference, most=activity.AGREEMENT)
