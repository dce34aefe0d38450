"""Connectivity mapping as a clnet plugin. Use it through ``clnet.run``; its modules are not public.

``inputs`` makes the queries, and chooses the reference's profiles and their sets. Each device takes the
reference block by block, while another thread reads the next block. ``summing`` ranks the profiles and sums
them over sets, in batches of at most 512 MB.

``zhang_score`` and ``enrichment_scores`` give each gene a term, and ``ncs`` normalises WTCS. For any score,
``reference_null`` needs two things of a set: each query's sum of its terms, and the terms' first four
moments. sscMap's null takes another path, through ``sscmap_null``. ``classes`` tests classes on the host,
from the reference null's z; under sscMap's null that costs a second pass over the reference.

The kernels see floats only as bits and add in fixed point, so every back end gives the same integers and no
device needs doubles. What needs float64, the exact null included, is done once, on the host.

The scores are checked against RCSM, CSFA, signatureSearch and the Broad's cmapM.
"""

import clnet

CLNET_API = 3


@clnet.hookimpl
def clnet_algorithms() -> list[clnet.Algorithm]:
    """Tell clnet of the algorithm, without importing it."""
    return [
        clnet.Algorithm(
            name="connect",
            summary="Find the treatments in a reference that mimic or reverse a gene signature.",
            function="clnet_connect.algorithm:connect",
            demo="clnet_connect.demo:planted_compounds",
            report="clnet_connect.report:report",
            tuning="clnet_connect.tuning:jobs",
            cases="clnet_connect.cases:cases",
            revision=2,
            tables={},
        )
    ]
