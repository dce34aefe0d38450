"""What it costs in accuracy (AUPR) that each of forest's trees grows on at most 3,840 samples.

No known network comes with so many. So a planted one is scored beside scikit-learn's extra trees, which can
take all samples. With --real, that limit is also lowered on a set of forest_accuracy.py.

A fifth of the planted responses are V-shaped, which ridge regression cannot see.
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
REGULATORS, GENES, PEER_TREES = 50, 125, 100
STRENGTHS = 0.025, 0.05, 0.1  # a planted edge's correlation is from 0.3 to 1 times this


def planted(samples, strength, device):
    """Only the targets that are no regulators are scored."""
    values, edges, _ = controls.cascade(REGULATORS, GENES, samples, np.random.default_rng(0), strength)

    def ours(values, method):
        table = controls.frame(values)
        options = {"regulators": list(table.index[:REGULATORS]), "method": method, "device": device}
        ranking = clnet.run("forest", table, ranking=True, **options)["ranking"]
        ranking = ranking[ranking.target.astype(str) >= table.index[REGULATORS]]
        return average_precision(ranking.score.to_numpy(), controls.marked(ranking, edges))

    def importances(target):
        model = ExtraTreesRegressor(PEER_TREES, max_features="sqrt", min_samples_split=0.01, random_state=0)
        return model.fit(predictors, target).feature_importances_

    predictors = np.asfortranarray(values[:REGULATORS].T, np.float32)
    whole = np.transpose(list(clnet.ops.thread_map(importances, values[REGULATORS:], most=16)))
    scores = {"extra trees on all samples": average_precision(whole.ravel(), edges[:, REGULATORS:].ravel())}
    scores |= {method: ours(values, method) for method in ("trees", "ridge", "blend")}
    scores["blend of one subsample"] = ours(values[:, :MAX_TREE_SAMPLES], "blend")
    listed = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
    print(f"Planted in {samples:,} samples, at a strength of {strength}: {listed}", flush=True)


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
    parser.add_argument("--real", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)
    for strength in STRENGTHS:
        planted(args.samples, strength, args.device)
    if args.real:
        real(args.real, args.device)


if __name__ == "__main__":
    main()
