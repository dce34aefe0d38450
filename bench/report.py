"""What the report adds to each algorithm's command on a cohort, in time and in size."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import fresh_caches, hardware, meets, timed

CLNET = sys.executable, "-m", "clnet"
NAMES = "aracne", "forest", "activity", "cmi", "connect", "nmf", "programs"


def cases(cohort, scratch):
    """The cohort holds neither counts nor changes, but is of a size that those have."""
    regulators = cohort / "regulators.txt"
    names = regulators.read_text().split()
    for name, genes in (("up", names[:100]), ("down", names[100:200])):
        (scratch / f"{name}.txt").write_text("\n".join(genes))
    return {
        "aracne": ["-r", regulators],
        "forest": ["-r", regulators],
        "activity": ["--regulon", scratch / "aracne"],
        "cmi": ["--network", scratch / "aracne", "-m", scratch / "up.txt", "--fdr", 1],  # else it finds none
        "connect": ["--up", scratch / "up.txt", "--down", scratch / "down.txt"],
        "nmf": ["-k", "2-10", "--runs", 10, "--shuffles", 0],
        "programs": ["-k", 10, "--runs", 20, "-i", 100],
    }


def measure(name, command, output, args):
    def run(flag):
        caches = fresh_caches(output.with_name("caches" if args.targets_only else name + flag))
        return timed([*command, "-o", output, "--force", flag], args.cores, **caches)[0]

    flags = "--no-report", "--report"
    cold = {flag: run(flag) for flag in (["--report"] if args.targets_only else flags)}
    # In turns, so that a host's drift falls on both alike.
    rounds = [[run(flag) for flag in flags] for _ in range(args.repeats)]
    record = json.loads((output / "run.json").read_text())
    sizes = {name: (output / name).stat().st_size / 1e6 for name in record["report_files"]}
    if 'class="failure"' in (output / "report.html").read_text():
        sys.exit(f"A part of the page of {name} failed.")

    print(f"\n{name} on {record['device']['name']}: {record['summary'][0]}")
    for flag, warm in zip(flags, zip(*rounds, strict=True), strict=True):
        print(f"{flag}: {median(warm):.2f} s, from {min(warm):.2f} to {max(warm):.2f}")
    print(f"After the tables: {record['seconds']['report']:.2f} s")
    if not args.targets_only:
        print("Cold:", ", ".join(f"{flag} {seconds:.2f} s" for flag, seconds in cold.items()))
        caches = fresh_caches(output.with_name(name + "--report"))
        print(f"clnet report: {timed([*CLNET, 'report', output], args.cores, **caches)[0]:.2f} s")
    page = sizes.pop("report.html")
    print(f"{len(sizes)} files of figures: {sum(sizes.values()):.2f} MB")
    added = median(drawn - bare for bare, drawn in rounds)
    return all([meets("The page", page, " MB", most=10), meets("Added, median", added, " s", most=2)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cores", type=int, help="use only so many")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--targets-only", action="store_true", help="leave out cold times and clnet report")
    args = parser.parse_args()

    print(hardware())
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in cases(args.cohort, Path(scratch)).items():
            command = [*CLNET, "run", name, args.cohort / "expr.tsv", *options, "--device", args.device]
            if name in args.only:
                verdicts.append(measure(name, command, Path(scratch, name), args))
            elif name == "aracne" and {"activity", "cmi"} & set(args.only):  # they read its network
                timed([*command, "-o", Path(scratch, name)], **fresh_caches(Path(scratch, "caches")))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
