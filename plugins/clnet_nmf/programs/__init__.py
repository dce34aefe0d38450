"""Consensus programs for single-cell counts, as cNMF defines them (Kotliar et al. 2019)."""
