"""Time how long a command takes to end after SIGTERM or Ctrl-C, at random moments of a run.

The caches start cold, so that some signals find the compiler at work. Give the arguments of clnet run.
"""

import argparse
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
from time import perf_counter, sleep

from harness import fresh_caches, hardware, meets


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signals", type=int, default=10)
    parser.add_argument("--latest", type=float, default=6, help="seconds into a run")
    parser.add_argument("--launcher", default="", help="such as 'mpiexec -n 2'")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args()

    chance, waits = random.Random(0), []
    with tempfile.TemporaryDirectory() as scratch:
        command = [*shlex.split(args.launcher), sys.executable, "-m", "clnet", "run", *args.arguments]
        for number in range(args.signals):
            child = subprocess.Popen(
                [*command, "-o", f"{scratch}/result", "--resume", "--force", "-q"],
                env=os.environ | fresh_caches(scratch),
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            sleep(args.latest * (number + chance.random()) / args.signals)
            if child.poll() is None:
                child.send_signal(signal.SIGINT if number % 2 else signal.SIGTERM)
                start = perf_counter()
                child.wait()
                waits.append(perf_counter() - start)
            elif child.returncode:
                sys.exit("The run failed by itself.")
    print(f"Host {hardware()}. Seconds to end:", *(f"{each:.2f}" for each in waits))
    sys.exit(not meets("The longest", max(waits), " s", most=2))


if __name__ == "__main__":
    main()
