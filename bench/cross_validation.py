"""Measure --cross-validate: how often it finds a planted k, what it says of real data, and what it costs.

`planted` simulates each kind of data once for each k from 3 to 12, and as noise. `real` takes blood cells,
their negative controls, and the leukaemias. `cost` times whole surveys with and without the option.

The option's own fits are the same whatever --runs is, so with a few restarts it can cost more than the
survey.
"""

import argparse
import json
import runpy
import sys
import tempfile
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
from scipy.sparse import csc_array

import clnet
from harness import hardware, load_controls, meets, stages, timed, write_input

SIMULATE = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "tests/nmf_simulations.py")))
PLANTED, LEAST_RIGHT, MOST_RATIO = range(3, 13), 0.9, 2
BARELY_FITTED = {  # cross-validation makes fits of its own, so the survey's need not be good
    "nmf": {"runs": 2, "iterations": 1, "method": "frobenius", "consensus": False},
    "programs": {"runs": 4, "iterations": 3, "density_threshold": 2},
}
SURVEYS = {  # the algorithm, the genes and samples, and the options
    "small-nmf": ("nmf", 5000, 38, "-k 2-10"),
    "small-nmf-alone": ("nmf", 5000, 38, "-k 2-10 --shuffles 0"),
    "small-frobenius": ("nmf", 5000, 38, "-k 2-10 --shuffles 0 --method frobenius --tolerance 1e-4"),
    "large-nmf": ("nmf", 20_000, 1000, "-k 2-10 --shuffles 0 --runs 10"),
    "small-programs": ("programs", 2000, 1000, "-k 3-12"),
    "large-programs": ("programs", 2000, 50_000, "-k 5-12"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["planted", "real", "cost"])
    parser.add_argument("--device", default="0")
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose names contain one of these")
    parser.add_argument("--cells", type=int, default=600, help="for planted")
    parser.add_argument("--genes", type=int, default=500, help="of those cells")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="for real: the tests' reference data")
    parser.add_argument("--repeats", type=int, default=1, help="for cost")
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    sys.exit(not {"planted": planted, "real": real, "cost": cost}[args.part](args))


def chosen(cases, args):
    return [(name, case) for name, case in cases.items() if any(part in name for part in args.only)]


def validate(algorithm, data, ranks, args, **options):
    """The recommended k, and the summary's two lines."""
    options |= BARELY_FITTED[algorithm] | {"device": args.device, "seed": args.seed}
    record = clnet.run(algorithm, data, k=ranks, cross_validate=True, **options).record
    lines = [line for line in record["summary"] if "held-out" in line or "Cross-validation" in line]
    return record["findings"]["recommended_k"], lines


def planted(args):
    cells = partial(SIMULATE.cells, genes=args.genes, count=args.cells)
    cases = {
        f"cells, {programs}, {noise}": ("programs", partial(cells, programs=programs, noise=noise), {})
        for programs, noise in product(SIMULATE.PROGRAMS, SIMULATE.COUNT_NOISES)
    }
    cases |= {f"bulk, {kind}": ("nmf", partial(SIMULATE.bulk, kind=kind), {}) for kind in SIMULATE.BULK}
    cases["bulk, logs less their minima"] = (*cases["bulk, logs"][:2], {"subtract_minimum": True})
    right, silent = [], []
    for name, (algorithm, simulate, options) in chosen(cases, args):
        random = np.random.default_rng([args.seed, *name.encode()])
        found = [validate(algorithm, simulate(random, k), "2-15", args, **options)[0] for k in PLANTED]
        in_noise = [validate(algorithm, simulate(random, 1), "2-6", args, **options)[0] for _ in range(5)]
        right += [each == k for each, k in zip(found, PLANTED, strict=True)]
        silent += [each == 1 for each in in_noise]
        print(f"{name}: {sum(right[-len(PLANTED) :])} right, {found}; noise {in_noise}", flush=True)
    met = meets(f"The planted k, in {sum(right)} of {len(right)}", np.mean(right), least=LEAST_RIGHT)
    return met & meets(f"No structure, in {sum(silent)} of {len(silent)}", np.mean(silent), least=LEAST_RIGHT)


def real(args):
    controls, random = load_controls(), np.random.default_rng(args.seed)
    counts = clnet.read_matrix(args.data / "controls/pbmc_sorted.h5ad").sparse
    counts = counts[counts.count_nonzero(axis=1) >= 20].toarray()
    cases = {"blood cells": ("programs", "2-30", lambda: csc_array(counts))}
    for control in (controls.multinomial, controls.poisson_lognormal, controls.among_like_depths):
        cases[control.__name__] = (
            "programs",
            "2-8",
            lambda control=control: csc_array(control(counts, random)),
        )
    cases["leukaemias"] = "nmf", "2-20", lambda: args.data / "nmf/ALL_AML_data.txt.gz"
    for name, (algorithm, ranks, make) in chosen(cases, args):
        print(f"{name}:", *validate(algorithm, make(), ranks, args)[1], flush=True)
    return True


def cost(args):
    met = True
    print(f"Host {hardware()}")
    for name, (algorithm, genes, samples, options) in chosen(SURVEYS, args):
        with tempfile.TemporaryDirectory() as scratch:
            file, output = Path(scratch, "input.h5ad"), Path(scratch, "result")
            write_input(clnet.Matrix(simulated_input(algorithm, genes, samples)), file)
            settings = *options.split(), "--device", args.device, "-o", output, "--force"
            command = sys.executable, "-m", "clnet", "run", algorithm, file, *settings
            quickly = "-i", 2, *["--density-threshold", 2] * (algorithm != "nmf")
            print(
                f"To fill the caches: {timed([*command, '--cross-validate', *quickly])[0]:.1f} s", flush=True
            )
            plain, validated = (
                median(timed([*command, *more])[0] for _ in range(args.repeats))
                for more in ([], ["--cross-validate"])
            )
            record = json.loads((output / "run.json").read_text())
        label = f"{name}, {genes:,} x {samples:,}, {options}: {validated:.2f} s over {plain:.2f} s"
        met &= meets(label, validated / plain, most=MOST_RATIO)
        print(
            f"  {record['device']['name']}; k = {record['findings']['recommended_k']} of 8.", stages(record)
        )
    return met


def simulated_input(algorithm, genes, samples):
    """Eight factors, as intensities or as sparse counts."""
    random = np.random.default_rng(0)
    if algorithm == "nmf":
        return SIMULATE.bulk(random, 8, "log-normal mixtures", genes, samples).astype(np.float32)
    return csc_array(SIMULATE.cells(random, 8, "mixtures", "Poisson", genes, samples), dtype=np.float32)


if __name__ == "__main__":
    main()
