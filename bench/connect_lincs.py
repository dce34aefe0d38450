"""Time the whole command for 100 WTCS queries on a GCTX of 120,000 by 12,328, beside only reading the file.

Reading is a Python command in which h5py puts every block in one buffer. Both are timed with the file in the
page cache, and again with it evicted. The files take 7 GB.

The command includes writing 12 million rows, or 1.2 GB. The ratio depends on the host, since some take twice
as long as others to read the cached file.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import fresh_caches, hardware, meets, stages, timed
from references import LINCS_GENES, LINCS_PROFILES, write_lincs, write_queries

READ = """
import sys, h5py, numpy
matrix = h5py.File(sys.argv[1])["0/DATA/0/matrix"]
block = numpy.empty((1000, matrix.shape[1]), matrix.dtype)
for start in range(0, len(matrix), len(block)):
    matrix.read_direct(block[: len(matrix) - start], slice(start, start + len(block)))
"""


def evict(path):
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--profiles", type=int, default=LINCS_PROFILES)
    args, more = parser.parse_known_args()
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        reference, output = Path(scratch, "lincs.gctx"), Path(scratch, "result")
        write_lincs(reference, args.profiles)
        queries = write_queries(Path(scratch, "queries.tsv"), LINCS_GENES, 100, [300])
        options = "-s", queries, "--score", "wtcs", "--device", args.device, "-o", output, *more
        caches = fresh_caches(scratch)

        def run(command, evicted):
            shutil.rmtree(output, ignore_errors=True)
            os.sync()
            if evicted:
                evict(reference)
            return timed(command, **caches)

        commands = (
            (sys.executable, "-c", READ, reference),
            (sys.executable, "-m", "clnet", "run", "connect", reference, *options),
        )
        first, peak = run(commands[1], False)
        print(f"The first run, which also compiles and checksums: {first:.2f} s, {peak / 1e9:.2f} GB")
        for evicted in (False, True):
            rounds = [[run(command, evicted) for command in commands] for _ in range(args.repeats)]
            reading, whole = (median(each[side][0] for each in rounds) for side in (0, 1))
            peak = max(peak, *(each[1][1] for each in rounds))
            record = json.loads((output / "run.json").read_text())
            print(f"\n{record['device']['name']}; host {hardware()}", stages(record), sep="\n")
            print(
                f"{'From the disk' if evicted else 'From the page cache'}: reading {reading:.2f} s, clnet "
                f"{whole:.2f} s"
            )
            met.append(meets("Times the reading", whole / reading, most=3))
        print(f"connections.tsv has {(output / 'connections.tsv').stat().st_size / 1e9:.2f} GB")
    sys.exit(not all([*met, meets("Peak memory", peak / 1e9, " GB", most=4)]))


if __name__ == "__main__":
    main()
