"""Time the whole `clnet run programs` on simulated cells, beside a few of its restarts in scikit-learn.

scikit-learn gets the same matrix and starts, in whichever form it is fastest, and only its solver is timed.
On a GPU, one iteration is timed beside its two products in PyTorch, which needs CUDA. With --release, a
folder that holds another clnet, that one runs the same command.

scikit-learn's fastest form is dense float32: on the sparse input it is 3 to 5 times slower. The script also
checks that the planted usages are recovered.
"""

import argparse
import json
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, hstack

import clnet
from clnet.api.state import RunState
from clnet.engine.selection import open_engines, parse_device
from clnet.util.messages import Reporter, Transcript
from clnet_nmf.backend import Model
from clnet_nmf.opencl_backend import OpenCLBackend
from clnet_nmf.programs.inputs import choose_genes
from clnet_nmf.starts import half_normal_start
from harness import clock, hardware, importing, meets, stages, timed, write_input

RANK, TYPES, CHOSEN = 20, 14, 2000
CELLS, GENES, RUNS, TARGET = 50_000, 10_000, 100, 30
RELEASE_TARGET, TORCH_TARGET, STRETCH = 1.7, 0.5, 5
ROUNDING = 1e-6  # of a float32 objective
FORMS = {
    "sparse float32": lambda sparse: sparse,
    "dense float32": lambda sparse: sparse.toarray(),
    "dense float64": lambda sparse: sparse.astype(float).toarray(),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    parser.add_argument("--cells", type=int, default=CELLS)
    parser.add_argument("--genes", type=int, default=GENES, help=f"of which {CHOSEN} are chosen")
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--peer-runs", type=int, default=3, help="0 leaves scikit-learn out")
    parser.add_argument("--target-ratio", type=float, default=TARGET, help="the default is an H100's")
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="made by pip install --target")
    parser.add_argument("--repeats", type=int, default=1, help="of each command")
    args = parser.parse_args()

    data, planted = simulate(args.genes, args.cells)
    versions = {"clnet": {}} | ({"The release": importing(args.release)} if args.release else {})
    with tempfile.TemporaryDirectory() as scratch:
        write_input(data, Path(scratch, "counts.h5ad"))
        write_input(simulate(CHOSEN, 500)[0], Path(scratch, "few.h5ad"))
        for variables in versions.values():  # this fills the caches of kernels
            command(scratch, "few.h5ad", args, variables, "-i", 2, "--density-threshold", 2)
        rounds = [
            {name: command(scratch, "counts.h5ad", args, variables) for name, variables in versions.items()}
            for _ in range(args.repeats)
        ]
    seconds = {name: median(each[name].seconds for each in rounds) for name in versions}
    ours = rounds[-1]["clnet"]
    print(f"{ours.record['device']['name']}; host {hardware()}", *ours.record["summary"][:2], sep="\n")
    for name, run in rounds[-1].items():
        iterations = run.runs["iterations"].mean()
        print(
            f"{name}: {seconds[name]:.2f} s, {run.peak / 1e9:.1f} GB, {iterations:.0f} iterations a restart"
        )
        print(" ", stages(run.record))
    shares = ours.usage.div(ours.usage.sum(axis=1), axis=0)
    matches = np.corrcoef(planted.T, shares.T)[:RANK, RANK:].max(axis=1)
    print(f"The planted usages are matched with correlations from {matches.min():.3f} to {matches.max():.3f}")

    v = chosen(data)
    fill = v.values.nnz / np.prod(v.values.shape)
    print(f"{data.sparse.nnz:,} stored counts; {fill:.1%} of the chosen genes' cells")
    met = beside_torch(v, args)
    if args.release:
        met &= meets(
            "The release's time over clnet's", seconds["The release"] / seconds["clnet"], least=RELEASE_TARGET
        )
        met &= no_worse(ours.runs["objective"], rounds[-1]["The release"].runs["objective"])
    if args.peer_runs:
        met &= beside_peer(v, ours.runs, seconds["clnet"], args)
    sys.exit(not met)


def command(folder, file, args, variables, *more):
    options = "-k", RANK, "--runs", args.runs, "--device", args.device, "-o", "result", "--force", *more
    seconds, peak = timed(
        [sys.executable, "-m", "clnet", "run", "programs", file, *options], folder=folder, **variables
    )
    output = Path(folder, "result")
    record = json.loads((output / "run.json").read_text())
    runs, usage = pd.read_table(output / "runs.tsv"), pd.read_table(output / "usage.tsv", index_col=0)
    return SimpleNamespace(seconds=seconds, peak=peak, record=record, runs=runs, usage=usage)


def no_worse(ours, released):
    """Both are the objectives of the same restarts."""
    print(f"A restart's objective differs from the release's by at most {abs(ours / released - 1).max():.3g}")
    best = meets("Excess of the best objective", ours.min() / released.min() - 1, most=ROUNDING)
    return best & meets("Excess of the mean objective", ours.mean() / released.mean() - 1, most=ROUNDING)


def beside_torch(v, args):
    (engine,) = open_engines(parse_device(args.device), print)
    if engine is None or engine.device.kind == "cpu":
        return True
    ours, w, h = time_iteration(engine, v, args.runs)
    theirs = time_torch(v, w, h)
    print(
        f"An iteration of {len(w)} restarts: {1000 * ours:.2f} ms; PyTorch's products {1000 * theirs:.2f} ms"
    )
    return meets("clnet's iteration over those", ours / theirs, most=TORCH_TARGET)


