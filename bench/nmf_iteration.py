"""Time NMF's KL iteration beside a peer, from the same start, and check that both arrive at the same H.

On a GPU the peer is the same updates in PyTorch, which needs CUDA. On a CPU it is scikit-learn. With
--release, a folder that holds another clnet, that one is timed too.

A time is the median of some stretches of 10 iterations, each with its floor and stop test, in float32.
PyTorch updates in place. Its guard keeps WH above zero, as clnet's does, and costs it two more passes, so the
ratio is also given without it. One read of V is PyTorch's sum. scikit-learn uses many cores only for its
matrix products, so the ratio to it is lower on a small machine.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np

from clnet.engine.core import Engine
from clnet.engine.selection import open_engines, parse_device
from clnet_nmf.backend import FLOOR, Model
from clnet_nmf.numpy_backend import NumpyBackend
from clnet_nmf.opencl_backend import OpenCLBackend
from harness import clock, hardware, importing, meets, timed

STRETCH = 10  # iterations, then the floor and the stop test, as in a default run
TARGET_RANK = 10
TORCH_TARGETS, OTHER_TORCH_TARGETS = {(54675, 1973): {TARGET_RANK: 6, 50: 4, 100: 2.5}}, {TARGET_RANK: 4}
RANKS = 2, TARGET_RANK, 20, 50, 100
AGREEMENT = 1e-4
OPTIONS = "-k", TARGET_RANK, "-i", 500, "--stop", "limit"
NOISE = 1.05  # between two timings of one kernel
IN_RELEASE = """
import sys, numpy, nmf_iteration as bench
device, genes, samples, repeats, *ranks = map(int, sys.argv[1:])
(engine,) = bench.open_engines(bench.parse_device(str(device)), print)
v = bench.simulate(genes, samples)
backend = bench.OpenCLBackend(engine, v, bench.Model(), ranks, 1)
numpy.save("times.npy", [bench.time_clnet(backend, v, rank, repeats)[0] for rank in ranks])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    parser.add_argument("--shapes", nargs="+", default=["54675x1973", "22283x5896"], metavar="GENESxSAMPLES")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--targets-only", action="store_true", help="leave out the figures that have none")
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="made by pip install --target")
    args = parser.parse_args()

    (engine,) = open_engines(parse_device(args.device), print)
    if engine is None:
        sys.exit("Name an OpenCL device. NumPy is timed beside the CPU.")
    print(f"{engine.device.name}; host {hardware()}; float32; medians, in ms an iteration")
    met = True
    for shape in args.shapes:
        v = simulate(*map(int, shape.split("x")))
        print(f"\n{shape}")
        targets = TORCH_TARGETS.get(v.shape, OTHER_TORCH_TARGETS)
        on_a_cpu = engine.device.kind == "cpu"
        ranks = [TARGET_RANK] if on_a_cpu else list(targets if args.targets_only else RANKS)
        released = time_release(args.release, engine, v, ranks, args.repeats) if args.release else {}
        if on_a_cpu:
            met &= on_cpu(engine, v, args.repeats, released)
        else:
            met &= on_gpu(engine, v, args.repeats, {rank: targets.get(rank) for rank in ranks}, released)
        if not (on_a_cpu or args.targets_only):
            met &= streamed(engine, v, args.repeats)
        if not args.targets_only:
            whole_command(v, args.device)
    sys.exit(not met)


def simulate(genes, samples):
    random = np.random.default_rng(0)
    w, h = (random.gamma(0.7, size=shape).astype(np.float32) for shape in ((genes, 12), (12, samples)))
    return w @ h * (0.5 + random.random((genes, samples), np.float32))


def start(v, rank):
    return [1 - np.random.default_rng(side).random((side, rank), np.float32) for side in v.shape]


def milliseconds(work, repeats):
    return 1000 * clock(work, repeats)


def time_clnet(backend, v, rank, repeats):
    """Milliseconds an iteration, and H after the first stretch."""
    batch = backend.batch(*(factor[None] for factor in start(v, rank)))

    def stretch():
        batch.advance(STRETCH, floor=True)
        batch.partition_changed()  # this waits for the device

    stretch()
    h = batch.factors()[1][0].T.copy()
    return milliseconds(stretch, repeats) / STRETCH, h


def time_release(release, engine, v, ranks, repeats):
    """Milliseconds an iteration at each rank, from a process that imports that clnet."""
    with tempfile.TemporaryDirectory() as scratch:
        command = sys.executable, "-c", IN_RELEASE, engine.device.index, *v.shape, repeats, *ranks
        timed(command, folder=scratch, **importing(release, Path(__file__).parent))
        return dict(zip(ranks, np.load(Path(scratch, "times.npy")), strict=True))


def no_slower(ours, released):
    return meets(f"  The release {released:.3f}; clnet over it", ours / released, most=NOISE)


