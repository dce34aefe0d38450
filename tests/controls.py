"""Negative controls, which keep depth, batches or a shared factor and nothing else, and positive ones.

Counts are arrays of genes by samples. The tests use these on simulated and on real data, and so does
bench/controls.py.
"""

from functools import cache

import numpy as np
import pandas as pd

import clnet


def frame(values, genes=None):
    genes = [f"g{row:04}" for row in range(len(values))] if genes is None else genes
    return pd.DataFrame(values, genes, [f"s{column}" for column in range(values.shape[1])])


def matrix(values):
    return clnet.Matrix(values, list(frame(np.empty(values.shape)).index))


def expected(counts):
    """Each gene's pooled share of each sample's own depth."""
    return np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()


def multinomial(counts, random):
    shares = counts.sum(axis=1) / counts.sum()
    return random.multinomial(counts.sum(axis=0).astype(int), shares).T.astype(float)


def poisson_lognormal(counts, random, spread=0.7):
    noise = random.lognormal(-(spread**2) / 2, spread, counts.shape)
    return random.poisson(expected(counts) * noise).astype(float)


def amplified(counts, random):
    """Reads, of which each molecule gives about 50, as in Smart-seq."""
    return random.poisson(random.gamma(2 * multinomial(counts, random), 25)).astype(float)


def among_like_depths(counts, random):
    """Each gene shuffled among samples of like depth, which keeps however it follows depth."""
    order = np.argsort(counts.sum(axis=0), kind="stable")  # the default orders ties by the processor
    groups = np.argsort(order) // min(20, counts.shape[1] // 12)
    return within(counts, groups, random)


def rescaled(counts, random, batches=None):
    """Each gene divided by depth, shuffled within any batches, and multiplied by depth again."""
    depths = counts.sum(axis=0)
    batches = np.zeros(len(depths)) if batches is None else batches
    return np.rint(within(counts / depths, batches, random) * depths)


def within(values, groups, random):
    """Each gene shuffled within each group of samples."""
    shuffled = values.copy()
    for group in np.unique(groups):
        shuffled[:, groups == group] = random.permuted(values[:, groups == group], axis=1)
    return shuffled


CELL_NOISES = (multinomial, poisson_lognormal, among_like_depths)
BULK_NOISES = (rescaled, poisson_lognormal, among_like_depths)


def as_expected_counts(counts):
    """As salmon gives them: close to the counts, and hardly ever whole."""
    return counts * np.random.default_rng(0).gamma(50, 1 / 50, counts.shape)


def log_normalised(counts):
    return np.log1p(counts / counts.sum(axis=0) * 1e4).astype(np.float32)


def log_cpm(counts):
    return np.log2(counts / counts.sum(axis=0) * 1e6 + 1)


def log_tpm(counts):
    """Divided by each gene's length, so that the counts cannot be recovered."""
    return log_normalised(counts / np.random.default_rng(0).lognormal(0, 0.6, (len(counts), 1)))


def scaled(counts):
    logs = log_normalised(counts)
    centred = logs - logs.mean(axis=1, keepdims=True)
    return (centred / logs.std(axis=1, keepdims=True).clip(1e-9)).clip(-10, 10)


def pearson_residuals(counts):
    means = expected(counts).clip(1e-9)
    return (counts - means) / np.sqrt(means + means**2 / 100)


BULK_FORMS = {
    "counts": lambda counts: counts,
    "expected counts": as_expected_counts,
    "logs of counts": lambda counts: np.log2(counts + 1).round(3),
    "logs of expected counts": lambda counts: np.log2(as_expected_counts(counts) + 1).round(3),
}
CELL_FORMS = BULK_FORMS | {"logs of normalised counts": log_normalised}


def by_variability(counts):
    """The genes' rows, from the most dispersed among those of like mean, as scanpy ranks them."""
    scaled = counts / counts.sum(axis=0) * 1e4
    means = scaled.mean(axis=1)
    dispersions = pd.Series(np.log(scaled.var(axis=1) / means))
    alike = dispersions.groupby(pd.cut(np.log1p(means), 20, labels=False))
    return np.argsort(
        -((dispersions - alike.transform("mean")) / alike.transform("std")).fillna(0).to_numpy()
    )


