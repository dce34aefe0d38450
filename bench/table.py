"""Print, in Markdown, each algorithm's time beside its peer's, its report's cost, and its kernels' floors.

The inputs are simulated, into a temporary folder that needs 2 GB. The modules of rows/ say how each floor is
counted. The targets are an H100's, with 16 cores. They are printed last, and a miss gives status 1, but
--write leaves them out of the pages.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from rows import ALGORITHMS, figures, markdown, worker

CHECKOUT = Path(__file__).resolve().parents[1]
MANUAL, README = "docs/performance.md", "README.md"


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        nargs="+",
        choices=(figures.CEILINGS, *ALGORITHMS),
        default=ALGORITHMS,
        help="the ceilings always run",
    )
    add("--device", default="0", help="an index in clnet list-devices")
    add("--cpu-device", help="the index of the device that meets ARACNe3; the default is the first CPU")
    add("--aracne3", type=Path, metavar="PATH", help="ARACNe3's binary")
    add("--repeats", type=int, default=1, help="of each command with warm caches; ARACNe's has at least 3")
    add("--scale", type=float, default=1, help="of the inputs' sizes, such as 0.05 for a trial")
    add("--json", type=Path, metavar="FILE", help="keep the figures here, as they come")
    add("--from-json", type=Path, nargs="+", metavar="FILE", help="merge these instead of measuring")
    add(
        "--write",
        type=Path,
        nargs="?",
        const=CHECKOUT,
        metavar="CHECKOUT",
        help=f"put the tables in {MANUAL}, and their headlines in {README}",
    )
    args = parser.parse_args()
    if not all(index.isdecimal() for index in (args.device, args.cpu_device or "0")):
        parser.error("Give each device as one index from clnet list-devices.")
    if not args.scale > 0:
        parser.error("--scale must be above 0.")
    if args.repeats < 1:
        parser.error("--repeats must be at least 1.")
    if args.aracne3 and not shutil.which(args.aracne3.resolve()):
        parser.error(f"{args.aracne3} is not a program. Give the path of ARACNe3's binary.")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"There is no folder {args.json.parent} for --json. Make it first.")
    for name in (MANUAL, README) if args.write else ():
        try:
            markdown.placed((args.write / name).read_text(encoding="utf-8"), "")
        except (OSError, ValueError) as error:
            parser.error(f"{args.write / name}: {error}")
    return args


def measure(args):
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in dict.fromkeys([figures.CEILINGS, *args.only]):
            folder = Path(scratch, name)
            for row in worker.measure(name, args, folder):
                rows[name] = row
                if args.json:
                    figures.save(rows, args.json)
            shutil.rmtree(folder, ignore_errors=True)
    return rows


def merge(args):
    try:
        rows = figures.merge(args.from_json)
    except (OSError, ValueError) as error:
        sys.exit(f"--from-json: {error}")
    if args.json:
        figures.save(rows, args.json)
    return rows


def write(rows, checkout):
    pages = {name: (checkout / name).read_text(encoding="utf-8") for name in (MANUAL, README)}
    texts = {MANUAL: markdown.measurements(rows), README: markdown.headlines(rows, pages[README])}
    for name, text in texts.items():
        (checkout / name).write_text(markdown.placed(pages[name], text), encoding="utf-8")


def main():
    args = parse()
    rows = merge(args) if args.from_json else measure(args)
    print(markdown.measurements(rows), markdown.targets(rows), sep="\n\n")
    if args.write:
        write(rows, args.write)
    sys.exit(not figures.is_good(rows))


if __name__ == "__main__":
    main()
