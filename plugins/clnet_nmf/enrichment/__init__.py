"""``--gene-sets``: which known sets of genes each factor or program is enriched for."""
