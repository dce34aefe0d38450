"""Print the registers, spills and local memory of the kernels, compiled offline for AMD's and Intel's GPUs.

It needs no such GPU, only Debian's clang-15, rocm-device-libs and intel-opencl-icd. The jobs and the limits
are those of the tests, in tests/offline. It ends with status 1 if a kernel does not keep to them.
"""

import argparse
import re
import sys
from contextlib import suppress
from pathlib import Path

ROW = "  {:<22}{:>7}{:>11}{:>9}{:>9}{:>9}"


def main():
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from offline.compilers import TARGETS, CompileError, faults, usages
    from offline.jobs import JOBS, MAY_SPILL, USUAL, programs_of

    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The jobs: {', '.join(JOBS)}.")
    parser.add_argument("jobs", nargs="?", help="a regular expression for their names; else the usual ones")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=["gfx1030", "tgllp"])
    args = parser.parse_args()
    jobs = [job for job in JOBS if re.search(args.jobs, job)] if args.jobs else USUAL
    if not jobs:
        parser.error(f"no job's name matches {args.jobs}; --help lists them")

    found = []
    for chip in args.targets:
        if not TARGETS[chip].is_installed():
            sys.exit(f"To compile for {chip}, install {TARGETS[chip].packages}.")
        programs, may_spill = {}, set()
        for job in jobs:
            for program, launched in programs_of(job, chip).items():
                programs[program] = programs.get(program, set()) | launched
            if job in MAY_SPILL:
                may_spill.update(programs_of(job, chip))
        print(f"{TARGETS[chip].device.name} ({chip})")
        print(ROW.format("kernel", "width", "registers", "spilled", "private", "local"))
        for program, launched in programs.items():
            print(program)
            found += faults(chip, program, launched, program in may_spill)
            with suppress(CompileError):  # which is among the faults
                for usage in usages(chip, program):
                    if usage.kernel in launched:
                        print(ROW.format(*usage), flush=True)
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
