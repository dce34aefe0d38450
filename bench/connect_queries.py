"""Time Monte Carlo for one query, and default p-values for a thousand, on a reference of CMap 02's size.

"Once loaded" is all of a run but reading its files, opening the device, and ranking and summing the profiles.
It includes matching the genes and making the tables.

cudaMap's scheme, written in CUDA, takes 2.3 s for the one query on an H100. That is a separate measurement,
which no script here repeats.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

import clnet
from harness import hardware, meets, stages, timed
from references import CMAP_GENES, QUERY_GENES, write_cmap, write_queries

LOADING = "read", "open device", "wait for profiles", "rank", "checksum"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--targets-only", action="store_true", help="leave out the whole commands")
    args = parser.parse_args()
    cases = {
        "1 query, 100,000 draws": (1, [QUERY_GENES], False, "monte-carlo", 0.3),
        "1 ordered query, 100,000 draws": (1, [QUERY_GENES], True, "monte-carlo", 0.3),
        "1,000 queries": (1000, [QUERY_GENES], False, "auto", 5),
        "1,000 ordered queries of 90 to 288 genes": (1000, range(90, 289), True, "auto", 5),
    }
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        write_cmap(reference := Path(scratch, "cmap.gctx"))
        matrix = clnet.read_matrix(reference)
        for label, (count, sizes, ordered, null, target) in cases.items():
            queries = write_queries(Path(scratch, "queries.tsv"), CMAP_GENES, count, sizes, ordered)
            options = {"signature": queries, "group_by": "treatment", "null": null, "device": args.device}
            records = []
            for _ in range(1 + args.repeats):
                records.append((result := clnet.run("connect", matrix, **options)).record)
            share = np.mean(result["connections"]["pvalue"] < 0.05)
            if not 0.03 < share < 0.07:
                sys.exit(f"{share:.1%} of the p-values of random queries are below 0.05.")
            print(f"\n{records[-1]['device']['name']}; host {hardware()}", stages(records[-1]), sep="\n")
            spent = [sum(record["seconds"].values()) for record in records[1:]]
            loading = [sum(record["seconds"][stage] for stage in LOADING) for record in records[1:]]
            print(f"clnet.run: {median(spent):.2f} s")
            if not args.targets_only:
                print(f"The whole command: {whole_command(reference, options, scratch):.2f} s")
            met.append(meets(f"{label}, once loaded", median(np.subtract(spent, loading)), " s", most=target))
    sys.exit(not all(met))


def whole_command(reference, options, scratch):
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
    command = sys.executable, "-m", "clnet", "run", "connect", reference, *flags
    return timed([*command, "-o", Path(scratch, "result"), "--force"])[0]


if __name__ == "__main__":
    main()
