"""Consensus programs for single-cell counts, as cNMF defines them (Kotliar et al. 2019).

1. ``counts`` and ``inputs`` scale each cell to a million (TPM), and keep the genes whose Fano factor most
   exceeds A^2 * mean + B^2. A is the least coefficient of variation among the 20 highest genes, and B^2 the
   median Fano factor of the genes between the 10th and 90th percentile in both mean and Fano factor. Constant
   genes cannot be chosen, and take no part in those percentiles.
2. Those genes' raw counts, over their standard deviations, are factorised by least squares for each restart.
3. ``clustering`` scales every spectrum to unit length, so that no result depends on the scale at which a
   restart leaves a factor. A spectrum's density is its mean distance to its floor(0.3 * runs) nearest. Those
   below the threshold are clustered by k-means, the best of 10 starts, and the medians are taken.
4. ``refit`` fits usages to those spectra, then TPM spectra and gene scores to the usages, and then the final
   usages to the TPM spectra. These fits are exact.

Only the restarts run on a device, and in the chosen precision. All else is on the host, in float64.
"""
