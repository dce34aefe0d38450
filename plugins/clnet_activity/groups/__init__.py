"""Comparing groups of samples: which regulators and genes differ, and which targets drive that."""