def time_iteration(engine, v, runs):
    """Seconds for an iteration of one batch of restarts, with its stop test; and their first W and H."""
    backend = OpenCLBackend(engine, v.values, Model("frobenius"), [RANK], runs)
    start = partial(half_normal_start, 0, v.values.shape, v.mean, RANK)
    starts = clnet.ops.thread_map(start, range(1, min(runs, backend.capacity(RANK)) + 1))
    w, h = map(np.stack, zip(*starts, strict=True))
    batch = backend.batch(w, h)

    def stretch():
        for _ in range(STRETCH):
            batch.advance(1, floor=False)
            batch.gradient()

    return clock(stretch, 3) / STRETCH, w, h


def time_torch(v, w, h):
    """Seconds for dense V times all restarts' W, and times their H, in float32 on the GPU."""
    import torch

    torch.set_float32_matmul_precision("highest")
    cells = torch.from_numpy(v.values.toarray(order="C")).cuda()
    w, h = (torch.from_numpy(factor).cuda().permute(1, 0, 2).flatten(1) for factor in (w, h))
    for_w, for_h = torch.empty_like(w), torch.empty_like(h)

    def stretch():
        for _ in range(STRETCH):
            torch.mm(cells.T, w, out=for_h)
            torch.mm(cells, h, out=for_w)
        torch.cuda.synchronize()

    return clock(stretch, 3) / STRETCH


def beside_peer(v, runs, seconds, args):
    spent, iterations, objectives = peer(v, args.peer_runs).T
    ours = runs[: args.peer_runs]
    print(
        f"Its restarts: {spent.round(1)} s, {iterations} iterations; clnet's {ours['iterations'].to_numpy()}"
    )
    total = all_restarts(spent, iterations, runs)
    fast = meets(
        f"{args.runs} restarts would take {total:,.0f} s; ratio", total / seconds, least=args.target_ratio
    )
    excess = ours["objective"].to_numpy() / objectives - 1
    print(
        f"Objectives: {objectives}; clnet's exceed them by shares of {excess}; "
        f"its best is {runs['objective'].min()}"
    )
    return meets("Largest excess", excess.max(), most=ROUNDING) and fast


def simulate(genes, cells):
    """Poisson counts. A cell is of one type and may have some activities; each program raises 1% of genes."""
    random = np.random.default_rng(0)
    spectra = random.lognormal(0, 1.3, genes) * np.ones((RANK, 1))
    spectra *= np.where(random.random(spectra.shape) < 0.01, random.lognormal(2.3, 0.5, spectra.shape), 1)
    spectra /= spectra.sum(axis=1, keepdims=True)
    activities = random.uniform(0.2, 1, (cells, RANK - TYPES)) * (random.random((cells, RANK - TYPES)) < 0.12)
    usage = np.hstack([np.eye(TYPES)[random.integers(TYPES, size=cells)], activities])
    usage /= usage.sum(axis=1, keepdims=True)
    depths = random.lognormal(7.6, 0.35, (cells, 1))

    def draw(first):
        means = (usage * depths)[first : first + 500] @ spectra
        return csc_array(np.random.default_rng(first).poisson(means).T)

    counts = hstack(list(clnet.ops.thread_map(draw, range(0, cells, 500), most=16)))
    return clnet.Matrix(counts, [f"G{n}" for n in range(genes)], [f"C{n}" for n in range(cells)]), usage


def chosen(data):
    """The matrix that the command factorises."""
    context = clnet.Context(RunState(Transcript(Reporter())))
    with warnings.catch_warnings(action="ignore", category=clnet.ClnetWarning):
        return choose_genes(data, CHOSEN, False, "float32", context).v


def all_restarts(spent, iterations, runs):
    """The peer's seconds for all `runs`: the lower of two estimates, since a few may be longer than most."""
    return min(spent.mean() * len(runs), spent.sum() / iterations.sum() * runs["iterations"].sum())


def peer(v, runs, form=None):
    """Seconds, iterations and the objective in float64, for each restart. Without a `form`, all are tried."""
    import sklearn
    from sklearn.decomposition import non_negative_factorization

    start = partial(half_normal_start, 0, v.values.shape, v.mean)

    def solve(cells, run, iterations):
        w, h = (factor.astype(cells.dtype) for factor in start(RANK, run))
        begin = perf_counter()
        with warnings.catch_warnings(action="ignore"):
            h, w, done = non_negative_factorization(cells, h, w.T.copy(), init="custom", max_iter=iterations)
        return perf_counter() - begin, done, w.T.astype(float), h.astype(float)

    sparse = v.values.T.tocsr()
    if form is None:
        trials = {}
        for name, convert in FORMS.items():
            cells = convert(sparse)
            trials[name] = (solve(cells, 1, 11)[0] - solve(cells, 1, 1)[0]) * 100
        form = min(trials, key=trials.get)
        print("ms an iteration:", *(f"{name} {value:.0f};" for name, value in trials.items()))
    print(f"scikit-learn {sklearn.__version__}, on {form}")
    cells = FORMS[form](sparse)
    rows = []
    for run in range(1, runs + 1):
        seconds, done, w, h = solve(cells, run, 1000)
        rows.append((seconds, done, (v.squares + np.vdot(h, h @ (w.T @ w) - 2 * (sparse @ w))) / 2))
    return np.array(rows)


if __name__ == "__main__":
    main()
