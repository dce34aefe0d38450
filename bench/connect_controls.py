"""What connect calls significant for signatures that mean nothing, and for those that do, on real data.

FOLDER has connect/lincs_skb, connect/cmap02, and in controls/ random_splits.gmt.gz, plate_profiles.tsv.gz and
plate_labels.tsv. The controls themselves are those of the tests.

LINCS is 100 compounds in SKB cells (Subramanian et al. 2017, as sampled by signatureSearch), and CMap is 15
sets of build 02 (Lamb et al. 2006). The plate is 377 wells of LINCS's LJP005, 26 of them DMSO. Its queries
are the 50 genes each way of the wells with a known mechanism and a dose of 3 or more.

Random genes are 200 queries of each of five balances, from 150 up and none down to 5 each way, and the worst
balance counts. Random halves are 100 signatures of the 150 genes each way that differ most between random
halves of 129 lymphoblast lines (Montgomery et al. 2010; Pickrell et al. 2010).
"""

import argparse
import runpy
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import clnet
from harness import meets

controls = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "tests/connect_controls.py")))
QUERIES = 200


def figures(folder, options):
    """Yield each figure with its target, if it has one."""

    def connect(data, signature, **more):
        return clnet.run("connect", data, signature=signature, **options, **more)["connections"]

    def worst_of_random(data, **more):
        random = np.random.default_rng(0)
        drawn = (controls.random_queries(data.genes, *each, QUERIES, random) for each in controls.BALANCES)
        return 100 * np.max([controls.shares_called(connect(data, each, **more)) for each in drawn], axis=0)

    lincs = clnet.read_matrix(folder / "connect/lincs_skb/zscores_n100x5000.gct.gz")
    halves = 100 * np.array(controls.shares_called(connect(lincs, folder / "controls/random_splits.gmt.gz")))
    for name, (of_sets, of_queries) in (("Random genes", worst_of_random(lincs)), ("Random halves", halves)):
        yield f"{name}: % of sets called", of_sets, {"most": 0.5}
        yield f"{name}: % of queries with a call", of_queries, {"most": 12}
    cmap = clnet.read_matrix(folder / "connect/cmap02/signed_ranks_n50x22283.gct.gz")
    yield "Random genes in 15 sets: % called", worst_of_random(cmap, group_by="drug")[0], {"most": 2}

    plate, labels = (
        pd.read_table(folder / "controls" / name, index_col=0)
        for name in ("plate_profiles.tsv.gz", "plate_labels.tsv")
    )
    dmso, same, others = controls.wells_called(connect(plate, controls.strong_wells(plate, labels)), labels)
    yield "% of DMSO wells called", 100 * dmso, {"most": 1}
    yield "% of the same drug's wells called", 100 * same, {"least": 20}
    yield "The same, without the query's own well", 100 * others, {}

    called = connect(lincs, folder / "connect/lincs_skb/tsa_mcf7.sig").query("significant")["set"]
    yield "Trichostatin A: HDAC inhibitors called", called.isin(controls.HDAC_INHIBITORS).sum(), {"least": 4}
    yield "Trichostatin A: other drugs called", (~called.isin(controls.HDAC_INHIBITORS)).sum(), {"most": 3}
    table = connect(lincs, folder / "connect/lincs_skb/vorinostat_skb.sig")
    yield "Vorinostat: reversers called", len(table.query("significant and z < 0")), {"most": 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    args, met = parser.parse_args(), []
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    for options in [*({"score": score} for score in controls.SCORES), {"null": "saddlepoint"}]:
        print(f"\n{options}")
        for label, value, target in figures(args.folder, options | {"device": args.device}):
            if target and "score" in options:
                met.append(meets(label, value, **target))
            else:
                print(f"{label}: {value:.4g}")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
