"""``--gene-sets``: which known sets of genes each factor or program is enriched for.

``sets`` matches the sets to the analysed genes: those that vary and, for ``nmf``, are fitted. ``shares``
scores the genes for ``nmf``, and ``programs`` has its own gene scores. ``tables`` takes each factor's top
genes, and ``overlaps`` tests them within strata of level and spread. For ``programs`` those are of the TPM.

Simpler tests fail on noise: Fisher's test of W's 200 largest loadings finds one of MSigDB's hallmark sets in
450 of 460 runs on shuffled or drawn data. Sets that share genes are found together, and ranks are corrected
apart.
"""
