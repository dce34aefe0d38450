"""From consensus spectra to usages, TPM spectra and gene scores, by exact least squares on the host."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clnet_nmf.backend import Values, Vector
from clnet_nmf.programs.counts import Counts
from clnet_nmf.programs.least_squares import non_negative_fit
from clnet_nmf.slabs import over_slabs

_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Programs:
    """Each has a row for each program, but ``usage`` a column. ``order`` is the clusters', by falling use."""

    order: NDArray[np.intp]
    spectra: Vector
    spectra_tpm: Vector
    gene_scores: Vector
    usage: Vector
    squared_error: float


class Refitter:
    """``scaled`` is what was factorised: the chosen ``genes`` of the counts, each divided by its ``sd``."""

    def __init__(self, counts: Counts, genes: NDArray[np.intp], scaled: Values, sd: Vector) -> None:
        self._counts, self._genes, self._scaled, self._sd = counts, genes, scaled, sd

    def squared_error(self, spectra: Vector) -> float:
        return self._first_usage(spectra)[1]

    def programs(self, spectra: Vector) -> Programs:
        counts, tpm, genes = self._counts, self._counts.tpm, self._genes
        usage, error = self._first_usage(spectra)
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
        by_gene = self._sd / np.maximum(tpm.sample_sd[genes], np.sqrt(_LEAST_VARIANCE))
        targets = self._cells_times(basis * by_gene[:, None]) * counts.to_tpm[:, None]
        final = non_negative_fit(basis.T @ basis, targets)
        return Programs(order, spectra[order], spectra_tpm.T, gene_scores, final, error)

    def _first_usage(self, spectra: Vector) -> tuple[Vector, float]:
        gram, targets = spectra @ spectra.T, self._cells_times(spectra.T)
        usage = non_negative_fit(gram, targets)
        squares = float(self._scaled.data @ self._scaled.data)
        return usage, max(0.0, squares + float(np.vdot(usage, usage @ gram - 2 * targets)))

    def _cells_times(self, by_gene: Vector) -> Vector:
        return np.vstack(list(over_slabs(self._scaled, lambda span, slab: slab.T @ by_gene)))
