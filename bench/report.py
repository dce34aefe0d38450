"""What the report adds to each algorithm's command on a cohort, in time and in size."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import fresh_caches, hardware, meets, timed

CLNET = sys.executable, "-m", "clnet"


def cases(cohort, scratch):
    """The cohort holds neither counts nor changes, but is of a size that those have."""
    regulators = cohort / "regulators.txt"
    names = regulators.read_text().split()
    for name, genes in (("up", names[:100]), ("down", names[100:200])):
        (scratch / f"{name}.txt").write_text("\n".join(genes))
    return {
        "aracne": ["-r", regulators],
        "activity": ["--regulon", scratch / "aracne"],
        "cmi": ["--network", scratch / "aracne", "-m", scratch / "up.txt", "--fdr", 1],  # else it finds none
        "connect": ["--up", scratch / "up.txt", "--down", scratch / "down.txt"],
        "nmf": ["-k", "2-10", "--runs", 10],
        "programs": ["-k", 10, "--runs", 20, "-i", 100],
    }


def measure(name, command, output, repeats, cores):
    seconds = {"--no-report": [], "--report": []}
    for _ in range(1 + repeats):  # in turns, so that a host's drift falls on both alike
        for flag, times in seconds.items():
            caches = fresh_caches(output.with_name(name + flag))
            times.append(timed([*command, "-o", output, "--force", flag], cores, **caches)[0])
    record = json.loads((output / "run.json").read_text())
    sizes = {name: (output / name).stat().st_size / 1e6 for name in record["report_files"]}
    if 'class="failure"' in (output / "report.html").read_text():
        sys.exit(f"A part of the page of {name} failed.")
    rebuilt = timed([*CLNET, "report", output], cores, **caches)[0]

    print(f"\n{name} on {record['device']['name']}: {record['summary'][0]}")
    for flag, (cold, *warm) in seconds.items():
        print(f"{flag}: {median(warm):.2f} s, from {min(warm):.2f} to {max(warm):.2f}; cold, {cold:.2f} s")
    print(f"After the tables: {record['seconds']['report']:.2f} s. clnet report: {rebuilt:.2f} s.")
    page = sizes.pop("report.html")
    print(f"{len(sizes)} files of figures: {sum(sizes.values()):.2f} MB")
    added = median([drawn - bare for bare, drawn in zip(*seconds.values(), strict=True)][1:])
    return all([meets("The page", page, " MB", most=10), meets("Added, median", added, " s", most=2)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cores", type=int, help="use only so many")
    parser.add_argument("--only-aracne", action="store_true")
    args = parser.parse_args()

    print(hardware())
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in list(cases(args.cohort, Path(scratch)).items())[: args.only_aracne or None]:
            command = [*CLNET, "run", name, args.cohort / "expr.tsv", *options, "--device", args.device]
            verdicts.append(measure(name, command, Path(scratch, name), args.repeats, args.cores))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
