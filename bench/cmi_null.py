"""How often the p-values of cmi are small when no candidate modulates anything.

The edges run from no dependence to a correlation of 0.9, and the candidates are independent noise.
"""

import argparse
import sys

import numpy as np

import clnet
from harness import meets

LEAST_EXPECTED = 50


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    for name, default in (("samples", 550), ("edges", 10_000), ("candidates", 10_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    random = np.random.default_rng(0)
    values = random.standard_normal((2 * args.edges + args.candidates, args.samples))
    names = [f"G{number}" for number in range(len(values))]
    regulators, targets = slice(args.edges), slice(args.edges, 2 * args.edges)
    rho = np.linspace(0, 0.9, args.edges)[:, None]
    values[targets] = rho * values[regulators] + np.sqrt(1 - rho**2) * values[targets]
    options = {
        "network": list(zip(names[regulators], names[targets], strict=True)),
        "modulators": names[targets.stop :],
    }
    result = clnet.run("cmi", clnet.Matrix(values, names), fdr=1, device=args.device, **options)

    triplets, tests, met = result["triplets"], result.record["findings"]["tested"], True
    print(f"{tests:,} triplets, {args.samples} samples; {(triplets.qvalue <= 0.05).sum()} pass FDR 0.05")
    for level in 10.0 ** -np.arange(2, 10):
        if level * tests >= LEAST_EXPECTED and level < triplets.pvalue.max():
            ratio = (triplets.pvalue <= level).sum() / (level * tests)
            met &= meets(f"p at most {level:g}: observed over expected", ratio, most=1.5)
    sys.exit(not met)


if __name__ == "__main__":
    main()
