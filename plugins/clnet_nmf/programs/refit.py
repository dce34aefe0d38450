"""From consensus spectra to usages, TPM spectra and gene scores, by exact least squares on the host."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from clnet import ops
from clnet_nmf.arrays import THREADS, Doubles, Indices, map_slabs
from clnet_nmf.programs.inputs import ChosenGenes

PIVOT_ROUNDS = 12
_GUESSING_PASSES = 4
_LEAST_VARIANCE = 1e-12
_CHUNK_CELLS = 1 << 19
_RIDGE = 1e-12  # lets programs that are the same, or empty, be solved for
_SLACK = 1e-10


@dataclass(frozen=True)
class Programs:
    """The programs, in rows; in ``usage``, in columns. ``order`` has their clusters, the most used first."""

    order: Indices
    spectra: Doubles
    spectra_tpm: Doubles
    gene_scores: Doubles
    usage: Doubles
    squared_error: float


def fit_usage(chosen: ChosenGenes, spectra: Doubles) -> tuple[Doubles, float]:
    """Return each cell's usage of the spectra in the matrix that was factorised, and the squared error."""
    gram, targets = spectra @ spectra.T, _cells_times(chosen, spectra.T)
    usage = non_negative_fit(gram, targets)
    squares = float(chosen.scaled.data @ chosen.scaled.data)
    return usage, max(0.0, squares + float(np.vdot(usage, usage @ gram - 2 * targets)))


def refit_programs(chosen: ChosenGenes, spectra: Doubles) -> Programs:
    """Fit usages to the spectra, all genes' TPM and z-scores to those usages, and usages to the TPM again."""
    counts, tpm, genes = chosen.counts, chosen.counts.tpm, chosen.v.rows
    usage, error = fit_usage(chosen, spectra)
    totals = usage.sum(axis=1, keepdims=True)
    shares = usage / np.where(totals > 0, totals, 1)
    order = np.argsort(-shares.sum(axis=0), kind="stable")
    usage, shares = usage[:, order], shares[:, order]

    on_shares, on_usage = np.hsplit(counts.tpm_times(np.hstack([shares, usage])), 2)
    spectra_tpm = non_negative_fit(shares.T @ shares, on_shares)
    sd = np.sqrt(np.maximum(tpm.variance, _LEAST_VARIANCE))[:, None]
    on_z_scores = (on_usage - np.outer(tpm.mean, usage.sum(axis=0))) / sd * (tpm.variance > 0)[:, None]
    gene_scores = np.linalg.lstsq(usage.T @ usage, on_z_scores.T)[0]

    # The chosen genes' TPM over its sample sd is `scaled`, times a factor for each gene and each cell.
    basis = spectra_tpm[genes] / sd[genes]
    by_gene = chosen.sd / np.maximum(tpm.sample_sd[genes], np.sqrt(_LEAST_VARIANCE))
    targets = _cells_times(chosen, basis * by_gene[:, None]) * counts.to_tpm[:, None]
    final = non_negative_fit(basis.T @ basis, targets)
    return Programs(order, spectra[order], spectra_tpm.T, gene_scores, final, error)


def _cells_times(chosen: ChosenGenes, by_gene: Doubles) -> Doubles:
    return np.vstack(list(map_slabs(chosen.scaled, lambda _, slab: slab.T @ by_gene, least=THREADS)))


def non_negative_fit(gram: Doubles, targets: Doubles) -> Doubles:
    """Return the x >= 0 with the least |Ax - b| for each row A'b of ``targets``. ``gram`` is A'A."""
    lengths = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    unit = gram / np.outer(lengths, lengths) + _RIDGE * np.eye(len(gram))
    chunks = np.array_split(targets / lengths, math.ceil(len(targets) * gram.size / _CHUNK_CELLS))
    return np.vstack(list(ops.thread_map(partial(_pivot, unit), chunks, THREADS))) / lengths


def _first_guess(gram: Doubles, targets: Doubles) -> Doubles:
    """Return the fit without bounds after a few passes of coordinate descent, which halve the pivoting."""
    wanted = targets.T.copy()
    x = np.maximum(np.linalg.solve(gram, wanted), 0)
    for _ in range(_GUESSING_PASSES):
        for a, row in enumerate(gram):  # its diagonal is 1
            x[a] = np.maximum(x[a] + wanted[a] - row @ x, 0)
    return np.asarray(x.T)


def _pivot(gram: Doubles, targets: Doubles) -> Doubles:
    """Block principal pivoting (Kim and Park 2011), on all rows at once.

    Guess which entries are above zero, solve for those, and flip every guess that proves wrong. That is many
    times faster than SciPy's solver row by row, but it can cycle, so SciPy gets the rows that do not settle.
    """
    answers, rows = np.zeros_like(targets), np.arange(len(targets))
    free = _first_guess(gram, targets) > 0
    for _ in range(PIVOT_ROUNDS):
        wanted = targets[rows]
        systems = np.where(free[:, :, None] & free[:, None, :], gram, np.eye(len(gram)))
        answers[rows] = x = np.linalg.solve(systems, (wanted * free)[:, :, None])[:, :, 0]
        wrong = np.where(free, x < 0, x @ gram - wanted < -_SLACK * np.abs(wanted).max(axis=1, keepdims=True))
        unsettled = wrong.any(axis=1)
        rows, free = rows[unsettled], (free ^ wrong)[unsettled]
        if not len(rows):
            return answers

    with ops.importing():
        from scipy.optimize import nnls

    lower = np.linalg.cholesky(gram)
    for row, reduced in zip(rows, np.linalg.solve(lower, targets[rows].T).T, strict=True):
        answers[row] = nnls(lower.T, reduced, maxiter=30 * len(gram))[0]
    return answers
