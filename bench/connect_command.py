"""Time the whole command for one query on two cores, beside a vectorised NumPy Monte Carlo of 100,000 draws.

The Monte Carlo is timed on a few sets and scaled to all 3,738. It is given its ranks, and uses one core.
The timed command has the default null. One more run, under sscMap's, checks the Monte Carlo's p-values.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd

from harness import fresh_caches, hardware, meets, stages, timed
from references import (
    CMAP_GENES,
    CMAP_SETS,
    QUERY_GENES,
    gene_names,
    signed_ranks,
    write_cmap,
    write_queries,
    write_sscmap,
)

CORES, DRAWS, TIMED_SETS = 2, 100_000, 5
AGREEMENT = 0.01


def monte_carlo(queries, sets, values):
    """The p-value of a few sets, and the median seconds that one took."""
    query, random, seconds, pvalues = pd.read_table(queries), np.random.default_rng(0), [], []
    rows = pd.Index(gene_names(CMAP_GENES)).get_indexer(query["gene"])
    for number in range(TIMED_SETS):
        ranks = sum(map(signed_ranks, values[sets == number]))
        start = perf_counter()
        genes = random.integers(CMAP_GENES, size=(DRAWS, QUERY_GENES))
        signs = 2 * random.integers(2, size=genes.shape, dtype=np.int8) - 1
        pvalues.append(
            np.mean(np.abs((ranks[genes] * signs).sum(axis=1)) >= abs(ranks[rows] @ query["weight"]))
        )
        seconds.append(perf_counter() - start)
    return np.array(pvalues), median(seconds)


def difference(result, pvalues):
    found = pd.read_table(result / "connections.tsv", index_col="set")["pvalue"]
    return np.abs(found[[f"drug{number}" for number in range(TIMED_SETS)]].to_numpy() - pvalues).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", default=["0", "numpy"], help="the CPU's index, and numpy")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        queries = write_queries(Path(scratch, "query.tsv"), CMAP_GENES, 1, [QUERY_GENES])
        pvalues, per_set = monte_carlo(queries, *write_cmap(Path(scratch, "cmap.gctx")))
        write_sscmap(Path(scratch, "reffiles"))
        rival, output = per_set * CMAP_SETS, Path(scratch, "result")
        print(f"{hardware()}\nNumPy Monte Carlo: {per_set:.3f} s a set, so {rival:.0f} s")
        for reference, grouping in (("cmap.gctx", "treatment"), ("reffiles", "drug")):
            for device in args.devices:
                options = "-s", queries, "--group-by", grouping, "--device", device, "-o", output, "--force"
                command = sys.executable, "-m", "clnet", "run", "connect", Path(scratch, reference), *options
                caches = fresh_caches(Path(scratch, f"caches-{reference}-{device}"))
                cold, *warm = (timed(command, CORES, **caches)[0] for _ in range(1 + args.repeats))
                record = json.loads((output / "run.json").read_text())
                scores = pd.read_table(output / "connections.tsv", index_col="set")["score"]
                timed([*command, "--null", "sscmap"], **caches)
                again = pd.read_table(output / "connections.tsv", index_col="set")["score"]
                if not (difference(output, pvalues) <= AGREEMENT and scores.equals(again[scores.index])):
                    sys.exit("sscMap's null does not give these scores and the Monte Carlo's p-values.")
                print(f"\n{reference} on {record['device']['name']}", stages(record), sep="\n")
                print(f"The whole command: {median(warm):.2f} s, or with cold caches {cold:.2f} s")
                met.append(meets("Times faster", rival / median(warm), least=30))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
