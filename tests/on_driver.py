"""Running the tests marked `kernel` again, in a child process that has another driver."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def kernel_tests():
    """Return pytest's arguments for them. They name the files, since collecting the others takes seconds."""
    files = sorted(ROOT.glob("tests/**/test_*.py"))
    return [*(file for file in files if re.search(r"mark\.kernel", file.read_text())), "-m", "kernel"]


def run_on_driver(platform, *arguments, launcher=(), **variables):
    """Run pytest, which must find that platform's device and no other. Return its exit status and output."""
    tests = sys.executable, "-m", "pytest", f"--driver={platform}", "-q", "-p", "no:cacheprovider", *arguments
    environment = os.environ | variables
    run = subprocess.run([*launcher, *tests], cwd=ROOT, env=environment, capture_output=True, text=True)
    return run.returncode, run.stdout + run.stderr
