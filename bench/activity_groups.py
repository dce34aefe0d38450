"""What comparing two groups, with 10,000 permutations, adds to the activity command.

The cohort has 20,000 genes and 550 samples in four batches. Each of 1,500 regulators has 200 targets, with
modes and weights as ARACNe's. The commands alternate, with warm caches, and each writes its report.
"""

import argparse
import filecmp
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import cohort
from harness import hardware, meets, stages, timed

GENES, SAMPLES, REGULATORS, TARGETS = 20_000, 550, 1500, 200
TABLES = "contrasts.tsv", "signatures.tsv", "leading_edge.tsv", "activity.tsv"


def simulate(folder):
    cohort.write(folder, GENES, SAMPLES, REGULATORS)
    random, names = np.random.default_rng(0), np.array([f"G{number:05}" for number in range(GENES)])
    targets = np.concatenate([random.choice(names, TARGETS, replace=False) for _ in range(REGULATORS)])
    edges = {"regulator": names[:REGULATORS].repeat(TARGETS), "target": targets}
    edges |= {"mor": random.uniform(-1, 1, len(targets)), "likelihood": random.uniform(0.2, 1, len(targets))}
    pd.DataFrame(edges).round(4).to_csv(folder / "regulon.tsv", sep="\t", index=False)
    sheet = {"sample": [f"S{number}" for number in range(SAMPLES)], "batch": np.arange(SAMPLES) % 4}
    sheet["status"] = random.choice(["case", "control"], SAMPLES)
    pd.DataFrame(sheet).to_csv(folder / "samples.tsv", sep="\t", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", help="the first is held to the target, and all to its bytes")
    parser.add_argument("--permutations", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    print(f"{hardware()}. The target is an H100's.")
    groups = (
        "--annotations",
        "samples.tsv",
        "--group-by",
        "status",
        "--control",
        "control",
        "--batch",
        "batch",
    )
    groups += "--permutations", args.permutations
    met = True
    with tempfile.TemporaryDirectory() as name:
        simulate(folder := Path(name))

        def run(device, output, *options):
            command = [
                sys.executable,
                "-m",
                "clnet",
                "run",
                "activity",
                "expr.tsv",
                "--regulon",
                "regulon.tsv",
            ]
            command += ["--device", device, "-o", output, "--force", "--report", *options]
            return timed(command, folder=folder)

        for number, device in enumerate(args.devices):
            repeats = 1 if number else args.repeats
            pairs = [
                (run(device, "plain"), run(device, f"groups{number}", *groups)) for _ in range(1 + repeats)
            ]
            plain, grouped = (median(pair[side][0] for pair in pairs[1:]) for side in range(2))
            each = ", ".join(f"{a:.2f} and {b:.2f}" for (a, _), (b, _) in pairs[1:])
            print(f"Device {device}: {plain:.2f} s without groups, and {grouped:.2f} s with them ({each})")
            print(f"  Peak memory: {pairs[-1][0][1] / 1e9:.2f} and {pairs[-1][1][1] / 1e9:.2f} GB")
            print(" ", stages(json.loads((folder / f"groups{number}/run.json").read_text())))
            if number:
                same, *_ = filecmp.cmpfiles(
                    folder / "groups0", folder / f"groups{number}", TABLES, shallow=False
                )
                met &= meets("  Tables with the first device's bytes", len(same), least=len(TABLES))
            else:
                met &= meets("  Added", grouped - plain, " s", most=2)
    sys.exit(not met)


if __name__ == "__main__":
    main()
