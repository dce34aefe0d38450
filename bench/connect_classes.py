"""What connect --class-column calls for signatures and classes that mean nothing, and for those that do.

FOLDER has connect/lincs_skb, and in controls/ plate_profiles.tsv.gz, plate_labels.tsv, bladder.tsv.gz,
lymphoblast_counts.tsv.gz and random_splits.gmt.gz. The controls themselves are those of the tests.

It counts the queries with any significant class. The plate has 16 classes among 60 perturbagens, and in LINCS
the one class is the five HDAC inhibitors. The positive control is the strong wells whose class has two other
drugs, with the well's own drug left out. Most classes have only two or three, so its power is low.
"""

import argparse
import runpy
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import clnet

controls = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "tests/connect_controls.py")))
QUERIES, SHUFFLES = 200, 20


def with_a_call(table):
    """The percentage of queries with a significant class, and what either test would give alone."""
    by_query = table.groupby("query")
    alone = (
        by_query[name].apply(lambda p: clnet.ops.qvalues(p.to_numpy(float)).min() <= 0.05)
        for name in ("rank_pvalue", "connection_pvalue")
    )
    shares = (100 * each.mean() for each in (by_query["significant"].any(), *alone))
    return "{:.1f}% of queries with a class; by rank alone {:.1f}%, by connection alone {:.1f}%".format(
        *shares
    )


def find_classes(data, labels, options, signature, **more):
    return clnet.run("connect", data, signature=signature, annotations=labels, **options, **more)["classes"]


def on_the_plate(folder, options):
    plate, labels, bladder, counts = (
        pd.read_table(folder / "controls" / name, index_col=0)
        for name in (
            "plate_profiles.tsv.gz",
            "plate_labels.tsv",
            "bladder.tsv.gz",
            "lymphoblast_counts.tsv.gz",
        )
    )
    find, random = partial(find_classes, plate, labels, options), np.random.default_rng(0)
    dmso = labels.index[labels["pert_iname"] == "DMSO"]
    lymphoblasts = np.log2(counts / counts.sum() * 1e6 + 1)
    meaningless = {
        "Random genes, 50 each way": controls.random_queries(plate.index, 50, 50, QUERIES, random),
        "Random genes, 150 up": controls.random_queries(plate.index, 150, 0, QUERIES, random),
        "DMSO wells": {well: controls.extremes(plate[well], 50) for well in dmso},
        "Random halves of bladder": controls.random_halves(bladder, plate.index, QUERIES, random),
        "Random halves of lymphoblasts": controls.random_halves(lymphoblasts, plate.index, QUERIES, random),
    }
    for name, queries in meaningless.items():
        yield name, with_a_call(find(queries))
    strong = controls.strong_wells(plate, labels)
    shuffled = (controls.shuffled_classes(labels, random) for _ in range(SHUFFLES))
    tables = (find_classes(plate, each, options, strong) for each in shuffled)
    numbered = [table.assign(query=table["query"] + f" {number}") for number, table in enumerate(tables)]
    yield "Strong wells, with shuffled classes", with_a_call(pd.concat(numbered))

    whole = controls.own_classes(lambda queries, where: find(queries), strong, labels)
    for name, own in (("kept", whole), ("left out", controls.own_classes(find, strong, labels))):
        for direction, rows in own.groupby("direction"):
            found = rows["significant"], rows["pvalue"] <= 0.05, rows["place"] == 1, rows["place"] <= 3
            shares = "significant {:.0%}, p <= 0.05 {:.0%}, first {:.0%}, among the first three {:.0%}"
            label = f"{len(rows)} wells' own class among the {direction}s, the drug {name}"
            yield label, shares.format(*(each.mean() for each in found))


def in_lincs(folder, options):
    lincs = clnet.read_matrix(folder / "connect/lincs_skb/zscores_n100x5000.gct.gz")
    moa = ["HDAC inhibitor" if drug in controls.HDAC_INHIBITORS else "" for drug in lincs.samples]
    find = partial(
        find_classes, lincs, pd.DataFrame({"drug": lincs.samples, "moa": moa}, lincs.samples), options
    )
    yield "LINCS, random halves", with_a_call(find(folder / "controls/random_splits.gmt.gz"))
    best = find(folder / "connect/lincs_skb/tsa_mcf7.sig", where="drug!=trichostatin-a").iloc[0]
    yield "LINCS, trichostatin A, left out", f"{best['class']}, {best['direction']}, q = {best['qvalue']:.2g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    for score in controls.SCORES:
        print(f"\n{score}")
        options = {"score": score, "class_column": "moa", "device": args.device}
        for label, figures in (*on_the_plate(args.folder, options), *in_lincs(args.folder, options)):
            print(f"{label}: {figures}")


if __name__ == "__main__":
    main()
