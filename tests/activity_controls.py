"""Negative and positive controls of activity's tests between groups. bench/activity_controls.py reports them.

A negative control yields runs in which the groups differ in nothing, or only in depth, batch or donor.
"""

import numpy as np
import pandas as pd

import clnet

FDR = 0.05


def compare(data, network, sheet, **options):
    """The run of the cases against the controls. The sheet has a row for each sample to use."""
    options = {"annotations": sheet, "control": "control", "permutations": 0, "device": "numpy"} | options
    return clnet.run("activity", data, regulon=network, group_by="status", **options)


def calls(result):
    """How many regulators, genes and enrichments are significant."""
    enrichments = result["contrasts"].enrichment_pvalue.dropna().to_numpy(float)
    found = result["contrasts"].qvalue, result["signatures"].qvalue, clnet.ops.qvalues(enrichments)
    return [int((each <= FDR).sum()) for each in found]


def labelled(data, is_case, **columns):
    return pd.DataFrame({"status": np.where(is_case, "case", "control"), **columns}, data.columns)


def shuffled(data, network, cases, samples, random, **options):
    """So many cases among so many of the samples, all at random."""
    data = data.iloc[:, np.sort(random.choice(data.shape[1], samples, replace=False))]
    return compare(data, network, labelled(data, random.permutation(samples) < cases), **options)


def thinned(counts, network, cases, samples, random, share=0.25, **options):
    """Random cases, which keep only this share of their counts."""
    counts = counts.iloc[:, np.sort(random.choice(counts.shape[1], samples, replace=False))]
    is_case = random.permutation(samples) < cases
    counts = counts * 0 + random.binomial(counts.to_numpy(int), np.where(is_case, share, 1))
    return compare(counts, network, labelled(counts, is_case), **options)


def lopsided(data, network, batches, random, **options):
    """Random cases, which are four in five of one batch and one in five of the others."""
    is_case = random.random(len(batches)) < np.where(batches == batches[0], 0.8, 0.2)
    return compare(data, network, labelled(data, is_case, batch=batches), **options)


def of_donors(counts, network, donors, random, **options):
    """Cells, whose donors are cases at random."""
    names, donor_of = np.unique(donors, return_inverse=True)
    is_case = (random.permutation(len(names)) < len(names) // 2)[donor_of]
    return compare(counts, network, labelled(counts, is_case, donor=donors), **options)


def planted(data, network, edges, samples, random, **options):
    """So many samples, in half of which the targets of some edges move by two standard deviations."""
    edges = edges[edges.target.isin(data.index)]
    shifts = 2 * data.std(axis=1)[edges.target] * edges.mor.to_numpy()
    data = data.iloc[:, np.sort(random.choice(data.shape[1], samples, replace=False))].copy()
    is_case = random.permutation(samples) < samples // 2
    data.loc[shifts.index] += np.outer(shifts, is_case)
    return compare(data, network, labelled(data, is_case), **options)


def read_cells(file, least=30):
    """The counts of the genes that are seen in so many cells, and the cells' annotations."""
    cells = clnet.read_matrix(file)
    rows = np.flatnonzero((cells.sparse > 0).sum(axis=1) >= least)
    counts = pd.DataFrame(cells.sparse[rows].toarray(), np.array(cells.genes)[rows], cells.samples)
    return counts, pd.DataFrame(cells.sample_annotations, cells.samples)


def knockouts_lowest(folder, **options):
    """The share of the yeast knock-outs whose deleted factor has the lowest score, and their number."""
    labels = pd.read_table(folder / "yeast_knockout_labels.tsv", index_col=0).perturbed
    network = folder / "yeast_network.tsv"
    scores = clnet.run("activity", folder / "yeast_knockouts.tsv.gz", regulon=network, **options)["activity"]
    labels = labels[labels.isin(scores.index)]
    return (scores[labels.index].idxmin() == labels).mean(), len(labels)
