"""Activity of 1,500 regulators in 50,000 sparse cells, by clnet.run, beside PyTorch and the release.

The counts are float32, as in an AnnData: 15,000 genes, 8% filled. A regulon has 200 targets, each up or down.
Each program runs in a process of its own. It first scores a few cells, which opens the device and compiles,
and is then timed from the counts in memory to the scores in memory.

PyTorch takes the like steps with less care: it scales the logs of normalised counts, ranks them once, and
ignores ties. clnet fits each gene, and ranks two draws of its residuals.

The CPU's gain over the release grows with its cores, so its target needs a large host.
"""

import argparse
import json
import os
import sys
import tempfile
import warnings
import zlib
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from harness import hardware, importing, meets, stages, timed

GENES, REGULATORS, TARGETS, TYPES = 15_000, 1500, 200, 12
BLOCK, FEW, TORCH_BLOCK = 250, 1200, 5000


def simulate(folder, cells):
    from clnet import ops

    random = np.random.default_rng(0)
    rates = np.exp(random.normal(-3.32, 1.3, GENES) + random.normal(0, 0.6, (TYPES, GENES)))

    def draw(block):
        own, types = np.random.default_rng(block.start + 1), np.arange(block.start, block.stop) % TYPES
        return csc_array(
            own.poisson(rates[types] * own.lognormal(0, 0.3, (len(types), 1))).T, dtype=np.float32
        )

    blocks = list(ops.thread_map(draw, ops.slices(cells, BLOCK), most=16))
    for name in ("data", "indices"):
        np.save(folder / name, np.concatenate([getattr(block, name) for block in blocks]))
    np.save(folder / "sizes", np.concatenate([np.diff(block.indptr) for block in blocks]))
    targets = [random.choice(GENES, TARGETS, replace=False) for _ in range(REGULATORS)]
    np.save(folder / "edges", [targets, random.choice([1, 1, -1], (REGULATORS, TARGETS))])


def load(folder, cells):
    """The counts of so many cells. Beyond those that were simulated, the same ones come again."""
    sizes = np.resize(np.load(folder / "sizes.npy"), cells)
    starts = np.concatenate([[0], sizes.cumsum()]).astype(np.int32)
    arrays = []
    for name in ("data", "indices"):
        with (folder / f"{name}.npy").open("rb") as file:
            np.lib.format.read_magic(file)
            (size,), _, dtype = np.lib.format.read_array_header_1_0(file)
            arrays.append(array := np.empty(starts[-1], dtype))
            file.readinto(array[:size])
        for start in range(size, len(array), size):
            array[start : start + size] = array[: min(size, len(array) - start)]
    return csc_array((*arrays, starts), (GENES, cells))


def by_clnet(targets, modes, device):
    import clnet

    names = np.arange(GENES).astype(str)
    edges = {"regulator": names[:REGULATORS].repeat(TARGETS), "target": names[targets.ravel()]}
    network = pd.DataFrame(edges | {"mor": modes.ravel()})

    def score(counts):
        result = clnet.run("activity", counts, regulon=network, normalise=True, device=device)
        return result.grid("activity").values, result.record

    return score


def by_pytorch(targets, modes, device):
    import torch

    def score(counts):
        cells = counts.shape[1]
        starts, genes, values = (
            torch.from_numpy(each).cuda() for each in (counts.indptr, counts.indices, counts.data)
        )
        cell = torch.repeat_interleave(starts.diff())
        totals = torch.zeros(cells, device="cuda").index_add_(0, cell, values)
        logs = torch.log1p(values * (totals.median() / totals)[cell])
        mean, square = (
            torch.zeros(GENES, device="cuda").index_add_(0, genes, x) / cells for x in (logs, logs**2)
        )
        factor = (square - mean**2).clamp_min(1e-12).rsqrt()
        weights = torch.zeros(REGULATORS, GENES, device="cuda")
        weights.scatter_(1, torch.from_numpy(targets).cuda(), torch.from_numpy(modes).cuda() / TARGETS**0.5)
        quantiles = torch.special.ndtri(torch.arange(1, GENES + 1, device="cuda") / (GENES + 1))
        scores = torch.empty(REGULATORS, cells, device="cuda")
        for first in range(0, cells, TORCH_BLOCK):
            stop = min(first + TORCH_BLOCK, cells)
            own = slice(counts.indptr[first], counts.indptr[stop])
            dense = torch.zeros(stop - first, GENES, device="cuda")
            dense[cell[own] - first, genes[own]] = logs[own]
            order = ((dense - mean) * factor).argsort(dim=1)
            scores[:, first:stop] = weights @ dense.scatter_(1, order, quantiles.expand_as(dense)).T
        return scores.cpu().numpy(), {"seconds": {}}

    return score


