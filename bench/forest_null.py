"""Count forest's edges on noise, and its false edges in planted networks, over several seeds.

An edge is false if its two genes are independent. One that is indirect is neither false nor planted.

The planted regulators also regulate each other, so many edges are indirect, reversed or have a common cause.
"""

import argparse
import sys
import warnings

import numpy as np

import clnet
from harness import load_controls, meets

controls = load_controls()
GENES, REGULATORS, FDR = 1000, 100, 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)

    def network(values, seed):
        table = controls.frame(values)
        options = {"regulators": list(table.index[:REGULATORS]), "fdr": FDR, "seed": seed}
        return clnet.run("forest", table, device=args.device, **options)["network"]

    met = True
    for samples in (30, 100, 500, 5000):
        noise, counts = [], np.zeros(4, int)
        for seed in range(args.seeds):
            random = np.random.default_rng([samples, seed])
            noise.append(len(network(random.normal(size=(GENES, samples)), seed)))
            values, edges, independent = controls.cascade(REGULATORS, GENES, samples, random)
            found = network(values, seed)
            false, true = (controls.marked(found, each).sum() for each in (independent, edges))
            counts += len(found), false, true, edges.sum()
        reported, false, true, planted = counts
        print(f"{samples:,} samples: {reported:,} edges, with {true:,} of the {planted:,} planted")
        met &= meets("  The most edges on noise", max(noise), most=5)
        met &= meets("  Edges between independent genes", 100 * false / max(reported, 1), "%", most=100 * FDR)
    sys.exit(not met)


if __name__ == "__main__":
    main()
