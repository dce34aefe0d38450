"""The jobs with which ``clnet check`` compares a device with NumPy."""

import numpy as np

from clnet import Case, Engine, ops
from clnet_activity.demo import planted_activity


def cases(engine: Engine) -> dict[str, Case]:
    """Return the cases by title: the demo's matrix, and counts drawn from it, with each method."""
    with ops.importing():
        from scipy.sparse import csc_array

    demo = planted_activity(0)
    values, random = demo.data.values, np.random.default_rng(0)
    counts = random.poisson(np.exp(values / 2 - 5) * random.uniform(0.3, 2, values.shape[1]))
    cells = csc_array(counts.astype(np.float32))  # whose genes are named by their rows
    # Modes between -1 and 1 take other code than signs do.
    modes = random.uniform(-1, 1, len(values))
    edges = [(f"TF{row % 30}", str(row), f"{mode:.2f}") for row, mode in enumerate(modes)]
    graded = {"regulon": [("regulator", "target", "mor"), *edges]}
    groups = {"annotations": ["a", "b"] * (values.shape[1] // 2), "group_by": "class", "permutations": 100}
    return {
        "groups": Case(data=demo.data, options={**demo.options, **groups}),
        "area": Case(data=cells, options={**graded, "normalise": True}),
        "ulm": Case(data=cells, options={**graded, "method": "ulm", "normalise": True}),
        "aucell": Case(data=cells, options={**graded, "method": "aucell"}),
    }
