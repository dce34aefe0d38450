"""How often activity --group-by finds something in real data that has nothing, and what it does find.

It counts the runs with any finding at a false discovery rate of 0.05, where the groups are drawn at random.
The network is DoRothEA A to C (Garcia-Alonso et al. 2019). The data are 57 bladder arrays (Bioconductor's
bladderbatch), the counts of 129 lymphoblast lines (Montgomery et al. 2010; Pickrell et al. 2010), and sorted
blood cells (Zheng et al. 2017). Known answers also come from blood cells under interferon (Kang et al. 2018)
and yeast knock-outs (Kemmeren et al. 2014).
"""

import argparse
import runpy
import sys
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import clnet
from harness import meets

controls = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "tests/activity_controls.py")))


def shares(label, run, draws):
    """Print the shares of the runs that call any regulator, gene or enrichment, and return the first."""
    found = np.array([controls.calls(run(np.random.default_rng(seed))) for seed in range(draws)])
    cells = " | ".join(f"{share:.1%}" for share in (found > 0).mean(axis=0))
    print(f"| {label} | {draws} | {cells} | mean calls {found.mean(axis=0).round(2).tolist()}", flush=True)
    return (found[:, 0] > 0).mean()


def negative_controls(folder, network, draws, options):
    bladder, counts = (
        pd.read_table(folder / f"{name}.tsv.gz", index_col=0) for name in ("bladder", "lymphoblast_counts")
    )
    studies = pd.read_table(folder / "lymphoblast_samples.tsv", index_col=0).study[counts.columns].to_numpy()
    cells, about = controls.read_cells(folder / "pbmc_sorted.h5ad")
    few, met = max(draws // 4, 1), True
    print("| Negative control | Runs | Any regulator | Any gene | Any enrichment |")
    for cases, samples in ((40, 57), (5, 10), (3, 6)):
        run = partial(controls.shuffled, bladder, network, cases, samples, **options)
        met &= shares(f"Bladder, {cases} against {samples - cases}", run, draws) <= 0.1
    for method in ("area", "ulm", "aucell"):
        run = partial(controls.shuffled, bladder, network, 3, 57, method=method, **options)
        shares(f"Bladder, 3 against 54, by {method}", run, draws // 2)
    shares("Lymphoblasts, 3 against 3", partial(controls.shuffled, counts, network, 3, 6, **options), draws)
    for cases in (5, 60):
        run = partial(controls.thinned, counts, network, cases, 2 * cases, **options)
        shares(f"Lymphoblasts, {cases} at a quarter of the depth against {cases}", run, few)
    for batch in ("batch", None):
        run = partial(controls.lopsided, counts, network, studies, batch=batch, **options)
        shares(f"Lymphoblasts, lopsided over two studies, --batch {batch}", run, few)
    shares("Cells, 200 against 800", partial(controls.shuffled, cells, network, 200, 1000, **options), few)
    for cases in (200, 1000):
        run = partial(controls.thinned, cells, network, cases, 2000, **options)
        shares(f"Cells, {cases} at a quarter of the depth against {2000 - cases}", run, few)
    for pool_by in ("donor", None):
        run = partial(
            controls.of_donors, cells, network, about.celltype.to_numpy(), pool_by=pool_by, **options
        )
        shares(f"Cells, whose ten populations stand for donors, --pool-by {pool_by}", run, few)
    return met


def positive_controls(folder, network, draws):
    bladder, sheet = pd.read_table(folder / "bladder.tsv.gz", index_col=0), folder / "bladder_samples.tsv"
    met = True
    for control in ("Normal", None):
        result = clnet.run(
            "activity", bladder, regulon=network, annotations=sheet, group_by="cancer", control=control
        )
        cancer = result["contrasts"].query("group == 'Cancer'")
        label = f"Of {len(cancer)} regulators, in Cancer against {control or 'the rest'}"
        met &= meets(label, (cancer.qvalue <= controls.FDR).sum(), least=50)
    result = clnet.run(
        "activity", folder / "pbmc_stimulated.h5ad", regulon=network, group_by="batch", control="ctrl"
    )
    first = result["contrasts"].regulator[:6].tolist()
    met &= meets(
        f"Of STAT1, STAT2 and IRF9, among {first}", len({"STAT1", "STAT2", "IRF9"} & set(first)), least=3
    )

    edges = pd.read_csv(folder / "dorothea_abc.csv.gz")
    regulons = [own for _, own in edges[edges.target.isin(bladder.index)].groupby("tf") if len(own) >= 10]
    for samples in (6, 10):
        found = []
        for seed in range(draws // 2):
            own = regulons[seed % len(regulons)]
            table = controls.planted(bladder, network, own, samples, np.random.default_rng(seed))["contrasts"]
            found.append(table.set_index("regulator").qvalue[own.tf.iloc[0]] <= controls.FDR)
        print(f"Planted regulators found, {samples // 2} a group: {np.mean(found):.0%} of {len(found)}")

    for method in ("area", "ulm", "aucell"):
        for pleiotropy in (False,) if method == "aucell" else (False, True):
            share, count = controls.knockouts_lowest(
                folder, method=method, pleiotropy=pleiotropy, min_targets=5
            )
            label = f"Of {count} deleted factors, the lowest by {method}" + " with --pleiotropy" * pleiotropy
            if method == "area" and not pleiotropy:
                met &= meets(label, 100 * share, "%", least=45)
            else:
                print(f"{label}: {share:.1%}")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the reference data's folder controls")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--permutations", type=int, default=1000)
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    network = clnet.Network(args.folder / "dorothea_abc.csv.gz")
    met = positive_controls(args.folder, network, args.draws)
    options = {"device": args.device, "permutations": args.permutations}
    sys.exit(not (negative_controls(args.folder, network, args.draws, options) and met))


if __name__ == "__main__":
    main()
