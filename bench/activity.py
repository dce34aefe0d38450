"""Activity of 1,500 regulators in 10,000 cells, beside decoupler's viper on the same cores.

clnet's whole command is set against decoupler's call alone, on loaded data and after a call that compiles.
The genes are scaled beforehand and are all in the network, since decoupler neither scales nor filters them.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from harness import fresh_caches, hardware, meets, stages, timed

PEER = """
import time, anndata, decoupler, pandas
data, net = anndata.read_h5ad("scaled.h5ad"), pandas.read_csv("net.tsv", sep="\\t")
decoupler.mt.viper(data[:20].copy(), net, tmin=25, pleiotropy=False)
start = time.perf_counter()
decoupler.mt.viper(data, net, tmin=25, pleiotropy=False)
open("peer.seconds", "w").write(str(time.perf_counter() - start))
data.obsm["score_viper"].T.to_csv("peer.tsv", sep="\\t", float_format="%.6g")
"""


def simulate(folder, regulators, cells, genes, targets):
    import anndata
    from scipy.sparse import csr_matrix

    random = np.random.default_rng(0)
    names = np.array([f"G{number:05}" for number in range(genes)])
    rates = np.exp(random.normal(-2, 1.3, genes) + random.normal(0, 0.6, (12, genes))).astype(np.float32)
    counts = np.stack(
        [random.poisson(rates[cell % 12] * random.lognormal(0, 0.3)) for cell in range(cells)],
        dtype=np.float32,
    )
    values = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)
    values = (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-6)
    labels = [pd.DataFrame(index=each) for each in ([f"cell{number}" for number in range(cells)], names)]
    anndata.settings.allow_write_nullable_strings = True  # pandas 3 has no others
    for name, matrix in (("counts", csr_matrix(counts)), ("scaled", values)):
        anndata.AnnData(matrix, *labels).write_h5ad(folder / f"{name}.h5ad")

    chosen = np.concatenate([random.choice(genes, targets, replace=False) for _ in range(regulators)])
    chosen[:genes] = random.permutation(genes)
    net = pd.DataFrame({"source": names[:regulators].repeat(targets), "target": names[chosen]})
    net.assign(weight=random.choice([1, 1, -1], len(net))).drop_duplicates(["source", "target"]).to_csv(
        folder / "net.tsv", sep="\t", index=False
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-device", default="0", help="the index of the OpenCL device that is the CPU")
    parser.add_argument("--gpu-device")
    for name, default in (("regulators", 1500), ("cells", 10_000), ("genes", 15_000), ("targets", 200)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    print(f"{hardware()}; {vars(args)}")

    with tempfile.TemporaryDirectory() as name:
        folder, caches, met = Path(name), fresh_caches(name), True
        simulate(folder, args.regulators, args.cells, args.genes, args.targets)
        _, memory = timed([sys.executable, "-c", PEER], folder=folder)
        call = float((folder / "peer.seconds").read_text())
        print(f"decoupler: {call:.1f} s and {memory / 1e9:.1f} GB")
        expected = pd.read_csv(folder / "peer.tsv", sep="\t", index_col=0)

        def run(label, device, *options):
            command = [sys.executable, "-m", "clnet", "run", "activity", *options, "--regulon", "net.tsv"]
            command += ["--device", device, "-o", "out", "--force"]
            (cold, _), (seconds, memory) = (timed(command, folder=folder, **caches) for _ in range(2))
            print(f"{label}: {seconds:.1f} s (first run {cold:.1f} s) and {memory / 1e9:.1f} GB")
            print(" ", stages(json.loads((folder / "out/run.json").read_text())))
            return seconds

        devices = {"OpenCL on the CPU": args.cpu_device, "NumPy": "numpy", "GPU": args.gpu_device}
        for label, device in devices.items():
            if device is not None:
                seconds = run(label, device, "scaled.h5ad", "--signature", "none")
                found = pd.read_csv(folder / "out/activity.tsv", sep="\t", index_col=0)
                print(f"  largest difference from decoupler: {(found - expected).abs().to_numpy().max():.2g}")
                met &= meets("  Faster than decoupler", call / seconds, " times", least=3)
        run("From sparse counts, OpenCL on the CPU", args.cpu_device, "counts.h5ad", "--normalise")
    sys.exit(not met)


if __name__ == "__main__":
    main()
