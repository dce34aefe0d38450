"""How often the p-values of cmi are small when no candidate modulates anything.

The edges run from no dependence to a correlation of 0.9, and the candidates are independent noise. Then each
target gets a candidate as a second regulator, which is not the null of the test, and yet no modulation.

P-values below those that so many triplets can check rest on the fitted tail alone.
"""

import argparse
import sys
import warnings

import numpy as np

import clnet
from harness import meets

LEAST_EXPECTED = 50
OWN_CANDIDATES = 1000  # so that all their triplets are held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    for name, default in (("samples", 550), ("edges", 10_000), ("candidates", 10_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    random = np.random.default_rng(0)
    regulators, noise = random.standard_normal((2, args.edges, args.samples))
    candidates, rho = (
        random.standard_normal((args.candidates, args.samples)),
        np.linspace(0, 0.9, args.edges)[:, None],
    )
    triplets, tests = run(regulators, rho * regulators + np.sqrt(1 - rho**2) * noise, candidates, args.device)
    print(f"{tests:,} triplets, {args.samples} samples; {(triplets.qvalue <= 0.05).sum()} pass FDR 0.05")
    met = True
    for level in 10.0 ** -np.arange(2, 10):
        if level * tests >= LEAST_EXPECTED and level < triplets.pvalue.max():
            ratio = (triplets.pvalue <= level).sum() / (level * tests)
            met &= meets(f"p at most {level:g}: observed over expected", ratio, most=1.5)

    regulators, noise, candidates = (each[:OWN_CANDIDATES] for each in (regulators, noise, candidates))
    for effect in (1, 2, 4):
        triplets, _ = run(regulators, regulators + effect * candidates + noise, candidates, args.device)
        own = triplets.pvalue[triplets.modulator.str[1:] == triplets.target.str[1:]]
        print(
            f"Target = regulator + {effect} candidate + noise: {(own <= 0.05).mean():.1%} have p at most 0.05"
        )
    sys.exit(not met)


def run(regulators, targets, candidates, device):
    blocks = {"R": regulators, "T": targets, "M": candidates}
    names = {role: [f"{role}{number}" for number in range(len(block))] for role, block in blocks.items()}
    matrix = clnet.Matrix(np.vstack(list(blocks.values())), names["R"] + names["T"] + names["M"])
    options = {"network": list(zip(names["R"], names["T"], strict=True)), "modulators": names["M"]}
    with warnings.catch_warnings(action="ignore", category=clnet.ClnetWarning):
        result = clnet.run("cmi", matrix, fdr=1, device=device, **options)
    return result["triplets"], result.record["findings"]["tested"]


if __name__ == "__main__":
    main()
