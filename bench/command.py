"""Time the whole default command, report included, on a cohort, from a cold start and with warm caches."""

import argparse
import hashlib
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import clnet_command, fresh_caches, hardware, meets, stages, timed

TARGET_SECONDS, TARGET_GB = 6, 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--device", default="0")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--target-seconds", type=float, default=TARGET_SECONDS, help="the default is an H100's"
    )
    parser.add_argument("--target-gb", type=float, default=TARGET_GB)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "result")
        command = clnet_command(args.cohort, output, args.device, "--report")
        cold, *warm = (timed(command, **fresh_caches(scratch)) for _ in range(1 + args.repeats))
        record = json.loads((output / "run.json").read_text())
        digest = hashlib.sha256((output / "network.tsv").read_bytes()).hexdigest()

    seconds, peaks = zip(*warm, strict=True)
    print(f"{record['device']['name']}; host {hardware()}", *record["summary"], sep="\n")
    print(f"network.tsv has SHA-256 {digest}")
    print(stages(record))
    print(f"Cold caches: {cold[0]:.2f} s, {cold[1] / 1e9:.2f} GB")
    label = f"Warm caches (from {min(seconds):.2f} to {max(seconds):.2f}), median"
    fast = meets(label, median(seconds), " s", most=args.target_seconds)
    small = meets("Peak host memory", max(peaks) / 1e9, " GB", most=args.target_gb)
    sys.exit(not (fast and small))


if __name__ == "__main__":
    main()
