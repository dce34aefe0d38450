"""Count ARACNe's edges on metacells: of real cells, and of controls that keep depth, noise or batches alone.

FOLDER holds pbmc_sorted.h5ad and pbmc_stimulated.h5ad. Both runs have their defaults, and those of the
batched cells have --batch. Without a folder, the controls are 30,000 simulated cells of 1,200 genes, on which
the runs are repeated with the tests against noise switched off.

The rules of those tests were chosen with these controls, so the controls are no independent check of them.
"""

import argparse
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.sparse import csc_array

import clnet
from harness import load_controls, meets

MOST_FALSE, LEAST_REAL = 5, 600
B_CELL_GENES = "CD79A", "CD79B", "MS4A1", "CD74", "BANK1", "FCRLA", "HLA-D"
CELLS, GENES, REGULATORS = 30_000, 1200, 120
controls = load_controls()


def like(data, counts):
    return clnet.Matrix(csc_array(counts), data.genes, sample_annotations=data.sample_annotations)


def thinned(pooled, seed):
    """The metacells, each thinned to the depth of the shallowest."""
    matrix = clnet.read_matrix(pooled)
    counts, depths = matrix.values.astype(int), matrix.sample_annotations["depth"]
    return like(matrix, np.random.default_rng(seed).binomial(counts, depths.min() / depths))


def network(data, args, seed, regulators="human-tfs", batch=None, where=None, thin=False):
    shared = {"device": args.device, "seed": seed, "batch": batch}
    pooled = clnet.run("metacells", data, **shared)
    matrix = thinned(pooled, seed) if thin else pooled
    return clnet.run("aracne", matrix, regulators=regulators, where=where, **shared)["network"], pooled


def within_batches(counts, random, batches):
    control = np.empty_like(counts)
    for batch in np.unique(batches):
        control[:, batches == batch] = controls.poisson_lognormal(counts[:, batches == batch], random)
    return control


def of_real_cells(args):
    sorted_cells, stimulated = (
        clnet.read_matrix(args.folder / f"pbmc_{name}.h5ad") for name in ("sorted", "stimulated")
    )
    batches, met = stimulated.sample_annotations["batch"], True
    for seed in args.seeds:
        edges, pooled = network(sorted_cells, args, seed, thin=args.thin)
        purity = pooled["figure_data/purity"].set_index("annotation")["purity"]["celltype"]
        first = list(edges["target"][edges["regulator"] == "SPIB"][:10])
        print(f"Seed {seed}. {pooled.record['summary'][0]} Purity by cell type: {purity:.1%}.")
        print("SPIB's first targets:", *first)
        met &= meets("Edges of the sorted cells", len(edges), least=LEAST_REAL)
        met &= meets(
            "B-cell genes among those", sum(gene.startswith(B_CELL_GENES) for gene in first), least=3
        )
        random = np.random.default_rng(seed)
        for noise in controls.CELL_NOISES:
            control = like(sorted_cells, noise(sorted_cells.sparse.toarray(), random))
            edges, _ = network(control, args, seed, thin=args.thin)
            met &= meets(f"Edges of the control {noise.__name__}", len(edges), most=MOST_FALSE)
        edges, pooled = network(stimulated, args, seed, batch="batch", thin=args.thin)
        print(f"Stimulated: {pooled.record['summary'][0]} {len(edges):,} edges.")
        control = like(stimulated, within_batches(stimulated.sparse.toarray(), random, batches))
        edges, _ = network(control, args, seed, batch="batch", thin=args.thin)
        met &= meets("Edges of the control within_batches", len(edges), most=MOST_FALSE)
    return met


def simulated(random):
    """Yield each control's title, counts and annotations, and the metacells that ARACNe is to take."""
    levels, depths = random.lognormal(-1.2, 1.4, (GENES, 1)), random.lognormal(0, 0.5, CELLS)
    types = random.choice(5, CELLS, p=[0.6, 0.15, 0.1, 0.1, 0.05])
    folds = np.exp(random.normal(0, 1.2, (GENES, 5)) * (random.random((GENES, 5)) < 0.1))

    def draw(means):
        return random.poisson(means * random.lognormal(-0.245, 0.7, means.shape)).astype(np.float32)

    yield "Overdispersed", draw(levels * depths), {}, None
    yield (
        "Each gene follows depth by its own power",
        draw(levels * depths ** random.normal(1, 0.4, (GENES, 1))),
        {},
        None,
    )
    counts = draw(levels * folds[:, types] * depths * np.array([1, 2, 0.6, 1, 4])[types])
    yield "Shuffled among like depths", controls.among_like_depths(counts, random), {}, None
    yield "Five types, and a network within one", counts, {"type": types}, ["type=0"]


def of_simulated_cells(args):
    genes, met = [f"g{row}" for row in range(GENES)], True
    untested = {"splitting._MARGIN": 0, "splitting._SCATTER": 0}
    variants = {
        "every cluster is cut": untested,
        "every component is used too": untested | {"components.MARGIN": 0},
    }
    for seed in args.seeds:
        for title, counts, annotations, where in simulated(np.random.default_rng(seed)):
            job = (
                clnet.Matrix(csc_array(counts), genes, sample_annotations=annotations),
                args,
                seed,
                genes[:REGULATORS],
            )
            met &= meets(
                f"{title}, seed {seed}", len(network(*job, where=where)[0]), " edges", most=MOST_FALSE
            )
            for variant, settings in variants.items() if not seed else ():
                with ExitStack() as stack:
                    for name, value in settings.items():
                        stack.enter_context(patch(f"clnet_metacells.{name}", value))
                    print(f"  If {variant}: {len(network(*job, where=where)[0]):,}", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER")
    parser.add_argument("--device", default="0")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--thin", action="store_true", help="thin the real metacells to equal depth")
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    sys.exit(not (of_real_cells if args.folder else of_simulated_cells)(args))


if __name__ == "__main__":
    main()