def time_torch(v, rank, repeats, guarded):
    """In place, in one scratch matrix. Without the guard a zero in WH gives NaN, but it saves two passes."""
    import torch

    w, h = (torch.from_numpy(factor).to(v.device) for factor in start(v, rank))
    h, scratch = h.T.contiguous(), torch.empty_like(v)

    def quotient():
        torch.mm(w, h, out=scratch)
        return torch.div(v, scratch.clamp_(min=2.0**-126) if guarded else scratch, out=scratch)

    def stretch():
        for _ in range(STRETCH):
            h.mul_(w.T @ quotient() / w.sum(0)[:, None])
            w.mul_(quotient() @ h.T / h.sum(1))
        w.clamp_(min=FLOOR)
        h.clamp_(min=FLOOR).argmax(0).cpu()

    stretch()
    first = h.cpu().numpy().copy()
    return milliseconds(stretch, repeats) / STRETCH, first


def on_gpu(engine, v, repeats, targets, released):
    """`targets` has the least ratio to PyTorch for each rank, or None."""
    import torch

    held = torch.from_numpy(v).cuda()
    read = milliseconds(lambda: torch.stack([held.sum() for _ in range(20)]).cpu(), repeats) / 20
    print(f"One read of V: {read:.3f} (PyTorch {torch.__version__})")
    met, backend = True, OpenCLBackend(engine, v, Model(), [100], 1)
    for rank in targets:
        ours, h = time_clnet(backend, v, rank, repeats)
        (theirs, expected), (bare, _) = (
            time_torch(held, rank, repeats, guarded) for guarded in (True, False)
        )
        print(
            f"k = {rank}: clnet {ours:.3f}, or {ours / read:.2f} reads; PyTorch {theirs:.3f}, ratio "
            f"{theirs / ours:.2f}; without its guard {bare:.3f}, ratio {bare / ours:.2f}"
        )
        met &= agrees(h, expected)
        if targets[rank]:
            met &= meets("  Ratio to PyTorch", theirs / ours, least=targets[rank])
        if released:
            met &= no_slower(ours, released[rank])
    return met


def streamed(engine, v, repeats):
    import torch

    _, uncapped = time_clnet(OpenCLBackend(engine, v, Model(), [TARGET_RANK], 1), v, TARGET_RANK, 1)
    capped = OpenCLBackend(Engine(engine.device, v.nbytes / 4e6), v, Model(), [TARGET_RANK], 1)
    ours, h = time_clnet(capped, v, TARGET_RANK, repeats)
    pinned, held = torch.from_numpy(v).pin_memory(), torch.empty(v.shape, device="cuda")
    copy = milliseconds(lambda: held.copy_(pinned)[0, 0].cpu(), repeats)
    share = capped.blocks.streamed / capped.blocks.long
    print(
        f"k = {TARGET_RANK} in a quarter of V's size, {share:.0%} streamed: {ours:.2f}; "
        f"one copy of V {copy:.2f}"
    )
    return agrees(h, uncapped)


def on_cpu(engine, v, repeats, released):
    import sklearn
    from sklearn.decomposition import non_negative_factorization

    def peer(iterations):
        """It updates its left factor first, so it gets the transpose, laid out by rows."""
        w, h = start(v, TARGET_RANK)
        begin = perf_counter()
        with warnings.catch_warnings(action="ignore"):
            h, _, _ = non_negative_factorization(
                turned, h, w.T.copy(), init="custom", solver="mu", beta_loss=1, tol=0, max_iter=iterations
            )
        return 1000 * (perf_counter() - begin), h.T

    turned = np.ascontiguousarray(v.T)
    (few, _), (more, expected) = min(peer(1), peer(1), key=lambda each: each[0]), peer(STRETCH)
    theirs = (more - few) / (STRETCH - 1)  # without its checks of the input
    print(f"k = {TARGET_RANK}: scikit-learn {sklearn.__version__} {theirs:.1f}")
    met = True
    backends = {
        "OpenCL": OpenCLBackend(engine, v, Model(), [TARGET_RANK], 1),
        "NumPy": NumpyBackend(v, Model()),
    }
    for name, backend in backends.items():
        ours, h = time_clnet(backend, v, TARGET_RANK, min(repeats, 3))
        met &= meets(f"{name} {ours:.1f}, ratio", theirs / ours, least=5 if name == "OpenCL" else 1)
        met &= agrees(h, expected)
        if released and name == "OpenCL":
            met &= no_slower(ours, released[TARGET_RANK])
    return met


def difference(h, expected):
    return abs(h - expected).max() / expected.max()


def agrees(h, expected):
    return meets("  Largest difference in H, of its largest entry", difference(h, expected), most=AGREEMENT)


def whole_command(v, device):
    with tempfile.TemporaryDirectory() as scratch:
        np.save(file := Path(scratch, "v.npy"), v)
        command = sys.executable, "-m", "clnet", "run", "nmf", file, *OPTIONS, "--device", device
        seconds, peak = timed(command, folder=scratch)
    print(f"The whole command, from .npy, 500 iterations: {seconds:.1f} s, {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
