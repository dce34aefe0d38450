"""Mutual information in a kernel of your own, ``pairs.cl``, and a network as an option."""

import numpy as np

from clnet import Context, Matrix, Network, ops


def edge_mi(data: Matrix, context: Context, *, network: Network):
    """Give each edge its mutual information."""
    rows = network.rows_in(data, context)
    edges = np.stack([rows[network.regulator], rows[network.target]], axis=1)
    edges = edges[(edges >= 0).all(axis=1)]
    order = ops.sorted_order(data.values, data.genes, context.seed)
    estimator = ops.Estimator(samples := len(data.samples))
    draw = np.ones(samples, int), estimator.code_of_rank, estimator.levels  # one copy of each sample
    if engine := context.engine:
        kernel = engine.build("clnet_examples", "pairs.cl", **estimator.macros(engine, samples))["pairs"]
        planes, found = ops.DevicePlanes(engine, order).resample(*draw), engine.empty(len(edges), np.int32)
        listed = engine.upload(edges.astype(np.uint32)), len(edges)
        kernel(len(edges) // 128 + 1, planes, len(order), *estimator.upload(engine), *listed, found)
        mi = found.read()
    else:
        mi = estimator.of_pairs(ops.bit_planes(order, *draw), *edges.T)
    regulator, target = np.array(data.genes)[edges.T]
    return {"edges": {"regulator": regulator, "target": target, "mi": mi * estimator.UNIT}}
