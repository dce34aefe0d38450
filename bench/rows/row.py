"""What every algorithm's row does: run its command, open the device, time kernels, and note its figures."""

import json
import sys
from contextlib import ExitStack
from functools import cached_property
from statistics import median
from time import perf_counter
from unittest.mock import patch

import cohort
import report
from clnet import Kernel
from clnet.engine.selection import open_engines, parse_device
from harness import meets, stages, timed, waiter

NO_OTHER = "no other program is timed"


class NoPeer(Exception):
    """The peer cannot be run here, for this reason."""


class Row:
    """A subclass makes its inputs in `prepare`. The `STEPS` then run in turn, even after one has failed.

    The commands go first, so that they find the caches empty and the device free.
    """

    name: str
    peer_name: str
    STEPS = "command", "reports", "kernels", "peer"

    def __init__(self, args, folder, figures):
        self.args, self.folder, self.figures = args, folder, figures
        self.result = folder / "result"

    @cached_property
    def engine(self):
        (engine,) = open_engines(parse_device(self.args.device), print)
        self.figures["device"] = engine.device.name
        return engine

    def scaled(self, size, least):
        return max(least, round(size * self.args.scale))

    def cohort(self, genes, samples, regulators):
        """Rows share it."""
        sizes = self.scaled(genes, 200), samples, self.scaled(regulators, 20)
        folder = self.folder.with_name("cohort-{}-{}-{}".format(*sizes))
        if not (folder / "regulators.txt").exists():
            cohort.write(folder, *sizes)
        return folder, sizes

    def time_command(self, case, *arguments, repeats=1):
        """Once with cold caches, and then with warm ones."""
        settings = "--device", self.args.device, "-o", self.result, "--force"
        command = sys.executable, "-m", "clnet", "run", self.name, *arguments, *settings
        runs = [timed(command, folder=self.folder) for _ in range(1 + max(repeats, self.args.repeats))]
        (cold, *warm), peaks = zip(*runs, strict=True)
        record = json.loads((self.result / "run.json").read_text())
        print(f"Cold {cold:.2f} s, warm {median(warm):.2f} s.", stages(record))
        figures = {"case": case, "cold": cold, "warm": median(warm), "runs": warm, "memory": max(peaks)}
        self.figures["command"] = figures | {"stages": record["seconds"]}
        return figures

    def reports(self, **sizes):
        large, _ = self.cohort(*cohort.LARGE)
        for case, command in report.cases(self.name, large, self.folder, self.args.device, **sizes).items():
            added, page = report.cost(command, self.folder, self.args.repeats)
            self.figures["reports"].append({"case": case, "seconds": added, "megabytes": page})
            self.target(f"Added by the report ({case})", added, " s", most=report.TARGET_SECONDS)
            self.target(f"Size of the page ({case})", page, " MB", most=report.TARGET_MB)

    @property
    def warm(self):
        return self.figures["command"]["warm"]

    def time_kernels(self, work, repeats=3):
        """The median seconds that the work spends in kernels and their launches, so without its copies."""
        wait, spent, inside = waiter(self.engine), [], []

        def clocked(launch):
            def run(*arguments, **options):
                if inside:
                    return launch(*arguments, **options)
                wait()
                inside.append(perf_counter())
                launch(*arguments, **options)
                wait()
                spent[-1] += perf_counter() - inside.pop()

            return run

        with ExitStack() as stack:
            for method in ("__call__", "enqueue"):
                stack.enter_context(patch.object(Kernel, method, clocked(getattr(Kernel, method))))
            for _ in range(1 + repeats):
                spent.append(0)
                work()
        if not all(spent):
            raise RuntimeError("The work launched no kernel.")
        return median(spent[1:])

    def add_kernel(self, name, seconds, work):
        print(f"{name}: {1000 * seconds:.4g} ms")
        self.figures["kernels"].append({"name": name, "seconds": seconds, "work": work})

    @property
    def device_kind(self):
        return self.engine.device.kind.upper()

    def compare(self, measure, theirs, ours, least=None, *, theirs_on="CPU", ours_on=None, scaled_from=None):
        """Note both programs' seconds for one `measure`. A row's first comparison is its headline."""
        times = {"theirs": theirs, "ours": ours, "scaled from": scaled_from}
        hardware = {"theirs on": theirs_on, "ours on": ours_on or self.device_kind}
        self.figures["peers"].append({"name": self.peer_name, "measure": measure} | times | hardware)
        if least:
            self.target(f"Ratio to {self.peer_name} ({measure})", theirs / ours, least=least)

    def no_peer(self, reason, name=""):
        self.figures["peers"].append({"name": name, "not run": reason})

    def target(self, label, value, unit="", least=None, most=None):
        met = bool(meets(label, value, unit, least, most))
        target = {"label": label, "value": float(value), "unit": unit, "least": least, "most": most}
        self.figures["targets"].append(target | {"met": met})
