"""What the report adds to each algorithm's command, in time and in size. table.py has the same figures.

A command runs with and without its report in turns, with warm caches. All algorithms read the cohort, which
holds neither counts nor changes but is of a size that those have, except metacells, which needs counts and
gets the cells of metacells_command.py.

matplotlib loads while the algorithm runs, and the figures are drawn side by side, so both need spare cores;
--cores shows what is lost without them. `clnet report` takes longer, since it has nothing to hide the loading
behind. The page of an NMF survey reads every consensus matrix that it draws, so it takes longer with
thousands of samples.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

import metacells_command
from harness import clnet_command, fresh_caches, hardware, meets, timed
from rows import ALGORITHMS

CLNET = sys.executable, "-m", "clnet"
TARGET_SECONDS, TARGET_MB = 2, 10
LISTED = 100  # genes on each side of a query, and candidate modulators


def cases(name, cohort, folder, device, cells=metacells_command.CELLS):
    """An algorithm's commands, by their descriptions. They run in the folder, which gets their inputs."""
    matrix, regulators = cohort.resolve() / "expr.tsv", cohort.resolve() / "regulators.txt"
    write_lists(matrix, folder)
    if name in ("activity", "cmi"):
        timed(clnet_command(cohort, "network", device), folder=folder)
    if name == "metacells" and not (folder / "counts.h5ad").exists():
        metacells_command.simulate(folder / "counts.h5ad", cells)

    modulators = [matrix, "--network", "network", "-m", "up.txt", "--fdr", 1]  # else it finds none
    scores = [matrix, "--regulon", "network"]
    groups = ["--annotations", "samples.tsv", "--group-by", "group"]
    arguments = {
        "aracne": {"Defaults": [matrix, "-r", regulators]},
        "forest": {"Defaults": [matrix, "-r", regulators]},
        "cmi": {f"ARACNe's network and {LISTED} candidates, at FDR 1": modulators},
        "activity": {"ARACNe's network": scores, "The same, comparing three groups": scores + groups},
        "nmf": {"k = 2 to 10, 10 restarts": [matrix, "-k", "2-10", "--runs", 10, "--shuffles", 0]},
        "programs": {"k = 8 to 12, 20 restarts": [matrix, "-k", "8-12", "--runs", 20, "-i", 100]},
        "metacells": {f"{cells:,} cells in place of the cohort": ["counts.h5ad"]},
        "connect": {"One query": [matrix, "--up", "up.txt", "--down", "down.txt"]},
    }
    settings = "--device", device, "-o", "reported", "--force"
    return {case: [*CLNET, "run", name, *each, *settings] for case, each in arguments[name].items()}


def write_lists(matrix, folder):
    """Write a query and a sample sheet. The groups follow the first gene, so that they really differ."""
    first = pd.read_table(matrix, index_col=0, nrows=2 * LISTED)
    (folder / "up.txt").write_text("\n".join(first.index[:LISTED]))
    (folder / "down.txt").write_text("\n".join(first.index[LISTED:]))
    groups = pd.qcut(first.iloc[0], 3, labels=["low", "middle", "high"])
    groups.rename("group").to_csv(folder / "samples.tsv", sep="\t", index_label="sample")


def cost(command, folder, repeats, cores=None):
    """The median seconds that the report adds, and the megabytes of its page."""

    def run(flag):
        return timed([*command, flag], cores, folder)[0]

    run("--report")  # fills the caches
    # In turns, so that a host's drift falls on both alike.
    rounds = [(run("--no-report"), run("--report")) for _ in range(repeats)]
    output = folder / "reported"
    record = json.loads((output / "run.json").read_text())
    if 'class="failure"' in (output / "report.html").read_text(encoding="utf-8"):
        sys.exit("A part of the page failed.")
    sizes = {name: (output / name).stat().st_size / 1e6 for name in record["report_files"]}
    page = sizes.pop("report.html")

    print(f"On {record['device']['name']}: {record['summary'][0]}")
    print("Without and with the report:", ", ".join(f"{a:.2f} and {b:.2f} s" for a, b in rounds))
    print(f"After the tables: {record['seconds']['report']:.2f} s")
    print(f"{len(sizes)} files of figures: {sum(sizes.values()):.2f} MB")
    return median(drawn - bare for bare, drawn in rounds), page


def tell_other_times(command, folder, cores):
    print(f"clnet report: {timed([*CLNET, 'report', 'reported'], cores, folder)[0]:.2f} s")
    for flag in ("--no-report", "--report"):
        with tempfile.TemporaryDirectory() as caches:
            print(f"Cold, {flag}: {timed([*command, flag], cores, folder, **fresh_caches(caches))[0]:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cores", type=int, help="use only so many")
    parser.add_argument("--cells", type=int, default=metacells_command.CELLS, help="for metacells")
    parser.add_argument("--only", nargs="+", choices=ALGORITHMS, default=ALGORITHMS)
    parser.add_argument("--targets-only", action="store_true", help="leave out cold times and clnet report")
    args = parser.parse_args()

    print(hardware())
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(fresh_caches(folder))
        for name in args.only:
            for case, command in cases(name, args.cohort, folder, args.device, args.cells).items():
                print(f"\n{name}: {case}")
                added, page = cost(command, folder, args.repeats, args.cores)
                met &= meets("The page", page, " MB", most=TARGET_MB)
                met &= meets("Added, median", added, " s", most=TARGET_SECONDS)
                if not args.targets_only:
                    tell_other_times(command, folder, args.cores)
    sys.exit(not met)


if __name__ == "__main__":
    main()
