"""What it costs in accuracy (AUPR) that each of forest's trees grows on at most 3,840 samples.

No known network comes with so many. So a planted one is scored beside scikit-learn's extra trees, which can
take all samples. With --real, that limit is also lowered on a set of forest_accuracy.py.
"""

import argparse
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

import clnet
from accuracy import average_precision
from clnet_forest.backend import MAX_TREE_SAMPLES
from forest_accuracy import score
from harness import load_controls

controls = load_controls()
REGULATORS, GENES = 50, 125
STRENGTH = 0.025  # so weak that even 100,000 samples do not show every edge


def planted(samples, trees, device):
    values, edges, _ = controls.cascade(REGULATORS, GENES, samples, np.random.default_rng(0), STRENGTH)
    edges = edges[:, REGULATORS:]

    def ours(values, method, trees):
        table = controls.frame(values)
        options = {"regulators": list(table.index[:REGULATORS]), "method": method, "trees": trees}
        ranking = clnet.run("forest", table, ranking=True, device=device, **options)["ranking"]
        ranking = ranking[ranking.target.astype(str) >= table.index[REGULATORS]]
        truth = controls.marked(ranking, np.pad(edges, ((0, 0), (REGULATORS, 0))))
        return average_precision(ranking.score.to_numpy(), truth)

    def importances(target):
        model = ExtraTreesRegressor(trees, max_features="sqrt", min_samples_split=0.01, random_state=0)
        return model.fit(predictors, target).feature_importances_

    predictors = np.asfortranarray(values[:REGULATORS].T, np.float32)
    whole = np.transpose(list(clnet.ops.thread_map(importances, values[REGULATORS:], most=16)))
    few = values[:, :MAX_TREE_SAMPLES]
    print(f"A planted network in {samples:,} samples, where chance is {edges.mean():.3f}")
    print(f"  {trees} extra trees, each on all: {average_precision(whole.ravel(), edges.ravel()):.3f}")
    print(f"  {trees} of forest's trees: {ours(values, 'trees', trees):.3f}")
    for method in ("trees", "ridge", "blend"):
        print(
            f"  {method}: {ours(values, method, 1000):.3f}; of one subsample, {ours(few, method, 1000):.3f}"
        )


def real(folder, device):
    samples = len(clnet.read_matrix(folder / "expression.tsv.gz").samples)
    for most in (samples, samples // 2, samples // 4, samples // 8):
        with patch("clnet_forest.backend.MAX_TREE_SAMPLES", most):
            blend, trees = (
                score(folder, method=m, normalise=False, device=device) for m in ("blend", "trees")
            )
        print(f"{folder.name}, {most} of {samples} samples in a tree: blend {blend:.4f}, trees {trees:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--trees", type=int, default=100, help="in the comparison with scikit-learn")
    parser.add_argument("--real", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    planted(args.samples, args.trees, args.device)
    if args.real:
        real(args.real, args.device)


if __name__ == "__main__":
    main()
