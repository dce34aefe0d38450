"""``--batch``: programs that the batches share, and what is particular to each batch.

1. Genes are chosen by their variance within the batches.
2. ``alignment`` puts the cells in up to 60 soft clusters that mix the batches, from 20 principal components.
3. ``correction`` brings the batches' counts to one level in each cluster, once, before any restart. That is
   what is factorised.
4. ``comparing`` and ``spectra`` fit each batch's uncorrected TPM to its cells' shares, which gives its own
   spectra. The final usages are fitted to those. ``spectra_tpm.tsv`` has their harmonic mean, and the gene
   scores are of the TPM less the difference.

A gene is raised if it is 1.5 times as high as in the other batches, and its z passes Bonferroni's bound at
0.05 over all genes, programs and batches. ``raised_genes`` is NA unless the program is present in the batch
and in another. A response that varies much among one batch's cells can still come out as a program, which
``batches.tsv`` then shows to be mostly that batch's.
"""
