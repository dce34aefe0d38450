"""Preparing a matrix for analysis: choosing its samples, and removing depth and batches."""