def work(folder, program, cells, device, repeats):
    """One program's process."""
    warnings.simplefilter("ignore")
    score = {"clnet": by_clnet, "pytorch": by_pytorch}[program](*np.load(folder / "edges.npy"), device)
    score(load(folder, FEW))
    before = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    counts, times = load(folder, cells), []
    for _ in range(repeats):
        fresh = csc_array(
            (counts.data, counts.indices, counts.indptr), counts.shape
        )  # SciPy remembers checks
        scores, start = None, perf_counter()
        scores, record = score(fresh)
        times.append(perf_counter() - start)
    sizes = {"input": counts.data.nbytes + counts.indices.nbytes, "result": scores.nbytes, "before": before}
    answer = {"times": times, "seconds": record["seconds"], "fill": counts.nnz / GENES / cells}
    answer["crc"] = zlib.crc32(scores)
    (folder / "answer.json").write_text(json.dumps(answer | sizes))


def measure(label, folder, program, cells, device, repeats, installed=None):
    """The median seconds; the peak of memory, over twice the input plus the result; the scores' checksum."""
    _, peak = timed(
        [sys.executable, __file__, "--work", folder, program, cells, device, repeats], **importing(installed)
    )
    answer = json.loads((folder / "answer.json").read_text())
    times = ", ".join(f"{seconds:.2f}" for seconds in answer["times"])
    sizes = ", ".join(f"{name} {answer[name] / 1e9:.2f}" for name in ("input", "result", "before"))
    case = f"{label}, {cells:,} cells, {answer['fill']:.1%} filled"
    print(f"{case}: {times} s; peak {peak / 1e9:.2f} GB ({sizes})")
    if answer["seconds"]:
        print(" ", stages(answer), flush=True)
    return median(answer["times"]), peak / (2 * answer["input"] + answer["result"]), answer["crc"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu-device")
    parser.add_argument("--cpu-device")
    parser.add_argument("--cells", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--release", type=Path, help="a folder into which pip installed the release")
    parser.add_argument("--no-growth", action="store_true", help="leave out ten times the cells")
    args = parser.parse_args()
    print(f"{hardware()}. The GPU's targets are an H100's.")
    met, on_gpu = [], None
    with tempfile.TemporaryDirectory() as name:
        simulate(folder := Path(name), args.cells)
        if device := args.gpu_device:
            ours, _, on_gpu = measure("GPU", folder, "clnet", args.cells, device, args.repeats)
            met.append(meets("clnet.run", ours, " s", most=2))
            if find_spec("torch"):
                theirs, *_ = measure("PyTorch", folder, "pytorch", args.cells, device, args.repeats)
                met.append(meets("Over PyTorch's time", ours / theirs, most=3))
            if args.release:
                measure("The release, GPU", folder, "clnet", args.cells, device, 1, args.release)
            if not args.no_growth:
                many, memory, _ = measure("GPU", folder, "clnet", 10 * args.cells, device, 1)
                met.append(meets("Ten times the cells, over the time", many / ours, most=11))
                met.append(meets("Peak memory, over twice the input plus the result", memory, most=1))
        if device := args.cpu_device:
            ours, _, checksum = measure("CPU", folder, "clnet", args.cells, device, 1)
            if on_gpu is not None:
                met.append(checksum == on_gpu)
                print(f"The two devices give {'the same bytes' if met[-1] else 'DIFFERENT scores'}.")
            if args.release:
                theirs, *_ = measure("The release, CPU", folder, "clnet", args.cells, device, 1, args.release)
                met.append(meets("Faster than the release", theirs / ours, " times", least=2))
    sys.exit(not all(met))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        folder, program, cells, device, repeats = sys.argv[2:]
        work(Path(folder), program, int(cells), device, int(repeats))
    else:
        main()
