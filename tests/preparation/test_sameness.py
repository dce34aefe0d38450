"""Prepared values give the same bytes however the matrix is held and ordered, and on any device."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csc_array, csr_array, random_array

import clnet
import controls
from clnet.engine.core import Engine
from controls import frame
from jobs import assert_same, finish, run, start, tables_in
from support import new_context, sweep, write_matrix

GENES = [f"g{row:04}" for row in range(400)]
OPTIONS = {
    "aracne": {"regulators": GENES[:8], "resamples": 10, "ranking": True},
    "forest": {"regulators": GENES[:30], "trees": 4, "ranking": True},
    "cmi": {"regulators": GENES[:2], "targets": GENES[:30], "modulators": GENES[:30], "fdr": 1, "factors": 2},
    "activity": {"regulon": [(f"r{row // 40}", gene) for row, gene in enumerate(GENES)]},
}
VALUES = {
    "cells": lambda: controls.log_normalised(controls.simulated_cells(cells=260)).astype(float),
    "bulk": lambda: controls.simulated_bulk(samples=260),
    "cells without counts": lambda: controls.log_tpm(controls.simulated_cells(cells=260)).astype(float),
    "normalised": lambda: controls.log_cpm(controls.simulated_bulk(samples=260)),
}
BATCHES = {"annotations": [place % 3 for place in range(260)], "batch": "class"}


@pytest.mark.parametrize(
    ("algorithm", "kind"),
    sweep(
        [(algorithm, kind) for algorithm in OPTIONS for kind in VALUES],
        ("aracne", "cells"),
        ("aracne", "normalised"),
        ("forest", "cells"),
        ("cmi", "cells without counts"),
        ("activity", "bulk"),
        ("activity", "cells"),
    ),
)
def test_neither_layout_nor_gene_order_nor_device_matters(
    algorithm, kind, device, always_on_device, small_nulls
):
    values, order = VALUES[kind](), np.random.default_rng(0).permutation(400)
    job = algorithm, clnet.Matrix(values, GENES), OPTIONS[algorithm] | BATCHES
    first = run(job)
    assert first.record["preparation"]["depth_removed"] == (kind != "normalised")
    layouts = (csc_array, [None]), (csc_array, [Engine(device)]), (np.asfortranarray, [Engine(device), None])
    for held, engines in layouts:
        shuffled = clnet.Matrix(held(values[order]), [GENES[row] for row in order])
        assert_same(first, run(job, engines, data=shuffled))


@pytest.mark.parametrize("algorithm", sweep(OPTIONS, "activity"))
def test_ranks_give_the_same_bytes(algorithm, command, ranks, tmp_path):
    data = clnet.Matrix(VALUES["cells"](), GENES)
    pd.DataFrame({"donor": BATCHES["annotations"]}, list(data.samples)).to_csv(
        "cells.csv", index_label="cell"
    )
    arguments = ["run", algorithm, write_matrix(tmp_path / "cells.tsv", data), "--device", "numpy"]
    arguments += ["--annotations", "cells.csv", "--batch", "donor", "--where", "donor!=1"]
    for option, value in OPTIONS[algorithm].items():
        if isinstance(value, list):
            pd.DataFrame(value).to_csv(value := f"{option}.txt", sep="\t", header=False, index=False)
        arguments += ["--" + option.replace("_", "-"), *([] if value is True else [value])]
    status, _, messages = command(*arguments, "-o", "one")
    assert status == 0, messages
    status, messages = finish(start(*arguments, "-o", "two", before=ranks(2)))
    assert status == 0, messages
    assert tables_in("one") == tables_in("two")


def test_a_genes_values_do_not_depend_on_the_others_asked_for_but_on_the_seed(context):
    data = clnet.read_matrix(frame(controls.simulated_cells()))
    expression, reseeded = (clnet.prepare(data, each) for each in (context, new_context(1)))
    np.testing.assert_array_equal(expression.adjusted([9, 2]), expression.adjusted(range(10))[[9, 2]])
    assert (expression.adjusted([9]) != reseeded.adjusted([9])).mean() > 0.9


def test_sparse_values_are_never_dense_as_a_whole(context):
    random = np.random.default_rng(0)
    counts = csr_array(random_array((4000, 10_000), density=0.02, rng=random))
    counts.data = random.geometric(0.6, counts.nnz).astype(float)
    data = clnet.Matrix(
        counts.multiply(1e4 / counts.sum(axis=0)).tocsc().log1p(), [f"g{n}" for n in range(4000)]
    )
    tracemalloc.start()
    expression = clnet.prepare(data, context)
    expression.adjusted(range(10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (expression.matrix.sparse != counts).nnz == 0
    assert peak < 4000 * 10_000 * 8 / 5