def planted(counts, random, pairs=40):
    """Depth and noise alone, but for pairs of well-expressed genes that move together or apart.

    Returns the counts, and the rows of each pair's regulator and target.
    """
    means = expected(counts) * random.lognormal(-0.045, 0.3, counts.shape)
    regulators, targets = random.permutation(np.argsort(-counts.sum(axis=1))[20 : 20 + 2 * pairs]).reshape(
        2, -1
    )
    shared = 0.7 * random.normal(size=(pairs, counts.shape[1]))
    means[regulators] *= np.exp(shared)
    means[targets] *= np.exp(shared * np.resize([1, -1], pairs)[:, None])
    return random.poisson(means).astype(float), regulators, targets


def cascade(regulators, genes, samples, random, strength=1.0):
    """A planted network. After the first half of the regulators, each gene follows one to three earlier ones.

    Returns the values, and two arrays of regulators by genes: the edges, and the pairs that are independent,
    since they share no ancestor. Two parents of one child are often among those.
    """
    values = random.normal(size=(genes, samples))
    edges, ancestors = np.zeros((regulators, genes), bool), np.eye(genes, regulators, dtype=bool)
    responses = np.positive, np.negative, lambda x: np.tanh(2 * x), lambda x: np.maximum(x, 0), np.abs
    for gene in range(regulators // 2, genes):
        for parent in random.choice(min(gene, regulators), random.integers(1, 4), replace=False):
            response = responses[random.integers(len(responses))](values[parent])
            values[gene] += strength * random.uniform(0.3, 1) * response / response.std()
            edges[parent, gene] = True
            ancestors[gene] |= ancestors[parent]
        values[gene] = (values[gene] - values[gene].mean()) / values[gene].std()
    return values, edges, ~(ancestors[:regulators] @ ancestors.T)


def marked(network, pairs):
    """For each edge among the genes of `frame`, its mark in an array of regulators by genes."""
    return pairs[tuple(network[end].astype(str).str[1:].astype(int) for end in ("regulator", "target"))]


def fake_modulators(values, rows, random):
    """These genes' fits to the first principal component, plus their shuffled residuals."""
    centred = values - values.mean(axis=1, keepdims=True)
    component = np.linalg.svd(centred, full_matrices=False).Vh[0]
    fit = np.outer(centred[rows] @ component, component)
    return values[rows] - centred[rows] + fit + random.permuted(centred[rows] - fit, axis=1)


@cache
def simulated_cells(genes=400, cells=600):
    """Counts in which each gene follows depth by a power of its own, as markers of large cells do."""
    random = np.random.default_rng(0)
    depths = random.lognormal(0, 0.6, cells) ** random.normal(1, 0.4, (genes, 1))
    return random.poisson(random.lognormal(-0.7, 1.3, (genes, 1)) * depths).astype(float)


@cache
def simulated_bulk(genes=400, samples=130):
    random = np.random.default_rng(0)
    means = random.lognormal(4, 1.7, (genes, 1)) * random.lognormal(0, 0.45, samples)
    return random.poisson(means * random.gamma(10, 0.1, means.shape)).astype(float)


@cache
def real_cells(reference, seed=0):
    """1,000 sorted blood cells and the genes seen in 50: their counts, regulators and cell types."""
    whole = clnet.read_matrix(reference / "controls/pbmc_sorted.h5ad")
    cells = np.sort(np.random.default_rng(seed).choice(len(whole.samples), 1000, replace=False))
    counts = whole.sparse[:, cells].toarray()
    seen = np.count_nonzero(counts, axis=1) >= 50
    counts = frame(counts[seen], np.array(whole.genes)[seen])
    return counts, _factors_among(counts.index, reference), whole.sample_annotations["celltype"][cells]


@cache
def real_bulk(reference):
    """Lymphoblasts of two studies: their counts, regulators and studies."""
    counts = pd.read_table(reference / "controls/lymphoblast_counts.tsv.gz", index_col=0).astype(float)
    samples = pd.read_table(reference / "controls/lymphoblast_samples.tsv", index_col=0)
    regulators = (reference / "controls/lymphoblast_regulators.txt").read_text().split()
    return counts, regulators, samples["study"][counts.columns].to_numpy()


@cache
def real_tumours(reference):
    """Normalised values of 300 mostly immune genes in breast tumours, and the regulators among them."""
    values = pd.read_table(reference / "aracne/human/brca_expression.tsv.gz", index_col=0)
    return values, _factors_among(values.index, reference)


def _factors_among(genes, reference):
    known = set((reference / "aracne/human/tfs_lambert2018.txt").read_text().split())
    return [gene for gene in genes if gene in known]
