"""A program with settings of its own, whose threads all make their first calls of clnet at once.

Its arguments are a folder, a device and the jobs. It prints what differs from serial calls, or has changed.
"""

import gc
import logging
import multiprocessing
import os
import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from threading import Barrier

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import rich.style  # noqa: F401 (importing it draws a random number)
from threadpoolctl import threadpool_info

import clnet

folder, device, *names = sys.argv[1:]
draws = np.random.default_rng(0)
GENES = [f"g{row}" for row in range(40)]
VALUES = draws.normal(size=(5, 120))[np.arange(40) % 5] + draws.normal(size=(40, 120)) / 2
CHANGES = pd.DataFrame(VALUES, GENES, [f"s{column}" for column in range(120)])
LEVELS = (20 * np.exp(CHANGES / 2)).round()
EDGES = [(GENES[row % 5], GENES[row]) for row in range(5, 40)]
QUERY = {"up": GENES[0::5], "down": GENES[1::5]}
RUNS = {
    "aracne": (CHANGES, {"regulators": GENES[:5], "resamples": 10}),
    "forest": (CHANGES, {"regulators": GENES[:10], "trees": 5}),
    "cmi": (CHANGES, {"regulators": GENES[:2]}),
    "activity": (CHANGES, {"regulon": EDGES, "min_targets": 3, "signature": "scale"}),
    "connect": (CHANGES, QUERY),
    "connect:exact": (CHANGES.iloc[:, :5], QUERY | {"null": "exact"}),
    "nmf": (LEVELS, {"k": 2, "iterations": 50, "init": "nndsvd"}),
    "programs": (LEVELS, {"k": 3, "runs": 4, "density_threshold": 2}),
}
FILES = {
    "x.xlsx": CHANGES.to_excel,
    "x.feather": CHANGES.reset_index().to_feather,
    "x.csv": CHANGES.to_csv,
    "x.mtx": lambda file: file.write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3\n"),
}


def work(name, place):
    """Return what a job gives, in a form that can be compared."""
    if name in FILES:
        return clnet.read_matrix(Path(folder, name)).values.tobytes()
    if name not in RUNS:
        return getattr(clnet, name).__name__
    (data, options), saved = RUNS[name], Path(folder, place)
    result = clnet.run(name.partition(":")[0], data, device=device, progress=True, **options)
    result.save(saved, report=name == "activity")
    files = [file for ending in ("tsv", "svg", "pdf") for file in saved.rglob(f"*.{ending}")]
    assert any(file.suffix == ".pdf" for file in files) == (name == "activity")
    return {file.relative_to(saved): file.read_bytes() for file in files}


def never_changed():
    return {
        "streams": (sys.stdout, sys.stderr),
        "backend": (mpl.get_backend(), mpl.is_interactive(), plt.get_fignums()),
        "random state": (np.random.get_state()[1].tobytes(), random.getstate()),  # noqa: NPY002
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "forks": list(forks),
    }


def put_back():
    loggers = map(logging.getLogger, (None, "clnet", "matplotlib", "fontTools"))
    return never_changed() | {
        "rcParams": dict(mpl.rcParams),
        "loggers": [(each.level, list(each.handlers)) for each in loggers],
        "filters": [each for each in warnings.filters if each not in filters_of_imports],
        "BLAS": {each["num_threads"] for each in threadpool_info()},
        "NumPy": (np.geterr(), np.get_printoptions()),
        "pandas": pd.describe_option(_print_desc=False),
        "environment": dict(os.environ),
        "start method": multiprocessing.get_start_method(allow_none=True),
    }


def noting_imports(add):
    """Wrap a function that adds a filter. SciPy adds some for good as it is imported."""

    def add_and_note(*arguments, **options):
        add(*arguments, **options)
        if sys._getframe(1).f_code.co_name == "<module>":
            filters_of_imports.append(warnings.filters[0])

    return add_and_note


def first_call(number):
    start.wait()
    return work(names[number], f"threaded{number}")


for name in FILES.keys() & names:
    FILES[name](Path(folder, name))
mpl.use("svg")
mpl.rcParams.update({"font.size": 21, "svg.fonttype": "path", "interactive": True})
plt.figure()
logging.getLogger("matplotlib").setLevel(logging.INFO)
warnings.simplefilter("ignore", UserWarning)
forks, filters_of_imports, start = [], [], Barrier(len(names))
os.register_at_fork(before=lambda: forks.append(1))
warnings.filterwarnings = noting_imports(warnings.filterwarnings)
warnings.simplefilter = noting_imports(warnings.simplefilter)
assert not [module for module in sys.modules if module.startswith(("scipy", "clnet.ops"))]

before, faults = put_back(), set()
sys.setswitchinterval(1e-4)
with ThreadPoolExecutor(len(names)) as pool:
    calls = [pool.submit(first_call, number) for number in range(len(names))]
    while wait(calls, 0.02).not_done:
        faults |= {f"changed meanwhile: {key}" for key, now in never_changed().items() if now != before[key]}
faults |= {f"left changed: {key}" for key, now in put_back().items() if now != before[key]}
serial = {name: work(name, f"serial{number}") for number, name in enumerate(dict.fromkeys(names))}
for name, call in zip(names, calls, strict=True):
    if call.exception() or call.result() != serial[name]:
        faults.add(f"{name}: {call.exception() or 'not as in a serial call'}")
print("\n".join(sorted(faults)) or "as before", file=before["streams"][0])
