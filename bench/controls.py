"""What depth, batches and a shared factor give alone, and what is still found, on real data.

FOLDER has controls/pbmc_sorted.h5ad, lymphoblast_counts.tsv.gz, lymphoblast_samples.tsv,
lymphoblast_regulators.txt and dorothea_abc.csv.gz, and aracne/human/brca_expression.tsv.gz and
tfs_lambert2018.txt. The controls themselves are those of the tests.

The cells are 1,000 sorted blood cells (Zheng et al. 2017), with the genes seen in 50 of them. The bulk
samples are 129 lymphoblast lines from two studies (Montgomery et al. 2010; Pickrell et al. 2010). A negative
control keeps the samples' real depths and no biology. It is given as counts, as expected counts and as the
logs of both, and for cells also log-normalised. cmi tests the 200 best-expressed genes as candidates, and as
targets of ten of them.
"""

import argparse
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import clnet
from harness import load_controls, meets

controls = load_controls()
NETWORKS = "aracne", "forest"


def depth_alone(run, title, counts, regulators, noises, forms, random):
    """cmi tests the 200 best-expressed genes as candidates and targets of ten of them."""
    best = counts.sum(axis=1).nlargest(200).index.tolist()
    lists = {"regulators": best[::20], "targets": best, "modulators": best}
    for noise in noises:
        control = noise(counts.to_numpy(), random)
        tables = [controls.frame(form(control), counts.index) for form in forms.values()]
        label = f"{title}, {noise.__name__}, the most of {len(tables)} forms"
        for method in NETWORKS:
            edges = [len(run(method, each, regulators=regulators)["network"]) for each in tables]
            before = len(run(method, tables[0], regulators=regulators, normalise=False)["network"])
            yield meets(f"{label}: edges of {method}", max(edges), most=5)
            print(f"  From its counts with --no-normalise: {before:,}")
        yield meets(
            f"{label}: triplets", max(len(run("cmi", each, **lists)["triplets"]) for each in tables), most=5
        )
    values, sources, targets = controls.planted(counts.to_numpy(), random)
    sources, targets = counts.index[sources], counts.index[targets]
    table, planted = controls.frame(values, counts.index), set(zip(sources, targets, strict=True))
    for method in NETWORKS:
        network = run(method, table, regulators=[*regulators, *sources])["network"]
        found = planted.intersection(zip(network.regulator, network.target, strict=True))
        yield meets(
            f"{title}: planted edges that {method} finds", 100 * len(found) / len(planted), "%", least=80
        )


def cells(run, folder, random):
    counts, regulators, types = controls.real_cells(folder)
    yield from depth_alone(
        run, "Cells", counts, regulators, controls.CELL_NOISES, controls.CELL_FORMS, random
    )
    for method in NETWORKS:
        edges = len(run(method, counts, regulators=regulators)["network"])
        yield meets(f"Real cells: edges of {method}", edges, least=150)

    score = partial(run, "activity", regulon=folder / "controls/dorothea_abc.csv.gz", min_targets=10)
    scores = score(counts)["activity"]
    yield meets("Activity: the largest mean", scores.mean(axis=1).abs().max(), most=0.3)
    for noise in (controls.multinomial, controls.poisson_lognormal):
        control = noise(counts.to_numpy(), random)
        rho = spearmanr(score(controls.frame(control, counts.index))["activity"].T, control.sum(axis=0))[0]
        yield meets(f"  Largest correlation with depth, {noise.__name__}", abs(rho[-1, :-1]).max(), most=0.15)
    places = scores.T.groupby(types).mean().rank(axis=1, ascending=False)
    for kind, regulator in (("CD19+ B", "PAX5"), ("CD56+ NK", "TBX21")):
        yield meets(f"  Place of {regulator} in {kind}", places.loc[kind, regulator], most=5)


def bulk(run, folder, random):
    counts, regulators, studies = controls.real_bulk(folder)
    yield from depth_alone(run, "Bulk", counts, regulators, controls.BULK_NOISES, controls.BULK_FORMS, random)
    control = controls.frame(controls.rescaled(counts.to_numpy(), random, studies), counts.index)
    for title, shuffled in (("counts", control), ("log CPM", np.log2(control / control.sum() * 1e6 + 1))):
        options = {"regulators": regulators, "annotations": list(studies)}
        for method in NETWORKS:
            edges = len(run(method, shuffled, batch="class", **options)["network"])
            yield meets(f"Shuffled within study, {title}: edges of {method}", edges, most=2)
            print(f"  Without --batch: {len(run(method, shuffled, **options)['network']):,}")


def shared_factor(run, folder, random):
    """The fakes replace the candidates that are independent of some regulator as they stand."""
    tumours, regulators = controls.real_tumours(folder)
    ranking = run("cmi", tumours, regulators=regulators, factors=0)["modulators"]
    names, faked = ranking.modulator[ranking.tested > 0].tolist(), tumours.copy()
    faked.loc[names] = controls.fake_modulators(tumours.to_numpy(), tumours.index.get_indexer(names), random)
    called = [
        run("cmi", faked, regulators=regulators, modulators=names, factors=factors).record["findings"]
        for factors in (None, 0)
    ]
    yield meets(f"Fake modulators called, of {len(names)}", called[0]["modulators"], most=2)
    print(f"  With --factors 0: {called[1]['modulators']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    run, random = partial(clnet.run, device=args.device, seed=args.seed), np.random.default_rng(args.seed)
    verdicts = [met for part in (cells, bulk, shared_factor) for met in part(run, args.folder, random)]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
