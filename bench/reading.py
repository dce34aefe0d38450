"""Time reading a cohort beside pandas.read_csv, and see how the time grows with the rows.

Each reading is a fresh process. Its time leaves out the imports, and its memory is the whole process's peak.

clnet's time includes its checks and the file's checksum. Its lead comes from threads, so expect none on one
core.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import hardware, meets, timed

PROGRAM = """
import sys, time
{setup}
start = time.perf_counter()
values = {call}
open(sys.argv[2], "w").write(f"{{time.perf_counter() - start}} {{values.nbytes}} {{values.sum():.9g}}")
"""
READERS = {
    "clnet": PROGRAM.format(setup="from clnet import read_matrix", call="read_matrix(sys.argv[1]).values"),
    "pandas": PROGRAM.format(
        setup="from pandas import read_csv", call=r"read_csv(sys.argv[1], sep='\t', index_col=0).to_numpy()"
    ),
}


def read(reader, file, scratch, cores):
    report = Path(scratch, "report")
    whole, peak = timed([sys.executable, "-c", READERS[reader], file, report], cores)
    seconds, size, total = report.read_text().split()
    return {"seconds": float(seconds), "process": whole, "peak": peak, "size": int(size), "sum": float(total)}


def ten_times(file, scratch):
    """The same rows ten times over, under other names."""
    larger = Path(scratch, "larger.tsv")
    with larger.open("w") as output:
        for copy in range(10):
            with file.open() as lines:
                header = next(lines)
                output.writelines([header] if copy == 0 else [])
                output.writelines(f"{copy}{line}" for line in lines)
    return larger


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cores", type=int, help="the default is all")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        file = args.cohort / "expr.tsv"
        jobs = {"clnet": ("clnet", file), "pandas": ("pandas", file)}
        jobs["clnet, ten times the rows"] = ("clnet", ten_times(file, scratch))
        rounds = [[read(*job, scratch, args.cores) for job in jobs.values()] for _ in range(args.repeats)]
    print(hardware() + (f", of which {args.cores} used" if args.cores else ""))
    medians = []
    for name, runs in zip(jobs, zip(*rounds, strict=True), strict=True):
        medians.append(each := {key: median(run[key] for run in runs) for key in runs[0]})
        each["peak"] = max(run["peak"] for run in runs)
        print(
            f"{name}: {each['seconds']:.2f} s; process {each['process']:.2f} s, {each['peak'] / 1e6:.0f} MB"
        )
    ours, theirs, larger = medians
    if ours["sum"] != theirs["sum"]:
        sys.exit(f"The readers disagree: their values sum to {ours['sum']} and {theirs['sum']}.")
    verdicts = [
        meets("Time over pandas's", ours["seconds"] / theirs["seconds"], most=1),
        meets("Peak memory over the matrix's float64 size", ours["peak"] / ours["size"], most=3),
        meets("Time for ten times the rows over the cohort's", larger["seconds"] / ours["seconds"], most=12),
    ]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
