"""Score forest's ranking against known networks, beside the recorded scores of GENIE3 and GRNBoost2.

FOLDER has aupr.tsv, with the columns set, genie3 and grnboost2. Each set names a folder beside it, with
expression.tsv.gz, regulators.txt and gold_edges.tsv, or with several networks as netN_expression.tsv.gz and
netN_gold_edges.tsv. The score is the area under the precision-recall curve (AUPR), over the pairs whose
regulator has a known target and whose target is in some known edge.

accuracy.py chooses its pairs otherwise, so the two scripts' scores cannot be compared. The peers' scores were
recorded on the values as given, which is why the target is for --no-normalise. GENIE3 had 200 trees, or 500
for DREAM4; with 1,000 it would score a little more. forest's blend and its pooling were chosen with these
sets in view, so expect a little less elsewhere.
"""

import argparse
import sys
import warnings
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import pandas as pd

import clnet
from accuracy import average_precision
from harness import meets

LEAST_MEAN, LEAST_OF_A_SET = 1.06, 0.97  # times the better peer
VARIANTS = {
    "as given": {"normalise": False},
    "default": {},
    "trees": {"normalise": False, "method": "trees"},
    "ridge": {"normalise": False, "method": "ridge"},
}


def aupr(ranking, gold, genes):
    """`gold` has a regulator and a target in each row. A pair that the ranking lacks comes last."""
    gold = gold[gold.isin(set(genes)).all(axis=1)]
    pairs = pd.MultiIndex.from_product([np.unique(gold.iloc[:, 0]), np.unique(gold)])
    pairs = pairs[pairs.get_level_values(0) != pairs.get_level_values(1)]
    scores = ranking.set_index(["regulator", "target"])["score"].reindex(pairs, fill_value=-1)
    return average_precision(scores.to_numpy(), pairs.isin(pd.MultiIndex.from_frame(gold)))


def score(folder, **options):
    """The mean over the folder's networks."""
    listed = folder / "regulators.txt"
    scores = []
    for file in sorted(folder.glob("*expression.tsv.gz")):
        data = clnet.read_matrix(file)
        gold_file = file.with_name(file.name.replace("expression.tsv.gz", "gold_edges.tsv"))
        gold = pd.read_table(gold_file, dtype=str, keep_default_na=False).iloc[:, :2]
        regulators = listed if listed.exists() else None
        result = clnet.run("forest", data, regulators=regulators, ranking=True, **options)
        scores.append(aupr(result["ranking"], gold, data.genes))
    return mean(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", clnet.ClnetWarning)

    table = pd.read_table(args.folder / "aupr.tsv", index_col="set")[["genie3", "grnboost2"]]
    better = table.max(axis=1)
    for variant, options in VARIANTS.items():
        options = options | {"device": args.device, "seed": args.seed}
        table[variant] = [score(args.folder / name, **options) for name in table.index]
    ratios = table.div(better, axis=0)
    ratios.loc["geometric mean"] = ratios.apply(geometric_mean)
    print(f"AUPR\n{table.round(4)}\n\nTimes the better peer\n{ratios.round(3)}\n")
    met = meets("Geometric mean, as given", ratios["as given"].iloc[-1], least=LEAST_MEAN)
    sys.exit(not (meets("The lowest set", ratios["as given"].min(), least=LEAST_OF_A_SET) and met))


if __name__ == "__main__":
    main()
