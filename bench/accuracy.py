"""Score --ranking against known networks, by the area under the precision-recall curve (AUPR).

The folder holds ecoli/{expression.tsv.gz,regulators.txt,gold_edges.tsv} and
dream4/net{1..5}_{expression.tsv.gz,gold_edges.tsv}. Absolute Spearman correlation is scored beside it.

E. coli is from DREAM5 (Marbach et al. 2012), and the five others are DREAM4's multifactorial networks
(Marbach et al. 2010). The score of --ranking was chosen on these same data, so expect a little less
elsewhere.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import clnet
from harness import meets


def average_precision(scores, truth):
    """Pairs with equal scores enter together."""
    _, group = np.unique(-scores, return_inverse=True)
    hits = np.bincount(group, truth)
    return float((hits * np.cumsum(hits) / np.cumsum(np.bincount(group))).sum() / truth.sum())


def score(expression, gold_file, regulators, args):
    """Directed pairs without self pairs. Of listed regulators, only those with a known edge count."""
    data = clnet.read_matrix(expression)
    gold = pd.read_csv(gold_file, sep="\t", dtype=str, keep_default_na=False).iloc[:, :2]
    sources = sorted(set(gold.iloc[:, 0])) if regulators else data.genes
    pairs = pd.MultiIndex.from_tuples([(a, b) for a in sources for b in data.genes if a != b])
    truth = pairs.isin(list(gold.itertuples(index=False, name=None)))

    result = clnet.run(
        "aracne", data, regulators=regulators, ranking=True, device=args.device, seed=args.seed
    )
    ranking = result["ranking"].set_index(["regulator", "target"])["score"]
    spearman = pd.DataFrame(data.values.T, columns=data.genes).rank().corr().abs().stack()
    return [average_precision(s.reindex(pairs, fill_value=-1).to_numpy(), truth) for s in (ranking, spearman)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)

    ecoli, dream4 = args.folder / "ecoli", args.folder / "dream4"
    bacterium = score(ecoli / "expression.tsv.gz", ecoli / "gold_edges.tsv", ecoli / "regulators.txt", args)
    nets = [
        score(dream4 / f"net{n}_expression.tsv.gz", dream4 / f"net{n}_gold_edges.tsv", None, args)
        for n in range(1, 6)
    ]
    met = True
    for name, (ours, spearman), least in (("E. coli", bacterium, 0.062), ("DREAM4", np.mean(nets, 0), 0.145)):
        met &= meets(f"{name} (Spearman {spearman:.4f}), AUPR", ours, least=least)
    sys.exit(not met)


if __name__ == "__main__":
    main()
